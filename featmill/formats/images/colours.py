"""One image in grey or in RGB.

An image is Pillow's, in mode L or RGB, or else float64 (height, width) or (height, width, 3).
"""

import numpy as np
from PIL import Image

_LUMA = (0.299, 0.587, 0.114)  # ITU-R 601, as in Pillow


def opaque(picture: Image.Image) -> Image.Image:
    """On white, in mode L or RGB."""
    if picture.mode == "La":  # which converts to nothing else
        picture = picture.convert("LA")
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(page, picture.convert("RGBA"))
    if picture.mode in ("L", "RGB"):
        return picture
    return picture.convert("L" if picture.mode == "1" else "RGB")


def grey(image: Image.Image | np.ndarray) -> np.ndarray:
    """(height, width)."""
    if isinstance(image, Image.Image):
        image = image if image.mode == "L" else image.convert("L")
        return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width)
    if image.ndim == 2:
        return image
    red, green, blue = np.moveaxis(image, 2, 0)
    return green + _LUMA[0] * (red - green) + _LUMA[2] * (blue - green)  # exact where they agree


def coloured(image: Image.Image | np.ndarray) -> np.ndarray | None:
    """(height, width, 3), or None if it is grey, in whichever mode."""
    if isinstance(image, Image.Image):
        if image.mode == "L":
            return None
        image = np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, 3)
    if image.ndim == 3:
        pixels = image.reshape(-1, 3)
        few = pixels[:: len(pixels) // 8 + 1].tolist()  # which settle most photographs
        planes = ((pixels[:, 0] != pixels[:, other]).any() for other in (1, 2))
        if any(len(set(pixel)) > 1 for pixel in few) or any(planes):
            return image
    return None
