"""Rows on principal components, for the estimator, for a reduced table and for new files."""

import threading
from functools import cache
from typing import Any

import numpy as np

_BLOCK_ROWS = 96  # a multiple of the rows that BLAS kernels take at once
_limiting = threading.Lock()  # the number of its threads is the whole process's


def projected(rows: np.ndarray, mean: Any, scale: Any, components: Any) -> np.ndarray:
    """`((rows - mean) / scale) @ components.T`, where no row's result depends on the other rows.

    BLAS picks its order of summing by the matrices' sizes and by each thread's share of them, so
    it is always given the same sizes, and one thread.
    """
    directions = (np.asarray(components) / scale).T.copy()
    whole, (width, count) = len(rows) // _BLOCK_ROWS * _BLOCK_ROWS, directions.shape
    last = np.zeros((_BLOCK_ROWS, width))
    last[: len(rows) - whole] = rows[whole:]
    found = np.empty((whole // _BLOCK_ROWS + 1, _BLOCK_ROWS, count))
    with _limiting, _libraries().limit(limits=1, user_api="blas"):
        np.matmul(rows[:whole].reshape(-1, _BLOCK_ROWS, width), directions, out=found[:-1])
        np.matmul(last, directions, out=found[-1])
        found -= np.asarray(mean) @ directions
    return found.reshape(-1, count)[: len(rows)]


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
