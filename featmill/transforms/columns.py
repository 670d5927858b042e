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
from featmill.errors import FeatmillError, UsageError
from featmill.frames import EQUAL_LENGTHS, Frames, Shapes, side_by_side, taken_apart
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
    first = features.at(np.arange(1))
    framed = [name for name, column in first.items() if isinstance(column, Frames)]
    if settings.outliers != "none" and framed:
        raise UsageError("--outliers needs one number for each feature of a row. Use a --pool.")
    if settings.outliers != "none" and _numeric(first):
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
        spreads = _spreads(so_far(rows), settings.scale) if len(framed) < len(first) else {}
        for name in framed:
            frames = (chunk[name] for chunk in features.in_chunks(rows))
            spreads[name] = _band_spreads(frames, settings.scale)
        fitted["scale"] = spreads
    return kept, fitted


def transformed(features: Columns, fitted: Fitted) -> Columns:
    """Any rows, be they the table's or new ones, as a build gives them."""
    features = {name: features[name] for name in fitted["inputs"]}
    features = _imputed(features, fitted.get("impute", {}))
    return _scaled(_encoded(features, fitted.get("one_hot", {})), fitted.get("scale", {}))


def apply(features: Columns, fitted: Fitted) -> Columns:
    """`transformed`, and then through each PCA that the table has been."""
    features = transformed(features, fitted)
    for projection in fitted.get("projections", []):
        matrix = side_by_side(list(features.values()))
        if matrix.shape[1] != len(projection["mean"]):
            raise FeatmillError(f"The files are not as long as the table's rows. {EQUAL_LENGTHS}")
        features = {f"pc_{n}": c for n, c in enumerate(projected(matrix, **projection).T, 1)}
    return features


def refit(
    matrix: np.ndarray, shapes: Shapes, rows: np.ndarray, fitted: Fitted, scale: str
) -> np.ndarray:
    """A table's matrix, imputed and scaled anew from `rows` alone.

    Scaling is affine, so this gives what fitting on the raw features of those rows would give.
    """
    if "projections" in fitted or not ("imputed" in fitted or "scale" in fitted):
        return matrix
    features = taken_apart(matrix, shapes)
    for name, gaps in fitted.get("imputed", {}).items():
        features[name][gaps] = np.nan
        features[name][gaps] = _median(name, features[name][rows])
    if "scale" in fitted:
        numeric = {name: column[rows] for name, column in _numeric(features).items()}
        spreads = _spreads([numeric], scale) if numeric else {}
        for name in features.keys() - numeric:
            spreads[name] = _band_spreads([features[name][rows]], scale)
        features = _scaled(features, spreads)
    return side_by_side(list(features.values())).reshape(matrix.shape)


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


def _spreads(chunks: Iterable[Columns], method: str) -> dict[str, list[Any]]:
    """Each column's offset and divisor. The divisor of a constant one is 0."""
    first = next(chunks := iter(chunks))
    low, high, mean, deviation = moments_of(each.values() for each in chain([first], chunks))
    if len(wide := np.flatnonzero(high / 2 - low / 2 > 1e308 / 2)):
        span = f"{low[wide[0]]:g} to {high[wide[0]]:g}"
        raise FeatmillError(f"The range of {list(first)[wide[0]]}, {span}, is too wide to scale.")
    spreads = np.where((low == high) | (method == "minmax"), [low, high - low], [mean, deviation])
    return dict(zip(first, spreads.T.tolist(), strict=True))


def _band_spreads(chunks: Iterable[Frames], method: str) -> list[Any]:
    """The bands' offsets and their divisors, over all the frames."""
    spreads = _spreads(({f"band {n}": b for n, b in enumerate(c.values.T)} for c in chunks), method)
    return np.transpose(list(spreads.values())).tolist()


def _far(features: Columns, spreads: dict[str, list[Any]], most: float) -> np.ndarray:
    """Whether each row has a feature this many deviations from its mean."""
    return reduce(np.logical_or, (np.abs(z) >= most for z in _scaled(features, spreads).values()))


def _scaled(features: Columns, spreads: dict[str, list[Any]]) -> Columns:
    return features | {name: _scaled_column(features[name], *spreads[name]) for name in spreads}


def _scaled_column(column: Any, offset: Any, divisor: Any) -> Any:
    if isinstance(column, Frames):
        values = (column.values - offset) / np.where(divisor, divisor, np.inf)
        return Frames(values.astype(np.float32), column.bounds)
    if not divisor:
        return np.zeros(len(column))
    return np.subtract(column, offset, dtype=np.float64) / divisor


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
    encoded, taken = {}, {name.lower() for name in features} if categories else set()
    for name, column in features.items():
        if name not in categories:
            encoded[name] = column
            continue
        numbers, values = codes(column)
        places = {value: place for place, value in enumerate(values)}
        for category in categories[name]:
            title = f"{name}_{category}"
            while title.lower() in taken:  # Spark and DuckDB ignore a name's case
                title += "_"
            taken.add(title.lower())
            encoded[title] = (numbers == places.get(category, -2)).view(np.uint8)
    return encoded
