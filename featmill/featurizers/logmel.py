"""Log-mel bands in decibels, as librosa defines them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featmill import limits
from featmill.featurizers.framed import Framed
from featmill.options import option, whole

if TYPE_CHECKING:
    from featmill.arrow import Columns
    from featmill.featurizers.spectra.engine import Engine


@dataclass(frozen=True)
class LogMel(Framed):
    name = "logmel"
    libraries = ("numpy", "numba", "llvmlite", "librosa")

    logmel: int = option(0, whole(1, limits.FILTERS), "N", "So many log-mel bands, in decibels.")

    def engine(self) -> Engine:
        import numpy as np

        from featmill.featurizers.spectra import banks, engine, framing

        (rate, frame, step), size = self.framing(), self.fitting_fft()
        bank = np.vstack([np.ones(size // 2 + 1), banks.mel(rate, size, self.logmel)])
        return engine.MelEngine(framing.Framing(frame, step, size, banks.hann(frame)), bank, None)

    def columns(self, rows: Any) -> Columns:
        return self.pooled_columns([("logmel", f"_{band}") for band in range(self.logmel)], rows)
