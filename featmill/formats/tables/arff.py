"""Weka's ARFF, dense or sparse. SciPy's reader takes neither text nor sparse rows."""

import re
from collections.abc import Iterator

import numpy as np

from featmill.arrow import from_list
from featmill.errors import BadFile
from featmill.formats.tables.sheet import Sheet, check_size, trimmed

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_START = re.compile(rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_CELL = re.compile(rf"\s*+({_QUOTED}|(?!['\"])[^,\t%]*+) *+(?:([,\t])|%.*|$)")
_PAIR = re.compile(rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,]*+)\s*(?:,|$)")
_WEIGHT = re.compile(r",\s*\{[\d.]+\}$")
_NOT_PLAIN = re.compile(r"""['"%\t?]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Iterator[tuple[int, str]]


def is_arff(data: bytes) -> bool:
    return bool(_START.match(data))


def read_arff(data: bytes) -> Sheet:
    """From UTF-8."""
    numbered = enumerate((line.decode().strip() for line in data.splitlines()), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] != "%")
    names, unsaid = _attributes(lines)
    body = list(lines)
    check_size(len(body), len(names), 16)
    rows, kept, ragged = [], [], []
    for number, line in body:
        if line[-1] == "}" and _WEIGHT.search(line):
            raise BadFile(f"line {number}: the row has a weight, which a table cannot hold")
        cells = _sparse(number, line, unsaid) if line[0] == "{" else _dense(number, line)
        if len(cells) < len(names) or any(cells[len(names) :]):
            ragged.append((number, len(cells)))
        else:
            rows.append(cells)
            kept.append(number)
    columns = [trimmed(from_list([row[place] for row in rows])) for place in range(len(names))]
    return Sheet(names, columns, np.array(kept, np.int32), ".", ragged=ragged)


def _attributes(lines: Lines) -> tuple[list[str], list[str]]:
    """Their names, and the value of each that a sparse row leaves unsaid."""
    names: list[str] = []
    unsaid: list[str] = []
    for number, line in lines:
        if line.lower().startswith("@data") and names:
            return names, unsaid
        if found := _ATTRIBUTE.match(line):
            name, kind = _value(found[1]), found[2]
            if kind.lower().startswith("relational"):
                raise BadFile(
                    f"line {number}: {name} holds a table in each cell, which is not read"
                )
            names.append(name)
            first = _CELL.match(kind[1:].rpartition("}")[0]) if kind[0] == "{" else None
            is_number = kind.lower().startswith(("numeric", "real", "integer"))
            unsaid.append(_value(first[1]) if first else "0" if is_number else "")
        elif line.lower().startswith("@attribute"):
            raise BadFile(f"line {number}: an @attribute needs a name and a type")
    raise BadFile("an ARFF file without @attribute lines and then @data")


def _dense(number: int, line: str) -> list[str]:
    if not _NOT_PLAIN.search(line):
        return line.split(",")
    cells, start = [], 0
    while found := _CELL.match(line, start):
        cells.append(_value(found[1]))
        if not found[2]:
            return cells
        start = found.end()
    raise BadFile(f"line {number}, column {len(cells) + 1}: a quotation mark is not closed")


def _sparse(number: int, line: str, unsaid: list[str]) -> list[str]:
    pairs, closed, _ = line[1:].rpartition("}")
    cells, start, pairs = unsaid.copy(), 0, pairs.strip()
    while (found := _PAIR.match(pairs, start)) and int(found[1]) < len(cells):
        cells[int(found[1])], start = _value(found[2]), found.end()
    if start < len(pairs) or not closed:
        raise BadFile(f"line {number}: not pairs in braces of an attribute's number and its value")
    return cells


def _value(cell: str) -> str:
    if (cell := cell.strip()).startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
    return "" if cell == "?" else cell
