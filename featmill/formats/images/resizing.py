"""Images at another size, with the very pixels that Pillow's bicubic `resize` gives."""

import math

import numpy as np
import PIL

from featmill import limits
from featmill.errors import BadFile
from featmill.kernels.loader import Kernel, aligned
from featmill.kernels.machine import lane_count

_KERNEL = Kernel("featmill.formats.images.resize_kernel", "resample")
_PILLOW = tuple(map(int, PIL.__version__.split(".")[:2]))


def resized(images: np.ndarray, width: int, height: int) -> np.ndarray:
    """From (images, height, width) or (images, height, width, 3), uint8 or float64."""
    if max(images.shape[1:3]) > limits.RESIZED_SIDE:
        raise BadFile(f"too long to resize: the limit is {limits.RESIZED_SIDE:,} pixels a side")
    out = images.reshape(*images.shape[:3], -1)
    if _height_first(images.shape[1], images.shape[2], height, width):
        out = _resampled(_resampled(_turned(out), height), width).swapaxes(1, 2)
    else:
        out = _resampled(_resampled(out, width), height)
    return np.ascontiguousarray(out, images.dtype).reshape(-1, height, width, *images.shape[3:])


def _height_first(height: int, width: int, new_height: int, new_width: int) -> bool:
    """The first pass is rounded, so the order shows, and Pillow's versions differ in it."""
    if _PILLOW >= (13, 0):
        return height - new_height > max(2 * (width - new_width), 0)
    return _PILLOW >= (12, 2) and height > max(100 * width, new_height)


def _turned(images: np.ndarray) -> np.ndarray:
    """With rows and columns swapped. NumPy moves whole pixels faster than their channels."""
    pixels = np.ascontiguousarray(images).view(f"V{images[0, 0, 0].nbytes}")
    return pixels.swapaxes(1, 2).copy().view(images.dtype)


def _resampled(images: np.ndarray, new_width: int) -> np.ndarray:
    """With its rows and columns swapped."""
    count, rows, width, channels = images.shape
    dtype, sums = ("u1", "i4") if images.dtype == np.uint8 else ("f4", "f8")
    lanes = 4 * lane_count()
    _KERNEL(
        np.ascontiguousarray(images, dtype),
        np.empty((new_width, 4 * math.ceil(width / new_width) + 1), sums),
        np.empty((new_width, 2), np.int64),
        np.empty(lanes, np.int64),
        aligned(width * channels * lanes, np.float32, np.empty),
        np.empty(lanes, sums),
        out := np.empty((count, new_width, rows, channels), dtype),
    )
    return out
