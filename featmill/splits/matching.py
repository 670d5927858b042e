"""The same rows in two tables."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import to_numpy
from featmill.splits.assignment import ranks_in
from featmill.splits.names import parts_of
from featmill.tablefile.reader import TableFile


class Placed(NamedTuple):
    """A table's rows, and where it has them."""

    ids: pa.Array
    keys: np.ndarray | None  # a table has them if its split was drawn
    splits: np.ndarray  # each row's place in SPLITS

    @classmethod
    def of(cls, table: TableFile) -> "Placed":
        keys = None if (stored := table.row_keys()) is None else np.frombuffer(stored, "<u8")
        return cls(table.column("id"), keys, parts_of(table.column("split")))


def matched(ids: pa.Array, keys: np.ndarray | None, other: Placed) -> np.ndarray:
    """Each row's position in `other`, or -1.

    Rows go by their ids, unless their keys show that these have changed: a file was renamed, or a
    line was put in above.
    """
    by_id = np.arange(len(ids))
    if not ids.equals(other.ids):
        by_id = np.nan_to_num(to_numpy(pc.index_in(ids, other.ids)), nan=-1).astype(np.int64)
    if keys is None or other.keys is None:
        return by_id
    places = np.where(other.keys[by_id] == keys, by_id, -1)
    free = np.ones(len(other.ids) + 1, bool)  # the last is -1's
    free[places] = free[-1] = False
    ours, theirs = np.flatnonzero(places < 0), np.flatnonzero(free)
    if len(ours) and len(theirs):
        _, here, there = np.intersect1d(_apart(keys[ours]), _apart(other.keys[theirs]), False, True)
        places[ours[here]], free[theirs[there]] = theirs[there], False
    return np.where((places < 0) & free[by_id], by_id, places)


def moved(places: np.ndarray, splits: np.ndarray, other: Placed) -> np.ndarray:
    """The rows that `other` has, at `places`, in another split."""
    return np.flatnonzero((places >= 0) & (other.splits[places] != splits))


def _apart(keys: np.ndarray) -> np.ndarray:
    """Equal keys, numbered, so that each finds one partner."""
    return keys + (ranks_in(keys)[0].astype(np.uint64) << np.uint64(40))
