"""What a file's path says of it: by its class and split folders, or by a user's pattern."""

import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from featmill.datasets.base import below, is_below
from featmill.errors import BadFile, FeatmillError, UsageError
from featmill.messages import listed
from featmill.splits import SPELLINGS

Values = dict[str, Any]


class Layout(NamedTuple):
    roots: set[str]  # the folders where the dataset was found; more than one is an error
    describe: Callable[[str], Values | None]  # a path below the root to that file's fields


def by_folders(paths: list[str]) -> Layout:
    """`{split}/{label}/`, `{label}/{split}/`, `{label}/`, `{split}/`, or a flat folder."""
    folders = {path.rpartition("/")[0] for path in paths}
    if splits := _split_folders(folders):
        roots = {posixpath.dirname(folder) for folder in splits}
        above = {posixpath.dirname(root) for root in roots}
        if len(roots) > 1 and len(above) == 1 and folders == splits:
            return Layout(above, _by_class_then_split)
        return Layout(roots, partial(_by_split, labelled=folders != splits))
    root = posixpath.commonpath(folders)
    if len(folders) == 1:
        return Layout({root}, lambda name: {})
    inside: dict[str, set[str]] = {}
    for top, _, rest in (name.partition("/") for name in below(root, folders - {root})):
        inside.setdefault(top, set()).add(rest)
    first, *others = inside.values()
    if others and len(first) > 1 and all(each == first for each in others):
        raise FeatmillError(
            f"Cannot tell which folders are the classes: {listed(sorted(inside), 3)} each hold "
            f"{listed(sorted(first), 3)}. Give one of them as SOURCE, or a --pattern such as "
            "'{speaker}/{label}/*'."
        )
    return Layout({root}, _by_class)


def by_pattern(paths: list[str], pattern: str) -> Layout:
    """The pattern matches the end of a path. Folders above that may differ, as folds do."""
    search = compiled(pattern).search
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
    copies = len({found[0].lstrip("/") for found in matches}) < len(matches)
    if copies:
        return Layout(roots, describe)
    root = posixpath.commonpath(roots)

    def with_split(name: str) -> Values:
        return {"split": name.partition("/")[0]} | describe(name)

    in_splits = all(name.partition("/")[0].lower() in SPELLINGS for name in below(root, roots))
    return Layout({root}, with_split if in_splits else describe)


def compiled(pattern: str) -> re.Pattern[str]:
    """A `{field}` or `*` stands for text within one name, and `**/` for any folders."""
    parts: list[str] = []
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


def _split_folders(folders: set[str]) -> set[str]:
    """The folders that are splits. A lone `train` beside `car` and `plane` is a class."""
    found = set()
    for parts in (folder.split("/") for folder in folders):
        places = [place for place, part in enumerate(parts) if part.lower() in SPELLINGS]
        # In train/train/ the outer one is the split. In test/data/train/ it only holds the data.
        while places[1:] and places[-2] == places[-1] - 1 and places[-1] == len(parts) - 1:
            places.pop()
        if places:
            found.add("/".join(parts[: places[-1] + 1]))
    if len({SPELLINGS[posixpath.basename(folder).lower()] for folder in found}) == 1:
        inside = [any(is_below(split, f"{folder}/") for split in found) for folder in folders]
        return found if all(inside) else set()
    return found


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
