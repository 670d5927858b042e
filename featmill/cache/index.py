"""The file index: a source's stamps and content hashes, which save reading unchanged files.

It is an array with a row for each file: the hash of its path, its stamp, and its content's hash.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_128_digest

from featmill.atomic import read_sealed, write_sealed
from featmill.cache.keys import Lookup
from featmill.errors import FeatmillError
from featmill.fingerprints import digest
from featmill.sources.source import Source

_PATH, _STAMP, _HASH = slice(0, 2), slice(2, 6), slice(6, 8)


class FileIndex:
    """A file is a position in the source's `paths`. Without a `root`, nothing is remembered."""

    def __init__(self, root: Path | None, source: Source, user: str) -> None:
        self._path = root and root / "index" / f"{digest('index', 2, source.location, user)}.index"
        self._listed = source.stamps
        names = (xxh3_128_digest(path.encode(errors="surrogatepass")) for path in source.paths)
        self._entries = np.zeros((len(source.paths), 8), "<u8")
        self._entries[:, _PATH] = np.fromiter(names, "V16").view("<u8").reshape(-1, 2)
        stored = np.frombuffer((self._path and read_sealed(self._path)) or b"", "<u8").reshape(
            -1, 8
        )
        places = Lookup(self._entries[:, _PATH]).places(stored[:, _PATH])
        self.gone = int(np.count_nonzero(places < 0))  # files that are no longer listed
        there = places >= 0 if self.gone else slice(None)
        self._entries[places[there]] = stored[there]
        self._changed = bool(self.gone)

    def hashes(self, files: np.ndarray) -> np.ndarray:
        """The hash of each file when it was last read, or zeros."""
        return self._entries[files, _HASH]

    def vouches(self, files: np.ndarray) -> np.ndarray:
        """Whether each file was read with a trusted stamp, which it still has."""
        stamps = self._entries[:, _STAMP]
        return ((stamps == self._listed).all(axis=1) & stamps.any(axis=1))[files]

    def shuffled(self, files: np.ndarray) -> np.ndarray:
        """In the order of their paths' hashes."""
        return files[np.argsort(self._entries[files, 0], kind="stable")]

    def note(self, files: np.ndarray, stamps: np.ndarray, hashes: np.ndarray) -> None:
        self._entries[files, _STAMP], self._entries[files, _HASH] = stamps, hashes
        self._changed = self._changed or bool(len(files))

    def save(self) -> None:
        if self._path and self._changed:
            read = self._entries[:, _HASH].any(axis=1)
            entries = self._entries if read.all() else self._entries[read]
            with suppress(FeatmillError):  # the next build then reads the files again
                write_sealed(self._path, entries.reshape(-1).view(np.uint8).data)
