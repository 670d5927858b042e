"""Datasets of one file a row, whose paths give the fields."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featmill.datasets.base import Catalog, Dataset, below, is_below, split_names, typed
from featmill.errors import BadFile, FeatmillError, Problem, UsageError
from featmill.formats.text import encoding_name
from featmill.messages import listed
from featmill.settings import absolute_path, option, text
from featmill.splits import SPELLINGS

if TYPE_CHECKING:
    from featmill.sources import Source

Values = dict[str, Any]


@dataclass(frozen=True)
class ClassFolders(Dataset):
    """`{label}/file`, with or without split folders above, at any depth."""

    def files(self, source: Source) -> list[str]:
        return [path for path in source.paths if path not in source.exported]

    def catalog(self, source: Source) -> Catalog:
        if not (paths := self.files(source)):
            raise self.nothing_in(source)
        root, describe = self.layout(paths, source)
        paths = [path for path in paths if is_below(root, path)] if root else paths
        kept, ids, described, bad = [], [], [], []
        for path, name in zip(paths, below(root, paths), strict=True):
            try:
                if (values := describe(name)) is not None:
                    kept.append(path)
                    ids.append(name)
                    described.append(values)
            except BadFile as error:
                bad.append(Problem(name, str(error)))
        if not kept:
            raise (
                self.nothing_in(source)
                if not bad
                else FeatmillError(f"{bad[0].id}: {bad[0].reason}.")
            )
        return Catalog(kept, ids, _columns(described, ids), bad=bad)

    def layout(self, paths: list[str], source: Source) -> tuple[str, Any]:
        """The dataset's folder, and a function from a path below it to the file's fields."""
        folders = {path.rpartition("/")[0] for path in paths}
        above_splits = set()
        for folder in folders:
            parts = folder.split("/")
            places = [place for place, part in enumerate(parts) if part.lower() in SPELLINGS]
            # A lone train/ or test/ around everything is a wrapper, and so is one around others.
            if places:
                above_splits.add(("/".join(parts[: places[-1]]), parts[places[-1]].lower()))
        splits = {SPELLINGS[name] for _, name in above_splits}
        if splits and not _names_classes(folders, above_splits):
            roots = {root for root, _ in above_splits}
            if len(roots) > 1 and len({posixpath.dirname(root) for root in roots}) == 1:
                if all(posixpath.basename(f).lower() in SPELLINGS for f in folders):
                    return posixpath.dirname(min(roots)), _by_class_then_split
            root = self.only(roots, source)
            labelled = any(f.count("/") > root.count("/") + bool(root) for f in folders)
            return root, lambda name: _by_split(name, labelled)
        root = posixpath.commonpath(folders) if "" not in folders else ""
        if len(folders) == 1:
            return root, lambda name: {}
        tops = {name.partition("/")[0] for name in below(root, folders - {root})}
        inner = [
            {f.rpartition("/")[2] for f in folders if is_below(posixpath.join(root, top), f)}
            for top in tops
        ]
        if len(tops) > 1 and len(inner[0]) > 1 and all(each == inner[0] for each in inner):
            raise FeatmillError(
                f"Cannot tell the class folders in {source.location}: {listed(sorted(tops), 3)} "
                f"each hold {listed(sorted(inner[0]), 3)}. Give one of them as SOURCE, or a "
                "--pattern such as '{speaker}/{label}/*'."
            )
        return root, _by_class


@dataclass(frozen=True)
class Folders(ClassFolders):
    """Anyone's files. Subclass it and write `fields` for a dataset of your own."""

    pattern: str | None = option(
        None, text, "PATTERN", "How paths give fields: '{label}/{speaker}_{take}.wav'."
    )
    meta: str | None = option(
        None,
        absolute_path,
        "FILE.csv",
        "A table of labels or fields to join onto the files.",
    )
    join: str | None = option(
        None, text, "FIELD", "The column of --meta that names each file, or matches a field."
    )
    encoding: str | None = option(None, encoding_name, "NAME", "The encoding of text files.")

    def __post_init__(self) -> None:
        if (self.join or self.encoding) and not self.meta:
            raise UsageError(f"--{'join' if self.join else 'encoding'} needs --meta FILE.csv.")
        if self.pattern:
            _compiled(self.pattern)

    def fields(self, path: str) -> Values | None:
        """The fields of the file at this path below the source, or None to pass it over."""
        raise NotImplementedError

    def outside_files(self) -> Sequence[str]:
        return [self.meta] if self.meta else []

    def layout(self, paths: list[str], source: Source) -> tuple[str, Any]:
        if type(self).fields is not Folders.fields:
            return "", self.fields
        if not self.pattern:
            if not self.meta:
                return super().layout(paths, source)
            try:
                return super().layout(paths, source)
            except FeatmillError:  # the table gives the labels, so the folders need not
                return posixpath.commonpath(map(posixpath.dirname, paths)), lambda name: {}
        pattern = _compiled(self.pattern)
        roots = {path[: found.start()] for path in paths if (found := pattern.search(path))}
        if not roots:
            raise FeatmillError(
                f"No file in {source.location} matches --pattern {self.pattern!r}. "
                f"They are named like {listed(paths, 2)}."
            )
        root = posixpath.commonpath(roots)
        if (
            len(roots) > 1
            and max(
                Counter(
                    pattern.search(p)[0].lstrip("/") for p in paths if pattern.search(p)
                ).values()
            )
            > 1
        ):  # type: ignore[index]
            self.only(roots, source)

        def describe(name: str) -> Values:
            if found := pattern.search(name):
                return found.groupdict()
            raise BadFile(f"its name gives no label: it does not match {self.pattern!r}")

        return root, describe

    def catalog(self, source: Source) -> Catalog:
        catalog = super().catalog(source)
        if self.meta:
            from featmill.datasets.joining import joined

            catalog = joined(catalog, source, self.meta, self.join, self.encoding)
        return catalog

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"meta": self.meta and os.path.basename(self.meta)}


def _names_classes(folders: set[str], above_splits: set[tuple[str, str]]) -> bool:
    """Whether a folder such as train/ is one class among others: car/, plane/, train/."""
    if len({name for _, name in above_splits}) > 1:
        return False
    root, name = min(above_splits)
    siblings = {f for f in folders if f != root and is_below(root, f)}
    return any(below(root, [f])[0].partition("/")[0].lower() != name for f in siblings)


def _by_class(name: str) -> Values:
    label, slash, _ = name.partition("/")
    if not slash:
        raise BadFile("its place gives no label: it is beside the class folders, not in one")
    return {"label": label}


def _by_split(name: str, labelled: bool) -> Values:
    split, _, rest = name.partition("/")
    if split.lower() not in SPELLINGS or not rest:
        raise BadFile("it is not in a training, development or testing folder")
    return {"split": split} | (_by_class(rest) if labelled else {})


def _by_class_then_split(name: str) -> Values:
    label, split, _ = name.split("/", 2)
    return {"split": split, "label": label}


def _columns(described: list[Values], ids: list[str]) -> dict[str, Any]:
    from featmill.columns import from_list

    names = dict.fromkeys(name for values in described for name in values)
    columns = {}
    for name in names:
        values = [each.get(name) for each in described]
        if name == "split":
            columns[name] = from_list(split_names(values, ids))
        elif name == "speaker":
            columns[name] = from_list([None if each is None else str(each) for each in values])
        else:
            texts = all(each is None or isinstance(each, str) for each in values)
            columns["source_id" if name == "id" else name] = from_list(
                typed(values) if texts else values
            )
    return columns


def _compiled(pattern: str) -> re.Pattern[str]:
    """A `{field}` or `*` stands for text within one name, and `**/` for any folders."""
    parts = []
    for place, part in enumerate(re.split(r"(\{[^{}]*\}|\*\*/|\*)", pattern.lstrip("/"))):
        name = part.strip("{}")
        if place % 2 == 0 and not set(part) & set("{}"):
            parts.append(re.escape(part))
        elif part in ("*", "{}", "**/"):
            parts.append("(?:[^/]+/)*" if part == "**/" else "[^/]*?")
        elif place % 2 and name.isidentifier():
            again = any(each.startswith(f"(?P<{name}>") for each in parts)
            parts.append(f"(?P={name})" if again else f"(?P<{name}>[^/]+?)")
        else:
            raise UsageError(f"--pattern: {part!r} is not a field in braces, such as {{label}}.")
    ending = "" if re.search(r"\.[\w*]+$|\.\{\w*\}$", pattern) else r"\.[^./]+"
    return re.compile(f"(?:^|/){''.join(parts)}{ending}$", re.IGNORECASE)
