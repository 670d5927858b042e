"""A feature column whose cells are spectrograms: (frames, bands), with any number of frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from featmill.arrow import from_numpy, to_numpy

EQUAL_LENGTHS = "Build the table with --duration, which makes lengths equal, or with --pool mean."

# Each feature's cell: () for a number, or (frames, bands), where 0 frames stands for any number.
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Frames:
    values: np.ndarray  # float32 (all the rows' frames, bands)
    bounds: np.ndarray  # row `i` is `values[bounds[i]:bounds[i + 1]]`

    @classmethod
    def of(cls, rows: Sequence[np.ndarray]) -> "Frames":
        bounds = np.cumsum([0, *map(len, rows)])
        return cls(np.concatenate(rows, dtype=np.float32, casting="same_kind"), bounds)

    @classmethod
    def from_arrow(cls, column: pa.ChunkedArray) -> "Frames":
        cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        values = to_numpy(cells.values.values).reshape(len(cells.values), -1)
        return cls(values, to_numpy(cells.offsets))

    def to_arrow(self) -> pa.Array:
        """Nothing in it can be null, which spares Parquet a level for each number."""
        frame = pa.list_(pa.field("element", pa.float32(), False), self.bands)
        frames = pa.FixedSizeListArray.from_arrays(from_numpy(self.values.ravel()), type=frame)
        offsets, cell = from_numpy(self.bounds.astype(np.int32)), pa.field("element", frame, False)
        return pa.ListArray.from_arrays(offsets, frames, pa.list_(cell))

    @property
    def bands(self) -> int:
        return self.values.shape[1]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.values[start:end] for start, end in pairwise(self.bounds.tolist()))

    def __getitem__(self, rows: Any) -> "Frames":
        """The rows at some positions, of which there is at least one."""
        spans = zip(self.bounds[:-1][rows].tolist(), self.bounds[1:][rows].tolist(), strict=True)
        return Frames.of([self.values[start:end] for start, end in spans])

    def stacked(self) -> np.ndarray:
        """(rows, frames, bands), if the rows have one length."""
        return self.values.reshape(len(self), -1, self.bands)

    def means(self) -> np.ndarray:
        """Over time: (rows, bands)."""
        return np.array([row.mean(axis=0, dtype=np.float64) for row in self])


def differ_in_length(shapes: Shapes) -> bool:
    return any(shape and not shape[0] for shape in shapes.values())


def end_to_end(pieces: Sequence[Any]) -> Any:
    """One column, from its successive pieces."""
    if isinstance(pieces[0], Frames):
        return Frames.of([row for piece in pieces for row in piece])
    return np.concatenate(pieces)


def side_by_side(columns: Sequence[Any], dtype: Any = np.float64) -> np.ndarray:
    """(rows, numbers), from columns of numbers and of frames of one length, frame after frame.

    Without a `dtype`, it is in whichever type and order take least work.
    """
    if not any(isinstance(column, Frames) for column in columns):
        return np.asarray(np.array(columns).T, dtype, order=None if dtype is None else "C")
    blocks = [(c.values if isinstance(c, Frames) else c).reshape(len(c), -1) for c in columns]
    return np.concatenate(blocks, axis=1, dtype=dtype, casting="same_kind")


def with_means(columns: Sequence[Any]) -> np.ndarray:
    """(rows, numbers), where a column of frames gives each band's mean over time."""
    return np.column_stack([c.means() if isinstance(c, Frames) else c for c in columns])


def taken_apart(matrix: np.ndarray, shapes: Shapes) -> dict[str, Any]:
    """A copy of the columns that lie side by side in it."""
    columns: dict[str, Any] = {}
    flat, start = matrix.reshape(len(matrix), -1), 0
    if not any(shapes.values()):
        return dict(zip(shapes, flat.T.copy(), strict=True))
    for name, shape in shapes.items():
        block = flat[:, start : (start := start + math.prod(shape))]
        columns[name] = Frames.of(list(block.reshape(-1, *shape))) if shape else block[:, 0].copy()
    return columns


def spans_of(sizes: np.ndarray, most: int) -> Iterator[slice]:
    """Successive rows whose sizes add up to at most `most`, or one row that is larger."""
    ends, start = np.cumsum(sizes), 0
    while start < len(sizes):
        stop = max(int(ends.searchsorted(ends[start] - sizes[start] + most, "right")), start + 1)
        yield slice(start, stop)
        start = stop
