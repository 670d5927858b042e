"""Named columns of text from one or more sheets, and their conversion to features and fields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import Columns, from_numpy, take, to_numpy
from featmill.errors import FeatmillError, Problem
from featmill.formats.tables.fields import MOST_LEVELS, as_field
from featmill.formats.tables.names import Named, header_names
from featmill.formats.tables.numbers import Numbers, numbers_in, shows
from featmill.formats.tables.sheet import Sheet
from featmill.messages import listed
from featmill.splits.keys import column_keys
from featmill.splits.splitting import too_many_for_classes
from featmill.splits.units import repeated


class Cells:
    """Sheets with the same columns, one below the other. Faults name file, line and column.

    `marks` are the decimal marks that a table read these columns with. They settle what 1.500 is
    in a sheet that shows no others.
    """

    def __init__(
        self,
        files: Sequence[str],
        sheets: Sequence[Sheet],
        named: Sequence[Named] = (),
        marks: Mapping[str, str] | None = None,
    ) -> None:
        if len({sheet.decimal for sheet in sheets}) > 1:
            sheets = _with_one_mark(sheets)
        named = named or list(map(header_names, sheets))
        self.names = list(named[0])
        self.counts = [len(sheet.lines) for sheet in sheets]
        self._parts = list(zip(files, sheets, named, strict=True))
        self._stored = [set(sheet.stored) for sheet in sheets]
        self.numbers, self._keys = cache(self._numbers), cache(self._hashed)
        self.faults = [
            Problem(file, why) for file, sheet, _ in self._parts for why in sheet.faults()
        ]
        self.faulty = np.zeros(sum(self.counts), bool)
        for file, sheet, own in self._parts:
            if own.keys() != named[0].keys():
                raise FeatmillError(
                    f"{file}, {sheet.unit} {sheet.lines[0]}: its {len(own)} columns are not the "
                    f"{len(self.names)} of {files[0]}; they differ in "
                    f"{listed(sorted(own.keys() ^ named[0].keys()))}."
                )
        self._marks = marks or {}
        if any(shows(self.text(n), "," if m == "." else ".") for n, m in self._marks.items()):
            self._marks = {}

    def text(self, name: str) -> pa.Array:
        """An empty cell is null. Any other is kept as written, NA too."""
        columns = [sheet.columns[named[name]] for _, sheet, named in self._parts]
        column = columns[0] if len(columns) == 1 else pa.concat_arrays(columns)
        filled = to_numpy(pc.binary_length(column)) > 0
        return column if filled.all() else column.take(from_numpy(np.arange(len(filled)), filled))

    def descriptive(self) -> set[str] | None:
        """The columns that were fields, if this was one of featmill's tables."""
        _, sheet, named = self._parts[0]
        places = set(sheet.fields or ())
        return None if sheet.fields is None else {name for name in named if named[name] in places}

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
        has_many_words = numbers.words >= max(5, sum(self.counts) / 10)
        is_scale = has_many_words and len(self.text(name).unique()) <= MOST_LEVELS
        return numbers.mostly and not is_scale

    def is_quantity(self, name: str, fractional: bool = False) -> bool:
        """Whether it has too many numbers to be names; with `fractional`, not all whole."""
        values = self.numbers(name).values
        values = values[~np.isnan(values)]
        if fractional and not (values % 1).any():
            return False
        return too_many_for_classes(len(np.unique(values)), sum(self.counts))

    def feature(self, name: str, numeric: bool, may_be_missing: bool) -> np.ndarray | pa.Array:
        """float64 if `numeric`, and otherwise text."""
        missing = "is missing; fill it in, or build with --impute median"
        if not numeric:
            column = self.text(name)
            if not may_be_missing:
                self.refuse(name, to_numpy(column.is_null()), missing)
            return column
        numbers = self.numbers(name)
        if numbers.wrong.any():
            self.check_marks(name)
            self.refuse(name, numbers.foreign, "is not in the unit of the column's other cells")
            self.refuse(name, numbers.wrong, "is not a number")
        if not may_be_missing:
            self.refuse(name, numbers.missing, missing)
        return numbers.values

    def field(self, name: str, lenient: bool = False) -> pa.Array:
        """Integers or floats if every cell is one or is missing. Codes such as 007 stay text.

        If `lenient`, a cell that is not a number is null.
        """
        return as_field(self.text(name), self.numbers(name), lenient)

    def check_marks(self, name: str) -> None:
        """These are no bad rows, since skipping them would lose all the large numbers."""
        if (ambiguous := self.numbers(name).ambiguous).any():
            file, cell = next(self._cells_at(name, np.flatnonzero(ambiguous)[:1]))
            raise FeatmillError(
                f"{file}: {cell} is ambiguous, since its mark may be for decimals or thousands. "
                "Name the decimal mark: build with --decimal point or --decimal comma."
            )

    def refuse(self, name: str, faulty: np.ndarray, fault: str) -> None:
        """Note the fault of these cells of a column. A row is named for its first fault only."""
        if faulty.any():
            cells = self._cells_at(name, np.flatnonzero(faulty & ~self.faulty))
            self.faults += [Problem(file, f"{cell} {fault}") for file, cell in cells]
            self.faulty |= faulty

    def content(self, names: Sequence[str]) -> np.ndarray:
        """A 64-bit hash of each row's values in these columns."""
        texts = list(filter(self._has_text, names))
        hashed = self._keys(tuple(name for name in names if name not in texts)).copy()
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
        return self._keys(tuple(names))

    def title(self, name: str) -> str:
        """A column's name as the header spells it."""
        _, sheet, named = self._parts[0]
        return sheet.header[named[name]] if sheet.header else name

    def _has_text(self, name: str) -> bool:
        """Whether any cell is no number that a float holds exactly."""
        values, _, wrong, *_ = self.numbers(name)
        return bool(wrong.any() or max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= 2**53)

    def _hashed(self, names: tuple[str, ...]) -> np.ndarray:
        hashed = np.zeros(sum(self.counts), np.uint64)
        for name in names:
            values, _, wrong, *_ = self.numbers(name)
            if self._has_text(name):
                words = column_keys(self.text(name)) >> np.uint64(11)  # which a float holds exactly
                values = np.where(wrong | (np.abs(values) >= 2**53), words, values)
            _mix(hashed, values)
        return hashed

    def _cells_at(self, name: str, rows: np.ndarray) -> Iterator[tuple[str, str]]:
        """Each one's file, and its place and content in words."""
        start = 0
        for file, sheet, named in self._parts:
            own = rows[(rows >= start) & (rows < start + len(sheet.lines))] - start
            start += len(sheet.lines)
            cells = take(sheet.columns[named[name]], own).to_pylist() if len(own) else []
            column = f"{named[name] + 1} ({name})" if sheet.unit == "line" else name
            for line, cell in zip(sheet.lines[own].tolist(), cells, strict=True):
                what = repr(cell[:40]) if cell else "the empty cell"
                yield file, f"{sheet.unit} {line}, column {column}: {what}"

    def _numbers(self, name: str) -> Numbers:
        parts = [
            numbers_in(
                sheet.columns[named[name]],
                "." if named[name] in stored else self._marks.get(name, sheet.decimal),
            )
            for (_, sheet, named), stored in zip(self._parts, self._stored, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        *arrays, marks = zip(*parts, strict=True)
        return Numbers._make(
            [*map(np.concatenate, arrays), "" if set(marks[1:]) - {marks[0]} else marks[0]]
        )


def _with_one_mark(sheets: Sequence[Sheet]) -> list[Sheet]:
    """A file that does not show its decimal mark has that of the files beside it."""
    shown = list(map(_shown_mark, sheets))
    usual = next(filter(None, shown), "")
    return [
        replace(sheet, decimal=mark or usual or sheet.decimal)
        for sheet, mark in zip(sheets, shown, strict=True)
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
