"""A zip as a source. It is opened only when its members are asked for."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize

from featmill import limits
from featmill.errors import BadFile, FeatmillError, Problem
from featmill.messages import sized
from featmill.outputs import RECORD
from featmill.sources.content import Content, LargeFile, too_large, unreadable
from featmill.sources.reader import Reader
from featmill.sources.source import Source, Wanted, is_stray
from featmill.sources.stamps import as_rows, stamp_at, trusted_stamp

if TYPE_CHECKING:
    import zipfile

    import numpy as np


class Zip(Source):
    """Every member has the zip's own stamp."""

    is_zip = True
    reader: ZipReader

    def __init__(self, location: str, wanted: Wanted, outside: Sequence[str] = ()) -> None:
        super().__init__(location, ZipReader(location), outside)
        self._wanted = wanted
        self._listed_stamps += stamp_at(location)

    @cached_property
    def stamps(self) -> np.ndarray:
        return as_rows(self._listed_stamps).repeat(len(self.paths), axis=0)

    @cached_property
    def sizes(self) -> np.ndarray:
        import numpy as np

        members = self.reader.opened.members
        return np.array([members[path].file_size for path in self.paths], np.uint64)

    @property
    def unlisted(self) -> list[str]:
        return [path for path in self._shown() if not self._is_wanted(path)]

    @property
    def faults(self) -> list[Problem]:
        reason = "the zip has an earlier member of this name, with other content; rename one"
        repeated = sorted(self.reader.opened.repeated.intersection(self.paths))
        return [Problem(path, reason) for path in repeated]

    def on_disk(self, path: str) -> str:
        return self.location

    def _names(self) -> list[str]:
        return list(filter(self._is_wanted, self._shown()))

    def _shown(self) -> list[str]:
        """The members that are not hidden."""
        try:
            paths = [path.split("/") for path in self.reader.opened.members]
        except BadFile as error:
            raise FeatmillError(f"Cannot read {self.location}: {error}.") from None
        return [
            "/".join([*folders, name])
            for *folders, name in paths
            if (name == RECORD or name[0] != ".") and not any(map(is_stray, folders))
        ]

    def _is_wanted(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return name == RECORD or bool(self._wanted(name))


class Opened(NamedTuple):
    archive: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]  # by path; of several, the last, as unpacking would leave
    repeated: set[str]  # the paths that have members with different content
    stamp: bytes


class ZipReader(Reader):
    def __init__(self, location: str, build: bytes = b"") -> None:
        self.location = location
        self._build = build or os.urandom(8)

    def __reduce__(self) -> tuple[Any, ...]:
        return _zip_reader_of_this_process, (self.location, self._build)

    @cached_property
    def opened(self) -> Opened:
        import zipfile

        try:
            with open(self.location, "rb") as file:
                stamp = trusted_stamp(self.location, file.fileno(), os.fstat(file.fileno()))
            archive = zipfile.ZipFile(self.location)
        except Exception as error:
            raise unreadable(error) from None
        members: dict[str, zipfile.ZipInfo] = {}
        repeated = set()
        for member in archive.infolist():
            if path := _path_of(member):
                if members.get(path, member).CRC != member.CRC:
                    repeated.add(path)
                members[path] = member
        return Opened(archive, members, repeated, stamp)

    def read(self, path: str, most: int, whole: float = math.inf) -> tuple[Content, bytes]:
        archive, members, _, stamp = self.opened
        if (member := members.get(path)) is None:
            raise BadFile("no longer in the zip")
        if (size := member.file_size) > (most := min(most, limits.FILE_BYTES)):
            raise too_large(size, most)
        if whole >= size > max(256 << 20, limits.EXPANSION * member.compress_size):
            expansion = f"{sized(member.compress_size)} to {sized(size)}"
            raise BadFile(
                f"it expands from {expansion}, past the limit of {limits.EXPANSION} times"
            )
        if member.flag_bits & 1:
            raise BadFile("encrypted; unpack it first")
        try:
            if size > whole:
                return LargeFile(archive.open(member), size), stamp
            with archive.open(member) as file:
                return file.read(size + 1), stamp
        except MemoryError:
            raise
        except NotImplementedError:
            method = "Deflate64" if member.compress_type == 9 else f"method {member.compress_type}"
            raise BadFile(f"the zip is packed by {method}, which is not read; unpack it") from None
        except Exception as error:  # each compression method has errors of its own
            raise unreadable(error) from None


def _path_of(member: zipfile.ZipInfo) -> str:
    """Empty for a folder. macOS and Linux write UTF-8 without saying so."""
    name = member.filename.replace("\\", "/")
    if not name.isascii():
        if not member.flag_bits & 0x800:
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        name = normalize("NFC", name)
    parts = [] if name.endswith("/") else name.split("/")
    return "/".join([part for part in parts if part not in ("", ".", "..")])


@lru_cache(maxsize=1)
def _zip_reader_of_this_process(location: str, build: bytes) -> ZipReader:
    """A worker reads the zip's directory once in a build, not once in each batch."""
    return ZipReader(location, build)
