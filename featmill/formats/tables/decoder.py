"""The decoder of tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.errors import BadFile
from featmill.formats.base import Decoder

if TYPE_CHECKING:
    import numpy as np

    from featmill.formats.tables.sheet import Sheet


@dataclass(frozen=True)
class SheetDecoder(Decoder):
    """Its block holds every cell, so that other columns or another label need no new reading."""

    name = "cells"
    libraries = ("pyarrow", "charset_normalizer", "python_calamine")
    has_parts = True

    encoding: str | None
    header: str
    sheet: str | None = None

    def __call__(self, content: bytes, hint: str) -> Sheet:
        from featmill.formats.tables.delimited import read_sheet
        from featmill.formats.tables.sheet import SeveralSheets

        try:
            return read_sheet(content, self.encoding, self.header, self.sheet)
        except SeveralSheets as error:
            raise BadFile(f"{error}, or build with --sheet NAME") from None

    def block(self, item: Sheet) -> np.ndarray:
        return item.to_block()
