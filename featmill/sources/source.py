"""What every source has: its files as they stood when it was listed, and a way to read them."""

from __future__ import annotations

import os
import posixpath
import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from xxhash import xxh3_128, xxh3_128_digest

from featmill import limits
from featmill.errors import BadFile, Problem
from featmill.outputs import COLUMNS, OWNERS, RECORD, parsed_record
from featmill.sources.content import Content
from featmill.sources.reader import FolderReader, Reader
from featmill.sources.stamps import NO_STAMP, as_rows, stamp_at

if TYPE_CHECKING:
    import numpy as np

_LOOK_BYTES = 1 << 18  # a smaller file is quicker read whole

Wanted = Callable[[str], object]  # whether a file of this name is listed


class Written(NamedTuple):
    is_report: bool
    columns: Any  # what an export with a header says of its columns


class Source:
    """A subclass fills the listing. The dataset also reads the `outside` files and folders."""

    is_zip = False
    is_one_file = False

    def __init__(self, location: str, reader: Reader, outside: Sequence[str] = ()) -> None:
        self.location = location
        self.reader = reader
        self.consulted: dict[str, str] = {}  # the hash of each file read through `read`
        self.steady = True  # whether `signature` vouches for everything read so far
        self._outside = {path: stamp_at(path) for place in outside for path in _files_at(place)}
        self._listed: list[str] = []  # in any order, with the records of exports
        self._listed_stamps = bytearray()
        self._stored: dict[str, str] = {}  # the paths that are not in composed Unicode on disk
        self._unlisted: list[str] = []
        self._faults: list[Problem] = []

    @property
    def unlisted(self) -> list[str]:
        """The files that are not wanted, but for hidden ones."""
        return self._unlisted

    @property
    def faults(self) -> list[Problem]:
        """What may be data and cannot be listed."""
        return self._faults

    @cached_property
    def signature(self) -> str:
        """A hash of the listing, which changes whenever a wanted file does."""
        state = xxh3_128(os.fsencode("\0".join(self._listed)))
        state.update(self._listed_stamps)
        state.update(b"".join(self._outside.values()))
        others = sorted([*self._unlisted, *(each.id for each in self._faults)])
        state.update(os.fsencode("\0".join([*others, *self._outside])))
        return state.hexdigest()

    @cached_property
    def paths(self) -> list[str]:
        """The wanted files, sorted, in composed Unicode and with `/` between folders."""
        return sorted(path for path in self._names() if not path.endswith(RECORD))

    @cached_property
    def stamps(self) -> np.ndarray:
        """The stamp of each of `paths`: (files, 4)."""
        import numpy as np

        order = np.argsort(np.array(self._listed, object), kind="stable")
        is_file = np.fromiter((not path.endswith(RECORD) for path in self._listed), bool)
        return as_rows(self._listed_stamps)[order[is_file[order]]]

    @property
    def sizes(self) -> np.ndarray:
        """The bytes in each of `paths`."""
        return self.stamps[:, 0]

    @cached_property
    def exported(self) -> dict[str, Written]:
        """The paths that featmill wrote, as an export or as a report."""
        written = {}
        for path in [path for path in self._names() if path.endswith(RECORD)]:
            with suppress(BadFile):
                record = parsed_record(self._read(self.reader, path, stamp_at(self.on_disk(path))))
                for name in record:
                    is_report = not str(record[OWNERS].get(name, "export")).startswith("export")
                    facts = Written(is_report, record[COLUMNS].get(name))
                    written[posixpath.join(posixpath.dirname(path), name)] = facts
        return written

    def places(self, paths: Sequence[str]) -> np.ndarray:
        """Where each of these listed files is in `paths`."""
        import numpy as np

        return np.fromiter(map(partial(bisect_left, self.paths), paths), np.int64, len(paths))

    def on_disk(self, path: str) -> str:
        """The file on this machine that holds a listed one."""
        return os.path.join(self.reader.location, self.stored(path))

    def read(self, path: str) -> bytes:
        """A file of labels or metadata, in the source or `outside`, which the table depends on."""
        if path in self._outside:
            data = self._read(FolderReader(""), path, self._outside[path])
        else:
            data = self._read(self.reader, path, self.stamps[self.places([path])].tobytes())
        self.consulted[path] = xxh3_128_digest(data).hex()
        return data

    def opened(self, path: str) -> tuple[Content, bytes]:
        """A listed file, for a look at its header, and its trusted stamp. It raises BadFile."""
        steady, self.steady = self.steady, False
        content, stamp = self.reader.read(self.stored(path), sys.maxsize, _LOOK_BYTES)
        listed = self.stamps[bisect_left(self.paths, path)].tobytes()
        self.steady = steady and stamp == listed != NO_STAMP
        return content, stamp

    def head(self, path: str, size: int) -> bytes | None:
        """A listed file's first bytes, or None if it cannot be read."""
        with suppress(BadFile):
            return self.opened(path)[0][:size]
        return None

    def stored(self, path: str) -> str:
        """What the reader knows a listed file as."""
        return self._stored.get(path, path)

    def outside_within(self) -> list[str]:
        """The paths here of those `outside` files that lie in the source after all."""
        root = os.path.join(self.location, "")
        inside = [path.removeprefix(root) for path in self._outside if path.startswith(root)]
        return [path.replace(os.sep, "/") for path in inside]

    def outside_below(self, place: str) -> list[str]:
        """The files that one of the `outside` places stands for."""
        return [path for path in self._outside if path == place or path.startswith(place + os.sep)]

    def _names(self) -> list[str]:
        return self._listed

    def _read(self, reader: Reader, path: str, listed: bytes) -> bytes:
        steady, self.steady = self.steady, False
        data, stamp = reader.read(self.stored(path), limits.FILE_BYTES)
        self.steady = steady and stamp == listed != NO_STAMP
        assert isinstance(data, bytes)
        return data


class Files(Source):
    """Files that are named one by one, below `folder`. A generated dataset has none."""

    def __init__(self, names: Sequence[str], folder: str = "", outside: Sequence[str] = ()) -> None:
        self.is_one_file = len(names) == 1
        location = os.path.join(folder, names[0]) if self.is_one_file else folder
        super().__init__(location, FolderReader(folder), outside)
        for name in dict.fromkeys(names):
            self._listed.append(name)
            self._listed_stamps += stamp_at(self.on_disk(name))


def is_stray(folder: str) -> bool:
    return folder.startswith(".") or folder in ("__MACOSX", "__pycache__", "lost+found")


def _files_at(place: str) -> list[str]:
    """A file, or the text files in a folder."""
    if not os.path.isdir(place):
        return [place]
    found = []
    for folder, subfolders, names in os.walk(place):
        subfolders[:] = [name for name in subfolders if not is_stray(name)]
        texts = [name for name in names if name.lower().endswith(".txt") and name[0] != "."]
        found += [os.path.join(folder, name) for name in texts]
    return sorted(found)
