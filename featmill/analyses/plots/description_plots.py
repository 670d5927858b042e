"""The plots of a table's description."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from featmill.analyses.overview import Overview
from featmill.analyses.plots import canvas
from featmill.analyses.subject import Subject
from featmill.featurizers.framed import STEP_SECONDS

if TYPE_CHECKING:
    from featmill.analyses.plots.plot import Plot

_MOST_CLASSES = 30
_MOST_FRAMES = 2000  # that a panel is drawn from
_SECONDS_APART = {"logmel": STEP_SECONDS, "mfcc": STEP_SECONDS}


def counts(subject: Subject, sizes: dict[str, np.ndarray]) -> Plot:
    """Each class's rows, stacked by split."""
    totals = np.sum(list(sizes.values()), axis=0)
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    names = subject.classes
    title = "Rows per class and split"
    if len(shown) < len(names):
        title += f": the {len(shown)} largest of {len(names):,} classes"
    label = subject.table.recipe["label"]
    plot, axes = canvas.chart(title, "rows", label, 8, 1.6 + 0.28 * len(shown))
    places, left, entries = np.arange(len(shown)), np.zeros(len(shown)), []
    for number, (split, size) in enumerate(sizes.items()):
        if size.any():
            bars = axes.barh(places, size[shown], left=left, color=canvas.colour(number))
            entries.append((bars[0], split))
            left += size[shown]
    axes.set_yticks(places, [canvas.literal(names[number], 24) for number in shown])
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlim=(0, left.max() * 1.03))
    canvas.whole_ticks(axes.xaxis)
    canvas.legend(plot, entries)
    return plot


def histograms(subject: Overview) -> Plot:
    """A panel for each feature; of many, for those that vary most."""
    spreads = subject.moments.deviation
    plot, panels = canvas.panels("Features", "widest", spreads, subject.features, "rows")
    for column, axes in panels:
        values = subject.values(column)
        heights, edges = np.histogram(values, canvas.bins(values))
        axes.stairs(heights, edges, fill=True)
        if subject.features[column] not in subject.table.file.shapes:  # a band
            axes.set_ylabel("frames")
    return plot


def labels(subject: Subject) -> Plot:
    """How a label that is a quantity is spread."""
    plot, axes = canvas.chart("The labels", subject.table.recipe["label"], "rows")
    axes.stairs(*np.histogram(subject.targets, canvas.bins(subject.targets)), fill=True)
    return plot


def spectrograms(subject: Overview, name: str) -> Plot:
    """The middle row of each class, or a few rows of a table without classes, on one scale."""
    count = len(subject.table)
    rows, title = np.unique(np.linspace(0, count - 1, 6).astype(int)), f"{name}: some rows"
    if subject.classes:
        sizes = subject.class_sizes(np.arange(count))
        shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
        rows = np.array([np.flatnonzero(subject.numbers == n)[sizes[n] // 2] for n in shown])
        which = "each class" if len(shown) == len(sizes) else f"the {len(shown)} largest classes"
        title = f"{name}: a row of {which}"
    cells = [subject.frames_at(name, row[None]).values for row in rows]
    thinned = [cell[:: len(cell) // _MOST_FRAMES + 1] for cell in cells]
    low, high = np.percentile(np.concatenate(thinned), [1, 99.9])
    across = min(len(rows), 3 if len(rows) <= 9 else 5)
    down = -(-len(rows) // across)
    plot = canvas.figure(title, max(2.5 * across + 1.3, 6), 2 * down + 0.8)
    step = _SECONDS_APART.get(name) if name in subject.table.recipe else None
    for place, (row, cell, drawn) in enumerate(zip(rows, cells, thinned, strict=True), 1):
        axes = plot.add_subplot(down, across, place)
        extent = 0, len(cell) * (step or 1), -0.5, cell.shape[1] - 0.5
        image = axes.imshow(drawn.T, "magma", None, aspect="auto", origin="lower", extent=extent)
        image.set_clim(low, high)
        label = subject.classes[subject.numbers[row]] if subject.classes else subject.ids[row]
        axes.set_title(canvas.literal(label, 26), fontsize="medium")
        canvas.whole_ticks(axes.yaxis)
    plot.supylabel("band", fontsize="medium")
    for axes in plot.axes[-across:]:
        axes.set_xlabel("seconds" if step else "frame")
    is_decibels = name == "logmel" and step and subject.table.recipe["scale"] == "none"
    plot.colorbar(image, ax=plot.axes, label="dB" if is_decibels else "", shrink=0.8)
    return plot
