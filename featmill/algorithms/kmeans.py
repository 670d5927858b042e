"""k-means: centres that make the inertia, the sum of the squared distances to them, small."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from featmill.algorithms.distances import euclidean
from featmill.algorithms.estimator import Transformer
from featmill.algorithms.inputs import (
    BadData,
    as_amount,
    as_count,
    as_rows,
    as_weights,
    check_enough_rows,
)
from featmill.algorithms.points import Clusters, Points, Seeding
from featmill.algorithms.search.nearest import all_distances
from featmill.algorithms.search.tiles import WORTH_THREADS
from featmill.errors import UsageError
from featmill.parallel import as_finished, in_parts

FEW_ROWS = 2000  # up to which runs are cheap, and their results vary most
MOST_COLOURS = 2**20  # that `quantize` fits on


class Run(NamedTuple):
    inertia: float
    start: int  # of equally good runs, the first is the least
    iterations: int
    clusters: Clusters


@dataclass(eq=False)
class KMeans(Transformer):
    """The best of `n_init` runs of Lloyd's algorithm, from k-means++ or the centres in `init`.

    "auto" is 10 runs, or 20 on few rows. A run ends when the centres' squared moves add up to no
    more than `tol` times the mean variance of the columns, or after `max_iter` rounds.
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = 0

    _kind = "clusterer"

    def fit(self, X: Any, y: Any = None) -> Self:
        points = Points(self._training_rows(X))
        best = self._best_run(points)
        self.cluster_centers_, self.labels_ = best.clusters.centres, best.clusters.labels
        self.inertia_, self.n_iter_ = best.inertia, best.iterations
        return self._fitted_on(X, points.rows)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    def predict(self, X: Any) -> np.ndarray:
        """The number of each row's nearest centre."""
        return _nearest(self._rows(X), self.cluster_centers_, np.int64)

    def _transform(self, rows: np.ndarray) -> np.ndarray:
        """Each row's distance to each centre: (len(rows), n_clusters)."""
        return all_distances(self.cluster_centers_, rows, euclidean)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows, so that more is better."""
        rows = self._rows(X)
        weights = 1.0 if sample_weight is None else as_weights(sample_weight, len(rows))
        return -Clusters(Points(rows, weights), self.cluster_centers_).inertia

    def _best_run(self, points: Points) -> Run:
        count = as_count("n_clusters", self.n_clusters)
        check_enough_rows("k", count, len(points.rows))
        rounds = as_count("max_iter", self.max_iter)
        tolerance = as_amount("tol", self.tol) and self.tol * _mean_variance(points)
        given = self._given_centres(count, points.rows.shape[1])
        auto = 20 if len(points.rows) <= FEW_ROWS else 10
        starts = auto if str(self.n_init) == "auto" else as_count("n_init", self.n_init)
        randoms = _generators(self.random_state, starts if given is None else 1)
        # Short runs spend their time in Python, where threads only hinder each other.
        side_by_side = len(randoms) > 1 and points.cost(count) > WORTH_THREADS / 3

        def run(start: int) -> Run:
            centres = plus_plus(points, count, randoms[start]) if given is None else given
            clusters = Clusters(points, centres, threads=not side_by_side)
            iterations = lloyd(clusters, rounds, tolerance)
            return Run(clusters.inertia, start, iterations, clusters)

        return min(as_finished(run, range(len(randoms)), None if side_by_side else 1))

    def _given_centres(self, count: int, columns: int) -> np.ndarray | None:
        if isinstance(self.init, str) and self.init == "k-means++":
            return None
        with suppress(BadData):
            if (centres := as_rows(self.init, small=True)).shape == (count, columns):
                return centres
        raise UsageError(f'init must be "k-means++", or {count} centres of {columns} numbers.')


def plus_plus(points: Points, count: int, random: np.random.Generator) -> np.ndarray:
    """k-means++: each centre is the best of a few points, drawn by their squared distances."""
    seeding = Seeding(points)
    seeding.add(points.rows[random.integers(len(points.rows))])
    for fractions in random.random((count - 1, 2 + int(np.log(count)))):
        if seeding.inertia == 0:
            raise _too_few_distinct(points, count)
        candidates = seeding.draw(fractions)
        seeding.add(candidates[seeding.inertias_with(candidates).argmin()])
    return np.array(seeding.centres)


def lloyd(clusters: Clusters, rounds: int, tolerance: float) -> int:
    """Moves centres to their points' means and points to their nearest centres. Counts rounds."""
    _fill_empty(clusters)
    for done in range(1, rounds + 1):
        moved = clusters.move_to_means()
        if moved == 0:
            return done
        clusters.assign()
        if not _fill_empty(clusters) and moved <= tolerance:
            return done
    return rounds


def _fill_empty(clusters: Clusters) -> bool:
    """Moves the centre of any empty cluster to the point that is farthest from its own."""
    any_empty = False
    while not clusters.sizes.all():
        farthest = clusters.squares.argmax()
        if clusters.squares[farthest] == 0:
            raise _too_few_distinct(clusters.points, len(clusters.centres))
        clusters.relocate(int(clusters.sizes.argmin()), clusters.points.rows[farthest])
        any_empty = True
    return any_empty


def _too_few_distinct(points: Points, count: int) -> BadData:
    distinct = min(len(np.unique(points.rows, axis=0)), count - 1)
    return BadData(
        f"k is {count:,}, but the distinct training rows number only {distinct:,}, so a cluster "
        f"would be empty. Choose at most {distinct:,}."
    )


def _mean_variance(points: Points) -> float:
    weights = points.weights[: len(points.rows)]
    around_mean = Seeding(points)
    around_mean.add(np.einsum("i,ij->j", weights, points.rows) / weights.sum())
    return around_mean.inertia / weights.sum() / points.rows.shape[1]


def _generators(seed: Any, count: int) -> list[np.random.Generator]:
    """One for each run, so that no run depends on when the others happen."""
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    try:
        return np.random.default_rng(seed).spawn(count)
    except (TypeError, ValueError):
        raise UsageError(
            f"The seed must be a whole number of at least 0, a generator or None, not {seed!r}."
        ) from None


def _nearest(rows: np.ndarray, centres: np.ndarray, dtype: Any) -> np.ndarray:
    labels = np.empty(len(rows), dtype)

    def work(part: slice) -> None:
        points = Points(np.ascontiguousarray(rows[part], np.float64), weights=0.0)
        labels[part] = Clusters(points, centres, threads=False).labels

    cost = 2 * rows.size * (len(centres) + 50)
    in_parts(work, len(rows), max(2**17 // rows.shape[1], 256), threads=cost > WORTH_THREADS)
    return labels


def quantize(
    pixels: np.ndarray, colors: int = 16, iterations: int = 50, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A palette for uint8 pixels (n, 3): its colours in 0 to 1, and each pixel's place in it.

    An image with fewer distinct colours than `colors` gets just those.
    """
    pixels = np.asarray(pixels)
    if pixels.dtype != np.uint8 or pixels.shape[1:] != (3,) or not len(pixels):
        raise BadData(
            f"Pixels must be uint8 of shape (n, 3), not {pixels.dtype} of shape {pixels.shape}. "
            "Convert the image to RGB and reshape it to (-1, 3)."
        )
    distinct, counts = _histogram(pixels)
    colors = min(as_count("colors", colors), len(distinct))
    rounds = as_count("iterations", iterations)
    model = KMeans(colors, n_init=2, max_iter=rounds, random_state=seed)
    palette = model._best_run(Points(distinct, counts)).clusters.centres.clip(0, 255)
    return palette / 255, _nearest(pixels, palette, np.min_scalar_type(colors - 1))


def _histogram(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct colours and their counts; if they are too many, those of an even sample."""
    padded = np.zeros((len(pixels), 4), np.uint8)
    for channel in range(3):
        padded[:, channel] = pixels[:, channel]
    codes = padded.view(np.uint32)[:, 0]
    codes.sort()
    if np.count_nonzero(codes[1:] != codes[:-1]) >= MOST_COLOURS:
        codes = codes[:: -(-len(codes) // MOST_COLOURS)]
    firsts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    colours = codes[firsts].view(np.uint8).reshape(-1, 4)[:, :3]
    return colours.astype(np.float64), np.diff(firsts, append=len(codes))
