"""A built table, as users hold it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featmill.errors import FeatmillError, UsageError, raising_as_typed
from featmill.keywords import New, PathLike
from featmill.messages import counted, listed, quietly
from featmill.options import whole
from featmill.outputs import Inputs, folder_at
from featmill.splits.names import SPELLINGS, SPLITS, parts_of
from featmill.splits.splitting import summary
from featmill.tablefile.reader import TableFile

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from featmill.datasets.rows import Rows


class Table:
    """A feature table, which reads what is asked for. A later build does not change it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.file = TableFile(self.path)

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "file": self.file}

    @cached_property
    def info(self) -> dict[str, Any]:
        """Everything that the file says of itself; docs/tables.md lists the keys."""
        return dict(self.file.info)

    @property
    def recipe(self) -> dict[str, Any]:
        """The dataset and every option that made the table, with the defaults filled in."""
        return dict(self.file.info["recipe"])

    @property
    def features(self) -> list[str]:
        """The names of the feature columns."""
        return list(self.file.info["features"])

    @property
    def fields(self) -> list[str]:
        """The names of the descriptive columns."""
        others = {"id", "split", "label", *self.features}
        return [name for name in self.file.names if name not in others]

    @property
    def has_labels(self) -> bool:
        return "label" in self.file.names

    @property
    def task(self) -> str | None:
        """`classification`, `regression`, or None if there are no labels."""
        return self.recipe.get("task", "classification" if self.has_labels else None)

    @cached_property
    def arrow(self) -> pa.Table:
        return self.file.whole()

    def __len__(self) -> int:
        return len(self.file)

    @cached_property
    def classes(self) -> list[Any]:
        """The labels' different values, sorted. There are none in a table for regression."""
        from featmill.arrow import codes

        return codes(self.file.column("label"))[1] if self.task == "classification" else []

    @raising_as_typed()
    def xy(
        self, split: str | None = None, feature: str | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """A split's features (float64, rows x features) and labels (None if there are none).

        With `--pool none` they are float32 (rows, frames, bands). Several such features are
        flattened side by side, unless `feature` names one.
        """
        from featmill.table import arrays

        rows = None if split is None else self.rows(split)
        features = arrays.whole(self.file, arrays.chosen(self.file, feature), rows)
        if not self.has_labels:
            return features, None
        labels = self.column("label")
        return features, labels.copy() if rows is None else labels[rows]

    @raising_as_typed()
    def frames(self, split: str | None = None, feature: str | None = None) -> list[np.ndarray]:
        """For each row of a table with `--pool none`, float32 (frames, bands), of any length."""
        from featmill.table import arrays

        names = [name for name, shape in arrays.chosen(self.file, feature).items() if shape]
        if not names:
            raise UsageError(
                f"{feature or self.path.name} has no frames. Build it with --pool none."
            )
        if names[1:]:
            raise UsageError(f"Name one of {listed(names)} with feature=.")
        chunks = self.file.chunks(names, None if split is None else self.rows(split))
        return [row for (column,) in chunks for row in column]

    @raising_as_typed()
    def batches(
        self,
        split: str | None = None,
        size: int = 64,
        seed: int | None = 0,
        feature: str | None = None,
    ) -> Iterator[tuple[Any, np.ndarray | None]]:
        """One shuffled pass over a split, as `(X, y)` of `size` rows, in bounded memory.

        `X` is float32, shaped as by `xy`, or a list if the rows differ in length. `y` holds
        positions in `classes`, or float32 for regression. Give each epoch its own `seed`; with
        None the rows come in the table's order.
        """
        import numpy as np

        from featmill.arrow import codes
        from featmill.table import arrays

        try:
            size, seed = whole(1)(size), seed if seed is None else whole(0)(seed)
        except ValueError:
            raise UsageError(
                f"batches takes a size from 1 and a seed from 0; got {size!r}, {seed!r}."
            ) from None
        rows = np.arange(len(self)) if split is None else self.rows(split)
        targets = None
        if self.task == "classification":
            targets = codes(self.file.column("label"))[0].astype(np.int64)
        elif self.has_labels:
            targets = self.column("label").astype(np.float32)
        each = arrays.batches(self.file, arrays.chosen(self.file, feature), rows, size, seed)
        return ((X, None if targets is None else targets[places]) for X, places in each)

    def column(self, name: str) -> np.ndarray:
        """One column of every row. Text comes as an array of objects."""
        from featmill.arrow import to_numpy

        if self.file.shapes.get(name):
            raise UsageError(f"{name} holds frames. Take them from `frames` or `xy`.")
        return to_numpy(self.file.column(name))

    def rows(self, split: str) -> np.ndarray:
        """The positions of a split's rows."""
        if str(split).lower() not in SPELLINGS:
            raise UsageError(f"There is no split {split!r}. There are: {', '.join(SPLITS)}.")
        return (self._parts == SPLITS.index(SPELLINGS[split.lower()])).nonzero()[0]

    def to_pandas(self) -> pd.DataFrame:
        return self.file.whole().to_pandas()

    def split_summary(self) -> str:
        """Which split the table has, and how many rows each part has."""
        counts = [len(self.rows(split)) for split in SPLITS]
        return summary(self.recipe, counts)

    def features_in_words(self) -> str:
        """`40 features`, or `logmel of 101 frames x 64`."""
        shapes = self.file.shapes
        words = [
            f"{name} of {f'{shape[0]:,} ' if shape[0] else ''}frames x {shape[1]:,}"
            for name, shape in shapes.items()
            if shape
        ]
        plain = len(shapes) - len(words)
        return ", ".join([*words, *([counted(plain, "feature")] if plain else [])])

    def count_units(self) -> int:
        """How many folds the rows outside testing can make at most."""
        return len(set(self._units().tolist()))

    @raising_as_typed()
    def folds(self, count: int, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """Cross-validation outside the testing rows: the positions to fit on and to score on.

        Folds are stratified, and keep speakers, groups and identical rows together as the
        table's split does. The list suits scikit-learn's `cv=`, with `xy()` of every row.
        """
        from featmill.arrow import codes
        from featmill.splits.assignment import assign_folds

        if count < 2:
            raise UsageError("Cross-validation needs at least 2 folds.")
        rows, units = self._outside_testing(), self._units()
        if (found := self.count_units()) < count:
            tied = [*(f"one {name}" for name in self.file.info["groups"]), "identical content"]
            own = ", or the source's own with --cv folds" if "fold" in self.fields else ""
            raise FeatmillError(
                f"Too few units for {count} folds: {counted(len(rows), 'row')} in "
                f"{counted(found, 'unit')}, since rows of {' or '.join(tied)} stay together. "
                f"Use fewer folds{own}."
            )
        has_classes = self.task == "classification"
        classes = codes(self.file.column("label"))[0][rows] if has_classes else 0 * rows
        folds = assign_folds(units, classes, count, seed)
        return [(rows[folds != fold], rows[folds == fold]) for fold in range(count)]

    def refitted(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`xy()`'s matrix of every row, imputed and scaled anew from `rows` alone."""
        from featmill.transforms.columns import refit

        fitted, scale = self.file.info["fitted"], self.recipe["scale"]
        return refit(matrix, self.file.shapes, rows, fitted, scale).astype(matrix.dtype, copy=False)

    @raising_as_typed()
    def export(
        self, folder: PathLike, format: str = "txt", force: bool = False, quiet: bool = False
    ) -> list[Path]:
        """Write a file for each split that has rows, and return their paths."""
        from featmill.table.export import export

        with quietly(quiet):
            return export(self, folder_at(folder), format, force)

    def inputs(self) -> Inputs:
        """Itself, and the files of cells and metadata that it was built from."""
        if "sources" in self.file.info:
            return Inputs([self.path], self.file.info["sources"])
        ids = self.column("id") if self.file.info["kind"] == "table" else ()
        return Inputs(
            [self.path], (), {self.recipe.get("meta"), *(i.rpartition(":")[0] for i in ids)}
        )

    @raising_as_typed()
    def featurize(
        self, paths: New | Iterable[New], featurizer: Any = None, embed: PathLike | None = None
    ) -> Any:
        """Rows like `xy`'s for new files, or for signals in memory as `(audio, rate)`.

        Pass `featurizer` again if the recipe names one, and `embed` if a model's folder has moved.
        """
        return self.featurize_named(paths, featurizer, embed)[1]

    def featurize_named(
        self, paths: New | Iterable[New], featurizer: Any = None, embed: PathLike | None = None
    ) -> tuple[list[str], Any]:
        """`featurize`, with each row's name: its path, and `:row` where a file holds many."""
        from featmill.table import arrays

        rows, columns = self.new_rows(paths, featurizer, embed, None)
        return rows.ids.to_pylist(), arrays.of_new_rows(self.file, columns)

    def new_rows(
        self, paths: Any, featurizer: Any, embed: PathLike | None, cache_dir: PathLike | None
    ) -> tuple[Rows, list[Any]]:
        """The same with their fields, and with the features as columns."""
        from featmill.cache.folder import cache_root
        from featmill.pipeline.new_files import featurize, model_of

        model = embed or model_of(self.recipe, [cache_root(cache_dir), self.path.parent.parent])
        return featurize(self.file.info, paths, featurizer, model)

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'row')}, {self.features_in_words()}"
        return f"<featmill.Table {self.path.name}: {size}>"

    def _repr_html_(self) -> str:
        facts = {
            "dataset": self.file.info["about"]["title"],
            "rows": f"{len(self):,}. {self.split_summary()}",
            "features": f"{len(self.features):,}: {listed(self.features, 5)}",
            "fields": listed(self.fields, 12) or "none",
            "label": self.recipe["label"],
        }
        cells = '<tr><th>{}</th><td style="text-align:left">{}</td></tr>'
        body = "".join(cells.format(name, escape(fact)) for name, fact in facts.items())
        return f"<table><caption>{escape(self.path.name)}</caption>{body}</table>"

    @cached_property
    def _parts(self) -> np.ndarray:
        return parts_of(self.file.column("split"))

    def _outside_testing(self) -> np.ndarray:
        return (self._parts != SPLITS.index("testing")).nonzero()[0]

    def _units(self) -> np.ndarray:
        from featmill.splits.units import units_of

        groups = map(self.file.column, self.file.info["groups"])
        return units_of(self._outside_testing(), groups, self.file.info["duplicates"])
