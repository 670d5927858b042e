"""Where the table is among a file's first rows: below which titles, and with which header."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from itertools import islice, pairwise
from typing import NamedTuple

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.tables.numbers import MISSING
from featmill.messages import counted

_SAMPLE_ROWS = 60
_SAMPLE_CELLS = 5000
_NUMBER = re.compile(
    r"[-+\u2212]?(?:[$€£¥₹] ?-?)?(\d[\d., '\u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?[%$€£]?"
)

Row = tuple[int, int, list[str]]  # its first and last line, from 1, and its cells


class Layout(NamedTuple):
    header: list[str] | None
    lines_above: int  # the lines before the first row of data
    width: int  # the cells that every row must have
    cells: int  # the cells that most rows have, counting those after trailing separators
    remarks: list[str]


def sampled(rows: Iterable[Row]) -> list[Row]:
    """As many as it takes to find the layout."""
    sample: list[Row] = []
    cells = 0
    for row in islice(rows, _SAMPLE_ROWS):
        sample.append(row)
        if (cells := cells + len(row[2])) > _SAMPLE_CELLS and len(sample) > 8:
            break
    return sample


def find_layout(rows: list[Row], header: str, unit: str) -> Layout:
    """`header` is "yes", "no", "auto", or "seldom" for formats in which numbers are never names."""
    if not rows:
        raise BadFile("it has no rows")
    cells = usual_width([len(row) for _, _, row in rows])
    width = _width(rows[len(rows) // 2 :], cells) or _width(rows, cells)
    if width > limits.COLUMNS:
        raise BadFile(f"{width:,} columns are past the limit of {limits.COLUMNS:,}")
    numeric = cache(partial(_numeric, rows))
    top = _below_titles(rows, width, numeric(width))
    width = _width(rows[top:], cells) or width
    line, last, row = rows[top]
    title = next(filter(None, rows[0][2]))[:40]
    remarks = [f"the table starts below the title {title!r}"] if top else []
    has_header = header == "yes" or (
        header != "no" and _is_header(rows[top:], numeric(width), header == "auto")
    )
    if has_header is None:
        raise BadFile(
            f"{unit} {line} may be a header or data; build with --header yes or --header no"
        )
    if not has_header:
        return Layout(None, line - 1, width, cells, remarks)
    if len(row) < width:
        names = counted(len(row), "name")
        raise BadFile(f"{unit} {line}: the header has {names}, but rows have {width} cells")
    if header == "seldom":
        remarks.append(f"{unit} {last} is taken as a header")
    width = max(width, _used(row))
    return Layout(row[:width], last, width, max(cells, width), remarks)


def starts_with_names(rows: list[Row]) -> bool:
    """Whether the first row has words above columns of numbers."""
    words, numbers = _words_and_numbers(rows[0][2], _numeric(rows, len(rows[0][2])))
    return len(words) > len(numbers)


def _width(rows: list[Row], cells: int) -> int:
    return max((_used(row) for _, _, row in rows if len(row) == cells), default=0)


def _numeric(rows: list[Row], width: int) -> list[int]:
    body = [row for _, _, row in rows[len(rows) // 2 :] if len(row) >= width]
    return [place for place in range(width) if _mostly_numbers(row[place] for row in body)]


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
            only_words = filled < max(width - 1, 2) and not any(map(is_number, row))
            is_title = only_words or any(names_all(r) for _, _, r in rows[place + 1 : place + 10])
        else:  # as wide as the table: a title only above a blank line, or over groups of columns
            stands_apart = line > last + 1 or filled < sum(map(bool, following))
            overhangs = _used(row) > max(width, _used(following))
            is_title = (stands_apart or overhangs) and bool(numeric) and names_all(following)
        if not is_title:
            return place
    return len(rows) - 1


def _is_header(rows: list[Row], numeric: list[int], may_ask: bool) -> bool | None:
    """Whether the first row holds names. If it may be either: None if `may_ask`, and else False."""
    row = rows[0][2]
    if not numeric:
        alike = _like_those_below(rows)
        return not any(alike) or (None if may_ask and 2 * sum(alike) <= len(alike) else False)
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
        return None
    return False


def _like_those_below(rows: list[Row]) -> list[bool]:
    """For each cell of the first row, whether its column has it again, but for other digits."""
    first, *later = ([re.sub(r"\d+", "0", cell) for cell in row] for _, _, row in rows)
    later = [shapes for shapes, row in zip(later, rows[1:], strict=True) if row[2] != rows[0][2]]
    return [
        any(row[place : place + 1] == [cell] for row in later)
        for place, cell in enumerate(first)
        if cell
    ]


def _never_again(rows: list[Row]) -> bool:
    """Whether no later row counts upwards as the first does, or has its last cell for a label."""
    first, *later = (row for _, _, row in rows)
    counting = (
        all(map(str.isdecimal, row)) and all(int(a) < int(b) for a, b in pairwise(row))
        for row in later
        if max(map(len, row)) < 10
    )
    return bool(later) and not any(counting) and all(row[-1] != first[-1] for row in later)


def _words_and_numbers(row: list[str], numeric: list[int]) -> tuple[list[str], list[str]]:
    """What a row has in the columns of numbers."""
    cells = [row[place] for place in numeric if place < len(row)]
    return list(filter(_is_word, cells)), list(filter(is_number, cells))


def usual_width(widths: list[int]) -> int:
    """The commonest width. Among equals, that of the first row with more than one cell."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width > 1))


def _used(row: list[str]) -> int:
    """The cells up to the last that is not empty."""
    return max(place for place, cell in enumerate(row) if cell) + 1


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return not (is_number(cell) or re.match(MISSING, cell))


def _mostly_numbers(cells: Iterable[str]) -> bool:
    return sum(is_number(cell) or -_is_word(cell) for cell in cells) > 0
