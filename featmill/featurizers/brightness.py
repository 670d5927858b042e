"""How bright an image is, and how much that varies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.featurizers.base import Featurizer, named_columns
from featmill.featurizers.pixels import by_channel
from featmill.options import boolean, option

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns
    from featmill.formats.images.stack import Stack


@dataclass(frozen=True)
class Brightness(Featurizer):
    name = "brightness"
    kind = "image"

    brightness: bool = option(
        True, boolean, "", "Mean and standard deviation of each image's pixels."
    )

    def block(self, item: Stack) -> np.ndarray:
        import numpy as np

        if item.pixels.ndim == 3:
            return _moments(item.pixels)
        return np.dstack([_moments(channel) for channel in np.moveaxis(item.pixels, 3, 0)])

    def columns(self, rows: np.ndarray) -> Columns:
        names = ["brightness_mean", "brightness_std"]
        return named_columns(by_channel(names) if rows.ndim == 3 else names, rows)


def _moments(images: np.ndarray) -> np.ndarray:
    """(images, 2), from (images, height, width)."""
    import numpy as np

    rows = np.empty((len(images), 2))
    for start in range(0, len(images), 128):  # few enough to stay in the processor's cache
        pixels = images[start : start + 128].reshape(-1, images[0].size).astype(np.float64)
        rows[start : start + 128, 0] = means = pixels.sum(axis=1) / pixels.shape[1]
        pixels -= means[:, None]
        rows[start : start + 128, 1] = np.einsum("ij,ij->i", pixels, pixels)
    rows[:, 1] = np.sqrt(rows[:, 1] / images[0].size)
    return rows
