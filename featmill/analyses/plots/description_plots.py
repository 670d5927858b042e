"""The plots of a table's description."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from featmill.analyses.plots import canvas
from featmill.analyses.subject import Subject

if TYPE_CHECKING:
    from featmill.analyses.plots.plot import Plot

_MOST_CLASSES = 30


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


def histograms(subject: Subject) -> Plot:
    """A panel for each feature; of many, for those that vary most."""
    spreads = subject.moments.deviation
    plot, panels = canvas.panels("Features", "widest", spreads, subject.features, "rows")
    for column, axes in panels:
        values = subject.table.column(subject.features[column]).astype(np.float64)
        heights, edges = np.histogram(values, canvas.bins(values))
        axes.stairs(heights, edges, fill=True)
    return plot


def labels(subject: Subject) -> Plot:
    """How a label that is a quantity is spread."""
    plot, axes = canvas.chart("The labels", subject.table.recipe["label"], "rows")
    axes.stairs(*np.histogram(subject.targets, canvas.bins(subject.targets)), fill=True)
    return plot
