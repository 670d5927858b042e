"""Writing files so that a reader sees the old one or the new one, and knows a damaged one."""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from xxhash import xxh3_128_digest

from featmill.errors import FeatmillError, cause

PARTIAL = ".featmill-partial"  # the suffix of a file that is still being written
_ATTEMPTS = 5
_SYNC_SECONDS = 0.02
_PAUSES = [0.002 * 2**n for n in range(10)]  # two seconds in all

Fill = Callable[[IO[bytes]], object]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a refused write into a message that names `path`."""
    try:
        yield
    except OSError as error:
        why = f"{cause(error)}. Choose another place"
        if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            why = f"{cause(error)}. Make room there, or choose another place"
        elif _is_held(error):
            why = (
                "another program has it open, or it is read-only. Close it, or choose another place"
            )
        raise FeatmillError(f"Cannot write {path}: {why}.") from None


def open_to_read(path: Path) -> IO[bytes]:
    """While it is open, `move` can still put another file in its place."""
    if os.name != "nt":
        return open(path, "rb")
    from featmill.windows import open_shared

    return open(_patiently(open_shared, path), "rb")


def move(origin: Path, target: Path) -> None:
    """Rename a file, over any that is there."""
    _patiently(_move, origin, target)


def remove(path: Path) -> None:
    with writing(path):
        _patiently(path.unlink, True)


def identity_of(path: str | Path) -> object:
    """The same for all paths to one file. Some file systems give every file the inode 0."""
    status = os.stat(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def _move(origin: Path, target: Path) -> None:
    try:
        os.replace(origin, target)
    except OSError as error:
        if not (_is_held(error) and target.is_file() and os.access(target, os.W_OK)):
            raise
        # Windows replaces no open file, but it renames and deletes one that `open_to_read` opened.
        os.replace(target, aside := partial_beside(target))
        try:
            os.replace(origin, target)
        except BaseException:
            os.replace(aside, target)
            raise
        with suppress(OSError):
            aside.unlink()


def _patiently[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """On Windows a virus scanner, an indexer or another build may hold a file for a moment."""
    for pause in _PAUSES:
        try:
            return function(*arguments)
        except OSError as error:
            if not _is_held(error):
                raise
        time.sleep(pause)
    return function(*arguments)


def _is_held(error: OSError) -> bool:
    return getattr(error, "winerror", 0) in (5, 32, 33)  # access denied, shared, locked


def partial_beside(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}{PARTIAL}")


def replace(path: Path, *parts: bytes | memoryview) -> None:
    write(path, lambda file: file.writelines(parts))


def write(path: Path, fill: Fill, durable: bool = False, unless: Callable[[], bool] = bool) -> None:
    """Have `fill` write a temporary file, and rename that, `unless` it then proves needless.

    If `durable`, the result survives a power cut.
    """
    with writing(path):
        for _ in range(_ATTEMPTS - 1):
            with suppress(FileNotFoundError, FileExistsError):  # the folder was pruned meanwhile
                return _write(path, fill, durable, unless)
        _write(path, fill, durable, unless)


def _write(path: Path, fill: Fill, durable: bool, unless: Callable[[], bool]) -> None:
    partial = partial_beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "x+b", buffering=1 << 18) as file:
            with _syncing(file) if durable else nullcontext():
                fill(file)
            if unless():
                return
            if durable:
                file.flush()
                os.fsync(file.fileno())
        move(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _syncing(file: IO[bytes]) -> Iterator[None]:
    """Let the disk take a large file while the rest of it is being made."""
    done, faults = threading.Event(), []

    def sync() -> None:
        try:
            while not done.wait(_SYNC_SECONDS):
                os.fsync(file.fileno())
        except OSError as error:  # the system reports a failed write only once
            faults.append(error)

    thread = threading.Thread(target=sync, daemon=True)
    with suppress(RuntimeError):  # none can start while Python is exiting
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.ident:
            thread.join()
    if faults:
        raise faults[0]


def write_sealed(path: Path, data: bytes | memoryview) -> None:
    """Write `data` behind a hash of itself and of its file name."""
    replace(path, _seal(path, data), data)


def read_sealed(path: Path) -> bytes | None:
    """What `write_sealed` wrote, or None if the file is missing, damaged or misnamed."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    data = content[16:]
    return data if content[:16] == _seal(path, data) else None


def _seal(path: Path, data: bytes | memoryview) -> bytes:
    return xxh3_128_digest(xxh3_128_digest(data) + os.fsencode(path.name))
