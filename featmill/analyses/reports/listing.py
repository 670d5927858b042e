"""A small table of results, as text, HTML, CSV and a data frame. Users' text stays text in each."""

from __future__ import annotations

import csv
import io
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import TextWrapper
from typing import TYPE_CHECKING, Any

import numpy as np

from featmill.messages import counted, in_one_line, inert
from featmill.spelling import as_typed

if TYPE_CHECKING:
    import pandas as pd

Column = Sequence[Any] | np.ndarray
NamedColumns = list[tuple[Any, Column]]  # each with its name

_NAMING = ("class", "label", "true")  # columns whose numbers are names, and are never rounded


@dataclass(frozen=True)
class Listing:
    """Named columns. Files and frames hold them whole; the other fields decide what is shown."""

    title: str
    columns: Sequence[tuple[Any, Column]]
    style: str = ".6g"
    most: int | None = 60  # rows
    widest: int = 25  # columns
    indexed: bool = False  # the first column names the rows

    @classmethod
    def of(cls, title: str, records: Sequence[Mapping[str, Any]], **settings: Any) -> Listing:
        """From one dict a row."""
        names = records[0] if records else ()
        return cls(title, [(name, [row[name] for row in records]) for name in names], **settings)

    def __len__(self) -> int:
        return len(self.columns[0][1]) if self.columns else 0

    def text(self, width: int = sys.maxsize) -> str:
        """Columns that pass `width` go on below, beside the first again."""
        shown, rest = self._shown()
        padded, most = [], max(width // 2 - 2, 12)
        fits = sum(2 + max(map(len, cells)) for cells, _ in shown) <= width
        for cells, numeric in shown:
            cells = [c if fits or len(c) <= most else c[: most - 3] + "..." for c in cells]
            size = max(map(len, cells))
            padded.append([cell.rjust(size) if numeric else cell.ljust(size) for cell in cells])
        parts = [padded[:1]]
        for column in padded[1:]:
            if parts[-1][1:] and sum(2 + len(each[0]) for each in (*parts[-1], column)) > width:
                parts.append(padded[:1])
            parts[-1].append(column)
        grids = [
            "\n".join(("  " + "  ".join(row)).rstrip() for row in zip(*part, strict=True))
            for part in parts
        ]
        title = wrapped(as_typed(in_one_line(self.title)), width)
        return "\n".join(filter(None, [title, "\n\n".join(grids), rest and f"  ({rest})"]))

    def html(self) -> str:
        shown, rest = self._shown()
        sides = ["right" if numeric else "left" for _, numeric in shown]
        lines = []
        for number, row in enumerate(zip(*(cells for cells, _ in shown), strict=True)):
            tag = "td" if number else "th"
            cells = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
            lines.append(f"<tr>{''.join(cells)}</tr>")
        ending = f"<p><small>({rest})</small></p>" if rest else ""
        return f"<h4>{escape(as_typed(self.title))}</h4><table>{''.join(lines)}</table>{ending}"

    def csv(self) -> bytes:
        """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        stream = io.StringIO()
        writer = csv.writer(stream)
        writer.writerow(_inert(self._names()))
        writer.writerows(zip(*(_inert(column) for _, column in self.columns), strict=True))
        return stream.getvalue().encode(errors="backslashreplace")

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        names = self._names()
        frame = pd.DataFrame(dict(zip(names, (c for _, c in self.columns), strict=True)))
        return frame.set_index(names[0]) if self.indexed else frame

    def _names(self) -> list[Any]:
        return distinct(name for name, _ in self.columns)

    def _shown(self) -> tuple[list[tuple[list[str], bool]], str]:
        """Each column's header and cells and whether it holds numbers; and what is left out."""
        shown = []
        for name, column in self.columns[: self.widest]:
            values = _listed(column[: self.most])
            numeric = not any(isinstance(value, str) for value in values)
            style = "" if name in _NAMING else self.style
            cells = [in_one_line(name), *(_cell(value, style) for value in values)]
            shown.append((cells, numeric))
        more = {
            "more row": len(self) - (self.most or len(self)),
            "more column": len(self.columns) - self.widest,
        }
        return shown, " and ".join(counted(n, noun) for noun, n in more.items() if n > 0)


def wrapped(text: str, width: int) -> str:
    wrapper = TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(line) if len(line) > width else line for line in text.split("\n"))


def distinct(names: Iterable[Any]) -> list[Any]:
    """The names, with `_2`, `_3` added to repeats."""
    taken: dict[Any, None] = {}
    for name in names:
        free, number = name, 1
        while free in taken:
            number += 1
            free = f"{name}_{number}"
        taken[free] = None
    return list(taken)


def _listed(column: Column) -> list[Any]:
    return column.tolist() if isinstance(column, np.ndarray) else list(column)


def _cell(value: Any, style: str) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else format(value, style)
    return "-" if value is None else in_one_line(value)


def _inert(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        gaps = np.isnan(column)
        return (np.where(gaps, np.array(None), column) if gaps.any() else column).tolist()
    return [inert(value) if isinstance(value, str) else value for value in _listed(column)]
