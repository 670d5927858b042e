"""A source's own folds, from its field `fold`."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from featmill.arrow import codes
from featmill.errors import FeatmillError, UsageError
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


def checked_folds(column: pa.Array) -> tuple[np.ndarray, list[int]]:
    """The same, unless a name is unlike the others: a spreadsheet's `#DIV/0!` is not fold 0."""
    values = list(map(str, codes(column)[1]))
    forms = [re.sub(r"-?\d+(\.0$)?|[\s_]", "", value.casefold()) for value in values]
    if len(set(forms)) > 1 and any(re.search(r"\d", value) for value in values):
        usual = Counter(forms).most_common(1)[0][0]
        odd = [repr(value) for value, form in zip(values, forms, strict=True) if form != usual]
        raise FeatmillError(
            f"The field `fold` holds {listed(odd)}, unlike the other folds' names, such as "
            f"{values[forms.index(usual)]!r}. Correct that, or use --split random."
        )
    return numbered_folds(column)


def split_by_fold(column: pa.Array, fold: int) -> np.ndarray:
    """Each row's place in SPLITS: `fold` is testing, and the next is development if one is left."""
    places, numbers = checked_folds(column)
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
