"""Columns of text as numbers, with either decimal mark."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import from_numpy, letters_of, offsets_of, take, to_numpy

MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none|\?|-|\.)$"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPS = r"^[-+]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?$"  # with this separator and this mark


class Numbers(NamedTuple):
    values: np.ndarray  # float64, NaN where a cell is missing or wrong
    missing: np.ndarray  # empty, or NA and the like
    wrong: np.ndarray
    ambiguous: np.ndarray  # wrong only because its comma may mark decimals or thousands
    mark: str  # the decimal mark that they were read with, or "" if there was not just one

    @property
    def mostly(self) -> bool:
        """Whether this is a column of numbers. A few wrong cells do not make it text."""
        text = int(np.count_nonzero(self.wrong) - np.count_nonzero(self.ambiguous))
        return len(self.values) - int(np.count_nonzero(self.missing)) - text >= max(text, 1)


def numbers_in(column: pa.Array, decimal: str) -> Numbers:
    """`decimal` is the file's mark. The column's own, if it shows one, comes first."""
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.float64())  # a failing cast is slow on a long column
            values = to_numpy(column.cast(pa.float64()))
            if np.isfinite(values).all():
                missing, wrong, ambiguous = np.zeros((3, len(values)), bool)
                return Numbers(values, missing, wrong, ambiguous, ".")
    values = np.full(len(column), np.nan)
    missing, ambiguous = np.zeros((2, len(column)), bool)
    rows = np.flatnonzero(_may_be_number(column))
    encoded = take(column, rows).dictionary_encode()
    cells, places = encoded.dictionary, to_numpy(encoded.indices)
    plain, mark = _plain(cells, decimal)
    good, distinct = _matching(plain, _PLAIN), np.full(len(cells), np.nan)
    distinct[good] = to_numpy(plain.filter(from_numpy(good)).cast(pa.float64()))
    values[rows] = np.where(np.isinf(distinct), np.nan, distinct)[places]
    missing[rows] = _matching(cells, MISSING)[places]
    ambiguous[rows] = _matching(plain, _GROUPS.format(",", r"\."))[places]
    return Numbers(values, missing, np.isnan(values) & ~missing, ambiguous, mark)


def _may_be_number(column: pa.Array) -> np.ndarray:
    """The cells that begin as a number does, or are short enough to mean a missing one."""
    offsets, letters = offsets_of(column), letters_of(column)
    first = letters.take(offsets[:-1], mode="clip") if len(letters) else 0
    return (np.diff(offsets) <= 4) | (first <= ord("9")) | (first == 0xE2)  # a typographic minus


def decimal_mark(columns: list[pa.Array], separator: str) -> str:
    """The mark that a file's numbers show, or "" if they all fit either, as 1,234 does."""
    with_commas = [column for column in columns if _has(column, ",")]
    numeric = [c for c in with_commas if _matching(c[:1000], r"^[-+\d.,eE\s\pZ']*$").mean() > 0.5]
    if not numeric:
        return "."
    if any(shows(column, ",") for column in numeric):
        return ","
    if any(shows(column, ".") for column in columns):
        return "."
    return "," if separator == ";" else ""


def _plain(cells: pa.Array, decimal: str) -> tuple[pa.Array, str]:
    """Numbers with a point and no grouping, and the mark they had. Other cells stay unreadable."""
    cells = pc.replace_substring(cells, "\u2212", "-")
    cells = _ungrouped(cells, r"[\pZ']", "[.,]")
    shown = [mark for mark in ",." if shows(cells, mark)]
    mark = shown[0] if len(shown) == 1 else decimal
    if mark == ",":
        ungrouped = cells if len(shown) == 2 else _ungrouped(cells, r"\.", ",")
        return pc.replace_substring(ungrouped, ",", "."), mark
    return _ungrouped(cells, ",", r"\.") if mark else cells, mark


def _ungrouped(cells: pa.Array, separator: str, mark: str) -> pa.Array:
    grouped = _matching(cells, _GROUPS.format(separator, mark))
    if not grouped.any():
        return cells
    return pc.if_else(from_numpy(grouped), pc.replace_substring_regex(cells, separator, ""), cells)


def shows(cells: pa.Array, mark: str) -> bool:
    """Whether any cell is a number in which `mark` can only be the decimal mark."""
    if not _has(cells, mark):
        return False
    own, other = (",", r"\.") if mark == "," else (r"\.", ",")
    marked = _matching(cells, rf"^[-+]?(\d*|\d{{1,3}}({other}\d{{3}})+){own}\d+([eE][-+]?\d+)?$")
    return bool((marked & ~_matching(cells, _GROUPS.format(own, other))).any())


def _has(cells: pa.Array, character: str) -> bool:
    return bool((letters_of(cells) == ord(character)).any())


def _matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return to_numpy(pc.match_substring_regex(cells, pattern))
