"""What a featurizer of recordings takes: a mono signal, resampled as by `librosa.load`."""

import copy
import math
from collections import deque
from collections.abc import Iterator
from typing import Self

import numpy as np

from featmill import limits
from featmill.errors import BadFile

BLOCK = 1 << 20  # samples decoded at once, before and after resampling
LARGEST = float(np.finfo(np.float32).max)
_LOUD = 2.0**100  # above this, the resampler's sums could overflow float32


class Signal:
    """A recording or a part of one. A block is float32, or int16 where full scale is 32,768."""

    __slots__ = ("own_rate", "rate", "seconds")
    own_rate: int
    rate: int
    seconds: float | None  # what it is cut or padded to

    def own_blocks(self, most_seconds: int) -> Iterator[np.ndarray]:
        """At `own_rate`."""
        raise NotImplementedError

    def parts(self) -> Iterator["Signal"]:
        """A signal for each of its rows."""
        yield self

    def blocks(
        self, most_seconds: int = limits.RECORDING_SECONDS, padded: bool = True
    ) -> Iterator[np.ndarray]:
        """At `rate`. Unless `padded`, it is only cut to its `seconds`."""
        own = self.own_blocks(limits.RECORDING_SECONDS if self.seconds else most_seconds)
        blocks = own if self.own_rate == self.rate else resampled(own, self.own_rate, self.rate)
        return (
            _fitted(blocks, own, round(self.seconds * self.rate), padded)
            if self.seconds
            else blocks
        )

    def at_rate(self, rate: int | None) -> Self:
        """The same, resampled to another rate, or with None not at all."""
        other = copy.copy(self)
        other.rate = rate or self.own_rate
        return other

    def signal(self) -> np.ndarray:
        """All of it, as float32."""
        return np.concatenate([as_floats(b) for b in self.blocks(limits.WHOLE_RECORDING_SECONDS)])

    @property
    def block_samples(self) -> int:
        return BLOCK if self.rate <= self.own_rate else BLOCK * self.own_rate // self.rate


def as_floats(block: np.ndarray) -> np.ndarray:
    """Samples as float32, with full scale at 1."""
    if block.dtype.kind == "f":
        return block.astype(np.float32, copy=False)
    floats = block.astype(np.float32)
    floats *= np.float32(2.0 ** (1 - 8 * block.itemsize))
    return floats


def resampled(blocks: Iterator[np.ndarray], own_rate: int, rate: int) -> Iterator[np.ndarray]:
    import soxr

    stream = soxr.ResampleStream(own_rate, rate, 1, "float32", "HQ")
    block: np.ndarray | None = as_floats(next(blocks))
    gain = 2.0**-27 if block is not None and np.abs(block).max() > _LOUD else 1.0
    read = made = 0
    while block is not None:
        following = next(blocks, None)
        read += len(block)
        out = stream.resample_chunk(block * np.float32(gain), last=following is None)
        if following is None:  # librosa pads or cuts to this length
            length = math.ceil(read * (rate / own_rate)) - made
            out = np.concatenate([out[:length], np.zeros(max(length - len(out), 0), "f")])
        if not np.isfinite(out).all():
            raise BadFile("its samples are too large to resample")
        made += len(out)
        yield out if gain == 1 else out.clip(-LARGEST * gain, LARGEST * gain) / gain
        block = None if following is None else as_floats(following)


def _fitted(
    blocks: Iterator[np.ndarray], own: Iterator[np.ndarray], length: int, padded: bool
) -> Iterator[np.ndarray]:
    """The first `length` samples, with zeros for those that it lacks."""
    block = next(blocks)
    while len(block) < length and (following := next(blocks, None)) is not None:
        yield block
        block, length = following, length - len(block)
    deque(own, 0)  # the rest is checked and hashed, but not resampled
    if padded and len(block) < length:
        block = np.concatenate([block, np.zeros(length - len(block), block.dtype)])
    yield block[:length]
