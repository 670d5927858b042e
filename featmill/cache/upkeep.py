"""Listing, checking and shrinking the cache. Only files named as we name ours are ever touched."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from featmill.atomic import PARTIAL, read_sealed, remove
from featmill.cache import shards
from featmill.cache.folder import listing
from featmill.cache.records import recent_builds
from featmill.errors import FeatmillError
from featmill.tablefile.reader import TableFile
from featmill.tablefile.seal import hash_at, is_table

_ABANDONED_SECONDS = 60


class Entry(NamedTuple):
    path: Path
    size: int
    used: float  # when it was last written or read


class Upkeep:
    def __init__(self, root: Path) -> None:
        self.root = root

    def tables(self) -> list[Entry]:
        built = {
            record["table"]: record["used"]
            for record in sorted(recent_builds(self.root), key=itemgetter("used"))
        }
        return [
            entry._replace(used=max(entry.used, built.get(entry.path.name, 0)))
            for entry in _entries(sorted((self.root / "tables").glob("*.parquet")))
            if re.fullmatch(r"[\w-]+-[0-9a-f]{10}", entry.path.stem)
            and (entry.path.name in built or is_table(entry.path))
        ]

    def recomputable(self) -> list[Entry]:
        """Shards, indexes and receipts, the longest unused first."""
        paths = listing(self.root / "index", ".index") + listing(self.root / "receipts", ".receipt")
        paths += [path for store in self._stores() for path in listing(store, shards.SUFFIX)]
        return sorted(_entries(paths), key=lambda entry: entry.used)

    def describe(self) -> dict[str, Any]:
        tables, features = [], []
        for path, size, used in self.tables():
            try:
                file = TableFile(path)
                recipe = file.info["recipe"]
            except FeatmillError:
                recipe = None
            tables.append({"path": str(path), "bytes": size, "last_used": used, "recipe": recipe})
        for store in self._stores():
            about = read_sealed(store / f"{store.name}.about") or b"unknown"
            entries = _entries(listing(store, shards.SUFFIX))
            if entries and not about.startswith(b"hashes of "):  # these only find duplicates
                keys = sum(len(shards.unchecked_keys(entry.path)) for entry in entries)
                features.append(
                    {
                        "featurizer": about.decode(),
                        "files": keys,
                        "bytes": _total(entries),
                        "last_used": max(entry.used for entry in entries),
                    }
                )
        total = _total([*self.tables(), *self.recomputable(), *self._notes()])
        return {"cache": str(self.root), "bytes": total, "tables": tables, "features": features}

    def damaged(self) -> tuple[list[Entry], list[Entry]]:
        """The files that fail their hash: those that can simply go, and tables."""
        others = [
            entry
            for entry in (*self.recomputable(), *self._notes())
            if (shards.checked_bytes if entry.path.suffix == shards.SUFFIX else read_sealed)(
                entry.path
            )
            is None
        ]
        return others, [entry for entry in self.tables() if not hash_at(entry.path)]

    def prunable(self, max_size: float | None, older_than: float | None) -> list[Entry]:
        """What must go for the whole cache to fit, and what has lain unused for so many seconds."""
        entries = self.recomputable()
        size = _total([*entries, *self.tables(), *self._notes()])
        chosen = []
        for entry in entries:
            old = older_than is not None and time.time() - entry.used >= older_than
            if old or (max_size is not None and size > max_size):
                chosen.append(entry)
                size -= entry.size
        return chosen

    def everything(self, tables: bool) -> list[Entry]:
        results = (
            self.tables() + _entries(listing(self.root / "recent", ".built")) if tables else []
        )
        return [*self.recomputable(), *self._partial(), *results]

    def delete(self, entries: Iterable[Entry]) -> None:
        """These, and what killed builds left half written."""
        abandoned = [
            each for each in self._partial() if time.time() - each.used > _ABANDONED_SECONDS
        ]
        for entry in (*entries, *abandoned):
            remove(entry.path)
        for store in self._stores():
            if not listing(store, shards.SUFFIX):
                with suppress(OSError):
                    (store / f"{store.name}.about").unlink()
                    store.rmdir()

    def _stores(self) -> list[Path]:
        return listing(self.root / "features")

    def _notes(self) -> list[Entry]:
        abouts = [path for store in self._stores() for path in listing(store, ".about")]
        return _entries([*abouts, *listing(self.root / "recent", ".built")])

    def _partial(self) -> list[Entry]:
        folders = [self.root / name for name in ("tables", "recent", "receipts", "index")]
        return _entries(p for f in (*folders, *self._stores()) for p in f.glob(f".*{PARTIAL}"))


def _entries(paths: Iterable[Path]) -> list[Entry]:
    entries = []
    for path in paths:
        with suppress(OSError):  # another process may have removed it
            if path.is_file():
                status = path.stat()
                entries.append(Entry(path, status.st_size, status.st_mtime))
    return entries


def _total(entries: Iterable[Entry]) -> int:
    return sum(entry.size for entry in entries)
