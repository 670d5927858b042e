"""The decoder of recordings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from featmill import limits
from featmill.blocks.step import Result
from featmill.errors import BadFile
from featmill.formats.base import Decoder
from featmill.options import option, whole

if TYPE_CHECKING:
    from featmill.formats.audio.recording import Recording

_READABLE = (".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff")
SUFFIXES = (*_READABLE, ".m4a", ".aac", ".wma")  # these are named as bad, not passed over


@dataclass(frozen=True)
class Sampling:
    sample_rate: int = option(
        48_000, whole(1000, limits.SAMPLE_RATE), "HZ", "Resample to this rate. Default: 48000."
    )


@dataclass(frozen=True)
class AudioDecoder(Decoder, Sampling):
    name = "hashes of recordings"
    has_parts = True
    libraries = ("numpy", "soundfile", "soxr")
    most_bytes = limits.STREAMED_BYTES
    streams = True

    def __call__(self, content: Any, hint: str) -> Recording:
        return self._open(content, self.sample_rate)

    def compute(self, items: Sequence[Recording]) -> list[Result]:
        import numpy as np

        hashes, faults = [], {}
        for place, recording in enumerate(items):
            try:
                hashes.append(recording.content_hash())
            except BadFile as error:
                hashes.append(0)
                faults[place] = error
        return [faults.get(n, row) for n, row in enumerate(np.array(hashes, np.uint64)[:, None])]

    @cached_property
    def _open(self) -> Callable[[Any, int], Recording]:
        from featmill.formats.audio.recording import Recording

        return Recording
