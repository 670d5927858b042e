"""Assigning whole units to splits and folds, stratified by class; and seeded subsets.

Within a class, the units stand in the order of their shuffled keys, and that line is cut at the
shares. So a new unit shifts each cut by one place at most, and touches no other class.
"""

from collections.abc import Sequence

import numpy as np

from featmill.splits.keys import shuffled


def assign(
    units: np.ndarray,
    keys: np.ndarray,
    classes: np.ndarray,
    shares: Sequence[float],
    seed: int,
    kept: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's place in `shares`. A unit is the position of its first row, and of its key.

    There must be a unit for each share, and a class with that many units reaches every one. Rows
    whose `kept` is not -1 have that place, and draw the rest of their unit with them.
    """
    sizes, wanted = np.bincount(units), np.divide(shares, np.sum(shares))
    places = np.full(len(sizes), len(shares))
    if kept is not None:
        np.minimum.at(places, units[kept >= 0], kept[kept >= 0])
    for line in _lines(units, shuffled(keys, seed), classes, sum(map(bool, shares))):
        is_new = places[line] == len(shares)
        if is_new.all():
            places[line] = _cut(sizes[line], wanted, fill_each=True)
        elif is_new.any():
            old, new = line[~is_new], line[is_new]
            lacking = wanted * sizes[line].sum() - np.bincount(places[old], sizes[old], len(shares))
            places[new] = _cut(sizes[new], lacking.clip(min=0), fill_each=False)
    return places[units] if kept is None else np.where(kept >= 0, kept, places[units])


def assign_folds(units: np.ndarray, classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Each class starts at another one, or all would fill the same ones more."""
    sizes, order = np.bincount(units), shuffled(np.arange(len(units)), seed)
    folds = np.zeros(len(sizes), np.int64)
    for number, line in enumerate(_lines(units, order, classes, count)):
        folds[line] = (_cut(sizes[line], np.ones(count), fill_each=True) + number) % count
    return folds[units]


def sample(classes: np.ndarray, count: int, keys: np.ndarray, seed: int) -> np.ndarray:
    """The positions of `count` rows: one of each class, then each class in its proportion."""
    line = _in_order(shuffled(keys, seed))
    ranks, lengths = ranks_in(classes[line])
    turns = np.where(ranks, (ranks + 0.5) / lengths, 0)
    return np.sort(line[np.argsort(turns, kind="stable")[:count]])


def _lines(
    units: np.ndarray, order: np.ndarray, classes: np.ndarray, least: int
) -> list[np.ndarray]:
    """Each class's units, in `order`.

    Units of several classes form one more class. Classes of fewer than `least` units share a line,
    in which one of each comes first, so that training sees them all.
    """
    strata = (classes + 1).astype(np.min_scalar_type(classes.max() + 1))  # small ones sort fastest
    strata[units[strata[units] != strata]] = 0
    line = np.flatnonzero(np.bincount(units))
    line = line[_in_order(order[line])]
    lengths = np.bincount(strata := strata[line])
    lines = np.split(line[np.argsort(strata, kind="stable")], np.cumsum(lengths[lengths > 0]))
    is_rare = (lengths < least)[strata]
    rare = line[is_rare][np.argsort(ranks_in(strata[is_rare])[0], kind="stable")]
    return [each for each in lines if len(each) >= least] + ([rare] if len(rare) else [])


def _in_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of uint64. Sorting with the positions in the low bits is far quicker."""
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = np.sort(keys & ~low | np.arange(len(keys), dtype=np.uint64))
    order = (packed & low).view(np.int64)
    is_tied = np.zeros(len(keys), bool)
    is_tied[1:] = packed[1:] ^ packed[:-1] <= low
    is_tied[:-1] |= is_tied[1:]
    order[is_tied] = (tied := order[is_tied])[np.argsort(keys[tied], kind="stable")]
    return order


def _cut(sizes: np.ndarray, shares: np.ndarray, fill_each: bool) -> np.ndarray:
    """For each unit in a line of these sizes, the share in which its middle lies."""
    used = np.flatnonzero(shares)
    middles = np.cumsum(sizes) - sizes / 2
    borders = np.cumsum(shares[used])[:-1] / shares.sum() * sizes.sum()
    cuts = np.searchsorted(middles, borders.round(6), side="right")
    if fill_each and len(sizes) >= len(used):  # leave a unit between any two cuts
        before = np.arange(len(cuts))
        cuts = np.maximum.accumulate((cuts - before).clip(1, len(sizes) - len(cuts))) + before
    return used.repeat(np.diff(cuts, prepend=0, append=len(sizes)))


def ranks_in(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each entry, how many of its class come before it, and how many there are."""
    order = np.argsort(classes, kind="stable")
    starts = np.concatenate([[0], np.flatnonzero(np.diff(classes[order])) + 1])
    lengths = np.diff(starts, append=len(order))
    ranks, sizes = np.empty((2, len(order)), np.int64)
    ranks[order], sizes[order] = (
        np.arange(len(order)) - starts.repeat(lengths),
        lengths.repeat(lengths),
    )
    return ranks, sizes
