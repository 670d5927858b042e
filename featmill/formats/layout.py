"""Where the table is in a delimited file: its separator, its title rows and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from featmill import limits
from featmill.errors import BadFile

_SEPARATORS = ("\t", ";", "|", ",")  # a comma last, since it is also a decimal mark
_SAMPLE_ROWS = 60
_SAMPLE_CELLS = 5000
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d., '\u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?")

Row = tuple[int, int, list[str]]  # its first and last line, from 1, and its cells


class Layout(NamedTuple):
    separator: str  # a space stands for any run of blanks
    header: list[str] | None
    lines_above: int  # the lines before the first row of data
    width: int  # the cells that every row must have
    cells: int  # the cells that most rows have, counting those after trailing separators


def rows_of(text: str, separator: str, first_line: int = 1, strict: bool = False) -> Iterator[Row]:
    """The rows that have anything in them, with their cells stripped."""
    lines: Iterator[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            last = first_line + reader.line_num - 1
            if any(cells := [cell.strip() for cell in cells]):
                yield line, last, cells
            line = last + 1
    except csv.Error as error:
        raise BadFile(f"line {line}: a quotation mark is not closed ({error})") from None


def find_layout(sample: str, header: str) -> Layout:
    """`header` is "yes", "no", "auto", or "seldom" for formats in which numbers are never names."""
    declared = re.match(r'"?sep=(.)"?\s*?(\r\n?|\n)', sample, re.IGNORECASE)
    if declared:
        separator, rows = declared[1], _sampled(sample[declared.end() :], declared[1], 2)
    else:
        separator, rows = _separated(sample)
    if not rows:
        raise BadFile("it has no rows")
    cells = _usual([len(row) for _, _, row in rows])
    width = max(_used(row) for _, _, row in rows if len(row) == cells)
    if width > limits.COLUMNS:
        raise BadFile(f"{width:,} columns are past the limit of {limits.COLUMNS:,}")
    body = [row for _, _, row in rows[len(rows) // 2 :] if len(row) >= width]
    numeric = [
        c
        for c in range(width)
        if 2 * sum(_is_number(row[c]) for row in body) > sum(bool(row[c]) for row in body)
    ]

    def is_data(row: list[str]) -> bool:
        found = sum(c < len(row) and _is_number(row[c]) for c in numeric)
        return 2 * found > len(numeric) or all(map(_is_number, filter(None, row)))

    first = next((i for i, row in enumerate(rows) if numeric and is_data(row[2])), len(rows))
    filled = [sum(map(bool, row)) for _, _, row in rows[:first]]
    full = [
        i
        for i in range(first)
        if _used(rows[i][2]) >= width - 1
        and (filled[i] > max(1, width // 2) or filled[i] == width or not rows[i][2][0])
    ]
    if not numeric and full:
        full = [max(full[:5], key=filled.__getitem__)]
    if full:
        top, named = max(full, key=filled.__getitem__), header != "no"
    else:
        top = min(
            next((i for i in range(first) if filled[i] > max(1, width // 2)), first), len(rows) - 1
        )
        named = header == "yes" or (header != "no" and _counts(rows[top], numeric, header))
    line, last, row = rows[top]
    if not named:
        return Layout(separator, None, line - 1, width, cells)
    if len(row) < width:
        raise BadFile(
            f"line {line}: the header has {len(row)} names, but the rows have {width} cells"
        )
    width = max(width, _used(row))
    return Layout(
        separator, [row[0].removeprefix("# "), *row[1:width]], last, width, max(cells, width)
    )


def _separated(sample: str) -> tuple[str, list[Row]]:
    """The separator that gives the most rows the same number of cells, and those rows."""
    best: tuple[float, str, list[Row]] = (0, ",", [])
    for separator in (*(each for each in _SEPARATORS if each in sample), " "):
        if separator == " " and best[0] >= 0.5:
            break
        rows = _sampled(sample, separator)
        widths = [len(row) for _, _, row in rows]
        if not rows or (usual := _usual(widths)) < 2:
            continue
        if separator == " " and not any(map(_is_number, rows[-1][2])):
            continue
        if (share := widths.count(usual) / len(widths)) > best[0]:
            best = share, separator, rows
    return best[1], best[2] or _sampled(sample, ",")


def _sampled(sample: str, separator: str, first_line: int = 1) -> list[Row]:
    rows: list[Row] = []
    cells = 0
    try:
        for row in islice(rows_of(sample, separator, first_line), _SAMPLE_ROWS):
            rows.append(row)
            if (cells := cells + len(row[2])) > _SAMPLE_CELLS and len(rows) > 8:
                break
    except BadFile:  # an overlong cell: the separator is another, or the full reading will say so
        pass
    return rows


def _counts(row: Row, numeric: list[int], header: str) -> bool:
    """Whether a row that looks like data is names after all: 0, 1, 2 or 2019, 2020, 2021."""
    line, _, cells = row
    numbers = [cell for cell in cells if _is_number(cell)]
    if len(numbers) < 2 or not (numbers[0] == "0" or re.fullmatch(r"(19|20)\d\d", numbers[0])):
        return False
    if numbers != [str(int(numbers[0]) + step) for step in range(len(numbers))]:
        return False
    if any(c < len(cells) and not _is_number(cells[c]) for c in numeric):
        return True
    if header == "auto" and (len(numbers) > 2 or numbers[0] != "0"):
        raise BadFile(f"line {line} may be a header or data; say which with --header yes or no")
    return False


def _usual(widths: list[int]) -> int:
    """The commonest width. Among equals, that of the first row with more than one cell."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width > 1))


def _used(row: list[str]) -> int:
    """The cells up to the last that is not empty."""
    return max(place for place, cell in enumerate(row) if cell) + 1


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))
