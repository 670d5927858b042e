"""Weighted points, and the passes over them that k-means makes."""

import numpy as np

from featmill.algorithms.search.tiles import WORTH_THREADS, tile_width
from featmill.kernels.loader import Kernel, aligned
from featmill.parallel import in_parts

_arrange = Kernel("featmill.algorithms.kmeans_kernel", "arrange")
_assign = Kernel("featmill.algorithms.kmeans_kernel", "assign")
_weigh = Kernel("featmill.algorithms.kmeans_kernel", "weigh")
_admit = Kernel("featmill.algorithms.kmeans_kernel", "admit")


class Points:
    """Float64 rows in the kernels' tiles. A row of weight 3 counts as three equal rows."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray | float = 1.0) -> None:
        self.rows = rows
        self.width = tile_width(8)
        self.tiles = aligned((-(-len(rows) // self.width), rows.shape[1], self.width), np.float64)

        def arrange(part: slice) -> None:
            _arrange(rows[part.start * self.width : part.stop * self.width], self.tiles[part])

        # Moving a number costs about as much as comparing a hundred.
        size = int(WORTH_THREADS / 100 / self.tiles[0].size) + 1
        in_parts(arrange, len(self.tiles), size, threads=True)
        self.weights = self.filled(0)
        self.weights[: len(rows)] = weights

    def filled(self, value: float) -> np.ndarray:
        """A number for each point: (tiles * width,)."""
        numbers = aligned(len(self.tiles) * self.width, np.float64)
        numbers.fill(value)
        return numbers

    def cost(self, centres: int) -> int:
        """Of one assignment, in the units of `WORTH_THREADS`."""
        return 2 * len(self.rows) * (self.rows.shape[1] + 2) * (centres + 2)


class Seeding:
    """Centres chosen one by one, and each point's squared distance to the nearest so far."""

    def __init__(self, points: Points) -> None:
        self.points = points
        self.centres: list[np.ndarray] = []
        self.inertia = np.inf
        self._squares = points.filled(np.inf)
        self._running = np.empty(len(points.tiles))

    def add(self, centre: np.ndarray) -> None:
        points, space = self.points, np.empty(self.points.width)
        _admit(points.tiles, points.weights, centre[None], self._squares, space, self._running)
        self.centres.append(centre)
        self.inertia = self._running[-1]

    def draw(self, fractions: np.ndarray) -> np.ndarray:
        """The rows at these fractions of the way through the inertia: first a tile, then a lane."""
        points, targets = self.points, (1 - fractions) * self.inertia
        tiles = self._running.searchsorted(targets)
        places = tiles[:, None] * points.width + np.arange(points.width)
        running = (self._squares[places] * points.weights[places]).cumsum(axis=1)
        within = running[:, -1] - (self._running[tiles] - targets)
        within = np.maximum(within, 5e-324)  # rounding must not pick a lane that has no share
        return points.rows[places[:, 0] + (running >= within[:, None]).argmax(axis=1)]

    def inertias_with(self, candidates: np.ndarray) -> np.ndarray:
        inertias = np.zeros((len(candidates), self.points.width))
        _weigh(self.points.tiles, self.points.weights, self._squares, candidates, inertias)
        return inertias.sum(axis=1)


class Clusters:
    """Centres, and the points that belong to each."""

    def __init__(self, points: Points, centres: np.ndarray, *, threads: bool = True) -> None:
        self.points = points
        self.centres = np.array(centres, np.float64, order="C")
        self._labels, self._squares = points.filled(-1), points.filled(0)
        # For each cluster, the sum of its points' offsets from its centre, and last its weight.
        self._pulls = np.zeros((len(centres), points.rows.shape[1] + 1))
        self.sizes = self._pulls[:, -1]
        self._threads = threads
        # Parts depend on the data alone, so sums round alike on any number of cores.
        parts = min(2 ** int(points.cost(len(centres)) / WORTH_THREADS).bit_length(), 32)
        self._part = -(-len(points.tiles) // parts)
        self.assign()

    @property
    def labels(self) -> np.ndarray:
        return self._labels[: len(self.points.rows)].astype(np.int64)

    @property
    def squares(self) -> np.ndarray:
        """Each point's squared distance to its centre."""
        return self._squares[: len(self.points.rows)]

    @property
    def inertia(self) -> float:
        return float(np.einsum("i,i->", self._squares, self.points.weights))

    def assign(self) -> None:
        """Gives each point to its nearest centre."""
        points, pulls = self.points, {}

        def work(part: slice) -> None:
            lanes = slice(part.start * points.width, part.stop * points.width)
            pulls[part.start] = pull = np.zeros(self._pulls.shape)
            state = self._labels[lanes], self._squares[lanes], np.empty(points.width)
            some = points.rows[lanes], points.tiles[part], points.weights[lanes]
            _assign(*some, self.centres, *state, pull)

        in_parts(work, len(points.tiles), self._part, threads=self._threads)
        for start in sorted(pulls):
            self._pulls += pulls[start]

    def move_to_means(self) -> float:
        """Moves each centre to the mean of its points, and gives the sum of the squared moves.

        Offsets from a mean add up to 0, so the next mean needs only the points that change.
        """
        moves = self._pulls[:, :-1] / self._pulls[:, -1:]
        self.centres += moves
        self._pulls[:, :-1] = 0
        return float(np.einsum("ij,ij->", moves, moves))

    def relocate(self, empty: int, centre: np.ndarray) -> None:
        self.centres[empty], self._pulls[empty] = centre, 0
        self.assign()
