"""Picture files, as they look on a white page."""

import io
import logging
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from featmill.errors import BadFile
from featmill.formats.images import depth, tiff
from featmill.formats.images.arrays import check_pixels
from featmill.formats.images.colours import opaque
from featmill.formats.kinds import check_kind, refusal

# The commonest come first, and those without a signature last. Never add EPS, for which Pillow runs
# Ghostscript, or IPTC, which may wrap an EPS. Of FITS, it misreads all but 8 bits.
_FORMATS = (
    *("PNG", "JPEG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "QOI", "DDS", "BLP"),
    *("FTEX", "ICNS", "SGI", "SUN", "MSP", "PIXAR", "XBM", "XPM", "XVTHUMB", "DCX", "PCX", "FLI"),
    *("ICO", "CUR", "DIB", "GBR", "MCIDAS", "TGA", "PCD", "IM", "SPIDER"),
)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# For the whole process, since `catch_warnings` is not safe on threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have our own limit
logging.getLogger("PIL").addHandler(logging.NullHandler())


def read_picture(data: bytes) -> tuple[Image.Image | np.ndarray, bool]:
    """The first page, upright and opaque, and whether there are more.

    It is in mode L or RGB, or past 8 bits an array of float64 with 255 for white.
    """
    if not data.startswith(b"\x89PNG"):
        check_kind(data, "image")
    try:
        if data.startswith(tiff.SIGNATURES):
            tiff.prepare(data)
        picture = _opened(data)
        check_pixels(*picture.size)
        try:
            has_more_pages = getattr(picture, "is_animated", False)
        except Exception:  # the damage lies after the first page
            picture, has_more_pages = _opened(data), True
        if depth.is_deep(picture):
            image = depth.levels(picture, lambda: _opened(data), _upright)
            return image, has_more_pages
        return opaque(_upright(picture)), has_more_pages
    except UnidentifiedImageError:
        raise tiff.refusal(data) or refusal(data, "image") from None
    except Image.DecompressionBombError as error:
        raise BadFile(f"too large, past the limit on pixels ({error})") from None
    except (BadFile, MemoryError):
        raise
    except Exception as error:  # each of Pillow's plugins has errors of its own
        raise BadFile(f"cut short or damaged ({error})") from None


def _opened(data: bytes) -> Any:
    if data.startswith(b"\x89PNG"):  # `open` takes a tenth of a tiny picture's time
        with suppress(SyntaxError):
            return PngImageFile(io.BytesIO(data))
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _upright(picture: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` writes every tag anew, and fails on any odd one."""
    picture.load()
    if not picture.info or picture.format == "TIFF":  # which loading has turned
        return picture
    try:
        turn = _TURNS.get(int(picture.getexif().get(ExifTags.Base.Orientation, 1)))
    except Exception:  # it has no orientation that a viewer could follow
        return picture
    return picture if turn is None else picture.transpose(turn)
