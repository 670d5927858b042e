"""Picture files, as they look on a white page."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from featmill.errors import BadFile
from featmill.formats.base import check_is_data
from featmill.formats.images.arrays import check_pixels

# Not every format that Pillow knows: for EPS, it would run Ghostscript on the file.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "TIFF", "WEBP")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we have our own limit


def open_picture(data: bytes) -> Image.Image:
    """Upright and opaque, with 8 bits a channel, in mode L or RGB."""
    check_is_data(data[:64])
    try:
        picture: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        check_pixels(*picture.size)
        picture.load()
        if picture.info:
            ImageOps.exif_transpose(picture, in_place=True)
    except UnidentifiedImageError:
        raise BadFile(f"not a readable {', '.join(_FORMATS[:-1])} or WebP image") from None
    except Image.DecompressionBombError as error:
        raise BadFile(f"too large, past the limit on pixels ({error})") from None
    except (BadFile, MemoryError):
        raise
    except Exception as error:  # each of Pillow's plugins has errors of its own
        raise BadFile(f"cut short or damaged ({error})") from None
    return opaque(picture)


def opaque(picture: Image.Image) -> Image.Image:
    if picture.mode[0] in "IF":  # `convert` would clip these
        values = np.nan_to_num(np.asarray(picture, np.float32))
        if picture.mode == "F":
            white = 1 if values.max() <= 1 else 255
        else:  # a 32-bit TIFF does not say what white is
            narrow = picture.mode == "I" and picture.format == "TIFF" and values.max() <= 255
            white = 255 if narrow else 65_535
        return Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(page, picture.convert("RGBA"))
    if picture.mode in ("L", "RGB"):
        return picture
    return picture.convert("L" if picture.mode == "1" else "RGB")


def grey(picture: Image.Image) -> np.ndarray:
    if picture.mode != "L":
        picture = picture.convert("L")
    return np.frombuffer(picture.tobytes(), np.uint8).reshape(picture.height, picture.width)


def colours(picture: Image.Image) -> bytes | None:
    """Its RGB pixels, or None if it is grey, in whichever mode."""
    if picture.mode == "L":
        return None
    data = picture.tobytes()
    pixels = np.frombuffer(data, np.uint8).reshape(-1, 3)
    for some in (pixels[:: len(pixels) // 64 + 1], pixels):  # a few settle it for most photographs
        if (some[:, 1:] != some[:, :1]).any():
            return data
    return None


def resized(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """At this width and height, by Pillow's default, bicubic filter."""
    picture = Image.fromarray(image if image.dtype == np.uint8 else image.astype(np.float32))
    return np.asarray(picture.resize((size[0], size[1]))).astype(image.dtype)
