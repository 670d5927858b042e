"""Writing a table, a row group at a time. Equal arguments give equal bytes."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featmill import atomic
from featmill.arrow import Columns, from_numpy
from featmill.frames import Frames, spans_of
from featmill.parallel import in_order
from featmill.tablefile import ATTRIBUTES_KEY, FORMAT, METADATA_KEY
from featmill.tablefile.seal import BLANK, hash_at, seal

# These grow with the rows or with a fitted matrix, and readers refuse a large footer.
_APPENDED = ("fitted", "duplicates", "skipped", "removed")
_MOST_FOOTER_TEXT = 16 << 20  # any other entry that is longer is appended too

_SAMPLE_ROWS = 128  # that the encodings are chosen by
GROUP_ROWS = 65_536
_GROUP_BYTES = 24 << 20
_FRAMES_GROUP_BYTES = 2 << 20  # small, so that shuffled batches can draw on many
_CHUNK_BYTES = 1000  # that Arrow holds for each column of each group, until the footer is written

ColumnsAt = Callable[[slice], Columns]  # every column, Arrow's or NumPy's, of some rows


def write_table(
    path: Path,
    rows: int,
    columns_at: ColumnsAt,
    info: Callable[[], Mapping[str, Any]],
    row_keys: bytes | None = None,
    row_bytes: np.ndarray | None = None,
) -> tuple[str, Any]:
    """Make `path` hold the table, unless it does. Gives its hash, and what `info` gave last.

    `row_bytes` is for a table with frames.
    """
    hashed = ""
    facts: dict[str, Any] = {}

    def fill(file: IO[bytes]) -> None:
        nonlocal hashed
        sink = pa.PythonFile(file, "w")
        with _rows_written(sink, rows, columns_at, row_bytes) as writer:
            facts.update(info())
            footer = _appended(sink, facts, row_keys) | {"featmill_hash": BLANK}
            attributes = json.dumps({METADATA_KEY: _for_edits(writer.schema.names, facts)})
            writer.add_key_value_metadata({ATTRIBUTES_KEY: attributes})
            writer.add_key_value_metadata({METADATA_KEY: json.dumps(footer)})
        hashed = seal(file)

    atomic.write(path, fill, durable=True, unless=lambda: hash_at(path) == hashed)
    return hashed, facts


@contextmanager
def _rows_written(
    sink: Any, rows: int, columns_at: ColumnsAt, row_bytes: np.ndarray | None
) -> Iterator[Any]:
    """The writer, between the last row group and the footer."""
    if row_bytes is None:
        size = _group_rows(rows, sample := columns_at(slice(0, min(rows, _SAMPLE_ROWS))))
        spans = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
    else:
        spans = list(spans_of(row_bytes, _FRAMES_GROUP_BYTES))
        sample = columns_at(spans[0])
    first = _as_arrow(sample)

    def group_at(span: slice) -> pa.Table:
        return first[span] if span.stop <= len(first) else _as_arrow(columns_at(span))

    # Only Arrow's own schema says that the frames have one size.
    settings: dict[str, Any] = {"write_statistics": False, "store_schema": row_bytes is not None}
    if row_bytes is not None:
        settings |= {"write_batch_size": 1 << 15, "data_page_size": 1 << 18}  # the quickest
    with pq.ParquetWriter(sink, first.schema, **settings, **_encodings(sample)) as writer:
        jobs = 1 if row_bytes is None else 2  # encoding frames is slow, so the next are fetched
        for group in in_order(group_at, spans, jobs):
            writer.write_table(group)
        yield writer


def _appended(sink: Any, info: Mapping[str, Any], row_keys: bytes | None) -> dict[str, Any]:
    """Write what belongs in the appendix, and give what is left for the footer."""

    def append(data: bytes) -> list[int]:
        start = sink.tell()
        sink.write(data)
        return [start, len(data)]

    footer: dict[str, Any] = {"format": FORMAT, "appendix": {}}
    for key, value in info.items():
        text = json.dumps(value).encode()
        if key in _APPENDED or len(text) > _MOST_FOOTER_TEXT:
            footer["appendix"][key] = append(text)
        else:
            footer[key] = value
    return footer if row_keys is None else footer | {"row_keys": append(row_keys)}


def _for_edits(names: list[str], info: Mapping[str, Any]) -> dict[str, Any]:
    """What `featmill build csv` needs of a table that pandas has saved again."""
    speaker = info.get("recipe", {}).get("speaker", "none")
    return {
        "fields": names[: names.index(info["features"][0])],
        "speaker": [] if speaker == "none" else [speaker],
        "groups": [name for name in info.get("groups", ()) if name not in (speaker, "fold")],
    }


def _as_arrow(columns: Columns) -> pa.Table:
    arrays = [
        from_numpy(c) if isinstance(c, np.ndarray) else c.to_arrow() if isinstance(c, Frames) else c
        for c in columns.values()
    ]
    return pa.Table.from_arrays(arrays, list(columns))


def _group_rows(rows: int, sample: Columns) -> int:
    """A wide table's groups grow: two copies of one and the footer together are then smallest."""
    row_bytes = sum(getattr(column, "itemsize", 8) for column in sample.values())
    best = math.sqrt(rows * row_bytes * len(sample) * _CHUNK_BYTES / 2)
    return min(math.ceil(max(best, _GROUP_BYTES) / row_bytes), GROUP_ROWS)


def _encodings(columns: Columns) -> dict[str, Any]:
    """For each column, what is quickest to write among the encodings that all readers know."""
    dictionary, deltas, compression = [], {}, {}
    for name, column in columns.items():
        kind = getattr(column, "dtype", None)
        if isinstance(column, Frames):
            compression[f"{name}.list.element.list.element"] = "none"
        elif kind == "u1":
            deltas[name], compression[name] = "DELTA_BINARY_PACKED", "none"
        elif len(column.unique() if kind is None else set(column.tolist())) > 0.9 * len(column):
            compression[name] = "none" if kind is not None else "snappy"
        else:
            dictionary.append(name)
            compression[name] = "snappy"
    return {"use_dictionary": dictionary, "column_encoding": deltas, "compression": compression}
