"""Which reader a file's content goes to."""

import io
from collections.abc import Iterator
from typing import IO, Any, Protocol

import numpy as np

from featmill.errors import BadFile
from featmill.formats.audio import wav
from featmill.formats.kinds import HEAD_BYTES, TEXT, check_kind, kind_of, refusal
from featmill.sources.content import places_of

# How a stream begins, in the formats of which libsndfile reads only the first stream.
_BEGINNINGS = {b"OggS": b"OggS\0\2", b"fLaC": b"fLaC\0\0\0\x22"}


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
    """We read linear PCM in WAV. libsndfile, which librosa uses, comes first where it reads all of
    a file and prints nothing. FFmpeg reads the rest.
    """
    if content[8:12] == b"WAVE" and content[:4] in (b"RIFF", b"RF64", b"BW64"):
        layout = wav.parse(memoryview(content) if isinstance(content, bytes) else content)
        if layout.dtype:
            return layout
        return _decoded(wav.with_true_sizes(content, layout), not layout.is_mpeg)
    check_kind(head := content[:HEAD_BYTES], "audio")
    if kind_of(head) is TEXT:
        raise refusal(head, "audio")
    if head.startswith(b"OggS"):
        _check_last_page(content)
    beginning = _BEGINNINGS.get(head[:4])
    return _decoded(content, bool(beginning and not any(places_of(beginning, content))))


def _decoded(content: Any, sndfile_first: bool) -> Audio:
    head, faults = content[:HEAD_BYTES], []
    is_mpeg = head.startswith((b"ID3", b"\xff", b"RIFF"))  # libsndfile's decoder for it prints
    for by_sndfile in (True, False) if sndfile_first else (False,) if is_mpeg else (False, True):
        try:
            if by_sndfile:
                from featmill.formats.audio.sndfile import SndfileAudio

                return SndfileAudio(lambda: _rewound(content))
            from featmill.formats.audio.ffmpeg import FfmpegAudio

            return FfmpegAudio(content)
        except BadFile as error:
            faults.append(error)
    raise faults[0] if kind_of(head) else refusal(head, "audio")


def _rewound(content: Any) -> IO[bytes]:
    file = getattr(content, "file", None) or io.BytesIO(content)
    file.seek(0)
    return file


def _check_last_page(content: Any) -> None:
    """An Ogg file does not state its length, and both libraries pass over half a page."""
    tail = content[max(len(content) - 70_000, 0) :]
    page = tail[max(tail.rfind(b"OggS\0"), 0) :].ljust(27, b"\xff")
    spare = len(page) - 27 - page[26] - sum(page[27 : 27 + page[26]])
    if spare < 0 or (spare and not page[5] & 4):  # a tag may follow the page that is marked last
        raise BadFile("cut short (its last Ogg page is not whole)")
