"""The dicts that a user's function returns, as blocks.

A row is a record, with a field for each key.
"""

import numbers
import reprlib
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from featmill import limits
from featmill.arrow import Columns
from featmill.blocks.rowtype import RowType
from featmill.errors import BadFile, FeaturizerFailed
from featmill.featurizers.base import named_columns
from featmill.messages import listed

Row = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]


def _row_of(result: Any, title: str) -> Row:
    """One result, checked and copied: the function may fill the same dict or array again."""
    if not hasattr(result, "items") or not len(result):
        raise FeaturizerFailed(
            f"{title} must return a dict of column names to numbers, such as "
            f'{{"rms": 0.2}}, but it returned {reprlib.repr(result)}.'
        )
    row = {}
    for key, value in result.items():
        if not isinstance(key, str) or not key.strip() or not key.isprintable():
            raise FeaturizerFailed(f"{title} returned the key {key!r}. Keys must be column names.")
        if (values := _numbers(value)) is None:
            raise FeaturizerFailed(
                f"{title} returned {reprlib.repr(value)} for {key!r}. "
                "A value must be a real number or an array of them."
            )
        if not np.isfinite(values).all():
            fault = "NaN" if np.isnan(values).any() else "infinity"
            raise BadFile(f"{title} gave {fault} for {key!r}")
        if not values.size:
            raise BadFile(f"{title} gave an empty array for {key!r}")
        row[key] = values.ravel() if values.ndim else values
    return row


def block_of(call: Callable[..., Any], item: Any, kind: str, title: str) -> np.ndarray:
    """`call` is the function, which gets its own copy of each part of the decoded file."""
    if kind == "audio":
        rows = [_row_of(call(item.signal(), item.rate), title)]
    else:
        rows = [_row_of(call(image.astype(np.float64)), title) for image in item]
    if not rows:
        raise BadFile("it holds no images")
    shapes = [{key: values.shape for key, values in row.items()} for row in rows]
    if (width := sum(values.size for values in rows[0].values())) > limits.COLUMNS:
        raise BadFile(f"{title} gave {width:,} columns, and the limit is {limits.COLUMNS:,}")
    for number, other in enumerate(shapes):
        if other != shapes[0]:
            raise mismatch(f"for image {number:,}, {title}", other, shapes[0], "the first")
    values = np.concatenate([row[key] for row in rows for key in rows[0]], axis=None)
    return values.view(_record(tuple(shapes[0].items()), title))


def columns(rows: np.ndarray) -> Columns:
    """A column for each number: `rms`, or `band_0`, `band_1` and so on."""
    found: Columns = {}
    for key, shape in RowType.of(rows).fields.items():
        found |= named_columns(_names(key, shape), rows[key])
    return found


def mismatch(who: str, own: Shapes, usual: Shapes, others: str) -> BadFile:
    if own.keys() != usual.keys():
        return BadFile(f"{who} gave the keys {listed(own)}, but {listed(usual)} for {others}")
    key = next(key for key in own if own[key] != usual[key])
    gave, wanted = (f"an array of {s[key][0]:,}" if s[key] else "one number" for s in (own, usual))
    return BadFile(f"{who} gave {gave} for {key!r}, but {wanted} for {others}")


@lru_cache(maxsize=16)
def _record(shapes: tuple[tuple[str, tuple[int, ...]], ...], title: str) -> np.dtype:
    names = Counter(name for key, shape in shapes for name in _names(key, shape))
    if twice := [name for name, count in names.items() if count > 1]:
        raise FeaturizerFailed(f"{title} gives two columns the name {twice[0]!r}. Rename a key.")
    return np.dtype([(key, np.float64, shape) for key, shape in shapes])


def _names(key: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{key}_{number}" for number in range(shape[0])] if shape else [key]


def _numbers(value: Any) -> np.ndarray | None:
    try:
        if hasattr(value, "mask") and isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value * 1.0, np.nan)
        values = np.asarray(value)
        real = values.dtype.kind in "biuf" or (
            values.dtype.kind == "O" and all(isinstance(v, numbers.Number) for v in values.flat)
        )
        return values.astype(np.float64) if real else None
    except (TypeError, ValueError, OverflowError):
        return None
