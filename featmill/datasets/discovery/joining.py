"""--meta and --join: tables of labels or fields, joined onto a dataset's files."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from featmill.arrow import Fields, from_list, from_numpy, is_numeric, take
from featmill.datasets.catalog import Catalog
from featmill.errors import BadFile, FeatmillError, Problem
from featmill.formats.tables.cells import Cells
from featmill.formats.tables.delimited import read_sheet
from featmill.formats.tables.fields import as_field
from featmill.formats.tables.names import header_names, unused
from featmill.formats.tables.numbers import numbers_in
from featmill.formats.tables.sheet import Sheet
from featmill.messages import for_shell, listed
from featmill.options import field_named, plain_name
from featmill.sources.source import Source
from featmill.splits.names import split_names, split_of_list, together
from featmill.splits.speakers import speaker_fields


class Joined(NamedTuple):
    """One table's cells for each of a catalog's files."""

    file: str
    key: str  # the column that names the files
    found: np.ndarray  # whether it has a row for each
    fields: Fields
    texts: Mapping[str, pa.Array] = {}  # of the fields that were read as numbers


def with_metadata(
    catalog: Catalog,
    source: Source,
    paths: Sequence[str],
    join: str | None,
    encoding: str | None,
    label: str | None = None,
) -> Catalog:
    """The catalog with the tables' columns as fields. They replace fields of the same name."""
    own, notes = dict(catalog.fields), list(catalog.notes)
    tables: list[Joined] = []
    if "label" in own and all(re.fullmatch(r"fold\d+", str(v)) for v in own["label"].unique()):
        own.setdefault("fold", own.pop("label"))  # UrbanSound8K's folders are its folds
    for path in paths:
        try:
            sheet = read_sheet(source.read(path), encoding, "yes").whole()
        except BadFile as error:
            raise FeatmillError(f"--meta {path}: {error}.") from None
        file, names = os.path.basename(path), header_names(sheet)
        # Of several tables, some may describe files, and others what those name, such as speakers.
        key = join if join and (len(paths) == 1 or plain_name(join) in names) else None
        so_far = {name: column for name, column in merged(tables, catalog).items() if name in names}
        joinable = {name: column for name, column in so_far.items() if speaker_fields([name])}
        if not (
            table := joined(replace(catalog, fields=catalog.fields | joinable), file, sheet, key)
        ):
            if key and (other := joined(catalog, file, sheet, None)):
                raise FeatmillError(
                    f"No value of {key} in {file} names a file such as {catalog.ids[0]}. "
                    f"Build with --join {for_shell(other.key)}."
                )
            raise FeatmillError(
                f"No value of {listed(names)} in {file} names a file such as {catalog.ids[0]}. "
                "Add a column of the files' names, or give the files a field with the name of one "
                "of these columns, with --pattern."
            )
        tables.append(table)
        notes += [*sheet.notes(file), *([] if key else [f"{file} is joined by {table.key}."])]
    if len({split_of_list(table.file) for table in tables} - {None}) > 1:
        tables = with_splits_of_names(tables)
    fields, files = merged(tables, catalog), " or ".join(table.file for table in tables)
    absent = np.flatnonzero(~np.any([table.found for table in tables], axis=0))
    gaps = [Problem(name, f"not in {files}") for name in take(catalog.ids, absent).to_pylist()]
    classes = [name for name in catalog.classes if name not in fields]
    own = {name: column for name, column in own.items() if plain_name(name) not in fields}
    if "label" in own and label in (None, "label"):
        labels = listed(sorted(own["label"].drop_null().unique().to_pylist()))
        notes.append(
            f"The labels are from the paths ({labels}), unless --label names one of the fields "
            f"in {files}: {listed(name for name in fields if name != 'split') or 'it has none'}."
        )
    return replace(
        catalog, fields=own | fields, classes=classes, gaps=[*catalog.gaps, *gaps], notes=notes
    )


def joined(catalog: Catalog, file: str, sheet: Sheet, join: str | None) -> Joined | None:
    """None if the sheet is about none of the files."""
    cells, ids = Cells([file], [sheet]), catalog.ids.to_pylist()
    keys = [field_named(join, cells.names, "--join")] if join else cells.names
    matches, doubts = {}, list[FeatmillError]()
    for key in keys:
        try:
            matches[key] = rows_of_files(catalog, key, cells.text(key).to_pylist())
        except FeatmillError as doubt:  # as for an age of 3 beside a/3.wav and b/3.wav
            matches[key], doubts = [[] for _ in ids], [*doubts, doubt]
    # Among columns that fit as many files, whole names count for more than stems or numbers.
    fits = {k: (sum(map(bool, matches[k])), cells.numbers(k).wrong.any()) for k in keys}
    key, *rivals = [name for name in keys if fits[name] == max(fits.values())]
    if doubts and 2 * fits[key][0] < min(len(ids), len(sheet.lines)):
        raise doubts[0]
    if not any(matches[key]):
        return None
    if any(matches[rival] != matches[key] for rival in rivals):
        ways = " or ".join(f"--join {for_shell(name)}" for name in (key, *rivals))
        raise FeatmillError(f"{file}: {listed([key, *rivals])} all name files. Build with {ways}.")
    found = np.array([bool(rows) for rows in matches[key]])
    _check_has_header(catalog, file, cells.title(key), found)
    columns = {
        name: cells.text(name) if name == "speaker" else cells.field(name)
        for name in cells.names
        if name != key
    }
    for name, rows in zip(ids, matches[key], strict=True):
        if rows[1:] and any(len(take(c, np.array(rows)).unique()) > 1 for c in columns.values()):
            lines = f"{sheet.unit}s {listed(sheet.lines[rows])}"
            raise FeatmillError(f"{file}, {lines}: they differ, and each is about {name}.")
    places = from_numpy(np.array([rows[0] if rows else 0 for rows in matches[key]]), found)
    fields, texts = {}, {}
    for name, column in columns.items():
        own = unused("source_id", columns) if name == "id" else name
        fields[own] = column.take(places)
        if is_numeric(column):
            texts[own] = cells.text(name).take(places)
    if "split" in fields:
        fields["split"] = from_list(split_names(fields["split"].to_pylist(), ids))
    return Joined(file, key, found, fields, texts)


def _check_has_header(catalog: Catalog, file: str, title: str, found: np.ndarray) -> None:
    """A title that names a file which no row does, or has a file's suffix, is a row's cell."""
    suffix = posixpath.splitext(title)[1].lower()
    if suffix and catalog.paths[found.argmax()].lower().endswith(suffix):
        is_a_cell = True
    else:
        is_a_cell = any(
            rows_of_files(replace(catalog.take(np.flatnonzero(~found)), fields={}), "", [title])
        )
    if is_a_cell:
        raise FeatmillError(
            f"{file} has no header: its first row is about {title}. "
            "Add a row of names above it, such as file,label."
        )


def with_splits_of_names(tables: list[Joined]) -> list[Joined]:
    """The files of `train.csv` are for training, unless it has a column that says otherwise."""
    splits, named = together({table.file: split_of_list(table.file) for table in tables}), []
    for table in tables:
        split = splits[table.file]
        column = from_list([split if found else None for found in table.found.tolist()])
        named.append(table._replace(fields={"split": column} | table.fields) if split else table)
    return named


def merged(tables: Sequence[Joined], catalog: Catalog) -> Fields:
    """Each field from whichever table has it for a file. Two must not contradict each other."""
    fields: Fields = {}
    has_text = {name for t in tables[1:] for name in t.fields if _is_text(name, tables)}
    for number, table in enumerate(tables):
        for name, column in table.fields.items():
            if name in has_text:  # 3.10 is a code in every table, if it is in one
                column = table.texts.get(name, column)
            if name in fields:
                pairs = list(zip(fields[name].to_pylist(), column.to_pylist(), strict=True))
                for file, (old, new) in enumerate(pairs):
                    if None not in (old, new) and old != new:
                        raise FeatmillError(
                            f"{catalog.ids[file]} has the {name} {new} by {table.file}, but {old} "
                            f"by {listed(each.file for each in tables[:number])}."
                        )
                column = from_list([old if new is None else new for old, new in pairs])
            fields[name] = column
    return fields


def _is_text(name: str, tables: Sequence[Joined]) -> bool:
    """Whether the field would be text if the tables were one."""
    texts = [table.texts.get(name) for table in tables if name in table.fields]
    if any(text is None for text in texts):
        return True
    cells = pa.concat_arrays(texts).drop_null()
    return bool(texts[1:]) and not is_numeric(as_field(cells, numbers_in(cells, ".")))


def rows_of_files(catalog: Catalog, key: str, values: Sequence[str | None]) -> list[list[int]]:
    """For each file, the positions of those of the column's values that are about it."""
    rows: dict[str, list[int]] = {}
    for row, value in enumerate(values):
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
