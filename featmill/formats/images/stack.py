"""Any file of images, be it a picture, an array or text, as a stack of grey ones."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from featmill.errors import BadFile
from featmill.formats.images import arrays
from featmill.formats.images.grids import read_grid

_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8|GIF8|BM|II[*+]\0|MM\0[*+]|RIFF|P[1-6]\s|....ftyp", re.DOTALL
)


@dataclass(frozen=True)
class Stack:
    """A file's images. Iterating gives each one's pixels."""

    pixels: np.ndarray  # (images, height, width), in grey: uint8 if that holds them, else float64
    hashes: list[int]  # of each image as the file has it: in its colours, and at its own size

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.pixels)


def read_images(
    data: bytes, labels: int, resize: tuple[int, ...] | None, side: int, stacks: bool
) -> Stack:
    """`labels` is how many the file's label file has, or 0 if there is none."""
    if _PICTURE.match(data):
        from featmill.formats.images.pictures import colours, grey, open_picture

        images = grey(picture := open_picture(data))[None]
        originals: Any = [colours(picture) or images[0]]
    else:
        if data.startswith((arrays.NPY, arrays.MAT, arrays.GZIP, arrays.IDX)):
            array = arrays.read_array(data)
        else:
            array = read_grid(data)
        by_layer = data.startswith(arrays.MAT)
        originals = images = _narrowed(_stack(array, by_layer, labels) if stacks else _one(array))
    count, height, width = images.shape
    if labels and labels != count:
        raise BadFile(f"it has {count:,} images, but its label file has {labels:,} labels")
    hashes = [xxh3_64_intdigest(original, width) for original in originals]
    if resize:
        from featmill.formats.images.pictures import resized

        return Stack(np.stack([resized(image, resize) for image in images]), hashes)
    if side and not height == width == side:
        raise BadFile(f"its size is {width} x {height}, not {side} x {side}")
    return Stack(images, hashes)


def _one(array: np.ndarray) -> np.ndarray:
    """One image, from its rows, its colours or its pixels in a line."""
    if (
        array.ndim == 3
        and array.shape[2] in (3, 4)
        and array.shape[0] > 1
        and array.dtype == np.uint8
    ):
        from PIL import Image

        from featmill.formats.images.pictures import grey, opaque

        return grey(opaque(Image.fromarray(np.ascontiguousarray(array))))[None]
    sides = [side for side in array.shape if side > 1]
    if len(sides) > 2:
        raise BadFile(f"its shape is {array.shape}, not that of one image")
    if len(sides) < 2:
        side = math.isqrt(array.size)
        sides = (
            [side, side] if side * side == array.size else [len(array), array.size // len(array)]
        )
    elif sides[0] == sides[1] + 1 > 8 and (array.flat[: sides[1]] == np.arange(sides[1])).all():
        return array.reshape(1, *sides)[:, 1:]  # pandas numbered the columns
    arrays.check_pixels(sides[1], sides[0])
    return array.reshape(1, *sides)


def _stack(array: np.ndarray, from_matlab: bool, labels: int) -> np.ndarray:
    """(images, height, width), from that or from MATLAB's (height, width, images)."""
    if array.ndim == 2 and array.shape[1] == 28 * 28:
        return array.reshape(-1, 28, 28)
    if array.ndim != 3:
        if array.shape != array.shape[:1] * 2:
            raise BadFile(f"its shape is {array.shape}, not (28, 28, N), (N, 28, 28) or (N, 784)")
        return array[None]
    first, middle, last = array.shape
    if not from_matlab:
        return array
    if labels in (
        first,
        last,
    ):  # if it is both, the files that have label files are in MATLAB's order
        return (
            np.moveaxis(array, 2, 0)
            if labels == last and (first == middle or labels != first)
            else array
        )
    if (first == middle) == (middle == last):
        raise BadFile(
            f"its shape {array.shape} is ambiguous: the images may lie along the first axis or the "
            "last, and no label file settles it"
        )
    return np.moveaxis(array, 2, 0) if first == middle else array


def _narrowed(images: np.ndarray) -> np.ndarray:
    if images.dtype == np.uint8:
        return np.ascontiguousarray(images)
    with np.errstate(invalid="ignore"):
        narrow = images.astype(np.uint8, order="C")
    if not np.count_nonzero(narrow != images):
        return narrow
    if not (finite := np.abs(images, dtype=np.float64) < 2**32).all():
        _, row, column = np.argwhere(~finite)[0] + 1
        raise BadFile(f"row {row}, column {column}: the pixel is NaN, infinite or far too large")
    return images.astype(np.float64, order="C")
