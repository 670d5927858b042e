"""training.txt, development.txt and testing.txt: numbers without a header, the label last."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.datasets.base import Origin
from featmill.datasets.tabular import Tabular
from featmill.errors import BadFile

if TYPE_CHECKING:
    from featmill.formats.tables.names import Named
    from featmill.formats.tables.sheet import Sheet


@dataclass(frozen=True)
class Txt(Tabular):
    name = "txt"
    title = "Rows of your own"
    origin = Origin("training.txt, development.txt and testing.txt", reads_exports=True)
    formats = ()

    def names(self, sheet: Sheet, labelled: bool) -> Named:
        places = list(super().names(sheet, labelled).values())
        names = [f"feature_{number}" for number in range(len(places) - labelled)]
        if not names:
            raise BadFile("it has one column only; if that is a feature, use --label none")
        return dict(zip([*names, "label"], places, strict=False))
