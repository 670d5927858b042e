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
from featmill.messages import counted, listed
from featmill.options import choice, option, several, whole

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from featmill.blocks.packed import Blocks
    from featmill.formats.images.stack import Stack

_READ = (
    "png apng jpg jpeg jpe jfif mpo gif bmp dib tif tiff webp avif avifs pbm pgm ppm pnm pfm jp2 "
    "j2k j2c jpc jpf jpx tga icb vda vst pcx dcx ico cur icns qoi dds blp ftc ftu sgi rgb rgba bw "
    "ras msp pxr xbm xpm pcd fli flc"
)
_NAMED_AS_BAD = (
    "heic heif hif jxl jxr psd psb xcf svg eps wmf emf dcm dicom fits exr hdr "
    "dng cr2 cr3 crw nef nrw arw sr2 srw orf rw2 raf pef x3f 3fr"
)
PICTURES = tuple(f".{suffix}" for suffix in f"{_READ} {_NAMED_AS_BAD}".split())


def _size(value: Any) -> tuple[int, ...]:
    try:
        sides = value.lower().replace("x", ",") if isinstance(value, str) else value
        size = several(whole(1), distinct=False)(sides)
    except ValueError:
        size = ()
    if len(size) != 2 or size[0] * size[1] > limits.IMAGE_PIXELS:
        raise ValueError("takes a width and a height, such as 64x48")
    return size


def _color(value: Any) -> str:
    return choice("grey", "rgb")(str(value).lower().replace("gray", "grey"))


@dataclass(frozen=True)
class ImageOptions:
    resize: tuple[int, ...] | None = option(None, _size, "WxH", "Resize every image first.")
    color: str = option("grey", _color, "grey|rgb", "Make every image grey, or keep its colours.")


@dataclass(frozen=True)
class ImageDecoder(Decoder, ImageOptions):
    name = "hashes of images"
    has_parts = True
    libraries = ("numpy", "pillow", "pyarrow", "scipy", "h5py")
    batch_bytes = 4 << 20
    threads_from_bytes = 24_000

    side: int = 0  # of the square that each image must be, unless it is resized
    stacks: bool = False  # whether a file may hold many images

    def __call__(self, content: bytes, hint: str) -> Stack:
        labels, rgb = int(hint or 0), self.color == "rgb"
        return self._read(content, labels, self.resize, rgb, self.side, self.stacks)

    def block(self, item: Stack) -> np.ndarray:
        """Each image's hash, width and height, and its file's traits."""
        import numpy as np

        height, width = item.pixels.shape[1:3]
        return np.array([(hashed, width, height, item.traits) for hashed in item.hashes], np.uint64)

    def mismatched(self, parts: Blocks) -> dict[int, BadFile]:
        if not self.stacks:
            return {}
        sizes = ["{} x {}".format(*block[0, 1:3]) for block in parts]
        usual = Counter(sizes).most_common(1)[0][0]
        return {
            file: BadFile(f"its images' size is {size}, but the others' is {usual}")
            for file, size in enumerate(sizes)
            if size != usual
        }

    def notes(self, parts: Blocks, ids: pa.Array, as_decoded: bool) -> list[str]:
        import numpy as np

        from featmill.arrow import take
        from featmill.formats.images.stack import COLOURED, MORE_PAGES, OUT_OF_RANGE

        traits = np.frombuffer(parts.data, np.uint64)[3::4][parts.counts.cumsum() - 1]
        notes = []
        if as_decoded and self.color == "grey" and (count := np.count_nonzero(traits & COLOURED)):
            pictures = counted(int(count), "colour picture")
            notes.append(f"Made {pictures} grey; --color rgb keeps the colours.")
        for trait, note in (
            (MORE_PAGES, "Used only the first page or frame of {}: {}."),
            (OUT_OF_RANGE, "Kept values beyond black (0) or white (255) in {}: {}."),
        ):
            if names := take(ids, np.flatnonzero(traits & trait)).to_pylist():
                notes.append(note.format(counted(len(names), "file"), listed(names, 3)))
        return notes

    @cached_property
    def _read(self) -> Callable[..., Stack]:
        from featmill.formats.images.stack import read_images

        return read_images
