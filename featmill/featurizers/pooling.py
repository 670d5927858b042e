"""How a recording's frames become one row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from featmill.featurizers.base import Featurizer
from featmill.formats.audio.decoder import Sampling
from featmill.options import choice, option, switch

if TYPE_CHECKING:
    import numpy as np

    from featmill.kernels.loader import Kernel

SEGMENTS = 8
_STATISTICS = {
    "mean": [""],
    "mean-std": ["", "_std"],
    "segments": [f"_seg{number}" for number in range(SEGMENTS)],
}


@dataclass(frozen=True)
class Pooled(Featurizer, Sampling):
    """A featurizer of recordings that has numbers for each frame."""

    kind = "audio"

    pool: str = option(
        "mean",
        choice(*_STATISTICS),
        "|".join(_STATISTICS),
        "How frames become one row.",
        varies=True,
    )
    deltas: bool = switch("Add each feature's slope over five frames.")

    def pooled(
        self, frames: np.ndarray, bounds: np.ndarray, loudness: np.ndarray, cepstra: int
    ) -> np.ndarray:
        """float32 (recordings, statistics, columns), from float32 (frames, columns).

        Recording `i` has the frames `bounds[i]:bounds[i + 1]`. `loudness` is each frame's log
        energy, and the first `cepstra` columns are cepstral coefficients.
        """
        import numpy as np

        if self.deltas:
            slopes = np.empty_like(frames)
            _kernel("slopes")(frames, bounds, slopes)
            parts = [self._pool(frames, bounds, loudness, cepstra)]
            parts.append(self._pool(slopes, bounds, loudness, 0))
            return np.concatenate(parts, axis=1)
        return self._pool(frames, bounds, loudness, cepstra)

    def pooled_names(self, stems: Sequence[tuple[str, str]]) -> list[str]:
        """Names for a flattened row. A stem is a feature and its number: `("mfcc", "_3")`."""
        return [
            f"{feature}{order}{statistic}{number}"
            for order in (["", "_delta"] if self.deltas else [""])
            for statistic in _STATISTICS[self.pool]
            for feature, number in stems
        ]

    def _pool(
        self, frames: np.ndarray, bounds: np.ndarray, loudness: np.ndarray, cepstra: int
    ) -> np.ndarray:
        import numpy as np

        rows = np.zeros((len(bounds) - 1, len(_STATISTICS[self.pool]), frames.shape[1]))
        if self.pool == "segments":
            _kernel("segments")(frames, bounds, loudness.astype(np.float64), cepstra, rows)
        else:
            _kernel("moments")(frames, bounds, rows)
        return rows.astype(np.float32)


@cache
def _kernel(name: str) -> Kernel:
    from featmill.kernels.loader import Kernel

    return Kernel("featmill.featurizers.pooling_kernel", name)
