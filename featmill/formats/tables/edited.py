"""A featmill table that another program has saved again: which of its columns are fields."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import own_buffer, to_numpy
from featmill.tablefile import ATTRIBUTES_KEY, METADATA_KEY

_FEATURE = re.compile(r"(mfcc|logmel|librosa|embed|brightness)_.+|(pixel|pc)_\d+")
_ID = r":\d+$|\.\w{2,5}$"
_ROW_OF_A_TABLE = r"(?i)\.(txt|[ct]sv|arff|xls[xmb]?|ods|parquet|pq)(\.\w+)?:\d+$"
_SPLIT = r"^(training|development|testing)$"


def was_built(columns: Sequence[tuple[str, pa.Array]]) -> bool:
    """Whether it begins with our `id` and `split`, after any index of pandas'."""
    first = [column for column in columns if column[0]][:2]
    if [name for name, _ in first] != ["id", "split"]:
        return False
    return _mostly(first[0][1], _ID) and _mostly(first[1][1], _SPLIT)


def said_of_itself(metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    """The names of its `fields`, its `groups` and its `speaker`, or nothing."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        said = json.loads(metadata[ATTRIBUTES_KEY.encode()])[METADATA_KEY]
        return {key: list(map(str, said.get(key, ()))) for key in ("fields", "groups", "speaker")}
    return {}


def grouping_of(content: Any) -> dict[str, list[str]]:
    """The same from a Parquet file's footer, for the columns that it still has."""
    import pyarrow.parquet as pq

    size = int.from_bytes(content[-8:-4], "little") + 8
    if ATTRIBUTES_KEY.encode() not in (footer := content[-size:]):
        return {}
    try:
        schema = pq.read_schema(pa.BufferReader(own_buffer(b"PAR1" + footer)))
    except (pa.ArrowException, OSError, ValueError):
        return {}
    said = said_of_itself(schema.metadata or {})
    return {key: [name for name in names if name in schema.names] for key, names in said.items()}


def descriptive_columns(
    columns: Sequence[tuple[str, pa.Array]], metadata: Mapping[bytes, bytes]
) -> list[int] | None:
    """Their places, or None if it never was one of featmill's tables, or nothing shows them."""
    names = [name for name, _ in columns]
    if said := said_of_itself(metadata):
        return [place for place, name in enumerate(names) if name in said["fields"]]
    if not was_built(columns):
        return None
    start = names.index("id")
    end = names.index("label") if "label" in names[start + 3 :] else len(names)
    if not _mostly(columns[start][1], _ROW_OF_A_TABLE):
        for place, (name, column) in enumerate(columns[:end]):
            if column.type == pa.float32() or _FEATURE.fullmatch(name):
                return list(range(place))
    first = _first_feature(columns[:end])
    return None if first is None else list(range(first))


def _mostly(column: pa.Array, pattern: str) -> bool:
    if "string" not in str(column.type):
        return False
    matches = pc.match_substring_regex(column[:1000].cast(pa.string()), pattern)
    return 2 * (pc.sum(matches).as_py() or 0) > len(matches)


def _first_feature(columns: Sequence[tuple[str, pa.Array]]) -> int | None:
    """Fields come before features, which are always floats or uint8."""
    may_be = [pa.types.is_floating(c.type) or c.type == pa.uint8() for _, c in columns]
    if not any(may_be):  # a CSV has no types
        return None
    first = end = len(may_be) - may_be[::-1].index(True)
    while may_be[first - 1]:
        first -= 1
    # pandas turns a field of whole numbers with gaps into floats, and no feature has gaps.
    while first < end - 1 and _is_whole_with_gaps(to_numpy(columns[first][1])):
        first += 1
    return first


def _is_whole_with_gaps(values: np.ndarray) -> bool:
    return bool(np.isnan(values).any() and not (values % 1 > 0).any())
