"""Datasets in delimited text: one file, or a file for each split."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from featmill.datasets.base import Dataset
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery.places import only
from featmill.errors import BadFile, FeatmillError, Problem, UsageError
from featmill.formats.tables.decoder import SheetDecoder
from featmill.formats.text import Encoding
from featmill.messages import listed
from featmill.options import field_named, option, plain_name, several, text
from featmill.splits.names import SPELLINGS, split_named
from featmill.splits.speakers import speaker_fields
from featmill.splits.splitting import Grouping
from featmill.transforms.fitting import Imputing

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns, Fields
    from featmill.blocks.packed import Blocks
    from featmill.datasets.rows import Rows
    from featmill.formats.tables.cells import Cells, Named
    from featmill.formats.tables.delimited import Sheet
    from featmill.sources.source import Source


@dataclass(frozen=True)
class Tabular(Dataset, Imputing, Grouping, Encoding):
    kind = "table"
    one_file: ClassVar[str] = r".*\.(csv|tsv)"  # the names of a file that holds every row
    telling: ClassVar[str] = ""  # words that set such a file apart from other datasets'
    export_suffix: ClassVar[str] = ".txt"  # of the export to read, where a folder has several
    other_names: ClassVar[Mapping[str, str]] = {}  # that headers give its columns
    known_splits: ClassVar[tuple[str, ...]] = ("training",)  # that `validate` expects a file for
    text_fields: ClassVar[tuple[str, ...]] = ("speaker",)
    all_numeric: ClassVar[bool] = True  # if not, a feature of text is one-hot encoded

    columns: tuple[str, ...] = option(
        (),
        several(lambda name: plain_name(text(name))),
        "A,B",
        "The columns that are features.",
        adds_up=True,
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
        absent = [split for split in self.known_splits if is_split and split not in splits]
        return Catalog.of(
            paths,
            ids,
            fields={"split": from_list(splits)} if is_split else {},
            whole_files=False,
            missing=lambda: [Problem(f"{split}.txt", "missing") for split in absent],
        )

    def decoder(self) -> SheetDecoder:
        return SheetDecoder(self.encoding, "seldom")

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        import numpy as np

        from featmill.datasets.rows import Rows

        cells = self._cells(catalog.ids.to_pylist(), parts)
        label = self.label_among(dict.fromkeys(cells.names))
        features = self.features(cells, self.feature_names(cells, label))
        rows = Rows.of_parts(
            catalog,
            cells.counts,
            fields=self._fields(cells, label, features),
            content=cells.content([name for name in cells.names if name not in ("id", "split")]),
            keys=partial(self._keys, cells, [name for name in cells.names if name != "split"]),
            columns=features,
            learnt={"decimal_marks": cells.marks(features)},
            bad=cells.faults,
            notes=cells.notes(),
        )
        return rows.take(np.flatnonzero(~cells.faulty))

    def feature_names(self, cells: Cells, label: str | None) -> list[str]:
        if self.columns:
            known = dict.fromkeys(cells.names)
            names = [field_named(self.column_named(n), known, "--columns") for n in self.columns]
            if label in names:
                raise UsageError(f"--columns: {label} is the label, so it cannot be a feature too.")
            return names
        others = {label, "label", "id", "split", *self._groups()}
        others |= {
            name
            for name in ("fold", *speaker_fields(cells.names))
            if name in cells.names and not cells.is_quantity(name, fractional=True)
        }
        names = self.usual_features(cells, [name for name in cells.names if name not in others])
        if not names:
            raise FeatmillError(
                f"None of the columns ({listed(cells.names)}) holds numbers to use as features, "
                "ids aside. Name the features with --columns; text is then encoded."
            )
        return names

    def features(self, cells: Cells, names: list[str]) -> Columns:
        imputes = self.impute != "none"
        return {name: cells.feature(name, self.is_numeric(name), imputes) for name in names}

    def as_text(self, cells: Cells, name: str) -> Any:
        """A field that stays as it is written, even if it looks like numbers; else None."""
        return cells.text(name) if name in self.text_fields else None

    def is_numeric(self, name: str) -> bool:
        return self.all_numeric

    def for_new_files(self, fitted: Mapping[str, Any]) -> Dataset:
        from featmill.datasets.new_sheets import NewSheets

        return NewSheets(of=self, fitted=fitted)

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

    def _cells(self, files: list[str], parts: Blocks) -> Cells:
        from featmill.formats.tables.cells import Cells
        from featmill.formats.tables.delimited import Sheet

        sheets, named = list(map(Sheet.from_block, parts)), []
        for file, sheet in zip(files, sheets, strict=True):
            try:
                named.append(self.names(sheet, self.label != "none"))
            except BadFile as error:
                raise FeatmillError(f"{file}: {error}.") from None
        return Cells(files, sheets, named)

    def _fields(self, cells: Cells, label: str | None, features: Columns) -> Fields:
        fields, groups = {}, self._groups()
        for name in cells.names:
            is_split = name == "split" and name != label and name not in features
            if is_split and (known := _splits_in(cells)) is not None:
                fields[name] = known
            elif name not in features or name in groups:
                taken = name != label and (name in ("id", "split") or name in features)
                column = self._field(cells, name, name == label)
                fields[f"source_{name}" if taken else name] = column
        return fields

    def _field(self, cells: Cells, name: str, is_label: bool) -> Any:
        from featmill.arrow import to_numpy

        numbers = cells.numbers(name)
        has_slips = is_label and 0 < numbers.wrong.sum() <= 1 + len(numbers.wrong) / 50
        numeric = is_label and numbers.mostly and self.all_numeric
        numeric = numeric or (has_slips and cells.is_quantity(name))
        if (column := self.as_text(cells, name)) is None:
            column = cells.field(name, numeric)
        if is_label and column.null_count:
            cells.refuse(name, to_numpy(column.is_null()), "is not a label")
        return column

    def _only_set(self, source: Source) -> list[str]:
        """One file, or the files of one folder that are named for the splits."""
        sets: dict[str, list[str]] = {}
        reports = {path for path, written in source.exported.items() if written.is_report}
        for path in [path for path in source.paths if path not in reports]:
            folder, name = posixpath.split(path)
            together = posixpath.join(folder, "*" + posixpath.splitext(name)[1].lower())
            sets.setdefault(together if _split_of(name) else path, []).append(path)
        own = {key: paths for key, paths in sets.items() if set(paths) - source.exported.keys()}
        top = min((key.count("/") for key in sets), default=0)
        exports = {key: paths for key, paths in sets.items() if key.count("/") == top}
        sets = (
            own or {k: p for k, p in exports.items() if k.endswith(self.export_suffix)} or exports
        )
        if self.telling:
            telling = re.compile(rf"{self.telling}|\*\.txt$", re.IGNORECASE)
            sets = {key: paths for key, paths in sets.items() if telling.search(key)} or sets
        paths = sets[only(sets, source, self)]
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
