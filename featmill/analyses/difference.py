"""Where one table departs from another: in its recipe, its rows, its split and its numbers."""

import json
import math
from collections.abc import Iterator
from functools import partial
from typing import Any, Unpack

import numpy as np

from featmill.analyses.reports.listing import Listing
from featmill.analyses.reports.report import Report
from featmill.analyses.subject import Subject, TableOrName, all_opened
from featmill.errors import UsageError
from featmill.keywords import PathLike, TableKeywords, public
from featmill.messages import counted, listed
from featmill.pipeline.recipes import differences
from featmill.splits.matching import Placed, matched, moved
from featmill.splits.names import SPLITS
from featmill.table.table import Table

_CELLS_AT_ONCE = 1 << 22


@public
def diff(
    first: TableOrName,
    second: TableOrName,
    *,
    cache_dir: PathLike | None = None,
    **options: Unpack[TableKeywords],
) -> Report:
    """What differs between two tables. The report's `same` is true if nothing does.

    Rows that only `second` has are `added`, and those that only `first` has are `removed`.
    """
    subjects = all_opened([first, second], cache_dir, options)
    if len(subjects) != 2:
        raise UsageError("diff compares two tables. Give each option one value.")
    a, b = subjects
    report = Report("diff", "Differences", subjects)
    recipe = differences(a.table.recipe, b.table.recipe)
    if recipe:
        rows = [
            {"option": name, "first": json.dumps(ours), "second": json.dumps(theirs)}
            for name, (ours, theirs) in recipe.items()
        ]
        report.show(partial(Listing.of, "The recipes differ", rows))

    ours, theirs = Placed.of(a.table.file), Placed.of(b.table.file)
    places = matched(theirs.ids, theirs.keys, ours)
    in_b = np.flatnonzero(places >= 0)
    in_a, shifted = places[in_b], moved(places, theirs.splits, ours)
    found = {
        "added": b.ids[places < 0].tolist(),
        "removed": np.delete(a.ids, in_a).tolist(),
        "renamed": [f"{x} to {y}" for x, y in zip(a.ids[in_a], b.ids[in_b], strict=True) if x != y],
        "moved": [
            f"{b.ids[row]} from {SPLITS[ours.splits[places[row]]]} to {SPLITS[theirs.splits[row]]}"
            for row in shifted
        ],
        "relabelled": b.ids[in_b][_unlike(a, b, "label", in_a, in_b)].tolist(),
    }
    for what, names in found.items():
        if names:
            report.show(f"{counted(len(names), 'row')} {what}: {listed(names, 5)}.")

    names_a, names_b = (dict.fromkeys(each.table.file.names) for each in subjects)
    only = {
        "first": [n for n in names_a if n not in names_b],
        "second": [n for n in names_b if n not in names_a],
    }
    fields = [name for name in a.table.fields if _unlike(a, b, name, in_a, in_b).any()]
    for which, names in only.items():
        if names:
            report.show(f"Columns of the {which} alone: {listed(names)}.")
    if fields:
        report.show(f"Fields whose values differ: {listed(fields)}.")
    largest, where = _largest_difference(a.table, b.table, in_a, in_b)
    if largest:
        report.show(f"The largest difference between their features is {largest:.6g}: {where}.")

    same = not (recipe or any(found.values()) or any(only.values()) or fields or largest)
    if same:
        report.show("The tables are the same.")
    counts = {what: len(names) for what, names in found.items()}
    report.numbers = {"same": same, "recipe": recipe, **counts, "largest_difference": largest}
    report.numbers |= {"columns": only, "fields": fields}
    return report


def _unlike(a: Subject, b: Subject, name: str, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """Whether each row that both have differs in this column, if both have it."""
    if name not in a.table.file.names or name not in b.table.file.names:
        return np.zeros(len(in_a), bool)
    ours, theirs = (s.table.column(name)[rows].astype(object) for s, rows in ((a, in_a), (b, in_b)))
    return (ours != theirs) & ((ours == ours) | (theirs == theirs))  # NaN is a missing number


def _largest_difference(
    a: Table, b: Table, in_a: np.ndarray, in_b: np.ndarray
) -> tuple[float | None, str]:
    """Among the rows and features that both have; None if there are none.

    It is infinite where frames differ in shape.
    """
    ours, theirs = a.file.shapes, b.file.shapes
    shared = [name for name in ours if name in theirs and bool(ours[name]) == bool(theirs[name])]
    if not (shared and len(in_a)):
        return None, ""
    plain = [name for name in shared if not ours[name]]
    width = max(len(plain), *(table.file.size // len(table) // 4 for table in (a, b)), 1)
    largest, where, size = 0.0, "", _CELLS_AT_ONCE // width + 1
    for start in range(0, len(in_a), size):
        rows_a, rows_b = in_a[start : start + size], in_b[start : start + size]
        for gap, cell, row, words in _gaps(a, b, rows_a, rows_b, plain, shared):
            if gap > largest:
                largest, where = gap, f"{cell} of {b.file.column('id')[rows_b[row]]} {words}"
    return largest, where


def _gaps(
    a: Table, b: Table, in_a: np.ndarray, in_b: np.ndarray, plain: list[str], shared: list[str]
) -> Iterator[tuple[float, str, int, str]]:
    """The largest of the plain features, and of each row's frames: its size, place and words."""
    rising, order = np.unique(in_a, return_inverse=True)
    if plain:
        ours, theirs = a.file.matrix(rising, names=plain)[order], b.file.matrix(in_b, names=plain)
        gap, (row, column), words = _largest(ours, theirs)
        yield gap, plain[column], row, words
    for name in [name for name in shared if a.file.shapes[name]]:
        first, second = (
            [row for (column,) in table.file.chunks([name], rows) for row in column]
            for table, rows in ((a, rising), (b, in_b))
        )
        for row, (one, other) in enumerate(zip([first[n] for n in order], second, strict=True)):
            if one.shape != other.shape:
                yield math.inf, name, row, f"has the shapes {one.shape} and {other.shape}"
                continue
            gap, (frame, band), words = _largest(one, other)
            yield gap, f"{name}_{frame}_{band}", row, words


def _largest(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, tuple[Any, ...], str]:
    place = np.unravel_index((gaps := np.abs(ours - theirs)).argmax(), gaps.shape)
    return float(gaps[place]), place, f"is {ours[place]:.9g} and {theirs[place]:.9g}"
