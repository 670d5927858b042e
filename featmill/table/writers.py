"""The formats of an export. Each writes all the splits in one pass over the table."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import IO, Any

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
from featmill.frames import Frames, differ_in_length, side_by_side
from featmill.kernels.loader import Kernel
from featmill.messages import inert
from featmill.parallel import in_order
from featmill.splits.speakers import speaker_of
from featmill.table.arrays import row_shape
from featmill.tablefile.reader import TableFile

_JOIN = Kernel("featmill.table.lines_kernel", "join_cells")
_BYTES_AT_ONCE = 1 << 20  # of numbers, whose text is several times as long
_WORTH_THREADS = 1 << 20  # cells
_SLACK = 32  # bytes that the kernel may copy past a cell


Target = tuple[IO[bytes], np.ndarray]  # an open file, and the positions of the rows that go into it
Piece = tuple[int, list[Any], np.ndarray]  # a target's number, columns, and rows of these


def has_text_labels(table: TableFile) -> bool:
    return "label" in table.names and not is_numeric(table.column("label"))


def write_txt(table: TableFile, targets: Sequence[Target]) -> None:
    labels = None
    if has_text_labels(table):
        labels = codes(table.column("label"))[0]
    elif "label" in table.names:
        labels = to_numpy(table.column("label"))
    _write_lines(table, _pieces(table, table.info["features"], targets, labels), targets)


def write_key(table: TableFile, file: IO[bytes]) -> None:
    names = codes(table.column("label"))[1]
    file.write("".join(f"{n},{_quoted(str(name))}\n" for n, name in enumerate(names)).encode())


def write_csv(table: TableFile, targets: Sequence[Target]) -> None:
    names = [
        "id",
        *_grouping(table),
        *table.info["features"],
        *(["label"] if "label" in table.names else []),
    ]
    header = ["id", *_grouping(table), *table.flat_names, *({"label"} & {*table.names})]
    for file, _ in targets:
        file.write((",".join(map(_spreadsheet_text, header)) + "\n").encode())
    _write_lines(table, _pieces(table, names, targets), targets)


def columns_of_csv(table: TableFile) -> dict[str, Any]:
    """What a header cannot say, and `featmill build csv` needs in order to read the same table."""
    info, described = table.info, [*_grouping(table), *({"label"} & {*table.names})]
    speaker = speaker_of(info["recipe"], table.names)
    return {
        "groups": [name for name in info["groups"] if name not in (speaker, "fold")],
        "speaker": speaker,
        "text": [name for name in described if not is_numeric(table.column(name))],
        "features": len(table.flat_names),
        "has_classes": info["recipe"].get("task") != "regression",
    }


def write_npz(table: TableFile, targets: Sequence[Target]) -> None:
    """As `numpy.savez` would, which needs each array whole."""
    features = table.info["features"]
    first, *others = table.shapes.values()
    is_uneven = not others and differ_in_length(table.shapes)  # its rows then lie end to end
    lengths = np.zeros(0, np.int64)
    if is_uneven:
        lengths = np.concatenate([column.lengths for (column,) in table.chunks(features)])
    shape = first[1:] if is_uneven else row_shape(table, table.shapes)
    dtype = "<f4" if any(table.shapes.values()) else "<f8"
    with ExitStack() as stack:
        zips = [stack.enter_context(zipfile.ZipFile(file, "w")) for file, _ in targets]
        with ExitStack() as members:
            matrices = [members.enter_context(_member(each, "X")) for each in zips]
            for member, (_, rows) in zip(matrices, targets, strict=True):
                count = int(lengths[rows].sum()) if is_uneven else len(rows)
                header = {"descr": dtype, "fortran_order": False, "shape": (count, *shape)}
                np.lib.format.write_array_header_1_0(member, header)
            pieces = _pieces(table, features, targets)
            for number, cells in in_order(_matrix, pieces, _jobs(table)):
                matrices[number].write(cells)
        for archive, (_, rows) in zip(zips, targets, strict=True):
            described = {"y": "label", "id": "id"} if "label" in table.names else {"id": "id"}
            described |= {f"{n}_" if n in ("y", "features") else n: n for n in _grouping(table)}
            arrays = {key: to_numpy(take(table.column(n), rows)) for key, n in described.items()}
            arrays |= {"lengths": lengths[rows]} if is_uneven else {}
            for key, values in (arrays | {"features": np.array(features)}).items():
                with _member(archive, key) as member:
                    np.save(member, _texts(values) if values.dtype == object else values)


FORMATS = {"txt": write_txt, "csv": write_csv, "npz": write_npz}


def _grouping(table: TableFile) -> list[str]:
    """The fields that say which rows belong together."""
    speaker = speaker_of(table.info["recipe"], table.names)
    return sorted({*table.info["groups"], *([speaker] if speaker else [])})


def _texts(cells: np.ndarray) -> np.ndarray:
    return np.array(["" if cell is None else str(cell) for cell in cells.tolist()])


def _pieces(
    table: TableFile, names: list[str], targets: Sequence[Target], last: np.ndarray | None = None
) -> Iterator[Piece]:
    """Each target's rows in order, a few at a time. `last` is one more column."""
    start = 0
    for columns in table.chunks(names):
        stop = start + len(columns[0])
        columns += [] if last is None else [last[start:stop]]
        widths = (
            c.values.nbytes // len(c) if isinstance(c, Frames) else c.itemsize for c in columns
        )
        size = _BYTES_AT_ONCE // sum(widths) + 1
        for number, (_, rows) in enumerate(targets):
            own = rows[slice(*rows.searchsorted([start, stop]))] - start
            yield from ((number, columns, own[at : at + size]) for at in range(0, len(own), size))
        start = stop


def _jobs(table: TableFile) -> int | None:
    return None if max(len(table) * len(table.names), table.size // 8) > _WORTH_THREADS else 1


def _block(columns: Iterable[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """(columns, rows)."""
    block = np.array([column[rows[0] : rows[-1] + 1] for column in columns])
    return block.take(rows - rows[0], axis=1) if len(rows) < block.shape[1] else block


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    return archive.open(f"{name}.npy", "w", force_zip64=True)


def _matrix(piece: Piece) -> tuple[int, memoryview]:
    number, columns, rows = piece
    if not any(isinstance(column, Frames) for column in columns):
        return number, _block(columns, rows).T.astype("<f8", order="C").data
    own = [column[rows] for column in columns]
    return number, (side_by_side(own, "<f4") if own[1:] else own[0].values).data


def _write_lines(table: TableFile, pieces: Iterable[Piece], targets: Sequence[Target]) -> None:
    for number, text in in_order(_lines, pieces, _jobs(table)):
        targets[number][0].write(text)


def _lines(piece: Piece) -> tuple[int, memoryview]:
    """Comma-separated lines. Neighbouring columns of one type are formatted together."""
    number, columns, rows = piece
    if any(isinstance(column, Frames) for column in columns):
        columns, rows = [c[rows] for c in columns], np.arange(len(rows))
        flat = [
            c.stacked().reshape(len(c), -1).T if isinstance(c, Frames) else [c] for c in columns
        ]
        columns = [column for each in flat for column in each]
    runs = [list(run) for _, run in groupby(columns, key=lambda column: column.dtype)]
    text, ends = np.zeros(0, np.uint8), np.zeros(len(rows) + 1, np.int64)
    for run in runs:
        places, words = _words(_block(run, rows))
        offsets = offsets_of(words)
        letters = np.concatenate([letters_of(words), np.zeros(_SLACK, np.uint8)])
        room = len(text) + _SLACK + places.size
        room += 3 * places.size if places.dtype == np.uint8 else offsets[-1]
        before, text, starts = text, np.empty(room, np.uint8), ends.copy()
        last = ord("\n" if run is runs[-1] else ",")
        _JOIN(before, starts, places, offsets, letters, last, text, ends)
        text = text[: ends[-1]]
    return number, text.data


def _words(block: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """Each cell's place in a list of texts, and that list. A float reads back exactly."""
    if block.dtype == np.uint8:
        return block, from_list([str(number) for number in range(256)])
    places = np.arange(block.size, dtype=np.int32).reshape(block.shape)
    if block.dtype.kind not in "uif":
        return places, from_list(
            ["" if c is None else _spreadsheet_text(str(c)) for c in block.flat]
        )
    numbers = block.astype(np.float64 if block.dtype.kind == "f" else np.int64).ravel()
    words = from_numpy(numbers).cast(pa.string())
    # Arrow gives whole numbers of more than ten digits an exponent.
    sizes = np.abs(numbers)
    if (long := (sizes >= 1e10) & (sizes < 1e18)).any():
        long &= numbers == np.rint(numbers)
        wholes = from_numpy(numbers[long].astype(np.int64)).cast(pa.string())
        words = pc.replace_with_mask(words, from_numpy(long), wholes)
    if (gaps := np.isnan(sizes)).any():  # of a group's field
        words = pc.replace_with_mask(words, from_numpy(gaps), from_list([""] * gaps.sum()))
    return places, words


def _spreadsheet_text(text: str) -> str:
    return _quoted(inert(text))


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",\r\n]', text) else text
