"""What Python's own file functions do not offer on Windows. No other system calls these."""

import ctypes
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_READ, _ATTRIBUTES = 0x80000000, 0x80
_SHARE_ALL = 7  # others may read, write, rename and delete
_EXISTING = 3
_FOLDERS_TOO = 0x02000000
_EPOCH = 116_444_736_000_000_000  # 1970, in tenths of microseconds since 1601


@contextmanager
def attributes_of(path: str) -> Iterator[int]:
    """A descriptor that starts no virus scan, and fetches nothing from a cloud."""
    descriptor = open_shared(path, _ATTRIBUTES, _FOLDERS_TOO)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def open_shared(path: str | os.PathLike[str], access: int = _READ, flags: int = 0) -> int:
    """A descriptor that does not keep the file from being renamed or deleted, as `open` would."""
    handle = _kernel().CreateFileW(
        os.fspath(path), access, _SHARE_ALL, None, _EXISTING, flags, None
    )
    if handle == -1:
        error = _last_error()
        error.filename = os.fspath(path)
        raise error
    return _runtime().open_osfhandle(handle, os.O_RDONLY | getattr(os, "O_NOINHERIT", 0))


def change_time(descriptor: int) -> int:
    """What other systems call ctime, in nanoseconds. Python's `st_ctime` is the creation here."""
    basic = (ctypes.c_int64 * 5)()  # created, read, written, changed; attributes
    handle = ctypes.c_ssize_t(_runtime().get_osfhandle(descriptor))
    if not _kernel().GetFileInformationByHandleEx(handle, 0, basic, ctypes.sizeof(basic)):
        raise _last_error()
    return (basic[3] - _EPOCH) * 100


def file_system(path: str, descriptor: int) -> str:
    """The type of the one that holds an open file, or "" for a share, which may claim any."""
    name = ctypes.create_unicode_buffer(64)
    handle = ctypes.c_ssize_t(_runtime().get_osfhandle(descriptor))
    _kernel().GetVolumeInformationByHandleW(handle, None, 0, None, None, None, name, len(name))
    return name.value if os.path.realpath(path).removeprefix("\\\\?\\")[1:2] == ":" else ""


@cache
def _kernel() -> Any:
    kernel = ctypes.WinDLL("kernel32", use_last_error=True)  # type: ignore[attr-defined]
    word, pointer = ctypes.c_uint32, ctypes.c_void_p
    kernel.CreateFileW.argtypes = ctypes.c_wchar_p, word, word, pointer, word, word, pointer
    kernel.CreateFileW.restype = ctypes.c_ssize_t
    return kernel


@cache
def _runtime() -> Any:
    return importlib.import_module("msvcrt")


def _last_error() -> OSError:
    return ctypes.WinError(ctypes.get_last_error())  # type: ignore[attr-defined]
