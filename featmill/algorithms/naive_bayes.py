"""Gaussian naive Bayes: within a class, each feature is an independent normal distribution."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from featmill.algorithms.estimator import Classifier
from featmill.algorithms.inputs import as_amount
from featmill.errors import UsageError


@dataclass(eq=False)
class GaussianNB(Classifier):
    """`priors` is None for the classes' shares of the rows, "equal", or one for each class.

    Means and variances are those of maximum likelihood. Only a feature that is as good as constant
    in a class, with at most `var_smoothing` of its variance over all rows, is given another:
    `var_smoothing` times the largest variance of any feature.
    """

    priors: Any = None
    var_smoothing: float = 1e-9

    def fit(self, X: Any, y: Any) -> Self:
        rows = self._training_rows(X)
        classes = self._encode(y, len(rows))
        smoothing = as_amount("var_smoothing", self.var_smoothing)
        self.class_count_ = np.bincount(classes).astype(np.float64)
        self.class_prior_ = self._priors()
        moments = [_moments(rows[classes == each]) for each in range(len(self.classes_))]
        self.theta_, variances = map(np.array, zip(*moments, strict=True))

        shares = self.class_count_ / len(rows)
        offsets = self.theta_ - self.theta_[0]
        overall = shares @ (variances + (offsets - shares @ offsets) ** 2)
        # Never 0, which has no density, even if the smoothing is.
        self.epsilon_ = max((smoothing or 1e-30) * (overall.max() or 1), 1e-300)
        self.var_ = np.where(variances > smoothing * overall, variances, self.epsilon_)
        return self._fitted_on(X, rows)

    def predict(self, X: Any) -> np.ndarray:
        best = self._log_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_log_proba(self, X: Any) -> np.ndarray:
        scores = self._log_scores(X)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`: (len(X), classes)."""
        return np.exp(self.predict_log_proba(X))

    @np.errstate(divide="ignore", over="ignore")  # a prior of 0; a row too far from a class
    def _log_scores(self, X: Any) -> np.ndarray:
        """log(prior * density) of each row in each class, less what all classes share."""
        rows = self._rows(X)
        # A feature that is alike in every class says nothing, and its term could swamp the others.
        telling = ((self.theta_ != self.theta_[0]) | (self.var_ != self.var_[0])).any(axis=0)
        weights = telling / self.var_
        squares = np.empty((len(self.classes_), len(rows)))
        step = 2**15 // rows.shape[1] + 1  # so that the differences stay in the processor's cache
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            for each, (mean, weight) in enumerate(zip(self.theta_, weights, strict=True)):
                gaps = some - mean
                squares[each, start : start + step] = np.square(gaps, out=gaps) @ weight
        constants = np.log(self.class_prior_) - 0.5 * np.log(self.var_) @ telling
        return constants - 0.5 * np.minimum(squares.T, 1e300)

    def _priors(self) -> np.ndarray:
        count = len(self.classes_)
        if self.priors is None:
            return self.class_count_ / self.class_count_.sum()
        if isinstance(self.priors, str) and self.priors == "equal":
            return np.full(count, 1 / count)
        try:
            priors = np.array(self.priors, np.float64)
        except (TypeError, ValueError):
            priors = np.empty(0)
        if priors.shape != (count,) or (priors < 0).any() or not np.isclose(priors.sum(), 1):
            raise UsageError(
                f'priors must be None, "equal", or a probability for each of the {count} classes, '
                f"adding up to 1; not {self.priors!r}."
            )
        return priors


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance. The rows are overwritten."""
    first = rows[0].copy()
    rows -= first  # a constant column becomes exactly 0, which its rounded mean would not achieve
    offset = np.einsum("ij->j", rows) / len(rows)
    rows -= offset
    return first + offset, np.einsum("ij,ij->j", rows, rows) / len(rows)
