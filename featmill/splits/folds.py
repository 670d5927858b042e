"""A source's own folds, from its field `fold`."""

import re

import numpy as np
import pyarrow as pa

from featmill.arrow import codes
from featmill.errors import UsageError
from featmill.messages import listed


def numbered_folds(column: pa.Array) -> tuple[np.ndarray, list[int]]:
    """Each row's place among the folds (-1 for null), and their numbers, rising.

    `fold10` is number 10. Folds whose names hold no number count from 0.
    """
    places, values = codes(column)
    found = [re.search(r"-?\d+" if isinstance(v, int) else r"\d+", str(v)) for v in values]
    numbers = [int(each[0]) for each in found if each] if all(found) else list(range(len(values)))
    rising = sorted(set(numbers))
    return np.append(np.searchsorted(rising, numbers), -1)[places], rising


def split_by_fold(column: pa.Array, fold: int) -> np.ndarray:
    """Each row's place in SPLITS: `fold` is testing, and the next is development if one is left."""
    places, numbers = numbered_folds(column)
    if fold not in numbers or len(numbers) < 2:
        raise UsageError(
            f"--fold {fold} leaves no rows to test or none to train on: the rows' folds are "
            f"{listed(numbers, 20)}."
        )
    splits = np.append(np.zeros(len(numbers), np.int64), -1)
    if len(numbers) > 2:
        splits[(numbers.index(fold) + 1) % len(numbers)] = 1
    splits[numbers.index(fold)] = 2
    return splits[places]
