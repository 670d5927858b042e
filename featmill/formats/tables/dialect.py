"""How a delimited file is written: its separator, its quoting, its comments and its header."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile

from featmill.errors import BadFile
from featmill.formats.tables.layout import (
    Layout,
    Row,
    find_layout,
    is_number,
    sampled,
    starts_with_names,
    usual_width,
)

_SEPARATORS = ("\t", ";", "|", ",")  # a comma last, since it is also a decimal mark
_DECLARED = re.compile(r'"?sep=(.)"?\s*?(\r\n?|\n)', re.IGNORECASE)
_COMMENTS = re.compile(r"(?:#(?:[ #][^\r\n]*)?[\r\n]+)*")
_STRAY_QUOTE = re.compile(rb'"(?<![^\t\r\n]")(?!(?:[^"\t\r\n]|"")*+" *(?![^\t\r\n]))[^\t\r\n]*')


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


def find_dialect(sample: str, header: str) -> tuple[str, Layout]:
    """The separator, where a space stands for any run of blanks, and where the table is."""
    separator, comments, rows = _parts(sample)
    if rows and comments and header != "no" and not starts_with_names(rows):
        line, last, cells = comments[-1]  # as `numpy.savetxt` writes a header
        names = cells[1:] if separator == " " else [cells[0].lstrip("# "), *cells[1:]]
        if any(names) and len(names) == usual_width([len(row) for _, _, row in rows]):
            rows, header = [(line, last, names), *rows], "yes"
    if header in ("yes", "auto") and _is_one_column(rows, separator):
        if header == "yes":
            return ";", Layout(rows[0][2], rows[0][1], 1, 1, [])
        raise BadFile(
            f"line {rows[0][0]} may be the header of one column with decimal commas, or a title; "
            "build with --header yes or --header no"
        )
    if header != "no" and _has_row_names(rows, separator, sample):
        rows, header = [(*rows[0][:2], ["", *rows[0][2]]), *rows[1:]], "yes"
    return separator, find_layout(rows, header, "line")


def with_stray_quotes_escaped(data: bytes, sample: str) -> bytes:
    """Most programs quote nothing in a TSV, so a sentence there may begin with a quotation mark."""
    if "\t" not in sample or not _STRAY_QUOTE.search(data) or _parts(sample)[0] != "\t":
        return data
    tabs = (line.count(b"\t") for line in data.splitlines() if line.strip())
    if len(set(dropwhile(lambda count: not count, tabs))) > 1:
        return data
    return _STRAY_QUOTE.sub(lambda cell: b'"%s"' % cell[0].replace(b'"', b'""'), data)


def _parts(sample: str) -> tuple[str, list[Row], list[Row]]:
    """The separator, the comments at the top, and the first rows."""
    declared = _DECLARED.match(sample)
    sample = "\n" + sample[declared.end() :] if declared else sample
    comments = match[0] if (match := _COMMENTS.match(sample)) else ""
    body = re.sub(r"[^\r\n]+", " ", comments) + sample[len(comments) :]
    separator, rows = (declared[1], _sampled(body, declared[1])) if declared else _separated(body)
    return separator, list(rows_of(comments, separator)), rows


def _has_row_names(rows: list[Row], separator: str, sample: str) -> bool:
    """R's `write.table` puts each row's name first, and leaves that column out of the header."""
    if len(rows) < 3 or usual_width([len(row) for _, _, row in rows[1:]]) != len(rows[0][2]) + 1:
        return False
    titles, names = rows[0][2], [row[0] for _, _, row in rows[1:]]
    if len(set(names)) < len(names) or not all(titles) or starts_with_names(rows[1:]):
        return False
    if sample.startswith('"') and all(re.search(f'[\r\n]"{re.escape(n)}"', sample) for n in names):
        return True
    if separator not in "\t " or len(titles) < 2 or re.search(r"(?i)(id|name|no)$", titles[0]):
        return False
    counted = names == [str(number + 1) for number in range(len(names))]
    return not any(map(is_number, titles)) and (counted or not any(map(is_number, names)))


def _is_one_column(rows: list[Row], separator: str) -> bool:
    """Whether the rows below a lone word could be single numbers with decimal commas."""
    if separator != "," or len(rows) < 2 or rows[0][2][1:] or is_number(rows[0][2][0]):
        return False
    pairs = (re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for _, _, row in rows[1:])
    return usual_width([len(row) for _, _, row in rows]) == 2 and all(pairs)


def _separated(sample: str) -> tuple[str, list[Row]]:
    """The separator that gives the most rows the same number of cells, and those rows."""
    best: tuple[float, str, list[Row]] = (0, ",", [])
    for separator in (*(each for each in _SEPARATORS if each in sample), " "):
        if separator == " " and best[0] >= 0.5:
            break
        rows = _sampled(sample, separator)
        widths = [len(row) for _, _, row in rows]
        if not rows or (usual := usual_width(widths)) < 2:
            continue
        if separator == " " and not any(map(is_number, rows[-1][2])):
            continue
        if (share := widths.count(usual) / len(widths)) > best[0]:
            best = share, separator, rows
    return best[1], best[2] or _sampled(sample, ",")


def _sampled(sample: str, separator: str) -> list[Row]:
    def readable() -> Iterator[Row]:
        # An overlong cell: the separator is another, or the full reading will say so.
        with suppress(BadFile):
            yield from rows_of(sample, separator)

    return sampled(readable())
