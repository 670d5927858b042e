"""Exact nearest neighbours at the speed of float32.

`rows` and `queries` are float64, (count, columns). `rough` holds the rows in search order, centred,
scaled, clipped and rounded to float32; `order` gives the row that each came from. `boxes` is
(blocks, 2, columns): the lowest and highest coordinates of each block of rough rows.

A tile of rough queries passes over the rough rows. Float32 only ever rules a row out, when it is
farther than a query's kth neighbour so far by more than rounding could explain. Every other row is
measured in float64 and offered to the query's heap, which has the worst (distance, row) on top.

`power` is 2 for Euclidean distance and 1 for Manhattan.
"""

from typing import Any

import numpy as np

from featmill.algorithms.search.tiles_kernel import (
    add_gap,
    lane,
    like,
    load_eight,
    load_wide,
    lowest_bit,
    smaller,
    stack,
    sums_to_four,
)
from featmill.kernels.compiler import compiled, inlined
from featmill.kernels.lanes import less_bits

CLIP = 2.0**40  # keeps float32 squares finite; clipping can only bring two points closer
ROUNDING = 2.0**-23  # twice float32's relative error
UNDERFLOW = 2.0**-50  # more than float32 can lose of a distance near 0


@inlined
def _term(gap: Any, scale: Any, power: int) -> Any:
    return (gap * scale) * (gap * scale) if power == 2 else abs(gap)


@inlined
def _short_sum(a: Any, b: Any, start: int, stop: int, scale: float, power: int) -> float:
    total = 0.0
    whole = stop - (stop - start) % 8
    if whole > start:
        sums = like(load_eight(a, start), 0)
        for at in range(start, whole, 8):
            sums = sums + _term(load_eight(a, at) - load_eight(b, at), like(sums, scale), power)
        low = (lane(sums, 0) + lane(sums, 1)) + (lane(sums, 2) + lane(sums, 3))
        total = low + ((lane(sums, 4) + lane(sums, 5)) + (lane(sums, 6) + lane(sums, 7)))
    for at in range(whole, stop):
        total += _term(a[at] - b[at], scale, power)
    return total


@compiled
def _sum(a: Any, b: Any, scale: float, power: int) -> float:
    """Adds in NumPy's order, by halves and then in eights, so that even the last bit agrees."""
    stops, first_halves = stack(), stack()  # a kernel cannot recurse
    start, stop, depth = 0, len(a), 0
    while True:
        while stop - start > 128:
            stops[depth], first_halves[depth] = stop, -1
            stop, depth = start + (stop - start) // 16 * 8, depth + 1
        total = _short_sum(a, b, start, stop, scale, power)
        while depth and first_halves[depth - 1] >= 0:
            total, depth = first_halves[depth - 1] + total, depth - 1
        if not depth:
            return total
        first_halves[depth - 1] = total
        start, stop = stop, int(stops[depth - 1])


@inlined
def _distance(a: Any, b: Any, power: int) -> float:
    total = _short_sum(a, b, 0, len(a), 1.0, power) if len(a) <= 128 else _sum(a, b, 1.0, power)
    if power == 1:
        return total
    if 1e-270 < total < np.inf:
        return np.sqrt(total)
    scale = 2.0**600 if total < 1 else 2.0**-600
    return np.sqrt(_sum(a, b, scale, power)) / scale


@compiled
def measure(rows: Any, queries: Any, power: int, distances: Any) -> None:
    """Every distance, as (queries, rows)."""
    for first in range(0, len(rows), 32):  # so few rows stay in the cache for all the queries
        for query in range(len(queries)):
            for row in range(first, min(first + 32, len(rows))):
                distances[query, row] = _distance(rows[row], queries[query], power)


@inlined
def _rough(value: float, centre: float, scale: float) -> float:
    return min(max((value - centre) * scale, -CLIP), CLIP)


@compiled
def roughen(rows: Any, order: Any, centre: Any, scale: float, rough: Any, boxes: Any) -> None:
    """Fills `rough` and `boxes`. The last row is repeated to the end of its block."""
    block = len(rough) // len(boxes)
    for place in range(len(rough)):
        row, copy = rows[order[min(place, len(order) - 1)]], rough[place]
        low, high = boxes[place // block, 0], boxes[place // block, 1]
        for column in range(len(centre)):
            copy[column] = _rough(row[column], centre[column], scale)
        for column in range(len(centre)):
            low[column] = min(low[column], copy[column]) if place % block else copy[column]
            high[column] = max(high[column], copy[column]) if place % block else copy[column]


@inlined
def _worse(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))


@inlined
def _replace_top(distances: Any, indices: Any, size: int, distance: float, row: int) -> None:
    at, child = np.uint64(0), np.uint64(1)  # unsigned, or numba would test each for being negative
    one, end = np.uint64(1), np.uint64(size)
    while child < end:
        other = min(child + one, end - one)
        child += np.uint64(
            _worse(distances[other], indices[other], distances[child], indices[child])
        )
        if not _worse(distances[child], indices[child], distance, row):
            break
        distances[at], indices[at] = distances[child], indices[child]
        at, child = child, child + child + one
    distances[at], indices[at] = distance, row


@inlined
def _offer(rows: Any, row: int, query: Any, power: int, distances: Any, indices: Any) -> None:
    distance = _distance(rows[row], query, power)
    if _worse(distances[0], indices[0], distance, row):
        _replace_top(distances, indices, len(distances), distance, row)


@inlined
def _limit(distance: float, size: float, columns: int, power: int) -> float:
    """More than the float32 sum of any row within `distance` of a query of this size.

    Rounding moves each of the two points by a share of its size, and the row's size is at most
    the query's plus the distance. Each subtraction and addition then errs by a share of the sum.
    """
    reach = (distance + 2 * ROUNDING * size + UNDERFLOW) * (1 + (columns + 8) * ROUNDING)
    return reach * reach if power == 2 else reach


@inlined
def _sums_to_box(tile: Any, box: Any, power: int) -> Any:
    total = like(load_wide(tile, 0), 0)
    for column in range(len(tile)):
        points = load_wide(tile, column * tile.shape[1])
        below = smaller(points - like(points, box[0, column]), like(points, 0))
        total = add_gap(total, smaller(like(points, box[1, column]) - points, below), power)
    return total


@inlined
def _next_within(tile: Any, rough: Any, place: int, stop: int, limits: Any, power: int) -> Any:
    """The next four rows of which any is within a limit, and for each a bit for every query."""
    limit = load_wide(limits, 0)
    while place < stop:
        a, b, c, d = sums_to_four(tile, rough, place, power)
        if less_bits(smaller(smaller(a, b), smaller(c, d)), limit):
            near = less_bits(a, limit), less_bits(b, limit), less_bits(c, limit)
            return place, (*near, less_bits(d, limit))
        place += 4
    return place, (0, 0, 0, 0)


@compiled
def search(
    rows: Any,
    order: Any,
    centre: Any,
    scale: float,
    rough: Any,
    boxes: Any,
    queries: Any,
    starts: Any,
    head_start: int,
    power: int,
    tile: Any,
    limits: Any,
    sizes: Any,
    distances: Any,
    indices: Any,
) -> None:
    """Fills `distances` and `indices`, (queries, k), nearest first.

    Each query first takes `head_start` rows from its place in `starts`, to begin with a tight
    limit. `tile`, `limits` and `sizes` are scratch space.
    """
    columns, width = tile.shape
    block = len(rough) // len(boxes)
    for number in range((len(queries) + width - 1) // width):
        first = number * width
        for slot in range(width):
            limits[slot] = -1
        for query in range(first, min(first + width, len(queries))):
            slot, point, size = query - first, queries[query], 0.0
            for column in range(columns):
                tile[column, slot] = value = _rough(point[column], centre[column], scale)
                size += _term(value, 1.0, power)
            sizes[slot] = np.sqrt(size) if power == 2 else size
            for at in range(distances.shape[1]):
                distances[query, at], indices[query, at] = np.inf, len(rows)
            for place in range(starts[query], starts[query] + head_start):
                _offer(rows, order[place], point, power, distances[query], indices[query])
            limits[slot] = _limit(distances[query, 0] * scale, sizes[slot], columns, power)

        for box in range(len(boxes)):
            if not less_bits(_sums_to_box(tile, boxes[box], power), load_wide(limits, 0)):
                continue
            four, stop = box * block, min((box + 1) * block, len(order))
            while four < stop:
                if power == 2:  # a constant power gives each metric a loop of its own
                    four, near = _next_within(tile, rough, four, stop, limits, 2)
                else:
                    four, near = _next_within(tile, rough, four, stop, limits, 1)
                for place in range(four, min(four + 4, stop)):
                    bits = near[0]
                    near = near[1], near[2], near[3], 0
                    while bits:
                        slot = lowest_bit(bits)
                        bits &= bits - 1
                        query = first + slot
                        if not 0 <= place - starts[query] < head_start:
                            heap = distances[query]
                            _offer(rows, order[place], queries[query], power, heap, indices[query])
                            limits[slot] = _limit(heap[0] * scale, sizes[slot], columns, power)
                four += 4

    for query in range(len(queries)):
        heap, found = distances[query], indices[query]
        for last in range(len(heap) - 1, 0, -1):
            distance, row = heap[last], found[last]
            heap[last], found[last] = heap[0], found[0]
            _replace_top(heap, found, last, distance, row)
