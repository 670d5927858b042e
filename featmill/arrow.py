"""Arrow columns from and to Python and NumPy.

`pyarrow.array` and `Array.to_numpy` would do, but they import pandas, which takes longer than a
small build.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

Fields = dict[str, pa.Array]  # descriptive columns, by name
Columns = dict[str, Any]  # of features: NumPy's of numbers, or Arrow's of text to be encoded
Coded = tuple[np.ndarray, list[Any]]  # what `codes` gives

_WORTH_PANDAS = 100_000  # rows
_DTYPES = {bool: "?", int: "i8", float: "f8", datetime: "M8[ms]"}


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [_bits(valid), pa.py_buffer(np.ascontiguousarray(data).view(np.uint8))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_list(values: Sequence[Any]) -> pa.Array:
    """A typed column, with None as null. Values of mixed types become text."""
    kinds = set(map(type, values))
    valid = np.array([value is not None for value in values]) if type(None) in kinds else None
    kinds.discard(type(None))
    if any(issubclass(kind, np.generic) for kind in kinds):
        return from_list([v.item() if isinstance(v, np.generic) else v for v in values])
    if kinds == {int, float}:
        kinds = {float}
    if len(kinds) == 1 and (dtype := _DTYPES.get(next(iter(kinds)))):
        filled = values if valid is None else [0 if value is None else value for value in values]
        return from_numpy(np.array(filled, dtype), valid)
    if valid is not None or kinds != {str}:
        values = ["" if value is None else str(value) for value in values]
    joined = "".join(values)
    if joined.isascii():
        data, lengths = joined.encode(), map(len, values)
    else:
        encoded = [value.encode(errors="backslashreplace") for value in values]
        data, lengths = b"".join(encoded), map(len, encoded)
    offsets = np.zeros(len(values) + 1, np.int32)
    np.cumsum(np.fromiter(lengths, np.int32, len(values)), out=offsets[1:])
    buffers = [_bits(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Numbers as they are, null as NaN; anything else as objects, null as None."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_boolean(column.type) and not column.null_count:
        return to_numpy(column.cast(pa.uint8())).view(bool)
    if not is_numeric(column):
        if len(column) > _WORTH_PANDAS and pa.types.is_string(column.type):
            return column.to_numpy(zero_copy_only=False)
        encoded = column.dictionary_encode(null_encoding="encode")
        return np.array(encoded.dictionary.to_pylist(), object)[_numbers(encoded.indices)]
    if column.null_count:
        return np.where(to_numpy(column.is_null()), np.nan, _numbers(column))
    return _numbers(column)


def codes(column: pa.Array) -> Coded:
    """Each row's place among the distinct values (-1 for null), and those values, sorted."""
    encoded = column.dictionary_encode()
    values = encoded.dictionary.to_pylist()
    order = sorted(range(len(values)), key=values.__getitem__)
    places = np.full(len(values) + 1, -1)
    places[order] = np.arange(len(values))
    indices = _numbers(encoded.indices)
    if column.null_count:
        indices = np.where(to_numpy(column.is_null()), -1, indices)
    return places[indices], [values[index] for index in order]


def take(column: Any, rows: np.ndarray) -> Any:
    """These rows of an Arrow or NumPy column."""
    return column[rows] if isinstance(column, np.ndarray) else column.take(from_numpy(rows))


def own_buffer(data: bytes | memoryview) -> pa.Buffer:
    """A copy for Arrow's threads. One that lets go of Python's memory late aborts the exit."""
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return buffer


def letters_of(column: pa.Array) -> np.ndarray:
    """The bytes of a text column's cells, end to end."""
    return np.frombuffer(column.buffers()[2] or b"", np.uint8)


def offsets_of(column: pa.Array) -> np.ndarray:
    """Where each cell starts in `letters_of`, and where the last one ends."""
    return np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)


def is_numeric(column: pa.Array) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def _numbers(column: pa.Array) -> np.ndarray:
    signed = "i" if pa.types.is_signed_integer(column.type) else "u"
    dtype = np.dtype(
        f"{'f' if pa.types.is_floating(column.type) else signed}{column.type.byte_width}"
    )
    data = column.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(column), column.offset * dtype.itemsize)


def _bits(valid: np.ndarray | None) -> pa.Buffer | None:
    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
