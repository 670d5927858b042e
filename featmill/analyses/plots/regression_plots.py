"""The plot of a predicted quantity."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from featmill.analyses.grid import Grid
from featmill.analyses.plots import canvas, scatter
from featmill.analyses.row_predictions import of_every_row
from featmill.analyses.scores import Result

if TYPE_CHECKING:
    from featmill.analyses.plots.plot import Plot


def fit(grid: Grid, setting: Result, on_testing: bool, title: str) -> Plot:
    """The predictions against the true numbers, and the errors against the predictions."""
    subject, label = grid.subject, canvas.literal(grid.subject.table.recipe["label"])
    rows = (
        subject.rows["testing"] if on_testing else np.concatenate([f.scoring for f in grid.folds])
    )
    rows = rows[scatter.drawn(np.zeros(len(rows), int))]
    true, predicted = subject.targets[rows], of_every_row(grid, setting)[0][rows]
    plot = canvas.figure(title, 10, 5)
    dots: dict[str, Any] = {"s": 22 if len(rows) <= 1000 else 9, "alpha": 0.6, "linewidths": 0}
    line: dict[str, Any] = {"color": "0.3", "linestyle": "--", "linewidth": 1}
    left = plot.add_subplot(1, 2, 1, xlabel=f"true {label}", ylabel=f"predicted {label}")
    left.scatter(true, predicted, **dots)
    left.plot(*[[true.min(), true.max()]] * 2, **line)
    left.set_aspect("equal", "datalim")
    right = plot.add_subplot(1, 2, 2, xlabel=f"predicted {label}", ylabel="predicted less true")
    right.scatter(predicted, predicted - true, **dots)
    right.axhline(0, **line)
    for axes in (left, right):
        axes.locator_params(nbins=6)
    return plot
