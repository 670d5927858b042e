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

_TICK_NS = 50_000_000  # several ticks of the clock that file systems use
_COARSE_TICK_NS = 3_000_000_000  # HFS+ and ext3 count in seconds

# Where every edit moves the ctime. FAT and exFAT have none, and what is mounted through FUSE
# (Google Drive, sshfs) or from another system (SMB, 9p) reports whatever its other side has.
_KEEP_CTIME = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"),
    *("ecryptfs", "nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph"),
    *("apfs", "hfs", "ufs", "ntfs3", "NTFS", "ReFS"),
}
_REMOUNT_NS = 1_000_000_000  # after so long, another disk may have a device's number
_devices: dict[int, tuple[bool, int]] = {}  # whether each keeps ctime, and when that was asked

_ON_WINDOWS = os.name == "nt"
if _ON_WINDOWS:
    from featmill import windows


def pack(status: os.stat_result, changed: int) -> bytes:
    try:
        return _FIELDS.pack(status.st_size, status.st_mtime_ns, changed, status.st_ino)
    except struct.error:  # a 128-bit inode, or a date centuries away
        folded = map(hash, (status.st_mtime_ns, changed, abs(status.st_ino)))
        return _FIELDS.pack(status.st_size, *folded)


def stamp_of(descriptor: int) -> bytes:
    status = os.fstat(descriptor)
    return pack(status, windows.change_time(descriptor) if _ON_WINDOWS else status.st_ctime_ns)


def stamp_at(path: str) -> bytes:
    try:
        return _stamp_at(path)
    except OSError:
        return NO_STAMP


def stamp_in_listing(entry: os.DirEntry[str]) -> bytes:
    if _ON_WINDOWS:  # whose folders hold a copy of each file's dates, which may lag
        return _stamp_at(entry.path)
    status = entry.stat()
    return pack(status, status.st_ctime_ns)


def trusted_stamp(path: str, descriptor: int, status: os.stat_result, now: int = 0) -> bytes:
    """The stamp of an open file that is read `now`, or NO_STAMP if an edit might not change it.

    That is so within a tick of the last edit, and always on a file system that keeps no ctime.
    """
    changed = windows.change_time(descriptor) if _ON_WINDOWS else status.st_ctime_ns
    now = now or time.time_ns()
    keeps_ctime, asked = _devices.get(status.st_dev, (False, 0))
    if abs(now - asked) > _REMOUNT_NS:
        keeps_ctime = _file_system(path, descriptor) in _KEEP_CTIME
        _devices[status.st_dev] = keeps_ctime, now
    tick = _TICK_NS if changed % 10_000_000 else _COARSE_TICK_NS
    return pack(status, changed) if keeps_ctime and now - changed > tick else NO_STAMP


def trusted_stamp_at(path: str, now: int) -> bytes:
    try:
        if not _ON_WINDOWS:
            return trusted_stamp(path, -1, os.stat(path), now)
        with windows.attributes_of(path) as descriptor:
            return trusted_stamp(path, descriptor, os.fstat(descriptor), now)
    except OSError:
        return NO_STAMP


def as_rows(stamps: bytes | bytearray) -> np.ndarray:
    """Stamps that lie end to end, as uint64 (stamps, 4)."""
    import numpy as np

    return np.frombuffer(stamps, "<u8").reshape(-1, 4)


def _stamp_at(path: str) -> bytes:
    if not _ON_WINDOWS:
        status = os.stat(path)
        return pack(status, status.st_ctime_ns)
    with windows.attributes_of(path) as descriptor:
        return stamp_of(descriptor)


def _file_system(path: str, descriptor: int) -> str:
    """The type of the one that holds a file, or "" if that cannot be told."""
    try:
        if _ON_WINDOWS:
            return windows.file_system(path, descriptor)
        import psutil

        types = {os.path.join(m.mountpoint, ""): m.fstype for m in psutil.disk_partitions(all=True)}
    except OSError:
        return ""
    real = os.path.join(os.path.realpath(path), "")
    return types.get(max(filter(real.startswith, types), key=len, default=""), "")
