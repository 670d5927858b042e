"""An image's pixels as they are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill import limits
from featmill.errors import BadFile
from featmill.featurizers.base import Featurizer, named_columns
from featmill.options import boolean, option

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns
    from featmill.blocks.rowtype import RowType
    from featmill.formats.images.stack import Stack


@dataclass(frozen=True)
class Pixels(Featurizer):
    name = "pixels"
    kind = "image"

    pixels: bool = option(True, boolean, "", "Each image's pixels, row by row.")

    def block(self, item: Stack) -> np.ndarray:
        _, height, width = item.pixels.shape
        if height * width > limits.COLUMNS:
            raise BadFile(
                f"{width} x {height} pixels are past the limit of {limits.COLUMNS:,} columns; "
                "use --resize, as in --resize 64x64"
            )
        return item.pixels

    def columns(self, rows: np.ndarray) -> Columns:
        return named_columns([f"pixel_{number}" for number in range(rows[0].size)], rows)

    def mismatch(self, own: RowType, usual: RowType) -> BadFile:
        size, wanted = ("{1} x {0}".format(*each.shape) for each in (own, usual))
        return BadFile(
            f"its size is {size}, but the others' is {wanted}; --resize makes them alike"
        )
