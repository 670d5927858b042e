"""Columns of text as numbers: with either decimal mark, and as prices or percentages."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import codes, from_numpy, letters_of, offsets_of, take, to_numpy

MISSING = r"(?i)^(|na|n/a|#n/a|nan|null|none|\?|-|\.)$"
EITHER = "?"  # the mark of a file in which a point, too, may group thousands
_TRIAL_CELLS = 200
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPS = r"^[-+]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?$"  # with this separator and this mark
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|zł|kr|Rs"
_UNIT = rf"\pZ*(?:[A-Z]{{0,2}}\p{{Sc}}|%|\b(?:{_CODES})\b\.?|zł)\pZ*"
_DIGITS = r"[.,]?\d[\d.,'\pZ]*"
_WITH_UNIT = rf"^\(?[-+\x{{2212}}]?(?:{_UNIT}[-(]?{_DIGITS}|{_DIGITS}{_UNIT})\)?$"


class Numbers(NamedTuple):
    values: np.ndarray  # float64, NaN where a cell is missing or wrong
    missing: np.ndarray  # empty, or NA and the like
    wrong: np.ndarray
    ambiguous: np.ndarray  # wrong only because its mark may be for decimals or thousands
    foreign: np.ndarray  # wrong only because its unit is not the column's
    mark: str  # the decimal mark that they were read with, or "" if there was not just one

    @property
    def words(self) -> int:
        """How many cells are no number, however they are read."""
        wrong = int(np.count_nonzero(self.wrong))
        return wrong and wrong - int(np.count_nonzero(self.ambiguous | self.foreign))

    @property
    def mostly(self) -> bool:
        """Whether this is a column of numbers. A few wrong cells do not make it text."""
        words = self.words
        return len(self.values) - int(np.count_nonzero(self.missing)) - words >= max(words, 1)


def numbers_in(column: pa.Array, decimal: str) -> Numbers:
    """`decimal` is the file's mark. The column's own, if it shows one, comes first."""
    missing, wrong, ambiguous, foreign = np.zeros((4, len(column)), bool)
    has_point = decimal in (".", "")
    if has_point and (values := _finite(column)) is not None:
        return Numbers(values, missing, wrong, ambiguous, foreign, ".")
    values, missing = np.full(len(column), np.nan), _missing(column)
    has_gaps = has_point and missing.any()
    if has_gaps and (known := _finite(column.filter(from_numpy(~missing)))) is not None:
        values[~missing] = known
        return Numbers(values, missing, wrong, ambiguous, foreign, ".")
    rows = np.flatnonzero(_may_be_number(column))
    encoded = take(column, rows).dictionary_encode()
    cells, places = encoded.dictionary, to_numpy(encoded.indices)
    bare, has_unit = _without_units(cells)
    if decimal == "" and _matching(cells.filter(from_numpy(has_unit)), r"^\W*[$£¥₹]").any():
        decimal = "."
    plain, mark = _plain(bare, decimal)
    unsure = _matching(plain, _GROUPS.format(",", r"\."))
    if mark == EITHER:
        unsure, mark = unsure | _matching(plain, _GROUPS.format(r"\.", ",")), ""
    good, distinct = _matching(plain, _PLAIN) & ~unsure, np.full(len(cells), np.nan)
    distinct[good] = to_numpy(plain.filter(from_numpy(good)).cast(pa.float64()))
    if has_unit.any():
        foreign[rows] = _of_other_units(cells, has_unit, distinct)[places]
    values[rows] = np.where(np.isinf(distinct), np.nan, distinct)[places]
    values[foreign] = np.nan
    ambiguous[rows] = unsure[places]
    return Numbers(values, missing, np.isnan(values) & ~missing, ambiguous, foreign, mark)


def _finite(column: pa.Array) -> np.ndarray | None:
    """Its numbers, if every cell is one as Arrow reads them."""
    with suppress(pa.ArrowInvalid):
        if len(column) > _TRIAL_CELLS:  # a failing cast is slow on a long column
            column[:_TRIAL_CELLS].cast(pa.float64())
        if np.isfinite(values := to_numpy(column.cast(pa.float64()))).all():
            return values
    return None


def _missing(column: pa.Array) -> np.ndarray:
    """Only a short cell that ends in no digit may match MISSING."""
    offsets, letters = offsets_of(column), letters_of(column)
    lengths = np.diff(offsets)
    last = letters.take(offsets[1:] - 1, mode="clip") if len(letters) else lengths
    missing = (lengths == 0) | (lengths <= 4) & ((last < ord("0")) | (last > ord("9")))
    missing[missing] = _matching(column.filter(from_numpy(missing)), MISSING)
    return missing


def _may_be_number(column: pa.Array) -> np.ndarray:
    """The cells that begin as a number does, or are as short as `Rs5`."""
    if _matching(column[:1000], rf"^{_UNIT}\d").any():
        return np.ones(len(column), bool)
    offsets, letters = offsets_of(column), letters_of(column)
    first = letters.take(offsets[:-1], mode="clip") if len(letters) else 0
    is_sign = (first == 0xC2) | (first == 0xE2)  # of a currency, or a typographic minus
    return (np.diff(offsets) <= 4) | (first <= ord("9")) | is_sign


def _without_units(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """`$12.50`, `12 %` and an accountant's `($3)` as 12.50, 12 and -3; and which cells had one."""
    letters = _own_letters(cells)
    if not ((letters > ord("9")) | (letters == ord("$")) | (letters == ord("%"))).any():
        return cells, np.zeros(len(cells), bool)
    if not (has_unit := _matching(cells, _WITH_UNIT)).any():
        return cells, has_unit
    bare = pc.replace_substring_regex(cells, _UNIT, "")
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")
    return pc.if_else(from_numpy(has_unit), bare, cells), has_unit


def _of_other_units(cells: pa.Array, has_unit: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Euros among dollars; and percentages beside fractions, of which 0.1 may be 10%."""
    signs = pc.replace_substring_regex(cells, r"[-+\x{2212}()\d.,'\pZ]", "")
    units, names = codes(signs)
    usual = np.bincount(units[has_unit]).argmax()
    fractions = ~has_unit & (np.abs(values) < 1) & (values != 0)
    if names[usual] == "%" and fractions.any():
        return min(fractions, has_unit, key=np.count_nonzero) | (has_unit & (units != usual))
    return has_unit & (units != usual)


def decimal_mark(columns: list[pa.Array], separator: str) -> str:
    """The mark that a file's numbers show; else "" if 1,234 may be either, or EITHER if 1.234."""
    commas = [column for column in columns if has(column, ",") and _is_numeric(column)]
    if any(shows(column, ",") for column in commas):
        return ","
    if not commas and (separator == "," or any(shows(c[:1000], ".") for c in columns)):
        return "."
    if any(shows(column, ".") for column in columns):
        return "."
    if commas:
        return "," if separator == ";" else ""
    points = [_without_units(c)[0] for c in columns if has(c, ".") and _is_numeric(c)]
    if separator != ";":  # what writes three decimals, as in 1.200, writes them in every cell
        points = [
            c for c in points if _matching(c, r"\.\d\d0$").any() and _matching(c, r"^\d+$").any()
        ]
    return EITHER if any(_matching(c, _GROUPS.format(r"\.", ",")).any() for c in points) else "."


def _is_numeric(column: pa.Array) -> bool:
    return bool(_matching(_without_units(column[:1000])[0], r"^[-+\d.,eE\s\pZ']*$").mean() > 0.5)


def _plain(cells: pa.Array, decimal: str) -> tuple[pa.Array, str]:
    """Numbers with a point and no grouping, and the mark they had. Other cells stay unreadable."""
    cells = pc.replace_substring(cells, "\u2212", "-")
    cells = _ungrouped(cells, r"[\pZ']", "[.,]")
    shown = [mark for mark in ",." if shows(cells, mark)]
    mark = shown[0] if len(shown) == 1 else decimal
    if mark == ",":
        ungrouped = cells if len(shown) == 2 else _ungrouped(cells, r"\.", ",")
        return pc.replace_substring(ungrouped, ",", "."), mark
    return _ungrouped(cells, ",", r"\.") if mark == "." else cells, mark


def _ungrouped(cells: pa.Array, separator: str, mark: str) -> pa.Array:
    grouped = _matching(cells, _GROUPS.format(separator, mark))
    if not grouped.any():
        return cells
    return pc.if_else(from_numpy(grouped), pc.replace_substring_regex(cells, separator, ""), cells)


def shows(cells: pa.Array, mark: str) -> bool:
    """Whether any cell is a number in which `mark` can only be the decimal mark."""
    if not has(cells, mark):
        return False
    cells = _without_units(cells)[0]
    own, other = (",", r"\.") if mark == "," else (r"\.", ",")
    marked = _matching(cells, rf"^[-+]?(\d*|\d{{1,3}}({other}\d{{3}})+){own}\d+([eE][-+]?\d+)?$")
    return bool((marked & ~_matching(cells, _GROUPS.format(own, other))).any())


def has(cells: pa.Array, character: str) -> bool:
    return bool((_own_letters(cells) == ord(character)).any())


def _own_letters(cells: pa.Array) -> np.ndarray:
    """A slice shares its letters with the whole column."""
    offsets = offsets_of(cells)
    return letters_of(cells)[offsets[0] : offsets[-1]]


def _matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return to_numpy(pc.match_substring_regex(cells, pattern))
