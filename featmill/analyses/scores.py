"""Scores, as reports keep and word them."""

from typing import Any

import numpy as np

from featmill.algorithms.metrics import Tally
from featmill.analyses.options import SCORES
from featmill.analyses.reports.listing import Listing

MOST_CELLS = 25_000_000  # of the confusion matrices together; they grow with the classes' square


def tally_for(classifiers: int, classes: int) -> Tally:
    return Tally(classifiers, classes, confusions=classifiers * classes**2 <= MOST_CELLS)


def scored(true: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, Any]:
    """One classifier's scores and confusion matrix."""
    return tally_for(1, classes).add(true, predicted[None]).results()[0]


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
