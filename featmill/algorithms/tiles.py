"""Points laid out for the kernels, and their work shared among the cores."""

from collections.abc import Callable

from featmill.kernels.machine import lane_count
from featmill.parallel import as_finished

# Work is counted in coordinates compared. One core does this many in about 2 ms, and less than
# that does not repay starting threads.
WORTH_THREADS = 1.5e8


def tile_width(itemsize: int) -> int:
    """Points to a tile: as many as let four sums for each of them stay in registers."""
    registers = 4 if lane_count() == 16 else 2
    return registers * lane_count(itemsize)


def in_parts(function: Callable[[slice], None], count: int, size: int, *, threads: bool) -> None:
    """Calls `function` with consecutive slices of `range(count)`, in any order."""
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    for _ in as_finished(function, parts, None if threads else 1):
        pass
