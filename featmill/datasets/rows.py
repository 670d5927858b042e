"""A table's rows, without the features that featurizers compute. A row is a part of a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from featmill.arrow import Columns, Fields, from_list, from_numpy, take
from featmill.datasets.catalog import Catalog
from featmill.errors import Problem
from featmill.parallel import by_column
from featmill.splits.units import duplicate_sets


@dataclass(frozen=True)
class Rows:
    files: np.ndarray  # each row's file, as a position in the catalog
    parts: np.ndarray  # its position among that file's parts
    ids: pa.Array
    fields: Fields  # the label's field among them, and `split` if the source has its own
    content: np.ndarray  # integers, equal where the decoded content is identical
    keys: Callable[[], np.ndarray]  # integers that each row keeps when other rows come and go
    columns: Columns = field(default_factory=dict)  # features that need no featurizer

    # Whether they are windows or events. Then content is the file's, and a key the file's + part.
    is_cut: bool = False

    learnt: dict[str, Any] = field(default_factory=dict)  # what reading new files will need
    bad: list[Problem] = field(default_factory=list)  # rows that were left out as unreadable
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_files(cls, catalog: Catalog, content: np.ndarray, keys: np.ndarray) -> "Rows":
        """A row for each file."""
        files = np.arange(len(catalog))
        return cls(files, np.zeros_like(files), catalog.ids, catalog.fields, content, lambda: keys)

    @classmethod
    def of_parts(cls, catalog: Catalog, counts: Sequence[int] | np.ndarray, **facts: Any) -> "Rows":
        """`file:0`, `file:1` and so on, with their own `fields` and their files'."""
        import pyarrow.compute as pc

        files = np.repeat(np.arange(len(catalog)), counts)
        parts = np.arange(len(files)) - np.repeat(np.cumsum(counts) - counts, counts)
        names = catalog.ids[0] if len(catalog) == 1 else take(catalog.ids, files)
        numbers = from_numpy(parts).cast(pa.string())
        ids = pc.binary_join_element_wise(names, numbers, from_list([":"])[0])
        inherited = {name: take(column, files) for name, column in catalog.fields.items()}
        fields = facts.pop("fields", {}) | inherited
        facts.setdefault("keys", facts["content"].copy)
        return cls(files, parts, ids, fields, **facts)

    def __len__(self) -> int:
        return len(self.ids)

    def duplicates(self) -> list[list[int]]:
        """The sets of rows that are copies. A cut recording's first row stands for all of it."""
        if not self.is_cut:
            return duplicate_sets(self.content)
        firsts = np.flatnonzero(np.diff(self.files, prepend=-1))
        return [firsts[same].tolist() for same in duplicate_sets(self.content[firsts])]

    def named(self, rows: Any) -> list[str]:
        """The ids of the rows at these positions."""
        return take(self.ids, np.asarray(rows, np.int64)).to_pylist()

    def take(self, rows: np.ndarray) -> "Rows":
        """The rows at these ascending positions."""
        if len(rows) == len(self):
            return self
        keys, kept = self.keys, from_numpy(np.bincount(rows, minlength=len(self)) > 0)
        # Arrow's `filter` copies whole runs, unlike its `take`.
        ids, *fields = by_column(
            lambda column: column.filter(kept), [self.ids, *self.fields.values()], len(rows)
        )
        return replace(
            self,
            files=self.files[rows],
            parts=self.parts[rows],
            ids=ids,
            fields=dict(zip(self.fields, fields, strict=True)),
            content=self.content[rows],
            keys=lambda: keys()[rows],
            columns={name: take(column, rows) for name, column in self.columns.items()},
        )
