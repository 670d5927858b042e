"""Rows as points: on their own features when there are few, else on principal components."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from featmill.analyses.plots import canvas
from featmill.analyses.subject import Subject, fitted_pca
from featmill.splits.assignment import sample

if TYPE_CHECKING:
    from featmill.analyses.plots.plot import Plot

_MOST_POINTS = 5_000
_MARKERS = {"training": "o", "development": "s", "testing": "^"}


@dataclass(frozen=True)
class View:
    """The names of one, two or three axes, and how rows of features are placed on them."""

    names: Sequence[str]
    place: Callable[[np.ndarray], np.ndarray] = np.asarray


@dataclass(frozen=True)
class Groups:
    """What colours the points: each row's place in `names`."""

    title: str
    numbers: np.ndarray
    names: Sequence[Any]


def view_of(subject: Subject) -> View:
    if len(subject.features) <= 3:
        return View(subject.features)
    rows = subject.training[drawn(np.zeros(len(subject.training), int))]
    training = subject.some(rows)
    if len(rows) < 3 or not np.ptp(training, axis=0).any():
        return columns_view(subject.features, [0, 1])
    # Not standardised: k-NN and k-means measure distances in the table's own units.
    model = fitted_pca(training, 2, standardize=False)
    return View(component_names(model.explained_variance_ratio_), model.transform)


def columns_view(features: Sequence[str], columns: Sequence[int]) -> View:
    return View([features[column] for column in columns], lambda rows: rows[:, list(columns)])


def component_names(shares: np.ndarray) -> list[str]:
    return [f"pc_{n} ({share:.0%} of the variance)" for n, share in enumerate(shares, 1)]


def classes_of(subject: Subject) -> Groups | None:
    if not subject.classes:
        return None
    return Groups(subject.table.recipe["label"], subject.numbers, subject.classes)


def drawn(numbers: np.ndarray) -> np.ndarray:
    """The rows to draw: some of every group, shuffled so that no group covers another."""
    rows = sample(numbers, _MOST_POINTS, np.arange(len(numbers)), 0)
    return np.random.RandomState(0).permutation(rows)


def scatter(
    title: str, subject: Subject, view: View, groups: Groups | None = None, by_split: bool = False
) -> tuple[Plot, Any, list[tuple[Any, Any]]]:
    """The figure, its axes, and the entries for `finish`. `by_split` marks the splits apart."""
    numbers = groups.numbers if groups else np.zeros(len(subject.table), int)
    rows = drawn(numbers)
    points = view.place(subject.some(rows))
    if len(rows) < len(subject.table):
        title += f" ({len(rows):,} of {len(subject.table):,} rows)"
    names = list(view.names)
    if len(names) == 3:
        plot = canvas.figure(title, 7.6, 6)
        axes: Any = plot.add_subplot(projection="3d", computed_zorder=False)
        axes.set(**{f"{a}label": canvas.literal(n) for a, n in zip("xyz", names, strict=True)})
        axes.set_box_aspect(None, zoom=0.9)
    else:
        y = "spread at random, to show the colours" if groups else "no second dimension"
        y = names[1] if len(names) == 2 else y
        plot, axes = canvas.chart(title, names[0], y, 7.6, 5.4)
    if len(names) == 1:
        spread = 0.4 if groups else 0
        heights = np.random.RandomState(0).uniform(-spread, spread, len(points))
        points = np.column_stack([points, heights])
        axes.set(yticks=[], ylim=(-1.5, 1.5))
    colours = np.tile(canvas.colour(0), (len(rows), 1))
    entries: list[tuple[Any, Any]] = []
    if groups:
        palette, entries = canvas.palette(
            np.bincount(numbers, minlength=len(groups.names)), groups.names
        )
        colours = palette[numbers[rows]]
    elif by_split and subject.is_regression:
        colours = canvas.shades(plot, axes, subject.targets[rows], subject.table.recipe["label"])
    style: dict[str, Any] = {"s": 22 if len(rows) <= 1000 else 9, "alpha": 0.75}
    style |= {"depthshade": False} if len(names) == 3 else {}
    layers = {
        name: np.isin(rows, own) for name, own in subject.rows.items() if by_split and len(own)
    }
    for name, own in layers.items() if len(layers) > 1 else [("training", slice(None))]:
        edge = {"edgecolors": "black", "linewidths": 0.5 if name == "testing" else 0}
        axes.scatter(*points[own].T, c=colours[own], marker=_MARKERS[name], **edge, **style)
        if len(layers) > 1:
            entries.append((canvas.swatch("0.45", _MARKERS[name]), f"{name} rows"))
    return plot, axes, entries


def coordinates(view: View, rows: np.ndarray) -> np.ndarray:
    """Where `scatter`'s axes show these rows of features: (axes, rows)."""
    placed = view.place(rows).T
    return placed if len(placed) > 1 else np.array([placed[0], np.zeros(len(rows))])


def finish(plot: Plot, entries: list[tuple[Any, Any]], groups: Groups | None) -> Plot:
    if entries:
        canvas.legend(plot, entries, groups.title if groups else None)
    return plot


def classes_plot(subject: Subject, heading: str = "") -> Plot:
    groups = classes_of(subject)
    title = heading + ("The classes" if groups else "The rows")
    plot, _, entries = scatter(title, subject, view_of(subject), groups, by_split=True)
    return finish(plot, entries, groups)
