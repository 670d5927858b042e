"""The plots of k-NN and naive Bayes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from featmill.analyses.grid import Grid, best_of
from featmill.analyses.plots import canvas, scatter
from featmill.analyses.scores import NAMES
from featmill.analyses.subject import Subject, nicknames

if TYPE_CHECKING:
    from featmill.algorithms import GaussianNB
    from featmill.analyses.plots.plot import Plot

_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_MOST_NAMED_CLASSES = 40


def curves(grids: Sequence[Grid], score: str) -> Plot:
    """k against a score: a line for each metric, table and number of components."""
    name = NAMES.get(score, score)
    parts = dict.fromkeys(grid.scored_on for grid in grids)
    where = ", ".join(part if part == "cross-validation" else f"{part} rows" for part in parts)
    variants = sum(len(grid.components) for grid in grids)
    title = f"{name[0].upper()}{name[1:]} against k ({where})"
    plot, axes = canvas.chart(title, "k (neighbours)", name, 7.6 if variants == 1 else 9.6)
    entries, number = [], 0
    for grid, table in zip(grids, nicknames([grid.subject for grid in grids]), strict=True):
        for count, lines in groupby(grid.results, lambda result: result["components"]):
            for place, (metric, group) in enumerate(groupby(lines, lambda r: r["metric"])):
                results = list(group)
                words = [table] if len(grids) > 1 else []
                if grid.settings.pca:
                    words.append(f"PCA {count}" if count else "no PCA")
                label = ", ".join([*words, metric])
                # One table's metrics differ in colour; among several, the colour is the table.
                colour = canvas.colour(number if variants > 1 else place)
                marker = "osD^v"[place % 5] if len(grid.ks) <= 40 else ""
                style = {"color": colour, "marker": marker, "markersize": 4.5}
                ours = [result[score] for result in results]
                entries.append((axes.plot(grid.ks, ours, ls=_DASHES[place % 4], **style)[0], label))
                if grid.settings.compare_sklearn:
                    theirs = [result["sklearn"][score] for result in results]
                    style |= {"marker": "x" if marker else "", "markersize": 6, "linewidth": 1}
                    line = axes.plot(grid.ks, theirs, ls=":", **style)[0]
                    entries.append((line, f"{label}, scikit-learn"))
            number += 1
    chosen = [best_of(grid.results, grid.score) for grid in grids if grid.scored_on != "testing"]
    if chosen:
        places = [best["k"] for best in chosen], [best[score] for best in chosen]
        ring = axes.scatter(*places, s=170, facecolors="none", edgecolors="black", zorder=5)
        entries.append((ring, "chosen" if chosen[1:] else f"chosen: k = {chosen[0]['k']}"))
    ks = sorted({k for grid in grids for k in grid.ks})
    if len(ks) <= 20 and np.diff(ks).min(initial=ks[-1]) * 25 > ks[-1] - ks[0]:
        axes.set_xticks(ks)
    else:
        canvas.whole_ticks(axes.xaxis)
    axes.grid(alpha=0.3)
    canvas.legend(plot, entries)
    return plot


def confusion(title: str, counts: np.ndarray, classes: Sequence[Any]) -> Plot:
    named = len(classes) <= _MOST_NAMED_CLASSES
    side = float(np.clip(3.6 + 0.22 * len(classes), 5, 10))
    unit = "label" if named else "label, by sorted position"
    plot, axes = canvas.chart(title, f"predicted {unit}", f"true {unit}", side + 2, side)
    image = axes.imshow(counts, cmap="Blues", vmin=0)
    canvas.whole_ticks(plot.colorbar(image, label="rows").ax.yaxis)
    if named:
        names = [canvas.literal(each, 20) for each in classes]
        long = max(map(len, names)) * len(names) > 50
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if long else {}
        axes.set_xticks(range(len(names)), names, **slant)
        axes.set_yticks(range(len(names)), names)
    if len(classes) <= 20:
        for (row, column), count in np.ndenumerate(counts):
            if count or len(classes) <= 4:
                colour = "white" if count > counts.max() / 2 else "black"
                size = "medium" if len(classes) <= 10 and counts.max() < 10_000 else "x-small"
                place = {"ha": "center", "va": "center", "in_layout": False}
                axes.text(column, row, str(count), color=colour, fontsize=size, **place)
    return plot


def densities(subject: Subject, model: GaussianNB) -> Plot:
    """A panel for each feature, or for those that set the classes' means farthest apart."""
    means, spreads = model.theta_, np.sqrt(model.var_)
    apart = means.var(axis=0) / model.var_.mean(axis=0)
    title = "Fitted densities"
    if len(model.classes_) > canvas.MOST_COLOURS:
        title += f" of the {canvas.MOST_COLOURS} largest classes"
    plot, panels = canvas.panels(title, "most telling", apart, subject.features, "density")
    sizes = subject.class_sizes(subject.training)
    colours, entries = canvas.palette(sizes, subject.classes)
    largest = np.argsort(-sizes[model.classes_], kind="stable")[: canvas.MOST_COLOURS]
    numbers = subject.numbers[subject.training]
    for column, axes in panels:
        values = subject.matrix[subject.training, column]
        peaks = []
        for each in largest:
            mean, spread = means[each, column], spreads[each, column]
            own, colour = values[numbers == model.classes_[each]], colours[model.classes_[each]]
            if not np.ptp(own):  # a spike, which would flatten every other curve
                axes.axvline(mean, color=colour)
                continue
            z = np.linspace(-4, 4, 121)
            curve = np.exp(-(z**2) / 2) / (spread * np.sqrt(2 * np.pi))
            axes.plot(mean + z * spread, curve, color=colour)
            peaks.append(curve.max())
            if len(largest) <= 3:
                heights, edges = np.histogram(own, canvas.bins(own), density=True)
                axes.stairs(heights, edges, fill=True, color=colour, alpha=0.25)
        top = min(axes.get_ylim()[1], 4 * np.median(peaks)) if peaks else 1
        axes.set_ylim(0, top)
        axes.autoscale(axis="x")
    canvas.legend(plot, entries[: len(largest)], subject.table.recipe["label"])
    return plot


def contours(subject: Subject, model: GaussianNB) -> Plot:
    """Two features: the rows, and each class's density at one and two standard deviations."""
    from matplotlib.patches import Ellipse

    groups = scatter.classes_of(subject)
    title = "Fitted densities at 1 and 2 sigma"
    plot, axes, entries = scatter.scatter(title, subject, scatter.view_of(subject), groups)
    largest = np.argsort(-model.class_count_, kind="stable")[: canvas.MOST_COLOURS]
    for mean, variance in zip(model.theta_[largest], model.var_[largest], strict=True):
        for sigmas in (1, 2):
            width, height = 2 * sigmas * np.sqrt(variance)
            axes.add_patch(Ellipse(mean, width, height, fill=False, color="0.15", lw=1.4 / sigmas))
    axes.autoscale_view()
    return scatter.finish(plot, entries, groups)
