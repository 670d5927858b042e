"""A table as a file for each split, in a folder that may hold users' own files."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from featmill.errors import FeatmillError, UsageError
from featmill.frames import EQUAL_LENGTHS, differ_in_length
from featmill.messages import say
from featmill.outputs import Delivery
from featmill.splits.names import SPLITS
from featmill.table import writers

if TYPE_CHECKING:
    from featmill.table.table import Table

_KEY = "labels.txt"


def export(table: Table, folder: Path, format: str, force: bool) -> list[Path]:
    if format not in writers.FORMATS:
        raise UsageError(f"--format takes one of {', '.join(writers.FORMATS)}; got {format!r}.")
    if format != "npz" and differ_in_length(table.file.shapes):
        raise FeatmillError(
            f"The rows differ in length, which only --format npz holds. {EQUAL_LENGTHS}"
        )
    splits = {f"{split}.{format}": rows for split in SPLITS if len(rows := table.rows(split))}
    names, rivals = list(splits), [f"{split}.{format}" for split in SPLITS]
    if format == "txt":
        rivals.append(_KEY)
        names += [_KEY] if writers.has_text_labels(table.file) else []
    columns = writers.columns_of_csv(table.file) if format == "csv" else {}
    delivery = Delivery(folder, f"export {format}", table.inputs(), force, rivals, columns)
    with delivery.staged(names) as paths, ExitStack() as stack:
        files = {name: stack.enter_context(open(path, "xb")) for name, path in paths.items()}
        writers.FORMATS[format](table.file, [(files[name], splits[name]) for name in splits])
        if _KEY in files:
            writers.write_key(table.file, files[_KEY])
    say(table.split_summary())
    if not table.has_labels:
        again = " Read it back with `featmill build txt DIR --label none`."
        again = again if format == "txt" else ""
        say(f"The table has no labels, so every column is a feature.{again}")
    elif _KEY in names:
        say(f"The labels are written as integers; {_KEY} is the key.")
    if format == "txt" and (groups := table.file.info["groups"]):
        say(f"Text files have no {' or '.join(groups)}, so folds of them will leak. csv keeps it.")
    return [folder / name for name in names]
