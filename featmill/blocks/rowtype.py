"""The type of a block's rows."""

import json
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np


class RowType(NamedTuple):
    """A row is an array of this shape, or a record with a field for each of a user's keys."""

    dtype: np.dtype
    shape: tuple[int, ...]

    @classmethod
    def of(cls, block: np.ndarray) -> "RowType":
        return cls(block.dtype, block.shape[1:])

    @property
    def size(self) -> int:
        """The bytes in a row."""
        return self.dtype.itemsize * math.prod(self.shape)

    @property
    def fields(self) -> dict[str, tuple[int, ...]]:
        """The shape of each of a record's fields."""
        return {name: self.dtype[name].shape for name in self.dtype.names or ()}

    @property
    def form(self) -> Hashable:
        """Equal for rows that fit one table, which their precision and order of fields do not."""
        return self.shape, frozenset(self.fields.items())

    def as_json(self) -> list[Any]:
        return [np.lib.format.dtype_to_descr(self.dtype), self.shape]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "RowType":
        return cls(np.lib.format.descr_to_dtype(stored[0]), tuple(stored[1]))

    def layout(self) -> str:
        """As a table records it: `28x28`, or JSON of each field's size, null for one number."""
        sizes = {name: shape[0] if shape else None for name, shape in self.fields.items()}
        return json.dumps(sizes, separators=(",", ":")) if sizes else "x".join(map(str, self.shape))

    @classmethod
    def from_layout(cls, layout: str) -> "RowType":
        if not layout.startswith("{"):
            return cls(np.dtype("f8"), tuple(map(int, layout.split("x"))))
        sizes = json.loads(layout).items()
        return cls(np.dtype([(name, "f8", (size,) if size else ()) for name, size in sizes]), ())


def common_type(types: Sequence[RowType]) -> RowType:
    """One that holds rows of all these types, which have one form. Unlike orders are sorted."""
    first = types[0]
    if not first.fields:
        return RowType(np.result_type(*(each.dtype for each in types)), first.shape)
    in_one_order = len({each.dtype.names for each in types}) == 1
    fields = [
        (name, np.result_type(*(each.dtype[name].base for each in types)), shape)
        for name, shape in (first.fields.items() if in_one_order else sorted(first.fields.items()))
    ]
    return RowType(np.dtype(fields), first.shape)
