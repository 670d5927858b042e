"""A file to a sheet: delimited text as people really save it, or whichever format it shows."""

import csv
import io
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from featmill import limits
from featmill.arrow import from_list, letters_of, own_buffer
from featmill.errors import BadFile
from featmill.formats.kinds import HEAD_BYTES, TEXT, check_kind, kind_of, refusal
from featmill.formats.tables.arff import is_arff, read_arff
from featmill.formats.tables.compression import expanded
from featmill.formats.tables.dialect import find_dialect, rows_of, with_stray_quotes_escaped
from featmill.formats.tables.edited import descriptive_columns
from featmill.formats.tables.layout import Layout
from featmill.formats.tables.numbers import decimal_mark
from featmill.formats.tables.sheet import Sheet, tidied, trimmed
from featmill.formats.text import decode
from featmill.parallel import by_column

_SAMPLE_BYTES = 1 << 16
_SAMPLE_LINES = 10  # more, for tables with long lines
_MOST_SAMPLE_BYTES = 64 << 20
_LINE_END = re.compile(rb"\r\n?|\n")


def read_sheet(
    data: bytes, encoding: str | None = None, header: str = "auto", name: str | None = None
) -> Sheet:
    """`name` is that of a workbook's sheet."""
    data = expanded(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from featmill.formats.tables.workbook import read_workbook

        return tidied(read_workbook(data, header, name))
    if data.startswith(b"PAR1") and b"\0" in data:
        from featmill.formats.tables.parquet import read_parquet

        return tidied(read_parquet(data))
    data, remarks = _in_utf8(data, encoding)
    sheet = read_arff(data) if is_arff(data) else _read_delimited(data, header)
    return tidied(replace(sheet, remarks=[*remarks, *sheet.remarks]))


def _in_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    head, remarks = data[:HEAD_BYTES], []
    kind = kind_of(head)
    # Text may begin with the letters of a signature, as a column named `P1` does.
    if b"\0" in head or (kind and kind.family in ("", "table")):
        check_kind(head, "table")
    if not encoding and b"\0" in head and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise _not_text(data)
    if encoding or not data.isascii():
        text, assumed = decode(data, encoding)
        data = text.encode(errors="replace")
        if assumed:
            remarks.append(f"not UTF-8, so read as {assumed}; --encoding names another")
    if b"\0" in data:
        raise _not_text(data)
    return data.removesuffix(b"\x1a"), remarks  # DOS's end of file


def _not_text(data: bytes) -> BadFile:
    """For a file with a zero byte."""
    head = data[:HEAD_BYTES]
    for name in ("utf-16-le", "utf-16-be"):
        text = head.decode(name, "ignore")
        if "".join(text.split()).isprintable() and 2 * sum(map(str.isascii, text)) > len(text):
            return BadFile(f"UTF-16 without a byte-order mark; build with --encoding {name}")
    if (place := data.index(b"\0")) and kind_of(head.replace(b"\0", b"")) is TEXT:
        line = data.count(b"\n", 0, place) + 1
        return BadFile(f"line {line}: it has a zero byte, which text never has; take it out")
    return refusal(head, "table")


def _read_delimited(data: bytes, header: str) -> Sheet:
    data = with_stray_quotes_escaped(data, _sample(data))
    separator, layout = find_dialect(_sample(data), header)
    start = _past_lines(data, 0, layout.lines_above)
    ragged: list[tuple[int, int]] = []
    regular = _regular(data, start, separator, layout)
    columns, lines = regular or _rewritten(data[start:].decode(), separator, layout, ragged)
    columns = by_column(trimmed, columns, len(lines))
    decimal = decimal_mark(columns, separator)
    fields = descriptive_columns(list(zip(layout.header or (), columns, strict=False)), {})
    return Sheet(layout.header, columns, lines, decimal, layout.remarks, ragged, fields=fields)


def _sample(data: bytes) -> str:
    if (end := _past_lines(data, _SAMPLE_BYTES, _SAMPLE_LINES)) > _MOST_SAMPLE_BYTES:
        raise BadFile(f"its lines are too long: the limit is {limits.COLUMNS:,} columns")
    return data[:end].decode()


def _past_lines(data: bytes, start: int, count: int) -> int:
    for _ in range(count):
        start = end.end() if (end := _LINE_END.search(data, start)) else len(data)
    return start


def _regular(
    data: bytes, start: int, separator: str, layout: Layout
) -> tuple[list[pa.Array], np.ndarray] | None:
    """The columns and lines, if each line is one row and all rows have the same cells."""
    quoted = data.find(b'"', start) >= 0
    if separator == " " or not separator.isascii():
        return None
    if quoted and data.find(separator.encode() + b' "', start, start + _SAMPLE_BYTES) >= 0:
        return None
    try:
        columns = _parse(memoryview(data)[start:], separator, layout.cells, False)
    except pa.ArrowInvalid:
        return None
    if quoted and any(_has_line_break(column) for column in columns):
        return None
    if any(len(letters_of(column)) for column in columns[layout.width :]):
        return None
    return columns[: layout.width], np.arange(len(columns[0]), dtype=np.int32) + (
        layout.lines_above + 1
    )


def _rewritten(
    text: str, separator: str, layout: Layout, ragged: list[tuple[int, int]]
) -> tuple[list[pa.Array], np.ndarray]:
    """Rewrite the rows regularly, and add those that cannot be to `ragged`."""
    out, lines, first = io.StringIO(), [], layout.lines_above + 1
    writer = csv.writer(out)
    spanning = False
    for line, last, cells in rows_of(text, separator, first):
        spanning = spanning or last > line
        if len(cells) < layout.width or any(cells[layout.width :]):
            ragged.append((line, len(cells)))
            continue
        writer.writerow(cells[: layout.width])
        lines.append(line)
    if spanning:  # a stray quotation mark would have swallowed the rows after it
        list(rows_of(text, separator, first, strict=True))
    if not lines:
        return [from_list([])] * layout.width, np.zeros(0, np.int32)
    columns = _parse(out.getvalue().encode(), ",", layout.width, True)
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
    return by_column(pa.ChunkedArray.combine_chunks, table.columns, len(table))


def _has_line_break(column: pa.Array) -> bool:
    letters = letters_of(column)
    return letters.min(initial=255) <= 13 and bool(((letters == 10) | (letters == 13)).any())
