"""The formats of an export. Each writer takes the table, some rows' positions and an open file."""

from __future__ import annotations

import re
from itertools import groupby
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import (
    codes,
    from_list,
    from_numpy,
    is_numeric,
    letters_of,
    offsets_of,
    take,
    to_numpy,
)
from featmill.kernels.loader import Kernel
from featmill.messages import inert
from featmill.parallel import in_order

if TYPE_CHECKING:
    from featmill.table.table import Table

_JOIN = Kernel("featmill.table.lines_kernel", "join_cells")
_CELLS_AT_ONCE = 1 << 20
_SLACK = 32  # bytes that the kernel may copy past a cell


def has_text_labels(table: Table) -> bool:
    return table.has_labels and not is_numeric(table.arrow["label"])


def write_txt(table: Table, rows: np.ndarray, file: IO[bytes]) -> None:
    columns = [table.column(name) for name in table.features]
    if has_text_labels(table):
        columns.append(codes(table.arrow["label"].combine_chunks())[0])
    elif table.has_labels:
        columns.append(table.column("label"))
    _write_lines(columns, rows, file)


def write_key(table: Table, file: IO[bytes]) -> None:
    names = codes(table.arrow["label"].combine_chunks())[1]
    file.write(
        "".join(f"{number},{_quoted(str(name))}\n" for number, name in enumerate(names)).encode()
    )


def write_csv(table: Table, rows: np.ndarray, file: IO[bytes]) -> None:
    names = ["id", *table.features, *["label"] * table.has_labels]
    file.write((",".join(map(_spreadsheet_text, names)) + "\n").encode())
    _write_lines([table.column(name) for name in names], rows, file)


def write_npz(table: Table, rows: np.ndarray, file: IO[bytes]) -> None:
    def part(name: str) -> np.ndarray:
        values = to_numpy(take(table.arrow[name], rows))
        return values.astype(str) if values.dtype == object else values

    arrays: dict[str, Any] = {
        "X": np.array([table.column(n)[rows] for n in table.features], float).T
    }
    arrays |= {"y": part("label")} if table.has_labels else {}
    np.savez(file, **arrays, id=part("id"), features=table.features)


FORMATS = {"txt": write_txt, "csv": write_csv, "npz": write_npz}


def _write_lines(columns: list[np.ndarray], rows: np.ndarray, file: IO[bytes]) -> None:
    """Comma-separated lines. Neighbouring columns of one type are formatted together."""
    runs = [list(run) for _, run in groupby(columns, key=lambda column: column.dtype)]
    size = max(_CELLS_AT_ONCE // len(columns), 1)

    def lines(start: int) -> memoryview:
        part = rows[start : start + size]
        span = slice(part[0], part[-1] + 1)
        text, ends = np.zeros(0, np.uint8), np.zeros(len(part) + 1, np.int64)
        for run in runs:
            block = np.array([column[span] for column in run])
            if len(part) < block.shape[1]:
                block = block.take(part - part[0], axis=1)
            places, words = _words(block)
            offsets = offsets_of(words)
            letters = np.concatenate([letters_of(words), np.zeros(_SLACK, np.uint8)])
            room = len(text) + _SLACK + places.size
            room += 3 * places.size if places.dtype == np.uint8 else offsets[-1]
            before, text, starts = text, np.empty(room, np.uint8), ends.copy()
            last = ord("\n" if run is runs[-1] else ",")
            _JOIN(before, starts, places, offsets, letters, last, text, ends)
            text = text[: ends[-1]]
        return text.data

    file.writelines(in_order(lines, range(0, len(rows), size)))


def _words(block: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """Each cell's place in a list of texts, and that list. A float reads back exactly."""
    if block.dtype == np.uint8:
        return block, from_list([str(number) for number in range(256)])
    places = np.arange(block.size, dtype=np.int32).reshape(block.shape)
    if block.dtype == object:
        return places, from_list([_spreadsheet_text(str(cell)) for cell in block.flat])
    numbers = block.astype(np.float64 if block.dtype.kind == "f" else np.int64).ravel()
    words = from_numpy(numbers).cast(pa.string())
    # Arrow gives whole numbers of more than ten digits an exponent.
    sizes = np.abs(numbers)
    if (long := (sizes >= 1e10) & (sizes < 1e18)).any():
        long &= numbers == np.rint(numbers)
        wholes = from_numpy(numbers[long].astype(np.int64)).cast(pa.string())
        words = pc.replace_with_mask(words, from_numpy(long), wholes)
    return places, words


def _spreadsheet_text(text: str) -> str:
    return _quoted(inert(text))


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",\r\n]', text) else text
