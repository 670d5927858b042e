"""Notes on tables that could be built better, or that cannot be compared."""

import re

import numpy as np

from featmill.analyses.subject import Subject
from featmill.messages import counted
from featmill.splits.matching import Placed, matched, moved

_UNEVEN_RANGES = 10
_FAR = 1.5  # times as far from the training rows' centre as the farthest of them
_NAMELESS = ("feature", "column")  # columns that are only numbered may have any units


def pooling_advice(subject: Subject) -> str | None:
    recipe = subject.table.recipe
    new_speakers = subject.speaker in subject.table.file.info["groups"]
    if "mfcc" in recipe and recipe["pool"] == "mean" and new_speakers:
        return (
            "A mean over time loses the order of the sounds, and says more of the voice than of "
            "the word. On new speakers, --pool segments mostly scores far higher."
        )
    return None


def scale_advice(subject: Subject) -> str | None:
    """A suggestion, if features in one unit would outweigh others in a distance."""
    table = subject.table
    if table.recipe["scale"] != "none" or "projections" in table.file.info["fitted"]:
        return None
    units = set(map(_unit, subject.features))
    if len(units) == 1 and not units.intersection(_NAMELESS):
        return None
    rows = subject.training
    ranges = np.ptp(subject.matrix[rows[:: len(rows) // 2000 + 1]], axis=0)
    varying = np.flatnonzero(ranges)
    if not len(varying):
        return None
    order = varying[np.argsort(ranges[varying])]
    # Not the very narrowest of many: an image's corner pixels vary little, yet share its unit.
    narrow, wide = order[len(order) // 8 if len(order) > 50 else 0], order[-1]
    if ranges[wide] < _UNEVEN_RANGES * ranges[narrow]:
        return None
    spans = np.ptp(subject.matrix[:, [wide, narrow]][rows], axis=0)
    return (
        f"In {subject.name}, {subject.features[wide]} spans {spans[0]:.3g} and "
        f"{subject.features[narrow]} only {spans[1]:.3g}, so the wide features decide the "
        "distances. Try building it with --scale minmax or --scale standard."
    )


def difference(first: Subject, other: Subject) -> str | None:
    """How two tables differ in more than their features."""
    ours, theirs = Placed.of(first.table.file), Placed.of(other.table.file)
    places, both = matched(ours.ids, ours.keys, theirs), f"{first.name} and {other.name}"
    if len(rows := moved(places, ours.splits, theirs)):
        return (
            f"The splits of {both} differ in {counted(len(rows), 'row')}, so their scores are of "
            "other rows. Build one with --keep-split and the other's path."
        )
    if len(places) != len(theirs.ids) or places.min() < 0:
        return f"{both} differ in their rows, and so in their splits, not only in features."
    if (first.table.column("label") != other.table.column("label")[places]).any():
        return f"{both} differ in their labels, not only in features."
    return None


def far_outside(subject: Subject, rows: np.ndarray) -> np.ndarray:
    """Whether each new row is far from every training row, where a vote means nothing."""
    training = subject.features_of(subject.training)
    centre, scales = training.mean(axis=0), [np.ones(training.shape[1])]
    if subject.table.file.info["kind"] == "table":  # its columns have units of their own
        scales.append(np.where(np.ptp(training, axis=0), training.std(axis=0), np.inf))

    def radii(matrix: np.ndarray, scale: np.ndarray) -> np.ndarray:
        parts = ((matrix[part] - centre) / scale for part in subject.parts(len(matrix)))
        return np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])

    return np.any([radii(rows, s) > _FAR**2 * radii(training, s).max() for s in scales], axis=0)


def _unit(feature: str) -> str:
    """`mfcc`, for `mfcc_3`, `mfcc_std_3` and `mfcc_delta_seg0_3`."""
    return re.sub(r"(_(\d+|mean|std|delta|seg\d))+$", "", feature)
