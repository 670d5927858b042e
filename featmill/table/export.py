"""A table as a file for each split, in a folder that may hold users' own files."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from xxhash import xxh3_128

from featmill.atomic import partial_beside, writing
from featmill.errors import FeatmillError, UsageError
from featmill.messages import listed, say
from featmill.sources.source import EXPORT_RECORD
from featmill.splits.names import SPLITS
from featmill.table import writers

if TYPE_CHECKING:
    from featmill.table.table import Table

_KEY = "labels.txt"


def export(table: Table, folder: Path, format: str, force: bool) -> list[Path]:
    if format not in writers.FORMATS:
        raise UsageError(f"--format takes one of {', '.join(writers.FORMATS)}; got {format!r}.")
    splits = {f"{split}.{format}": rows for split in SPLITS if len(rows := table.rows(split))}
    contents, possible = list(splits), [f"{split}.{format}" for split in SPLITS]
    if format == "txt":
        possible.append(_KEY)
        contents += [_KEY] if writers.has_text_labels(table.file) else []
    staged = {name: partial_beside(folder / name) for name in (*contents, EXPORT_RECORD)}
    with writing(folder):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                files = {name: stack.enter_context(open(staged[name], "xb")) for name in contents}
                writers.FORMATS[format](table.file, [(files[n], splits[n]) for n in splits])
                if _KEY in files:
                    writers.write_key(table.file, files[_KEY])
            _put_in_place(folder, staged, possible, force)
        finally:
            for path in staged.values():
                with suppress(OSError):
                    path.unlink()
    say(table.split_summary())
    if not table.has_labels:
        again = (
            " Read it back with `featmill build txt DIR --label none`." if format == "txt" else ""
        )
        say(f"The table has no labels, so every column is a feature.{again}")
    elif _KEY in contents:
        say(f"The labels are written as integers; {_KEY} is the key.")
    return [folder / name for name in contents]


def _put_in_place(folder: Path, staged: dict[str, Path], possible: list[str], force: bool) -> None:
    """Swap the old set for the staged one, and note which of its files are ours."""
    record = _record(folder)
    fresh = {name: _hash(staged[name]) for name in possible if name in staged}
    foreign, changing = [], []
    for name in possible:
        path = folder / name
        if path.is_dir():
            raise FeatmillError(f"{path} is a folder, so it cannot be replaced. Move it away.")
        there = _hash(path) if path.exists() else None
        ours = there is not None and record.get(name) == there
        same = there is not None and fresh.get(name) == there
        if not (ours and same):
            record.pop(name, None)
        if not same:  # a user's file that is what we would write stays the user's
            changing.append(name)
            foreign += [name] if os.path.lexists(path) and not ours else []
    if foreign and not force:
        raise FeatmillError(
            f"{folder} has {listed(foreign)}, which featmill did not write or which changed since. "
            "Choose another folder, or replace them with --force."
        )
    record |= {name: fresh[name] for name in changing if name in fresh}
    staged[EXPORT_RECORD].write_text(json.dumps(record, sort_keys=True))
    names = [*changing, EXPORT_RECORD]
    aside = {
        name: partial_beside(folder / name) for name in names if os.path.lexists(folder / name)
    }
    moves = [(folder / name, place) for name, place in aside.items()]
    moves += [(staged[name], folder / name) for name in names if name in staged]
    done = []
    try:
        for move in moves:
            os.replace(*move)
            done.append(move)
    except BaseException:
        for origin, place in reversed(done):
            os.replace(place, origin)
        raise
    for place in aside.values():
        place.unlink()


def _record(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if isinstance(record := json.loads((folder / EXPORT_RECORD).read_bytes()), dict):
            return record
    return {}


def _hash(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()  # type: ignore[arg-type]
