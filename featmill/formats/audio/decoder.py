"""The decoder of recordings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from featmill import limits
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
    libraries = ("numpy", "soundfile", "soxr")
    most_bytes = limits.STREAMED_BYTES
    streams = True

    def __call__(self, content: Any, hint: str) -> Recording:
        return self._open(content, self.sample_rate)

    @cached_property
    def _open(self) -> Callable[[Any, int], Recording]:
        from featmill.formats.audio.recording import Recording

        return Recording
