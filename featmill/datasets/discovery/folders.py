"""Datasets of one file a row, whose paths give the fields."""

from __future__ import annotations

import os
import posixpath
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from featmill.datasets.base import Dataset
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery import layouts
from featmill.datasets.discovery.layouts import Layout, Values
from featmill.datasets.discovery.places import below, is_below, nothing_in, only
from featmill.datasets.excluding import Dropping, Excluding
from featmill.errors import BadFile, Problem, UnreadableFiles, UsageError, itemised
from featmill.formats.text import Encoding
from featmill.messages import listed
from featmill.options import absolute_paths, field_named, option, text
from featmill.splits.names import split_names, split_of_list

if TYPE_CHECKING:
    from featmill.arrow import Fields
    from featmill.sources.source import Source


@dataclass(frozen=True)
class ClassFolders(Dataset, Excluding):
    """`{label}/file`, with or without split folders, at any depth."""

    def files(self, source: Source) -> list[str]:
        return [path for path in self.own_files(source) if self.recognises(path, source)]

    def layout(self, paths: list[str]) -> Layout:
        return layouts.by_folders(paths)

    def catalog(self, source: Source) -> Catalog:
        if not (paths := self.files(source)):
            raise nothing_in(source, self)
        roots, describe, has_class_folders = self.layout(paths)
        if root := only(roots, source, self):
            paths = [path for path in paths if is_below(root, path)]
        kept: list[str] = []
        bad, start = [], len(root) + 1 if root else 0
        columns: defaultdict[str, list[Any]] = defaultdict(list)
        for path in paths:
            try:
                if (values := describe(normalize("NFC", path[start:]))) is not None:
                    _add_row(columns, values, len(kept))
                    kept.append(path)
            except BadFile as error:
                bad.append(Problem(path[start:], str(error)))
        if not kept:
            unusable = UnreadableFiles(f"No file can be used.\n{itemised(bad)}", bad)
            raise unusable if bad else nothing_in(source, self)
        ids = below(root, kept)
        return Catalog.of(
            kept,
            ids,
            fields=_fields(columns, ids),
            classes=["label"] if has_class_folders else [],
            bad=bad,
        )


@dataclass(frozen=True)
class Folders(ClassFolders, Encoding, Dropping):
    """Anyone's files. Subclass `Audio` or `Images` and write `fields` for a dataset of your own."""

    pattern: str | None = option(
        None, text, "PATTERN", "How paths give fields: '{label}/{speaker}_{take}.wav'."
    )
    meta: tuple[str, ...] = option(
        (), absolute_paths, "FILE.csv...", "A table of labels or fields for the files. Repeatable."
    )
    join: str | None = option(
        None, text, "FIELD", "The column of --meta that names each file, or matches a field."
    )

    def __post_init__(self) -> None:
        if (self.join or self.encoding) and not self.outside_files():
            raise UsageError(f"--{'join' if self.join else 'encoding'} needs --meta FILE.csv.")
        if self.pattern:
            layouts.compiled(self.pattern)

    def fields(self, path: str) -> Values | None:
        """The fields of the file at this path below the source, or None to pass it over."""
        raise NotImplementedError

    def outside_files(self) -> Sequence[str]:
        return self.meta

    def files(self, source: Source) -> list[str]:
        lists = set(self._lists(source))
        return [path for path in super().files(source) if path not in lists]

    def layout(self, paths: list[str]) -> Layout:
        if type(self).fields is not Folders.fields:
            return Layout({""}, self.fields)
        if self.pattern:
            return layouts.by_pattern(paths, self.pattern)
        return layouts.by_folders(paths, need_labels=not self.outside_files())

    def catalog(self, source: Source) -> Catalog:
        catalog = super().catalog(source)
        if "label" in catalog.fields and self.label in (None, "label") and not self.outside_files():
            labels = catalog.fields["label"].drop_null().unique().to_pylist()
            catalog.notes.append(f"Labels from the paths: {listed(sorted(labels))}.")
        if self.meta:
            from featmill.datasets.discovery.joining import with_metadata

            catalog = with_metadata(
                catalog, source, self.meta, self.join, self.encoding, self.label
            )
        if "split" not in catalog.fields and (lists := self._lists(source)):
            from featmill.datasets.discovery.lists import with_listed_splits

            catalog = with_listed_splits(catalog, source, lists)
        catalog = self.with_parts(catalog, source)
        known = catalog.fields | catalog.part_fields
        dropped = {field_named(name, known, "--drop") for name in self.drop}
        fields, part_fields = (
            {name: column for name, column in each.items() if name not in dropped}
            for each in (catalog.fields, catalog.part_fields)
        )
        return replace(catalog, fields=fields, part_fields=part_fields)

    def with_parts(self, catalog: Catalog, source: Source) -> Catalog:
        return catalog

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"meta": list(map(os.path.basename, self.meta))}

    def _lists(self, source: Source) -> list[str]:
        """The files whose names say that they may list a split's files."""
        texts = [p for p in self.own_files(source) if p[-4:].lower() in (".txt", ".csv", ".tsv")]
        return [path for path in texts if split_of_list(posixpath.basename(path))]


def _add_row(columns: defaultdict[str, list[Any]], values: Values, row: int) -> None:
    """Equal texts are held once, since a dict for each file would outweigh the catalog."""
    for name, value in values.items():
        column = columns[name]
        if len(column) < row:
            column += [None] * (row - len(column))
        column.append(sys.intern(value) if type(value) is str else value)


def _fields(found: dict[str, list[Any]], ids: list[str]) -> Fields:
    from featmill.arrow import from_list

    columns = {}
    for name, column in found.items():
        values: Sequence[Any] = column + [None] * (len(ids) - len(column))
        if name == "split":
            values = split_names(values, ids)
        elif name == "speaker":
            values = [None if each is None else str(each) for each in values]
        else:
            values = typed(values)
        columns["source_id" if name == "id" else name] = from_list(values)
    return columns


def typed(values: Sequence[Any]) -> Sequence[Any]:
    """Integers if every value is the text of one, with no leading zero."""
    if not all(isinstance(value, str | None) for value in values):
        return values
    texts = set(values) - {None}
    if not all(each.isdecimal() and len(each) < 19 and each == str(int(each)) for each in texts):
        return values
    return [None if value is None else int(value) for value in values]
