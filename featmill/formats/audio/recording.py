"""A file's samples: checked, hashed and mixed to mono, block by block."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.audio.containers import open_audio
from featmill.formats.audio.signals import BLOCK, LARGEST, Signal, as_floats
from featmill.formats.audio.wav import Wav

_CANCELLED = 0.01  # of the energy that the mix of unrelated channels would have
_CODEC_BYTES = 1 << 20  # at most, that an open decoder holds


class Recording(Signal):
    """Opening one reads its header. The samples are decoded, and checked, when asked for."""

    __slots__ = ("_audio", "_length", "_measured", "_whole", "nbytes")

    def __init__(self, content: Any, rate: int | None, seconds: float | None = None) -> None:
        audio: Any = open_audio(content)
        self._audio = audio
        self.nbytes = 0 if type(audio) is Wav else _CODEC_BYTES
        self.own_rate, self._length = audio.rate, audio.length
        self.rate, self.seconds = rate or audio.rate, seconds
        self._measured: list[tuple[int, int, int]] = []  # shared with its copies at other rates
        if not 100 <= self.own_rate <= limits.SAMPLE_RATE:
            raise BadFile(f"its sample rate, {self.own_rate:,} Hz, is outside the limits")
        self._whole: np.ndarray | None = None
        is_plain = type(audio) is Wav and audio.dtype == "<i2" and audio.channels == 1
        if is_plain and type(content) is bytes and self._length <= self.block_samples:
            # Such samples need no decoding, checking or mixing: they are used where they lie.
            self._whole = whole = np.frombuffer(content, "<i2", self._length, audio.start)
            self._measured.append((xxh3_64_intdigest(whole.data), self.own_rate, self._length))
        else:
            self._check_length(self._length, limits.RECORDING_SECONDS)

    def measured(self) -> tuple[int, int, int]:
        """The hash of every channel's samples, their rate and their count. Any pass finds them."""
        if not self._measured:
            deque(self.own_blocks(limits.RECORDING_SECONDS), 0)
        return self._measured[0]

    def own_blocks(self, most_seconds: int) -> Iterator[np.ndarray]:
        self._check_length(self._length, most_seconds)
        return self._decoded(most_seconds) if self._whole is None else iter([self._whole])

    def _decoded(self, most_seconds: int) -> Iterator[np.ndarray]:
        channels, found, samples = self._audio.channels, 0, SampleHash()
        apart = together = 0.0
        for block in self._audio.blocks(min(BLOCK // channels, self.block_samples)):
            if block.dtype.kind == "f" and not _is_in_range(block):
                place = found + int(np.argmin(np.abs(block) <= LARGEST)) // channels
                raise BadFile(f"sample {place:,} is NaN or infinite")
            samples.add(block)
            found += len(block) // channels
            if found > self._length:
                self._check_length(found, most_seconds)
            if channels > 1:
                mixed = _mixed(block := as_floats(block), channels)
                apart, together = apart + _energy(block), together + _energy(mixed)
                yield mixed
            else:
                yield block if block.dtype.char == "h" else as_floats(block)
        if not found:
            raise BadFile("header only: it has no samples")
        if together * channels**2 < _CANCELLED * apart < math.inf:
            raise BadFile(
                "its channels cancel, so that their mix is almost silent; keep one of them, as "
                "`ffmpeg -i IN -af 'pan=mono|c0=c0' OUT` does"
            )
        self._measured.append((samples.result(), self.own_rate, found))

    def _check_length(self, length: int, most_seconds: int) -> None:
        if length > most_seconds * self.own_rate:
            minutes = math.ceil(length / self.own_rate / 60)
            way_on = "; --window cuts it up" if most_seconds < limits.RECORDING_SECONDS else ""
            raise BadFile(
                f"too long: {minutes:,} minutes, and the limit is {most_seconds // 60:,}{way_on}"
            )


class SampleHash:
    """The same for the same values, whether a file holds them as 16 bits, as more or as floats."""

    __slots__ = ("_floats", "_whole")

    def __init__(self) -> None:
        self._whole: Any = xxh3_64()  # of int16, for as long as that holds every sample
        self._floats: Any = None

    def add(self, block: np.ndarray) -> None:
        if block.dtype.char == "h":
            self._whole.update(block)
            return
        self._floats = self._floats or xxh3_64()
        self._floats.update(values := as_floats(block) + np.float32(0))  # which makes -0 into 0
        # A few settle it for what a lossy codec gives.
        may_fit = self._whole and _as_shorts(values[:: len(values) // 64 + 1]) is not None
        if may_fit and (shorts := _as_shorts(values)) is not None:
            self._whole.update(shorts)
        else:
            self._whole = None

    def result(self) -> int:
        return (self._whole or self._floats).intdigest()


def _is_in_range(block: np.ndarray) -> bool:
    return bool(block.min(initial=0) >= -LARGEST and block.max(initial=0) <= LARGEST)


def _as_shorts(values: np.ndarray) -> np.ndarray | None:
    shorts = (values.clip(-1, 32767 / 32768) * 32768).astype(np.int16)
    return shorts if np.array_equal(as_floats(shorts), values) else None


def _mixed(block: np.ndarray, channels: int) -> np.ndarray:
    total = block[::channels].astype(np.float64)  # in which the loudest floats do not overflow
    for channel in range(1, channels):
        total += block[channel::channels]
    return (total * (1 / channels)).astype(np.float32)


def _energy(samples: np.ndarray) -> float:
    return float(np.einsum("i,i", samples, samples))
