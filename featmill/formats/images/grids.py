"""An image written as text: a line of numbers for each row of pixels."""

from contextlib import suppress

import numpy as np

from featmill.errors import BadFile


def read_grid(data: bytes) -> np.ndarray:
    """float64 (rows, columns)."""
    with suppress(ValueError):
        if text := data.decode("ascii").strip():
            separator = next((each for each in ";," if each in text), None)
            grid = np.loadtxt(text.splitlines(), delimiter=separator, comments=None, ndmin=2)
            if np.isfinite(grid).all():
                return grid
    return _from_sheet(data)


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
