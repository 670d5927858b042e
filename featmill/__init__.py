"""Raw datasets to Parquet feature tables, and the classic algorithms on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from featmill.allocator import spare_address_space
from featmill.errors import BadFile, FeatmillError, UsageError

if TYPE_CHECKING:
    from featmill import algorithms
    from featmill.analyses import compress, describe, diff, kmeans, knn, nb, pca, predict
    from featmill.api import build, fetch, load, validate
    from featmill.table.table import Table
    from featmill.usercode import featurizer

spare_address_space()  # before anything imports Arrow

__version__ = "0.2.0"
__all__ = [
    "BadFile",
    "FeatmillError",
    "Table",
    "UsageError",
    "algorithms",
    "build",
    "compress",
    "describe",
    "diff",
    "featurizer",
    "fetch",
    "kmeans",
    "knn",
    "load",
    "nb",
    "pca",
    "predict",
    "validate",
]

_HOMES = {
    **dict.fromkeys(("build", "load", "validate", "fetch"), "api"),
    "Table": "table.table",
    "featurizer": "usercode",
    **dict.fromkeys(
        ("knn", "nb", "kmeans", "pca", "compress", "predict", "describe", "diff"), "analyses"
    ),
}


def __getattr__(name: str) -> Any:
    # On first use, so that the command line starts without NumPy, Arrow or numba.
    if name == "algorithms":
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'featmill' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
