"""k nearest neighbours: a point takes the commonest label of the training rows nearest to it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from featmill.algorithms.distances import Metric, as_metric
from featmill.algorithms.estimator import Classifier
from featmill.algorithms.inputs import as_count, as_labels, as_rows, check_enough_rows
from featmill.algorithms.metrics import Errors, Tally, numbered
from featmill.algorithms.search.nearest import Receiver, search
from featmill.errors import UsageError
from featmill.kernels.loader import Kernel

_vote = Kernel("featmill.algorithms.knn_kernel", "vote")
_MOST_LABELS = 4_000_000  # predicted at once: every k has one for each query and training row


@dataclass(eq=False)
class KNN(Classifier):
    """`metric` is "euclidean", "manhattan" or a function of two points.

    A tied vote is taken again without the farthest neighbour, until one label wins. Of training
    rows at equal distances, the earlier is the nearer.
    """

    n_neighbors: int = 3
    metric: str | Metric = "euclidean"

    _any_magnitude = True

    def fit(self, X: Any, y: Any) -> Self:
        self.rows_ = self._training_rows(X)
        self.row_classes_ = self._encode(y, len(self.rows_))
        self._k(self.n_neighbors)
        as_metric(self.metric)
        return self._fitted_on(X, self.rows_)

    def kneighbors(
        self, X: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and the row numbers of the neighbours: both (len(X), k), nearest first."""
        queries = self._rows(X)
        k = self._k(self.n_neighbors if n_neighbors is None else n_neighbors)
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def receive(which: np.ndarray, near: np.ndarray, rows: np.ndarray) -> None:
            distances[which], indices[which] = near, rows

        self._search(queries, k, receive)
        return (distances, indices) if return_distance else indices

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_each(X, [self.n_neighbors])[0]

    def predict_each(self, X: Any, ks: Iterable[int]) -> np.ndarray:
        """The labels for each number of neighbours, (len(ks), len(X)), from one search."""
        queries = self._rows(X)
        places = np.array([self._k(k) for k in _several("k", ks)]) - 1
        labels = np.empty((len(places), len(queries)), self.classes_.dtype)

        def receive(which: np.ndarray, _: np.ndarray, rows: np.ndarray) -> None:
            winners, _ = self._votes(rows)
            labels[:, which] = self.classes_[winners[:, places].T]

        self._search(queries, int(places.max()) + 1, receive)
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each of `classes_`' share of the deciding vote: (len(X), classes)."""
        queries, k = self._rows(X), self._k(self.n_neighbors)
        shares = np.empty((len(queries), len(self.classes_)))

        def receive(which: np.ndarray, _: np.ndarray, rows: np.ndarray) -> None:
            voters = self._votes(rows)[1][:, -1:]
            cells = self.row_classes_[rows] + len(self.classes_) * np.arange(len(rows))[:, None]
            counted = cells[np.arange(k) < voters]
            votes = np.bincount(counted, minlength=len(rows) * len(self.classes_))
            shares[which] = votes.reshape(len(rows), -1) / voters

        self._search(queries, k, receive)
        return shares

    def tied(self, X: Any) -> np.ndarray:
        """True for the rows that another library may label differently, having other tie rules.

        Either the vote is tied, or the kth neighbour and the next are equally far, to rounding.
        """
        queries, k = self._rows(X), self._k(self.n_neighbors)
        tied = np.empty(len(queries), bool)

        def receive(which: np.ndarray, near: np.ndarray, rows: np.ndarray) -> None:
            level = np.isclose(near[:, k:], near[:, k - 1 : k], rtol=1e-9, atol=0).any(axis=1)
            tied[which] = level | (self._votes(rows)[1][:, k - 1] < k)

        self._search(queries, min(k + 1, len(self.rows_)), receive)
        return tied

    def _k(self, k: Any) -> int:
        check_enough_rows("k", as_count("k (n_neighbors)", k), len(self.rows_))
        return int(k)

    def _search(self, queries: np.ndarray, k: int, receive: Receiver) -> None:
        search(self.rows_, queries, k, as_metric(self.metric), receive)

    def _votes(self, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each query and each k: the winning class, and how many neighbours decided it."""
        labels = self.row_classes_[neighbours]
        winners, voters = np.empty_like(labels), np.empty_like(labels)
        _vote(labels, np.zeros(len(self.classes_), labels.dtype), winners, voters)
        return winners, voters


class NeighbourMean(KNN):
    """For a label that is a quantity: a point takes the mean of its neighbours' numbers."""

    def fit(self, X: Any, y: Any) -> Self:
        super().fit(X, np.zeros(len(y), np.int64))
        self.targets_ = np.asarray(y, np.float64)
        return self

    def predict_each(self, X: Any, ks: Iterable[int]) -> np.ndarray:
        queries, counts = self._rows(X), np.array([self._k(k) for k in _several("k", ks)])
        means = np.empty((len(counts), len(queries)))

        def receive(which: np.ndarray, _: np.ndarray, rows: np.ndarray) -> None:
            means[:, which] = (self.targets_[rows].cumsum(axis=1)[:, counts - 1] / counts).T

        self._search(queries, int(counts.max()), receive)
        return means


def grid_search(
    X_train: Any,
    y_train: Any,
    X_dev: Any,
    y_dev: Any,
    k: int | Iterable[int] = range(1, 20),
    metrics: str | Metric | Iterable[str | Metric] = ("euclidean", "manhattan"),
) -> dict[tuple[Any, int], float]:
    """The accuracy on the development rows for each `(metric, k)`, from one search per metric."""
    ks = _several("k", k)
    true = as_labels(y_dev, len(as_rows(X_dev, large=True, small=True)))
    classes, (true, labels) = numbered(true, as_labels(y_train))
    scores = {}
    for metric in _several("metrics", metrics):
        tally = Tally(len(ks), classes)
        tally_each(KNN(1, metric).fit(X_train, labels), X_dev, true, ks, tally)
        for count, result in zip(ks, tally.results(), strict=True):
            scores[metric, int(count)] = result["accuracy"]
    return scores


def tally_each(
    model: KNN,
    X: Any,
    true: np.ndarray,
    ks: Sequence[int],
    tally: Tally | Errors,
    advance: Callable[[int], object] = int,
) -> None:
    """Add each k's predictions to `tally`, from one search. Classes must be numbered."""
    queries, step = model._rows(X), _MOST_LABELS // len(ks) + 1
    for start in range(0, len(queries), step):
        predicted = model.predict_each(queries[start : start + step], ks)
        tally.add(true[start : start + step], predicted)
        advance(predicted.shape[1])


def _several(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise UsageError(f"{name} is empty. Give at least one value.")
    return values
