"""Which axes of an array are its images, their rows and their colours."""

import math

import numpy as np

from featmill.errors import BadFile
from featmill.formats.images.arrays import check_pixels


def one_image(array: np.ndarray) -> np.ndarray:
    """(height, width), or (height, width, 3 or 4), from that or from its pixels in a line."""
    sides = [side for side in array.shape if side > 1]
    if array.ndim == 3 and array.shape[0] > 1 and array.shape[2] in (3, 4):
        image = array
    elif len(sides) == 3 and sides[2] in (3, 4):
        image = array.reshape(sides)
    elif len(sides) == 3 and sides[0] == 3:  # as PyTorch has it
        image = np.moveaxis(array.reshape(sides), 0, 2)
    elif len(sides) > 2:
        raise BadFile(
            f"its shape is {array.shape}, not that of one image; save each image in a file of "
            "its own, as (height, width) or (height, width, 3)"
        )
    elif len(sides) == 2:
        image = array.reshape(sides)
    else:
        side = math.isqrt(array.size)
        image = array.reshape(side if side * side == array.size else len(array), -1)
    check_pixels(image.shape[1], image.shape[0])
    return image


def several_images(array: np.ndarray, from_matlab: bool, labels: int) -> np.ndarray:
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
    # If it is both, the files that have label files are in MATLAB's order.
    if labels in (first, last):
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
