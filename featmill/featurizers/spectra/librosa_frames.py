"""librosa's frame features of one signal, from one spectrogram.

librosa makes its filterbanks anew for each call, so they are kept here. They are applied without
BLAS, whose sums depend on how many threads share them.
"""

import warnings
from functools import lru_cache

import numpy as np
from librosa import estimate_tuning, filters, power_to_db, stft
from librosa.feature import mfcc, rms, spectral_centroid, spectral_rolloff, zero_crossing_rate
from librosa.util import normalize
from scipy.sparse import csr_array

_FFT_SIZE = 2048
_WINDOW = filters.get_window("hann", _FFT_SIZE)
_PITCH_HERTZ = 4200  # librosa looks for pitches up to 4,000 Hz, and at their neighbours

# Short and silent recordings are ordinary here, and their features are well defined.
warnings.filterwarnings("ignore", r"n_fft=2048 is too large|Trying to estimate tuning from empty")


class Frames:
    """Each method gives (numbers, frames)."""

    def __init__(self, signal: np.ndarray, rate: int) -> None:
        fits = 1e-12 < np.abs(signal).max() < 1e12  # whether float32 can hold its squares
        self._signal = signal if fits else signal.astype(np.float64)
        self._rate = rate
        self._magnitudes: np.ndarray | None = None

    def mfcc(self) -> np.ndarray:
        return mfcc(S=power_to_db(_mel_bank(self._rate) @ self._power))

    def chroma(self) -> np.ndarray:
        power = self._power
        bank = _chroma_bank(self._rate, _tuning(power, self._rate))
        return normalize(np.einsum("cf,ft->ct", bank, power))

    def centroid(self) -> np.ndarray:
        return spectral_centroid(S=self._spectrum, sr=self._rate)

    def rolloff(self) -> np.ndarray:
        return spectral_rolloff(S=self._spectrum, sr=self._rate)

    def zcr(self) -> np.ndarray:
        return zero_crossing_rate(self._signal)

    def rms(self) -> np.ndarray:
        return rms(y=self._signal, dtype=self._signal.dtype)

    @property
    def _spectrum(self) -> np.ndarray:
        if self._magnitudes is None:  # cached_property would hold one lock for all threads
            self._magnitudes = np.abs(stft(self._signal, n_fft=_FFT_SIZE, window=_WINDOW))
        return self._magnitudes

    @property
    def _power(self) -> np.ndarray:
        return self._spectrum**2


def _tuning(power: np.ndarray, rate: int) -> float:
    """librosa's estimate, from only the bins that it looks at, as if the rate were lower."""
    fewer = 1
    while rate / (4 * fewer) > _PITCH_HERTZ:
        fewer *= 2
    peaks = power.max(axis=0)
    low = power[: _FFT_SIZE // 2 // fewer + 1]
    return estimate_tuning(S=low, sr=rate / fewer, n_fft=None, ref=lambda _, axis: peaks)


@lru_cache(maxsize=4)
def _mel_bank(rate: int) -> csr_array:
    return csr_array(filters.mel(sr=rate, n_fft=_FFT_SIZE))


@lru_cache(maxsize=128)  # a tuning is one of 100 values
def _chroma_bank(rate: int, tuning: float) -> np.ndarray:
    return filters.chroma(sr=rate, n_fft=_FFT_SIZE, tuning=tuning)
