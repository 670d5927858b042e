"""How points are laid out for the kernels, and how much work is worth sharing."""

from featmill.kernels.machine import lane_count

# Work is counted in coordinates compared. One core does this many in about 0.3 ms, and less than
# that does not repay waking a thread.
WORTH_THREADS = 2e7


def tile_width(itemsize: int) -> int:
    """Points to a tile: as many as let four sums for each of them stay in registers."""
    registers = 4 if lane_count() == 16 else 2
    return registers * lane_count(itemsize)
