"""Anyone's table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from featmill.datasets.base import Origin
from featmill.datasets.tabular import Tabular
from featmill.formats.tables.decoder import SheetDecoder
from featmill.messages import listed
from featmill.options import choice, option

if TYPE_CHECKING:
    import numpy as np

    from featmill.blocks.packed import Blocks
    from featmill.datasets.catalog import Catalog
    from featmill.datasets.rows import Rows
    from featmill.formats.tables.cells import Cells
    from featmill.sources.source import Source


_SAID = {"groups", "speaker", "text", "features", "has_classes"}


@dataclass(frozen=True)
class Csv(Tabular):
    name = "csv"
    title = "A table of your own"
    origin = Origin("a .csv or .tsv file", reads_exports=True)
    export_suffix = ".csv"
    all_numeric = False

    header: str = option(
        "auto", choice("auto", "yes", "no"), "auto|yes|no", "Whether the first row holds names."
    )

    export: Mapping[str, Any] | None = None  # what `featmill export` has said of these files

    def catalog(self, source: Source) -> Catalog:
        catalog = super().catalog(source)
        written = source.exported.get(catalog.paths[0])
        if not (written and isinstance(said := written.columns, dict) and said.keys() >= _SAID):
            return catalog
        kept = {name for name in said["groups"] if name != self.label}
        found = {"export": said, "group": tuple(sorted({*self.group, *kept}))}
        if said["speaker"] and not self.speaker and said["speaker"] != self.label:
            found["speaker"] = said["speaker"]
        return replace(catalog, found=found, classes=["label"] if said["has_classes"] else [])

    def decoder(self) -> SheetDecoder:
        return SheetDecoder(self.encoding, self.header)

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        rows = super().rows(catalog, hashes, parts)
        label = self.label_among(rows.fields)
        unused = [name for name in rows.fields if name not in (label, "split", "source_id")]
        if not self.columns:
            rows.notes.append(f"Features: {listed(rows.columns, 20)}.")
        if unused and not self.columns:
            rows.notes.append(f"Not features: {listed(unused)}. --columns chooses others.")
        if not (label or self.label):
            rows.notes.append("Found no label: no column has that name. --label names another.")
        return rows

    def usual_features(self, cells: Cells, candidates: list[str]) -> list[str]:
        from featmill.formats.tables.identifiers import is_identifier

        if self.export and self.export["features"] == len(candidates):
            return candidates
        numeric = filter(cells.holds_numbers, candidates)
        return [name for name in numeric if not is_identifier(cells, name)]

    def as_text(self, cells: Cells, name: str) -> Any:
        if not (self.export and name in self.export["text"]):
            return super().as_text(cells, name)
        import pyarrow.compute as pc

        return pc.replace_substring_regex(cells.text(name), r"^'([-=+@\t\r\n])", r"\1")
