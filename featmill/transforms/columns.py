"""Imputing, outlier removal, one-hot encoding and scaling, in that order.

Each learns from training rows alone. What it learns is plain JSON, `fitted`, which the table
stores and `transformed` applies, to its own rows and to new ones.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from featmill import limits
from featmill.arrow import Columns, codes
from featmill.errors import FeatmillError
from featmill.transforms.features import Features
from featmill.transforms.fitting import Fitting
from featmill.transforms.moments import moments_of
from featmill.transforms.projection import projected

Fitted = dict[str, Any]
_MOST_CELLS = 2_000_000_000  # of a one-hot encoding


def fit(features: Features, training: np.ndarray, settings: Fitting) -> tuple[np.ndarray, Fitted]:
    """The positions of the rows that are kept, and what was learnt. `training` is a mask."""
    fitted: Fitted = {"inputs": features.names}
    kept, rows, numeric = (
        np.arange(len(training)),
        np.flatnonzero(training),
        _numeric(features.held),
    )

    def so_far(rows: np.ndarray) -> Iterator[Columns]:
        return (_numeric(transformed(chunk, fitted)) for chunk in features.in_chunks(rows))

    if settings.impute != "none":
        fitted["impute"] = {name: _median(name, column[rows]) for name, column in numeric.items()}
    if settings.outliers != "none" and _numeric(features.at(rows[:1])):
        spreads = fitted["outliers"] = _spreads(so_far(rows), "standard")
        far = np.concatenate([_far(c, spreads, float(settings.outliers)) for c in so_far(rows)])
        kept, rows = np.delete(kept, rows[far]), rows[~far]
        if not len(rows):
            raise FeatmillError(f"--outliers {settings.outliers:g} removes every training row.")
    if settings.impute != "none":
        gaps = {name: np.flatnonzero(np.isnan(column)[kept]) for name, column in numeric.items()}
        if imputed := {name: places.tolist() for name, places in gaps.items() if len(places)}:
            fitted["imputed"] = imputed
    if texts := {name: column for name, column in features.held.items() if name not in numeric}:
        fitted["one_hot"] = {name: _categories(name, texts[name], rows) for name in texts}
    if settings.scale != "none":
        fitted["scale"] = _spreads(so_far(rows), settings.scale)
    return kept, fitted


def transformed(features: Columns, fitted: Fitted) -> Columns:
    """Any rows, be they the table's or new ones, as a build gives them."""
    features = {name: features[name] for name in fitted["inputs"]}
    features = _imputed(features, fitted.get("impute", {}))
    return _scaled(_encoded(features, fitted.get("one_hot", {})), fitted.get("scale", {}))


def apply(features: Columns, fitted: Fitted) -> np.ndarray:
    """`transformed`, and then through each PCA that the table has been: (rows, features)."""
    matrix = stacked(list(transformed(features, fitted).values()))
    for projection in fitted.get("projections", []):
        matrix = projected(matrix, **projection)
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
        features = _scaled(features, _spreads([{n: c[rows] for n, c in features.items()}], scale))
    return stacked(list(features.values()))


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


def _spreads(chunks: Iterable[Columns], method: str) -> dict[str, list[float]]:
    """Each column's offset and divisor. The divisor of a constant one is 0."""
    first = next(chunks := iter(chunks))
    low, high, mean, deviation = moments_of(each.values() for each in chain([first], chunks))
    if len(wide := np.flatnonzero(high / 2 - low / 2 > 1e308 / 2)):
        span = f"{low[wide[0]]:g} to {high[wide[0]]:g}"
        raise FeatmillError(f"The range of {list(first)[wide[0]]}, {span}, is too wide to scale.")
    spreads = np.where((low == high) | (method == "minmax"), [low, high - low], [mean, deviation])
    return dict(zip(first, spreads.T.tolist(), strict=True))


def _far(features: Columns, spreads: dict[str, list[float]], most: float) -> np.ndarray:
    """Whether each row has a feature this many deviations from its mean."""
    return reduce(np.logical_or, (np.abs(z) >= most for z in _scaled(features, spreads).values()))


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
    if len(seen) > limits.COLUMNS or len(seen) * len(column) > _MOST_CELLS:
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
