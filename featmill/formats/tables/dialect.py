"""Where the table is in a delimited file: its separator, its title rows and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.tables.numbers import MISSING

_SEPARATORS = ("\t", ";", "|", ",")  # a comma last, since it is also a decimal mark
_SAMPLE_ROWS = 60
_SAMPLE_CELLS = 5000
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d., '\u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?")

Row = tuple[int, int, list[str]]  # its first and last line, from 1, and its cells


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of blanks
    header: list[str] | None
    lines_above: int  # the lines before the first row of data
    width: int  # the cells that every row must have
    cells: int  # the cells that most rows have, counting those after trailing separators
    title: str  # the first cell above the table, if there is one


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


def find_dialect(sample: str, header: str) -> Dialect:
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
    numeric = [place for place in range(width) if _mostly_numbers(row[place] for row in body)]
    top = _below_titles(rows, width, numeric)
    line, last, row = rows[top]
    title = rows[0][2][0] if top else ""
    if header == "yes" or (header != "no" and _is_header(rows[top:], numeric, header == "auto")):
        if header == "yes" and _is_one_column(rows, top, separator):
            return Dialect(";", rows[0][2], rows[0][1], 1, 1, "")
        if len(row) < width:
            raise BadFile(f"line {line}: the header has {len(row)} names, but rows have {width}")
        width = max(width, _used(row))
        names = [row[0].removeprefix("# "), *row[1:width]]
        return Dialect(separator, names, last, width, max(cells, width), title)
    if header == "auto" and _is_one_column(rows, top, separator):
        raise BadFile(
            f"line {rows[0][0]} may be a title, or the header of one column with decimal commas; "
            "say which with --header no or yes"
        )
    return Dialect(separator, None, line - 1, width, cells, title)


def _below_titles(rows: list[Row], width: int, numeric: list[int]) -> int:
    """The first row of the table. A title begins with words, and is short or stands apart."""

    def names_all(row: list[str]) -> bool:
        words, numbers = _words_and_numbers(row, numeric)
        return _used(row) >= width - 1 and (len(words) > len(numbers) or not numeric)

    for place, ((_, last, row), (line, _, following)) in enumerate(pairwise(rows)):
        filled = sum(map(bool, row))
        if not _is_word(row[0]) or not re.search(r"[^\W\d_]", row[0]):
            is_title = False
        elif len(row) < width or (2 * filled <= width and _used(row) == filled):
            # Without a header below, a short row with numbers is a faulty row of data.
            only_words = filled < max(width - 1, 2) and not any(map(_is_number, row))
            is_title = only_words or any(names_all(r) for _, _, r in rows[place + 1 : place + 10])
        else:  # as wide as the table: a title only above a blank line, or over groups of columns
            stands_apart = line > last + 1 or filled < sum(map(bool, following))
            is_title = stands_apart and bool(numeric) and names_all(following)
        if not is_title:
            return place
    return len(rows) - 1


def _is_header(rows: list[Row], numeric: list[int], may_ask: bool) -> bool:
    """Whether the first row holds names. Where it may be either, it is data or it is asked."""
    line, _, row = rows[0]
    if not numeric:
        return True
    words, numbers = _words_and_numbers(row, numeric)
    names = [word for word in words if not word[0].isdigit()]
    values = [int(cell) for cell in numbers if cell.isdecimal() and len(cell) < 10]
    steps = {b - a for a, b in pairwise(values)} if len(values) == len(numbers) > 1 else {0}
    counts = steps == {1} and values[0] == 0
    if len(names) > len(numbers) or (words and not numbers) or (names and counts):
        return True
    if counts and not row[0] and len(row) > 2:  # pandas' numbered columns beside its index
        return True
    if counts and len(values) == len(row) > 4 and _never_again(rows):
        return True
    if not may_ask or min(steps) <= 0:
        return False
    years = values[0] >= 1900 and values[-1] <= 2100
    later = {cell for _, _, other in rows[1:] for cell in other}
    titled = any(_is_word(cell) and cell not in later for cell in row)
    regular = len(steps) == 1 and len(values) > 2
    if (regular and (counts or titled)) or (
        years and not later & set(numbers) and (titled or regular)
    ):
        raise BadFile(f"line {line} may be a header or data; say which with --header yes or no")
    return False


def _never_again(rows: list[Row]) -> bool:
    """Whether no later row counts upwards as the first does, or has its last cell for a label."""
    first, *later = (row for _, _, row in rows)
    counting = (
        all(map(str.isdecimal, row)) and all(int(a) < int(b) for a, b in pairwise(row))
        for row in later
        if max(map(len, row)) < 10
    )
    return bool(later) and not any(counting) and all(row[-1] != first[-1] for row in later)


def _is_one_column(rows: list[Row], top: int, separator: str) -> bool:
    """Whether the rows below a lone word could be single numbers with decimal commas."""
    pairs = (re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for _, _, row in rows[top:])
    return separator == "," and top == 1 and len(rows[0][2]) == 1 and all(pairs)


def _words_and_numbers(row: list[str], numeric: list[int]) -> tuple[list[str], list[str]]:
    """What a row has in the columns of numbers."""
    cells = [row[place] for place in numeric if place < len(row)]
    return list(filter(_is_word, cells)), list(filter(_is_number, cells))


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


def _usual(widths: list[int]) -> int:
    """The commonest width. Among equals, that of the first row with more than one cell."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width > 1))


def _used(row: list[str]) -> int:
    """The cells up to the last that is not empty."""
    return max(place for place, cell in enumerate(row) if cell) + 1


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return not (_is_number(cell) or re.match(MISSING, cell))


def _mostly_numbers(cells: Iterable[str]) -> bool:
    return sum(_is_number(cell) - _is_word(cell) for cell in cells) > 0
