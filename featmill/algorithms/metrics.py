"""Scores of predicted labels against true ones.

Precision, recall and F1 are macro averages: the mean over every class that is true or predicted
somewhere, with 0 for a class whose fraction would be 0/0.
"""

from typing import Any

import numpy as np

from featmill.algorithms.inputs import BadData, as_labels


def accuracy(true: Any, predicted: Any) -> float:
    """The share of the predictions that are right."""
    true, predicted = _paired(true, predicted)
    return float(np.mean(true == predicted))


def confusion_matrix(true: Any, predicted: Any, labels: Any = None) -> np.ndarray:
    """Counts, with a row for each true class and a column for each predicted one.

    The classes are `labels`, in that order, or else all that occur, sorted.
    """
    true, predicted = _paired(true, predicted)
    wanted = np.union1d(true, predicted) if labels is None else as_labels(labels)
    _check_comparable(true, wanted)
    classes = np.unique(np.concatenate([true, predicted, wanted]))
    cells = np.searchsorted(classes, true) * len(classes) + np.searchsorted(classes, predicted)
    counts = np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)
    places = np.searchsorted(classes, wanted)
    return counts[np.ix_(places, places)]


def precision(true: Any, predicted: Any) -> float:
    """Of the rows given a label, the share that have it."""
    return float(macro_scores(*_tallies(true, predicted))["precision"])


def recall(true: Any, predicted: Any) -> float:
    """Of the rows that have a label, the share given it."""
    return float(macro_scores(*_tallies(true, predicted))["recall"])


def f1(true: Any, predicted: Any) -> float:
    """The harmonic mean of a class's precision and recall."""
    return float(macro_scores(*_tallies(true, predicted))["f1"])


def macro_scores(right: np.ndarray, actual: np.ndarray, given: np.ndarray) -> dict[str, np.ndarray]:
    """From each class's right predictions, rows and predictions, along the last axis."""
    present = np.count_nonzero(actual + given, axis=-1)

    def macro(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return (parts / np.maximum(totals, 1)).sum(axis=-1) / present

    return {
        "precision": macro(right, given),
        "recall": macro(right, actual),
        "f1": macro(2 * right, actual + given),
    }


def _tallies(true: Any, predicted: Any) -> list[np.ndarray]:
    both = np.array(_paired(true, predicted))
    classes = np.unique(both)
    actual, given = np.searchsorted(classes, both)
    parts = actual[actual == given], actual, given
    return [np.bincount(part, minlength=len(classes)) for part in parts]


def _paired(true: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    predicted = as_labels(predicted)
    true = as_labels(true, len(predicted))
    _check_comparable(true, predicted)
    return true, predicted


def _check_comparable(first: np.ndarray, second: np.ndarray) -> None:
    if isinstance(first[0], str) != isinstance(second[0], str):
        raise BadData(
            f"Labels such as {first.item(0)!r} and {second.item(0)!r} can never be equal. "
            "Make them all numbers or all text."
        )
