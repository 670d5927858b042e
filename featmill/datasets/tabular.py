"""Datasets in delimited text: one file, or a file for each split."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from featmill.datasets.base import Catalog, Dataset, Extracted, row_ids
from featmill.datasets.rows import Rows
from featmill.errors import BadFile, FeatmillError, Problem, UsageError
from featmill.featurizers.base import Featurizer
from featmill.formats.base import Decoder
from featmill.formats.text import Encoding
from featmill.messages import listed
from featmill.options import field_named, option, plain_name, several, text
from featmill.splits.names import SPELLINGS, SPLITS, split_named
from featmill.splits.splitting import Grouping
from featmill.transforms.fitting import Imputing

if TYPE_CHECKING:
    from featmill.arrow import Columns
    from featmill.formats.tables.cells import Cells, Named
    from featmill.formats.tables.delimited import Sheet
    from featmill.sources.source import Source


@dataclass(frozen=True)
class SheetDecoder(Decoder):
    libraries = ("pyarrow", "charset_normalizer")

    encoding: str | None
    header: str

    def __call__(self, content: bytes, hint: str) -> Sheet:
        from featmill.formats.tables.delimited import read_sheet

        return read_sheet(content, self.encoding, self.header)


@dataclass(frozen=True)
class WholeSheet(Featurizer):
    """Caches every cell, so that other columns or another label need no new reading."""

    name = "cells"

    def block(self, item: Sheet) -> bytes:
        return item.to_bytes()


@dataclass(frozen=True)
class Tabular(Dataset, Imputing, Grouping, Encoding):
    kind = "table"
    one_row_per_file = False
    one_file: ClassVar[str] = r".*\.(csv|tsv)"  # the names of a file that holds every row
    telling: ClassVar[str] = ""  # words that set such a file apart from other datasets'
    export_suffix: ClassVar[str] = ".txt"  # of the export to read, where a folder has several
    other_names: ClassVar[Mapping[str, str]] = {}  # that headers give its columns
    known_splits: ClassVar[tuple[str, ...]] = ("training",)  # that `validate` expects a file for
    text_fields: ClassVar[tuple[str, ...]] = ("speaker",)
    all_numeric: ClassVar[bool] = True  # if not, a feature of text is one-hot encoded

    columns: tuple[str, ...] = option(
        (), several(lambda name: plain_name(text(name))), "A,B", "The columns that are features."
    )

    def wants(self, name: str) -> object:
        return _split_of(name) or re.fullmatch(self.one_file, name, re.IGNORECASE)

    def names(self, sheet: Sheet, labelled: bool) -> Named:
        """The sheet's columns under the dataset's names. Raises BadFile if they do not fit."""
        from featmill.formats.tables.cells import header_names

        found, named = header_names(sheet), {}
        for name, place in found.items():
            own = self.column_named(name)
            named[name if own in found or own in named else own] = place
        return named

    def usual_features(self, cells: Cells, candidates: list[str]) -> list[str]:
        return candidates

    def column_named(self, name: str) -> str:
        return self.other_names.get(name, name)

    def catalog(self, source: Source) -> Catalog:
        from featmill.arrow import from_list

        paths = source.paths if source.is_one_file else self._only_set(source)
        ids = [posixpath.basename(path) for path in paths]
        splits = [_split_of(name) for name in ids]
        # A lone test.csv is just a table. A lone training.txt is an export with no other split.
        is_split = all(splits) and not source.is_one_file and (ids[1:] or ids[0].endswith(".txt"))
        return Catalog(paths, ids, {"split": from_list(splits)} if is_split else {})

    def decoder(self) -> SheetDecoder:
        return SheetDecoder(self.encoding, "seldom")

    def own_featurizer(self) -> Featurizer:
        return WholeSheet()

    def rows(self, catalog: Catalog, extracted: Extracted) -> Rows:
        import numpy as np

        from featmill.arrow import take

        cells = self._cells(catalog.ids, extracted, self.label != "none")
        label = self.label_among(dict.fromkeys(cells.names))
        names = self.feature_names(cells, label)
        features = self.features(cells, names)
        fields = {}
        for name in cells.names:
            if (
                name == "split"
                and name not in (label, *names)
                and (known := _splits_in(cells)) is not None
            ):
                fields[name] = known
            elif name not in names or name == plain_name(self.group or ""):
                taken = name != label and name in ("id", "split", *names)
                fields[f"source_{name}" if taken else name] = self._field(
                    cells, name, name == label
                )
        if "split" in catalog.fields:
            files = np.repeat(np.arange(len(cells.counts)), cells.counts)
            fields["split"] = take(catalog.fields["split"], files)
        extracted.bad_rows.extend(cells.faults)
        content = cells.content([name for name in cells.names if name not in ("id", "split")])
        rows = Rows(row_ids(catalog.ids, cells.counts), fields, features, content)
        return rows.take(np.flatnonzero(~cells.faulty))

    def feature_names(self, cells: Cells, label: str | None) -> list[str]:
        if self.columns:
            names = [
                field_named(self.column_named(n), cells.names, "--columns") for n in self.columns
            ]
            if label in names:
                raise UsageError(f"--columns: {label} is the label, so it cannot be a feature too.")
            return names
        others = {label, "label", "id", "split", "speaker", self.group and plain_name(self.group)}
        names = self.usual_features(cells, [name for name in cells.names if name not in others])
        if not names:
            raise FeatmillError(
                f"None of the columns ({listed(cells.names)}) holds numbers to use as features. "
                "Name text columns with --columns to encode them."
            )
        return names

    def features(self, cells: Cells, names: list[str]) -> Columns:
        imputes = self.impute != "none"
        return {name: cells.feature(name, self.is_numeric(name), imputes) for name in names}

    def is_numeric(self, name: str) -> bool:
        return self.all_numeric

    def new_rows(self, paths: list[str], extracted: Extracted, info: Mapping[str, Any]) -> Columns:
        """The rows may have the table's label or not, and a header or only its feature columns."""
        from featmill.formats.tables.cells import Cells, header_names
        from featmill.formats.tables.delimited import Sheet

        inputs, texts = info["fitted"]["inputs"], info["fitted"].get("one_hot", {})
        sheet, named = Sheet.from_bytes(extracted.own[0]), {}
        width = len(sheet.columns)
        if not sheet.header and width == len(inputs):
            named = {name: place for place, name in enumerate(inputs)}
        elif sheet.header or self.columns or width == len(inputs) + 1:
            for labelled in (False, True):
                with suppress(BadFile):
                    found = self.names(sheet, labelled)
                    named = found if found.keys() >= set(inputs) else named
        if not named:
            has = listed(header_names(sheet)) if sheet.header else f"{width} without names"
            raise BadFile(f"it needs the {len(inputs)} columns {listed(inputs)}, and has {has}")
        cells = Cells(paths, [sheet], [named])
        features = self.features(cells, [name for name in inputs if name not in texts])
        for name in features:
            cells.refuse(name, cells.numbers(name).wrong, "is not a number")
        if cells.faults:
            raise BadFile(cells.faults[0].reason)
        return features | {name: cells.text(name) for name in texts}

    def missing(self, catalog: Catalog) -> list[Problem]:
        there = catalog.fields["split"].to_pylist() if "split" in catalog.fields else SPLITS
        return [Problem(f"{s}.txt", "missing") for s in self.known_splits if s not in there]

    def _cells(self, files: list[str], extracted: Extracted, labelled: bool) -> Cells:
        from featmill.formats.tables.cells import Cells
        from featmill.formats.tables.delimited import Sheet

        sheets, named = list(map(Sheet.from_bytes, extracted.own)), []
        for file, sheet in zip(files, sheets, strict=True):
            extracted.notes.extend(sheet.notes(file))
            try:
                named.append(self.names(sheet, labelled))
            except BadFile as error:
                raise FeatmillError(f"{file}: {error}.") from None
        return Cells(files, sheets, named)

    def _field(self, cells: Cells, name: str, is_label: bool) -> Any:
        from featmill.arrow import to_numpy

        numeric = is_label and self.all_numeric and cells.numbers(name).mostly
        column = cells.text(name) if name in self.text_fields else cells.field(name, numeric)
        if is_label and column.null_count:
            cells.refuse(name, to_numpy(column.is_null()), "is not a label")
        return column

    def _only_set(self, source: Source) -> list[str]:
        """One file, or the files of one folder that are named for the splits."""
        sets: dict[str, list[str]] = {}
        for path in source.paths:
            folder, name = posixpath.split(path)
            together = posixpath.join(folder, "*" + posixpath.splitext(name)[1].lower())
            sets.setdefault(together if _split_of(name) else path, []).append(path)
        own = {key: paths for key, paths in sets.items() if not source.exported.issuperset(paths)}
        top = min((key.count("/") for key in sets), default=0)
        exports = {key: paths for key, paths in sets.items() if key.count("/") == top}
        sets = (
            own or {k: p for k, p in exports.items() if k.endswith(self.export_suffix)} or exports
        )
        if self.telling:
            telling = re.compile(rf"{self.telling}|\*\.txt$", re.IGNORECASE)
            sets = {key: paths for key, paths in sets.items() if telling.search(key)} or sets
        paths = sets[self.only(sets, source)]
        splits = [_split_of(posixpath.basename(path)) for path in paths]
        if twice := [
            path for path, split in zip(paths, splits, strict=True) if splits.count(split) > 1
        ]:
            raise FeatmillError(f"{' and '.join(twice)} name the same split. Keep one of them.")
        return paths


def _split_of(name: str) -> str | None:
    stem, _, suffix = name.lower().rpartition(".")
    return split_named(stem) if suffix in ("txt", "csv", "tsv") else None


def _splits_in(cells: Cells) -> Any:
    """The column `split` under our splits' names, or None if it mostly holds something else."""
    import numpy as np

    from featmill.arrow import codes, from_list, take

    numbers, values = codes(cells.text("split"))
    names = [SPELLINGS.get(value.lower()) for value in (*values, "")]
    unknown = np.array([name is None for name in names])[numbers]
    if unknown.mean() > 0.5:
        return None
    cells.refuse("split", unknown, "is not training, development or testing")
    return take(from_list(names), numbers % len(names))
