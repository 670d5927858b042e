"""The scores of many classifiers on the same rows, gathered a few rows at a time."""

from typing import Any

import numpy as np

from featmill.algorithms.metrics import macro_scores
from featmill.analyses.options import SCORES
from featmill.analyses.reports.listing import Listing

MOST_CELLS = 25_000_000  # of the confusion matrices together; they grow with the classes' square


class Tally:
    """Counts for each classifier and class."""

    def __init__(self, classifiers: int, classes: int) -> None:
        self.true = np.zeros(classes, np.int64)
        self.given = np.zeros((classifiers, classes), np.int64)
        self.right = np.zeros((classifiers, classes), np.int64)
        fits = classifiers * classes**2 <= MOST_CELLS
        self.confusions = np.zeros((classifiers, classes, classes), np.int64) if fits else None

    def add(self, true: np.ndarray, predicted: np.ndarray) -> None:
        """Count class numbers: `true` is (rows,), and `predicted` is (classifiers, rows)."""
        classifiers, classes = self.given.shape
        starts = classes * np.arange(classifiers)[:, None]
        self.true += np.bincount(true, minlength=classes)
        if self.confusions is None:
            cells = starts + predicted
            self.given += _counts(cells, self.given)
            self.right += _counts(cells[predicted == true], self.right)
        else:
            self.confusions += _counts((starts + true) * classes + predicted, self.confusions)
            self.given = self.confusions.sum(axis=1)
            self.right = self.confusions.diagonal(axis1=1, axis2=2)

    def results(self) -> list[dict[str, Any]]:
        """Each classifier's four scores and its confusion matrix, None if that is too large."""
        scores = {"accuracy": self.right.sum(axis=1) / self.true.sum()}
        scores |= macro_scores(self.right, self.true, self.given)
        fours = np.transpose([scores[name] for name in SCORES]).tolist()
        confusions: Any = [None] * len(fours) if self.confusions is None else self.confusions
        return [
            dict(zip(SCORES, four, strict=True), confusion=confusion)
            for four, confusion in zip(fours, confusions, strict=True)
        ]


def scored(true: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, Any]:
    """One classifier's scores and confusion matrix."""
    tally = Tally(1, classes)
    tally.add(true, predicted[None])
    return tally.results()[0]


def baseline(training: np.ndarray, true: np.ndarray) -> float:
    """The accuracy of always giving the commonest class of the training rows."""
    return float(np.mean(true == np.bincount(training).argmax()))


def in_words(result: dict[str, Any]) -> str:
    accuracy, precision, recall, f1 = (result[name] for name in SCORES)
    return (
        f"accuracy {accuracy:.4f}; macro precision {precision:.4f}, "
        f"recall {recall:.4f}, F1 {f1:.4f}"
    )


def confusion_listing(title: str, confusion: np.ndarray, classes: list[Any]) -> Listing:
    columns = [("true", classes), *zip(classes, confusion.T, strict=True)]
    return Listing(f"{title} (true in rows, predicted in columns)", columns, most=24, indexed=True)


def _counts(cells: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.bincount(cells.ravel(), minlength=like.size).reshape(like.shape)
