"""Arrays of numbers in binary files: .npy, MATLAB's .mat, and MNIST's IDX."""

import gzip
import io
import math
import re
import struct
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.kinds import check_kind
from featmill.messages import listed, sized

_NPY, _GZIP, _HDF5 = b"\x93NUMPY", b"\x1f\x8b", b"\x89HDF\r\n\x1a\n"
_IDX = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][^\0]")
# MATLAB 4 has no signature. These are a matrix's type, size, complexity and name, in either order.
_LEVEL_4 = re.compile(
    rb"([\0-\x34]\0{3}.{8}[\0\1]\0{3}[\2-\x40]\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}[\2-\x40])"
    rb"[A-Za-z]\w*\0",
    re.DOTALL,
)
_IDX_DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_MAT_NAMES = ("target_img", "target_label")
_MAT_MATRIX, _MAT_COMPLEX, _MAT_NUMERIC = 14, 0x800, range(6, 16)
_MAT_NUMBER_CODES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13)
_MAT_BYTES = {"double": 8, "single": 4, "logical": 1} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def is_array(data: bytes) -> bool:
    return data.startswith((_NPY, _GZIP)) or bool(_IDX.match(data)) or is_matlab(data)


def is_matlab(data: bytes) -> bool:
    return data.startswith((b"MATLAB", _HDF5)) or bool(_LEVEL_4.match(data))


def read_array(data: bytes) -> np.ndarray:
    if data.startswith(_NPY):
        return _npy(data)
    if is_matlab(data):
        return _mat(data)
    check_kind(data, "image")
    if is_array(data):
        return _idx(data)
    raise BadFile("not a MATLAB, IDX or .npy file")


def check_pixels(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS:
        raise BadFile(
            f"too large: {width:,} x {height:,}, and the limit is {limits.IMAGE_PIXELS:,} pixels"
        )


def _size_of(shape: tuple[int, ...], itemsize: int) -> int:
    """The array's bytes, checked before any room is made for them."""
    if (size := math.prod(shape) * itemsize) > limits.FILE_BYTES:
        size = min(size, 10**30)
        raise BadFile(
            f"too large: it expands to {sized(size)}, and the limit is {sized(limits.FILE_BYTES)}"
        )
    if not shape or len(shape) > 4 or min(shape) <= 0:
        raise BadFile(f"it holds no array of images or labels: the shape is {shape[:8]}")
    return size


def _npy(data: bytes) -> np.ndarray:
    start = 10 + int.from_bytes(data[8:10], "little") + (0 if data[6:7] == b"\1" else 2)
    shape, order, dtype = _npy_header(data[:start])
    size = _size_of(shape, dtype.itemsize)
    if len(data) - start < size:
        raise BadFile(
            f"cut short (the header promises {size:,} bytes, the file has {len(data) - start:,})"
        )
    return np.ndarray(shape, dtype, data, start, order=order)


@lru_cache(maxsize=64)  # a dataset's files share one header, and NumPy is slow to parse it
def _npy_header(header: bytes) -> tuple[tuple[int, ...], Any, np.dtype]:
    file, npy = io.BytesIO(header), np.lib.format
    try:
        first = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(
            file
        )
    except Exception as error:
        raise BadFile(f"its .npy header is damaged ({str(error)[:80]})") from None
    if dtype.kind not in "buif":
        raise BadFile(f"it holds {dtype} values, not numbers")
    return shape, "F" if fortran else "C", dtype


def _idx(data: bytes) -> np.ndarray:
    file = gzip.GzipFile(fileobj=io.BytesIO(data)) if data.startswith(_GZIP) else io.BytesIO(data)
    try:
        zero, code, count = struct.unpack(">HBB", file.read(4))
        if zero or code not in _IDX_DTYPES:
            raise BadFile("not an IDX file")
        shape, dtype = (
            struct.unpack(f">{count}I", file.read(4 * count)),
            np.dtype(_IDX_DTYPES[code]),
        )
        size = _size_of(shape, dtype.itemsize)
        values = bytearray()
        while len(values) <= size and (more := file.read(min(size + 1, 1 << 24))):
            values += more
    except (struct.error, OSError, EOFError, zlib.error) as error:
        raise BadFile(f"cut short or damaged ({error})") from None
    if len(values) < size:
        raise BadFile(
            f"cut short (the header promises {size:,} bytes, the file has {len(values):,})"
        )
    if len(values) > size:
        raise BadFile(f"damaged: it has more than the {size:,} bytes that its header promises")
    return np.frombuffer(values, dtype).reshape(shape)


def _mat(data: bytes) -> np.ndarray:
    is_hdf5 = _HDF5 in (data[:8], data[512:520])  # whichever version the header's text gives
    try:
        array = _hdf5(data) if is_hdf5 else _before_hdf5(data)
    except (BadFile, MemoryError):
        raise
    except Exception as error:  # SciPy and h5py raise many kinds on damaged files
        raise BadFile(f"cut short or damaged ({error or type(error).__name__})") from None
    if array.dtype.kind not in "buif":
        raise BadFile(f"it holds {array.dtype} values, not numbers")
    return array


def _before_hdf5(data: bytes) -> np.ndarray:
    from scipy.io import loadmat, whosmat

    found = {
        name: (shape, _MAT_BYTES[kind])
        for name, shape, kind in whosmat(io.BytesIO(data))
        if kind in _MAT_BYTES
    }
    name = _variable(list(found))
    _size_of(*found[name])
    if not _LEVEL_4.match(data):
        _check_tags(data)
    return loadmat(io.BytesIO(data), variable_names=[name])[name]


def _check_tags(data: bytes) -> None:
    """SciPy crashes the process on a damaged type code in an uncompressed file."""
    tag = struct.Struct("<II" if data[126:128] == b"IM" else ">II").unpack_from
    start = 128
    while start + 8 <= len(data):
        kind, size = tag(data, start)
        if kind == _MAT_MATRIX and (flags := tag(data, start + 16)[0]) & 0xFF in _MAT_NUMERIC:
            place = start + 24
            for _ in ("shape", "name"):  # a small element shares its tag's eight bytes
                code, length = tag(data, place)
                place += 8 if code >> 16 else 8 + -(-length // 8) * 8
            if flags & _MAT_COMPLEX or tag(data, place)[0] & 0xFFFF not in _MAT_NUMBER_CODES:
                raise BadFile("damaged, or its numbers are complex")
        start += 8 + size


def _hdf5(data: bytes) -> np.ndarray:
    try:
        import h5py
    except ImportError:
        raise BadFile("a MATLAB 7.3 file needs h5py; install it, or save with -v7") from None

    with h5py.File(io.BytesIO(data), "r") as file:
        own = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        variable = file[_variable([name for name in own if isinstance(file[name], h5py.Dataset)])]
        if variable.external or variable.is_virtual:
            raise BadFile("its numbers lie in other files")
        _size_of(variable.shape, variable.dtype.itemsize)
        return variable[()].T  # MATLAB stores the axes in reverse


def _variable(names: list[str]) -> str:
    chosen = [name for name in _MAT_NAMES if name in names][:1] or names
    if len(chosen) != 1:
        raise BadFile(
            f"it has no array named target_img or target_label, but {listed(names) or 'none'}"
        )
    return chosen[0]
