"""Reading a source's files. A reader can be sent to other processes."""

import math
import os
import stat
from typing import Protocol

from featmill.errors import BadFile
from featmill.sources.content import Content, LargeFile, too_large, unreadable
from featmill.sources.stamps import trusted_stamp

# Without blocking, since opening a pipe would hang.
_OPEN = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
DANGLING = "a dangling link: its target does not exist"


class Reader(Protocol):
    location: str

    def read(self, path: str, most: int, whole: float = math.inf) -> tuple[Content, bytes]:
        """A file's content, if it has at most `most` bytes, and its trusted stamp.

        One of more than `whole` bytes comes as a LargeFile.
        """


class FolderReader:
    def __init__(self, root: str) -> None:
        self.location = root
        self._prefix = root and os.path.join(root, "")

    def read(self, path: str, most: int, whole: float = math.inf) -> tuple[Content, bytes]:
        place = self._prefix + path
        try:
            descriptor = os.open(place, _OPEN)
            try:
                status = os.fstat(descriptor)
                if not stat.S_ISREG(status.st_mode):
                    raise BadFile("not a regular file")
                size, stamp = status.st_size, trusted_stamp(place, descriptor, status)
                if size > most:
                    raise too_large(size, most)
                if size > whole:
                    return LargeFile(os.fdopen(os.dup(descriptor), "rb"), size), stamp
                data = os.read(descriptor, size)
                while len(data) < size and (more := os.read(descriptor, size - len(data))):
                    data += more
                return data, stamp
            finally:
                os.close(descriptor)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and os.path.islink(place):
                raise BadFile(DANGLING) from None
            raise unreadable(error) from None
