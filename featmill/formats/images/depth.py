"""Pictures whose samples are not 8 unsigned bits, on the scale of those that are.

White follows from the type of the samples, never from their values, so files stay comparable.
Nothing is rounded or clipped.
"""

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from featmill.formats.images.tiff import SIGNED

_NATIVE = "L" if sys.byteorder == "little" else "B"
_WIDE_COLOUR = re.compile(r"(RGB[AX]?|[RGBA]);16([BLN])")

Load = Callable[[Any], Image.Image]


def is_deep(picture: Any) -> bool:
    """Of a picture that is not yet loaded."""
    if picture.mode == "L":
        return picture.format == "TIFF" and _tag(picture, Tag.SampleFormat) == SIGNED
    if picture.mode[0] in "IF":
        return True
    if picture.format not in ("PNG", "TIFF") or picture.mode not in ("RGB", "RGBA"):
        return False
    return "transparency" not in picture.info and bool(
        _WIDE_COLOUR.fullmatch(_packing(picture, picture.tile[0]))
    )


def levels(picture: Any, reopen: Callable[[], Any], load: Load) -> np.ndarray:
    """float64 (height, width) or (height, width, 3), where 0 is black and 255 is white."""
    if picture.mode.startswith("RGB"):
        return _colour(picture, reopen(), load)
    bits = _tag(picture, Tag.BitsPerSample) or 16
    if getattr(picture, "use_load_libtiff", False):
        # libtiff gives this machine's byte order, and Pillow would swap these types again.
        _repack(picture, lambda packing: re.sub(r"(32|64|16(?=.?S))[BN]?", r"\1N", packing))
    samples = np.asarray(load(picture))
    if picture.mode == "L":
        samples = samples.view(np.int8)
    elif picture.mode == "I" and bits == 32 and _tag(picture, Tag.SampleFormat) != SIGNED:
        samples = samples.view(np.uint32)
    white = 1 if picture.mode == "F" else 2 ** min(bits, 16) - 1
    with np.errstate(invalid="ignore"):
        values = samples.astype(np.float64)
    if _tag(picture, Tag.PhotometricInterpretation) == 0:
        values = white - values
    return values * 255 / white


def _colour(picture: Any, again: Any, load: Load) -> np.ndarray:
    """Pillow keeps each sample's high byte. Told the other byte order, it keeps the low one."""

    def swapped(packing: str) -> str:
        return packing[:-1] + ("B" if packing[-1].replace("N", _NATIVE) == "L" else "L")

    _repack(picture, str)
    _repack(again, swapped)
    values = (np.asarray(load(picture)) * 256.0 + np.asarray(load(again))) / 257
    if picture.mode == "RGB":
        return values
    opacity = values[..., 3:] / 255
    return values[..., :3] * opacity + 255 * (1 - opacity)


def _tag(picture: Any, tag: int) -> int | None:
    value = picture.tag_v2.get(tag) if picture.format == "TIFF" else None
    return value[0] if isinstance(value, tuple) else value


def _packing(picture: Any, tile: Any) -> str:
    """Pillow's raw mode. For a plane of a TIFF, it leaves out the samples' size."""
    packing = tile.args if isinstance(tile.args, str) else tile.args[0]
    if len(packing) == 1 and _tag(picture, Tag.BitsPerSample) == 16:
        return f"{packing};16{'L' if picture.tag_v2.prefix == b'II' else 'B'}"
    return packing


def _repack(picture: Any, change: Callable[[str], str]) -> None:
    for place, tile in enumerate(picture.tile):
        packing = change(_packing(picture, tile))
        arguments = packing if isinstance(tile.args, str) else (packing, *tile.args[1:])
        picture.tile[place] = tile._replace(args=arguments)
