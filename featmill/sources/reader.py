"""Reading a source's files. A reader can be sent to other processes."""

import os
import stat
from typing import Any, Protocol

from featmill.errors import BadFile
from featmill.sources.content import WHOLE_BYTES, Content, LargeFile, too_large, unreadable
from featmill.sources.stamps import trusted_stamp

# Without blocking, since opening a pipe would hang.
_OPEN = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Reader(Protocol):
    location: str

    def read(self, path: str, most: int, streams: bool = False) -> tuple[Content, bytes]:
        """A file's content, if it has at most `most` bytes, and its trusted stamp."""

    def head(self, path: str, size: int) -> tuple[bytes, bytes]:
        """Its first `size` bytes, and its trusted stamp."""


class FolderReader:
    def __init__(self, root: str) -> None:
        self.location = root
        self._prefix = root and os.path.join(root, "")

    def read(self, path: str, most: int, streams: bool = False) -> tuple[Content, bytes]:
        return self._read(path, most, streams, False)

    def head(self, path: str, size: int) -> tuple[bytes, bytes]:
        return self._read(path, size, False, True)

    def _read(self, path: str, most: int, streams: bool, cut: bool) -> tuple[Any, bytes]:
        try:
            descriptor = os.open(self._prefix + path, _OPEN)
            try:
                status = os.fstat(descriptor)
                size, stamp = status.st_size, trusted_stamp(status)
                if not stat.S_ISREG(status.st_mode):
                    raise BadFile("not a regular file")
                if size > most:
                    if not cut:
                        raise too_large(size, most)
                    size = most
                if streams and size > WHOLE_BYTES:
                    return LargeFile(os.fdopen(os.dup(descriptor), "rb"), size), stamp
                data = os.read(descriptor, size)
                while len(data) < size and (more := os.read(descriptor, size - len(data))):
                    data += more
                return data, stamp
            finally:
                os.close(descriptor)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and os.path.islink(self._prefix + path):
                target = os.readlink(self._prefix + path)
                raise BadFile(f"a dangling link: its target, {target}, does not exist") from None
            raise unreadable(error) from None
