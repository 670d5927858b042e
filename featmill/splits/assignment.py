"""Assigning whole units to splits and folds, stratified by class; and seeded subsets."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from featmill.arrow import codes
from featmill.errors import FeatmillError
from featmill.messages import counted
from featmill.splits.units import units_of


def assign_rows(
    rows: np.ndarray,
    groups: Mapping[str, pa.Array],
    duplicates: list[list[int]],
    labels: pa.Array | None,
    shares: Sequence[float],
    seed: int,
    advice: str,
) -> np.ndarray:
    """The split or fold of each of `rows`. A group's rows stay together, and so do duplicates."""
    units = units_of(rows, groups, duplicates)
    if (found := int(np.count_nonzero(np.bincount(units)))) < len(shares):
        tied = " or ".join([*(f"one {name}" for name in groups), "identical content"])
        raise FeatmillError(
            f"Too few units for {len(shares)} parts: {counted(len(rows), 'row')} in "
            f"{counted(found, 'unit')}, since rows of {tied} stay together. {advice}."
        )
    classes = np.zeros(len(rows), int) if labels is None else codes(labels)[0][rows]
    return assign(units, classes, shares, seed)


def assign(
    units: np.ndarray, classes: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Each row's place in `shares`: whole units, in these shares of the rows, stratified by class.

    There must be a unit for each share. A class with that many units reaches every one.
    """
    sizes = np.bincount(units)
    borders = np.cumsum(shares)[:-1] / np.sum(shares)
    places = np.zeros(len(sizes), np.min_scalar_type(len(shares)))
    owed = np.zeros(len(borders))  # rounding is carried on, or each class would round the same way
    for stratum in _strata(units, np.flatnonzero(sizes), classes, len(shares), seed):
        cuts, shortfall = _cuts(sizes[stratum], borders, owed)
        owed += shortfall
        for place, members in enumerate(np.split(stratum, cuts)):
            places[members] = place
    return places[units].astype(np.int64)


def _strata(
    units: np.ndarray, distinct: np.ndarray, classes: np.ndarray, least: int, seed: int
) -> list[np.ndarray]:
    """The `distinct` units of each class, shuffled. Classes of fewer than `least` share one."""
    strata = classes.astype(np.min_scalar_type(-2 - classes.max()))  # small integers sort fastest
    if len(distinct) < len(units):
        strata[units[classes[units] != classes]] = -1  # units of several classes form one stratum
    shuffled = np.random.RandomState(seed).permutation(distinct)
    shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
    starts, lengths = _runs(strata[shuffled])
    common = lengths >= least
    found = [shuffled[s : s + n] for s, n in zip(starts[common], lengths[common], strict=True)]
    if not common.all():  # one of each rare class comes first, so that training sees them all
        rare = np.random.RandomState(seed).permutation(np.flatnonzero(np.repeat(~common, lengths)))
        rank = rare - np.repeat(starts, lengths)[rare]
        found.append(shuffled[rare[np.argsort(rank, kind="stable")]])
    return found


def _cuts(
    sizes: np.ndarray, borders: np.ndarray, owed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where to cut a line of units of these sizes, and by how many rows each cut falls short."""
    ends = np.concatenate([[0], np.cumsum(sizes)])
    exact = borders * ends[-1]
    half_unit = 0.499 * ends[-1] / len(sizes)
    middles = (ends[1:] + ends[:-1]) / 2
    cuts = np.searchsorted(middles, exact + owed.clip(-half_unit, half_unit), side="right")
    if len(sizes) > len(borders):  # there are units enough to leave one between any two cuts
        before = np.arange(len(cuts))
        cuts = np.maximum.accumulate((cuts - before).clip(1, len(sizes) - len(cuts))) + before
    return np.sort(cuts), exact - ends[cuts]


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
