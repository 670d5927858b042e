"""Mel-frequency cepstral coefficients, as python_speech_features defines them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from featmill import limits
from featmill.errors import UsageError
from featmill.featurizers.framed import Framed
from featmill.options import option, whole

if TYPE_CHECKING:
    from featmill.arrow import Columns
    from featmill.featurizers.spectra.engine import Engine


@dataclass(frozen=True)
class Mfcc(Framed):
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
        if self.sample_rate and not self.fft_size:
            object.__setattr__(self, "fft_size", self.fitting_fft())
        object.__setattr__(self, "mfcc", self.mfcc or min(40, self.filters))
        if self.mfcc > self.filters:
            raise UsageError(
                f"--mfcc {self.mfcc} is more than the {self.filters} filters that make them. "
                f"Ask for at most {self.filters}, or add --filters {self.mfcc}."
            )

    def engine(self) -> Engine:
        import numpy as np

        from featmill.featurizers.spectra import banks, engine, framing

        rate, frame, step = self.framing()
        bank, lifter = banks.speech(rate, self.fft_size, self.filters)
        return engine.MelEngine(
            framing.Framing(frame, step, self.fft_size),
            np.vstack([np.ones(bank.shape[1]), bank]) / self.fft_size,
            banks.cosines(self.filters) * lifter,
        )

    def columns(self, rows: Any) -> Columns:
        return self.pooled_columns([("mfcc", f"_{number}") for number in range(self.mfcc)], rows)

    def fingerprint(self) -> str | None:
        return Framed.fingerprint(replace(self, mfcc=0))
