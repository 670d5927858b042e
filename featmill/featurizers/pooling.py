"""How a recording's frames become one row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from featmill.blocks.step import Result
from featmill.errors import BadFile
from featmill.featurizers.base import Featurizer, named_columns
from featmill.formats.audio.decoder import Sampling
from featmill.options import choice, option, switch

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns
    from featmill.kernels.loader import Kernel

SEGMENTS = 8
STATISTICS = {
    "mean": [""],
    "mean-std": ["", "_std"],
    "weighted": [""],
    "segments": [f"_seg{number}" for number in range(SEGMENTS)],
    "none": [],
}


@dataclass(frozen=True)
class Pooled(Featurizer):
    """A featurizer of recordings that has numbers for each frame."""

    kind = "audio"

    pool: str = option(
        "mean",
        choice(*STATISTICS),
        "|".join(STATISTICS),
        "How frames become one row; none keeps them all. Default: mean; weighted for --embed.",
        varies=True,
    )
    deltas: bool = switch("Add each feature's slope over five frames.")

    @property
    def weighs(self) -> bool:
        """Whether its pooling looks at the frames' loudness."""
        return self.pool in ("weighted", "segments")

    def pooled(
        self, frames: np.ndarray, bounds: np.ndarray, loudness: np.ndarray, width: int, cepstra: int
    ) -> Sequence[Result]:
        """Each recording's block, from the first `width` columns of float32 `frames`.

        Recording `i` has the frames `bounds[i]:bounds[i + 1]`. `loudness` is each frame's log
        energy, and the first `cepstra` columns are cepstral coefficients. A row is float32
        (statistics, width), or holds the frames themselves.
        """
        import numpy as np

        orders = [(frames, cepstra)]
        if self.deltas:
            _kernel("slopes")(frames, bounds, slopes := np.empty_like(frames))
            orders.append((slopes, 0))
        if self.pool == "none":
            kept = [each[:, :width] for each, _ in orders]
            return self._whole(np.hstack(kept) if self.deltas else kept[0], bounds.tolist())
        rows = [self._pool(each, bounds, loudness, count)[:, :, :width] for each, count in orders]
        return list(np.concatenate(rows, axis=1, dtype=np.float32, casting="same_kind")[:, None])

    def pooled_columns(self, stems: Sequence[tuple[str, str]], rows: Any) -> Columns:
        """A stem is a feature and its number: `("mfcc", "_3")`. Further columns are left out."""
        if self.pool == "none":
            frames, orders = rows[self.name], 1 + self.deltas
            values = frames.values.reshape(len(frames.values), orders, -1)[:, :, : len(stems)]
            values = values.reshape(len(values), -1)
            return {
                self.name: replace(
                    frames, values=values if values.flags.c_contiguous else values.copy()
                )
            }
        names = [
            f"{feature}{order}{statistic}{number}"
            for order in (["", "_delta"] if self.deltas else [""])
            for statistic in STATISTICS[self.pool]
            for feature, number in stems
        ]
        return named_columns(names, rows[:, :, : len(stems)])

    def _whole(self, frames: np.ndarray, bounds: list[int]) -> Sequence[Result]:
        from featmill.blocks.rowtype import frames_row

        try:
            return [frames_row(self.name, frames[start:end]) for start, end in pairwise(bounds)]
        except BadFile as error:  # only a long recording is too large, and that comes alone
            return [error]

    def _pool(
        self, frames: np.ndarray, bounds: np.ndarray, loudness: np.ndarray, cepstra: int
    ) -> np.ndarray:
        import numpy as np

        rows = np.zeros((len(bounds) - 1, len(STATISTICS[self.pool]), frames.shape[1]))
        if self.weighs:
            centred = cepstra if self.pool == "segments" else 0
            _kernel("segments")(frames, bounds, loudness.astype(np.float64), centred, rows)
        else:
            _kernel("moments")(frames, bounds, rows)
        return rows


@dataclass(frozen=True)
class Resampled(Pooled, Sampling):
    """One that works at the build's sample rate."""

    def at_rate(self, rate: int) -> Resampled:
        return replace(self, sample_rate=rate)


@cache
def _kernel(name: str) -> Kernel:
    from featmill.kernels.loader import Kernel

    return Kernel("featmill.featurizers.pooling_kernel", name)
