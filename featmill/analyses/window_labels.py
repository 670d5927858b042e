"""What `predict` gives for a table of windows: each window's label and times, and each file's."""

import os
from functools import partial
from typing import Any

import numpy as np

from featmill.analyses.reports.listing import Listing, NamedColumns, distinct
from featmill.analyses.reports.report import Report
from featmill.analyses.subject import Subject
from featmill.analyses.votes import voted
from featmill.arrow import to_numpy
from featmill.datasets.rows import Rows
from featmill.datasets.spans import SPAN_FIELDS
from featmill.messages import in_one_line

_MOST_SHOWN = 200  # windows


def add_windows(
    report: Report,
    subject: Subject,
    new: Rows,
    answers: np.ndarray,
    results: NamedColumns,
    style: str,
) -> dict[str, Any]:
    """The listings and Audacity's label files. The result joins the report's numbers."""
    files, starts, ends = (to_numpy(new.fields[name]) for name in SPAN_FIELDS)
    columns = [("file", files), ("start", starts), ("end", ends), *results]
    report.add_listing(
        "predictions", partial(Listing, "Windows", columns, style, _MOST_SHOWN), True
    )

    firsts, counts = np.unique(new.files, return_index=True, return_counts=True)[1:]
    winners = voted(answers, new.files, subject.is_regression)
    whole = {"file": files[firsts], str(results[0][0]): subject.labels(winners), "windows": counts}
    if not subject.is_regression:
        whole["share"] = np.bincount(new.files, answers == winners[new.files]) / counts
    report.add_listing(
        "recordings", partial(Listing, "Recordings", list(whole.items()), style, None), True
    )

    labels = subject.labels(answers)
    stems = [os.path.splitext(os.path.basename(file))[0] for file in files[firsts]]
    apart = distinct(stem.casefold() for stem in stems)  # as a Mac or Windows would tell them
    for stem, unique, first, count in zip(stems, apart, firsts, counts, strict=True):
        own = slice(first, first + count)
        name = stem + unique.removeprefix(stem.casefold())
        report.files[f"{name}.txt"] = partial(_label_file, starts[own], ends[own], labels[own])
    records = [dict(zip(whole, row, strict=True)) for row in zip(*whole.values(), strict=True)]
    return {"starts": starts, "ends": ends, "recordings": records}


def _label_file(starts: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> bytes:
    each = zip(starts, ends, map(in_one_line, labels), strict=True)
    return "".join("{:.6f}\t{:.6f}\t{}\n".format(*line) for line in each).encode()
