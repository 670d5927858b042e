"""A column as a field or a label: numbers, unless that would make two of its values one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featmill.arrow import from_numpy, letters_of, offsets_of, to_numpy
from featmill.formats.tables.numbers import Numbers
from featmill.splits.splitting import too_many_for_classes

MOST_LEVELS = 12  # of a scale that has words beside its numbers


def as_field(text: pa.Array, numbers: Numbers, lenient: bool = False) -> pa.Array:
    """Integers or floats if every cell is one or is missing; if `lenient`, any other is null."""
    values, missing = numbers.values, numbers.missing
    if lenient:
        missing = missing | numbers.wrong
    if (numbers.wrong & ~missing).any() or missing.all():
        return text
    known = values[~missing] if missing.any() else values
    if missing.any() and not lenient and len(np.unique(known)) <= MOST_LEVELS:
        is_level = to_numpy(pc.match_substring_regex(text, "(?i)^none$").cast(pa.uint8())) == 1
        if is_level.any():
            return _without(text, missing & ~is_level)
    is_whole = bool((known == np.rint(known)).all())
    if _are_codes(text.filter(from_numpy(~missing)) if missing.any() else text, known, is_whole):
        return _without(text, missing)
    filled = np.where(missing, 0, values) if missing.any() else values
    return from_numpy(
        filled.astype(np.int64) if is_whole else filled, ~missing if missing.any() else None
    )


def _are_codes(text: pa.Array, values: np.ndarray, is_whole: bool) -> bool:
    """007, an integer too long for a float, or 3.1 beside 3.10. But 1.0 is 1."""
    if is_whole and np.abs(values).max() >= 2**53:
        return True
    letters, offsets = letters_of(text), offsets_of(text)
    begins_with_zero = (letters[offsets[:-1]] == ord("0")) & (np.diff(offsets) > 1)
    if is_whole and _matches(text.filter(from_numpy(begins_with_zero)), r"^0\d"):
        return True
    if letters.min() >= ord("0") and letters.max() <= ord("9"):
        return False
    if len(spellings := text.unique()) == (count := len(np.unique(values))):
        return False
    # A quantity may be written 12.5 here and 12.50 there. No code is written 12.05 beside those.
    is_numbered = _matches(spellings, r"[.,]10$") and not _matches(spellings, r"[.,]0")
    if too_many_for_classes(count, len(values)) and not is_numbered:
        return False
    bare = pc.replace_substring_regex(spellings, r"^\+|[.,]0+$", "")
    return len(pc.replace_substring_regex(bare, "^-0$", "0").unique()) > count


def _matches(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _without(text: pa.Array, missing: np.ndarray) -> pa.Array:
    return text.take(from_numpy(np.arange(len(text)), ~missing)) if missing.any() else text
