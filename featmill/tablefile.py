"""A table's bytes: plain Parquet, with featmill's metadata and a hash of the whole file."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xxhash import xxh3_128

from featmill.atomic import replace
from featmill.errors import FeatmillError, cause

FORMAT = 1
_KEY = "featmill"
_HASH = b'"featmill_hash": "'  # last in the metadata; JSON escapes these quotes in users' text
_BLANK = b"0" * 32


def encode(columns: Mapping[str, Any], info: Mapping[str, Any]) -> bytes:
    """The file that holds these Arrow or NumPy columns. Equal arguments give equal bytes."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    from featmill.arrow import from_numpy

    arrays = [from_numpy(c) if isinstance(c, np.ndarray) else c for c in columns.values()]
    table = pa.Table.from_arrays(arrays, list(columns))
    sink = io.BytesIO()
    with pq.ParquetWriter(
        sink, table.schema, write_statistics=False, store_schema=False, **_encodings(columns)
    ) as writer:
        writer.write_table(table)
        metadata = {"format": FORMAT, **info, "featmill_hash": _BLANK.decode()}
        writer.add_key_value_metadata({_KEY: json.dumps(metadata)})
    with sink.getbuffer() as data:
        footer = len(data) - _footer_size(bytes(data[-8:]))
        place = footer + bytes(data[footer:]).rindex(_HASH) + len(_HASH)
        data[place : place + len(_BLANK)] = _hash(data, place)
    return sink.getvalue()


def _encodings(columns: Mapping[str, Any]) -> dict[str, Any]:
    """For each column, what is quickest to write among the encodings that all readers know."""
    dictionary, deltas, compression = [], {}, {}
    for name, column in columns.items():
        kind = getattr(column, "dtype", None)
        if kind == "u1":
            deltas[name], compression[name] = "DELTA_BINARY_PACKED", "none"
        elif kind is not None and len(set(column[:1000].tolist())) > 900:
            compression[name] = "none"
        else:
            dictionary += [name] * (name != "id")
            compression[name] = "snappy"
    return {"use_dictionary": dictionary, "column_encoding": deltas, "compression": compression}


def read(path: Path) -> bytes:
    """A table's bytes, checked against their hash."""
    try:
        with open(path, "rb") as file:
            data = file.read() if is_ours(path) else file.read(4)
    except OSError as error:
        raise FeatmillError(f"Cannot read the table {path}: {cause(error)}.") from None
    if _HASH not in data[-_footer_size(data) :]:
        what = "is cut short, damaged, or not" if data[:4] == b"PAR1" else "is not"
        raise FeatmillError(
            f"{path} {what} a featmill table. Make one with `featmill build`; "
            "for a table of your own, save it as CSV and run `featmill build csv FILE.csv`."
        )
    place = data.rindex(_HASH) + len(_HASH)
    if data[place : place + len(_BLANK)] != _hash(memoryview(data), place):
        raise FeatmillError(f"{path} was edited or damaged after it was built. Build it again.")
    return data


def checked_hash(path: Path) -> str:
    return stated_hash(read(path))


def has_hash(path: Path, hashed: str) -> bool:
    try:
        return checked_hash(path) == hashed
    except FeatmillError:
        return False


def write(path: Path, rows: int, columns_at: Any, info: Mapping[str, Any]) -> str:
    save(path, data := encode(columns_at(slice(0, rows)), info))
    return stated_hash(data)


def copy(path: Path, target: Path, hashed: str) -> None:
    if not has_hash(target, hashed):
        save(target, read(path))


def stated_hash(data: bytes) -> str:
    place = data.rindex(_HASH) + len(_HASH)
    return data[place : place + len(_BLANK)].decode()


def open_parquet(data: bytes, path: Path) -> tuple[Any, dict[str, Any]]:
    """The `ParquetFile` and the metadata of bytes that `read` gave."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from featmill.arrow import own_buffer

    file = pq.ParquetFile(pa.BufferReader(own_buffer(data)))
    info = json.loads(file.metadata.metadata[_KEY.encode()])
    if info["format"] > FORMAT:
        raise FeatmillError(f"{path} was built by a later featmill. Upgrade featmill to open it.")
    del info["format"], info["featmill_hash"]
    return file, info


def is_ours(path: Path) -> bool:
    """Whether the file ends as a featmill table does, be it whole or damaged."""
    try:
        with open(path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 8, 0))
            file.seek(max(size - _footer_size(file.read()), 0))
            return _HASH in file.read()
    except OSError:
        return False


def check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not is_ours(path):
        raise FeatmillError(
            f"{path} exists and is not a featmill table, so it is not replaced. "
            "Move it, or choose another name."
        )


def save(path: Path, data: bytes) -> None:
    """Make `path` hold `data`, atomically. A file that already does is left alone."""
    if not (path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data):
        replace(path, data, durable=True)


def _footer_size(data: bytes) -> int:
    return int.from_bytes(data[-8:-4], "little") + 8 if data.endswith(b"PAR1") else 8


def _hash(data: memoryview, place: int) -> bytes:
    state = xxh3_128(data[:place])
    state.update(_BLANK)
    state.update(data[place + len(_BLANK) :])
    return state.hexdigest().encode()
