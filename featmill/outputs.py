"""Writing where users keep their files. One rule holds for every command.

A file is replaced or removed only if featmill wrote it and nobody has changed it since, or with
--force; and an input never is. A folder's record, or a lone page's own mark, proves which are ours.
"""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xxhash import xxh3_128, xxh3_128_hexdigest

from featmill.atomic import identity_of, move, partial_beside, remove, replace, writing
from featmill.errors import FeatmillError, UsageError
from featmill.messages import listed

RECORD = ".featmill-export.json"  # the hash of each file that featmill wrote beside it, by name
OWNERS, COLUMNS = ".written by", ".columns"  # its other entries, each by the files' names
_MARK = b"<!-- featmill %s -->\n"
_FILE_SUFFIX = (
    r"\.(arff|bmp|csv|docx|feather|gif|gz|h5|html?|jpe?g|json|mat|md|np[yz]|parquet|pdf|pkl|png"
    r"|svg|tiff?|tsv|txt|webp|xlsx?|zip)"
)


@dataclass(frozen=True)
class Inputs:
    """The files that a command's results come from, wherever they lie now."""

    paths: Sequence[Path] = ()
    hashes: Collection[str] = ()  # of their content
    names: Collection[str | None] = ()  # for tables of format 1, which know no more

    def include(self, path: Path, hashed: str | None) -> bool:
        same = any(
            each.exists() and path.exists() and identity_of(path) == identity_of(each)
            for each in self.paths
        )
        return same or hashed in self.hashes or (hashed is not None and path.name in self.names)


@dataclass(frozen=True)
class Delivery:
    """One command's files for a folder. They replace that `owner`'s earlier ones, as a set."""

    folder: Path
    owner: str
    inputs: Inputs
    force: bool
    rivals: Sequence[str] = ()  # names that must not stay beside the set, whoever wrote them
    columns: Mapping[str, Any] = field(default_factory=dict)  # what reading them back will need

    @contextmanager
    def staged(self, names: Sequence[str]) -> Iterator[dict[str, Path]]:
        """A temporary path to write each file to. All are then put in place, or none."""
        staged = {name: partial_beside(self.folder / name) for name in (*names, RECORD)}
        with writing(self.folder):
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                yield {name: staged[name] for name in names}
                fresh = {name: _hash(staged[name]) for name in names}
                record = _record(self.folder)
                changing = self._changing(fresh, record)
                self._note(record, fresh, changing)
                staged[RECORD].write_text(json.dumps(record, sort_keys=True))
                _swap(self.folder, staged, [*changing, RECORD])
            finally:
                for path in staged.values():
                    with suppress(OSError):
                        path.unlink()

    def _changing(self, fresh: Mapping[str, str | None], record: dict[str, Any]) -> list[str]:
        """The names to replace or remove. Raises if the rule forbids one that must be."""
        earlier = [name for name, owner in record[OWNERS].items() if owner == self.owner]
        changing, foreign = [], []
        for name in dict.fromkeys([*fresh, *self.rivals, *earlier]):
            path, must = self.folder / name, name in fresh or name in self.rivals
            if path.name != name or (path.is_dir() and not must):
                continue
            if path.is_dir():
                raise FeatmillError(f"{path} is a folder, so it cannot be replaced. Move it away.")
            if (there := _hash(path)) is not None and there == fresh.get(name):
                continue  # a user's file that is what we would write stays the user's
            is_ours = not os.path.lexists(path) or (there and there == record.get(name))
            is_input = self.inputs.include(path, there)
            if must and is_input:
                raise is_an_input(path)
            if must and not (is_ours or _is_marked(path)):
                foreign.append(name)
            if must or (is_ours and not is_input):
                changing.append(name)
        if foreign and not self.force:
            raise not_ours(self.folder / foreign[0], foreign[1:])
        return changing

    def _note(self, record: dict[str, Any], fresh: Mapping[str, Any], changing: list[str]) -> None:
        for name in changing:
            for entries in (record, record[OWNERS], record[COLUMNS]):
                entries.pop(name, None)
        for name, hashed in fresh.items():
            if name in changing or record.get(name) == hashed:
                record[name], record[OWNERS][name] = hashed, self.owner
                record[COLUMNS] |= {name: self.columns} if self.columns else {}


def write_page(path: Path, page: bytes, inputs: Inputs, force: bool) -> None:
    """A lone HTML file, which ends in its own mark."""
    if inputs.include(path, there := _hash(path)):
        raise is_an_input(path)
    is_ours = _is_marked(path) or (there and _record(path.parent).get(path.name) == there)
    if os.path.lexists(path) and not (is_ours or force):
        raise not_ours(path)
    replace(path, marked(page))


def marked(page: bytes) -> bytes:
    return page + _MARK % xxh3_128_hexdigest(page).encode()


def not_ours(path: Path, others: Sequence[str] = ()) -> FeatmillError:
    more = f" (likewise {listed(others)})" if others else ""
    return FeatmillError(
        f"{path} is in the way: featmill did not write it, or it has changed since{more}. "
        "Choose another place, or replace it with --force."
    )


def folder_at(folder: str | os.PathLike[str], wanted: str = "a folder") -> Path:
    """An output folder, which need not exist yet. A name such as `small.jpg` is not one."""
    path, given = Path(folder).expanduser(), os.fspath(folder)
    is_file = path.exists() or (names_a_file(path) and not given.endswith(("/", os.sep)))
    if not given or (is_file and not path.is_dir()):
        raise UsageError(f"The output goes into {wanted}, and {given!r} is not the name of one.")
    return path


def names_a_file(path: Path) -> bool:
    return bool(re.fullmatch(_FILE_SUFFIX, path.suffix.lower()))


def is_an_input(path: Path) -> FeatmillError:
    return FeatmillError(
        f"{path} is an input, so it is not replaced, even with --force. Choose another place."
    )


def _is_marked(path: Path) -> bool:
    if path.suffix.lower() not in (".html", ".htm") or not path.is_file():
        return False
    content = path.read_bytes()
    return content == marked(content[: -len(marked(b""))])


def _swap(folder: Path, staged: Mapping[str, Path], names: list[str]) -> None:
    """Move the old files aside and the new ones in. After a failure, all are moved back."""
    aside = {n: partial_beside(folder / n) for n in names if os.path.lexists(folder / n)}
    moves = [(name, folder / name, place) for name, place in aside.items()]
    moves += [(name, staged[name], folder / name) for name in names if name in staged]
    done = []
    try:
        for name, origin, place in moves:
            with writing(folder / name):
                move(origin, place)
            done.append((origin, place))
    except BaseException:
        for origin, place in reversed(done):
            move(place, origin)
        raise
    for place in aside.values():
        remove(place)


def parsed_record(data: bytes) -> dict[str, Any]:
    """A damaged one proves nothing."""
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        record = None
    record = record if isinstance(record, dict) else {}
    return record | {key: {} for key in (OWNERS, COLUMNS) if not isinstance(record.get(key), dict)}


def _record(folder: Path) -> dict[str, Any]:
    return parsed_record((folder / RECORD).read_bytes() if (folder / RECORD).is_file() else b"")


def _hash(path: Path) -> str | None:
    if not path.is_file():
        return None
    state = xxh3_128()
    with open(path, "rb") as file:
        while piece := file.read(1 << 18):
            state.update(piece)
    return state.hexdigest()
