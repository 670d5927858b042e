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
        bank = _chroma_bank(self._rate, estimate_tuning(S=power, sr=self._rate))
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
            self._magnitudes = np.abs(stft(self._signal, n_fft=_FFT_SIZE))
        return self._magnitudes

    @property
    def _power(self) -> np.ndarray:
        return self._spectrum**2


@lru_cache(maxsize=4)
def _mel_bank(rate: int) -> csr_array:
    return csr_array(filters.mel(sr=rate, n_fft=_FFT_SIZE))


@lru_cache(maxsize=128)  # a tuning is one of 100 values
def _chroma_bank(rate: int, tuning: float) -> np.ndarray:
    return filters.chroma(sr=rate, n_fft=_FFT_SIZE, tuning=tuning)
