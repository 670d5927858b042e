"""The bytes of many small files at once, without the GIL."""

import ctypes
import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from featmill.kernels.loader import Kernel

_KERNEL = Kernel("featmill.sources.read_kernel", "read_files")
_ON_WINDOWS = os.name == "nt"
# Bytes that are filled before anyone has seen them, as C code does. `bytes(n)` would clear them.
_unfilled = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def read_files(paths: Sequence[str], sizes: np.ndarray, flags: int) -> list[bytes]:
    """Empty for a file that cannot be read, or that has not the size that is given for it."""
    names: Any
    if _ON_WINDOWS:
        names = (ctypes.c_wchar_p * len(paths))(*paths)
    else:
        joined = "\0".join(paths).encode(sys.getfilesystemencoding(), "surrogateescape")
        names = (ctypes.c_char_p * len(paths))(*joined.split(b"\0"))
    contents = [_unfilled(None, size) for size in sizes.tolist()]  # each with its closing zero
    buffers: Any = (ctypes.c_char_p * len(contents))(*contents)
    sizes = sizes.astype(np.int64)
    _KERNEL(
        _functions(), flags, *(np.frombuffer(each, np.int64) for each in (names, buffers)), sizes
    )
    for file in np.flatnonzero(sizes == 0).tolist():
        contents[file] = b""
    return contents


@cache
def _functions() -> np.ndarray:
    library = ctypes.CDLL("ucrtbase" if _ON_WINDOWS else None)
    names = ("_wopen", "_read", "_close") if _ON_WINDOWS else ("open", "read", "close")
    return np.array([ctypes.cast(library[name], ctypes.c_void_p).value for name in names], np.int64)
