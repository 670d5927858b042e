"""Scores of predicted labels against true ones.

Precision, recall and F1 are macro averages: the mean over every class that is true or predicted
somewhere, with 0 for a class whose fraction would be 0/0.
"""

from typing import Any, Self

import numpy as np

from featmill.algorithms.inputs import BadData, as_labels, as_weights

_NAMES = ("accuracy", "precision", "recall", "f1")


class Tally:
    """Counts for each of several classifiers and each class, gathered a few rows at a time."""

    def __init__(self, classifiers: int, classes: int, confusions: bool = False) -> None:
        self.true = np.zeros(classes)
        self.given: np.ndarray = np.zeros((classifiers, classes))
        self.right: np.ndarray = np.zeros((classifiers, classes))
        shape = classifiers, classes, classes
        self.confusions = np.zeros(shape, np.int64) if confusions else None

    def add(self, true: np.ndarray, predicted: np.ndarray, weights: Any = None) -> Self:
        """Count class numbers: `true` is (rows,), and `predicted` is (classifiers, rows)."""
        classifiers, classes = self.given.shape
        starts = classes * np.arange(classifiers)[:, None]
        self.true += np.bincount(true, weights, classes)
        if self.confusions is None:
            cells, weights = starts + predicted, 1.0 if weights is None else weights
            self.given += _counts(cells, self.given, np.broadcast_to(weights, cells.shape).ravel())
            self.right += _counts(cells, self.right, ((predicted == true) * weights).ravel())
        else:
            self.confusions += _counts((starts + true) * classes + predicted, self.confusions)
            self.given = self.confusions.sum(axis=1)
            self.right = self.confusions.diagonal(axis1=1, axis2=2)
        return self

    def results(self) -> list[dict[str, Any]]:
        """Each classifier's four scores, and its confusion matrix or None."""
        right, true, given = self.right, self.true, self.given
        present = np.count_nonzero(true + given, axis=1)
        fractions = (right, given), (right, true), (2 * right, true + given)
        macros = [
            (parts / np.where(totals, totals, 1)).sum(axis=1) / present
            for parts, totals in fractions
        ]
        fours = np.transpose([right.sum(axis=1) / true.sum(), *macros]).tolist()
        confusions: Any = [None] * len(fours) if self.confusions is None else self.confusions
        return [
            dict(zip(_NAMES, four, strict=True), confusion=confusion)
            for four, confusion in zip(fours, confusions, strict=True)
        ]


class Errors:
    """`Tally` for predicted numbers."""

    def __init__(self, models: int) -> None:
        self._sizes, self._squares = np.zeros((2, models))
        self._true: list[np.ndarray] = []

    def add(self, true: np.ndarray, predicted: np.ndarray) -> Self:
        errors = predicted - true
        self._sizes += np.abs(errors).sum(axis=1)
        self._squares += np.square(errors).sum(axis=1)
        self._true.append(true)
        return self

    def results(self) -> list[dict[str, Any]]:
        """R² is 1 or 0 where the true numbers are all the same, as in scikit-learn."""
        true = np.concatenate(self._true)
        squares, spread = self._squares / len(true), true.var()
        r2 = 1 - squares / spread if spread else 1.0 * (squares == 0)
        threes = np.transpose([np.sqrt(squares), self._sizes / len(true), r2]).tolist()
        return [dict(zip(("rmse", "mae", "r2"), three, strict=True)) for three in threes]


def accuracy(true: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The share of the predictions, or of their weight, that is right."""
    return _scores(true, predicted, sample_weight)["accuracy"]


def precision(true: Any, predicted: Any) -> float:
    """Of the rows given a label, the share that have it."""
    return _scores(true, predicted)["precision"]


def recall(true: Any, predicted: Any) -> float:
    """Of the rows that have a label, the share given it."""
    return _scores(true, predicted)["recall"]


def f1(true: Any, predicted: Any) -> float:
    """The harmonic mean of a class's precision and recall."""
    return _scores(true, predicted)["f1"]


def confusion_matrix(true: Any, predicted: Any, labels: Any = None) -> np.ndarray:
    """Counts, with a row for each true class and a column for each predicted one.

    The classes are `labels`, in that order, or else all that occur, sorted.
    """
    true, predicted = _paired(true, predicted)
    wanted = np.union1d(true, predicted) if labels is None else as_labels(labels)
    classes, (true, predicted, places) = numbered(true, predicted, wanted)
    (result,) = Tally(1, classes, confusions=True).add(true, predicted[None]).results()
    return result["confusion"][np.ix_(places, places)]


def numbered(*labels: np.ndarray) -> tuple[int, list[np.ndarray]]:
    """How many classes these arrays have together, and each array as class numbers."""
    for other in labels[1:]:
        if isinstance(labels[0][0], str) != isinstance(other[0], str):
            raise BadData(
                f"Labels such as {labels[0].item(0)!r} and {other.item(0)!r} can never be equal. "
                "Make them all numbers or all text."
            )
    classes = np.unique(np.concatenate(labels))
    return len(classes), [np.searchsorted(classes, each) for each in labels]


def _scores(true: Any, predicted: Any, weights: Any = None) -> dict[str, Any]:
    classes, (true, predicted) = numbered(*_paired(true, predicted))
    weights = None if weights is None else as_weights(weights, len(true))
    return Tally(1, classes).add(true, predicted[None], weights).results()[0]


def _paired(true: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    predicted = as_labels(predicted)
    return as_labels(true, len(predicted)), predicted


def _counts(cells: np.ndarray, like: np.ndarray, weights: Any = None) -> np.ndarray:
    return np.bincount(cells.ravel(), weights, like.size).reshape(like.shape)
