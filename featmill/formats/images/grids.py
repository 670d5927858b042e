"""An image written as text: a line of numbers for each row of pixels."""

import re
from contextlib import suppress

import numpy as np

from featmill.errors import BadFile
from featmill.formats.kinds import TEXT, kind_of, refusal

_PICTURES = (b"#define", b"/*", b"Image type:", b"Pf\n")  # XBM, XPM, IM and PFM begin as text
_NUMBERS = re.compile(rb'(?:[-+.\de\s,;|"]|nan?|inf)+', re.IGNORECASE)
_FEWEST_PIXELS = 4  # a server's "404" is not a picture


def is_text(data: bytes) -> bool:
    return kind_of(data) is TEXT and not data.startswith(_PICTURES)


def is_numbers(text: bytes) -> bool:
    """Whether it is numbers, but for a title, a header or a few faults."""
    plain = text[: 1 << 18].lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")
    lines = [line for line in plain.splitlines() if line.strip()]
    return 2 * sum(bool(_NUMBERS.fullmatch(line)) for line in lines) >= len(lines) > 0


def read_grid(data: bytes) -> np.ndarray:
    """float64 (rows, columns)."""
    grid = _numbers(data)
    if grid.size < _FEWEST_PIXELS:
        raise refusal(data, "image")
    height, width = grid.shape
    pandas_numbered_them = height == width + 1 > 8 and (grid[0] == np.arange(width)).all()
    return grid[1:] if pandas_numbered_them else grid


def _numbers(data: bytes) -> np.ndarray:
    with suppress(ValueError):
        if text := data.decode("ascii").strip():
            separator = next((each for each in ";," if each in text), None)
            grid = np.loadtxt(text.splitlines(), delimiter=separator, comments=None, ndmin=2)
            if np.isfinite(grid).all():
                return grid
    try:
        return _from_sheet(data)
    except BadFile:
        if is_numbers(data):
            raise
        raise refusal(data, "image") from None


def _from_sheet(data: bytes) -> np.ndarray:
    """For what is more than numbers between separators, and to say where a fault is."""
    from featmill.formats.tables.delimited import read_sheet
    from featmill.formats.tables.numbers import numbers_in

    sheet = read_sheet(data, header="seldom").whole()
    first = 1 if sheet.header and not sheet.header[0] else 0  # an unnamed index
    if not (columns := sheet.columns[first:]):
        raise BadFile("it has no numbers")
    import pyarrow as pa

    grid = numbers_in(pa.concat_arrays(columns), sheet.decimal).values.reshape(len(columns), -1).T
    if len(faults := np.argwhere(np.isnan(grid))):
        row, column = faults[0]
        cell = columns[column][row].as_py()
        fault = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
        raise BadFile(f"line {sheet.lines[row]}, column {first + column + 1}: {fault}")
    return grid
