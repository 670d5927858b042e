"""A store: all the cached blocks of one featurizer, by their files' content."""

import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from featmill.atomic import write_sealed
from featmill.cache import shards
from featmill.cache.folder import listing, mark_used

_FLUSH_SECONDS = 1.5  # the most work that a killed build loses, beside the batches in hand
_FULL_BYTES = 4 << 20  # a build reads whole shards, so one file's block must not cost much more
_SMALL_BYTES = 1 << 20
_MOST_SMALL_SHARDS = 8


class FeatureStore:
    """`key in store` asks of the blocks that were stored before, and is safe from any thread.

    With no folder, for a featurizer that cannot be cached, it only holds this build's blocks.
    """

    def __init__(self, folder: Path | None, about: str, read_only: bool = False) -> None:
        self.computed: dict[bytes, bytes] = {}
        self.used: list[Path] = []
        self._folder = folder
        self._about = about
        self._read_only = read_only
        self._loaded: dict[bytes, bytes] = {}
        self._unsaved: dict[bytes, bytes] = {}
        self._unsaved_bytes = 0
        self._saved_at = time.monotonic()
        self._lock = threading.Lock()
        self._seen: set[Path] = set()
        self._list()
        self.was_empty = not self._paths

    def __contains__(self, key: object) -> bool:
        return key in self._loaded or (not self.was_empty and self._find(key))

    def blocks(self, keys: list[bytes]) -> list[bytes]:
        computed, loaded = self.computed, self._loaded
        return [computed.get(key) or loaded[key] for key in keys]

    def add(self, blocks: dict[bytes, bytes], keep: bool = True) -> None:
        self.computed.update(blocks)
        if not (keep and self._folder):
            return
        self._unsaved.update(blocks)
        self._unsaved_bytes += sum(map(len, blocks.values()))
        if self._unsaved_bytes > _FULL_BYTES or time.monotonic() > self._saved_at + _FLUSH_SECONDS:
            self.save()

    def save(self) -> None:
        if self._unsaved and self._folder:
            self.used.append(shards.write(self._folder, self._unsaved))
            if not (about := self._folder / f"{self._folder.name}.about").exists():
                write_sealed(about, self._about.encode())
        self._unsaved, self._unsaved_bytes, self._saved_at = {}, 0, time.monotonic()

    def merge_small_shards(self) -> None:
        """The merged shard is written before its parts go, so a block is never out of the cache."""
        small = []
        for path in listing(self._folder, shards.SUFFIX) if self._folder and self.computed else ():
            with suppress(OSError):
                if path.stat().st_size < _SMALL_BYTES:
                    small.append(path)
        while len(small) > _MOST_SMALL_SHARDS:
            parts: list[Path] = []
            while small and self._unsaved_bytes < _FULL_BYTES:
                parts.append(small.pop())
                blocks = shards.read(parts[-1]) or {}
                self._unsaved.update(blocks)
                self._unsaved_bytes += sum(map(len, blocks.values()))
            before = len(self.used)
            self.save()
            for path in set(parts) - set(self.used[before:]):
                with suppress(OSError):
                    path.unlink()

    def _list(self) -> None:
        """Sort the first halves of all keys, which is all that a small build reads of the rest."""
        found = listing(self._folder, shards.SUFFIX) if self._folder else []
        self._paths = [path for path in found if path not in self._seen]
        keys = [shards.unchecked_keys(path) for path in self._paths]
        self._prefixes = np.frombuffer(b"".join(keys), "<i8")[::2].copy()
        self._sorted = np.sort(self._prefixes)
        self._ends = np.cumsum([len(each) // shards.KEY for each in keys])

    def _find(self, key: object) -> bool:
        assert isinstance(key, bytes)
        prefix = int.from_bytes(key[:8], "little", signed=True)
        with self._lock:
            while key not in self._loaded:
                place = self._sorted.searchsorted(prefix)
                if place == len(self._sorted) or self._sorted[place] != prefix:
                    return False
                owners = self._ends.searchsorted(np.flatnonzero(self._prefixes == prefix), "right")
                unseen = [self._paths[i] for i in owners if self._paths[i] not in self._seen]
                if not unseen or not self._load(unseen[0]):
                    self._list()  # without the damaged one, or with the one it was merged into
            return True

    def _load(self, path: Path) -> bool:
        self._seen.add(path)
        if (blocks := shards.read(path)) is None:
            return False
        self._loaded.update(blocks)
        self.used.append(path)
        if not self._read_only:
            mark_used(path)
        return True
