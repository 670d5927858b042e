"""An image's pixels as they are."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill import limits
from featmill.errors import BadFile
from featmill.featurizers.base import Featurizer
from featmill.options import boolean, option

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Pixels(Featurizer):
    name = "pixels"
    kind = "image"

    pixels: bool = option(True, boolean, "", "Each image's pixels, row by row.")

    def __call__(self, images: np.ndarray) -> np.ndarray:
        _, height, width = images.shape
        if height * width > limits.COLUMNS:
            raise BadFile(
                f"{width} x {height} pixels are past the limit of {limits.COLUMNS:,} columns; "
                "use --resize, as in --resize 64x64"
            )
        return images

    def columns(self, layout: str) -> list[str]:
        return [f"pixel_{number}" for number in range(math.prod(map(int, layout.split("x"))))]

    def mismatch(self, layout: str, usual: str) -> str:
        size, wanted = (" x ".join(each.split("x")[::-1]) for each in (layout, usual))
        return f"its size is {size}, but the others' is {wanted}; --resize makes them alike"
