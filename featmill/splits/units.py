"""Units, the rows that must stay together, by their groups and their duplicates."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from featmill.arrow import codes, take
from featmill.splits.keys import text_keys
from featmill.splits.speakers import one_spelling


def group_codes(column: pa.Array) -> tuple[np.ndarray, list[str]]:
    """Each row's place among a group's values (-1 for null), and those, each in one spelling."""
    numbers, values = codes(column)
    places: dict[str, int] = {}
    merged = [places.setdefault(one_spelling(value), len(places)) for value in values]
    return np.array([*merged, -1])[numbers], list(places)


def units_of(
    rows: np.ndarray, groups: Iterable[pa.Array], duplicates: list[list[int]]
) -> np.ndarray:
    """The unit of each of `rows`, which are positions in the columns and in the duplicates."""
    keys = [group_codes(column)[0] for column in groups]
    if duplicates:
        members = [row for each in duplicates for row in each]
        key = np.full(max(rows.max(initial=0), max(members)) + 1, -1)
        key[members] = np.repeat(np.arange(len(duplicates)), list(map(len, duplicates)))
        keys.append(key)
    return link(len(rows), [key[rows] for key in keys])


def unit_keys(units: np.ndarray, own: np.ndarray, groups: Iterable[pa.Array]) -> np.ndarray:
    """At its first row, a unit's smallest key: of its groups' values, else of its rows' `own`."""
    none = np.iinfo(np.uint64).max
    by_group, by_row = np.full((2, len(units)), none, np.uint64)
    for column in groups:
        numbers, values = group_codes(column)
        np.minimum.at(by_group, units, np.append(text_keys(values), np.uint64(none))[numbers])
    np.minimum.at(by_row, units, own.astype(np.uint64, copy=False))
    return np.where(by_group == none, by_row, by_group)


def link(count: int, keys: Iterable[np.ndarray]) -> np.ndarray:
    """Each row's unit, as its first row. Rows that share any key are linked; -1 links nothing."""
    rows = np.arange(count)
    keys = [np.where(key < 0, key.max(initial=0) + 1 + rows, key) for key in keys]
    units, before = rows, rows[:0]
    while keys and not np.array_equal(units, before):
        before = units
        for key in keys:
            first = np.full(key.max(initial=0) + 1, count)
            np.minimum.at(first, key, units)
            units = first[key]
        units = units[units]
    return units


def repeated(content: np.ndarray) -> np.ndarray:
    """The rows whose content another row has too."""
    ordered = np.sort(content)
    again = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(again):
        return np.zeros(0, np.int64)
    return np.flatnonzero(np.take(again, again.searchsorted(content), mode="clip") == content)


def duplicate_sets(content: np.ndarray) -> list[list[int]]:
    """The sets of rows whose content is identical, in row order."""
    rows = repeated(content)
    sets: dict[int, list[int]] = {}
    for row, value in zip(rows.tolist(), content[rows].tolist(), strict=True):
        sets.setdefault(value, []).append(row)
    return list(sets.values())


def crossing(sets: list[list[int]], parts: np.ndarray) -> list[list[int]]:
    """Those of these sets of rows that lie in more than one part."""
    places = parts.tolist() if sets else []
    return [rows for rows in sets if len({places[row] for row in rows}) > 1]


def in_several_splits(column: pa.Array, splits: np.ndarray) -> tuple[list[Any], int]:
    """A group's values whose rows lie in more than one split, and how many values it has."""
    numbers, values = group_codes(column)
    seen = np.zeros((len(values) + 1, splits.max() + 1), bool)
    seen[numbers, splits] = True
    a_row = np.zeros(len(values) + 1, np.int64)
    a_row[numbers] = np.arange(len(numbers))
    return take(column, a_row[:-1][seen[:-1].sum(axis=1) > 1]).to_pylist(), len(values)
