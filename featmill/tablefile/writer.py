"""Writing a table, a row group at a time. Equal arguments give equal bytes."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featmill import atomic
from featmill.arrow import Columns, from_numpy
from featmill.tablefile import FORMAT, METADATA_KEY
from featmill.tablefile.seal import BLANK, hash_at, seal

# These grow with the rows or with a fitted matrix, and readers refuse a large footer.
_APPENDED = ("fitted", "duplicates", "skipped", "removed")
_MOST_FOOTER_TEXT = 16 << 20  # any other entry that is longer is appended too

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 1 << 22  # that the encodings are chosen by
GROUP_ROWS = 65_536
_GROUP_BYTES = 24 << 20
_CHUNK_BYTES = 1000  # that Arrow holds for each column of each group, until the footer is written

ColumnsAt = Callable[[slice], Columns]  # every column, Arrow's or NumPy's, of some rows


def write_table(path: Path, rows: int, columns_at: ColumnsAt, info: Mapping[str, Any]) -> str:
    """Make `path` hold the table, and give its hash. A file that already does is left alone."""
    hashed = ""

    def fill(file: IO[bytes]) -> None:
        nonlocal hashed
        _write(file, rows, columns_at, info)
        hashed = seal(file)

    atomic.write(path, fill, durable=True, unless=lambda: hash_at(path) == hashed)
    return hashed


def _write(file: IO[bytes], rows: int, columns_at: ColumnsAt, info: Mapping[str, Any]) -> None:
    sample = columns_at(slice(0, min(rows, _SAMPLE_ROWS, _SAMPLE_CELLS // len(info["features"]))))
    first, size, sink = _as_arrow(sample), _group_rows(rows, sample), pa.PythonFile(file, "w")
    settings = {"write_statistics": False, "store_schema": False, **_encodings(sample)}
    with pq.ParquetWriter(sink, first.schema, **settings) as writer:
        for start in range(0, rows, size):
            span = slice(start, min(start + size, rows))
            writer.write_table(first if len(first) == rows else _as_arrow(columns_at(span)))
        footer, appendix = {"format": FORMAT}, {}
        for key, value in info.items():
            text = json.dumps(value).encode()
            if key in _APPENDED or len(text) > _MOST_FOOTER_TEXT:
                appendix[key] = [sink.tell(), len(text)]
                sink.write(text)
            else:
                footer[key] = value
        metadata = footer | {"appendix": appendix, "featmill_hash": BLANK}
        writer.add_key_value_metadata({METADATA_KEY: json.dumps(metadata)})


def _as_arrow(columns: Columns) -> pa.Table:
    arrays = [from_numpy(c) if isinstance(c, np.ndarray) else c for c in columns.values()]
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
        if kind == "u1":
            deltas[name], compression[name] = "DELTA_BINARY_PACKED", "none"
        elif kind is not None and len(set(column.tolist())) > 0.9 * len(column):
            compression[name] = "none"
        else:
            compression[name] = "snappy"
            if name != "id":
                dictionary.append(name)
    return {"use_dictionary": dictionary, "column_encoding": deltas, "compression": compression}
