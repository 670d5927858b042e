"""Columns that tell rows apart and measure nothing. As features, they leak a file's order."""

import re

import numpy as np
import pyarrow.compute as pc

from featmill.arrow import to_numpy
from featmill.formats.tables.cells import Cells

_WORDS = {"id", "uuid", "guid"}
_NAMES = {"index", "idx", "rowid", "row", "rownumber", "rownum", "rowno", "sno", "serialno"}
_LEAST_ROWS = 21  # that make a run of whole numbers a numbering


def is_named_as_id(title: str) -> bool:
    """`id`, `user_id`, `PassengerId` or `ID number`, but neither `humid` nor `body mass index`."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", title)]
    return bool(_WORDS.intersection(words[:1] + words[-1:])) or "".join(words) in _NAMES


def is_identifier(cells: Cells, name: str) -> bool:
    return is_named_as_id(cells.title(name)) or _counts_rows(cells, name) or _has_codes(cells, name)


def _counts_rows(cells: Cells, name: str) -> bool:
    """Whether it has whole numbers that step by one down each file."""
    if max(cells.counts) < _LEAST_ROWS:
        return False
    for values in np.split(cells.numbers(name).values, np.cumsum(cells.counts)[:-1]):
        step = values[1] - values[0] if len(values) > 1 else 1
        if abs(step) != 1 or values[0] % 1 or (np.diff(values) != step).any():
            return False
    return True


def _has_codes(cells: Cells, name: str) -> bool:
    """Whether more cells mix letters and digits than slips of the hand would explain."""
    wrong = cells.numbers(name).wrong
    if np.count_nonzero(wrong) < (least := max(3, len(wrong) / 20)):
        return False
    mixed = pc.match_substring_regex(cells.text(name).drop_null(), r"\pL.*\d|\d.*\pL")
    return int(np.count_nonzero(to_numpy(mixed))) >= least
