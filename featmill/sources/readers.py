"""The bytes of a folder's or a zip's files. Readers can be sent to other processes."""

from __future__ import annotations

import os
import stat
from functools import cached_property, lru_cache
from typing import IO, TYPE_CHECKING, Any

from xxhash import xxh3_128, xxh3_128_digest

from featmill import limits
from featmill.errors import BadFile, cause
from featmill.messages import sized
from featmill.sources.stamps import trusted_stamp

if TYPE_CHECKING:
    import zipfile

_WHOLE_BYTES = 32 << 20  # a decoder that can work in blocks gets larger files as a LargeFile
_OPEN = (
    os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
)  # pipes must not hang


class LargeFile:
    """An open file that slices like bytes, without being held in memory."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file = file
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        try:
            self.file.seek(start)
            return self.file.read(max(stop - start, 0))
        except Exception as error:
            raise _unreadable(error) from None

    def __del__(self) -> None:
        self.file.close()


Content = bytes | LargeFile


def content_hash(content: Content) -> bytes:
    if isinstance(content, bytes):
        return xxh3_128_digest(content)
    state = xxh3_128()
    for start in range(0, len(content), 4 << 20):
        state.update(content[start : start + (4 << 20)])
    return state.digest()


class FolderReader:
    def __init__(self, root: str) -> None:
        self.location = root
        self._prefix = root and os.path.join(root, "")

    def read(self, path: str, most: int, streams: bool = False) -> tuple[Content, bytes]:
        """A file's content, if it has at most `most` bytes, and its trusted stamp."""
        try:
            descriptor = os.open(self._prefix + path, _OPEN)
            try:
                status = os.fstat(descriptor)
                size, stamp = status.st_size, trusted_stamp(status)
                if not stat.S_ISREG(status.st_mode):
                    raise BadFile("not a regular file")
                if size > most:
                    raise _too_large(size, most)
                if streams and size > _WHOLE_BYTES:
                    return LargeFile(os.fdopen(os.dup(descriptor), "rb"), size), stamp
                data = os.read(descriptor, size)
                while len(data) < size and (more := os.read(descriptor, size - len(data))):
                    data += more
                return data, stamp
            finally:
                os.close(descriptor)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and os.path.islink(self._prefix + path):
                raise BadFile("a dangling link: its target does not exist") from None
            raise _unreadable(error) from None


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
            raise _unreadable(error) from None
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
            raise _too_large(member.file_size, most)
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
            if streams and member.file_size > _WHOLE_BYTES:
                return LargeFile(archive.open(member), member.file_size), stamp
            with archive.open(member) as file:
                return file.read(member.file_size + 1), stamp
        except MemoryError:
            raise
        except Exception as error:  # each compression method has errors of its own
            raise _unreadable(error) from None


Reader = FolderReader | ZipReader


@lru_cache(maxsize=1)
def _zip_reader_of_this_process(location: str, build: bytes) -> ZipReader:
    """A worker reads the zip's directory once in a build, not once in each batch."""
    return ZipReader(location, build)


def _unreadable(error: Exception) -> BadFile:
    if isinstance(error, OSError):
        return BadFile(cause(error))
    return BadFile(f"the zip is damaged or cut short ({error or type(error).__name__})")


def _too_large(size: int, most: int) -> BadFile:
    return BadFile(f"too large: {sized(size)}, and the limit is {sized(most)}")
