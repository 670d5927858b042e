"""Mel-frequency cepstral coefficients, as python_speech_features defines them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from featmill import limits
from featmill.blocks.step import Result
from featmill.errors import UsageError
from featmill.featurizers.base import named_columns
from featmill.featurizers.pooling import Pooled
from featmill.options import option, whole

if TYPE_CHECKING:
    import numpy as np

    from featmill.arrow import Columns
    from featmill.formats.audio.recording import Recording

FRAME_SECONDS, STEP_SECONDS = 0.025, 0.01


@dataclass(frozen=True)
class Mfcc(Pooled):
    """Every coefficient is computed and cached. The count only selects columns."""

    name = "mfcc"
    libraries = ("numpy", "numba", "llvmlite", "python_speech_features")

    mfcc: int = option(0, whole(1), "N", "How many MFCCs. Default: 40.", varies=True)
    filters: int = option(40, whole(1, limits.FILTERS), "N", "Mel filters. Default: 40.")
    fft_size: int = option(
        0,
        whole(16, limits.FFT_SIZE),
        "N",
        "FFT size. Default: the first power of two that holds a frame.",
    )

    def __post_init__(self) -> None:
        fitting = max(1 << (self.samples(FRAME_SECONDS) - 1).bit_length(), 16)
        object.__setattr__(self, "fft_size", self.fft_size or fitting)
        object.__setattr__(self, "mfcc", self.mfcc or min(40, self.filters))
        if self.mfcc > self.filters:
            raise UsageError(
                f"--mfcc {self.mfcc} is more than the {self.filters} filters that make them. "
                f"Ask for at most {self.filters}, or add --filters {self.mfcc}."
            )

    def samples(self, seconds: float) -> int:
        return int(seconds * self.sample_rate + 0.5)

    def compute(self, items: Sequence[Recording]) -> list[Result]:
        from featmill.featurizers.spectra.cepstra import cepstra_of

        step, frame = self.samples(STEP_SECONDS), self.samples(FRAME_SECONDS)
        engine = cepstra_of(self.sample_rate, frame, step, self.filters, self.fft_size)
        results: dict[int, Result] = {}
        for positions, frames, bounds in engine.frames(items, results.__setitem__):
            rows = self.pooled(frames, bounds, frames[:, 0], self.filters)
            results.update(zip(positions, rows[:, None, :, : self.filters].copy(), strict=True))
        return [results[position] for position in range(len(items))]

    def columns(self, rows: np.ndarray) -> Columns:
        names = self.pooled_names([("mfcc", f"_{number}") for number in range(self.mfcc)])
        return named_columns(names, rows[:, :, : self.mfcc])

    def fingerprint(self) -> str | None:
        return Pooled.fingerprint(replace(self, mfcc=0))
