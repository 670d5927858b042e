"""What makes a score on a split better or less sure than it looks."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featmill.arrow import Coded, Fields, take
from featmill.messages import counted, listed
from featmill.splits.units import crossing, group_codes, in_several_splits, repeated

_MANY = 0.05  # of the held-out rows


class Sides(NamedTuple):
    ids: pa.Array
    splits: np.ndarray
    duplicates: list[list[int]]
    groups: Fields  # the speaker's among them, even if the split ignores it
    speaker: str | None
    classes: Coded | None


def caveats_of(sides: Sides) -> list[str]:
    ids, splits, duplicates, groups, speaker, classes = sides
    found = []
    for name, column in groups.items():
        shared, count = in_several_splits(column, splits)
        if shared:
            noun, new = ("speaker", "speakers") if name == speaker else (f"{name} value", "ones")
            which = f"{name} {listed(shared)}" if name == speaker else listed(shared)
            found.append(
                f"In more than one split: {len(shared):,} of {counted(count, noun)} ({which}). "
                f"Scores are higher than they would be on new {new}."
            )
    if across := crossing(duplicates, splits):
        example = " = ".join(take(ids, np.array(across[0][:3])).to_pylist())
        sets = counted(len(across), "set")
        found.append(f"Duplicates: {sets} of identical rows in more than one split ({example}).")
    if classes is not None and (unseen := _absent(classes, splits == 0)):
        found.append(f"Never predicted, since no training row has the class: {listed(unseen)}.")
    if speaker and (splits == 2).any():
        testing = group_codes(groups[speaker])[0][splits == 2]
        if testing.min() >= 0 and (count := int(np.count_nonzero(np.bincount(testing)))) <= 2:
            found.append(
                f"The testing rows are those of only {counted(count, 'speaker')}, so their score "
                "depends much on who that is. `knn --cv N` scores more of them."
            )
    return found


def equal_features(sums: np.ndarray, splits: np.ndarray, duplicates: list[list[int]]) -> list[str]:
    """`sums` is equal for rows whose features are. Duplicates have a caveat of their own."""
    if not (held_out := int(np.count_nonzero(splits))):
        return []
    if not len(rows := repeated(sums)):
        return []
    named = [row for each in crossing(duplicates, splits) for row in each]
    suspects = np.setdiff1d(rows[splits[rows] > 0], np.array(named, np.int64))
    count = np.count_nonzero(np.isin(sums[suspects], sums[rows[splits[rows] == 0]]))
    if count < max(_MANY * held_out, 2):
        return []
    return [
        f"{count:,} of the {counted(held_out, 'held-out row')} have features equal to a training "
        "row's, so a model can look them up."
    ]


def _absent(classes: Coded, training: np.ndarray) -> list[object]:
    numbers, values = classes
    counts = np.bincount(numbers[training], minlength=len(values))
    return [values[number] for number in np.flatnonzero(counts == 0)] if training.any() else []
