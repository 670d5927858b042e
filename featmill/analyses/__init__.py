"""A table in, a report and its plots out.

No module here has the name of a function: importing it would replace the function.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from featmill.analyses.bayes import nb
    from featmill.analyses.clusters import kmeans
    from featmill.analyses.components import pca
    from featmill.analyses.compression import compress
    from featmill.analyses.description import describe
    from featmill.analyses.difference import diff
    from featmill.analyses.neighbours import knn
    from featmill.analyses.prediction import predict
    from featmill.analyses.reports.report import Report

__all__ = ["Report", "compress", "describe", "diff", "kmeans", "knn", "nb", "pca", "predict"]

_HOMES = {
    "Report": "reports.report",
    "compress": "compression",
    "describe": "description",
    "diff": "difference",
    "kmeans": "clusters",
    "knn": "neighbours",
    "nb": "bayes",
    "pca": "components",
    "predict": "prediction",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` can read the options without NumPy.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
