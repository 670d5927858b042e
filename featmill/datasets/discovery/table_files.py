"""Which of a source's tables are the dataset: one file, or a file for each split."""

import posixpath
import re
from collections.abc import Callable, Container
from pathlib import Path

from featmill.errors import FeatmillError
from featmill.messages import listed
from featmill.sources.source import Source
from featmill.splits.names import split_named, together
from featmill.tablefile.seal import hash_at

_SUFFIX = re.compile(r"(?i)\.(txt|[ct]sv|arff|xls[xmb]?|ods|parquet|pq)(\.(gz|bz2|xz|zst))?$")
_SHARD = re.compile(
    r"(?<=^part)\.\d+$|-\d+-of-\d+.*|(?<=^part)-\d+.*"
)  # Hugging Face's and Spark's

Sets = dict[str, list[str]]  # the files that would be read together, by a name for them


def format_of(name: str) -> str:
    """`csv` for `t.csv` and `t.CSV.gz`; "" if it is not the name of a table."""
    found = _SUFFIX.search(name)
    return found[1].lower() if found and not name.startswith("~$") else ""  # Excel's lock file


def split_of(name: str) -> str | None:
    """The split in a name such as `train.csv` or `digits_test.parquet`."""
    return _parts(name)[1] if format_of(name) else None


def splits_of(names: list[str]) -> dict[str, str | None]:
    return together({name: split_of(name) for name in names})


def table_files(
    source: Source,
    formats: Container[str],
    export_suffix: str,
    telling: str,
    only: Callable[[Sets], str],
) -> tuple[list[str], list[str]]:
    """The files, and notes. `only` gives the name of the one set, or says why there is none."""
    sets = _sets(source, formats)
    own = {key: paths for key, paths in sets.items() if set(paths) - source.exported.keys()}
    top = min((key.count("/") for key in sets), default=0)
    exports = {key: paths for key, paths in sets.items() if key.count("/") == top}
    sets = own or _preferring(exports, lambda key: key.endswith(export_suffix))
    if telling:
        sets = _preferring(sets, re.compile(rf"{telling}|^(.*/)?\*\.txt$", re.IGNORECASE).search)
    sets = _preferring(sets, lambda key: "submission" not in posixpath.basename(key).lower())
    # A workbook or a compressed file beside a CSV mostly describes it, or is its copy.
    plain = _preferring(sets, lambda key: key.lower().endswith((".csv", ".tsv", ".txt")))
    named = {" + ".join(paths[:3]): paths for paths in plain.values()}
    paths = named[only(named)]
    _check_each_split_once(paths)
    if others := [path for key in sets if key not in plain for path in sets[key]]:
        return paths, [f"Read {listed(paths)}, and not {listed(others)}. SOURCE may name a file."]
    return paths, []


def _sets(source: Source, formats: Container[str]) -> Sets:
    sets: Sets = {}
    for path in source.paths:
        if not _is_a_result(source, path):
            folder, name = posixpath.split(path)
            sets.setdefault(posixpath.join(folder, _parts(name)[0]), []).append(path)
    # A lone training.txt is an export with no other split, but driving_test.txt is a note.
    return {
        key: paths
        for key, paths in _with_other_splits(sets, formats).items()
        if format_of(key) in formats or paths[1:] or posixpath.basename(key).startswith("*.")
    }


def _with_other_splits(sets: Sets, formats: Container[str]) -> Sets:
    """`train.csv.gz` and `test.csv` are one set. Two formats of one split are two."""

    def splits(paths: list[str]) -> set[str | None]:
        return {split_of(posixpath.basename(path)) for path in paths}

    merged: Sets = {}
    firsts: dict[str, str] = {}
    for key, paths in sets.items():
        first = firsts.setdefault(_SUFFIX.sub("", key), key) if format_of(key) in formats else key
        if first != key and splits(paths).isdisjoint(splits(merged[first])):
            merged[first] = sorted(merged[first] + paths)
        else:
            merged[key] = paths
    return merged


def _is_a_result(source: Source, path: str) -> bool:
    if path in source.exported:
        return source.exported[path].is_report
    is_parquet = path.lower().endswith(".parquet") and not source.is_zip
    return is_parquet and hash_at(Path(source.on_disk(path))) is not None


def _parts(name: str) -> tuple[str, str | None]:
    """The name with `*` for its split and without a shard's number; and that split."""
    start = found.start() if (found := _SUFFIX.search(name)) else len(name)
    stem, suffix = _SHARD.sub("", name[:start]), name[start:].lower()
    if split := split_named(stem):
        return f"*{suffix}", split
    for word in reversed(list(re.finditer(r"[A-Z]?[a-z]+|[A-Z]+", stem))):
        if split := split_named(word[0]):
            return f"{stem[: word.start()]}*{stem[word.end() :]}{suffix}", split
    return stem + name[start:], None


def _preferring(sets: Sets, is_preferred: Callable[[str], object]) -> Sets:
    return {key: paths for key, paths in sets.items() if is_preferred(key)} or sets


def _check_each_split_once(paths: list[str]) -> None:
    first: dict[str | None, str] = {}
    splits = splits_of(list(map(posixpath.basename, paths)))
    for path in paths:
        other = first.setdefault(splits[posixpath.basename(path)], path)
        if len({_SHARD.sub("", posixpath.basename(each)) for each in (other, path)}) > 1:
            raise FeatmillError(f"{other} and {path} name the same split. Keep one of them.")
