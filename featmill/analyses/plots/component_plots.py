"""The plots of PCA."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from featmill.algorithms import PCA
from featmill.analyses.plots import canvas, scatter
from featmill.analyses.subject import Subject, fitted_pca

if TYPE_CHECKING:
    from featmill.analyses.plots.plot import Plot

_ARROW_COLOURS = ("black", "crimson", "darkviolet")
_ARROW_SIGMAS = 2
_LEAST_BARS = 40


def before(subject: Subject, model: PCA) -> Plot:
    """The components over the features, on equal axes in the units that they were fitted in.

    Of many features, it shows the two that the first components move most.
    """
    steps = _lengths(model)[:, None] * (model.components_ * model.scale_)[: len(_ARROW_COLOURS)]
    title, columns = "Before projection", list(range(len(subject.features)))
    if len(columns) > 3:
        weights = np.abs(model.components_)
        first = weights[0].argmax()
        others = np.where(np.arange(weights.shape[1]) == first, -1, weights[min(1, len(steps) - 1)])
        columns, steps = [int(first), int(others.argmax())], steps[:2]
        title += f", on 2 of {len(subject.features):,} features"
    unit, origin = (", standardised", model.mean_) if model.standardize else ("", 0)
    names = [subject.features[column] + unit for column in columns]
    view = scatter.View(names, lambda rows: ((rows - origin) / model.scale_)[:, columns])
    groups = scatter.classes_of(subject)
    plot, axes, entries = scatter.scatter(title, subject, view, groups)
    if model.n_components_ < len(subject.features) <= 3:
        rows = subject.matrix[scatter.drawn(subject.numbers)]
        landed = scatter.coordinates(view, model.inverse_transform(model.transform(rows)))
        dots = axes.plot(*landed, ".", color="goldenrod", markersize=3)[0]
        entries.append((dots, "projected rows"))
    entries += _arrows(axes, view, model.mean_, steps)
    if len(columns) > 1:
        axes.set_aspect("equal", "datalim")  # or right angles would not look it
    return scatter.finish(plot, entries, groups)


def after(subject: Subject, model: PCA) -> Plot:
    shown = min(model.n_components_, 2)
    names = scatter.component_names(model.explained_variance_ratio_[:shown])
    view = scatter.View(names, lambda rows: model.transform(rows)[:, :shown])
    groups = scatter.classes_of(subject)
    plot, axes, entries = scatter.scatter("After projection", subject, view, groups)
    steps = np.diag(_lengths(model)[:shown])
    entries += _arrows(axes, scatter.View(names), np.zeros(shown), steps)
    if shown > 1:
        axes.set_aspect("equal", "datalim")
    return scatter.finish(plot, entries, groups)


def explained(subject: Subject, model: PCA) -> Plot:
    """The kept components, and some of the next for comparison."""
    kept, training = model.n_components_, subject.features_of(subject.training)
    count = min(max(2 * kept, _LEAST_BARS), *training.shape)
    if count > kept:
        model = fitted_pca(training, count, standardize=model.standardize)
    shares, numbers = model.explained_variance_ratio_, np.arange(1, count + 1)
    plot, axes = canvas.chart("Explained variance", "component", "share of the variance", 7.6)
    edges = np.arange(count + 1) + 0.5
    entries = []
    for name, part, colour in [("kept", np.s_[:kept], "C0"), ("dropped", np.s_[kept:], "0.7")]:
        if count <= 2 * _LEAST_BARS and len(shares[part]):
            entries.append((axes.bar(numbers[part], shares[part], color=colour)[0], name))
        elif len(shares[part]):
            ends = np.append(edges[:-1][part], edges[1:][part][-1])
            entries.append((axes.stairs(shares[part], ends, fill=True, color=colour), name))
    marker = "o" if count <= _LEAST_BARS else ""
    line = axes.plot(numbers, shares.cumsum(), color="C1", marker=marker, markersize=4)[0]
    axes.set_ylim(0, 1.03)
    canvas.whole_ticks(axes.xaxis)
    axes.grid(alpha=0.3, axis="y")
    canvas.legend(plot, [*entries, (line, "cumulative")])
    return plot


def _lengths(model: PCA) -> np.ndarray:
    return _ARROW_SIGMAS * np.sqrt(model.explained_variance_[: len(_ARROW_COLOURS)])


def _arrows(
    axes: Any, view: scatter.View, centre: np.ndarray, steps: np.ndarray
) -> list[tuple[Any, str]]:
    """An arrow from `centre` along each step, and their legend entries."""
    entries = []
    for number, (step, colour) in enumerate(zip(steps, _ARROW_COLOURS, strict=False), 1):
        ends = scatter.coordinates(view, np.array([centre, centre + step]))
        if len(ends) == 3:
            line = axes.plot(*ends, color=colour, linewidth=2.5, marker="o", markevery=[1])[0]
        else:
            line = axes.plot(*ends, color=colour, linewidth=1)[0]
            style = {"arrowstyle": "-|>", "color": colour, "lw": 2.5, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", ends[:, 1], ends[:, 0], arrowprops=style)
        entries.append((line, f"pc_{number}, {_ARROW_SIGMAS} sigma long"))
    return entries
