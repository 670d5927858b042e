"""Mel-frequency cepstral coefficients, as python_speech_features defines them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from featmill import limits
from featmill.errors import BadFile, UsageError
from featmill.featurizers.base import fingerprint_of, head_of
from featmill.featurizers.pooling import Pooled
from featmill.options import option, several, whole

if TYPE_CHECKING:
    from featmill.formats.audio.recording import Recording

FRAME_SECONDS, STEP_SECONDS = 0.025, 0.01


@dataclass(frozen=True)
class Mfcc(Pooled):
    """Every coefficient is computed and cached. The count only selects columns."""

    name = "mfcc"
    libraries = ("numpy", "numba", "llvmlite", "python_speech_features")

    mfcc: tuple[int, ...] = option(
        (), several(whole(1)), "N[,N]", "How many MFCCs; several make a table each. Default: 40."
    )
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
        object.__setattr__(self, "mfcc", self.mfcc or (min(40, self.filters),))
        if (most := max(self.mfcc)) > self.filters:
            raise UsageError(
                f"--mfcc {most} is more than the {self.filters} filters that they are made from. "
                f"Ask for at most {self.filters}, or add --filters {most}."
            )

    def samples(self, seconds: float) -> int:
        return int(seconds * self.sample_rate + 0.5)

    def compute(self, items: Sequence[Recording]) -> list[bytes | BadFile]:
        from featmill.featurizers.spectra.cepstra import cepstra_of

        step, frame = self.samples(STEP_SECONDS), self.samples(FRAME_SECONDS)
        engine = cepstra_of(self.sample_rate, frame, step, self.filters, self.fft_size)
        blocks: dict[int, bytes | BadFile] = {}
        for positions, frames, bounds in engine.frames(items, blocks.__setitem__):
            rows = self.pooled(frames, bounds, frames[:, 0], self.filters)[:, :, : self.filters]
            head, data, size = head_of(rows), rows.tobytes(), rows[0].nbytes
            for row, position in enumerate(positions):
                blocks[position] = head + data[row * size : (row + 1) * size]
        return [blocks[position] for position in range(len(items))]

    def columns(self, layout: str) -> list[str]:
        return self._names(self.filters)

    def shown(self, layout: str) -> list[str]:
        return self._names(self.mfcc[0])

    def fingerprint(self) -> str:
        return fingerprint_of(replace(self, mfcc=()))

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"mfcc": self.mfcc[0]}

    def tag(self) -> str:
        return f"mfcc{self.mfcc[0]}"

    def _names(self, count: int) -> list[str]:
        return self.pooled_names([("mfcc", f"_{number}") for number in range(count)])
