"""The names of a sheet's columns: in lower case, with `_` for spaces, and no two alike."""

import re
from collections.abc import Container

import numpy as np

from featmill.formats.tables.numbers import numbers_in
from featmill.formats.tables.sheet import Sheet
from featmill.options import plain_name
from featmill.splits.speakers import speaker_fields

Named = dict[str, int]  # a sheet's columns, by name

# What pandas and R call a column that had no name. The first is always that of an index.
_INDEX = re.compile(r"unnamed:_0([._].*)?|\.\.\.1|__index_level_\d+__")
_UNNAMED = re.compile(rf"|unnamed:_\d+(\.\d+)?|\.\.\.\d+|{_INDEX.pattern}")


def header_names(sheet: Sheet) -> Named:
    """Without an unnamed index, and without the copy of a column under the same title.

    Titles that differ only as `t` and `T` do are numbered, so that no option takes one for the
    other. But `label`, and any other name that means something, stays with the title so spelt.
    """
    if not sheet.header:
        return {f"column_{place + 1}": place for place in range(len(sheet.columns))}
    titles, columns = sheet.header, sheet.columns
    sharing: dict[str, list[int]] = {}
    for place, name in enumerate(map(plain_name, titles)):
        if _UNNAMED.fullmatch(name):
            if _is_index(sheet, place, may_count=not sharing or bool(_INDEX.fullmatch(name))):
                continue
            name = f"column_{place + 1}"
        others = sharing.setdefault(name, [])
        if not any(columns[other].equals(columns[place]) for other in others[:10]):
            others.append(place)
    named: Named = {}
    for name, places in sharing.items():
        exact = [place for place in places if titles[place] == name] or places
        means_something = name in ("id", "split", "label", "fold") or speaker_fields([name])
        for number, place in enumerate(places, 1):
            keeps = not places[1:] or (means_something and exact == [place])
            named[name if keeps else unused(f"{name}_{number}", sharing, named)] = place
    return dict(sorted(named.items(), key=lambda column: column[1]))


def unused(name: str, *taken: Container[str]) -> str:
    while any(name in names for names in taken):
        name += "_"
    return name


def _is_index(sheet: Sheet, place: int, may_count: bool) -> bool:
    """Whether it is empty, or numbers the rows, even of frames that were joined or shuffled."""
    values, missing, *_ = numbers_in(sheet.columns[place], sheet.decimal)
    if missing.all() or not (may_count and (values == np.rint(values)).all()):
        return bool(missing.all())
    repeats = np.unique(values, return_counts=True)[1]
    return bool(repeats.max() <= len(repeats) or np.mean(np.diff(values) == 1) > 0.6)
