"""A table in the making."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from featmill.arrow import Columns, Fields


@dataclass(frozen=True)
class Rows:
    ids: pa.Array
    fields: Fields  # the label's field among them, and `split` if the source has its own
    features: Columns
    content: np.ndarray  # integers, equal where the raw content is identical

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> Rows:
        """The rows at these ascending positions."""
        if len(rows) == len(self):
            return self
        from featmill.arrow import take

        return Rows(
            take(self.ids, rows),
            {name: take(column, rows) for name, column in self.fields.items()},
            {name: take(column, rows) for name, column in self.features.items()},
            self.content[rows],
        )
