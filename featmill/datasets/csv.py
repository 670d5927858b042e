"""Anyone's table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.datasets.tabular import SheetDecoder, Tabular
from featmill.settings import choice, option

if TYPE_CHECKING:
    from featmill.datasets.cells import Cells


@dataclass(frozen=True)
class Csv(Tabular):
    name = "csv"
    expects = "a .csv or .tsv file"
    all_numeric = False

    header: str = option(
        "auto", choice("auto", "yes", "no"), "auto|yes|no", "Whether the first row holds names."
    )

    def decoder(self) -> SheetDecoder:
        return SheetDecoder(self.encoding, self.header)

    def usual_features(self, cells: Cells, candidates: list[str]) -> list[str]:
        return [name for name in candidates if cells.numbers(name).mostly]
