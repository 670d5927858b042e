"""A zip as a source. It is opened only when its members are asked for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from featmill import limits
from featmill.errors import BadFile, FeatmillError
from featmill.messages import sized
from featmill.outputs import RECORD
from featmill.sources.content import WHOLE_BYTES, Content, LargeFile, too_large, unreadable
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

        members = self.reader.opened[1]
        return np.array([members[path].file_size for path in self.paths], np.uint64)

    def on_disk(self, path: str) -> str:
        return self.location

    def _names(self) -> list[str]:
        try:
            return list(filter(self._is_listed, self.reader.opened[1]))
        except BadFile as error:
            raise FeatmillError(f"Cannot read {self.location}: {error}.") from None

    def _is_listed(self, member: str) -> bool:
        *folders, name = member.split("/")
        wanted = name == RECORD or (name[:1] not in "." and self._wanted(name))
        return bool(wanted) and not any(map(is_stray, folders))


class ZipReader:
    def __init__(self, location: str, build: bytes = b"") -> None:
        self.location = location
        self._build = build or os.urandom(8)

    def __reduce__(self) -> tuple[Any, ...]:
        return _zip_reader_of_this_process, (self.location, self._build)

    @cached_property
    def opened(self) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo], bytes]:
        """The archive, its members by path, and its trusted stamp."""
        import zipfile

        try:
            stamp = trusted_stamp(os.stat(self.location))
            archive = zipfile.ZipFile(self.location)
        except Exception as error:
            raise unreadable(error) from None
        members = {
            member.filename.replace("\\", "/").removeprefix("./").lstrip("/"): member
            for member in archive.infolist()
        }
        return archive, members, stamp

    def read(self, path: str, most: int, streams: bool = False) -> tuple[Content, bytes]:
        archive, members, stamp = self.opened
        if (member := members.get(path)) is None:
            raise BadFile("no longer in the zip")
        if member.file_size > (most := min(most, limits.FILE_BYTES)):
            raise too_large(member.file_size, most)
        if not streams and member.file_size > max(
            256 << 20, limits.EXPANSION * member.compress_size
        ):
            expansion = f"{sized(member.compress_size)} to {sized(member.file_size)}"
            raise BadFile(
                f"it expands from {expansion}, past the limit of {limits.EXPANSION} times"
            )
        if member.flag_bits & 1:
            raise BadFile("encrypted; unpack the zip first")
        try:
            if streams and member.file_size > WHOLE_BYTES:
                return LargeFile(archive.open(member), member.file_size), stamp
            with archive.open(member) as file:
                return file.read(member.file_size + 1), stamp
        except MemoryError:
            raise
        except Exception as error:  # each compression method has errors of its own
            raise unreadable(error) from None

    def head(self, path: str, size: int) -> tuple[bytes, bytes]:
        archive, members, stamp = self.opened
        try:
            with archive.open(members[path]) as file:
                return file.read(size), stamp
        except Exception as error:
            raise unreadable(error) from None


@lru_cache(maxsize=1)
def _zip_reader_of_this_process(location: str, build: bytes) -> ZipReader:
    """A worker reads the zip's directory once in a build, not once in each batch."""
    return ZipReader(location, build)
