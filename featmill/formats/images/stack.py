"""Any file of images, be it a picture, an array or text, as a stack of grey or RGB ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from featmill.errors import BadFile
from featmill.formats.images import arrays, shapes
from featmill.formats.images.grids import is_text, read_grid

# A file's traits, which a build remarks on.
COLOURED, MORE_PAGES, OUT_OF_RANGE = 1, 2, 4

# The images, in grey unless they have colours that are asked for; each in its colours; the traits.
_Contents = tuple[np.ndarray, Any, int]


@dataclass(slots=True)
class Stack:
    """A file's images. Iterating gives each one's pixels."""

    pixels: np.ndarray  # (images, height, width) or (images, height, width, 3); uint8 or float64
    hashes: list[int]  # of each image as the file has it: in its colours, and at its own size
    traits: int
    _data: bytes
    _labels: int
    _resize: tuple[int, ...] | None
    _stacks: bool

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + len(self._data)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.pixels)

    def in_colour(self, *, own_size: bool = False) -> Stack:
        """The same images as (images, height, width, 3), resized likewise unless `own_size`.

        It decodes the file again, so that a grey build need not hold any colours.
        """
        resize = None if own_size else self._resize
        if self.pixels.ndim == 4 and resize == self._resize:
            return self
        return read_images(self._data, self._labels, resize, True, 0, self._stacks)


def read_images(
    data: bytes, labels: int, resize: tuple[int, ...] | None, rgb: bool, side: int, stacks: bool
) -> Stack:
    """`labels` is how many the file's label file has, or 0 if there is none."""
    is_picture = data.startswith(b"\x89PNG") or not (arrays.is_array(data) or is_text(data))
    images, originals, traits = (
        _of_picture(data, rgb) if is_picture else _of_numbers(data, labels, rgb, stacks)
    )
    count, height, width = images.shape[:3]
    if labels and labels != count:
        raise BadFile(f"it has {count:,} images, but its label file has {labels:,} labels")
    hashes = [xxh3_64_intdigest(original, width) for original in originals]
    if resize:
        from featmill.formats.images.resizing import resized

        images = resized(images, *resize)
        if is_picture and images.dtype != np.uint8 and not traits & OUT_OF_RANGE:
            images = images.clip(0, 255)  # the filter's overshoot, as it is with 8 bits
    elif side and not height == width == side:
        raise BadFile(f"its size is {width} x {height}, not {side} x {side}")
    if rgb and images.ndim == 3:
        images = np.repeat(images[..., None], 3, axis=3)
    return Stack(images, hashes, traits, data, labels, resize, stacks)


def _of_numbers(data: bytes, labels: int, rgb: bool, stacks: bool) -> _Contents:
    array = arrays.read_array(data) if arrays.is_array(data) else read_grid(data)
    if stacks:
        array = shapes.several_images(array, arrays.is_matlab(data), labels)
    elif (image := shapes.one_image(array)).ndim == 3:
        return _of_image(_without_alpha(image), rgb, 0)
    else:
        array = image[None]
    images = _narrowed(array)
    return images, images, 0


def _of_picture(data: bytes, rgb: bool) -> _Contents:
    image, has_more_pages = _with_pillow()[0].read_picture(data)
    traits = MORE_PAGES if has_more_pages else 0
    if isinstance(image, np.ndarray):
        image = _finite(image[None])[0]
        traits |= OUT_OF_RANGE if image.min() < 0 or image.max() > 255 else 0
    return _of_image(image, rgb, traits)


def _of_image(image: Any, rgb: bool, traits: int) -> _Contents:
    _, colours = _with_pillow()
    if (coloured := colours.coloured(image)) is None:
        grey = _narrowed(colours.grey(image)[None])
        return grey, [grey[0]], traits
    return (coloured if rgb else colours.grey(image))[None], [coloured], traits | COLOURED


@cache
def _with_pillow() -> tuple[Any, Any]:
    """Arrays do without these modules, and importing them for each tiny picture is slow."""
    from featmill.formats.images import colours, pictures

    return pictures, colours


def _without_alpha(array: np.ndarray) -> Any:
    """An array of 3 or 4 channels, as `colours` takes it."""
    from PIL import Image

    from featmill.formats.images.colours import opaque

    if array.dtype == np.uint8:
        return opaque(Image.fromarray(np.ascontiguousarray(array)))
    if (array[..., 3:] != array[0, 0, 3:]).any():
        raise BadFile(
            f"it has a fourth channel, which is opacity only in uint8, not in {array.dtype}; "
            "save the first three"
        )
    return _finite(array[None, ..., :3])[0]


def _narrowed(images: np.ndarray) -> np.ndarray:
    """uint8 if that holds them, else float64."""
    if images.dtype == np.uint8:
        return np.ascontiguousarray(images)
    with np.errstate(invalid="ignore"):
        narrow = images.astype(np.uint8, order="C")
    return _finite(images) if np.count_nonzero(narrow != images) else narrow


def _finite(images: np.ndarray) -> np.ndarray:
    if not (finite := np.abs(images, dtype=np.float64) < 2**32).all():
        row, column = np.argwhere(~finite)[0, 1:3] + 1
        raise BadFile(f"row {row}, column {column}: the pixel is NaN, infinite or far too large")
    return images.astype(np.float64, order="C")
