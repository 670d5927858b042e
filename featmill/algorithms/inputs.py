"""Lists, arrays and data frames to checked arrays.

Some phrases in these messages are scikit-learn's, because its estimator checks look for them.
"""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from featmill.errors import FeatmillError, UsageError


class BadData(FeatmillError, ValueError):
    """Rows or labels that an algorithm cannot use."""


class NotNumbers(BadData, TypeError):
    """Features that are not real numbers."""


def as_rows(X: Any, *, large: bool = False, small: bool = False) -> np.ndarray:
    """A C-contiguous float64 matrix of finite numbers; if allowed, too large or small to square."""
    rows = as_numbers(X)
    if rows.ndim != 2:
        raise BadData(
            f"X must have a row for each sample and a column for each feature, but its shape is "
            f"{rows.shape}. Reshape your data: [x] is one row, and X.reshape(len(X), -1) flattens."
        )
    if not rows.size:
        missing = "feature" if len(rows) else "sample"
        raise BadData(
            f"X has 0 {missing}(s) (shape={rows.shape}) while a minimum of 1 is required. "
            "Check how its rows and columns were selected."
        )
    rows = np.require(rows, requirements=("C", "A"))
    squares = np.einsum("ij,ij->", rows, rows)  # one quick pass clears all ordinary data
    if 1e-280 < squares < 1e300:
        return rows
    if not (finite := np.isfinite(rows)).all():
        row, column = np.unravel_index(finite.argmin(), rows.shape)
        raise BadData(
            f"X holds NaN or infinity, first in row {row}, column {column} (counting from 0). "
            "Remove those rows, or fill in the missing values."
        )
    if not (large if squares > 1 else small) and rows.any():
        raise BadData(
            f"X holds numbers too {'large' if squares > 1 else 'small'} to square in float64 "
            f"(the largest is {np.abs(rows).max():.3g}). Rescale it first."
        )
    return rows


def as_numbers(X: Any) -> np.ndarray:
    """Float64, in whatever shape it has."""
    if hasattr(X, "nnz"):
        raise NotNumbers("X is a sparse matrix, which is not supported. Pass X.toarray().")
    try:
        values = np.asarray(X)
        if values.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        if isinstance(X, np.ma.MaskedArray):
            return np.where(X.mask, np.nan, values.astype(np.float64))
        return values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumbers(
            f"X must be rows of real numbers, all of one length ({error}). "
            "Drop or encode columns of text, and fill in missing values."
        ) from None


def as_labels(y: Any, count: int | None = None) -> np.ndarray:
    """One class for each of `count` rows: whole numbers, booleans or text."""
    if y is None:
        raise BadData(
            "A classifier requires y to be passed, but the target y is None. "
            "Give a label for each row."
        )
    try:
        labels = np.asarray(y)
    except ValueError:
        raise BadData("y has rows of different lengths. Give one label for each row.") from None
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        _check_one_kind(np.array(y, object).ravel())  # NumPy has turned any NaN into "nan"
    if labels.ndim == 2 and labels.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        labels = labels[:, 0]
    if labels.ndim != 1 or not len(labels) or count not in (None, len(labels)):
        rows = "row" if count is None else f"of the {count:,} rows"
        raise BadData(f"The labels have shape {labels.shape}. Give one label for each {rows}.")
    if labels.dtype == object:
        _check_one_kind(labels)
        if not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
    if labels.dtype.kind in "fc":
        if not np.isfinite(labels).all():
            raise BadData("The labels hold NaN or infinity. Remove the rows that have no label.")
        if (fractions := labels[labels != labels.round()]).size:
            raise BadData(
                f"Unknown label type: continuous, such as {fractions[0]}. A label names a class: "
                "choose another column, or cut this one into ranges."
            )
    return labels


def as_weights(sample_weight: Any, count: int) -> np.ndarray:
    weights = as_numbers(sample_weight)
    if weights.shape != (count,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise BadData(
            f"sample_weight must be a number of at least 0 for each of the {count:,} rows, "
            "and not all zero."
        )
    return weights


def _check_one_kind(labels: np.ndarray) -> None:
    kinds = set(map(type, labels))
    if not any(all(issubclass(kind, each) for kind in kinds) for each in (str, (Real, np.bool_))):
        names = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise BadData(
            f"Unknown label type: the labels are of type {names}. Make them all whole numbers "
            "or all text, and remove the rows that have none."
        )


def as_count(name: str, value: Any) -> int:
    """A parameter that must be a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise UsageError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def as_amount(name: str, value: Any) -> float:
    """A parameter that must be a finite number of at least 0."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise UsageError(f"{name} must be a number of at least 0, not {value!r}.")
    return float(value)


def check_enough_rows(name: str, count: int, rows: int) -> None:
    if count > rows:
        raise BadData(
            f"{name} is {count:,}, but the training rows number only {rows:,} "
            f"(n_samples={rows}). Choose at most {rows:,}, or train on more rows."
        )
