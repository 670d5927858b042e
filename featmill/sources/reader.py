"""Reading a source's files. A reader can be sent to other processes."""

from __future__ import annotations

import math
import os
import stat
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from featmill.errors import BadFile
from featmill.sources.content import Content, LargeFile, too_large, unreadable
from featmill.sources.stamps import NO_STAMP, trusted_stamp, trusted_stamp_at

if TYPE_CHECKING:
    import numpy as np

_SMALL_BYTES = 1 << 20
# Without blocking, since opening a pipe would hang.
_OPEN = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
DANGLING = "a dangling link: its target does not exist"


class Reader:
    location: str

    def read(self, path: str, most: int, whole: float = math.inf) -> tuple[Content, bytes]:
        """A file's content, if it has at most `most` bytes, and its trusted stamp.

        One of more than `whole` bytes comes as a LargeFile.
        """
        raise NotImplementedError

    def ahead(self, paths: Sequence[str], listed: np.ndarray) -> list[tuple[bytes, bytes] | None]:
        """What `read` would give for those that are small and still have their `listed` stamps."""
        return [None] * len(paths)


class FolderReader(Reader):
    def __init__(self, root: str) -> None:
        self.location = root
        self._prefix = root and os.path.join(root, "")

    def ahead(self, paths: Sequence[str], listed: np.ndarray) -> list[tuple[bytes, bytes] | None]:
        from featmill.sources.ahead import read_files

        places, began = [self._prefix + path for path in paths], time.time_ns()
        sizes = listed[:, 0]
        contents = read_files(places, sizes * (sizes < _SMALL_BYTES), _OPEN)
        # A stamp that is the same before and after is that of what was read in between.
        after = [trusted_stamp_at(place, began) for place in places]
        return [
            (content, stamp) if content and stamp in (before, NO_STAMP) else None
            for content, stamp, before in zip(
                contents, after, listed.view("V32").ravel().tolist(), strict=True
            )
        ]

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
