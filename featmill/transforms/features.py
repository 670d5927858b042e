"""A table's features, which are never all in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featmill.arrow import Columns, take
from featmill.frames import spans_of

_CELLS_AT_ONCE = 1 << 21
_LEAST_ROWS = 64


@dataclass(frozen=True)
class Features:
    held: Columns  # the dataset's own columns, which alone can have gaps or text
    computed: Callable[[np.ndarray], Columns]  # reads the featurizers' columns of some rows
    row_bytes: np.ndarray | None = None  # only if there are frames, which rows may differ in

    @cached_property
    def names(self) -> list[str]:
        return list(self.at(np.arange(1)))

    def at(self, rows: np.ndarray) -> Columns:
        """The features of the rows at these ascending positions."""
        span = slice(rows[0], rows[-1] + 1)
        if span.stop - span.start == len(rows):
            return {name: column[span] for name, column in self.held.items()} | self.computed(rows)
        return {name: take(each, rows) for name, each in self.held.items()} | self.computed(rows)

    def in_chunks(self, rows: np.ndarray) -> Iterator[Columns]:
        if self.row_bytes is not None:
            return (self.at(rows[s]) for s in spans_of(self.row_bytes[rows], 4 * _CELLS_AT_ONCE))
        size = max(_CELLS_AT_ONCE // len(self.names), _LEAST_ROWS)
        return (self.at(rows[start : start + size]) for start in range(0, len(rows), size))
