"""Recordings that FFmpeg decodes, through PyAV: MP3, and what phones and browsers record."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import av
import numpy as np

from featmill.errors import BadFile
from featmill.sources.content import Window

# No playlist is among these, so a file cannot make FFmpeg open another.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,"
    "nistsphere,ogg,shn,tta,voc,w64,wav,wv"
)
# Where a header states the length: the seconds by which the samples may end before it.
_SLACK = {"nistsphere": 0, "flac": 0, "wv": 0, "mov": 0.15, "matroska": 0.15}
# An MP3 encoder's first frame holds no sound, and counts the others.
_COUNTING = re.compile(rb"(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](....)", re.DOTALL)
_LONGEST_MP3_FRAME = 1441


class FfmpegAudio:
    """The file's first audio stream, all at the rate and with the channels of its beginning."""

    length = 0  # FFmpeg does not say whether it has read a length or guessed one

    def __init__(self, content: Any) -> None:
        self._content = content
        if (first := next(frames := _frames(self._content), None)) is None:
            raise BadFile("header only: it has no samples")
        self._unread = [chain([first], frames)]  # the first pass goes on from here
        self.rate, self._layout = first.sample_rate, first.layout
        self.channels = len(first.layout.channels)

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        queue, converter = av.AudioFifo(), self._converter()
        for frame in self._unread.pop() if self._unread else _frames(self._content):
            frame.pts = None
            try:
                queue.write(frame)
            except ValueError:  # its rate, channels or type are not those of the frames before it
                yield from _drained(queue, converter, last=True)
                queue, converter = av.AudioFifo(), self._converter()
                queue.write(frame)
            if queue.samples >= count:
                yield from _drained(queue, converter, last=False)
        yield from _drained(queue, converter, last=True)

    def _converter(self) -> Any:
        """Most codecs give planes of floats, which it then passes on as they are."""
        kind = "fltp" if self.channels <= 2 else "flt"  # PyAV 19.0 cannot read eight planes
        return av.AudioResampler(kind, self._layout, self.rate, threads=1)


def _frames(content: Any) -> Iterator[Any]:
    settings = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    try:
        with av.open(Window(content), "r", options=settings) as container:
            yield from _frames_in(content, container)
    except av.FFmpegError as error:
        raise BadFile(f"cut short or damaged ({str(error.strerror).lower()})") from None


def _frames_in(content: Any, container: Any) -> Iterator[Any]:
    if not container.streams.audio:
        raise BadFile("a video without sound, or a file that is cut short")
    if (stream := container.streams.audio[0]).codec_context is None:
        raise BadFile("its codec is not one that FFmpeg decodes; convert it to WAV")
    stream.codec_context.thread_count = 1
    kind, index, first, count = container.format.name.partition(",")[0], stream.index, None, 0
    lasts = {}  # Matroska states only the length of its longest stream
    for packet in container.demux() if kind == "matroska" else container.demux(stream):
        if packet.size:
            lasts[packet.stream_index] = packet
        if kind == "matroska" and packet.stream.index != index:
            continue
        first, count = first or packet, count + bool(packet.size)
        if packet.is_corrupt and kind not in ("mp3", "wav"):
            raise BadFile("cut short or damaged (a packet is not whole)")
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if kind != "mp3":  # where tags of several kinds lie among the frames
                raise
    if lasts and kind == "mp3":
        _check_mp3(content, first, lasts[index], count)
    elif lasts and kind in _SLACK:
        _check_length(stream, list(lasts.values()), _SLACK[kind])


def _check_mp3(content: Any, first: Any, last: Any, count: int) -> None:
    """FFmpeg's parser gives only whole frames."""
    before = content[max(first.pos - _LONGEST_MP3_FRAME, 0) : first.pos]
    promised = int.from_bytes(found[1]) if (found := _COUNTING.search(before)) else 0
    is_frame = (data := bytes(last))[:2] == bytes(first)[:2]
    if count < promised - 1 or (is_frame and not av.CodecContext.create("mp3", "r").parse(data)):
        raise BadFile("cut short (its last MP3 frames are missing)")


def _check_length(stream: Any, lasts: list[Any], slack: float) -> None:
    promised = (stream.container.duration or 0) / av.time_base
    if stream.duration:
        promised = float(stream.duration * stream.time_base)
    ends = [(p.pts + (p.duration or 0)) * p.time_base for p in lasts if p.pts is not None]
    found = float(max(ends, default=promised) - min(stream.start_time or 0, 0) * stream.time_base)
    if found < promised - slack - 1e-4:
        raise BadFile(f"cut short (the header promises {promised:.2f} s, the file has {found:.2f})")


def _drained(queue: Any, converter: Any, last: bool) -> Iterator[np.ndarray]:
    frames = converter.resample(queue.read()) if queue.samples else []
    if last:
        frames += converter.resample(None)
    return (frame.to_ndarray().T.reshape(-1) for frame in frames)
