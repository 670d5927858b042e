"""Where one table departs from another: in its recipe, its rows, its split and its numbers."""

import json
from functools import partial
from typing import Unpack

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
    largest, where = _largest_difference(a, b, in_a, in_b)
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
    a: Subject, b: Subject, in_a: np.ndarray, in_b: np.ndarray
) -> tuple[float | None, str]:
    """Among the rows and features that both have; None if there are none."""
    theirs = {name: place for place, name in enumerate(b.features)}
    shared = [(place, theirs[name]) for place, name in enumerate(a.features) if name in theirs]
    if not (shared and len(in_a)):
        return None, ""
    (of_a, of_b), size = np.transpose(shared), _CELLS_AT_ONCE // max(len(a.features), len(theirs))
    largest, where = 0.0, ""
    for part in (slice(start, start + size) for start in range(0, len(in_a), size)):
        ours, others = a.some(in_a[part])[:, of_a], b.some(in_b[part])[:, of_b]
        row, column = np.unravel_index((gaps := np.abs(ours - others)).argmax(), gaps.shape)
        if gaps[row, column] > largest:
            largest, pair = float(gaps[row, column]), (ours[row, column], others[row, column])
            cell = f"{a.features[of_a[column]]} of {b.ids[in_b[part][row]]}"
            where = "{} is {:.9g} and {:.9g}".format(cell, *pair)
    return largest, where
