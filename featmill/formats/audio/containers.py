"""Which reader a file's content goes to."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from featmill.errors import BadFile
from featmill.formats.audio import wav
from featmill.formats.audio.joins import spans_of_parts
from featmill.formats.audio.signals import as_floats, resampled
from featmill.formats.kinds import HEAD_BYTES, TEXT, check_kind, kind_of, refusal
from featmill.sources.content import part_of


class Audio(Protocol):
    """An open file."""

    @property
    def rate(self) -> int: ...
    @property
    def channels(self) -> int: ...
    @property
    def length(self) -> int:
        """In frames, if the header states it, and otherwise 0."""

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        """About `count` frames at a time, interleaved, as int16, int32 or floats."""


def open_audio(content: Any) -> Audio:
    audio = _open_one(content)
    return audio if type(audio) is wav.Wav and audio.fills_file else Joined(content, audio)


class Joined:
    """A file that others may have been joined to. They take its rate and its channels."""

    def __init__(self, content: Any, first: Audio) -> None:
        self._content, self._first = content, first
        self.rate, self.channels, self.length = first.rate, first.channels, first.length

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        if len(spans := spans_of_parts(self._content)) == 1:
            yield from self._first.blocks(count)
            return
        for start, end in spans:
            part = _open_one(part_of(self._content, start, end))
            blocks = map(as_floats, part.blocks(count))
            if (part.rate, part.channels) != (self.rate, self.channels):
                mono = (block.reshape(-1, part.channels).mean(axis=1) for block in blocks)
                blocks = map(self._spread, resampled(mono, part.rate, self.rate))
            yield from blocks

    def _spread(self, mono: np.ndarray) -> np.ndarray:
        return mono.repeat(self.channels)


def _open_one(content: Any) -> Audio:
    """We read linear PCM in WAV. Then comes libsndfile, which librosa uses, and then FFmpeg.

    libsndfile never gets MPEG, where it prints and may stop early, or SPHERE, where it passes over
    a missing end.
    """
    if content[8:12] == b"WAVE" and content[:4] in (b"RIFF", b"RF64", b"BW64"):
        layout = wav.Wav(content)
        if layout.dtype:
            return layout
        return _decoded(wav.with_true_sizes(content, layout), not layout.is_mpeg)
    check_kind(head := content[:HEAD_BYTES], "audio")
    if kind_of(head) is TEXT:
        raise refusal(head, "audio")
    if head.startswith(b"OggS"):
        _check_last_page(content)
    return _decoded(content, not head.startswith((b"ID3", b"\xff", b"NIST")))


def _decoded(content: Any, try_sndfile: bool) -> Audio:
    if try_sndfile:
        from featmill.formats.audio.sndfile import SndfileAudio

        with suppress(BadFile):
            return SndfileAudio(content)
    from featmill.formats.audio.ffmpeg import FfmpegAudio

    try:
        return FfmpegAudio(content)
    except BadFile:
        if kind_of(head := content[:HEAD_BYTES]):
            raise
        raise refusal(head, "audio") from None


def _check_last_page(content: Any) -> None:
    """An Ogg file does not state its length, and both libraries pass over half a page."""
    tail = content[max(len(content) - 70_000, 0) :]
    page = tail[max(tail.rfind(b"OggS\0"), 0) :].ljust(27, b"\xff")
    spare = len(page) - 27 - page[26] - sum(page[27 : 27 + page[26]])
    if spare < 0 or (spare and not page[5] & 4):  # a tag may follow the page that is marked last
        raise BadFile("cut short (its last Ogg page is not whole)")
