"""What a file's path says of it: by its class and split folders, or by a user's pattern."""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from featmill.datasets.discovery.places import below, is_below
from featmill.errors import BadFile, FeatmillError, UsageError
from featmill.messages import for_shell, listed
from featmill.splits.names import FILLERS, split_named, splits_named

Values = dict[str, Any]


class Layout(NamedTuple):
    roots: set[str]  # the folders where the dataset was found; more than one is an error
    describe: Callable[[str], Values | None]  # a path below the root to that file's fields
    has_class_folders: bool = False


def by_folders(paths: list[str], need_labels: bool = True) -> Layout:
    """`{split}/{label}/`, `{label}/{split}/`, `{label}/`, `{split}/`, or a flat folder.

    Unless it `need_labels`, a file whose place does not give a label or a split has none.
    """
    folders = {path.rpartition("/")[0] for path in paths}
    root = posixpath.commonpath(folders)
    splits = _split_folders(root, folders)
    roots = {posixpath.dirname(folder) for folder in splits}
    if len(roots) > 1 and folders == splits and set(map(posixpath.dirname, roots)) == {root}:
        return Layout({root}, _class_then_split, True)
    if len(roots) > 1:
        return Layout(roots, lambda name: None)
    if splits:
        (root,) = roots
    elif len(inner := folders - {root}) > 1 and posixpath.commonpath(inner) not in (root, *inner):
        # Loose files, such as a banner, lie beside the one folder that holds the classes.
        return by_folders([p for p in paths if p.rpartition("/")[0] in inner], need_labels)
    labels: dict[str, str | None] = {}
    try:
        for home in splits or [root]:
            labels |= _classes(home, {f for f in folders if is_below(home, f + "/")}, bool(splits))
    except FeatmillError:
        if need_labels:
            raise
        labels = {}
    labels = _in_one_case(labels)
    labels = labels if any(labels.values()) else {}
    return Layout({root}, _describer(root, splits, labels, need_labels), True)


def by_pattern(paths: list[str], pattern: str) -> Layout:
    """The pattern matches the end of a path. Folders above that may differ, as folds do."""
    match = compiled(pattern).search

    def search(path: str) -> re.Match[str] | None:
        return match(path) or (None if "." in posixpath.basename(path) else match(path + ".file"))

    matches = [found for found in map(search, paths) if found]
    if not matches:
        raise FeatmillError(
            f"No file matches --pattern {pattern!r}. They are named like {listed(paths, 2)}."
        )

    def describe(name: str) -> Values:
        if found := search(name):
            return found.groupdict()
        raise BadFile(f"its name gives no label: it does not match {pattern!r}")

    roots = {found.string[: found.start()] for found in matches}
    root, is_class = posixpath.commonpath(roots), "/{label}/" in f"/{pattern}"
    if len(roots) > 1 and all(map(split_named, below(root, roots))):
        return Layout(
            {root}, lambda name: {"split": name.partition("/")[0]} | describe(name), is_class
        )
    copies = len({found[0].lstrip("/") for found in matches}) < len(matches)
    return Layout(roots if copies else {root}, describe, is_class)


def compiled(pattern: str) -> re.Pattern[str]:
    """A `{field}` or `*` stands for text within one name, and `**/` for any folders.

    `{field:2}` is two characters. `[_*]` is `_*` or nothing, and `[*_]` likewise.
    """
    parts: list[str] = []
    stretchy = ""  # the part since the last plain text that may have any length
    for place, part in enumerate(
        re.split(r"(\{[^{}]*\}|\*\*/|\[[-_. ]\*\]|\[\*[-_. ]\]|\*+)", pattern.lstrip("/"))
    ):
        name, _, width = part.strip("{}").partition(":")
        is_field = (name.isidentifier() or not name) and re.fullmatch(r"([1-9]\d{0,2})?", width)
        if place % 2 == 0 and not set(part) & set("{}"):
            parts.append(re.escape(part))
            stretchy = "" if part else stretchy
        elif part == "**/":
            parts.append("(?:[^/]+/)*")
        elif part.startswith("[") and place % 2:
            parts.append(f"(?:{re.escape(part[1:-1])})?".replace(r"\*", "[^/]*"))
        elif place % 2 and (is_field or part.startswith("*")):
            name = name.strip("*")
            if stretchy and not width:
                raise UsageError(
                    f"--pattern: nothing tells where {stretchy} ends and {part} begins. Give the "
                    "number of characters, as in '{speaker:2}{label:1}*'."
                )
            stretchy = stretchy if width else part
            letters = f"[^/]{{{width}}}" if width else "[^/]+?" if name else "[^/]*?"
            again = any(each.startswith(f"(?P<{name}>") for each in parts)
            parts.append(f"(?P={name})" if again else f"(?P<{name}>{letters})" if name else letters)
        else:
            raise UsageError(
                f"--pattern: {part!r} is not a field in braces, such as {{label}} or {{label:2}}."
            )
    ending = "" if re.search(r"\.[\w*]+$|\.\{\w*\}$", pattern) else r"\.[^./]+"
    return re.compile(f"(?:^|/){''.join(parts)}{ending}$", re.IGNORECASE)


def _describer(
    root: str, splits: set[str], labels: dict[str, str | None], need_labels: bool
) -> Callable[[str], Values]:
    @cache
    def of_folder(folder: str) -> Values:
        values: Values = {}
        split, place = folder.partition("/")[0], posixpath.join(root, folder).rstrip("/")
        if posixpath.join(root, split) in splits:
            values["split"] = split
        elif splits and need_labels:
            raise BadFile("it is not in a training, development or testing folder")
        if place in labels:
            values["label"] = labels[place]
        elif labels and need_labels:
            raise BadFile("its place gives no label: it is beside the class folders, not in one")
        return values

    return lambda name: of_folder(name.rpartition("/")[0])


def _in_one_case(labels: dict[str, str | None]) -> dict[str, str | None]:
    """train/cat and test/Cat are one class. train/a and train/A are two."""
    if len({folder.casefold() for folder in labels}) < len(labels):
        return labels
    spelling = {label.casefold(): label for label in sorted(filter(None, labels.values()))}
    return {folder: label and spelling[label.casefold()] for folder, label in labels.items()}


def _class_then_split(name: str) -> Values:
    label, split, _ = name.split("/", 2)
    return {"split": split, "label": label}


def _split_folders(root: str, folders: set[str]) -> set[str]:
    """The folders that are splits. A lone `train` beside `car` and `plane` is a class."""
    found = set()
    for parts in (name.split("/") for name in below(root, folders - {root})):
        if places := [place for place, part in enumerate(parts) if split_named(part)]:
            found.add(posixpath.join(root, *parts[: places[0] + 1]))
    return found if len(set(splits_named(map(posixpath.basename, found)).values())) > 1 else set()


def _classes(home: str, folders: set[str], is_split: bool) -> dict[str, str | None]:
    """The label of each folder in `home`. Folders that only wrap the classes are passed through."""
    if len(folders) == 1:
        name = posixpath.basename(min(folders))
        is_class = (
            is_split and home not in folders and not split_named(name) and name not in FILLERS
        )
        return dict.fromkeys(folders, name if is_class else None)
    top = posixpath.commonpath(folders)
    if top != home and top in folders:  # one class, with subfolders
        top = posixpath.dirname(top)
    inside: dict[str, set[str]] = {}
    for name, _, rest in (each.partition("/") for each in below(top, folders - {top})):
        inside.setdefault(name, set()).add(rest)
    # Classes may all have subfolders, for speakers or sessions, but not the same ones.
    trees = [name for name, rests in sorted(inside.items()) if len(rests) > 1 and "" not in rests]
    subfolders = [rest for rests in inside.values() for rest in rests]
    if trees and ("" in subfolders or len(set(subfolders)) < len(subfolders)):
        raise FeatmillError(
            f"Cannot tell which folders are the classes: {listed(sorted(inside), 4)}, or "
            f"{listed(sorted(inside[trees[0]]), 4)} in {posixpath.join(top, trees[0])}. Give the "
            "folder that holds them as SOURCE, or a --pattern: '{speaker}/{label}/*' for the inner "
            f"ones, or {for_shell(posixpath.join(top, '{label}/**/*'))} for the outer."
        )
    return {folder: below(top, [folder])[0].partition("/")[0] for folder in folders - {top}}
