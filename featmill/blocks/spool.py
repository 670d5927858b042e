"""One step's blocks for the files of one build: in memory if they are few, else on disk."""

import os
import tempfile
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
        self._types: dict[RowType, int] = {}
        self._pieces: list[Buffer] = []  # what is in memory
        self._bounds = [0]  # of the pieces, each with a gap after it, so that no run spans two
        self._room = MEMORY_BYTES if memory is None else memory
        self._folder = folder
        self._file: IO[bytes] | None = None

    @property
    def types(self) -> list[RowType]:
        return list(self._types)

    def add(self, files: np.ndarray, blocks: Blocks) -> None:
        self._starts[files] = self._store(blocks.data) + blocks.bounds()[:-1]
        self.counts[files] = blocks.counts
        self.typed[files] = blocks.typed_among(self._types)

    def share(self, files: np.ndarray, others: np.ndarray) -> None:
        """Give `files` the blocks of `others`, whose content they have."""
        for values in (self._starts, self.counts, self.typed):
            values[files] = values[others]

    def blocks(self, files: np.ndarray) -> Blocks:
        typed, counts, starts = self.typed[files], self.counts[files], self._starts[files]
        sizes = np.array([each.size for each in self.types], np.int64)[typed]
        return Blocks(self.types, typed, counts, self._read(starts, starts + sizes * counts))

    def rows(self, files: np.ndarray, parts: np.ndarray, common: RowType) -> np.ndarray:
        """Row `parts[i]` of the block of `files[i]`, for each i, as the type `common`."""
        types, typed, found = self.types, self.typed[files], []
        for number in np.flatnonzero(np.bincount(typed)):
            own, kind = typed == number, types[number]
            starts = self._starts[files[own]] + parts[own] * kind.size
            data = self._read(starts, starts + kind.size)
            found.append((own, np.frombuffer(data, kind.dtype).reshape(-1, *kind.shape)))
        if len(found) == 1 and found[0][1].dtype == common.dtype:
            return found[0][1]
        rows = np.empty((len(files), *common.shape), common.dtype)
        for own, some in found:
            rows[own] = some[list(common.fields)] if common.fields else some
        return rows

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
        self._file.seek(offset)
        return self._file.read(end - start)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries a write that failed once more
        file.close()
