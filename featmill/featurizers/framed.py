"""What MFCCs, log-mel bands and librosa's features share: frames, through kernels of one FFT."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from featmill.blocks.step import Result
from featmill.errors import BadFile
from featmill.featurizers.pooling import Resampled

if TYPE_CHECKING:
    from featmill.featurizers.spectra.engine import Engine
    from featmill.formats.audio.signals import Signal

FRAME_SECONDS, STEP_SECONDS = 0.025, 0.01
_making = threading.Lock()  # the first use of an engine may wait for its filters


@dataclass(frozen=True)
class Framed(Resampled):
    """A subclass makes its engine."""

    def framing(self) -> tuple[int, int, int]:
        """The sample rate, and a frame of 25 ms and a step of 10 in samples."""
        rate = self.sample_rate
        assert rate
        return rate, int(FRAME_SECONDS * rate + 0.5), int(STEP_SECONDS * rate + 0.5)

    def fitting_fft(self) -> int:
        """The first power of two that holds a frame."""
        return max(1 << (self.framing()[1] - 1).bit_length(), 16)

    def engine(self) -> Engine:
        raise NotImplementedError

    def compute(self, items: Sequence[Signal]) -> list[Result]:
        with _making:
            engine = _engine_of(self)
        results: dict[int, Result] = {}
        for group in engine.framing.groups(items, results.__setitem__):
            try:
                frames, levels = engine.spectra(group)
                rows = self.pooled(frames, group.bounds, levels, engine.bands, engine.cepstra)
            except BadFile as error:  # a long recording, which comes alone
                rows = [error]
            results.update(zip(group.positions, rows, strict=True))
        return [results[position] for position in range(len(items))]


@lru_cache(maxsize=16)
def _engine_of(featurizer: Framed) -> Engine:
    return featurizer.engine()
