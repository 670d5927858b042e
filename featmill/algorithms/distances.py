"""The distance between two points, or between each pair of rows of arrays that broadcast."""

from collections.abc import Callable
from typing import Any

import numpy as np

from featmill.algorithms.inputs import BadData, as_numbers
from featmill.errors import UsageError

Metric = Callable[[Any, Any], Any]


def euclidean(a: Any, b: Any) -> Any:
    """The length of the straight line from `a` to `b`."""
    gaps = _gaps(a, b)
    # Scaling by a power of two changes no digit, and keeps the squares within float64's range.
    _, exponent = np.frexp(gaps.max(axis=-1, initial=0))
    squares = np.ldexp(gaps, -exponent[..., None]) ** 2
    return _plain(np.ldexp(np.sqrt(squares.sum(axis=-1)), exponent))


def manhattan(a: Any, b: Any) -> Any:
    """The length of the path from `a` to `b` along the axes."""
    return _plain(_gaps(a, b).sum(axis=-1))


METRICS: dict[str, Metric] = {"euclidean": euclidean, "manhattan": manhattan}


def as_metric(metric: str | Metric) -> Metric:
    if callable(metric):
        return metric
    if isinstance(metric, str) and metric in METRICS:
        return METRICS[metric]
    raise UsageError(
        f"There is no metric {metric!r}. Choose {', '.join(METRICS)}, or a function of two points."
    )


def _gaps(a: Any, b: Any) -> np.ndarray:
    a, b = np.atleast_1d(as_numbers(a), as_numbers(b))
    if a.shape[-1] != b.shape[-1]:
        raise BadData(
            f"One point has {a.shape[-1]} coordinates and the other {b.shape[-1]}. "
            "Give both the same number."
        )
    return np.abs(a - b, order="C")  # the order of a sum, and so its last bit, follows the layout


def _plain(distances: Any) -> Any:
    return distances if distances.ndim else float(distances)
