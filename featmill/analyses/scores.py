"""What a table's label asks of a model, and how that model is scored."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from featmill.algorithms.knn import KNN, NeighbourMean
from featmill.algorithms.metrics import Errors, Tally
from featmill.analyses.options import ERRORS, SCORES
from featmill.analyses.reports.listing import Listing
from featmill.analyses.subject import Subject

Result = dict[str, Any]

MOST_CELLS = 25_000_000  # of the confusion matrices together; they grow with the classes' square
NAMES = {"precision": "macro precision", "recall": "macro recall", "f1": "macro F1"}
NAMES |= {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}


class Task(ABC):
    scores: tuple[str, ...]
    estimator: type[KNN]

    @abstractmethod
    def tally(self, models: int) -> Tally | Errors: ...

    @abstractmethod
    def baseline(self, folds: list[tuple[np.ndarray, np.ndarray]]) -> Any:
        """The score of knowing no feature, from each fold's training targets and true ones."""

    @abstractmethod
    def in_words(self, result: Result) -> str: ...

    @abstractmethod
    def baseline_in_words(self, baseline: Any) -> str: ...

    def scored(self, true: np.ndarray, predicted: np.ndarray) -> Result:
        return self.tally(1).add(true, predicted[None]).results()[0]


class Classification(Task):
    """Its targets are class numbers."""

    scores = SCORES
    estimator = KNN

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def tally(self, models: int) -> Tally:
        return Tally(models, self.classes, confusions=models * self.classes**2 <= MOST_CELLS)

    def baseline(self, folds: list[tuple[np.ndarray, np.ndarray]]) -> Any:
        right = [true == np.bincount(training).argmax() for training, true in folds]
        return float(np.concatenate(right).mean())

    def in_words(self, result: Result) -> str:
        return "accuracy {:.4f}; macro precision {:.4f}, recall {:.4f}, F1 {:.4f}".format(
            *(result[name] for name in SCORES)
        )

    def baseline_in_words(self, baseline: Any) -> str:
        return f"Majority-class baseline: accuracy {baseline:.4f}."


class Regression(Task):
    """Its targets are the labels themselves."""

    scores = ERRORS
    estimator = NeighbourMean

    def tally(self, models: int) -> Errors:
        return Errors(models)

    def baseline(self, folds: list[tuple[np.ndarray, np.ndarray]]) -> Result:
        means = [np.full(len(true), training.mean()) for training, true in folds]
        return self.scored(np.concatenate([true for _, true in folds]), np.concatenate(means))

    def in_words(self, result: Result) -> str:
        return "RMSE {:.6g}, MAE {:.6g}, R² {:.4f}".format(*(result[name] for name in ERRORS))

    def baseline_in_words(self, baseline: Any) -> str:
        return f"Always the training rows' mean: {self.in_words(baseline)}."


def task_of(subject: Subject) -> Task:
    return Regression() if subject.is_regression else Classification(len(subject.classes))


def merit(result: Result, score: str) -> float:
    """The score, turned so that more is better. Rounding does not break a tie."""
    return float(f"{result[score]:.12g}") * (-1 if score in ("rmse", "mae") else 1)


def confusion_listing(title: str, confusion: np.ndarray, classes: list[Any]) -> Listing:
    columns = [("true", classes), *zip(classes, confusion.T, strict=True)]
    return Listing(f"{title} (true in rows, predicted in columns)", columns, most=24, indexed=True)
