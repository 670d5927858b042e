"""A file's stamp: its size, mtime, ctime and inode. While the stamp stands, so does the content."""

from __future__ import annotations

import os
import struct
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

_FIELDS = struct.Struct("<qqqQ")
NO_STAMP = bytes(_FIELDS.size)
pack = _FIELDS.pack

_TICK_NS = 50_000_000  # several ticks of the clock that file systems use
_COARSE_TICK_NS = 3_000_000_000  # FAT counts in twos of seconds, HFS+ and ext3 in seconds


def stamp_of(status: os.stat_result) -> bytes:
    return pack(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def stamp_at(path: str) -> bytes:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return NO_STAMP


def as_rows(stamps: bytes | bytearray) -> np.ndarray:
    """Stamps that lie end to end, as uint64 (stamps, 4)."""
    import numpy as np

    return np.frombuffer(stamps, "<u8").reshape(-1, 4)


def trusted_stamp(status: os.stat_result) -> bytes:
    """The stamp of a file about to be read, or NO_STAMP if a later edit might not change it.

    That is so within a tick of the last edit, and always on Windows, where ctime is the creation.
    """
    changed = status.st_ctime_ns
    tick = _TICK_NS if changed % 10_000_000 else _COARSE_TICK_NS
    return stamp_of(status) if time.time_ns() - changed > tick and os.name != "nt" else NO_STAMP
