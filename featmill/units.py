"""Units, the rows that must stay together, and how they are dealt into splits and folds."""

from collections.abc import Iterable, Sequence

import numpy as np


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


def twins(content: np.ndarray) -> list[list[int]]:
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


def twin_key(count: int, sets: Sequence[Sequence[int]]) -> np.ndarray:
    """The key for `link` that keeps each of these sets together."""
    key = np.full(count, -1)
    rows = [row for each in sets for row in each]
    key[rows] = np.repeat(np.arange(len(sets)), np.array([len(each) for each in sets], int))
    return key


def deal(units: np.ndarray, classes: np.ndarray, shares: Sequence[float], seed: int) -> np.ndarray:
    """Each row's part: whole units, in these shares of the rows, stratified by class.

    There must be a unit for each part. A class with that many units reaches every part.
    """
    sizes = np.bincount(units)
    firsts = np.flatnonzero(sizes)
    strata = classes.astype(np.min_scalar_type(-2 - classes.max()))  # small integers sort fastest
    if len(firsts) < len(units):
        strata[units[classes[units] != classes]] = -1  # a unit of several classes
    shuffled = np.random.RandomState(seed).permutation(firsts)
    shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
    starts, lengths = _runs(strata[shuffled])
    common = lengths >= len(shares)
    groups = [shuffled[s : s + n] for s, n in zip(starts[common], lengths[common], strict=True)]
    if not common.all():  # dealt together, one of each class first, so that training sees them all
        rare = np.random.RandomState(seed).permutation(np.flatnonzero(np.repeat(~common, lengths)))
        rank = rare - np.repeat(starts, lengths)[rare]
        groups.append(shuffled[rare[np.argsort(rank, kind="stable")]])

    bounds = np.cumsum(shares)[:-1] / np.sum(shares)
    parts = np.zeros(len(sizes), np.min_scalar_type(len(shares)))
    owed = np.zeros(len(bounds))  # rounding is carried on, or each class would round the same way
    for group in groups:
        ends = np.concatenate([[0], np.cumsum(sizes[group])])
        half_unit = 0.499 * ends[-1] / len(group)
        wanted = bounds * ends[-1] + owed.clip(-half_unit, half_unit)
        cuts = np.searchsorted((ends[1:] + ends[:-1]) / 2, wanted, side="right")
        if len(group) >= len(shares):
            before = np.arange(len(cuts))
            cuts = np.maximum.accumulate((cuts - before).clip(1, len(group) - len(cuts))) + before
        owed += bounds * ends[-1] - ends[cuts]
        for part, members in enumerate(np.split(group, np.sort(cuts))):
            parts[members] = part
    return parts[units].astype(np.int64)


def sample(classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The positions of `count` rows: one of each class, then each class in its proportion."""
    shuffled = np.random.RandomState(seed).permutation(len(classes))
    order = np.argsort(classes[shuffled], kind="stable")
    starts, lengths = _runs(classes[shuffled][order])
    rank = np.arange(len(order)) - np.repeat(starts, lengths)
    turn = np.empty(len(order))
    turn[order] = np.where(rank, (rank + 0.5) / np.repeat(lengths, lengths), 0)
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:count]])


def _runs(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal values starts, and its length."""
    starts = np.concatenate([[0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1])
    return starts, np.diff(starts, append=len(ordered))
