"""The arguments that a user's function gets, and the dicts that it returns, as blocks.

A row is a record, with a field for each key.
"""

import numbers
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

import numpy as np

from featmill import limits
from featmill.arrow import Columns
from featmill.errors import BadFile, FeaturizerFailed
from featmill.featurizers.base import named_columns
from featmill.messages import counted, listed

Arguments = tuple[Any, ...]  # (audio, rate) or (image,)
Row = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]
Answer = Row | BadFile


@dataclass(frozen=True)
class Form:
    """How a function is called, and how what it returns is read."""

    title: str
    kind: str  # audio or image
    sample_rate: int | None = None
    batch: int | None = None
    color: bool = False
    keeps_frames: bool = False  # whether an array of two dimensions keeps its shape
    order: tuple[str, ...] | None = None  # if the keys may come from a set: these, then the rest

    def arguments(self, item: Any) -> Iterator[Arguments]:
        """For each part of a decoded file."""
        if self.kind == "audio":
            for part in item.parts():
                signal = part.at_rate(self.sample_rate) if self.sample_rate else part
                yield signal.signal(), signal.rate
        else:
            yield from ((image,) for image in (item.in_colour() if self.color else item))

    def answers(self, call: Callable[..., Any], group: Sequence[Arguments]) -> list[Answer]:
        """One call's rows. The function gets its own copy of each array."""
        arrays = [each[0].astype("f4" if self.kind == "audio" else "f8") for each in group]
        try:
            result = call(arrays if self.batch else arrays[0], *group[0][1:])
            results = self._listed(result, len(group)) if self.batch else [result]
        except BadFile as error:
            # Which of them it was for, if not for their being together.
            alone = [self.answers(call, [each])[0] for each in group] if group[1:] else []
            return alone if any(isinstance(a, BadFile) for a in alone) else [error] * len(group)
        return list(map(self._row, results))

    def blocks(
        self, answers: Callable[[Sequence[Arguments]], list[Answer]], items: Sequence[Any]
    ) -> list[np.ndarray | BadFile]:
        rows: list[list[Any]] = [[] for _ in items]
        faults: dict[int, BadFile] = {}

        def parts() -> Iterator[tuple[int, Arguments]]:
            for place, item in enumerate(items):
                try:
                    yield from ((place, a) for a in self.arguments(item) if place not in faults)
                except BadFile as error:
                    faults[place] = error

        for _, at_one_rate in groupby(parts(), lambda part: part[1][1:]):
            while group := list(islice(at_one_rate, self.batch or 1)):
                places, arguments = zip(*group, strict=True)
                for place, answer in zip(places, answers(arguments), strict=True):
                    if isinstance(answer, BadFile):
                        faults.setdefault(place, answer)
                    rows[place].append(answer)
        return [faults.get(place) or self._block(each) for place, each in enumerate(rows)]

    def _listed(self, result: Any, count: int) -> list[Any]:
        if not isinstance(result, list | tuple) or len(result) != count:
            raise FeaturizerFailed(
                f"{self.title} has batch=, so it must return a list of {counted(count, 'dict')}, "
                f"one for each that it was given, but it returned {reprlib.repr(result)}."
            )
        return list(result)

    def _row(self, result: Any) -> Answer:
        """One result, checked and copied: the function may fill the same dict or array again."""
        title, row = self.title, {}
        if not hasattr(result, "items") or not len(result):
            return FeaturizerFailed(
                f"{title} must return a dict of column names to numbers, such as "
                f'{{"rms": 0.2}}, but it returned {reprlib.repr(result)}.'
            )
        for key, value in result.items():
            if not isinstance(key, str) or not key.strip() or not key.isprintable():
                return FeaturizerFailed(
                    f"{title} returned the key {key!r}. Keys must be column names."
                )
            if (values := _numbers(value)) is None:
                return FeaturizerFailed(
                    f"{title} returned {reprlib.repr(value)} for {key!r}. "
                    "A value must be a real number or an array of them."
                )
            if not np.isfinite(values).all():
                fault = "NaN" if np.isnan(values).any() else "infinity"
                return BadFile(f"{title} gave {fault} for {key!r}")
            if not values.size:
                return BadFile(f"{title} gave an empty array for {key!r}")
            if self.keeps_frames and values.ndim == 2:
                if (
                    not np.abs(values).max() <= np.finfo(np.float32).max
                    or values.nbytes > limits.ROW_BYTES
                ):
                    return BadFile(f"{title} gave frames for {key!r} that are too large")
                row[key] = values.astype(np.float32, order="C")
            else:
                row[key] = values.ravel() if values.ndim else values
        if self.order is None:
            return row
        return {key: row[key] for key in _ordered(frozenset(row), self.order)}

    def _block(self, rows: list[Row]) -> np.ndarray | BadFile:
        if not rows:
            return BadFile("it holds no images")
        title, shapes = self.title, [{key: v.shape for key, v in row.items()} for row in rows]
        if (width := sum(v.size for v in rows[0].values() if v.ndim < 2)) > limits.COLUMNS:
            return BadFile(f"{title} gave {width:,} columns, and the limit is {limits.COLUMNS:,}")
        for number, other in enumerate(shapes):
            if other != shapes[0]:
                return mismatch(f"for image {number:,}, {title}", other, shapes[0], "the first")
        columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        dtype = _record(tuple((key, c.dtype.char, c.shape[1:]) for key, c in columns.items()))
        if isinstance(dtype, str):
            return FeaturizerFailed(f"{title} gives two columns the name {dtype!r}. Rename a key.")
        data = [column.reshape(len(rows), -1).view(np.uint8) for column in columns.values()]
        return np.concatenate(data, axis=1).view(dtype).ravel()


def agree(answer: Answer, expected: Mapping[str, Any]) -> bool:
    """Whether two rows differ by no more than rounding, in the precision that they show."""
    if isinstance(answer, BadFile) or answer.keys() != expected.keys():
        return False
    for key, values in answer.items():
        if values.shape != np.shape(expected[key]):
            return False
        both = np.array([values, expected[key]], np.float64)
        size = np.abs(both)
        with np.errstate(all="ignore"):
            if (both == both.round()).all():
                allowed = 0.0
            elif (both == both.astype(np.float32)).all():
                allowed = 1e-5 * size.max()
            else:
                allowed = 1e-6 * size[0] + 1e-12 * size.max()
            if (np.abs(both[0] - both[1]) > allowed).any():
                return False
    return True


def columns(rows: Any) -> Columns:
    """A column for each number: `rms`, or `band_0`, `band_1` and so on. Frames are one column."""
    found: Columns = {}
    for key in rows if isinstance(rows, dict) else rows.dtype.names:
        if isinstance(cells := rows[key], np.ndarray):
            found |= named_columns(_names(key, cells.shape[1:]), cells)
        else:
            found[key] = cells
    return found


def mismatch(who: str, own: Shapes, usual: Shapes, others: str) -> BadFile:
    if own.keys() != usual.keys():
        return BadFile(f"{who} gave the keys {listed(own)}, but {listed(usual)} for {others}")
    gave, wanted = ({key: _in_words(shape) for key, shape in s.items()} for s in (own, usual))
    key = next(key for key in own if gave[key] != wanted[key])
    way_on = ""
    if own[key][1:] and usual[key][1:]:
        way_on = "; time must be the first axis, so return the transpose"
    return BadFile(f"{who} gave {gave[key]} for {key!r}, but {wanted[key]} for {others}{way_on}")


def _in_words(shape: tuple[int, ...]) -> str:
    if not shape:
        return "one number"
    return f"frames of {shape[1]:,}" if shape[1:] else f"an array of {shape[0]:,}"


@lru_cache(maxsize=16)
def _ordered(keys: frozenset[str], first: tuple[str, ...]) -> list[str]:
    """The rest are sorted, with `band_2` before `band_10`."""
    rest = sorted(sorted(keys), key=lambda key: re.sub(r"\d+", lambda n: n[0].zfill(9), key))
    return [key for key in dict.fromkeys([*first, *rest]) if key in keys]


@lru_cache(maxsize=16)
def _record(fields: tuple[tuple[str, str, tuple[int, ...]], ...]) -> np.dtype | str:
    """The type of such rows, or else a name that two of their columns would have."""
    names = Counter(name for key, _, shape in fields for name in _names(key, shape))
    return next((name for name, count in names.items() if count > 1), "") or np.dtype(list(fields))


def _names(key: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{key}_{number}" for number in range(shape[0])] if len(shape) == 1 else [key]


def _numbers(value: Any) -> np.ndarray | None:
    try:
        if hasattr(value, "detach"):  # a tensor, wherever it is
            value = value.detach().cpu()
            value = (value.float() if value.element_size() < 4 else value).numpy()
        if hasattr(value, "mask") and isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value * 1.0, np.nan)
        values = np.asarray(value)
        real = values.dtype.kind in "biuf" or (
            values.dtype.kind == "O" and all(isinstance(v, numbers.Number) for v in values.flat)
        )
        single = values.ndim and values.dtype.char in "ef"
        return values.astype(np.float32 if single else np.float64) if real else None
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return None
