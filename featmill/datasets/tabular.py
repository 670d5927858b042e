"""Datasets in tables: one file, or a file for each split."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar
from unicodedata import normalize

from featmill.datasets.base import Dataset
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery.places import only
from featmill.datasets.discovery.table_files import format_of, split_of, splits_of, table_files
from featmill.datasets.excluding import Dropping
from featmill.errors import BadFile, FeatmillError, Problem, UsageError
from featmill.formats.tables.decoder import SheetDecoder
from featmill.formats.text import Encoding
from featmill.messages import listed
from featmill.options import choice, field_named, option, plain_name, several, text
from featmill.parallel import by_column
from featmill.splits.speakers import speaker_fields
from featmill.splits.splitting import Grouping
from featmill.transforms.fitting import Imputing

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns, Fields
    from featmill.blocks.packed import Blocks
    from featmill.datasets.rows import Rows
    from featmill.formats.tables.cells import Cells
    from featmill.formats.tables.names import Named
    from featmill.formats.tables.sheet import Sheet
    from featmill.sources.source import Source


_TEXT = ("txt", "csv", "tsv")


@dataclass(frozen=True)
class Tabular(Dataset, Imputing, Grouping, Encoding, Dropping):
    kind = "table"
    # Of a file in a folder that holds every row. Parquet there is mostly one of featmill's tables.
    formats: ClassVar[tuple[str, ...]] = (
        "csv",
        "tsv",
        "arff",
        "xls",
        "xlsx",
        "xlsm",
        "xlsb",
        "ods",
    )
    telling: ClassVar[str] = ""  # words that set such a file apart from other datasets'
    export_suffix: ClassVar[str] = ".txt"  # of the export to read, where a folder has several
    other_names: ClassVar[Mapping[str, str]] = {}  # that headers give its columns
    known_splits: ClassVar[tuple[str, ...]] = ("training",)  # that `validate` expects a file for
    text_fields: ClassVar[tuple[str, ...]] = ("speaker",)
    all_numeric: ClassVar[bool] = True  # if so, a word among a label's numbers is no class

    columns: tuple[str, ...] = option(
        (), several(text), "A,B", "The columns that are features.", adds_up=True
    )
    sheet: str | None = option(None, text, "NAME", "The sheet to read, of a workbook's several.")
    decimal: str | None = option(
        None, choice("point", "comma"), "point|comma", "The decimal mark, if no number shows it."
    )

    def wants(self, name: str) -> object:
        return format_of(name) in self.formats or (format_of(name) in _TEXT and split_of(name))

    def names(self, sheet: Sheet, labelled: bool) -> Named:
        """The sheet's columns under the dataset's names. Raises BadFile if they do not fit."""
        from featmill.formats.tables.names import header_names

        found, named = header_names(sheet), {}
        for name, place in found.items():
            own = self.column_named(name)
            named[name if own in found or own in named else own] = place
        return named

    def usual_features(self, cells: Cells, candidates: list[str]) -> list[str]:
        if not candidates:
            raise FeatmillError(
                f"None of the columns ({listed(cells.names)}) is left as a feature."
            )
        return candidates

    def column_named(self, name: str) -> str:
        return self.other_names.get(name, name)

    def catalog(self, source: Source) -> Catalog:
        from featmill.arrow import from_list

        paths, notes = source.paths, list[str]()
        if not source.is_one_file:
            one = partial(only, source=source, dataset=self)
            paths, notes = table_files(source, self.formats, self.export_suffix, self.telling, one)
        ids = [posixpath.basename(path) for path in paths]
        splits = list(splits_of(ids).values())
        # A lone test.csv is just a table. A lone training.txt is an export with no other split.
        is_export = not source.is_one_file and ids[0].endswith(".txt")
        is_split = all(splits) and (len(set(splits)) > 1 or is_export)
        absent = [split for split in self.known_splits if is_split and split not in splits]
        return Catalog.of(
            paths,
            ids,
            fields={"split": from_list(splits)} if is_split else {},
            whole_files=False,
            notes=notes,
            missing=lambda: [Problem(f"{split}.txt", "missing") for split in absent],
        )

    def decoder(self) -> SheetDecoder:
        return SheetDecoder(self.encoding, "seldom", self.sheet)

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        import numpy as np

        from featmill.datasets.rows import Rows

        files = catalog.ids.to_pylist()
        cells, unlabelled = self._cells(files, parts)
        by_column(cells.numbers, cells.names, sum(cells.counts))  # which keeps them
        label = self._label(cells)
        features = self.features(cells, self.feature_names(cells, label))
        counts = iter(cells.counts)
        if unlabelled and len({split_of(file) for file in files if file not in unlabelled}) < 2:
            catalog = replace(catalog, fields={})
        left_out = [f"Left out {listed(unlabelled)}, which has no labels."] if unlabelled else []
        rows = Rows.of_parts(
            catalog,
            [0 if file in unlabelled else next(counts) for file in files],
            fields=self._fields(cells, label, features),
            content=cells.content([name for name in cells.names if name not in ("id", "split")]),
            keys=partial(self._keys, cells, [name for name in cells.names if name != "split"]),
            columns=features,
            learnt={"decimal_marks": cells.marks(features)},
            bad=cells.faults,
            notes=[*cells.notes(), *left_out],
        )
        return rows.take(np.flatnonzero(~cells.faulty))

    def feature_names(self, cells: Cells, label: str | None) -> list[str]:
        if self.columns:
            names = list(dict.fromkeys(self._columns_meant(cells, self.columns, "--columns")))
            if label in names:
                raise UsageError(f"--columns: {label} is the label, so it cannot be a feature too.")
            return names
        others = {label, "label", "id", "split", *self._groups()}
        others |= {
            name
            for name in ("fold", *speaker_fields(cells.names))
            if name in cells.names and not cells.is_quantity(name, fractional=True)
        }
        return self.usual_features(cells, [name for name in cells.names if name not in others])

    def features(self, cells: Cells, names: list[str], as_numbers: bool = False) -> Columns:
        imputes = self.impute != "none"
        return {
            name: cells.feature(name, as_numbers or self.is_numeric(cells, name), imputes)
            for name in names
        }

    def read(self, parts: Blocks) -> list[Sheet]:
        from featmill.formats.tables.sheet import Sheet

        sheets = list(map(Sheet.from_block, parts))
        mark = {"point": ".", "comma": ","}.get(self.decimal or "")
        return [replace(sheet, decimal=mark) for sheet in sheets] if mark else sheets

    def as_text(self, cells: Cells, name: str) -> Any:
        """A field that stays as it is written, even if it looks like numbers; else None."""
        return cells.text(name) if name in self.text_fields else None

    def is_numeric(self, cells: Cells, name: str) -> bool:
        """If not, the feature is one-hot encoded."""
        return True

    def for_new_files(self, fitted: Mapping[str, Any]) -> Dataset:
        from featmill.datasets.new_sheets import NewSheets

        return NewSheets(of=self, fitted=fitted)

    def _label(self, cells: Cells) -> str | None:
        if self.label in (None, "none"):
            return self.label_among(dict.fromkeys(cells.names))
        return self._columns_meant(cells, [str(self.label)], "--label")[0]

    def _columns_meant(self, cells: Cells, given: Sequence[str], option: str) -> list[str]:
        """By the titles as they are spelt, or else whatever their letter case and spaces."""
        known = dict.fromkeys(
            name for name in cells.names if (option, name) != ("--label", "split")
        )
        titles = Counter(map(cells.title, known))
        spelt = {cells.title(name): name for name in known if titles[cells.title(name)] == 1}
        try:
            return [
                spelt.get(name) or field_named(self.column_named(plain_name(name)), known, option)
                for name in map(partial(normalize, "NFC"), given)
            ]
        except UsageError as error:  # the notes may say where the column went
            raise UsageError(" ".join([str(error), *cells.notes()])) from None

    def _groups(self) -> set[str]:
        return {plain_name(name) for name in (*self.group, self.speaker or "")}

    def _keys(self, cells: Cells, names: list[str]) -> np.ndarray:
        """By the first id that tells all rows apart, or else by all but the rows' numbers."""
        from featmill.formats.tables.identifiers import is_id, is_numbering
        from featmill.splits.units import repeated

        for name in names:
            if is_id(cells, name) and not len(repeated(keys := cells.keys([name]))):
                return keys
        return cells.keys([name for name in names if not is_numbering(cells, name)] or names)

    def _cells(self, files: list[str], parts: Blocks) -> tuple[Cells, list[str]]:
        """Without the testing files that have no labels, as a competition's; and their names."""
        from featmill.datasets.sheet_splits import is_unlabelled
        from featmill.formats.tables.cells import Cells

        each = {}
        for file, sheet in zip(files, self.read(parts), strict=True):
            try:
                each[file] = sheet, self.names(sheet, self.label != "none")
            except BadFile as error:
                raise FeatmillError(f"{file}: {error}.") from None
        if self.drop:
            sheet, named = each[files[0]]
            dropped = self._columns_meant(Cells(files[:1], [sheet], [named]), self.drop, "--drop")
            for _, named in each.values():
                for name in dropped:
                    named.pop(name, None)
            if not named:
                raise UsageError("--drop leaves no column.")
        unlabelled = []
        if files[1:] and (training := [f for f in files if split_of(f) == "training"]):
            sheet, named = each[training[0]]
            label = self._label(Cells(training[:1], [sheet], [named]))
            for file in [file for file in files if split_of(file) == "testing"]:
                if is_unlabelled(file, *each[file], named, label, may_ask=not self.label):
                    unlabelled.append(file)
                    del each[file]
        sheets, names = zip(*each.values(), strict=True)
        return Cells(list(each), sheets, names), unlabelled

    def _fields(self, cells: Cells, label: str | None, features: Columns) -> Fields:
        from featmill.datasets.sheet_splits import splits_in
        from featmill.formats.tables.names import unused

        fields, groups = {}, self._groups()
        for name in cells.names:
            is_split = name == "split" and name != label and name not in features
            if is_split and (known := splits_in(cells)) is not None:
                fields[name] = known
            elif name == label:  # under its title, if only that tells it from another column
                is_titled = self.label and self.column_named(plain_name(self.label)) != name
                fields[str(self.label) if is_titled else name] = self._labels(cells, name)
            elif name not in features or name in groups:
                is_taken = name in ("id", "split") or name in features
                column = self.as_text(cells, name)
                own = unused(f"source_{name}", cells.names) if is_taken else name
                fields[own] = cells.field(name) if column is None else column
        return fields

    def _labels(self, cells: Cells, name: str) -> Any:
        from featmill.arrow import to_numpy

        numbers = cells.numbers(name)
        if (column := self.as_text(cells, name)) is None:
            if not numbers.words:
                cells.check_marks(name)
            has_slips = 0 < numbers.wrong.sum() <= 1 + len(numbers.wrong) / 50
            numeric = numbers.mostly and self.all_numeric
            column = cells.field(name, numeric or (has_slips and cells.is_quantity(name)))
        if column.null_count:
            cells.refuse(name, to_numpy(column.is_null()), "is not a label")
        return column
