"""A table's features, which are never all in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featmill.arrow import Columns, take

_CELLS_AT_ONCE = 1 << 21
_LEAST_ROWS = 64


@dataclass(frozen=True)
class Features:
    held: Columns  # the dataset's own columns, which alone can have gaps or text
    computed: Callable[[np.ndarray], Columns]  # reads the featurizers' columns of some rows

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
        size = max(_CELLS_AT_ONCE // len(self.names), _LEAST_ROWS)
        return (self.at(rows[start : start + size]) for start in range(0, len(rows), size))
