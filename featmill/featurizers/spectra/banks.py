"""Filters, as the libraries that define them make them.

They are kept with the kernels, because those libraries are slow to import.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from featmill import apart
from featmill.codebase import code_digest
from featmill.errors import FeatmillError
from featmill.fingerprints import arithmetic, library_versions
from featmill.messages import say
from featmill.precomputed import stored

TUNINGS = np.linspace(-0.5, 0.5, 101)[:-1]  # all that librosa estimates, in semitones


def mel(rate: int, fft_size: int, bands: int) -> np.ndarray:
    return _kept("librosa", "_mel", rate, fft_size, bands).reshape(bands, -1)


def chroma(rate: int, fft_size: int) -> np.ndarray:
    """(tunings, 12, bins)."""
    return _kept("librosa", "_chroma", rate, fft_size).reshape(len(TUNINGS), 12, -1)


def speech(rate: int, fft_size: int, filters: int) -> tuple[np.ndarray, np.ndarray]:
    """python_speech_features' filters, and its lifter as a column."""
    table = _kept("python_speech_features", "_speech", rate, fft_size, filters).reshape(filters, -1)
    return table[:, :-1], table[:, -1:]


def hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1]


def cosines(size: int) -> np.ndarray:
    """The orthonormal DCT-II."""
    matrix = np.cos(np.outer(np.arange(size), np.arange(size) + 0.5) * np.pi / size)
    return matrix * np.sqrt(np.where(np.arange(size), 2, 1) / size)[:, None]


def _kept(library: str, maker: str, *settings: int) -> np.ndarray:
    def make() -> bytes:
        if library == "librosa":
            say(f"Taking {maker[1:]} filters from librosa, once for these settings.")
        try:
            return apart.call(__name__, maker, *settings)
        except apart.Failed as error:
            raise FeatmillError(f"{library} cannot make its filters: {error}.") from None

    key = [code_digest(__name__), library_versions(["numpy", library]), arithmetic()]
    return np.frombuffer(stored("filterbank", [maker, *settings], key, make), np.float32)


def _mel(rate: int, fft_size: int, bands: int) -> bytes:
    return _librosas().mel(sr=rate, n_fft=fft_size, n_mels=bands, dtype=np.float32).tobytes()


def _chroma(rate: int, fft_size: int) -> bytes:
    filters = _librosas()
    return np.array(
        [filters.chroma(sr=rate, n_fft=fft_size, tuning=t) for t in TUNINGS], "f"
    ).tobytes()


def _librosas() -> Any:
    """Its filters need none of the code that importing it would compile, and try to cache."""
    from unittest.mock import MagicMock

    sys.modules["numba"] = MagicMock()  # in a process of its own
    return import_module("librosa.filters")


def _speech(rate: int, fft_size: int, filters: int) -> bytes:
    from python_speech_features import get_filterbanks, lifter

    table = [get_filterbanks(filters, fft_size, rate), lifter(np.ones((1, filters))).T]
    return np.hstack(table).astype(np.float32).tobytes()
