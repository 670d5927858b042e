"""What an analysis returns: its numbers, frames and figures, each made when it is first wanted."""

from __future__ import annotations

import base64
import json
import math
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from featmill.analyses.reports.listing import Listing, wrapped
from featmill.errors import raising_as_typed
from featmill.messages import listed, printable, say
from featmill.outputs import Delivery, Inputs, folder_at
from featmill.spelling import as_typed

if TYPE_CHECKING:
    import pandas as pd

    from featmill.analyses.plots.plot import Plot
    from featmill.analyses.subject import Subject
    from featmill.keywords import PathLike


class Verbatim(str):
    """A paragraph that is copied, and so is neither wrapped nor reworded."""


class Lazy[T](Mapping[str, T]):
    """A mapping whose values are made on first use, and kept."""

    def __init__(self) -> None:
        self._makers: dict[str, Callable[[], T]] = {}
        self._made: dict[str, T] = {}

    def add(self, name: str, make: Callable[[], T]) -> None:
        self._makers[name] = make

    def __getitem__(self, name: str) -> T:
        if name not in self._made:
            if name not in self:
                raise KeyError(f"There is no {name!r}. There are: {listed(self, 30)}.")
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return f"<{', '.join(self)}>"


class Report:
    """The result of an analysis. Print it, or leave it as a notebook cell's last line.

    `frames` holds its data frames and `figures` its matplotlib figures, by name. `to_dict()` is
    what `--json` prints, and `save(folder)` is what `-o` does. Each frame, and each other key of
    `to_dict()`, is also an attribute: `report.grid`, `report.best`.
    """

    def __init__(
        self,
        command: str,
        title: str,
        subjects: Sequence[Subject],
        output: PathLike | None = None,
        force: bool = False,
    ) -> None:
        self.folder = None if output is None else folder_at(output)
        self.title, self.owner, self._force = title, command, force
        self.frames: Lazy[pd.DataFrame] = Lazy()
        self.figures: Lazy[Plot] = Lazy()
        self.files: dict[str, Callable[[], bytes]] = {}
        self.writers: dict[str, Callable[[Path], object]] = {}  # files that write themselves
        self.notes: list[str] = []
        self.numbers: dict[str, Any] = {}
        self.files_read: list[Path] = []  # beside the tables
        self.subjects = subjects
        self._blocks: list[str | Callable[[], Listing]] = []
        self.files[f"{command}.json"] = lambda: as_json(self.to_dict())
        for subject in subjects:
            self.notes += [note for note in subject.notes if note not in self.notes]

    def note(self, message: str) -> None:
        """Advice or a caveat. It is said at once, and kept."""
        say(message)
        self.notes.append(message)

    def show(self, block: str | Callable[[], Listing]) -> None:
        """Add a paragraph or a listing to what is printed."""
        self._blocks.append(block)

    def add_listing(self, name: str, make: Callable[[], Listing], shown: bool = False) -> None:
        """Add a frame, and its CSV file."""
        self.frames.add(name, lambda: make().frame())
        self.files[f"{name}.csv"] = lambda: make().csv()
        if shown:
            self.show(make)

    def add_plot[*Given](
        self, name: str, draw: Callable[[*Given], Plot], *arguments: *Given
    ) -> None:
        """Add a figure, and its PNG file."""

        def make() -> Plot:
            plot = draw(*arguments)
            if any(subject.synthetic for subject in self.subjects):
                plot.supxlabel("Synthetic data", x=0.99, ha="right", fontsize="small", color="0.4")
            return plot

        self.figures.add(name, make)
        self.files[f"{name}.png"] = lambda: self.figures[name].png()

    def finished(self) -> Report:
        """Itself, saved if the call named a folder."""
        if self.folder:
            self.save(self.folder, self._force)
        return self

    def to_dict(self) -> dict[str, Any]:
        """The results as plain values that JSON can hold."""
        return plain(self.numbers | {"notes": self.notes})

    @raising_as_typed()
    def save(self, folder: PathLike, force: bool = False) -> list[Path]:
        """Write the plots, the numbers and the frames into `folder`, and return their paths.

        They replace this command's earlier files. Anyone else's are replaced only with `force`.
        """
        folder, names = folder_at(folder), [*self.files, *self.writers]
        with Delivery(folder, self.owner, self.inputs(), force).staged(names) as staged:
            for name, make in self.files.items():
                staged[name].write_bytes(make())
            for name, write in self.writers.items():
                write(staged[name])
        say(f"Wrote {listed(names, 30)} in {folder}.")
        return [folder / name for name in names]

    def inputs(self) -> Inputs:
        each = [subject.table.inputs() for subject in self.subjects]
        paths = [*self.files_read, *(path for inputs in each for path in inputs.paths)]
        hashes = {hashed for inputs in each for hashed in inputs.hashes}
        return Inputs(paths, hashes, {name for inputs in each for name in inputs.names})

    def show_caveats(self, subject: Subject) -> None:
        """What weakens the score that was just shown."""
        if subject.caveats:
            self.show("\n".join(f"Caveat: {caveat}" for caveat in subject.caveats))

    def to_html(self) -> str:
        """The results and the plots, as a fragment that refers to no other file."""
        shown = "".join(block for block in self._blocks if isinstance(block, str))
        lead = [subject.introduction for subject in self.subjects]
        lead += [note for note in self.notes if note not in shown]
        parts = [
            f"<h3>{escape(self.title)}</h3>",
            *(f"<p>{escape(as_typed(line))}</p>" for line in lead),
        ]
        for block in self._blocks:
            if isinstance(block, Verbatim):
                parts.append(f'<pre style="white-space:pre-wrap">{escape(block)}</pre>')
            elif isinstance(block, str):
                parts.append(f'<p style="white-space:pre-wrap">{escape(as_typed(block))}</p>')
            else:
                parts.append(block().html())
        for name, figure in self.figures.items():
            source = "data:image/png;base64," + base64.b64encode(figure.png()).decode()
            parts.append(f'<img alt="{escape(name)}" style="max-width:100%" src="{source}">')
        # Notebooks would typeset the text between two dollar signs.
        return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("frames", ()):
            return self.frames[name]
        if name in vars(self).get("numbers", ()):
            return plain(self.numbers[name])
        raise AttributeError(f"This report has no {name!r}; dir() lists what it has.")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.frames, *self.numbers})

    def __repr__(self) -> str:
        width, parts = _terminal_width(), []
        for block in self._blocks:
            if isinstance(block, Verbatim):
                parts.append(printable(block))
            elif isinstance(block, str):
                parts.append(wrapped(printable(as_typed(block)), width))
            else:
                parts.append(block().text(width))
        return "\n\n".join(parts)

    _repr_html_ = to_html


def _terminal_width() -> int:
    """What goes to a pipe or a file is never wrapped, unless COLUMNS asks for that."""
    shown = "COLUMNS" in os.environ or (sys.stdout and sys.stdout.isatty())
    return shutil.get_terminal_size().columns if shown else sys.maxsize


def as_json(value: Any) -> bytes:
    return json.dumps(plain(value)).encode() + b"\n"


def plain(value: Any) -> Any:
    """`value` in Python's own types, with None for NaN and the infinities, which JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        exact = value.dtype.kind in "biu" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if exact else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [each if type(each) in (str, int) else plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
