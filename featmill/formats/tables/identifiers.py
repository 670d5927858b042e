"""Columns that tell rows apart and measure nothing. As features, they leak a file's order."""

import re
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from featmill.arrow import to_numpy
from featmill.formats.tables.cells import Cells

_WORDS = {"id", "uid", "uuid", "guid"}
_NUMBERINGS = {"index", "idx", "row", "rownumber", "rownum", "rowno", "sno", "serialno", "level0"}
_ENDING_IN_ID = re.compile(r"(acid|humid|lipid|solid|fluid|liquid|valid|paid|grid|roid|covid)$")
_LEAST_ROWS = 21  # that make a run of whole numbers a numbering
_NEARLY_ALL = 0.9  # so that a few rows may have been deleted or repeated


def is_identifier(cells: Cells, name: str) -> bool:
    return is_id(cells, name) or is_numbering(cells, name) or has_codes(cells, name)


def is_id(cells: Cells, name: str) -> bool:
    """`user_id` or `PassengerId`; `userid` or `Sample No` if its whole numbers seldom repeat."""
    words = _words(cells.title(name))
    if _WORDS.intersection(words[:1] + words[-1:]):
        return True
    last = "".join(words[-1:])
    is_glued = last.endswith("id") and len(last) > 3 and not _ENDING_IN_ID.search(last)
    if not (is_glued or (words[1:] and last in ("no", "nr"))):
        return False
    values = cells.numbers(name).values
    return not (values % 1).any() and len(np.unique(values)) >= _NEARLY_ALL * len(values)


def is_numbering(cells: Cells, name: str) -> bool:
    """Whether it is named as the rows' numbers, or steps by one down each file."""
    if "".join(_words(cells.title(name))) in _NUMBERINGS:
        return True
    if max(cells.counts) < _LEAST_ROWS:
        return False
    values = cells.numbers(name).values
    few = list(pairwise(values[: min(cells.counts[0], 8)].tolist()))  # which settle most columns
    if any(a < b for a, b in few) and any(a > b for a, b in few):
        return False
    files = np.split(values, np.cumsum(cells.counts)[:-1])
    longest = max(files, key=len)
    return _steps_by_one([longest[:1000]]) and _steps_by_one(files)


def _steps_by_one(files: list[np.ndarray]) -> bool:
    """And never turns back, as the hours of a time series do."""
    steps = np.concatenate([np.diff(values) for values in files])
    if (steps > 0).any() == (steps < 0).any() or any((each % 1 > 0).any() for each in files):
        return False
    return bool(np.mean(np.abs(steps) == 1) >= _NEARLY_ALL)


def _words(title: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", title)]


def has_codes(cells: Cells, name: str) -> bool:
    """Whether more cells mix letters and digits than slips of the hand would explain."""
    if cells.numbers(name).words < (least := max(3, sum(cells.counts) / 20)):
        return False
    mixed = pc.match_substring_regex(cells.text(name).drop_null(), r"\pL.*\d|\d.*\pL")
    return int(np.count_nonzero(to_numpy(mixed))) >= least
