"""librosa's own frame features, with its defaults: frames of 2,048 samples, 512 apart."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from featmill.errors import BadFile
from featmill.featurizers.pooling import Pooled
from featmill.settings import choice, option, several

if TYPE_CHECKING:
    import numpy as np

    from featmill.formats.recording import Recording

_WIDTHS = {"mfcc": 20, "chroma": 12, "centroid": 1, "rolloff": 1, "zcr": 1, "rms": 1}


def _names(value: Any) -> tuple[str, ...]:
    asked = several(choice(*_WIDTHS))(value)
    return tuple(name for name in _WIDTHS if name in asked)


@dataclass(frozen=True)
class LibrosaFeatures(Pooled):
    name = "librosa"
    libraries = ("numpy", "scipy", "numba", "librosa")
    holds_gil = True

    librosa: tuple[str, ...] = option((), _names, "NAMES", f"librosa's {', '.join(_WIDTHS)}.")

    def compute(self, items: Sequence[Recording]) -> list[bytes | BadFile]:
        import librosa.feature  # noqa: F401 (loads the BLAS that is then held to one thread)

        # A matrix product's sums depend on how many threads share it.
        with _blas().limit(limits=1), warnings.catch_warnings(action="ignore"):
            return super().compute(items)

    def __call__(self, recording: Recording) -> np.ndarray:
        import librosa
        import numpy as np
        from librosa import feature

        signal, rate = recording.signal(), recording.rate
        if not 1e-12 < np.abs(signal).max() < 1e12:
            signal = signal.astype(np.float64)  # float32 cannot hold its squares
        spectral = set(self.librosa) - {"zcr", "rms"}
        spectrum = np.abs(librosa.stft(signal)) if spectral else np.zeros(0)
        recipes = {
            "mfcc": lambda: feature.mfcc(S=librosa.power_to_db(_mel_bank(rate) @ spectrum**2)),
            "chroma": lambda: feature.chroma_stft(S=spectrum**2, sr=rate),
            "centroid": lambda: feature.spectral_centroid(S=spectrum, sr=rate),
            "rolloff": lambda: feature.spectral_rolloff(S=spectrum, sr=rate),
            "zcr": lambda: feature.zero_crossing_rate(signal),
            "rms": lambda: feature.rms(y=signal, dtype=signal.dtype),
        }
        frames = np.vstack([recipes[name]() for name in self.librosa]).T.astype("f", order="C")
        loudness = np.zeros(len(frames))
        if self.pool == "segments":
            loudness = 2 * np.log(recipes["rms"]()[0].astype(np.float64) + 1e-300)
        cepstra = _WIDTHS["mfcc"] if "mfcc" in self.librosa else 0
        return self.pooled(frames, np.array([0, len(frames)]), loudness, cepstra)

    def columns(self, layout: str) -> list[str]:
        return self.pooled_names(
            [
                (f"librosa_{name}", f"_{number}" if _WIDTHS[name] > 1 else "")
                for name in self.librosa
                for number in range(_WIDTHS[name])
            ]
        )


@lru_cache(maxsize=4)
def _mel_bank(rate: int) -> np.ndarray:
    """librosa would make it anew for each recording, which takes longer than using it."""
    import librosa

    return librosa.filters.mel(sr=rate, n_fft=2048)


@lru_cache(maxsize=1)
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
