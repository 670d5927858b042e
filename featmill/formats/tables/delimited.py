"""Delimited text, as people really save it, to a sheet of text cells."""

import csv
import io
import json
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from featmill import limits
from featmill.arrow import from_numpy, letters_of, offsets_of, own_buffer, take, to_numpy
from featmill.errors import BadFile
from featmill.formats.base import check_is_data
from featmill.formats.tables.dialect import Dialect, find_dialect, rows_of
from featmill.formats.tables.numbers import decimal_mark, numbers_in
from featmill.formats.text import decode
from featmill.messages import counted

_SAMPLE_BYTES = 1 << 16
_SAMPLE_LINES = 10  # more, for tables with long lines
_MOST_SAMPLE_BYTES = 64 << 20
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Sheet:
    header: list[str] | None
    columns: list[pa.Array]  # text, without blanks around it
    lines: np.ndarray  # each row's line in the file, from 1
    decimal: str  # ".", ",", or "" if the file does not show which
    remarks: list[str]  # what was assumed of the file
    ragged: list[tuple[int, int]]  # the line and the cells of each row left out for its length

    def whole(self) -> "Sheet":
        """Itself, unless it has a ragged row."""
        if self.ragged:
            raise _ragged(*self.ragged[0], len(self.columns))
        return self

    def faults(self) -> list[str]:
        return [str(_ragged(line, cells, len(self.columns))) for line, cells in self.ragged]

    def notes(self, file: str) -> list[str]:
        return [f"{file}: {remark}." for remark in self.remarks]

    def to_block(self) -> np.ndarray:
        """As bytes, in Arrow's own format."""
        facts = {"sheet": json.dumps([self.header, self.decimal, self.remarks, self.ragged])}
        arrays = [from_numpy(self.lines), *self.columns]
        batch = pa.RecordBatch.from_arrays(arrays, [""] * len(arrays), metadata=facts)
        block = io.BytesIO()
        with pa.ipc.new_stream(block, batch.schema) as stream:
            stream.write_batch(batch)
        return np.frombuffer(block.getvalue(), np.uint8)

    @classmethod
    def from_block(cls, block: np.ndarray) -> "Sheet":
        batch = pa.ipc.open_stream(pa.py_buffer(block)).read_next_batch()
        header, *facts = json.loads(batch.schema.metadata[b"sheet"])
        lines, *columns = batch.columns
        return cls(header, columns, to_numpy(lines), *facts)


def read_sheet(data: bytes, encoding: str | None = None, header: str = "auto") -> Sheet:
    check_is_data(data[:64])
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadFile("a spreadsheet workbook, not text; save it as CSV")
    remarks = []
    if encoding or not data.isascii():
        text, assumed = decode(data, encoding)
        data = text.encode(errors="replace")
        if assumed:
            remarks.append(f"not UTF-8, so read as {assumed}; --encoding names another")
    if b"\0" in data:
        raise BadFile("not text; if it is UTF-16 without a byte-order mark, build with --encoding")
    data = data.removesuffix(b"\x1a")  # DOS's end of file
    sample = data[: _past_lines(data, _SAMPLE_BYTES, _SAMPLE_LINES)]
    if len(sample) > _MOST_SAMPLE_BYTES:
        raise BadFile(f"its lines are too long: the limit is {limits.COLUMNS:,} columns")
    dialect = find_dialect(sample.decode(), header)
    start = _past_lines(data, 0, dialect.lines_above)
    if dialect.title:
        remarks.append(f"the table starts below the title {dialect.title[:40]!r}")
    if dialect.header and header == "seldom":
        remarks.append(f"line {dialect.lines_above} is taken as a header")
    ragged: list[tuple[int, int]] = []
    regular = _regular(data, start, dialect)
    columns, lines = regular or _tidied(data[start:].decode(), dialect, ragged)
    columns = [pc.utf8_trim_whitespace(c) if _may_be_padded(c) else c for c in columns]
    filled = np.zeros(len(lines), bool)
    for column in columns:
        if (filled := filled | (to_numpy(pc.binary_length(column)) > 0)).all():
            break
    else:
        rows = np.flatnonzero(filled)
        columns, lines = [take(column, rows) for column in columns], lines[rows]
    if not len(lines):
        raise BadFile("it has a header but no rows")
    decimal = decimal_mark(columns, dialect.separator)
    if _ends_with_totals(columns, decimal):
        remarks.append(f"line {lines[-1]} holds the columns' totals, so it is no row")
        columns, lines = [take(c, np.arange(len(lines) - 1)) for c in columns], lines[:-1]
    return Sheet(dialect.header, columns, lines, decimal, remarks, ragged)


def _ends_with_totals(columns: list[pa.Array], decimal: str) -> bool:
    """Whether the last row says so and adds up. A song may be called Total."""
    if len(columns[0]) < 3 or not re.fullmatch(
        r"(?i)(grand )?(totals?|sum):?", columns[0][-1].as_py()
    ):
        return False
    each = (numbers_in(column, decimal).values for column in columns[1:])
    return any(values[-1] and np.isclose(np.nansum(values[:-1]), values[-1]) for values in each)


def _past_lines(data: bytes, start: int, count: int) -> int:
    for _ in range(count):
        start = end.end() if (end := _LINE_END.search(data, start)) else len(data)
    return start


def _regular(data: bytes, start: int, dialect: Dialect) -> tuple[list[pa.Array], np.ndarray] | None:
    """The columns and lines, if each line is one row and all rows have the same cells."""
    quoted = data.find(b'"', start) >= 0
    if dialect.separator == " " or not dialect.separator.isascii():
        return None
    if quoted and data.find(dialect.separator.encode() + b' "', start, start + _SAMPLE_BYTES) >= 0:
        return None
    try:
        columns = _parse(memoryview(data)[start:], dialect.separator, dialect.cells, False)
    except pa.ArrowInvalid:
        return None
    if quoted and any(_has_line_break(column) for column in columns):
        return None
    if any(len(letters_of(column)) for column in columns[dialect.width :]):
        return None
    return columns[: dialect.width], np.arange(len(columns[0]), dtype=np.int32) + (
        dialect.lines_above + 1
    )


def _tidied(
    text: str, dialect: Dialect, ragged: list[tuple[int, int]]
) -> tuple[list[pa.Array], np.ndarray]:
    """Rewrite the rows regularly, and add those that cannot be to `ragged`."""
    out, lines, first = io.StringIO(), [], dialect.lines_above + 1
    writer = csv.writer(out)
    spanning = False
    for line, last, cells in rows_of(text, dialect.separator, first):
        spanning = spanning or last > line
        if len(cells) < dialect.width or any(cells[dialect.width :]):
            ragged.append((line, len(cells)))
            continue
        writer.writerow(cells[: dialect.width])
        lines.append(line)
    if spanning:  # a stray quotation mark would have swallowed the rows after it
        list(rows_of(text, dialect.separator, first, strict=True))
    if not lines:
        raise (
            _ragged(*ragged[0], dialect.width) if ragged else BadFile("it has a header but no rows")
        )
    columns = _parse(out.getvalue().encode(), ",", dialect.width, True)
    return columns, np.array(lines, np.int32)


def _parse(data: bytes | memoryview, separator: str, width: int, multiline: bool) -> list[pa.Array]:
    names = [str(number) for number in range(width)]
    table = pyarrow.csv.read_csv(
        own_buffer(data),
        pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 22, width << 10)),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=multiline, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def _has_line_break(column: pa.Array) -> bool:
    letters = letters_of(column)
    return letters.min(initial=255) <= 13 and bool(((letters == 10) | (letters == 13)).any())


def _may_be_padded(column: pa.Array) -> bool:
    """Whether a cell begins or ends with a blank, a control character or one that is not ASCII."""
    letters, offsets = letters_of(column).view(np.int8), offsets_of(column)
    if letters.min(initial=127) > 32:
        return False
    return any(letters.take(ends, mode="clip").min() <= 32 for ends in (offsets, offsets - 1))


def _ragged(line: int, cells: int, width: int) -> BadFile:
    place = f"line {line}, column {min(cells, width) + 1}"
    return BadFile(
        f"{place}: the row has {counted(cells, 'cell')}, but the table has {width} columns"
    )
