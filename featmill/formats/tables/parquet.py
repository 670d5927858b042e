"""Parquet, with each value spelt as pandas would write it into a CSV."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from featmill.arrow import from_list, from_numpy, own_buffer, to_numpy
from featmill.errors import BadFile
from featmill.formats.tables.edited import descriptive_columns, was_built
from featmill.formats.tables.sheet import Sheet, check_size, trimmed, typed_sheet
from featmill.messages import listed
from featmill.parallel import as_finished

_NESTED = "lists, records and bytes are not read; give each of their values a column of its own"

Column = tuple[str, pa.Array]


def read_parquet(data: bytes) -> Sheet:
    try:
        table, unread = _read(own_buffer(data))
        named = _as_in_pandas(table)
        if unread and was_built(named):  # those may be its features, which no field can replace
            raise BadFile(f"a featmill table with the column {unread[0]}: {_NESTED}")
        fields = descriptive_columns(named, table.schema.metadata or {})
        if fields is not None:  # features stay exactly what they were
            named = [(n, c.cast(pa.float64()) if c.type == pa.float32() else c) for n, c in named]
        texts = dict(as_finished(lambda at: (at, _text(named[at][1])), range(len(named))))
    except (pa.ArrowException, OSError, UnicodeError):
        raise BadFile("a Parquet table that is cut short or damaged") from None
    columns = [texts[place] for place in range(len(named))]
    remarks = [f"left out {listed(unread)}: {_NESTED}"] if unread else []
    stored = [
        place
        for place, (_, c) in enumerate(named)
        if pa.types.is_primitive(c.type) or pa.types.is_decimal(c.type)
    ]
    return typed_sheet(
        [name for name, _ in named], columns, 1, stored, remarks=remarks, fields=fields
    )


def _read(buffer: pa.Buffer) -> tuple[pa.Table, list[str]]:
    """The columns of single values, and the names of the others."""
    metadata = pq.read_metadata(pa.BufferReader(buffer))
    schema = metadata.schema.to_arrow_schema()
    unread = [each.name for each in schema if pa.types.is_nested(_stored(each.type))]
    names = list(dict.fromkeys(name for name in schema.names if name not in unread))
    flat = set(names)
    leaves = [n for n in range(metadata.num_columns) if metadata.schema.column(n).path in flat]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    # Not by column: Arrow ends the process if it is asked about a damaged one.
    stored = sum(group.total_byte_size for group in groups)
    check_size(metadata.num_rows, len(leaves), 8)
    check_size(metadata.num_rows, len(leaves), 0, stored)
    # As dictionaries, so that a long text that is repeated is measured before it is expanded.
    file = pq.ParquetFile(pa.BufferReader(buffer), metadata=metadata, read_dictionary=leaves)
    table = file.read(names)
    check_size(len(table), len(leaves), 8, sum(map(_expanded_bytes, table.columns)))
    readable = list(map(_is_readable, table.columns))
    unread += [name for name, is_so in zip(table.column_names, readable, strict=True) if not is_so]
    if not any(readable):
        raise BadFile(f"it has only {listed(unread)}: {_NESTED}" if unread else "it has no columns")
    return table.select(np.flatnonzero(readable).tolist()), list(dict.fromkeys(unread))


def _stored(kind: pa.DataType) -> pa.DataType:
    return getattr(kind, "storage_type", kind)


def _expanded_bytes(column: pa.ChunkedArray) -> int:
    with suppress(pa.ArrowNotImplementedError, AttributeError):  # it holds no text
        lengths = (pc.binary_length(c.dictionary).take(c.indices) for c in column.chunks)
        return sum(pc.sum(each).as_py() or 0 for each in lengths)
    return 0


def _is_readable(column: pa.ChunkedArray) -> bool:
    """Some writers store text as bytes."""
    if "binary" in str(column.type):
        try:
            column.cast(pa.string())
        except pa.ArrowInvalid:
            return False
    return not pa.types.is_nested(column.type)


def _as_in_pandas(table: pa.Table) -> list[Column]:
    """It stores its index last, or only the index's range, and a period as a count."""
    named = [
        (
            name,
            (c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c).combine_chunks(),
        )
        for name, c in zip(table.column_names, table.columns, strict=True)
    ]
    index: list[Any] = []
    with suppress(LookupError, TypeError, ValueError):
        said = json.loads(table.schema.metadata[b"pandas"])
        index = list(said["index_columns"])
        kinds = {each["field_name"]: str(each["numpy_type"]) for each in said["columns"]}
        named = [(name, _periods(c, kinds.get(name, ""))) for name, c in named]
        if (counted := index[0])["name"] is not None:
            steps = range(counted["start"], counted["stop"], counted["step"])
            if len(steps) == len(table):
                return [(str(counted["name"]), from_numpy(np.array(steps))), *named]
    named.sort(key=lambda column: column[0] not in index)
    return [("" if name.startswith("__index_level_") else name, c) for name, c in named]


def _periods(column: pa.Array, kind: str) -> pa.Array:
    if not kind.startswith("period["):
        return column
    import pandas as pd

    counts = getattr(column, "storage", column).fill_null(pd.NaT.value).to_numpy()
    periods = pd.PeriodIndex.from_ordinals(counts, freq=kind[len("period[") : -1])
    return from_list([None if each is pd.NaT else str(each) for each in periods])


def _text(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_boolean(kind):
        text = pc.ascii_capitalize(column.cast(pa.string()))
    elif pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        text = _moments(column.cast(pa.string()))
    elif pa.types.is_duration(kind):
        spelt = pa.array(column.to_pandas().astype(str), pa.string())
        text = pc.if_else(column.is_valid(), spelt, None)
    elif isinstance(kind, pa.BaseExtensionType):
        text = from_list([None if each is None else str(each) for each in column.to_pylist()])
    else:
        text = column.cast(pa.string())
    if pa.types.is_floating(kind) and np.isnan(values := to_numpy(column)).any():
        text = text.take(from_numpy(np.arange(len(text)), ~np.isnan(values)))
    text.validate(full=not pa.types.is_primitive(kind))
    return trimmed(pc.coalesce(text, from_list([""])[0]) if text.null_count else text)


def _moments(text: pa.Array) -> pa.Array:
    """Without the last digits, or the time of day, if they are zero in every row."""
    text = pc.replace_substring_regex(text, r"Z$", "+0000")
    text = pc.replace_substring_regex(text, r"([-+]\d\d)(\d\d)$", r"\1:\2")
    for zeros in (r"(\.\d{6})000", r"(\.\d{3})000", r"()\.000"):
        text = _without(text, zeros + r"($|[-+])", r"\1\2")
    return _without(text, " 00:00:00$", "")


def _without(text: pa.Array, pattern: str, rest: str) -> pa.Array:
    is_in_all = pc.all(pc.match_substring_regex(text, pattern)).as_py()
    return pc.replace_substring_regex(text, pattern, rest) if is_in_all else text
