"""Signals in memory as a source: each becomes the bytes of a WAV file, and is read as any is."""

import math
import numbers
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from featmill.errors import UsageError
from featmill.sources.content import Content
from featmill.sources.reader import FolderReader
from featmill.sources.source import Files
from featmill.sources.stamps import NO_STAMP

_MOST_CHANNELS = 64


class WithSignals(Files):
    """Files, of which those named in `held` are in memory."""

    def __init__(self, names: Sequence[str], held: Mapping[str, bytes]) -> None:
        super().__init__(names)
        self.reader = _Reader(held)


class _Reader(FolderReader):
    def __init__(self, held: Mapping[str, bytes]) -> None:
        super().__init__("")
        self._held = held

    def read(self, path: str, most: int, whole: float = math.inf) -> tuple[Content, bytes]:
        return (
            (self._held[path], NO_STAMP) if path in self._held else super().read(path, most, whole)
        )


def is_signal(given: Any) -> bool:
    return (
        isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], numbers.Real)
    )


def as_wav(name: str, audio: Any, rate: Any) -> bytes:
    """Floats have full scale at 1, and integers at their type's. Channels are the shorter axis."""
    samples = np.asarray(audio.detach().cpu() if hasattr(audio, "detach") else audio)
    if samples.ndim == 2 and samples.shape[0] < samples.shape[1]:
        samples = samples.T
    channels = samples.shape[1] if samples.ndim == 2 else 1
    is_pcm = samples.dtype in (np.uint8, np.int16, np.int32)
    if samples.ndim not in (1, 2) or not 0 < channels <= _MOST_CHANNELS:
        raise UsageError(
            f"{name}: the audio must be (samples,), or that by channels; it is {samples.shape}."
        )
    if not samples.size:
        raise UsageError(f"{name}: the audio is empty.")
    if not is_pcm and samples.dtype.kind != "f":
        raise UsageError(
            f"{name}: the audio must be floats, int16 or int32; it is {samples.dtype}."
        )
    if not 0 < rate < 1 << 20 or rate % 1:
        raise UsageError(f"{name}: the rate must be a whole number of hertz; it is {rate!r}.")
    data = np.ascontiguousarray(samples, samples.dtype.newbyteorder("<") if is_pcm else "<f4")
    frame = channels * data.itemsize
    layout = (
        16,
        1 if is_pcm else 3,
        channels,
        int(rate),
        int(rate) * frame,
        frame,
        8 * data.itemsize,
    )
    sizes = struct.pack("<4sI3Q", b"ds64", 24, 0, data.nbytes, 0)
    head = (
        b"RF64\0\0\0\0WAVE" + sizes + b"fmt " + struct.pack("<IHHIIHH", *layout) + b"data\0\0\0\0"
    )
    return b"".join([head, data.reshape(-1).data])
