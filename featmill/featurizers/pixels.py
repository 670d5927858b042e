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
        if (count := item.pixels.size // len(item.pixels)) > limits.COLUMNS:
            height, width = item.pixels.shape[1:3]
            raise BadFile(
                f"{width} x {height} pixels give {count:,} columns, past the limit of "
                f"{limits.COLUMNS:,}; use --resize, as in --resize 64x64"
            )
        return item.pixels

    def columns(self, rows: np.ndarray) -> Columns:
        names = [f"pixel_{number}" for number in range(rows.shape[1] * rows.shape[2])]
        return named_columns(by_channel(names) if rows.ndim == 4 else names, rows)

    def mismatch(self, own: RowType, usual: RowType) -> BadFile:
        size, wanted = ("{1} x {0}".format(*each.shape) for each in (own, usual))
        return BadFile(
            f"its size is {size}, but the others' is {wanted}; --resize makes them alike"
        )


def by_channel(names: list[str]) -> list[str]:
    return [f"{name}_{channel}" for name in names for channel in ("red", "green", "blue")]
