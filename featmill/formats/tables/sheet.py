"""A table of any format, as the text that its cells would have in a clean CSV."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import is_normalized, normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill import limits
from featmill.arrow import from_list, from_numpy, letters_of, offsets_of, take, to_numpy
from featmill.errors import BadFile
from featmill.formats.tables.numbers import decimal_mark, numbers_in
from featmill.messages import counted


class SeveralSheets(BadFile):
    """A workbook has more than one table. Only some commands have an option that chooses one."""


@dataclass(frozen=True)
class Sheet:
    header: list[str] | None
    columns: list[pa.Array]  # text, without blanks around it
    lines: np.ndarray  # each row's line in the file, or its row, from 1
    decimal: str = ""  # the mark that the file shows, as `decimal_mark` gives it
    remarks: list[str] = field(default_factory=list)  # what was assumed of the file
    ragged: list[tuple[int, int]] = field(default_factory=list)  # rows left out: line and cells
    unit: str = "line"  # what `lines` count: "row" in a workbook or Parquet
    stored: list[int] = field(default_factory=list)  # the columns that held numbers as numbers
    fields: list[int] | None = None  # of a table that featmill built: the descriptive columns

    def whole(self) -> "Sheet":
        """Itself, unless it has a ragged row."""
        if self.ragged:
            raise BadFile(self.faults()[0])
        return self

    def faults(self) -> list[str]:
        width = len(self.columns)
        return [
            f"{self.unit} {line}, column {min(cells, width) + 1}: the row has "
            f"{counted(cells, 'cell')}, but the table has {width} columns"
            for line, cells in self.ragged
        ]

    def notes(self, file: str) -> list[str]:
        return [f"{file}: {remark}." for remark in self.remarks]

    def to_block(self) -> np.ndarray:
        """As bytes, in Arrow's own format."""
        facts = {k: v for k, v in vars(self).items() if k not in ("columns", "lines")}
        arrays = [from_numpy(self.lines), *self.columns]
        batch = pa.RecordBatch.from_arrays(
            arrays, [""] * len(arrays), metadata={"sheet": json.dumps(facts)}
        )
        block = np.empty(_written(batch, pa.MockOutputStream()), np.uint8)
        _written(batch, pa.FixedSizeBufferWriter(pa.py_buffer(block)))
        return block

    @classmethod
    def from_block(cls, block: np.ndarray) -> "Sheet":
        batch = pa.ipc.open_stream(pa.py_buffer(block)).read_next_batch()
        facts = json.loads(batch.schema.metadata[b"sheet"])
        lines, *columns = batch.columns
        return cls(columns=columns, lines=to_numpy(lines), **facts)


def _written(batch: pa.RecordBatch, sink: Any) -> int:
    """How many bytes it took."""
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return int(sink.tell())


def typed_sheet(
    header: list[str] | None, columns: list[pa.Array], first: int, stored: list[int], **facts: Any
) -> Sheet:
    """From a format that has rows and types, where only numbers in text have a mark to find."""
    texts = [columns[place] for place in set(range(len(columns))).difference(stored)]
    rows = np.arange(first, first + len(columns[0]), dtype=np.int32)
    return Sheet(header, columns, rows, decimal_mark(texts, ""), unit="row", stored=stored, **facts)


def check_size(rows: int, columns: int, cell_bytes: int, other_bytes: int = 0) -> None:
    if columns > limits.COLUMNS:
        raise BadFile(f"{columns:,} columns are past the limit of {limits.COLUMNS:,}")
    if rows * columns * cell_bytes + other_bytes > limits.FILE_BYTES:
        raise BadFile(
            f"its {counted(rows, 'row')} of {counted(columns, 'column')} would expand past the "
            f"limit of {limits.FILE_BYTES >> 30} GiB"
        )


def tidied(sheet: Sheet) -> Sheet:
    """In composed Unicode, and without empty rows or a last row of totals."""
    header = sheet.header and [normalize("NFC", title.strip()) for title in sheet.header]
    sheet = replace(sheet, header=header, columns=list(map(_composed, sheet.columns)))
    filled = np.zeros(len(sheet.lines), bool)
    for column in sheet.columns:
        if (filled := filled | (to_numpy(pc.binary_length(column)) > 0)).all():
            break
    else:
        sheet = _only(sheet, np.flatnonzero(filled))
    if not len(sheet.lines):
        raise BadFile(sheet.faults()[0] if sheet.ragged else "it has a header but no rows")
    if _ends_with_totals(sheet):
        remark = f"{sheet.unit} {sheet.lines[-1]} holds the columns' totals, so it is left out"
        sheet = replace(sheet, remarks=[*sheet.remarks, remark])
        return _only(sheet, np.arange(len(sheet.lines) - 1))
    return sheet


def trimmed(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column) if _may_be_padded(column) else column


def _only(sheet: Sheet, rows: np.ndarray) -> Sheet:
    return replace(sheet, columns=[take(c, rows) for c in sheet.columns], lines=sheet.lines[rows])


def _ends_with_totals(sheet: Sheet) -> bool:
    """Whether the last row says so and adds up. A song may be called Total."""
    first, *others = sheet.columns
    if len(first) < 3 or not re.fullmatch(r"(?i)(grand )?(totals?|sum):?", first[-1].as_py()):
        return False
    each = (numbers_in(column, sheet.decimal).values for column in others)
    return any(values[-1] and np.isclose(np.nansum(values[:-1]), values[-1]) for values in each)


def _may_be_padded(column: pa.Array) -> bool:
    """Whether a cell begins or ends with a blank, a control character or one that is not ASCII."""
    letters, offsets = letters_of(column).view(np.int8), offsets_of(column)
    if letters.min(initial=127) > 32:
        return False
    return any(letters.take(ends, mode="clip").min() <= 32 for ends in (offsets, offsets - 1))


def _composed(column: pa.Array) -> pa.Array:
    letters = letters_of(column)
    # Every character that composes with another, or changes, begins with 0xCC or more in UTF-8.
    if letters.max(initial=0) < 0xCC or is_normalized("NFC", str(letters.data, errors="replace")):
        return column
    encoded = column.dictionary_encode()
    cells = [normalize("NFC", cell) for cell in encoded.dictionary.to_pylist()]
    return from_list(cells).take(encoded.indices)
