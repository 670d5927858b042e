"""What MFCCs and log-mel bands share: frames of 25 ms, 10 ms apart, through one kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from featmill.blocks.step import Result
from featmill.featurizers.pooling import Resampled

if TYPE_CHECKING:
    from featmill.featurizers.spectra.engine import Engine
    from featmill.formats.audio.signals import Signal

FRAME_SECONDS, STEP_SECONDS = 0.025, 0.01


@dataclass(frozen=True)
class Framed(Resampled):
    def framing(self) -> tuple[int, int, int]:
        """The sample rate, and a frame and a step in samples."""
        rate = self.sample_rate
        assert rate
        return rate, int(FRAME_SECONDS * rate + 0.5), int(STEP_SECONDS * rate + 0.5)

    def fitting_fft(self) -> int:
        """The first power of two that holds a frame."""
        return max(1 << (self.framing()[1] - 1).bit_length(), 16)

    def engine(self) -> Engine:
        raise NotImplementedError

    def compute(self, items: Sequence[Signal]) -> list[Result]:
        engine = self.engine()
        results: dict[int, Result] = {}
        for positions, (frames, levels), bounds in engine.frames(items, results.__setitem__):
            rows = self.pooled(frames, bounds, levels, engine.bands, engine.cepstra)
            results.update(zip(positions, rows, strict=True))
        return [results[position] for position in range(len(items))]
