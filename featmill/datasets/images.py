"""Images in a folder per class: anyone's, and the course's 1,100 digits."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from featmill.datasets.base import Dataset, Defaults, Origin
from featmill.datasets.discovery.folders import ClassFolders, Folders
from featmill.datasets.discovery.layouts import Layout
from featmill.datasets.discovery.suffixes import is_candidate, is_recognised
from featmill.errors import BadFile, Problem
from featmill.formats.images.decoder import PICTURES, ImageDecoder, ImageOptions
from featmill.splits.names import SPLITS, split_named, split_of_list

if TYPE_CHECKING:
    from featmill.arrow import Fields
    from featmill.datasets.catalog import Catalog
    from featmill.sources.source import Source

_DIGITS = frozenset("0123456789")
_TEXTS = (".txt", ".csv")
_SUFFIXES = (*PICTURES, ".npy", *_TEXTS)
_NEVER = (".mat", ".zip")  # a .mat beside pictures holds their labels or their outlines
_NOTES = re.compile(
    r"(read_?me|notes?|licen[cs]e|labels?|classes|info|todo|about|description|new text document)"
    r"\b\D*"
)


@dataclass(frozen=True)
class Pictures(Dataset, ImageOptions):
    kind = "image"
    defaults = Defaults(featurizer="pixels")

    def wants(self, name: str) -> object:
        name = name.lower()
        if name.endswith(_TEXTS):
            return not _NOTES.fullmatch(name)
        return is_candidate(name, _SUFFIXES) and not name.endswith(_NEVER)

    def recognises(self, path: str, source: Source) -> bool:
        return is_recognised(path, source, _SUFFIXES, "image")

    def decoder(self) -> ImageDecoder:
        return ImageDecoder(self.resize, self.color)


@dataclass(frozen=True)
class Digits(Pictures):
    """Handwritten digits from MNIST."""

    citation = "The MNIST database of handwritten digits: LeCun, Cortes and Burges."
    licence = "As given by MNIST's authors."

    def label_among(self, fields: Fields) -> str | None:
        return "label" if str(self.label).lower() == "digit" else super().label_among(fields)

    def for_new_files(self, fitted: Mapping[str, Any]) -> Dataset:
        return Images(resize=self.resize, color=self.color)


@dataclass(frozen=True)
class Images(Pictures, Folders):
    name = "images"
    title = "Images of your own"
    origin = Origin("images in a folder per class")

    def wants(self, name: str) -> object:
        return super().wants(name) or split_of_list(name)

    def files(self, source: Source) -> list[str]:
        from featmill.datasets.discovery.annotations import without_annotations

        return without_annotations(super().files(source), source, _TEXTS)


@dataclass(frozen=True)
class Mnist1100(Digits, ClassFolders):
    name = "mnist1100"
    title = "MNIST digits in split folders"
    origin = Origin(
        "{split}/{digit}/{image}, such as training/7/12.txt",
        "Take the mnist1100 folder from your course, and put it in data/.",
    )

    def files(self, source: Source) -> list[str]:
        paths = super().files(source)
        homes = [path.rpartition("/")[0] for path in paths]
        folders = {folder: folder.lower().split("/")[-2:] for folder in set(homes)}
        digits = {folder for folder, parts in folders.items() if parts[-1] in _DIGITS}
        above = {folder: "/".join(folder.split("/")[:-2]) for folder in digits}
        roots = {above[folder] for folder in digits if split_named(folders[folder][0])}
        fitting = {folder for folder in digits if above[folder] in roots} or digits
        splits = tuple({posixpath.dirname(folder) + "/" for folder in fitting})
        # Other files in a split's folders are kept, to be named as bad. Loose text is only notes.
        return [
            path
            for path, home in zip(paths, homes, strict=True)
            if home in fitting
            or (
                path.startswith(splits)
                and not (home + "/" in splits and path.lower().endswith(_TEXTS))
            )
        ]

    def layout(self, paths: list[str]) -> Layout:
        roots, describe, _ = super().layout(paths)

        def digit(name: str) -> Any:
            values = describe(name) or {}
            if values.get("label") not in _DIGITS:
                raise BadFile("its place gives no label: it is not in a folder named 0 to 9")
            return values

        return Layout(roots, digit, True)

    def decoder(self) -> ImageDecoder:
        return ImageDecoder(self.resize, self.color, side=28)

    def catalog(self, source: Source) -> Catalog:
        catalog = super().catalog(source)
        return replace(catalog, missing=partial(_missing_folders, catalog.fields))


def _missing_folders(fields: Fields) -> list[Problem]:
    if "split" not in fields:
        return [Problem(split, "missing folder") for split in SPLITS]
    there = set(zip(fields["split"].to_pylist(), fields["label"].to_pylist(), strict=True))
    absent = [f"{s}/{digit}" for s in SPLITS for digit in range(10) if (s, digit) not in there]
    return [Problem(folder, "missing or empty folder") for folder in absent]
