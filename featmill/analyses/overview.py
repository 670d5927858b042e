"""A table opened to be described, a few rows at a time. Each band of its frames is one feature."""

from functools import cached_property
from typing import Any

import numpy as np

from featmill.analyses.subject import Subject
from featmill.frames import Frames, end_to_end, with_means
from featmill.transforms.moments import Moments, moments_of


class Overview(Subject):
    @cached_property
    def features(self) -> list[str]:
        return [
            each
            for name, shape in self.table.file.shapes.items()
            for each in ([f"{name}_{band}" for band in range(shape[1])] if shape else [name])
        ]

    @cached_property
    def framed(self) -> list[str]:
        return [name for name, shape in self.table.file.shapes.items() if shape]

    def some(self, rows: np.ndarray) -> np.ndarray:
        """Frames give their means over time."""
        if not self.framed:
            return super().some(rows)
        rising, places = np.unique(rows, return_inverse=True)
        chunks = self.table.file.chunks(self.table.features, rising)
        return np.vstack(list(map(with_means, chunks)), dtype=np.float64)[places]

    @cached_property
    def moments(self) -> Moments:
        """Of each feature, over every row or every frame."""
        file, found = self.table.file, {}
        if plain := [name for name in file.shapes if name not in self.framed]:
            found = dict(
                zip(plain, np.array(moments_of(file.chunks(plain))).T[:, None], strict=True)
            )
        for name in self.framed:
            bands = (column.values.T for (column,) in file.chunks([name]))
            found[name] = np.array(moments_of(bands)).T
        return Moments(*np.concatenate([found[name] for name in file.shapes]).T)

    def values(self, column: int) -> np.ndarray:
        """One feature, for a histogram. A band's values are those of some rows' frames."""
        if (name := self.features[column]) in self.table.file.shapes:
            return self.table.column(name).astype(np.float64)
        name, _, band = name.rpartition("_")
        return self._sampled[name].values[:, int(band)].astype(np.float64)

    def frames_at(self, name: str, rows: np.ndarray) -> Any:
        """At these rising positions."""
        return end_to_end([column for (column,) in self.table.file.chunks([name], rows)])

    @cached_property
    def _sampled(self) -> dict[str, Frames]:
        rows = np.arange(0, len(self.table), self.table.file.size // (32 << 20) + 1)
        return {name: self.frames_at(name, rows) for name in self.framed}
