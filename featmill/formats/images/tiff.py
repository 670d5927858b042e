"""What Pillow needs help with in a TIFF file."""

import ctypes
import io
from contextlib import suppress
from functools import cache
from typing import Any

from PIL import Image
from PIL.ExifTags import Base as Tag

from featmill.errors import BadFile

SIGNATURES = (b"II*\0", b"II+\0", b"MM\0*", b"MM\0+")
SIGNED, FLOATING = 2, 3  # of SampleFormat
_SENSOR_DATA = (32803, 34892)  # of PhotometricInterpretation


def prepare(data: bytes) -> None:
    """Refuse a camera's raw file, of which Pillow would read the thumbnail."""
    _set_up()
    tags = _first_tags(data)
    is_preview = tags.get(Tag.NewSubfileType) == 1 and Tag.SubIFDs in tags
    is_sensor_data = tags.get(Tag.PhotometricInterpretation) in _SENSOR_DATA
    if is_preview or is_sensor_data or Tag.DNGVersion in tags or data[8:11] == b"CR\2":
        raise BadFile("a camera's raw file, which is not read; export it as JPEG or TIFF")


def refusal(data: bytes) -> BadFile | None:
    """Why Pillow does not open this file, if it is a TIFF with samples of a kind that it lacks."""
    tags = _first_tags(data) if data.startswith(SIGNATURES) else {}
    if not {Tag.BitsPerSample, Tag.ImageWidth, Tag.ImageLength} <= set(tags):
        return None
    bits, kind = tags[Tag.BitsPerSample][0], tags.get(Tag.SampleFormat, (1,))[0]
    numbers = {SIGNED: "signed integers", FLOATING: "floats"}.get(kind, "integers")
    return BadFile(
        f"a TIFF of {bits}-bit {numbers}, {tags.get(Tag.SamplesPerPixel, 1)} to a pixel, in a "
        "form that is not read; save one channel, or three for RGB, as .npy"
    )


def _first_tags(data: bytes) -> Any:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    tags, file = ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8]), io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags


@cache
def _set_up() -> None:
    from PIL.TiffImagePlugin import OPEN_INFO

    # Pillow can unpack these, but does not list them all. NumPy's floats are saved as the first.
    for order, big in ((b"II", ""), (b"MM", "B")):
        for sense in (0, 1):
            OPEN_INFO.setdefault((order, sense, (FLOATING,), 1, (64,), ()), ("F", f"F;64{big}F"))
            OPEN_INFO.setdefault((order, sense, (1,), 1, (32,), ()), ("I", f"I;32{big}"))
        OPEN_INFO.setdefault((order, 0, (1,), 1, (16,), ()), (f"I;16{big}", f"I;16{big}"))
    # libtiff prints its errors, and Pillow has no switch for that. It raises them as well.
    with suppress(OSError, AttributeError):  # where libtiff is linked in, without its names
        ctypes.CDLL(Image.core.__file__).TIFFSetErrorHandler(None)
