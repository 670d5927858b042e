"""Any file of images, be it a picture, an array or text, as a stack of grey or RGB ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from featmill.errors import BadFile
from featmill.formats.images import arrays, shapes
from featmill.formats.images.grids import is_text, read_grid

# A file's traits, which a build remarks on.
COLOURED, MORE_PAGES, OUT_OF_RANGE = 1, 2, 4


class Request(NamedTuple):
    """A file, and how to read it."""

    data: bytes
    labels: int  # how many its label file has, or 0 if there is none
    resize: tuple[int, ...] | None
    rgb: bool
    side: int  # of the square that each image must be, unless it is resized; or 0
    stacks: bool  # whether it may hold many images


@dataclass(frozen=True)
class Stack:
    """A file's images. Iterating gives each one's pixels."""

    pixels: np.ndarray  # (images, height, width) or (images, height, width, 3); uint8 or float64
    hashes: list[int]  # of each image as the file has it: in its colours, and at its own size
    traits: int
    request: Request

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + len(self.request.data)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.pixels)

    def in_colour(self, *, own_size: bool = False) -> Stack:
        """The same images as (images, height, width, 3), resized likewise unless `own_size`.

        It decodes the file again, so that a grey build need not hold any colours.
        """
        resize = None if own_size else self.request.resize
        if self.request.rgb and resize == self.request.resize:
            return self
        return read_images(self.request._replace(rgb=True, resize=resize, side=0))


class _Contents(NamedTuple):
    images: np.ndarray  # grey, unless they have colours and those are asked for
    originals: Any  # each in its colours, for the hash
    traits: int = 0
    is_picture: bool = False


def read_images(request: Request) -> Stack:
    images, originals, traits, is_picture = _contents(request)
    count, height, width = images.shape[:3]
    if request.labels and request.labels != count:
        raise BadFile(f"it has {count:,} images, but its label file has {request.labels:,} labels")
    hashes = [xxh3_64_intdigest(original, width) for original in originals]
    if request.resize:
        from featmill.formats.images.colours import resized

        images = np.stack([resized(image, request.resize) for image in images])
        if is_picture and images.dtype != np.uint8 and not traits & OUT_OF_RANGE:
            images = images.clip(0, 255)  # the filter's overshoot, as it is with 8 bits
    elif (side := request.side) and not height == width == side:
        raise BadFile(f"its size is {width} x {height}, not {side} x {side}")
    if request.rgb and images.ndim == 3:
        images = np.repeat(images[..., None], 3, axis=3)
    return Stack(images, hashes, traits, request)


def _contents(request: Request) -> _Contents:
    data = request.data
    if arrays.is_array(data):
        array = arrays.read_array(data)
    elif is_text(data):
        array = read_grid(data)
    else:
        return _of_picture(data, request.rgb)
    if request.stacks:
        array = shapes.several_images(array, arrays.is_matlab(data), request.labels)
    elif (image := shapes.one_image(array)).ndim == 3:
        return _of_image(_without_alpha(image), request.rgb)
    else:
        array = image[None]
    return _Contents(images := _narrowed(array), images)


def _of_picture(data: bytes, rgb: bool) -> _Contents:
    from featmill.formats.images.pictures import read_picture

    image, has_more_pages = read_picture(data)
    traits = MORE_PAGES if has_more_pages else 0
    if isinstance(image, np.ndarray):
        image = _finite(image[None])[0]
        traits |= OUT_OF_RANGE if image.min() < 0 or image.max() > 255 else 0
    images, originals, coloured, _ = _of_image(image, rgb)
    return _Contents(images, originals, traits | coloured, True)


def _of_image(image: Any, rgb: bool) -> _Contents:
    from featmill.formats.images.colours import coloured, grey

    if (colours := coloured(image)) is None:
        return _Contents(images := _narrowed(grey(image)[None]), images)
    return _Contents((colours if rgb else grey(image))[None], [colours], COLOURED)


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
