"""Imputing, outlier removal, one-hot encoding and scaling, in that order.

Each learns from training rows alone. What it learns is plain JSON, `fitted`, which the table
stores and `apply` uses again on new rows.
"""

from typing import Any

import numpy as np

from featmill import limits
from featmill.arrow import Columns, codes, take
from featmill.errors import FeatmillError
from featmill.transforms.fitting import Fitting

Fitted = dict[str, Any]
_MOST_CELLS = 2_000_000_000  # of a one-hot encoding


def fit(
    features: Columns, training: np.ndarray, settings: Fitting
) -> tuple[Columns, np.ndarray, Fitted]:
    """The transformed features of the rows that are kept, their positions, and what was learnt."""
    fitted: Fitted = {"inputs": list(features)}
    kept = np.arange(len(training))
    missing: dict[str, np.ndarray] = {}
    if settings.impute != "none":
        missing = {n: gaps for n, c in _numeric(features).items() if (gaps := np.isnan(c)).any()}
        fitted["impute"] = {n: _median(n, c[training]) for n, c in _numeric(features).items()}
        features = _imputed(features, fitted["impute"])
    if settings.outliers != "none":
        rows = slice(None) if training.all() else training
        spreads = {n: _spread(c[rows], "standard") for n, c in _numeric(features).items()}
        fitted["outliers"] = spreads
        far = np.zeros(len(training), bool)
        for column in _scaled({n: features[n] for n in spreads}, spreads).values():
            far |= np.abs(column) >= settings.outliers
        kept = np.flatnonzero(~(far & training))
        features, training = {n: take(c, kept) for n, c in features.items()}, training[kept]
        if not training.any():
            raise FeatmillError(f"--outliers {settings.outliers:g} removes every training row.")
    if missing:
        fitted["imputed"] = {n: np.flatnonzero(gaps[kept]).tolist() for n, gaps in missing.items()}
    if texts := [name for name in features if not isinstance(features[name], np.ndarray)]:
        fitted["one_hot"] = {name: _categories(name, features[name], training) for name in texts}
        features = _encoded(features, fitted["one_hot"])
    if settings.scale != "none":
        fitted["scale"] = {n: _spread(c[training], settings.scale) for n, c in features.items()}
        features = _scaled(features, fitted["scale"])
    return features, kept, fitted


def apply(features: Columns, fitted: Fitted) -> np.ndarray:
    """New rows, transformed as the table's were: float64, (rows, features)."""
    features = _imputed(
        {name: features[name] for name in fitted["inputs"]}, fitted.get("impute", {})
    )
    features = _scaled(_encoded(features, fitted.get("one_hot", {})), fitted.get("scale", {}))
    matrix = stacked(list(features.values()))
    for projection in fitted.get("projections", []):
        matrix = projected(matrix, projection)
    return matrix


def refit(
    matrix: np.ndarray, names: list[str], rows: np.ndarray, fitted: Fitted, scale: str
) -> np.ndarray:
    """A table's matrix, imputed and scaled anew from `rows` alone.

    Scaling is affine, so this gives what fitting on the raw features of those rows would give.
    """
    if "projections" in fitted or not ("imputed" in fitted or "scale" in fitted):
        return matrix
    features = dict(zip(names, matrix.T.copy(), strict=True))
    for name, gaps in fitted.get("imputed", {}).items():
        features[name][gaps] = np.nan
        features[name][gaps] = _median(name, features[name][rows])
    if "scale" in fitted:
        features = _scaled(features, {n: _spread(c[rows], scale) for n, c in features.items()})
    return stacked(list(features.values()))


def projected(matrix: np.ndarray, projection: dict[str, Any]) -> np.ndarray:
    """Rows on principal components. No matrix product: its sums depend on the batch."""
    centred = (matrix - projection["mean"]) / projection["scale"]
    return np.einsum("ij,kj->ik", np.ascontiguousarray(centred), np.array(projection["components"]))


def stacked(columns: list[np.ndarray]) -> np.ndarray:
    return np.array(columns).T.astype(np.float64, order="C")


def _numeric(features: Columns) -> Columns:
    return {name: column for name, column in features.items() if isinstance(column, np.ndarray)}


def _median(name: str, values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    if not len(known):
        raise FeatmillError(f"Cannot impute {name}: it is missing in every training row.")
    return float(np.median(known))


def _imputed(features: Columns, medians: dict[str, float]) -> Columns:
    gaps = {name: np.isnan(features[name]) for name in medians}
    return features | {
        name: np.where(gap, medians[name], features[name])
        for name, gap in gaps.items()
        if gap.any()
    }


def _spread(values: np.ndarray, method: str) -> list[float]:
    """The offset and divisor of a column. The divisor of a constant one is 0."""
    values = values.astype(np.float64, copy=False)
    low, high = float(values.min()), float(values.max())
    if high - low > 1e308:
        raise FeatmillError(f"A column's range, {low:g} to {high:g}, is too wide to scale.")
    if method == "minmax" or low == high:
        return [low, high - low]
    unit = 2.0 ** (np.frexp(max(high, -low))[1] - 1)  # exact, and the squares cannot overflow
    return [float((values / unit).mean() * unit), float((values / unit).std() * unit)]


def _scaled(features: Columns, spreads: dict[str, list[float]]) -> Columns:
    return features | {
        name: np.subtract(features[name], offset, dtype=np.float64) / divisor
        if divisor
        else np.zeros(len(features[name]))
        for name, (offset, divisor) in spreads.items()
    }


def _categories(name: str, column: Any, training: np.ndarray) -> list[str]:
    numbers, values = codes(column)
    seen = [values[number] for number in np.flatnonzero(np.bincount(numbers[training] + 1)[1:])]
    if len(seen) > limits.COLUMNS or len(seen) * len(training) > _MOST_CELLS:
        raise FeatmillError(
            f"{name} has {len(seen):,} different values, too many to encode as a column each. "
            "Leave it out of --columns."
        )
    return seen


def _encoded(features: Columns, categories: dict[str, list[str]]) -> Columns:
    """A text column becomes a column for each category. An unseen value is 0 in all of them."""
    encoded = {}
    for name, column in features.items():
        if name not in categories:
            encoded[name] = column
            continue
        numbers, values = codes(column)
        places = {value: place for place, value in enumerate(values)}
        for category in categories[name]:
            title = f"{name}_{category}"
            while title in features or title in encoded:
                title += "_"
            encoded[title] = (numbers == places.get(category, -2)).view(np.uint8)
    return encoded
