"""A store: all the cached blocks of one step, by their files' content."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from featmill.atomic import remove, write_sealed
from featmill.blocks.packed import Blocks
from featmill.cache import shards
from featmill.cache.folder import listing, mark_used
from featmill.cache.keys import Lookup
from featmill.cache.records import void
from featmill.errors import FeatmillError

_FLUSH_SECONDS = 1.5  # the most work that a killed build loses, beside the batches in hand
_FULL_BYTES = 4 << 20  # a build reads whole shards, so one file's block must not cost much more
_SMALL_BYTES = 1 << 20
_MOST_SMALL_SHARDS = 8


class FeatureStore:
    """It answers for the shards that were there when it was opened. With no folder it has none."""

    def __init__(self, folder: Path | None, about: str) -> None:
        self.folder = folder
        self.used: list[Path] = []  # the shards that were read or written
        self._about = about
        found = listing(folder, shards.SUFFIX) if folder else []
        self._claims = {path: shards.unchecked_keys(path) for path in found}
        self.was_empty = not found
        self._unsaved: list[tuple[np.ndarray, Blocks]] = []
        self._saved_at = time.monotonic()

    def __contains__(self, key: object) -> bool:
        """Whether a shard seems to hold this key. It is safe from any thread."""
        if self.was_empty:
            return False
        assert isinstance(key, bytes)
        half = int.from_bytes(key[:8], "little", signed=True)
        place = self._halves.searchsorted(half)
        return bool(place < len(self._halves) and self._halves[place] == half)

    def fetch(self, wanted: Lookup) -> Iterator[tuple[np.ndarray, Blocks]]:
        """Checked blocks, a shard at a time, with their places among the wanted keys."""
        lacking = np.append(np.ones(len(wanted), bool), False)  # the last stands for "not wanted"
        for path, claimed in self._claims.items():
            if lacking[wanted.places(claimed)].any() and (shard := shards.read(path)):
                places = wanted.places(shard[0])
                own = np.flatnonzero(lacking[places])
                lacking[places] = False
                self.used.append(path)
                yield places[own], shard[1].take(own)

    def add(self, keys: np.ndarray, blocks: Blocks) -> None:
        if self.folder:
            self._unsaved.append((keys, blocks))
            if self._is_full() or time.monotonic() > self._saved_at + _FLUSH_SECONDS:
                self.save()

    def save(self) -> None:
        if self._unsaved and self.folder:
            keys, blocks = zip(*self._unsaved, strict=True)
            self.used.append(shards.write(self.folder, np.vstack(keys), Blocks.joined(blocks)))
            if not (about := self.folder / f"{self.folder.name}.about").exists():
                with suppress(FeatmillError):  # only `cache list` reads it
                    write_sealed(about, self._about.encode())
        self._unsaved, self._saved_at = [], time.monotonic()

    def discard(self) -> None:
        """Delete every block, those of other builds' files too."""
        for path in listing(self.folder, shards.SUFFIX) if self.folder else ():
            remove(path)
        if self.folder:
            void(self.folder.parent.parent, self.folder.name)
        self.used, self._claims, self._unsaved, self.was_empty = [], {}, [], True

    def tidy(self) -> None:
        """Mark what was used, and merge small shards, writing each before its parts go."""
        for path in self.used:
            mark_used(path)
        small = []
        wrote = any(path not in self._claims for path in self.used)
        for path in listing(self.folder, shards.SUFFIX) if self.folder and wrote else ():
            with suppress(OSError):
                if path.stat().st_size < _SMALL_BYTES:
                    small.append(path)
        while len(small) > _MOST_SMALL_SHARDS:
            parts: list[Path] = []
            while small and not self._is_full():
                parts.append(small.pop())
                self._unsaved += filter(None, [shards.read(parts[-1])])
            before = len(self.used)
            self.save()
            for path in set(parts) - set(self.used[before:]):
                with suppress(OSError):
                    path.unlink()

    def _is_full(self) -> bool:
        """The keys count too, since they outweigh a decoder's blocks."""
        return sum(keys.nbytes + len(blocks.data) for keys, blocks in self._unsaved) > _FULL_BYTES

    @cached_property
    def _halves(self) -> np.ndarray:
        return np.sort(np.concatenate([keys[:, 0] for keys in self._claims.values()]).view("<i8"))
