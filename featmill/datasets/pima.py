"""The Pima Indians diabetes data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.datasets.base import Origin
from featmill.datasets.tabular import Tabular
from featmill.errors import BadFile
from featmill.splits.names import SPLITS

if TYPE_CHECKING:
    from featmill.arrow import Columns
    from featmill.formats.tables.cells import Cells
    from featmill.formats.tables.names import Named
    from featmill.formats.tables.sheet import Sheet

# Each column, and the other names that headers give it.
_COLUMNS = {
    "pregnancies": ("preg", "pregnant"),
    "glucose": ("plas",),
    "blood_pressure": ("bloodpressure", "pres", "pressure"),
    "skin_thickness": ("skinthickness", "skin", "triceps"),
    "insulin": ("insu",),
    "bmi": ("mass",),
    "pedigree": ("diabetespedigreefunction", "diabetes_pedigree_function", "pedi"),
    "age": (),
    "label": ("outcome", "class", "target", "diabetes"),
}
_OTHER_NAMES = {other: name for name, others in _COLUMNS.items() for other in others}
_ZERO_IS_MISSING = ("glucose", "blood_pressure", "skin_thickness", "insulin", "bmi")


@dataclass(frozen=True)
class Pima(Tabular):
    name = "pima"
    title = "Pima Indians diabetes"
    citation = "National Institute of Diabetes and Digestive and Kidney Diseases."
    licence = "As given by the place that you have it from."
    origin = Origin(
        "training.txt, development.txt and testing.txt, or one CSV",
        "Download it with `featmill fetch pima`, or give its place as SOURCE.",
        homes=("pimadiabetes",),
    )
    telling = "pima|diabetes"
    known_splits = SPLITS
    other_names = _OTHER_NAMES

    def names(self, sheet: Sheet, labelled: bool) -> Named:
        found = super().names(sheet, labelled)
        known = {name: found[name] for name in _COLUMNS if name in found}
        if len(known) == len(_COLUMNS) or (
            not labelled and known.keys() >= _COLUMNS.keys() - {"label"}
        ):
            return known
        in_order = dict(zip(_COLUMNS, found.values(), strict=False))
        if len(found) not in (9, 8 + labelled) or not known.items() <= in_order.items():
            raise BadFile(
                f"{sheet.unit} {sheet.lines[0]}: its {len(found)} columns are not the 9 of "
                f"this dataset ({', '.join(_COLUMNS)})"
            )
        return in_order

    def features(self, cells: Cells, names: list[str], as_numbers: bool = False) -> Columns:
        import numpy as np

        features = super().features(cells, names, as_numbers)
        for name in features.keys() & _ZERO_IS_MISSING if self.impute != "none" else ():
            features[name] = np.where(features[name] == 0, np.nan, features[name])
        return features
