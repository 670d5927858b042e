"""WAV files: where the samples are, whether they are all there, and linear PCM as arrays."""

import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from featmill.errors import BadFile

_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_EXTENSIBLE, _MPEG = 0xFFFE, (0x50, 0x55)
_DTYPES = {(1, 1): "u1", (1, 2): "<i2", (1, 3): "u1", (1, 4): "<i4", (3, 4): "<f4", (3, 8): "<f8"}
# What programs that write to a pipe put in the size field. sox rounds its own down to whole frames.
_UNKNOWN_SIZES = (0, 0xFFFFFFFF)
_NEARLY_2_GIB = range(0x7FFFE000, 0x80000001)
_LEAST_UNCOUNTED = 1024  # bytes after the stated samples; fewer are padding or a tag
_MOST_CHUNKS = 10_000


class Header(NamedTuple):
    rate: int
    channels: int
    width: int  # bytes in one sample of one channel
    dtype: str | None  # None if the samples are compressed, as with ADPCM or mu-law
    is_mpeg: bool
    start: int
    wide_size: int | None  # RF64's


_last_seen: list[tuple[bytes, Header | None]] = [(b"", None)]


class Wav:
    """A RIFF or RF64 file, whose content is anything that slices like bytes."""

    __slots__ = (
        "channels",
        "content",
        "dtype",
        "fills_file",
        "is_mpeg",
        "length",
        "rate",
        "size",
        "start",
        "width",
    )

    def __init__(self, content: Any) -> None:
        self.content = content
        self.rate, self.channels, self.width, self.dtype, self.is_mpeg, start, size = _header(
            content
        )
        size = size or int.from_bytes(content[start - 4 : start], "little")
        frame, spare = self.channels * self.width or 1, len(content) - start - size
        self.start, self.size = start, _true_size(content, start, size, frame) if spare else size
        if self.size < frame:
            raise BadFile("header only: it has no samples")
        self.length = self.size // frame
        self.fills_file = 0 <= spare < _LEAST_UNCOUNTED  # so that no other file can follow it

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        content = memoryview(self.content) if type(self.content) is bytes else self.content
        frame = self.width * self.channels
        end = self.start + self.size // frame * frame
        for first in range(self.start, end, count * frame):
            data = content[first : min(first + count * frame, end)]
            if self.width == 1:
                yield (np.frombuffer(data, "u1").astype(np.int16) - 128) << 8
            elif self.width == 3:  # each sample with the byte before it, which is then cleared
                yield np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) & -256
            else:
                yield np.frombuffer(data, self.dtype, len(data) // self.width)


def with_true_sizes(content: Any, wav: Wav) -> Any:
    """A file as it would be with its size fields right, for another library."""
    if not isinstance(content, bytes) or content[:4] != b"RIFF":
        return content
    total, size = (struct.pack("<I", n) for n in (len(content) - 8, wav.size))
    return b"".join([content[:4], total, content[8 : wav.start - 4], size, content[wav.start :]])


def _header(content: Any) -> Header:
    """The files of a corpus mostly begin alike, but for their sizes."""
    head, layout = _last_seen[0]
    if layout is None or content[12 : layout.start - 4] != head or len(content) < layout.start:
        layout = _parsed(content)
        if layout.start < _LEAST_UNCOUNTED:
            _last_seen[0] = content[12 : layout.start - 4], layout
    return layout


def _parsed(content: Any) -> Header:
    position, layout, wide_size = 12, None, None
    for _ in range(_MOST_CHUNKS):
        header = content[position : position + 48]
        if len(header) < 8:
            break
        name, size = _CHUNK.unpack_from(header)
        position += 8
        if name == b"fmt " and len(header) >= 24:
            tag, channels, rate, _, block, bits = _FORMAT.unpack_from(header, 8)
            if tag == _EXTENSIBLE:
                tag = int.from_bytes(header[32:34], "little")
            if not (channels and rate and block):
                raise BadFile("its WAV header is damaged: no channels or no sample rate")
            width = (bits + 7) // 8
            dtype = _DTYPES.get((tag, width)) if block == width * channels else None
            layout = rate, channels, width, dtype, tag in _MPEG
        elif name == b"ds64":
            wide_size = int.from_bytes(header[16:24], "little")
        elif name == b"data":
            if layout is None:
                raise BadFile("its WAV header is damaged: no format before the samples")
            return Header(*layout, position, wide_size)
        position += size + (size & 1)
    raise BadFile("cut short or damaged: the WAV header is followed by no samples")


def _true_size(content: Any, start: int, size: int, frame: int) -> int:
    room = len(content) - start
    counts_more = size - room in (start, start - 8) or (size - room, room % frame) == (1, 0)
    if size in _UNKNOWN_SIZES or (size > room and (size in _NEARLY_2_GIB or counts_more)):
        return _streamed_size(content, start)
    if size > room > 0:
        raise BadFile(f"cut short (the header promises {size:,} bytes, the file has {room:,})")
    # A recorder that was cut off has written more than its header last said.
    ahead = bytes(content[start + size : start + size + _LEAST_UNCOUNTED])
    chunk = re.match(rb"\0?[ -~]{4}(....)", ahead, re.DOTALL)
    is_chunk = chunk and int.from_bytes(chunk[1], "little") <= room - size
    is_tag = re.match(rb"\0?(ID3|TAG|APETAGEX|LIST|id3 |RIFF)", ahead)
    if len(ahead) == _LEAST_UNCOUNTED and any(ahead) and not (is_chunk or is_tag):
        return _streamed_size(content, start)
    return min(size, room)


def _streamed_size(content: Any, start: int) -> int:
    """The samples run to the end of the file, or to the tags that close it."""
    end = len(content)
    tail_start = max(start, end - 8192)
    tail = bytes(content[tail_start:end])
    while True:
        for name in (b"LIST", b"id3 ", b"ID3 ", b"cue "):
            place = tail.rfind(name)
            size = int.from_bytes(tail[place + 4 : place + 8], "little")
            if place >= 0 and len(tail) - place - 8 in (size, size + (size & 1)):
                tail = tail[:place]
                break
        else:
            return tail_start + len(tail) - start
