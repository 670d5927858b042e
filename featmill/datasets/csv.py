"""Anyone's table."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from featmill.datasets.base import Origin
from featmill.datasets.discovery.table_files import format_of
from featmill.datasets.tabular import Tabular
from featmill.errors import BadFile, FeatmillError, UsageError
from featmill.formats.tables.decoder import SheetDecoder
from featmill.messages import for_shell, listed
from featmill.options import choice, option, plain_name
from featmill.splits.speakers import speaker_fields

if TYPE_CHECKING:
    import numpy as np

    from featmill.blocks.packed import Blocks
    from featmill.datasets.catalog import Catalog
    from featmill.datasets.rows import Rows
    from featmill.formats.tables.cells import Cells
    from featmill.sources.source import Source


_SAID = {"groups", "speaker", "text", "features", "has_classes"}
_GROUPING = ("speaker", "groups")
_NEVER_FEATURES = ("label", "split", "source_id", "source_split")


@dataclass(frozen=True)
class Csv(Tabular):
    name = "csv"
    title = "A table of your own"
    origin = Origin("a table in CSV, TSV, Parquet, ARFF or a workbook", reads_exports=True)
    formats = (*Tabular.formats, "parquet", "pq")
    export_suffix = ".csv"
    all_numeric = False

    header: str = option(
        "auto", choice("auto", "yes", "no"), "auto|yes|no", "Whether the first row holds names."
    )

    export: Mapping[str, Any] | None = None  # what `featmill export` has said of these files

    def catalog(self, source: Source) -> Catalog:
        catalog = super().catalog(source)
        written = source.exported.get(catalog.paths[0])
        if not written and format_of(catalog.paths[0]) in ("parquet", "pq"):
            return replace(catalog, found=self._grouping_of_edited(source, catalog.paths[0]))
        if not (written and isinstance(said := written.columns, dict) and said.keys() >= _SAID):
            return catalog
        kept = {name for name in said["groups"] if name != self.label}
        found = {"export": said, "group": tuple(sorted({*self.group, *kept}))}
        if said["speaker"] and not self.speaker and said["speaker"] != self.label:
            found["speaker"] = said["speaker"]
        return replace(catalog, found=found, classes=["label"] if said["has_classes"] else [])

    def _grouping_of_edited(self, source: Source, path: str) -> dict[str, Any]:
        """A table that was edited in pandas keeps the speaker and groups that it still has."""
        from featmill.formats.tables.edited import grouping_of

        with suppress(BadFile):  # reading it will say why
            said, others = grouping_of(source.opened(path)[0]), {self.label, *self.drop}
            speakers, groups = ([n for n in said.get(k, ()) if n not in others] for k in _GROUPING)
            found: dict[str, Any] = (
                {"group": tuple(sorted({*self.group, *groups}))} if groups else {}
            )
            return found | ({"speaker": speakers[0]} if speakers and not self.speaker else {})
        return {}

    def decoder(self) -> SheetDecoder:
        return SheetDecoder(self.encoding, self.header, self.sheet)

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        rows = super().rows(catalog, hashes, parts)
        label = self.label_among(rows.fields)
        unused = [name for name in rows.fields if name not in (label, *_NEVER_FEATURES)]
        if not self.columns:
            rows.notes.append(f"Features: {listed(rows.columns, 20)}.")
        if unused and not self.columns:
            rows.notes.append(f"Not features: {listed(unused)}. --columns chooses others.")
        if not (label or self.label):
            rows.notes.append("Found no label: no column has that name. --label names another.")
        return rows

    def feature_names(self, cells: Cells, label: str | None) -> list[str]:
        twins = [name for name in cells.names if plain_name(cells.title(name)) == "label"]
        if twins[1:] and not (label or self.label):
            raise FeatmillError(
                f"{len(twins)} columns are named label, and they differ. Choose one: build with "
                + " or ".join(f"--label {name}" for name in twins)
                + "."
            )
        names = super().feature_names(cells, label)
        if self.columns:
            if ours := [name for name in names if name in ("id", "split", "label")]:
                raise UsageError(
                    f"--columns: every table has its own {ours[0]}. Rename the column in the file."
                )
            if empty := [name for name in names if cells.numbers(name).missing.all()]:
                raise UsageError(f"--columns: {empty[0]} is missing in every row. Leave it out.")
            return names
        # A second column of the label's title, which pandas would call label.1, gives it away.
        again = re.compile(rf"({re.escape(cells.title(label or cells.names[0]))})(\.\d+)?")
        names = [
            n for n in names if not (n in twins or (label and again.fullmatch(cells.title(n))))
        ]
        if not names:
            raise FeatmillError(" ".join([_no_numbers(cells, label), *cells.notes()]))
        return names

    def usual_features(self, cells: Cells, candidates: list[str]) -> list[str]:
        from featmill.formats.tables.identifiers import is_identifier

        if self.export and self.export["features"] == len(candidates):
            return candidates
        numeric = filter(cells.holds_numbers, candidates)
        if (fields := cells.descriptive()) is not None:
            return [name for name in numeric if name not in fields]
        return [name for name in numeric if not is_identifier(cells, name)]

    def is_numeric(self, cells: Cells, name: str) -> bool:
        from featmill.formats.tables.identifiers import has_codes

        return cells.holds_numbers(name) and not has_codes(cells, name)

    def as_text(self, cells: Cells, name: str) -> Any:
        if not (self.export and name in self.export["text"]):
            return super().as_text(cells, name)
        import pyarrow.compute as pc

        return pc.replace_substring_regex(cells.text(name), r"^'([-=+@\t\r\n])", r"\1")


def _no_numbers(cells: Cells, label: str | None) -> str:
    fault = (
        f"None of the columns ({listed(cells.names)}) holds numbers to use as features, ids aside."
    )
    # A column for each of its values is worth having only if the values come again.
    levels = [
        name
        for name in cells.names
        if name not in (label, "label", "id", "split", *speaker_fields([name]))
        and not (column := cells.text(name)).null_count
        and 1 < len(column.unique()) <= min(len(column) / 2, 50)
    ]
    if not levels:
        return f"{fault} A cell such as `12 kg` is text: move the unit into the header."
    words = for_shell(",".join(levels[:30]))
    return f"{fault} To encode those of text one-hot, build with --columns {words}."
