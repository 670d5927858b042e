"""The decoder of delimited text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.formats.base import Decoder

if TYPE_CHECKING:
    import numpy as np

    from featmill.formats.tables.delimited import Sheet


@dataclass(frozen=True)
class SheetDecoder(Decoder):
    """Its block holds every cell, so that other columns or another label need no new reading."""

    name = "cells"
    libraries = ("pyarrow", "charset_normalizer")
    has_parts = True

    encoding: str | None
    header: str

    def __call__(self, content: bytes, hint: str) -> Sheet:
        from featmill.formats.tables.delimited import read_sheet

        return read_sheet(content, self.encoding, self.header)

    def block(self, item: Sheet) -> np.ndarray:
        return item.to_block()
