"""One step's blocks for the files of one build: in memory if they are few, else on disk."""

import os
import tempfile
import threading
import weakref
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from featmill.atomic import writing
from featmill.blocks.packed import Blocks, Buffer, runs
from featmill.blocks.rowtype import RowType

MEMORY_BYTES = 16 << 20


class Spool:
    """A file is a position in the catalog. Blocks come in any order, and are read by row.

    Reading them from the cache again would not do: it may be pruned meanwhile, and it never holds
    those of a step that runs uncached. Past `memory` bytes they go to a nameless file in `folder`.
    """

    def __init__(self, files: int, folder: Path | None, memory: float | None = None) -> None:
        self.counts = np.zeros(files, np.int64)  # each file's rows
        self.typed = np.full(files, -1, np.int32)  # its place in `types`; -1 while it has no block
        self._starts = np.zeros(files, np.int64)
        self._uneven: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # each row's type and start
        self._known_sizes = np.zeros(0, np.int64)
        self._types: dict[RowType, int] = {}
        self._pieces: list[Buffer] = []  # what is in memory
        self._bounds = [0]  # of the pieces, each with a gap after it, so that no run spans two
        self._room = MEMORY_BYTES if memory is None else memory
        self._folder = folder
        self._reading = threading.Lock()
        self._file: IO[bytes] | None = None

    @property
    def types(self) -> list[RowType]:
        return list(self._types)

    def add(self, files: np.ndarray, blocks: Blocks) -> None:
        starts = self._store(blocks.data) + blocks.bounds()[:-1]
        typed, firsts = blocks.typed_among(self._types), np.cumsum(blocks.arrays) - blocks.arrays
        self._starts[files], self.typed[files] = starts[firsts], typed[firsts]
        self.counts[files] = blocks.counts[firsts] * blocks.arrays
        for file in self._uneven.keys() & set(files.tolist()) if self._uneven else ():
            del self._uneven[file]
        for place in np.flatnonzero(blocks.arrays > 1):
            own = slice(firsts[place], firsts[place] + blocks.arrays[place])
            self._uneven[int(files[place])] = typed[own], starts[own]

    def share(self, files: np.ndarray, others: np.ndarray) -> None:
        """Give `files` the blocks of `others`, whose content they have."""
        for values in (self._starts, self.counts, self.typed):
            values[files] = values[others]
        for file, other in (
            zip(files.tolist(), others.tolist(), strict=True) if self._uneven else ()
        ):
            if other in self._uneven:
                self._uneven[file] = self._uneven[other]
            else:
                self._uneven.pop(file, None)

    def blocks(self, files: np.ndarray) -> Blocks:
        """Of a step whose rows have one length in a file, as a decoder's have."""
        typed, counts, starts = self.typed[files], self.counts[files], self._starts[files]
        data = self._read(starts, starts + self._sizes()[typed] * counts)
        return Blocks(self.types, typed, counts, np.ones(len(files), np.int64), data)

    def row_bytes(self, files: np.ndarray, parts: np.ndarray) -> np.ndarray:
        return self._sizes()[self._located(files, parts)[0]]

    def each_row(self, files: np.ndarray, parts: np.ndarray) -> Blocks:
        """Row `parts[i]` of the block of `files[i]`, for each i, as a block of its own."""
        (typed, starts), ones = self._located(files, parts), np.ones(len(files), np.int64)
        return Blocks(
            self.types, typed, ones, ones, self._read(starts, starts + self._sizes()[typed])
        )

    def rows(self, files: np.ndarray, parts: np.ndarray, common: RowType) -> np.ndarray:
        """The same rows in one array, as the type `common`."""
        types, (typed, starts), found = self.types, self._located(files, parts), []
        for number in np.flatnonzero(np.bincount(typed)):
            own, kind = typed == number, types[number]
            data = self._read(starts[own], starts[own] + kind.size)
            found.append((own, np.frombuffer(data, kind.dtype).reshape(-1, *kind.shape)))
        if len(found) == 1 and found[0][1].dtype == common.dtype:
            return found[0][1]
        rows = np.empty((len(files), *common.shape), common.dtype)
        for own, some in found:
            rows[own] = some[list(common.fields)] if common.fields else some
        return rows

    def _sizes(self) -> np.ndarray:
        """Of a row of each type."""
        if len(self._known_sizes) < len(self._types):
            self._known_sizes = np.array([each.size for each in self._types], np.int64)
        return self._known_sizes

    def _located(self, files: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's type and start."""
        typed = self.typed[files]
        starts = self._starts[files] + parts * self._sizes()[typed]
        for place, file in enumerate(files.tolist() if self._uneven else ()):
            if file in self._uneven:
                typed[place], starts[place] = (each[parts[place]] for each in self._uneven[file])
        return typed, starts

    def _store(self, data: Buffer) -> int:
        """Where `data` now starts. Places in the file follow those in memory."""
        if self._file is None and self._bounds[-1] + len(data) <= self._room:
            self._pieces.append(data)
            self._bounds.append(self._bounds[-1] + len(data) + 1)
            return self._bounds[-2]
        with writing(self._folder or Path(tempfile.gettempdir())):
            if self._file is None:
                if self._folder:
                    self._folder.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
        return self._bounds[-1] + start

    def _read(self, starts: np.ndarray, ends: np.ndarray) -> Buffer:
        pieces = [self._piece(start, end) for start, end in runs(starts, ends)]
        return pieces[0] if len(pieces) == 1 else b"".join(pieces)

    def _piece(self, start: int, end: int) -> Buffer:
        number = bisect_right(self._bounds, start) - 1
        offset = start - self._bounds[number]
        if number < len(self._pieces):
            return memoryview(self._pieces[number])[offset : offset + end - start]
        assert self._file
        with self._reading:
            self._file.seek(offset)
            return self._file.read(end - start)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries a write that failed once more
        file.close()
