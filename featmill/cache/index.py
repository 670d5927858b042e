"""The file index: a source's stamps and content hashes, which save reading unchanged files."""

import os
from pathlib import Path

from featmill.atomic import read_sealed, write_sealed
from featmill.fingerprints import digest
from featmill.sources.source import Source
from featmill.sources.stamps import NO_STAMP

_STAMP = len(NO_STAMP)
_ENTRY = _STAMP + 16


class FileIndex:
    def __init__(self, root: Path, source: Source, dataset: str) -> None:
        self._source = source
        self._path = root / "index" / f"{digest('index', 1, source.location, dataset)}.index"
        self._changed = False
        names, _, packed = (read_sealed(self._path) or b"").partition(b"\0\0")
        paths = os.fsdecode(names).split("\0") if names else []
        entries = [packed[start : start + _ENTRY] for start in range(0, len(packed), _ENTRY)]
        self._entries = dict(zip(paths, entries, strict=True))

    def hashes(self, paths: list[str]) -> list[bytes | None]:
        """The hash of each file whose stamp is as it was when the file was read."""
        stamps, entries = self._source.stamps, self._entries
        return [
            entry[_STAMP:]
            if (entry := entries.get(path)) and entry[:_STAMP] == stamps[path] != NO_STAMP
            else None
            for path in paths
        ]

    def earlier(self) -> dict[str, bytes]:
        """The last hash of each file that was ever read, whatever its stamp is now."""
        return {path: entry[_STAMP:] for path, entry in self._entries.items()}

    def note(self, path: str, stamp: bytes, content_hash: bytes) -> None:
        self._entries[path] = stamp + content_hash
        self._changed = True

    def save(self) -> None:
        listed = self._source.stamps
        kept = {path: entry for path, entry in self._entries.items() if path in listed}
        if self._changed or len(kept) < len(self._entries):
            names = os.fsencode("\0".join(kept))
            write_sealed(self._path, b"".join([names, b"\0\0", *kept.values()]))
