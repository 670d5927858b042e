"""The files of a source that are no part of its dataset, counted by kind."""

import re
from pathlib import Path

from featmill.datasets.base import Dataset
from featmill.datasets.catalog import Catalog
from featmill.datasets.excluding import excluded
from featmill.formats.kinds import archive_named
from featmill.messages import counted, listed
from featmill.sources.source import Source
from featmill.tablefile.seal import is_table

_SUFFIX = re.compile(r"\.\w{1,8}$")


def passed_over(dataset: Dataset, catalog: Catalog, source: Source) -> list[str]:
    """Notes on what is neither a row, nor named as bad, nor read for labels, nor featmill's own."""
    others, notes = set(source.unlisted), []
    if len(catalog) < len(source.paths):
        root = catalog.paths[0].removesuffix(catalog.ids[0].as_py()) if len(catalog) else ""
        others |= set(source.paths).difference(
            catalog.paths, (root + bad.id for bad in catalog.bad)
        )
    everything = (
        [*source.paths, *source.unlisted] if (globs := getattr(dataset, "exclude", ())) else []
    )
    for glob in globs:
        others -= (left_out := excluded(everything, [glob]))
        notes.append(f"--exclude {glob} leaves out {counted(len(left_out), 'file')}.")
    others -= {*source.exported, *source.consulted, *source.outside_within()}
    others -= {
        path
        for path in others
        if path.endswith(".parquet") and is_table(Path(source.on_disk(path)))
    }
    if others:
        notes.append(f"Passed over: {in_words(sorted(others))}.")
    return notes


def in_words(paths: list[str]) -> str:
    """`12 .txt files, 1 file without a suffix (README)`. One of its kind is named."""
    kinds: dict[str, list[str]] = {}
    for path in paths:
        found = _SUFFIX.search(path, max(len(path) - 9, 0))
        kinds.setdefault(found[0].lower() if found else "", []).append(path)
    words = []
    for suffix, own in sorted(kinds.items(), key=lambda kind: (-len(kind[1]), kind[0])):
        files = counted(len(own), f"{suffix} file".strip()) + (
            "" if suffix else " without a suffix"
        )
        words.append(files if own[1:] else f"{files} ({own[0]})")
    packed = [path for path in paths if path.lower().endswith(".zip") or archive_named(path)]
    way_on = f". If {packed[0]} holds data, unpack it" if packed else ""
    return listed(words, 12) + way_on
