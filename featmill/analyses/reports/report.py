"""What an analysis returns: its numbers, frames and figures, each made when it is first wanted."""

from __future__ import annotations

import base64
import json
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, TypeVarTuple

import numpy as np

from featmill import atomic
from featmill.analyses.reports.listing import Listing, printable
from featmill.errors import UsageError
from featmill.messages import listed, say

if TYPE_CHECKING:
    import pandas as pd

    from featmill.analyses.plots.plot import Plot
    from featmill.analyses.subject import Subject
    from featmill.keywords import PathLike

T = TypeVar("T")
Given = TypeVarTuple("Given")


class Command(str):
    """A paragraph for the shell."""


class Lazy(Mapping[str, T], Generic[T]):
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
        self, command: str, title: str, subjects: Sequence[Subject], output: PathLike | None = None
    ) -> None:
        self.folder = None if output is None else folder_at(output)
        self.title = title
        self.frames: Lazy[pd.DataFrame] = Lazy()
        self.figures: Lazy[Plot] = Lazy()
        self.files: dict[str, Callable[[], bytes]] = {}
        self.writers: dict[str, Callable[[Path], object]] = {}  # files that write themselves
        self.notes: list[str] = []
        self.numbers: dict[str, Any] = {}
        self.inputs = [subject.table.path for subject in subjects]
        self._subjects = subjects
        self._blocks: list[str | Callable[[], Listing]] = []
        self.files[f"{command}.json"] = lambda: as_json(self.to_dict())
        for subject in subjects:
            self.notes += subject.notes

    def note(self, message: str) -> None:
        """Advice or a caveat. It is said at once, and kept."""
        say(printable(message))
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

    def add_plot(self, name: str, draw: Callable[[*Given], Plot], *arguments: *Given) -> None:
        """Add a figure, and its PNG file."""

        def make() -> Plot:
            plot = draw(*arguments)
            if any(subject.synthetic for subject in self._subjects):
                plot.supxlabel("Synthetic data", x=0.99, ha="right", fontsize="small", color="0.4")
            return plot

        self.figures.add(name, make)
        self.files[f"{name}.png"] = lambda: self.figures[name].png()

    def finished(self) -> Report:
        """Itself, saved if the call named a folder."""
        if self.folder:
            self.save(self.folder)
        return self

    def to_dict(self) -> dict[str, Any]:
        """The results as plain values that JSON can hold."""
        return plain(self.numbers | {"notes": self.notes})

    def save(self, folder: PathLike) -> list[Path]:
        """Write the plots, the numbers and the frames into `folder`, and return their paths."""
        folder = folder_at(folder)
        paths = [folder / name for name in (*self.files, *self.writers)]
        for path in paths:
            self.check_target(path)
        # All are made before any is written, so that a failure does not mix two runs' files.
        contents = {name: make() for name, make in self.files.items()}
        for name, write in self.writers.items():
            write(folder / name)
        for name, content in contents.items():
            atomic.replace(folder / name, content)
        say(f"Wrote {listed((path.name for path in paths), 30)} in {folder}.")
        return paths

    def check_target(self, path: Path) -> None:
        """Refuse to write over what the analysis read, or over the file that its table is from."""
        if not path.exists():
            return
        read = any(each.exists() and path.samefile(each) for each in self.inputs)
        if read or any(subject.came_from(path.name) for subject in self._subjects):
            raise UsageError(f"{path} is an input, so it is not replaced. Choose another folder.")

    def to_html(self) -> str:
        """The results and the plots, as a fragment that refers to no other file."""
        lead = [subject.introduction for subject in self._subjects] + self.notes
        parts = [f"<h3>{escape(self.title)}</h3>", *(f"<p>{escape(line)}</p>" for line in lead)]
        for block in self._blocks:
            if isinstance(block, Command):
                parts.append(f'<pre style="white-space:pre-wrap">{escape(block)}</pre>')
            elif isinstance(block, str):
                parts.append(f'<p style="white-space:pre-wrap">{escape(block)}</p>')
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
        return "\n\n".join(
            "\n".join(map(printable, block.split("\n")))
            if isinstance(block, str)
            else block().text()
            for block in self._blocks
        )

    _repr_html_ = to_html


def folder_at(folder: PathLike, wanted: str = "a folder") -> Path:
    """An output folder, which need not exist yet."""
    path = Path(folder).expanduser()
    if not os.fspath(folder) or (path.exists() and not path.is_dir()):
        raise UsageError(f"-o takes {wanted}, and {os.fspath(folder)!r} is not one.")
    return path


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
