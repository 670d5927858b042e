"""A built table, as users hold it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featmill import tablefile
from featmill.errors import UsageError
from featmill.messages import counted, listed
from featmill.splits.names import SPELLINGS, SPLITS, parts_of
from featmill.splits.splitting import summary

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

PathLike = str | os.PathLike[str]


class Table:
    """A feature table. It holds its file's checked bytes, so a later build does not change it."""

    def __init__(self, path: PathLike, data: bytes | None = None) -> None:
        self.path = Path(path)
        self._data = tablefile.read(self.path) if data is None else data

    @property
    def info(self) -> dict[str, Any]:
        """Everything that the file says of itself; docs/tables.md lists the keys."""
        return self._opened[1]

    @property
    def recipe(self) -> dict[str, Any]:
        """The dataset and every option that made the table, with the defaults filled in."""
        return dict(self.info["recipe"])

    @property
    def features(self) -> list[str]:
        """The names of the feature columns."""
        return list(self.info["features"])

    @property
    def fields(self) -> list[str]:
        """The names of the descriptive columns."""
        others = {"id", "split", "label", *self.features}
        return [name for name in self.arrow.column_names if name not in others]

    @property
    def has_labels(self) -> bool:
        return "label" in self.arrow.column_names

    @cached_property
    def arrow(self) -> pa.Table:
        return self._opened[0].read()

    def __len__(self) -> int:
        return self._opened[0].metadata.num_rows

    def xy(self, split: str | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """A split's features (float64, rows x features) and labels (None if there are none)."""
        from featmill.transforms.columns import stacked

        rows = slice(None) if split is None else self.rows(split)
        labels = self.column("label")[rows].copy() if self.has_labels else None
        return stacked([self.column(name)[rows] for name in self.features]), labels

    def column(self, name: str) -> np.ndarray:
        """One column of every row. Text comes as an array of objects."""
        from featmill.arrow import to_numpy

        return to_numpy(self.arrow[name])

    def rows(self, split: str) -> np.ndarray:
        """The positions of a split's rows."""
        if str(split).lower() not in SPELLINGS:
            raise UsageError(f"There is no split {split!r}. There are: {', '.join(SPLITS)}.")
        return (self._parts == SPLITS.index(SPELLINGS[split.lower()])).nonzero()[0]

    def to_pandas(self) -> pd.DataFrame:
        return self.arrow.to_pandas()

    def split_summary(self) -> str:
        """Which split the table has, and how many rows each part has."""
        counts = [len(self.rows(split)) for split in SPLITS]
        return summary(self.recipe["split"], self.recipe["fold"], counts)

    def count_units(self) -> int:
        """How many folds the rows outside testing can make at most."""
        from featmill.splits.units import units_of

        units = units_of(self._outside_testing(), self._groups(), self.info["duplicates"])
        return len(set(units.tolist()))

    def folds(self, count: int, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """Cross-validation outside the testing rows: the positions to fit on and to score on.

        Folds are stratified, and keep speakers, groups and identical rows together as the
        table's split does. The list suits scikit-learn's `cv=`, with `xy()` of every row.
        """
        from featmill.splits.assignment import assign_rows

        if count < 2:
            raise UsageError("Cross-validation needs at least 2 folds.")
        rows = self._outside_testing()
        labels = self.arrow["label"].combine_chunks() if self.has_labels else None
        duplicates = self.info["duplicates"]
        parts = assign_rows(
            rows, self._groups(), duplicates, labels, [1] * count, seed, "Use fewer folds"
        )
        return [(rows[parts != part], rows[parts == part]) for part in range(count)]

    def refitted(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`xy()`'s matrix of every row, imputed and scaled anew from `rows` alone."""
        from featmill.transforms.columns import refit

        return refit(matrix, self.features, rows, self.info["fitted"], self.recipe["scale"])

    def reduced(self, path: PathLike, mean: Any, scale: Any, components: Any) -> Table:
        """Write the table with `((X - mean) / scale) @ components.T` as its features."""
        import numpy as np

        from featmill.transforms.columns import projected

        given = {"mean": mean, "scale": scale, "components": components}
        projection = {key: np.asarray(value, float).tolist() for key, value in given.items()}
        matrix = projected(self.xy()[0], projection)
        features = {f"pc_{number}": column for number, column in enumerate(matrix.T)}
        columns = {name: self.arrow[name] for name in ("id", "split", *self.fields)} | features
        if self.has_labels:
            columns["label"] = self.arrow["label"]
        fitted = self.info["fitted"]
        fitted = fitted | {"projections": [*fitted.get("projections", []), projection]}
        data = tablefile.encode(columns, self.info | {"features": list(features), "fitted": fitted})
        tablefile.check_replaceable(Path(path))
        tablefile.save(Path(path), data)
        return Table(path, data)

    def export(self, folder: PathLike, format: str = "txt", force: bool = False) -> list[Path]:
        """Write a file for each split that has rows, and return their paths."""
        from featmill.table.export import export

        return export(self, Path(folder).expanduser(), format, force)

    def featurize(self, paths: PathLike | Iterable[PathLike], featurizer: Any = None) -> np.ndarray:
        """Rows like `xy`'s for new files. Pass `featurizer` again if the recipe names one."""
        return self.featurize_named(paths, featurizer)[1]

    def featurize_named(
        self, paths: PathLike | Iterable[PathLike], featurizer: Any = None
    ) -> tuple[list[str], np.ndarray]:
        """`featurize`, with each row's name: its path, and `:row` where a file holds many."""
        from featmill.pipeline.new_files import featurize

        each = [paths] if isinstance(paths, str | os.PathLike) else paths
        return featurize(self.info, [os.fspath(path) for path in each], featurizer)

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'row')}, {counted(len(self.features), 'feature')}"
        return f"<featmill.Table {self.path.name}: {size}>"

    def _repr_html_(self) -> str:
        facts = {
            "dataset": self.info["about"]["title"],
            "rows": f"{len(self):,}. {self.split_summary()}",
            "features": f"{len(self.features):,}: {listed(self.features, 5)}",
            "fields": listed(self.fields, 12) or "none",
            "label": self.recipe["label"],
        }
        cells = '<tr><th>{}</th><td style="text-align:left">{}</td></tr>'
        body = "".join(cells.format(name, escape(fact)) for name, fact in facts.items())
        return f"<table><caption>{escape(self.path.name)}</caption>{body}</table>"

    @cached_property
    def _opened(self) -> tuple[Any, dict[str, Any]]:
        return tablefile.open_parquet(self._data, self.path)

    @cached_property
    def _parts(self) -> np.ndarray:
        return parts_of(self.arrow["split"].combine_chunks())

    def _outside_testing(self) -> np.ndarray:
        return (self._parts != SPLITS.index("testing")).nonzero()[0]

    def _groups(self) -> dict[str, pa.Array]:
        return {name: self.arrow[name].combine_chunks() for name in self.info["groups"]}
