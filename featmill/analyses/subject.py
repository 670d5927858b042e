"""A table opened for analysis: its features as a matrix, its labels as class numbers."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from featmill import api
from featmill.algorithms import PCA
from featmill.analyses.reports.listing import Column, Listing, distinct
from featmill.arrow import codes
from featmill.errors import FeatmillError, UsageError
from featmill.keywords import PathLike
from featmill.messages import counted, say
from featmill.pipeline import naming
from featmill.splits.caveats import Sides, caveats_of
from featmill.splits.names import SPLITS, parts_of
from featmill.splits.speakers import speaker_of
from featmill.table.table import Table

TableOrName = Table | PathLike

_MEASUREMENT_VALUES = 20  # a fractional label with more values than this may not be a class


class Subject:
    """Opening one says which table it is and how it is split."""

    def __init__(self, table: Table, name: str, is_one_of_several: bool = False) -> None:
        self.table = table
        self.name = name
        self.synthetic = table.file.info["about"]["synthetic"]
        self.notes: list[str] = []
        self.rows = {split: table.rows(split) for split in SPLITS}
        self.speaker = speaker_of(table.recipe, table.fields)
        self.is_regression = table.task == "regression"
        size = table.features_in_words()
        title = table.file.info["about"]["title"]
        is_named = is_one_of_several and name != str(table.path)
        place = f"{name}, {table.path}" if is_named else table.path
        self.introduction = f"Table {place}: {title}, {size}. {table.split_summary()}"
        say(self.introduction)
        info = table.file.info  # format 1 has no caveats, but most of what they come from
        self.caveats = info["caveats"] if "caveats" in info else caveats_of(self._sides())
        for caveat in self.caveats:
            self._note(f"{name}: {caveat}" if is_one_of_several else caveat)

    @cached_property
    def features(self) -> list[str]:
        """The matrix's columns. Frames are flattened."""
        return self.table.file.flat_names

    @cached_property
    def matrix(self) -> np.ndarray:
        """The features of every row."""
        return self._finite(self.table.file.matrix(), np.arange(len(self.table)))

    def some(self, rows: np.ndarray) -> np.ndarray:
        """The features of a few rows, in any order, without holding those of all."""
        if "matrix" in vars(self):
            return self.matrix[rows]
        rising, places = np.unique(rows, return_inverse=True)
        return self._finite(self.table.file.matrix(rising), rising)[places]

    def features_of(self, rows: np.ndarray) -> np.ndarray:
        """The features of the rows at these rising positions. Not always a copy."""
        together = len(rows) and rows[-1] - rows[0] == len(rows) - 1
        return self.matrix[rows[0] : rows[-1] + 1] if together else self.matrix.take(rows, axis=0)

    def parts(self, count: int) -> list[slice]:
        """`count` rows in slices whose features fit in the processor's cache."""
        step = max(2**16 // len(self.features), 256)
        return [slice(start, start + step) for start in range(0, count, step)]

    @property
    def training(self) -> np.ndarray:
        """The positions of the rows to fit on."""
        if not len(self.rows["training"]):
            raise FeatmillError(
                f"{self.name} has no training rows. Build it with --split random or --split none."
            )
        return self.rows["training"]

    @property
    def numbers(self) -> np.ndarray:
        """Each row's place in `classes`; 0 if the table has none."""
        return self._coded[0]

    @cached_property
    def targets(self) -> np.ndarray:
        """What a model is to predict for each row: its class's number, or its quantity."""
        return self.table.column("label").astype(np.float64) if self.is_regression else self.numbers

    @property
    def classes(self) -> list[Any]:
        return self._coded[1]

    @cached_property
    def ids(self) -> np.ndarray:
        return np.array(self.table.file.column("id").to_pylist(), object)

    @property
    def is_cut(self) -> bool:
        """Whether its rows are windows or spans of recordings."""
        return bool(self.table.recipe.get("window") or self.table.recipe.get("events"))

    def labels(self, numbers: np.ndarray) -> np.ndarray:
        """The labels that these targets stand for."""
        if self.is_regression:
            return numbers
        numeric = isinstance(self.classes[0], int | float)
        return np.array(self.classes, None if numeric else object)[numbers]

    def require_labels(self, command: str) -> None:
        """Check that they suit the command."""
        if not self.table.has_labels:
            raise FeatmillError(
                f"{self.name} has no labels, which {command} needs. "
                "Build it with --label FIELD, or use kmeans or pca."
            )
        if self.is_regression and command == "nb":
            raise FeatmillError(
                f"Naive Bayes needs classes, and the label of {self.name} is a quantity. Use "
                "knn, or build the table with another --label or with --task classification."
            )
        fractional = "task" not in self.table.recipe and any(
            isinstance(each, float) and each % 1 for each in self.classes
        )
        if fractional and len(self.classes) > max(_MEASUREMENT_VALUES, len(self.table) / 2):
            raise FeatmillError(
                f"The label of {self.name} is a measurement, not a class: it has "
                f"{len(self.classes):,} values in {counted(len(self.table), 'row')}. "
                "Build the table again, and it will be one for regression."
            )
        if np.count_nonzero(self.class_sizes(self.training)) == 1:
            self._note("The training rows have one class, so every row is given that class.")

    def class_sizes(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.numbers[rows], minlength=len(self.classes))[: len(self.classes)]

    def listing(
        self, title: str, results: Sequence[tuple[str, Column]], rows: Any = slice(None)
    ) -> Listing:
        """The id, split, fields and label of every row or of `rows`, and then `results`."""
        table = self.table
        added = {name for name, _ in results}
        columns = [("id", self.ids), ("split", table.column("split"))]
        columns += [(f"{f}_field" if f in added else f, table.column(f)) for f in table.fields]
        if table.has_labels:
            columns.append(("label", self.labels(self.targets)))
        return Listing(title, [*((name, column[rows]) for name, column in columns), *results])

    def facts(self) -> dict[str, Any]:
        """What every report's JSON says of its table."""
        rows = {name: len(rows) for name, rows in self.rows.items()}
        return {
            "table": str(self.table.path),
            "synthetic": self.synthetic,
            "split": self.table.recipe["split"],
            "rows": rows,
            "task": self.table.task,
        }

    def _sides(self) -> Sides:
        file, names = self.table.file, filter(None, [self.speaker, *self.table.file.info["groups"]])
        ids, splits = file.column("id"), parts_of(file.column("split"))
        groups = {name: file.column(name) for name in names}
        classes = codes(file.column("label")) if self.table.has_labels else None
        return Sides(ids, splits, file.info["duplicates"], groups, self.speaker, classes)

    def _finite(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise FeatmillError(
                f"{self.name}: {self.features[column]} is {matrix[row, column]} in row "
                f"{self.ids[rows[row]]}. Build the table again with --impute median, or without "
                "the row."
            )
        return matrix

    def _note(self, message: str) -> None:
        say(message)
        self.notes.append(message)

    @cached_property
    def _coded(self) -> tuple[np.ndarray, list[Any]]:
        if self.table.task != "classification":
            return np.zeros(len(self.table), int), []
        return codes(self.table.file.column("label"))


def fitted_pca(rows: np.ndarray, components: Any, standardize: bool) -> PCA:
    """It gives arrays, whatever scikit-learn's global `transform_output` is."""
    return PCA(components, standardize).set_output(transform="default").fit(rows)


def opened(
    source: TableOrName,
    cache_dir: PathLike | None,
    options: Mapping[str, Any],
) -> Subject:
    """`options` are those of `build`, which choose among a name's tables."""
    table = api.find_one(source, cache_dir, options)
    return Subject(table, names_of([table])[0])


def all_opened(
    sources: TableOrName | Sequence[TableOrName] | Mapping[Any, TableOrName],
    cache_dir: PathLike | None,
    options: Mapping[str, Any],
) -> list[Subject]:
    """One table or several, each under a short name of its own. A dict's text keys are names."""
    keys = list(sources) if isinstance(sources, Mapping) else []
    several = list(sources.values()) if isinstance(sources, Mapping) else sources
    each: Any = several if isinstance(several, list | tuple) else [several]
    tables = [table for source in each for table in api.find(source, cache_dir, options).values()]
    if not tables:
        raise UsageError("Give at least one table.")
    named = len(keys) == len(tables) and all(isinstance(key, str) for key in keys)
    names = keys if named else names_of(tables)
    return [Subject(t, name, len(tables) > 1) for t, name in zip(tables, names, strict=True)]


def nicknames(subjects: Sequence[Subject]) -> list[str]:
    """Names for legends and files."""
    return distinct(subject.name.removesuffix(".parquet") for subject in subjects)


def names_of(tables: list[Table]) -> list[str]:
    """A file that the user has named keeps its name. Any other goes by its options."""
    by_options = naming.names_apart([table.file.info for table in tables])
    each = zip(tables, by_options, _short_names([t.path for t in tables]), strict=True)
    return distinct(
        options if naming.is_our_name(table.path.name, table.file.info) else path
        for table, options, path in each
    )


def _short_names(paths: list[Path]) -> list[str]:
    """File names, with as many of the folders above as it takes to tell them apart."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]
    depth = 1
    while len({each[-depth:] for each in parts}) < len(set(parts)):
        depth += 1
    return distinct(str(Path(*each[-depth:])) for each in parts)
