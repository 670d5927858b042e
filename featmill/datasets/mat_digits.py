"""MNIST in the course's .mat files, a student's subset of them, or its own IDX files."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from featmill.datasets.base import Defaults, Origin
from featmill.datasets.catalog import Catalog
from featmill.datasets.discovery.places import only
from featmill.datasets.images import Digits
from featmill.errors import BadFile, FeatmillError, Problem
from featmill.formats.images.decoder import ImageDecoder
from featmill.messages import listed
from featmill.options import option, several, whole
from featmill.splits.names import SPELLINGS

if TYPE_CHECKING:
    import numpy as np

    from featmill.blocks.packed import Blocks
    from featmill.datasets.rows import Rows
    from featmill.sources.source import Source

_SUBSET = 5000
_NAMINGS = {
    "course": r"(?P<split>train|test)_(?P<digit>\d)_(?P<part>img|label)(\.mat)?",
    "student": r"digit(?P<digit>\d)_(stu_)?(?P<split>train|test)(?P<student>\d*)(set)?(\.mat)?",
    "IDX": r"(?P<split>train|t10k)-(?P<part>images|labels)[-.]idx[13]-ubyte(\.gz)?",
}


class _File(NamedTuple):
    folder: str
    naming: str
    split: str
    digit: int | None
    student: int | None
    is_labels: bool


def _last_four(student_id: Any) -> int:
    return whole(0)(student_id) % 10_000


@dataclass(frozen=True)
class MatDigits(Digits):
    name = "mat-digits"
    title = "MNIST digits"
    origin = Origin(
        "train_0_img.mat, digit0_stu_train1234.mat or train-images-idx3-ubyte.gz and the like",
        "Download MNIST with `featmill fetch mat-digits`, or give its place as SOURCE.",
    )
    defaults = Defaults(featurizer="brightness")

    digits: tuple[int, ...] = option(
        (),
        lambda value: tuple(sorted(several(whole(0, 9))(value))),
        "0,1",
        "Keep these digits.",
        adds_up=True,
    )
    student_id: int | None = option(
        None, _last_four, "N", "Take the course's subset for this ID, by its last four digits."
    )

    def wants(self, name: str) -> object:
        return _described(name)

    def decoder(self) -> ImageDecoder:
        return ImageDecoder(self.resize, self.color, stacks=True)

    def catalog(self, source: Source) -> Catalog:
        from featmill.arrow import from_list

        files, student = self._chosen(source)
        paths, splits, hints, bad = [], [], {}, []
        labels: dict[str, Any] = {}
        for file, path in sorted(files.items(), key=lambda item: item[1]):
            if self.digits and file.digit not in (None, *self.digits):
                continue
            if file.is_labels:
                if file._replace(is_labels=False) not in files:
                    bad.append(Problem(posixpath.basename(path), "its image file is missing"))
                continue
            labels[path] = file.digit
            label_path = files.get(file._replace(is_labels=True))
            try:
                if label_path:
                    labels[path] = _labels_in(source.read(label_path), file.digit)
                    hints[path] = str(len(labels[path]))
                elif file.digit is None:
                    raise BadFile("its label file is missing; SOURCE is the folder that holds both")
            except BadFile as error:
                bad.append(Problem(posixpath.basename(label_path or path), str(error)))
                continue
            paths.append(path)
            splits.append(file.split)
        if not paths and not bad:
            raise FeatmillError(f"There are no images of the digits {listed(self.digits)}.")
        ids = list(map(posixpath.basename, paths))
        return Catalog.of(
            paths,
            ids,
            fields={"split": from_list(splits)},
            whole_files=False,
            hints=hints,
            labels=labels,
            found={} if student is None else {"student_id": student},
            bad=bad,
            missing=partial(_missing, ids),
        )

    def rows(self, catalog: Catalog, hashes: np.ndarray, parts: Blocks) -> Rows:
        import numpy as np

        from featmill.arrow import from_numpy, to_numpy
        from featmill.datasets.rows import Rows

        counts = parts.counts.tolist()
        each = zip(catalog.paths, counts, strict=True)
        labels = np.concatenate([np.broadcast_to(catalog.labels[path], n) for path, n in each])
        if absent := sorted(set(self.digits) - set(labels.tolist())):
            raise FeatmillError(f"There are no images of the digit {listed(absent)}.")
        fields = {"label": from_numpy(labels.astype(np.int64))}
        content = np.concatenate([images[:, 0] for images in parts])
        rows = Rows.of_parts(catalog, counts, fields=fields, content=content)
        keep = np.isin(labels, self.digits) if self.digits else np.ones(len(labels), bool)
        if self.student_id is not None and not catalog.found:
            training = to_numpy(rows.fields["split"]) == "training"
            if not training.any():
                raise FeatmillError("--student-id takes training images, and there are none.")
            for digit in np.unique(labels):
                places = np.flatnonzero(training & (labels == digit))
                np.random.RandomState(self.student_id % 300).shuffle(places)
                keep[places[_SUBSET:]] = False
        return rows.take(np.flatnonzero(keep))

    def _chosen(self, source: Source) -> tuple[dict[_File, str], int | None]:
        """The one set of files that is meant, and the student whose subset it is."""
        sets: dict[str, dict[_File, str]] = {}
        students: dict[str, int] = {}
        found = {path: file for path in source.paths if (file := _described(path))}
        for path, file in found.items():
            near = {
                f.student for f in found.values() if f[:2] == file[:2] and f.student is not None
            }
            for student in [file.student] if file.student is not None else near or [None]:
                whose = f"{file.naming} files" if student is None else f"student {student}'s files"
                key = f"{file.folder or '.'} ({whose})"
                sets.setdefault(key, {}).setdefault(file, path)  # of x and x.gz, the first
                if student is not None:
                    students[key] = _last_four(student)
        sets = {key: files for key, files in sets.items() if not all(f.is_labels for f in files)}
        if self.student_id is not None and students:
            own = [key for key, student in students.items() if student == self.student_id]
            keys = own or [key for key in sets if key not in students]
            if not keys:
                raise FeatmillError(
                    f"--student-id {self.student_id} contradicts the files' names: they are the "
                    f"subset of student {listed(sorted(set(students.values())))}."
                )
            sets = {key: sets[key] for key in keys}
        key = only(sets, source, self)
        return sets[key], students.get(key)


def _missing(names: list[str]) -> list[Problem]:
    there = {(file.split, file.digit) for file in map(_described, names) if file}
    return [
        Problem(f"{split} images" + ("" if digit is None else f" of {digit}"), "missing file")
        for digit in sorted({digit for _, digit in there}, key=str)
        for split in ("training", "testing")
        if (split, digit) not in there
    ]


def _described(path: str) -> _File | None:
    folder, name = posixpath.split(path)
    if posixpath.basename(folder) == name:  # unpacked into a folder of its own name
        folder = posixpath.dirname(folder)
    for naming, pattern in _NAMINGS.items():
        if match := re.fullmatch(pattern, name.lower(), re.ASCII):
            parts = match.groupdict()
            digit, student = (int(parts[k]) if parts.get(k) else None for k in ("digit", "student"))
            split = SPELLINGS.get(parts["split"], "testing")
            return _File(folder, naming, split, digit, student, "label" in parts.get("part", ""))
    return None


def _labels_in(data: bytes, digit: int | None) -> np.ndarray:
    import numpy as np

    from featmill.formats.images.arrays import read_array

    labels = read_array(data)
    if labels.size != max(labels.shape):
        raise BadFile(f"its shape is {labels.shape}, not that of a list of labels")
    labels = labels.ravel()
    if len(wrong := np.flatnonzero(~np.isin(labels, range(10) if digit is None else digit))):
        expected = "a digit" if digit is None else f"the {digit} that its name says"
        raise BadFile(f"label {wrong[0] + 1:,} is {labels[wrong[0]]:g}, not {expected}")
    return labels.astype(np.int64)
