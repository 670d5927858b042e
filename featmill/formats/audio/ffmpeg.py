"""Recordings that FFmpeg decodes, through PyAV: MP3, and what phones and browsers record."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import av
import numpy as np

from featmill.errors import BadFile

# No playlist is among these, so a file cannot make FFmpeg open another.
_CONTAINERS = "aac,aiff,amr,asf,au,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,voc,w64,wav,wv"
# Where a header states the length: the seconds by which the samples may end before it.
_SLACK = {"aiff": 0, "au": 0, "nistsphere": 0, "flac": 0, "wv": 0, "mov": 0.15, "matroska": 0.15}
_FRAME_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](....)", re.DOTALL)
_LONGEST_MP3_FRAME = 1441


class FfmpegAudio:
    """The file's first audio stream. Parts that were joined to it take its rate and channels."""

    length = 0  # FFmpeg does not say whether it has read a length or guessed one

    def __init__(self, rewound: Callable[[], IO[bytes]], content: Any) -> None:
        self._rewound, self._content = rewound, content
        with self._stream() as stream:
            first = next(self._frames(stream), None)
        if first is None:
            raise BadFile("header only: it has no samples")
        self.rate, self._layout = first.sample_rate, first.layout
        self.channels = len(first.layout.channels)

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        queue, setup, converter = av.AudioFifo(), None, None
        with self._stream() as stream:
            for frame in self._frames(stream):
                if (own := (frame.sample_rate, frame.layout.name, frame.format.name)) != setup:
                    yield from _drained(queue, converter, last=True)
                    queue, setup = av.AudioFifo(), own
                    converter = av.AudioResampler("flt", self._layout, self.rate, threads=1)
                frame.pts = None
                queue.write(frame)
                if queue.samples >= count:
                    yield from _drained(queue, converter, last=False)
            yield from _drained(queue, converter, last=True)

    @contextmanager
    def _stream(self) -> Iterator[Any]:
        settings = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        try:
            with av.open(_Nameless(self._rewound()), "r", options=settings) as container:
                if not container.streams.audio:
                    raise BadFile("a video without sound, or a file that is cut short")
                if (stream := container.streams.audio[0]).codec_context is None:
                    raise BadFile("its codec is not one that FFmpeg decodes; convert it to WAV")
                stream.codec_context.thread_count = 1
                yield stream
        except (av.FFmpegError, OSError) as error:
            raise BadFile(f"cut short or damaged ({str(error.strerror).lower()})") from None

    def _frames(self, stream: Any) -> Iterator[Any]:
        container = stream.container.format.name.partition(",")[0]
        first = last = None
        count, by_size = 0, {}
        for packet in stream.container.demux(stream):
            if packet.size:
                first, last, count = first or packet, packet, count + 1
            if container != "mp3":
                if packet.is_corrupt and container != "wav":
                    raise BadFile("cut short or damaged (a packet is not whole)")
                yield from packet.decode()
                continue
            by_size[packet.size] = packet
            try:
                yield from packet.decode()
            except av.InvalidDataError:  # tags lie between and after the frames of joined files
                continue
        if first and last and container == "mp3":
            self._check_mp3(first, last, count, list(by_size.values()))
        elif last and container in _SLACK:
            _check_length(stream, last, _SLACK[container])

    def _check_mp3(self, first: Any, last: Any, count: int, samples: list[Any]) -> None:
        """A frame before the first may count them. And frames with one header have one size."""
        before = self._content[max(first.pos - _LONGEST_MP3_FRAME, 0) : first.pos]
        promised = int.from_bytes(found[1]) if (found := _FRAME_COUNT.search(before)) else 0
        header = bytes(last)[:3]
        sizes = [each.size for each in samples if each is not last and bytes(each)[:3] == header]
        if count < promised - 1 or last.size < min(sizes, default=0):
            raise BadFile("cut short (its last MP3 frames are missing)")


class _Nameless:
    """FFmpeg would judge a file by its name too."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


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
