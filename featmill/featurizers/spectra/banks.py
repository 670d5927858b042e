"""The engines of MFCCs and of log-mel bands, with the filters of the libraries that define them.

The filters are kept with the kernels, because those libraries are slow to import.
"""

import warnings
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from featmill.codebase import code_digest
from featmill.featurizers.spectra.engine import Engine
from featmill.fingerprints import library_versions
from featmill.precomputed import stored


@lru_cache(maxsize=8)
def for_cepstra(rate: int, frame: int, step: int, filters: int, fft_size: int) -> Engine:
    def bank_and_lifter() -> np.ndarray:
        from python_speech_features import get_filterbanks, lifter

        return np.hstack(
            [get_filterbanks(filters, fft_size, rate), lifter(np.ones((1, filters))).T]
        )

    table = _kept("python_speech_features", rate, filters, fft_size, bank_and_lifter)
    angles = np.outer(np.arange(filters), np.arange(filters) + 0.5) * np.pi / filters
    cosines = np.cos(angles) * np.sqrt(2 / filters) * table[:, -1:]  # the DCT-II, liftered
    return Engine(frame, step, fft_size, table[:, :-1], cosines=cosines)


@lru_cache(maxsize=8)
def for_decibels(rate: int, frame: int, step: int, bands: int, fft_size: int) -> Engine:
    def bank() -> np.ndarray:
        from librosa.filters import mel

        with warnings.catch_warnings():  # a band between two bins is empty, as it is for librosa
            warnings.filterwarnings("ignore", "Empty filters")
            return mel(sr=rate, n_fft=fft_size, n_mels=bands)

    hann = np.hanning(frame + 1)[:-1]
    return Engine(frame, step, fft_size, _kept("librosa", rate, bands, fft_size, bank), hann)


def _kept(
    library: str, rate: int, filters: int, fft_size: int, make: Callable[[], np.ndarray]
) -> np.ndarray:
    key = [code_digest(__name__), library_versions(["numpy", library])]
    name = [library, rate, filters, fft_size]
    data = stored("filterbank", name, key, lambda: make().astype(np.float32).tobytes())
    return np.frombuffer(data, np.float32).reshape(filters, -1)
