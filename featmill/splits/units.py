"""Units, the rows that must stay together, by their groups and their duplicates."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from featmill.arrow import codes


def units_of(
    rows: np.ndarray, groups: Mapping[str, pa.Array], duplicates: list[list[int]]
) -> np.ndarray:
    """The unit of each of `rows`, which are positions in the columns and in the duplicates."""
    keys = [codes(column)[0] for column in groups.values()]
    if duplicates:
        members = [row for each in duplicates for row in each]
        key = np.full(max(rows.max(initial=0), max(members)) + 1, -1)
        key[members] = np.repeat(np.arange(len(duplicates)), list(map(len, duplicates)))
        keys.append(key)
    return link(len(rows), [key[rows] for key in keys])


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


def in_several_parts(key: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The values of `key` whose rows lie in more than one part. -1 is no value."""
    seen = np.zeros((key.max() + 2, parts.max() + 1), bool)
    seen[key, parts] = True
    return np.flatnonzero(seen[:-1].sum(axis=1) > 1)
