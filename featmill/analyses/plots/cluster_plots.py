"""The plots of k-means and of colour compression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from featmill.analyses.plots import canvas, scatter

if TYPE_CHECKING:
    from PIL.Image import Image

    from featmill.analyses.plots.plot import Plot
    from featmill.analyses.subject import Subject


def raw(subject: Subject) -> Plot:
    return scatter.scatter("The data", subject, scatter.view_of(subject))[0]


def clusters(
    subject: Subject, centroids: np.ndarray, indices: np.ndarray, inertia: float, method: str
) -> Plot:
    view = scatter.view_of(subject)
    sizes = np.bincount(indices, minlength=len(centroids))
    names = [f"{number} ({size:,})" for number, size in enumerate(sizes)]
    groups = scatter.Groups("cluster (rows)", indices.astype(int), names)
    title = f"{method}, k = {len(centroids)}: inertia {inertia:.6g}"
    plot, axes, entries = scatter.scatter(title, subject, view, groups)
    style = {"marker": "X", "color": "black", "markeredgecolor": "white", "linestyle": ""}
    size = 11 if len(centroids) <= 20 else 6
    marks = axes.plot(*scatter.coordinates(view, centroids), markersize=size, zorder=5, **style)
    return scatter.finish(plot, [*entries, (marks[0], "centroid")], groups)


def elbow(ks: Sequence[int], inertias: Sequence[float], suggested: int | None) -> Plot:
    plot, axes = canvas.chart("Elbow plot", "k (clusters)", "inertia (sum of squared distances)")
    axes.plot(ks, inertias, marker="o")
    if suggested:
        axes.axvline(suggested, color="tab:red", linestyle="--", label=f"suggested k = {suggested}")
        axes.legend(loc="upper right")
    canvas.whole_ticks(axes.xaxis)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    return plot


def before_and_after(original: Image, compressed: Image, title: str) -> Plot:
    height = float(np.clip(5 * original.height / original.width + 0.7, 2, 8))
    plot = canvas.figure("Colour compression", 10, height)
    for place, (image, name) in enumerate([(original, "original"), (compressed, title)], 1):
        axes = plot.add_subplot(1, 2, place, title=name)
        small = image.convert("RGB")
        small.thumbnail((1000, 1000))
        axes.imshow(np.asarray(small))
        axes.set_axis_off()
    return plot
