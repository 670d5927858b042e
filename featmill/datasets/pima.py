"""The Pima Indians diabetes data."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.datasets.tabular import Tabular
from featmill.errors import BadFile

if TYPE_CHECKING:
    from featmill.datasets.cells import Cells, Named
    from featmill.formats.delimited import Sheet
    from featmill.rows import Features

# Each column, and how the names that headers give it begin.
_COLUMNS = {
    "pregnancies": "preg",
    "glucose": "gluc|plas",
    "blood_pressure": "blood|pres|bp",
    "skin_thickness": "skin|triceps",
    "insulin": "insu",
    "bmi": "bmi|mass",
    "pedigree": "diabetes_?ped|pedi|dpf",
    "age": "age",
    "label": "outcome|class|label|target|diabetes$",
}
_ZERO_IS_MISSING = ("glucose", "blood_pressure", "skin_thickness", "insulin", "bmi")


@dataclass(frozen=True)
class Pima(Tabular):
    name = "pima"
    title = "Pima Indians diabetes"
    citation = "National Institute of Diabetes and Digestive and Kidney Diseases."
    licence = "As given by the place that you have it from."
    expects = "training.txt, development.txt and testing.txt, or one CSV"
    obtain = "Download it with `featmill fetch pima`, or give its place as SOURCE."
    homes = ("pimadiabetes",)
    telling = r"pima|diabetes|^\*"

    def column_named(self, name: str) -> str:
        return next((own for own, start in _COLUMNS.items() if re.match(start, name)), name)

    def names(self, sheet: Sheet, labelled: bool) -> Named:
        found = super().names(sheet, labelled)
        by_name = {self.column_named(name): place for name, place in found.items()}
        known = {name: by_name[name] for name in _COLUMNS if name in by_name}
        if len(known) == len(_COLUMNS) or (
            not labelled and known.keys() >= _COLUMNS.keys() - {"label"}
        ):
            return known
        in_order = dict(zip(_COLUMNS, found.values(), strict=False))
        if len(found) not in (9, 8 + labelled) or not known.items() <= in_order.items():
            raise BadFile(
                f"line {sheet.lines[0]}: its {len(found)} columns are not the 9 of this dataset "
                f"({', '.join(_COLUMNS)})"
            )
        return in_order

    def features(self, cells: Cells, names: list[str]) -> Features:
        import numpy as np

        features = super().features(cells, names)
        for name in features.keys() & _ZERO_IS_MISSING if self.impute != "none" else ():
            features[name] = np.where(features[name] == 0, np.nan, features[name])
        return features
