"""The decoder of images."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.base import Decoder
from featmill.options import option, several, whole

if TYPE_CHECKING:
    import numpy as np

    from featmill.blocks.packed import Blocks
    from featmill.formats.images.stack import Stack

_READABLE = (".png", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".pgm")
PICTURES = (*_READABLE, ".ppm", ".pbm", ".heic", ".avif")  # the last two are named as bad


def _size(value: Any) -> tuple[int, ...]:
    try:
        sides = value.lower().replace("x", ",") if isinstance(value, str) else value
        size = several(whole(1), distinct=False)(sides)
    except ValueError:
        size = ()
    if len(size) != 2 or size[0] * size[1] > limits.IMAGE_PIXELS:
        raise ValueError("takes a width and a height, such as 64x48")
    return size


@dataclass(frozen=True)
class Resizing:
    resize: tuple[int, ...] | None = option(None, _size, "WxH", "Resize every image first.")


@dataclass(frozen=True)
class ImageDecoder(Decoder, Resizing):
    name = "hashes of images"
    has_parts = True
    libraries = ("numpy", "pillow", "pyarrow", "scipy", "h5py")
    batch_bytes = 1 << 20
    threads_from_bytes = 24_000

    side: int = 0  # of the square that each image must be, unless it is resized
    stacks: bool = False  # whether a file may hold many images

    def __call__(self, content: bytes, hint: str) -> Stack:
        return self._read(content, int(hint or 0), self.resize, self.side, self.stacks)

    def block(self, item: Stack) -> np.ndarray:
        """Each image's hash, width and height."""
        import numpy as np

        _, height, width = item.pixels.shape
        return np.array([(hashed, width, height) for hashed in item.hashes], np.uint64)

    def mismatched(self, parts: Blocks) -> dict[int, BadFile]:
        if not self.stacks:
            return {}
        sizes = ["{} x {}".format(*block[0, 1:]) for block in parts]
        usual = Counter(sizes).most_common(1)[0][0]
        return {
            file: BadFile(f"its images' size is {size}, but the others' is {usual}")
            for file, size in enumerate(sizes)
            if size != usual
        }

    @cached_property
    def _read(self) -> Callable[..., Stack]:
        from featmill.formats.images.stack import read_images

        return read_images
