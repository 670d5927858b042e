"""--meta and --join: a table of labels or fields, joined onto a dataset's files."""

import os
import posixpath
import re
import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np

from featmill.arrow import from_list, from_numpy
from featmill.datasets.catalog import Catalog
from featmill.errors import BadFile, FeatmillError, Problem
from featmill.formats.tables.cells import Cells, header_names
from featmill.formats.tables.delimited import read_sheet
from featmill.messages import listed
from featmill.options import field_named, plain_name
from featmill.sources.source import Source
from featmill.splits.names import split_names


def joined(
    catalog: Catalog, source: Source, path: str, join: str | None, encoding: str | None
) -> Catalog:
    """The catalog with the table's columns as fields. They replace fields of the same name."""
    file = os.path.basename(path)
    try:
        sheet = read_sheet(source.read(path), encoding, "yes").whole()
    except BadFile as error:
        raise FeatmillError(f"--meta {path}: {error}.") from None
    cells = Cells([file], [sheet], [header_names(sheet)])
    ids = catalog.ids.to_pylist()
    keys = [field_named(join, cells.names, "--join")] if join else cells.names
    matches = {key: _rows_of_files(catalog, cells, key) for key in keys}
    # Among columns that fit as many files, whole names count for more than stems or numbers.
    fits = {k: (sum(map(bool, matches[k])), cells.numbers(k).wrong.any()) for k in keys}
    key, *rivals = [name for name in keys if fits[name] == max(fits.values())]
    if not any(matches[key]):
        raise FeatmillError(
            f"No value of {listed(keys)} in {file} names a file such as {ids[0]}, or "
            "matches a field of the same name from --pattern. Choose the column with --join."
        )
    if any(matches[rival] != matches[key] for rival in rivals):
        raise FeatmillError(f"{file}: {listed([key, *rivals])} all name files. Choose with --join.")
    content = cells.content(cells.names)
    for name, rows in zip(ids, matches[key], strict=True):
        if len(rows) > 1 and len(set(content[rows])) > 1:
            lines = listed(sheet.lines[rows])
            raise FeatmillError(f"{file}, lines {lines}: they differ, and each is about {name}.")
    found = np.array([bool(rows) for rows in matches[key]])
    places = from_numpy(np.array([rows[0] if rows else 0 for rows in matches[key]]), found)
    fields = dict(catalog.fields)
    if "label" in fields and all(
        re.fullmatch(r"fold\d+", str(v)) for v in fields["label"].to_pylist()
    ):
        del fields["label"]  # UrbanSound8K's folders are its folds
    for name in cells.names:
        if name != key:
            column = cells.text(name) if name == "speaker" else cells.field(name)
            fields["source_id" if name == "id" else name] = column.take(places)
    if "split" in cells.names:
        fields["split"] = from_list(split_names(fields["split"].to_pylist(), ids))
    gaps = [Problem(ids[i], f"not in {file}") for i in np.flatnonzero(~found)]
    notes = [*catalog.notes, *sheet.notes(file)]
    if not join:
        notes.append(f"{file} is joined by {key}.")
    return replace(catalog, fields=fields, gaps=[*catalog.gaps, *gaps], notes=notes)


def _rows_of_files(catalog: Catalog, cells: Cells, key: str) -> list[list[int]]:
    """For each file, the table's rows that are about it."""
    rows: dict[str, list[int]] = {}
    for row, value in enumerate(cells.text(key).to_pylist()):
        if value is not None:
            rows.setdefault(_folded(value), []).append(row)
    for name, column in catalog.fields.items():
        if plain_name(name) == key and key != "label":
            return [rows.get(_folded(value), []) for value in column.to_pylist()]
    matches: list[list[int]] = []
    users: dict[str, str] = {}
    for path, name in zip(catalog.paths, catalog.ids.to_pylist(), strict=True):
        parts = _folded(path).split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        spellings = [*endings, *(_folded(posixpath.splitext(ending)[0]) for ending in endings)]
        spelling = next((each for each in spellings if each in rows), "")
        if spelling and users.setdefault(spelling, name) != name:
            raise FeatmillError(
                f"{key} {spelling!r} fits both {users[spelling]} and {name}. Add their folders."
            )
        matches.append(rows.get(spelling, []))
    if not any(matches) and any("/" in value for value in rows):  # paths from above the source
        endings_of: dict[str, list[int]] = {}
        for value, own in rows.items():
            for found in re.finditer("/", value):
                endings_of.setdefault(value[found.end() :], []).extend(own)
        return [endings_of.get(_folded(path), []) for path in catalog.paths]
    return matches


def _folded(value: Any) -> str:
    """Without letter case, a Windows path's backslashes, or the zeros that spreadsheets drop."""
    text = unicodedata.normalize("NFC", str(value)).casefold().replace("\\", "/").removeprefix("./")
    return (text.lstrip("0") or "0") if text.isdigit() else text
