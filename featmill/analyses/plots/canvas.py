"""The common parts of the plots. matplotlib is imported when the first figure is made."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from featmill.messages import in_one_line

if TYPE_CHECKING:
    from featmill.analyses.plots.plot import Plot

MOST_COLOURS = 20
_GREY = (0.85, 0.85, 0.85)
_MOST_PANELS = 9


def figure(title: str, width: float, height: float) -> Plot:
    from featmill.analyses.plots.plot import Plot

    plot = Plot(figsize=(width, height), dpi=100, layout="constrained")
    lines = textwrap.wrap(title, int(10 * width), max_lines=3, break_on_hyphens=False)
    plot.suptitle("\n".join(literal(line, len(line)) for line in lines))
    return plot


def chart(title: str, x: str, y: str, width: float = 7.2, height: float = 4.8) -> tuple[Plot, Any]:
    """A figure with one pair of labelled axes."""
    plot = figure(title, width, height)
    return plot, plot.add_subplot(xlabel=literal(x), ylabel=literal(y))


def panels(
    title: str, chosen: str, merits: np.ndarray, features: Sequence[str], y: str
) -> tuple[Plot, list[tuple[int, Any]]]:
    """A figure, and the axes of each feature; of many features, of those with most merit."""
    shown = np.sort(np.argsort(-merits, kind="stable")[:_MOST_PANELS]).tolist()
    across = min(len(shown), 2 if len(shown) == 4 else 3)
    down = -(-len(shown) // across)
    if len(shown) < len(features):
        title += f": the {len(shown)} {chosen} of {len(features):,} features"
    plot = figure(title, max(3.4 * across + 1, 7), max(2.5 * down, 4))
    return plot, [
        (
            column,
            plot.add_subplot(down, across, place, xlabel=literal(features[column], 26), ylabel=y),
        )
        for place, column in enumerate(shown, 1)
    ]


def bins(values: np.ndarray) -> np.ndarray:
    """A histogram's edges. Whole numbers get whole bins, or the bars would look like a comb."""
    count = int(np.clip(np.sqrt(len(values)), 5, 40))
    low, high = values.min(), values.max()
    if max(-low, high) < 2**50 and not (values % 1).any():
        width = np.ceil((high - low + 1) / count)
        return np.arange(low - 0.5, high + width, width)
    least = 1e-9 * max(-low, high)
    return np.linspace(low - least, high + least, count + 1)


def literal(value: Any, most: int = 40) -> str:
    """A user's text as a label: one short line, and no formula between dollar signs."""
    text = in_one_line(value)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def legend(plot: Plot, entries: Sequence[tuple[Any, Any]], title: str | None = None) -> None:
    """A legend beside the axes, from pairs of a handle and its name."""
    handles = [handle for handle, _ in entries]
    small = {"fontsize": "small" if len(entries) <= 16 else "x-small"}
    box = plot.legend(handles, ["."] * len(entries), loc="outside right center", **small)
    if title:
        box.set_title(literal(title, 24))
    # Set afterwards: matplotlib drops an entry whose name starts with an underscore.
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set_text(literal(name, 26 if title else 56))


def colour(number: int) -> Any:
    """Ten strong colours, then ten pale ones, then the same again."""
    from matplotlib import colormaps

    return colormaps["tab20"](2 * (number % 10) + number // 10 % 2)[:3]


def swatch(shade: Any, marker: str = "o") -> Any:
    from matplotlib.lines import Line2D

    return Line2D([], [], color=shade, marker=marker, linestyle="")


def shades(plot: Plot, axes: Any, values: np.ndarray, name: str) -> np.ndarray:
    """A colour for each of these numbers, and a bar below the axes that explains them."""
    from matplotlib.cm import ScalarMappable

    scale = ScalarMappable(cmap="viridis")
    colours = scale.to_rgba(values)[:, :3]
    plot.colorbar(scale, ax=axes, label=literal(name), location="bottom", shrink=0.6, aspect=35)
    return colours


def whole_ticks(axis: Any) -> None:
    axis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def palette(sizes: np.ndarray, names: Sequence[Any]) -> tuple[np.ndarray, list[tuple[Any, Any]]]:
    """Each group's colour, and their legend. Of many groups, the smaller ones are grey."""
    present = np.flatnonzero(sizes)
    own = np.arange(len(names))
    if len(names) > MOST_COLOURS:
        own = np.sort(present[np.argsort(-sizes[present], kind="stable")[:MOST_COLOURS]])
    colours = np.tile(_GREY, (len(names), 1))
    for place, number in enumerate(own):
        colours[number] = colour(place)
    entries = [(swatch(colours[number]), names[number]) for number in own.tolist() if sizes[number]]
    if others := len(present) - len(entries):
        entries.append((swatch(_GREY), f"{others:,} more"))
    return colours, entries
