"""Recordings that FFmpeg decodes, through PyAV: MP3, and what phones and browsers record."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import av
import numpy as np

from featmill.errors import BadFile
from featmill.formats.audio import mp3

# No playlist is among these, so a file cannot make FFmpeg open another.
_CONTAINERS = "aac,aiff,amr,asf,au,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,voc,w64,wav,wv"
# Where a header states the length: the seconds by which the samples may end before it.
_SLACK = {"aiff": 0, "au": 0, "nistsphere": 0, "flac": 0, "wv": 0, "mov": 0.15, "matroska": 0.15}


class FfmpegAudio:
    """The file's first audio stream. Parts that were joined to it take its rate and channels."""

    length = 0  # FFmpeg does not say whether it has read a length or guessed one

    def __init__(self, content: Any) -> None:
        self._content, self._spans = content, [(0, len(content))]
        if content[:3].startswith((b"ID3", b"\xff")):
            self._spans = mp3.spans_of_parts(content)
        with closing(self._frames()) as frames:
            if (first := next(frames, None)) is None:
                raise BadFile("header only: it has no samples")
        self.rate, self._layout = first.sample_rate, first.layout
        self.channels = len(first.layout.channels)

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        queue, setup, converter = av.AudioFifo(), None, None
        for frame in self._frames():
            if (own := (frame.sample_rate, frame.layout.name, frame.format.name)) != setup:
                yield from _drained(queue, converter, last=True)
                queue, setup = av.AudioFifo(), own
                converter = av.AudioResampler("flt", self._layout, self.rate, threads=1)
            frame.pts = None
            queue.write(frame)
            if queue.samples >= count:
                yield from _drained(queue, converter, last=False)
        yield from _drained(queue, converter, last=True)

    def _frames(self) -> Generator[Any, None, None]:
        settings = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        for start, end in self._spans:
            try:
                with av.open(_Span(self._content, start, end), "r", options=settings) as container:
                    yield from self._frames_in(container, start)
            except av.FFmpegError as error:
                raise BadFile(f"cut short or damaged ({str(error.strerror).lower()})") from None

    def _frames_in(self, container: Any, start: int) -> Iterator[Any]:
        if not container.streams.audio:
            raise BadFile("a video without sound, or a file that is cut short")
        if (stream := container.streams.audio[0]).codec_context is None:
            raise BadFile("its codec is not one that FFmpeg decodes; convert it to WAV")
        stream.codec_context.thread_count = 1
        kind, first, last, count = container.format.name.partition(",")[0], None, None, 0
        for packet in container.demux(stream):
            if packet.size:
                first, last, count = first or packet, packet, count + 1
            if packet.is_corrupt and kind not in ("mp3", "wav"):
                raise BadFile("cut short or damaged (a packet is not whole)")
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                if kind != "mp3":  # where tags of several kinds lie among the frames
                    raise
        if last and kind == "mp3":
            mp3.check_whole(self._content, start, first, last, count)
        elif last and kind in _SLACK:
            _check_length(stream, last, _SLACK[kind])


class _Span:
    """Some of the content, as a file without a name, by which FFmpeg would judge it too."""

    def __init__(self, content: Any, start: int, end: int) -> None:
        self._content, self._start, self._size, self._place = content, start, end - start, 0

    def read(self, size: int) -> bytes:
        begin, self._place = self._place, max(min(self._place + size, self._size), self._place)
        return self._content[self._start + begin : self._start + self._place]

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = max(offset + (0, self._place, self._size)[whence], 0)
        return self._place

    def tell(self) -> int:
        return self._place


def _check_length(stream: Any, last: Any, slack: float) -> None:
    container = stream.container
    if stream.duration:
        promised = float(stream.duration * stream.time_base)
    else:
        promised = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
    if last.pts is None:
        return
    found = float(
        (last.pts + (last.duration or 0) - min(stream.start_time or 0, 0)) * last.time_base
    )
    if found < promised - slack - 1e-4:
        raise BadFile(f"cut short (the header promises {promised:.2f} s, the file has {found:.2f})")


def _drained(queue: Any, converter: Any, last: bool) -> Iterator[np.ndarray]:
    frames = converter.resample(queue.read()) if queue.samples else []
    if last and converter:
        frames += converter.resample(None)
    return (frame.to_ndarray().reshape(-1) for frame in frames)
