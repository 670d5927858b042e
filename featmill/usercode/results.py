"""The dicts that a user's function returns, as blocks.

The layout is JSON: each key, with the size of its array, or null for one number.
"""

import json
import numbers
import reprlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from featmill import limits
from featmill.errors import BadFile, FeaturizerFailed
from featmill.featurizers.base import pack, unpack
from featmill.messages import listed

Row = dict[str, np.ndarray]


def row_of(result: Any, title: str) -> Row:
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
        row[key] = values
    return row


def block_of(rows: Sequence[Row], title: str) -> bytes:
    if not rows:
        raise BadFile("it holds no images")
    sizes = [{key: v.size if v.ndim else None for key, v in row.items()} for row in rows]
    if (width := sum(size or 1 for size in sizes[0].values())) > limits.COLUMNS:
        raise BadFile(f"{title} gave {width:,} columns, and the limit is {limits.COLUMNS:,}")
    layout = json.dumps(sizes[0], separators=(",", ":"))
    for number, other in enumerate(sizes):
        if other != sizes[0]:
            found = difference(json.dumps(other), layout)
            raise BadFile(f"for image {number:,}, {title} gave {found} the first")
    if len(set(names := columns(layout))) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise FeaturizerFailed(f"{title} gives two columns the name {twice!r}. Rename a key.")
    return pack(np.array([np.concatenate([r[k].ravel() for k in rows[0]]) for r in rows]), layout)


@lru_cache(maxsize=16)
def columns(layout: str) -> tuple[str, ...]:
    return tuple(
        name
        for key, size in json.loads(layout).items()
        for name in ([key] if size is None else [f"{key}_{n}" for n in range(size)])
    )


def difference(layout: str, usual: str) -> str:
    """`the keys a, but b for`, to be followed by those who have the usual layout."""
    own, others = json.loads(layout), json.loads(usual)
    if own.keys() != others.keys():
        return f"the keys {listed(own)}, but {listed(others)} for"
    key = next((key for key in own if own[key] != others[key]), next(iter(own)))
    return f"{_amount(own[key])} for {key!r}, but {_amount(others[key])} for"


def in_one_order(blocks: Sequence[bytes]) -> Sequence[bytes]:
    """The blocks with their keys sorted, if the function did not always give them in one order."""
    heads = {block[: block.index(10)] for block in blocks}
    return blocks if len(heads) < 2 else [_sorted(block) for block in blocks]


def _sorted(block: bytes) -> bytes:
    values, layout = unpack([block])
    ordered = json.dumps(json.loads(layout), separators=(",", ":"), sort_keys=True)
    if ordered == layout:
        return block
    places = {name: place for place, name in enumerate(columns(layout))}
    return pack(values.reshape(-1, len(places))[:, [places[n] for n in columns(ordered)]], ordered)


def _amount(size: int | None) -> str:
    return "one number" if size is None else f"an array of {size:,}"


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
