"""The fastest scripts that we know for any folder of recordings or pictures. None caches or checks.

python -m benchmarks.folder_peers NAME FOLDER OUT [RATE]
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

RECORDINGS, PICTURES = (".wav", ".ogg", ".flac", ".mp3"), (".jpg", ".jpeg", ".png")
Row = Callable[[str], Any]


def files_in(folder: str | Path, suffixes: tuple[str, ...] = RECORDINGS + PICTURES) -> list[str]:
    found = (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names)
    return sorted(path for path in found if path.lower().endswith(suffixes))


def _samples(path: str, rate: int) -> np.ndarray:
    import soundfile

    samples, own_rate = soundfile.read(path, dtype="float32")
    if samples.ndim == 2:
        samples = samples.mean(axis=1)
    if own_rate != rate:
        import soxr

        samples = soxr.resample(samples, own_rate, rate)
    return samples


def _dsp() -> Any:
    """auvux-dsp's C++ kernels, each call on the thread that makes it."""
    from auvux import dsp

    dsp.set_num_threads(1)
    return dsp


def mfcc_native(rate: int) -> Row:
    frame, size = rate // 40, 1 << (rate // 40).bit_length()
    shape = {"n_fft": size, "win_length": frame, "hop_length": rate // 100, "center": False}
    transform = _dsp().MFCC(sr=rate, n_mels=40, n_mfcc=40, **shape)
    return lambda path: transform(_samples(path, rate)).mean(axis=1)


def spectral_native(rate: int) -> Row:
    """It does less than we do: no roll-off, no zero crossings, and no estimate of the tuning."""
    dsp = _dsp()
    transforms = [kind(sr=rate) for kind in (dsp.MFCC, dsp.Chroma, dsp.SpectralMoments, dsp.RMS)]

    def row(path: str) -> np.ndarray:
        samples = _samples(path, rate)
        return np.hstack([np.atleast_2d(each(samples)).mean(-1).ravel() for each in transforms])

    return row


def pictures(side: int) -> Row:
    from PIL import Image

    return lambda path: np.asarray(Image.open(path).convert("RGB").resize((side, side)))


def decoding(_: int) -> Row:
    """Nothing else: the floor for a compressed corpus."""

    def size(path: str) -> int:
        if path.lower().endswith(PICTURES):
            from PIL import Image

            (picture := Image.open(path)).load()
            return picture.width
        import soundfile

        return len(soundfile.read(path, dtype="float32")[0])

    return size


if __name__ == "__main__":
    name, folder, out, setting = sys.argv[1:]
    row, paths = globals()[name.replace("-", "_")](int(setting)), files_in(folder)
    eights = [paths[start : start + 8] for start in range(0, len(paths), 8)]
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        rows = threads.map(lambda some: list(map(row, some)), eights)
        np.save(out, [each for some in rows for each in some])
