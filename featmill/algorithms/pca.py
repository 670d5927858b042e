"""Principal component analysis: the perpendicular directions in which the rows vary most."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from featmill.algorithms.estimator import Transformer
from featmill.algorithms.inputs import BadData, as_rows
from featmill.errors import UsageError
from featmill.transforms.projection import projected


@dataclass(eq=False)
class PCA(Transformer):
    """`n_components` is a count, a share of the variance to keep, or None for all.

    `standardize` divides each column by its standard deviation, so that units do not matter.
    The largest entry of each component is positive.
    """

    n_components: int | float | None = None
    standardize: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._training_rows(X)
        count, columns = rows.shape
        if count < 2:
            raise BadData("PCA measures variance, which 1 sample does not have. Give more rows.")
        self._check_components(count, columns)
        self.mean_ = _mean(rows)

        if count >= columns:
            scatter = _scatter(rows, self.mean_)
            self.scale_ = self._scale(np.diag(scatter) / count)
            covariance = scatter / np.outer(self.scale_, self.scale_) / (count - 1)
            variances, shares, components = self._leading(covariance)
        else:
            # The small matrix of the rows' products has the same eigenvalues as the covariance,
            # and its eigenvectors say how to mix the rows into components.
            centred = rows - self.mean_
            self.scale_ = self._scale(np.einsum("ij,ij->j", centred, centred) / count)
            centred /= self.scale_
            variances, shares, mixes = self._leading(centred @ centred.T / (count - 1))
            components = np.linalg.qr((mixes @ centred).T)[0].T

        self.components_ = _with_fixed_signs(components)
        self.n_components_ = len(components)
        self.explained_variance_, self.explained_variance_ratio_ = variances, shares
        return self._fitted_on(X, rows)

    def _transform(self, rows: np.ndarray) -> np.ndarray:
        """The rows' coordinates along the components: (len(rows), n_components_)."""
        return projected(rows, self.mean_, self.scale_, self.components_)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The points that have these coordinates, in the original columns and units."""
        self._check_fitted()
        projected = as_rows(X, small=True)
        if projected.shape[1] != self.n_components_:
            raise BadData(
                f"X has {projected.shape[1]} columns, but there are {self.n_components_} "
                "components. Give it rows that came from transform."
            )
        return projected @ (self.components_ * self.scale_) + self.mean_

    def _scale(self, variances: np.ndarray) -> np.ndarray:
        if not self.standardize:
            return np.ones_like(variances)
        deviations = np.sqrt(variances)
        constant = deviations <= 4 * np.spacing(np.abs(self.mean_))  # nothing but rounding
        return np.where(constant, 1, deviations)

    def _check_components(self, count: int, columns: int) -> None:
        wanted, most = self.n_components, min(count, columns)
        whole = isinstance(wanted, Integral)
        share = isinstance(wanted, Real) and 0 < float(wanted) <= 1
        if wanted is None:
            return
        if isinstance(wanted, bool) or not (share or (whole and wanted > 0)):
            raise UsageError(
                "n_components must be a whole number of at least 1, a share of the variance "
                f"between 0 and 1, or None; not {wanted!r}."
            )
        if wanted > most:
            raise BadData(
                f"{wanted:,} components were asked for, but {count:,} rows of {columns:,} "
                f"feature(s) have only {most:,}. Choose at most {most:,}."
            )

    def _leading(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The eigenvalues to keep, largest first; their shares of all; an eigenvector a row."""
        size = len(matrix)
        keep = int(self.n_components) if isinstance(self.n_components, Integral) else size
        if size > 1200 and keep < size // 10:  # here SciPy saves more than its import costs
            from scipy.linalg import eigh

            values, vectors = eigh(matrix.T, subset_by_index=(size - keep, size - 1))
        else:
            values, vectors = np.linalg.eigh(matrix)
        values, vectors = values[::-1].clip(min=0), vectors.T[::-1]
        if not isinstance(self.n_components, Integral | None):
            explained = np.cumsum(values)
            wanted = float(self.n_components) * explained[-1] * (1 - 1e-12)
            keep = int(np.searchsorted(explained, wanted)) + 1
        return values[:keep], values[:keep] / (matrix.trace() or 1), vectors[:keep]


def _mean(rows: np.ndarray) -> np.ndarray:
    """Exact for a constant column, whose rounding errors would otherwise be standardised."""
    mean = np.ones(len(rows)) @ rows / len(rows)
    doubtful = np.flatnonzero((mean != rows[0]) & np.isclose(mean, rows[0], rtol=1e-8, atol=0))
    mean[doubtful] = rows[0, doubtful] + (rows[:, doubtful] - rows[0, doubtful]).mean(axis=0)
    return mean


def _scatter(rows: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """`centred.T @ centred`, a few rows at a time, which spares a copy of them all."""
    if (np.abs(mean) <= 10 * np.abs(rows[:: len(rows) // 64 + 1] - mean).mean(axis=0)).all():
        # So near the origin, centring afterwards costs a digit or two, and saves a pass.
        return rows.T @ rows - len(rows) * np.outer(mean, mean)
    step = max(2**17 // len(mean), 2048)
    space, scatter = np.empty_like(rows[:step]), np.zeros((len(mean), len(mean)))
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        centred = np.subtract(some, mean, out=space[: len(some)])
        scatter += centred.T @ centred
    return scatter


def _with_fixed_signs(components: np.ndarray) -> np.ndarray:
    """Of entries that are equally large but for rounding, the first decides."""
    sizes = np.abs(components)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    return components * np.sign(components[np.arange(len(components)), largest])[:, None]
