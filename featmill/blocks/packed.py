"""Many files' blocks in one piece, as workers send them and as the cache holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featmill.blocks.rowtype import RowType

Buffer = bytes | memoryview | np.ndarray  # of uint8


@dataclass(frozen=True)
class Blocks:
    """A block is one array, or if its rows differ in length, an array for each of them."""

    types: list[RowType]  # each one once
    typed: np.ndarray  # each array's place in `types`
    counts: np.ndarray  # each array's rows
    arrays: np.ndarray  # how many each block has
    data: Buffer  # the arrays, end to end

    @classmethod
    def of(cls, blocks: Sequence[np.ndarray | list[np.ndarray]]) -> "Blocks":
        arrays: Any = blocks
        sizes = np.ones(len(blocks), np.int64)
        if list in map(type, blocks):
            lists = [block if isinstance(block, list) else [block] for block in blocks]
            arrays, sizes[:] = [a for each in lists for a in each], list(map(len, lists))
        places: dict[tuple[Any, ...], int] = {}
        typed = [places.setdefault((a.dtype, a.shape[1:]), len(places)) for a in arrays]
        pieces: Any = list(map(np.ascontiguousarray, arrays))
        data = np.frombuffer(pieces[0], np.uint8) if len(pieces) == 1 else b"".join(pieces)
        counts = np.array(list(map(len, arrays)), np.int64)
        types = [RowType(*each) for each in places]
        return cls(types, np.array(typed, np.int64), counts, sizes, data)

    @classmethod
    def joined(cls, several: Sequence["Blocks"]) -> "Blocks":
        places: dict[RowType, int] = {}
        typed = np.concatenate([each.typed_among(places) for each in several])
        counts = np.concatenate([each.counts for each in several])
        arrays = np.concatenate([each.arrays for each in several])
        data = b"".join([each.data for each in several]) if several[1:] else several[0].data
        return cls(list(places), typed, counts, arrays, data)

    def __len__(self) -> int:
        return len(self.arrays)

    def __iter__(self) -> Iterator[np.ndarray]:
        """The arrays."""
        for number, count, start in zip(self.typed, self.counts, self.bounds(), strict=False):
            dtype, shape = self.types[number]
            yield np.ndarray((count, *shape), dtype, self.data, start)

    def bounds(self) -> np.ndarray:
        """Where each array starts in `data`, and where the last one ends."""
        sizes = np.array([each.size for each in self.types], np.int64)[self.typed] * self.counts
        return np.concatenate([[0], np.cumsum(sizes)])

    def typed_among(self, places: dict[RowType, int]) -> np.ndarray:
        """`typed`, as places in a longer list of types, which this adds to."""
        numbers = [places.setdefault(each, len(places)) for each in self.types]
        return np.array(numbers, np.int64)[self.typed]

    def take(self, places: np.ndarray) -> "Blocks":
        """The blocks at these ascending positions."""
        if len(places) == len(self):
            return self
        own = np.flatnonzero(np.bincount(places, minlength=len(self)).repeat(self.arrays))
        bounds, whole = self.bounds(), memoryview(self.data)
        data = b"".join([whole[a:b] for a, b in runs(bounds[own], bounds[own + 1])])
        return Blocks(self.types, self.typed[own], self.counts[own], self.arrays[places], data)


def runs(starts: np.ndarray, ends: np.ndarray) -> Iterator[tuple[int, int]]:
    """These spans, with each that starts where the one before it ends joined to that one."""
    first, last = np.ones((2, len(starts)), bool)
    first[1:] = last[:-1] = starts[1:] != ends[:-1]
    return zip(starts[first].tolist(), ends[last].tolist(), strict=True)
