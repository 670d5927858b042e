"""Writing files so that a reader sees the old one or the new one, and knows a damaged one."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from xxhash import xxh3_128_digest

from featmill.errors import FeatmillError, cause

PARTIAL = ".featmill-partial"  # the suffix of a file that is still being written
_ATTEMPTS = 5
_SYNC_SECONDS = 0.1

Fill = Callable[[IO[bytes]], object]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a refused write into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise FeatmillError(
            f"Cannot write {path}: {cause(error)}. Make room there, or choose another place."
        ) from None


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
        os.replace(partial, path)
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
