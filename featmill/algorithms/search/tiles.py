"""Points laid out for the kernels, and their work shared among the cores."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from featmill import parallel
from featmill.kernels.machine import lane_count

# Work is counted in coordinates compared. One core does this many in about 0.3 ms, and less than
# that does not repay waking a thread.
WORTH_THREADS = 2e7


def tile_width(itemsize: int) -> int:
    """Points to a tile: as many as let four sums for each of them stay in registers."""
    registers = 4 if lane_count() == 16 else 2
    return registers * lane_count(itemsize)


def in_parts(function: Callable[[slice], None], count: int, size: int, *, threads: bool) -> None:
    """Calls `function` with consecutive slices of `range(count)`, in any order."""
    starts = iter(range(0, count, size))

    def work() -> None:
        try:
            for start in starts:
                function(slice(start, min(start + size, count)))
        finally:
            deque(starts, 0)  # after an error or Ctrl-C, the other threads take no more parts

    helpers = []
    if threads and count > size:
        with suppress(RuntimeError):  # no thread can start, so this one does it all
            for _ in range(min(parallel.cores(), -(-count // size)) - 1):
                helpers.append(_pool().submit(work))
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _pool() -> ThreadPoolExecutor:
    """Kept, since joblib's takes 2 ms to start, which is several rounds of k-means."""
    return ThreadPoolExecutor(parallel.cores(), "featmill")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
