"""The type of a block's rows."""

import json
import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from featmill import limits
from featmill.errors import BadFile
from featmill.messages import sized


class RowType(NamedTuple):
    """A row is an array of this shape, or a record: a user's keys, or a featurizer's frames.

    A field of two dimensions is (frames, bands), and rows of one table may differ in its length.
    """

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
        """Equal for rows that fit one table, whatever their precision, frames or fields' order."""
        return self.shape, frozenset((name, _free(shape)) for name, shape in self.fields.items())

    @property
    def has_frames(self) -> bool:
        return any(len(shape) == 2 for shape in self.fields.values())

    def as_json(self) -> list[Any]:
        return [np.lib.format.dtype_to_descr(self.dtype), self.shape]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "RowType":
        return cls(np.lib.format.descr_to_dtype(stored[0]), tuple(stored[1]))

    def layout(self) -> str:
        """As a table records it: `28x28`, or JSON of each field's size.

        That is null for one number, and `[bands]` for frames.
        """
        sizes = {
            name: shape[1:] or (shape[0] if shape else None) for name, shape in self.fields.items()
        }
        return json.dumps(sizes, separators=(",", ":")) if sizes else "x".join(map(str, self.shape))

    @classmethod
    def from_layout(cls, layout: str) -> "RowType":
        if not layout.startswith("{"):
            return cls(np.dtype("f8"), tuple(map(int, layout.split("x"))))
        fields = [
            (name, "f8", (1, *size) if isinstance(size, list) else (size,) if size else ())
            for name, size in json.loads(layout).items()
        ]
        return cls(np.dtype(fields), ())


def frames_row(name: str, frames: np.ndarray) -> np.ndarray:
    """A block of one row that holds float32 (frames, bands)."""
    return np.ndarray(1, _frames_type(name, frames.shape), np.ascontiguousarray(frames))


@lru_cache(maxsize=1024)
def _frames_type(name: str, shape: tuple[int, ...]) -> np.dtype:
    if (size := 4 * math.prod(shape)) > limits.ROW_BYTES:
        raise BadFile(
            f"its frames take {sized(size)}, and the limit for a row is {sized(limits.ROW_BYTES)}; "
            "--window cuts it up"
        )
    return np.dtype([(name, "f4", shape)])


def _free(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (0, shape[1]) if len(shape) == 2 else shape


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
