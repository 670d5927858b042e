"""The hash that a table holds of itself. Checking it needs neither NumPy nor Arrow."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xxhash import xxh3_128

from featmill import atomic
from featmill.errors import FeatmillError, cause
from featmill.messages import for_shell

BLANK = "0" * 32  # stands for the hash while it is computed
_MARK = b'"featmill_hash": "'  # last in the metadata; JSON escapes these quotes in users' text
_TAIL_BYTES = 4 << 20  # the metadata is followed by only a few bytes for each column
_PIECE_BYTES = 1 << 18


def seal(file: IO[bytes]) -> str:
    """Put its hash into a table that has just been written."""
    place = _place_of_hash(file)
    assert place is not None
    hashed = _hash(file, place)
    file.seek(place)
    file.write(hashed.encode())
    return hashed


def check(file: IO[bytes], path: Path) -> str:
    """An open table's hash, if it is whole."""
    if (place := _place_of_hash(file)) is None:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        ending = file.read(4)
        file.seek(0)
        if (start := file.read(4)) == b"PAR1" != ending:
            raise FeatmillError(
                f"{path} is cut short or damaged. Build it again, or copy it again."
            )
        if start == b"PAR1":
            raise FeatmillError(
                f"{path} is not a featmill table, or another program has saved it since. "
                f"Make a table of it with {_build_from(path)}."
            )
        raise FeatmillError(
            f"{path} is not a featmill table. Make one with `featmill build`; "
            f"if the file holds rows of your own, with {_build_from(path)}."
        )
    hashed = _hash(file, place)
    file.seek(place)
    if file.read(len(BLANK)) != hashed.encode():
        raise FeatmillError(
            f"{path} was edited or damaged after it was built. Build it again; or, to keep your "
            f"edits, make a table of it with {_build_from(path)}."
        )
    return hashed


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failed read into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise FeatmillError(f"Cannot read the table {path}: {cause(error)}.") from None


def hash_at(path: Path) -> str | None:
    """The hash of the table at `path`, or None if there is no whole one."""
    try:
        with atomic.open_to_read(path) as file:
            return check(file, path)
    except (OSError, FeatmillError):
        return None


def is_table(path: Path) -> bool:
    """Whether the file ends as a featmill table does, be it whole or damaged."""
    try:
        with atomic.open_to_read(path) as file:
            return _place_of_hash(file) is not None
    except OSError:
        return False


def copy(path: Path, target: Path, hashed: str) -> None:
    """Make `target` hold the table that has this hash. A file that already does is left alone."""

    def fill(file: IO[bytes]) -> None:
        with atomic.open_to_read(path) as table:
            shutil.copyfileobj(table, file, 1 << 20)

    if hash_at(target) != hashed:
        atomic.write(target, fill, durable=True)


def _build_from(path: Path) -> str:
    return f"`featmill build csv {for_shell(str(path))}`"


def _place_of_hash(file: IO[bytes]) -> int | None:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 8, 0))
    if not (ending := file.read(8)).endswith(b"PAR1"):
        return None
    footer = min(int.from_bytes(ending[:4], "little") + 8, _TAIL_BYTES, size)
    file.seek(size - footer)
    found = file.read(footer).rfind(_MARK)
    return None if found < 0 else size - footer + found + len(_MARK)


def _hash(file: IO[bytes], place: int) -> str:
    state = xxh3_128()
    file.seek(0)
    for start in range(0, place, _PIECE_BYTES):
        state.update(file.read(min(_PIECE_BYTES, place - start)))
    state.update(BLANK.encode())
    file.read(len(BLANK))
    while piece := file.read(_PIECE_BYTES):
        state.update(piece)
    return state.hexdigest()
