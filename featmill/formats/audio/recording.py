"""A recording as `librosa.load` gives it, mono and resampled, but block by block."""

import copy
import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from xxhash import xxh3_64

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.audio import wav
from featmill.formats.base import check_is_data

BLOCK = 1 << 20  # samples decoded at once, before and after resampling
_LOUD = 2.0**100  # above this, the resampler's sums could overflow float32
_LARGEST = float(np.finfo(np.float32).max)


class Recording:
    """Opening one reads its header. The samples are decoded, and checked, when asked for."""

    __slots__ = (
        "_channels",
        "_compressed",
        "_content",
        "_hash",
        "_length",
        "_own_rate",
        "_wav",
        "rate",
    )

    def __init__(self, content: Any, rate: int) -> None:
        self.rate = rate
        self._content = memoryview(content) if isinstance(content, bytes) else content
        self._compressed: Any = None
        self._hash: list[int] = []  # shared with its copies at other rates
        head = content[:64]
        if head[8:12] == b"WAVE" and head[:4] in (b"RIFF", b"RF64"):
            self._wav = layout = wav.parse(self._content)
            if layout.dtype:
                self._own_rate, self._channels = layout.rate, layout.channels
                self._length = layout.size // (layout.width * layout.channels)
            else:
                whole = isinstance(content, bytes) and head[:4] == b"RIFF"
                self._open_compressed(wav.with_true_sizes(content, layout) if whole else content)
        else:
            check_is_data(head)
            if head.isascii() and head.decode().replace("\n", "").replace("\r", "").isprintable():
                raise BadFile("text, not a recording")
            self._open_compressed(content)
        if not 100 <= self._own_rate <= limits.SAMPLE_RATE:
            raise BadFile(f"its sample rate, {self._own_rate:,} Hz, is outside the limits")
        self._check_length(self._length, limits.RECORDING_SECONDS)

    def blocks(self, most_seconds: int = limits.RECORDING_SECONDS) -> Iterator[np.ndarray]:
        """The signal at `rate`. A block is float32, or int16 where full scale is 32,768."""
        self._check_length(self._length, most_seconds)
        blocks = self._mono(most_seconds)
        return blocks if self._own_rate == self.rate else self._resampled(blocks)

    def at_rate(self, rate: int | None) -> "Recording":
        """The same file, resampled to another rate, or with None not at all."""
        other = copy.copy(self)
        other.rate = rate or self._own_rate
        return other

    def signal(self) -> np.ndarray:
        """The whole signal, as float32."""
        return np.concatenate([as_floats(b) for b in self.blocks(limits.WHOLE_RECORDING_SECONDS)])

    def content_hash(self) -> int:
        """Of every channel's samples, as the file has them. Any pass over them works it out."""
        if not self._hash:
            deque(self._mono(limits.RECORDING_SECONDS), 0)
        return self._hash[0]

    def _open_compressed(self, content: Any) -> None:
        from featmill.formats.audio.compressed import CompressedAudio

        self._compressed = audio = CompressedAudio(content)
        self._own_rate, self._channels, self._length = audio.rate, audio.channels, audio.length

    def _check_length(self, length: int, most_seconds: int) -> None:
        if length > most_seconds * self._own_rate:
            minutes = math.ceil(length / self._own_rate / 60)
            raise BadFile(f"too long: {minutes:,} minutes, and the limit is {most_seconds // 60:,}")

    def _mono(self, most_seconds: int) -> Iterator[np.ndarray]:
        channels, found, samples = self._channels, 0, SampleHash()
        count = min(BLOCK // channels, BLOCK * self._own_rate // self.rate)
        if self._compressed:
            blocks = self._compressed.blocks(count)
        else:
            firsts = range(0, self._length, count)
            blocks = (wav.samples(self._content, self._wav, first, count) for first in firsts)
        for block in blocks:
            if block.dtype.kind == "f" and not np.abs(block).max(initial=0) <= _LARGEST:
                place = found + int(np.argmin(np.abs(block) <= _LARGEST)) // channels
                raise BadFile(f"sample {place:,} is NaN or infinite")
            samples.add(block)
            found += len(block) // channels
            if found > self._length:
                self._check_length(found, most_seconds)
            if channels > 1:
                yield _mixed(as_floats(block), channels)
            else:
                yield block if block.dtype.char == "h" else as_floats(block)
        if not found:
            raise BadFile("header only: it has no samples")
        self._hash.append(samples.result())

    def _resampled(self, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        import soxr

        stream = soxr.ResampleStream(self._own_rate, self.rate, 1, "float32", "HQ")
        block: np.ndarray | None = as_floats(next(blocks))
        gain = 2.0**-27 if block is not None and np.abs(block).max() > _LOUD else 1.0
        read = made = 0
        while block is not None:
            following = next(blocks, None)
            read += len(block)
            out = stream.resample_chunk(block * np.float32(gain), last=following is None)
            if following is None:  # librosa pads or cuts to this length
                length = math.ceil(read * (self.rate / self._own_rate)) - made
                out = np.concatenate([out[:length], np.zeros(max(length - len(out), 0), "f")])
            if not np.isfinite(out).all():
                raise BadFile("its samples are too large to resample")
            made += len(out)
            yield out if gain == 1 else out.clip(-_LARGEST * gain, _LARGEST * gain) / gain
            block = None if following is None else as_floats(following)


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
        if self._whole:
            whole = (values.clip(-1, 32767 / 32768) * 32768).astype(np.int16)
            self._whole.update(whole)
            if not np.array_equal(as_floats(whole), values):
                self._whole = None

    def result(self) -> int:
        return (self._whole or self._floats).intdigest()


def as_floats(block: np.ndarray) -> np.ndarray:
    """Samples as float32, with full scale at 1."""
    if block.dtype.kind == "f":
        return block.astype(np.float32, copy=False)
    return block.astype(np.float32) * np.float32(2.0 ** (1 - 8 * block.itemsize))


def _mixed(block: np.ndarray, channels: int) -> np.ndarray:
    total = block[::channels].astype(np.float64)  # in which the loudest floats do not overflow
    for channel in range(1, channels):
        total += block[channel::channels]
    return (total * (1 / channels)).astype(np.float32)
