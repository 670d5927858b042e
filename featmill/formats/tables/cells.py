"""Named columns of text from one or more sheets, and their conversion to features and fields."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import Columns, from_numpy, take, to_numpy
from featmill.errors import FeatmillError, Problem
from featmill.formats.tables.delimited import Sheet
from featmill.formats.tables.numbers import Numbers, numbers_in, shows
from featmill.messages import listed
from featmill.options import plain_name
from featmill.parallel import as_finished
from featmill.splits.keys import column_keys
from featmill.splits.splitting import too_many_for_classes
from featmill.splits.units import repeated

Named = dict[str, int]  # a sheet's columns, by name
_WORTH_THREADS = 5_000_000  # cells


class Cells:
    """Sheets with the same columns, one below the other. Faults name file, line and column.

    `marks` are the decimal marks that a table read these columns with. They settle what 1.500 is
    in a sheet that shows no others.
    """

    def __init__(
        self,
        files: Sequence[str],
        sheets: Sequence[Sheet],
        named: Sequence[Named],
        marks: Mapping[str, str] | None = None,
    ) -> None:
        if len({sheet.decimal for sheet in sheets}) > 1:
            sheets = _with_one_mark(sheets)
        self.names = list(named[0])
        self.counts = [len(sheet.lines) for sheet in sheets]
        self._parts = list(zip(files, sheets, named, strict=True))
        self.numbers = cache(self._numbers)
        self.faults = [
            Problem(file, why) for file, sheet, _ in self._parts for why in sheet.faults()
        ]
        self.faulty = np.zeros(sum(self.counts), bool)
        for file, sheet, own in self._parts:
            if own.keys() != named[0].keys():
                raise FeatmillError(
                    f"{file}, line {sheet.lines[0]}: its {len(own)} columns are not the "
                    f"{len(self.names)} of {files[0]}; they differ in "
                    f"{listed(sorted(own.keys() ^ named[0].keys()))}."
                )
        self._marks = marks or {}
        if any(shows(self.text(n), "," if m == "." else ".") for n, m in self._marks.items()):
            self._marks = {}
        if sum(self.counts) * len(self.names) > _WORTH_THREADS:
            list(as_finished(self.numbers, self.names))

    def text(self, name: str) -> pa.Array:
        """An empty cell is null. Any other is kept as written, NA too."""
        columns = [sheet.columns[named[name]] for _, sheet, named in self._parts]
        column = columns[0] if len(columns) == 1 else pa.concat_arrays(columns)
        filled = to_numpy(pc.binary_length(column)) > 0
        return column if filled.all() else column.take(from_numpy(np.arange(len(filled)), filled))

    def notes(self) -> list[str]:
        return [note for file, sheet, _ in self._parts for note in sheet.notes(file)]

    def marks(self, features: Columns) -> dict[str, str]:
        """The decimal mark that each of these columns of numbers was read with, if just one."""
        numeric = [name for name, column in features.items() if isinstance(column, np.ndarray)]
        return {name: mark for name in numeric if (mark := self.numbers(name).mark)}

    def holds_numbers(self, name: str) -> bool:
        """Mostly numbers, unless its words are levels beside a few of them, as in 2, 3, 4, more."""
        if not (numbers := self.numbers(name)).wrong.any():
            return not numbers.missing.all()
        words = int(np.count_nonzero(numbers.wrong) - np.count_nonzero(numbers.ambiguous))
        is_scale = words >= max(5, sum(self.counts) / 10) and len(self.text(name).unique()) <= 12
        return numbers.mostly and not is_scale

    def is_quantity(self, name: str, fractional: bool = False) -> bool:
        """Whether it has too many numbers to be names; with `fractional`, not all whole."""
        values = self.numbers(name).values
        values = values[~np.isnan(values)]
        if fractional and not (values % 1).any():
            return False
        return too_many_for_classes(len(np.unique(values)), sum(self.counts))

    def feature(self, name: str, numeric: bool, may_be_missing: bool) -> np.ndarray | pa.Array:
        """float64 if `numeric` or if most cells are numbers, and otherwise text."""
        numbers = self.numbers(name)
        missing = "is missing; fill it in, or build with --impute median"
        if not (numeric or numbers.missing.all() or self.holds_numbers(name)):
            column = self.text(name)
            if not may_be_missing:
                self.refuse(name, to_numpy(column.is_null()), missing)
            return column
        self.refuse(
            name, numbers.ambiguous, "is ambiguous: its comma may mark decimals or thousands"
        )
        self.refuse(name, numbers.wrong, "is not a number")
        if not may_be_missing:
            self.refuse(name, numbers.missing, missing)
        return numbers.values

    def field(self, name: str, lenient: bool = False) -> pa.Array:
        """Integers or floats if every cell is one or is missing. Codes such as 007 stay text.

        If `lenient`, a cell that is not a number is null.
        """
        values, missing, wrong, *_ = self.numbers(name)
        if lenient:
            missing, wrong = missing | wrong, np.zeros(0, bool)
        known = np.where(missing, 0, values) if missing.any() else values
        if wrong.any() or missing.all():
            return self.text(name)
        if (known == np.rint(known)).all():
            if np.abs(known).max() >= 2**53 or self._has_leading_zeros(name):
                return self.text(name)
            known = known.astype(np.int64)
        return from_numpy(known, ~missing if missing.any() else None)

    def refuse(self, name: str, faulty: np.ndarray, fault: str) -> None:
        """Note the fault of these cells of a column. A row is named for its first fault only."""
        if not faulty.any():
            return
        fresh = np.flatnonzero(faulty & ~self.faulty)
        self.faulty |= faulty
        start = 0
        for file, sheet, named in self._parts:
            rows = fresh[(fresh >= start) & (fresh < start + len(sheet.lines))] - start
            start += len(sheet.lines)
            cells = take(sheet.columns[named[name]], rows).to_pylist() if len(rows) else []
            for line, cell in zip(sheet.lines[rows].tolist(), cells, strict=True):
                what = f"{cell[:40]!r} {fault}" if cell else f"the empty cell {fault}"
                place = f"line {line}, column {named[name] + 1} ({name})"
                self.faults.append(Problem(file, f"{place}: {what}"))

    def content(self, names: Sequence[str]) -> np.ndarray:
        """A 64-bit hash of each row's values in these columns."""
        hashed = np.zeros(sum(self.counts), np.uint64)
        texts = []
        for name in names:
            values, _, wrong, *_ = self.numbers(name)
            if wrong.any() or max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= 2**53:
                texts.append(name)
            else:
                _mix(hashed, values)
        # Text is slow to compare, so it is only where the numbers are the same.
        if texts and len(rows := repeated(hashed)):
            tied = hashed[rows]
            for name in texts:
                places = take(self.text(name), rows).dictionary_encode(null_encoding="encode")
                _mix(tied, to_numpy(places.indices) + 1.0)
            hashed[rows] = tied
        return hashed

    def keys(self, names: Sequence[str]) -> np.ndarray:
        """A 64-bit hash of each row's values in these columns, whatever the other rows hold."""
        hashed = np.zeros(sum(self.counts), np.uint64)
        for name in names:
            values, _, wrong, *_ = self.numbers(name)
            if (is_text := wrong | (np.abs(values) >= 2**53)).any():
                words = column_keys(self.text(name)) >> np.uint64(11)  # which a float holds exactly
                values = np.where(is_text, words, values)
            _mix(hashed, values)
        return hashed

    def title(self, name: str) -> str:
        """A column's name as the header spells it."""
        _, sheet, named = self._parts[0]
        return sheet.header[named[name]] if sheet.header else name

    def _has_leading_zeros(self, name: str) -> bool:
        column = self.text(name)
        if to_numpy(pc.binary_length(column.drop_null())).max() < 2:
            return False
        zeros = column.filter(pc.starts_with(column, "0"))
        return bool(pc.any(pc.match_substring_regex(zeros, r"^0\d")).as_py())

    def _numbers(self, name: str) -> Numbers:
        parts = [
            numbers_in(sheet.columns[named[name]], self._marks.get(name, sheet.decimal))
            for _, sheet, named in self._parts
        ]
        if len(parts) == 1:
            return parts[0]
        *arrays, marks = zip(*parts, strict=True)
        values, missing, wrong, ambiguous = map(np.concatenate, arrays)
        return Numbers(values, missing, wrong, ambiguous, marks[0] if len(set(marks)) == 1 else "")


def _with_one_mark(sheets: Sequence[Sheet]) -> list[Sheet]:
    """A file that does not show its decimal mark has that of the files beside it."""
    shown = list(map(_shown_mark, sheets))
    usual = next(filter(None, shown), "")
    return [
        replace(sheet, decimal=mark or usual) for sheet, mark in zip(sheets, shown, strict=True)
    ]


def _shown_mark(sheet: Sheet) -> str:
    if sheet.decimal == ",":
        return ","
    return "." if any(shows(column, ".") for column in sheet.columns) else ""


def _mix(hashed: np.ndarray, values: np.ndarray) -> None:
    for start in range(0, len(values), 1 << 14):  # in parts that stay in the processor's cache
        part = hashed[start : start + (1 << 14)]
        part ^= (values[start : start + len(part)] + 0.0).view(np.uint64)
        for _ in range(2):
            part ^= part >> np.uint64(32)
            part *= np.uint64(0x9E3779B97F4A7C15)


def header_names(sheet: Sheet) -> Named:
    """A sheet's columns in lower case and with `_` for spaces, without an unnamed index."""
    named: Named = {}
    for place, title in enumerate(sheet.header or [""] * len(sheet.columns)):
        name = plain_name(title)
        if sheet.header and re.fullmatch(r"|unnamed:_\d+", name):
            values, missing, *_ = numbers_in(sheet.columns[place], sheet.decimal)
            counts = not named and (values == np.rint(values)).all()
            if missing.all() or (counts and not len(repeated(values))):
                continue
            name = ""
        name = name or f"column_{place + 1}"
        while name in named:
            name += "_"
        named[name] = place
    return named
