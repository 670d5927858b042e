"""The passes over the points that k-means makes, in float64.

`rows` is (points, columns), and `tiles` is the same as (tiles, columns, width), with one point in
each lane. `weights`, `labels` and `squares` (each point's squared distance to its centre) have an
entry for every lane; those beyond the last point have weight 0.

Labels are held as floats, so that they can share the distances' lanes.
"""

from typing import Any

import numpy as np

from featmill.algorithms.search.tiles_kernel import (
    like,
    load_eight,
    load_wide,
    lowest_bit,
    smaller,
    store_wide,
    sums_to_four,
    sums_to_one,
)
from featmill.kernels.compiler import compiled, inlined
from featmill.kernels.lanes import fma, less_bits, where_less


@compiled
def arrange(rows: Any, tiles: Any) -> None:
    """Fills `tiles`. The last row is repeated to the end of its tile."""
    count, columns, width = tiles.shape
    for tile in range(count):
        for slot in range(width):
            row = rows[min(tile * width + slot, len(rows) - 1)]
            for column in range(columns):
                tiles[tile, column, slot] = row[column]


@inlined
def _closer(best: Any, labels: Any, squares: Any, centre: int) -> Any:
    return smaller(squares, best), where_less(squares, best, like(best, centre), labels)


@inlined
def _nearest(tile: Any, centres: Any) -> Any:
    labels = like(load_wide(tile, 0), 0)
    best = like(labels, np.inf)
    whole = len(centres) - len(centres) % 4
    for centre in range(0, whole, 4):
        a, b, c, d = sums_to_four(tile, centres, centre, 2)
        best, labels = _closer(best, labels, a, centre)
        best, labels = _closer(best, labels, b, centre + 1)
        best, labels = _closer(best, labels, c, centre + 2)
        best, labels = _closer(best, labels, d, centre + 3)
    for centre in range(whole, len(centres)):
        best, labels = _closer(best, labels, sums_to_one(tile, centres, centre, 2), centre)
    return best, labels


@inlined
def _pull(row: Any, tile: Any, slot: int, weight: float, centre: Any, pull: Any) -> None:
    """The row is quicker to read eight at a time; for the rest, the tile is already in cache."""
    whole = len(row) - len(row) % 8
    for at in range(0, whole, 8):
        offsets = load_eight(row, at) - load_eight(centre, at)
        store_wide(pull, at, fma(like(offsets, weight), offsets, load_eight(pull, at)))
    for at in range(whole, len(row)):
        pull[at] += weight * (tile[at, slot] - centre[at])
    pull[len(row)] += weight


@compiled
def assign(
    rows: Any,
    tiles: Any,
    weights: Any,
    centres: Any,
    labels: Any,
    squares: Any,
    before: Any,
    pulls: Any,
) -> None:
    """Gives each point its nearest centre, the first of equals.

    A point that changes cluster adds its weighted offset from the new centre to that row of
    `pulls`, (centres, columns + 1), and its weight to the last column; and takes the like from the
    old centre's, unless its label was -1. `before` is scratch space for a tile's labels.
    """
    width = tiles.shape[2]
    for number in range(len(tiles)):
        tile, first = tiles[number], number * width
        best, new = _nearest(tile, centres)
        old = load_wide(labels, first)
        store_wide(squares, first, best)
        changed = less_bits(like(old, 0), abs(new - old) * load_wide(weights, first))
        store_wide(before, 0, old)
        store_wide(labels, first, new)
        while changed:
            slot = lowest_bit(changed)
            changed &= changed - 1
            weight, left, joined = weights[first + slot], before[slot], int(labels[first + slot])
            _pull(rows[first + slot], tile, slot, weight, centres[joined], pulls[joined])
            if left >= 0:
                _pull(rows[first + slot], tile, slot, -weight, centres[int(left)], pulls[int(left)])


@inlined
def _total(lanes: Any, space: Any) -> float:
    """The sum of a vector's lanes, in four chains that do not wait for each other."""
    store_wide(space, 0, lanes)
    a = b = c = d = 0.0
    for at in range(0, len(space), 4):
        a, b, c, d = a + space[at], b + space[at + 1], c + space[at + 2], d + space[at + 3]
    return (a + b) + (c + d)


@inlined
def _add_inertia(inertias: Any, candidate: int, squares: Any, best: Any, weight: Any) -> None:
    at = candidate * inertias.shape[1]
    store_wide(inertias, at, fma(smaller(squares, best), weight, load_wide(inertias, at)))


@compiled
def weigh(tiles: Any, weights: Any, squares: Any, candidates: Any, inertias: Any) -> None:
    """Adds to `inertias`, (candidates, width), the inertia if each candidate became a centre."""
    width = tiles.shape[2]
    for number in range(len(tiles)):
        best, weight = load_wide(squares, number * width), load_wide(weights, number * width)
        tile, whole = tiles[number], len(candidates) - len(candidates) % 4
        for each in range(0, whole, 4):
            a, b, c, d = sums_to_four(tile, candidates, each, 2)
            _add_inertia(inertias, each, a, best, weight)
            _add_inertia(inertias, each + 1, b, best, weight)
            _add_inertia(inertias, each + 2, c, best, weight)
            _add_inertia(inertias, each + 3, d, best, weight)
        for each in range(whole, len(candidates)):
            _add_inertia(inertias, each, sums_to_one(tile, candidates, each, 2), best, weight)


@compiled
def admit(tiles: Any, weights: Any, centre: Any, squares: Any, space: Any, running: Any) -> None:
    """Lowers `squares` for a new centre, (1, columns). `running` is the inertia up to each tile."""
    width, total = tiles.shape[2], 0.0
    for number in range(len(tiles)):
        first = number * width
        best = smaller(sums_to_one(tiles[number], centre, 0, 2), load_wide(squares, first))
        store_wide(squares, first, best)
        total += _total(best * load_wide(weights, first), space)
        running[number] = total
