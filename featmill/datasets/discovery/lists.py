"""A source's own split, where files such as `testing_list.txt` or `train.csv` list it."""

import posixpath
import re
from dataclasses import replace

import numpy as np

from featmill.arrow import from_list
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery.joining import (
    Joined,
    joined,
    merged,
    rows_of_files,
    with_splits_of_names,
)
from featmill.errors import BadFile, FeatmillError
from featmill.formats.tables.delimited import read_sheet
from featmill.formats.text import decode
from featmill.messages import listed
from featmill.sources.source import Source
from featmill.splits.names import split_of_list


def with_listed_splits(catalog: Catalog, source: Source, paths: list[str]) -> Catalog:
    """By the topmost of the sets of lists that name its files. Other columns become fields."""
    sets: dict[tuple[int, str, str], list[str]] = {}
    for path in paths:
        folder, suffix = posixpath.dirname(path), posixpath.splitext(path)[1].lower()
        sets.setdefault((path.count("/"), folder, suffix), []).append(path)
    unlabelled = replace(catalog, fields={})  # lists name files, and never a field's values
    for _, own in sorted(sets.items()):
        tables = with_splits_of_names([t for path in own if (t := _read(unlabelled, source, path))])
        splits = {split_of_list(table.file) for table in tables}
        if not splits - {"training"}:
            continue
        fields = merged(tables, catalog)
        if "training" not in splits:  # as in Speech Commands, where the rest is for training
            fields["split"] = from_list(
                [name or "training" for name in fields["split"].to_pylist()]
            )
        note = f"The split is that of {listed(table.file for table in tables)}."
        return replace(catalog, fields=fields | catalog.fields, notes=[*catalog.notes, note])
    return catalog


def _read(catalog: Catalog, source: Source, path: str) -> Joined | None:
    file = posixpath.basename(path)
    try:
        data = source.read(path)
        if not data.strip():
            return None
        if path.lower().endswith(".txt"):
            lines = [line.strip() for line in decode(data)[0].splitlines() if line.strip()]
            first_words = [line.replace(",", " ").split()[0] for line in lines if line.strip(", ")]
            return _listing(catalog, file, lines) or _listing(catalog, file, first_words)
        sheet = read_sheet(data, None, "no").whole()
        for column in sheet.columns:  # without a header, the first row names a file too
            if "." in (first := column[0].as_py()) and _listing(catalog, file, [first]):
                return _listing(catalog, file, column.to_pylist())
        return joined(catalog, file, read_sheet(data, None, "yes").whole(), None)
    except BadFile as error:
        fault = re.sub(
            r"[;,] (or )?(build with|give its) --.*", "", str(error)
        )  # no option applies
        raise FeatmillError(
            f"{path} may list the files of a split, and cannot be read: {fault}. "
            "Mend it, or move it away."
        ) from None


def _listing(catalog: Catalog, file: str, names: list[str]) -> Joined | None:
    found = np.array(list(map(bool, rows_of_files(catalog, "the line", names))))
    return Joined(file, "", found, {}) if found.any() else None
