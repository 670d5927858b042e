"""Rows from other files, for a table of columns."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from featmill.arrow import Columns
from featmill.blocks.packed import Blocks
from featmill.datasets.base import Dataset
from featmill.datasets.catalog import Catalog
from featmill.datasets.rows import Rows
from featmill.errors import BadFile, Problem, unusable
from featmill.formats.base import Decoder
from featmill.formats.tables.cells import Cells
from featmill.formats.tables.names import Named, header_names
from featmill.formats.tables.sheet import Sheet
from featmill.messages import listed

if TYPE_CHECKING:
    from featmill.datasets.tabular import Tabular


@dataclass(frozen=True)
class NewSheets(Dataset):
    """A file may have the table's label or not, and a header or only its feature columns."""

    of: Tabular = field(kw_only=True)
    fitted: Mapping[str, Any] = field(kw_only=True)

    def decoder(self) -> Decoder:
        return self.of.decoder()

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        sheets, read, bad = self.of.read(parts), [], []
        for path, sheet in zip(catalog.paths, sheets, strict=True):
            try:
                read.append(self._features(path, sheet))
            except BadFile as error:
                bad.append(Problem(path, str(error)))
        if bad:
            raise unusable(bad)
        columns = {name: _stacked([each[name] for each in read]) for name in read[0]}
        counts = [len(sheet.lines) for sheet in sheets]
        return Rows.of_parts(catalog, counts, content=np.arange(sum(counts)), columns=columns)

    def _features(self, path: str, sheet: Sheet) -> Columns:
        inputs, texts = self.fitted["inputs"], self.fitted.get("one_hot", {})
        cells = Cells([path], [sheet], [self._names(sheet)], self.fitted.get("decimal_marks"))
        features = self.of.features(cells, [name for name in inputs if name not in texts], True)
        if cells.faults:
            raise BadFile(cells.faults[0].reason)
        return features | {name: cells.text(name) for name in texts}

    def _names(self, sheet: Sheet) -> Named:
        inputs, width = self.fitted["inputs"], len(sheet.columns)
        if not sheet.header and width == len(inputs):
            return {name: place for place, name in enumerate(inputs)}
        if sheet.header or self.of.columns or self.of.drop or width == len(inputs) + 1:
            for labelled in (True, False):
                with suppress(BadFile):
                    if (found := self.of.names(sheet, labelled)).keys() >= set(inputs):
                        return found
        has = listed(header_names(sheet)) if sheet.header else f"{width} without names"
        raise BadFile(f"it needs the {len(inputs)} columns {listed(inputs)}, and has {has}")


def _stacked(columns: list[Any]) -> Any:
    return (np.concatenate if isinstance(columns[0], np.ndarray) else pa.concat_arrays)(columns)
