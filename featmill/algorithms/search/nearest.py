"""Each query's k nearest rows, found a few queries at a time.

Of rows at equal distances, the earlier is the nearer.
"""

from collections.abc import Callable

import numpy as np

from featmill.algorithms.distances import Metric, euclidean, manhattan
from featmill.algorithms.inputs import BadData
from featmill.algorithms.search.tiles import WORTH_THREADS, tile_width
from featmill.kernels.loader import Kernel, aligned
from featmill.parallel import in_parts

Receiver = Callable[[np.ndarray, np.ndarray, np.ndarray], None]

BLOCK = 64  # rows to a bounding box
GOLDEN_RATIO = (1 + 5**0.5) / 2
FEW_COLUMNS = 12  # up to here, rows that are close along a curve make boxes small enough to skip

_measure = Kernel("featmill.algorithms.search.nearest_kernel", "measure")
_roughen = Kernel("featmill.algorithms.search.nearest_kernel", "roughen")
_search = Kernel("featmill.algorithms.search.nearest_kernel", "search")


def search(
    rows: np.ndarray, queries: np.ndarray, k: int, metric: Metric, receive: Receiver
) -> None:
    """Calls `receive(which queries, distances, indices)`, from any thread, until all are done."""
    power = _power(metric)
    # An index is no use for a handful of queries, or when many rows are among the nearest.
    if power and len(queries) > 8 and k <= max(64, len(rows) // 40):
        Index(rows, k, power).search(queries, receive)
        return

    def work(part: slice) -> None:
        distances = all_distances(rows, queries[part], metric)
        indices = np.array([_smallest(each, k) for each in distances])
        which = np.arange(part.start, part.stop)
        receive(which, np.take_along_axis(distances, indices, axis=1), indices)

    cost = len(queries) * (10 * rows.size + 1000 * k)
    size = min(max(2**18 // len(rows), 4), 256)
    in_parts(work, len(queries), size, threads=bool(power) and cost > WORTH_THREADS)


def all_distances(rows: np.ndarray, queries: np.ndarray, metric: Metric) -> np.ndarray:
    """(queries, rows)."""
    distances = np.empty((len(queries), len(rows)))
    if power := _power(metric):
        _measure(rows, queries, power, distances)
        return distances
    for query, each in zip(queries, distances, strict=True):
        results = [metric(query.copy(), row) for row in rows.copy()]  # it may write to them
        try:
            each[:] = results
        except (TypeError, ValueError):
            each[:] = np.nan
        if np.isnan(each).any():
            raise BadData(
                "The metric gave NaN, or something that is not one number. "
                "Make it give a distance for every two points."
            )
    return distances


def _power(metric: Metric) -> int:
    """The kernels' name for a metric, or 0 if they do not know it."""
    return 2 if metric is euclidean else 1 if metric is manhattan else 0


def _smallest(distances: np.ndarray, k: int) -> np.ndarray:
    """`np.argsort(distances, kind="stable")[:k]`, from NumPy's much faster unstable sorts."""
    near = np.flatnonzero(distances <= np.partition(distances, k - 1)[k - 1])
    near = near[np.argsort(distances[near])]
    ordered = distances[near]
    if not (rises := ordered[1:] > ordered[:-1]).all():
        ranks = np.append(0, np.cumsum(rises)) * len(distances)
        near = np.sort(ranks + near) - ranks
    return near[:k]


class Index:
    """The rows as the search kernel wants them. Its choices change the speed, never the answer."""

    def __init__(self, rows: np.ndarray, k: int, power: int) -> None:
        self.rows, self.k, self.power = rows, k, power
        sample = np.sort(rows[:: len(rows) // 256 + 1], axis=0)
        self.centre = sample[len(sample) // 2].copy()
        low, high = sample[len(sample) // 100], sample[-1 - len(sample) // 100]
        _, exponent = np.frexp(np.max(high / 2 - low / 2))
        self.scale = 2.0 ** -int(np.clip(exponent, -900, 900))  # most rows come within 1 of 0

        places = self._curve(rows)
        order = _without_spare_copies(rows, k)
        self.order = order[np.argsort(places[order])] if places.any() else _scattered(order)
        self.places = places[self.order]
        blocks = -(-len(order) // BLOCK)
        self.rough = np.empty((blocks * BLOCK, rows.shape[1]), np.float32)
        self.boxes = np.empty((blocks, 2, rows.shape[1]), np.float32)
        _roughen(rows, self.order, self.centre, self.scale, self.rough, self.boxes)

    def search(self, queries: np.ndarray, receive: Receiver) -> None:
        k, width, columns = self.k, tile_width(4), queries.shape[1]
        places = self._curve(queries)
        turns = np.argsort(places)
        head_start = min(2 * k, len(self.order))
        starts = np.searchsorted(self.places, places[turns]) - k
        starts = starts.clip(0, len(self.order) - head_start)

        index = self.rows, self.order, self.centre, self.scale, self.rough, self.boxes

        def work(part: slice) -> None:
            which = turns[part]
            task = queries[which], starts[part], head_start, self.power
            tile, limits = aligned((columns, width), np.float32), aligned(width, np.float32)
            found = np.empty((len(which), k)), np.empty((len(which), k), np.int64)
            _search(*index, *task, tile, limits, np.empty(width), *found)
            receive(which, *found)

        unskipped = min(2.0 ** (columns - 7), 1) if self.places.any() else 1  # roughly
        cost = self.rough.size * unskipped + 20_000 * k
        size = width * int(np.clip(8 * WORTH_THREADS / (cost * width), 1, 64))
        in_parts(work, len(queries), size, threads=cost * len(queries) > WORTH_THREADS)

    def _curve(self, points: np.ndarray) -> np.ndarray:
        """Places along a Z-order curve, which interleaves the bits of the coordinates."""
        columns = points.shape[1]
        places = np.zeros(len(points), np.int64)
        if columns > FEW_COLUMNS or len(self.rows) < 8 * BLOCK:
            return places
        bits = min(62 // columns, 16, len(self.rows).bit_length() // columns + 4)
        spread = np.zeros(1, np.int64)
        for bit in range(bits):
            spread = np.append(spread, spread + (1 << bit * columns))
        with np.errstate(over="ignore"):
            for column in range(columns):
                cells = (points[:, column] - self.centre[column]) * (self.scale * 2**bits / 4)
                cells = (cells + 2**bits / 2).clip(0, 2**bits - 1)
                places += spread[cells.astype(np.intp)] << column
        return places


def _scattered(order: np.ndarray) -> np.ndarray:
    """Its blocks far from their neighbours: in a sorted table, each row would displace the last."""
    whole = len(order) // BLOCK
    turns = np.argsort(np.arange(whole) * GOLDEN_RATIO % 1)
    return np.append(order[: whole * BLOCK].reshape(whole, BLOCK)[turns], order[whole * BLOCK :])


def _without_spare_copies(rows: np.ndarray, k: int) -> np.ndarray:
    """The row numbers, less copies of a row beyond its first k, which can never be neighbours.

    No margin separates equal distances, so each copy would have to be measured in float64.
    """
    keep = np.ones(len(rows), bool)
    keys = np.einsum("ij,j->i", rows, np.sin(np.arange(1, rows.shape[1] + 1) ** 2))
    ordered = np.sort(keys)
    if np.count_nonzero(ordered[k:] == ordered[:-k]) > len(rows) // 100:
        order = np.argsort(keys, kind="stable")
        repeats = np.zeros(len(rows), bool)
        for start in range(0, len(rows), 1024):
            some = rows[order[start : start + 1025]]
            repeats[start + 1 : start + 1025] = (some[1:] == some[:-1]).all(axis=1)
        places = np.arange(len(rows))
        keep[order] = places - np.maximum.accumulate(np.where(repeats, 0, places)) < k
    return np.flatnonzero(keep)
