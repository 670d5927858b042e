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


class Wav(NamedTuple):
    content: Any  # anything that slices like bytes
    rate: int
    channels: int
    width: int  # bytes in one sample of one channel
    dtype: str | None  # None if the samples are compressed, as with ADPCM or mu-law
    is_mpeg: bool
    spans: list[tuple[int, int]]  # the samples' start and size; several if files were joined

    @property
    def length(self) -> int:
        return sum([size // (self.width * self.channels) for _, size in self.spans])

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        frame = self.width * self.channels
        for start, size in self.spans:
            end = start + size // frame * frame
            for first in range(start, end, count * frame):
                data = self.content[first : min(first + count * frame, end)]
                if self.width == 1:
                    yield (np.frombuffer(data, "u1").astype(np.int16) - 128) << 8
                elif self.width == 3:  # each sample with the byte before it, which is then cleared
                    yield np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) & -256
                else:
                    yield np.frombuffer(data, self.dtype, len(data) // self.width)


def parse(content: Any) -> Wav:
    """The layout of a RIFF or RF64 file."""
    layout, start, size = _header(content, 0)
    spans = []
    while True:
        size, following = _true_size(content, start, size)
        spans.append((start, size))
        if not following:
            break
        other, start, size = _header(content, following)
        if other != layout or not layout[3]:
            raise BadFile(
                f"another WAV file, of another or a compressed format, is joined to it at byte "
                f"{following:,}; join the originals with an audio editor"
            )
    if len(spans) == 1 and size < max(layout[1] * layout[2], 1):
        raise BadFile("header only: it has no samples")
    return Wav(content, *layout, spans)


def with_true_sizes(content: Any, wav: Wav) -> Any:
    """A file as it would be with its size fields right, for another library."""
    if not isinstance(content, bytes) or content[:4] != b"RIFF":
        return content
    ((start, size),) = wav.spans
    total, own = (struct.pack("<I", n) for n in (len(content) - 8, size))
    return b"".join([content[:4], total, content[8 : start - 4], own, content[start:]])


def _header(content: Any, position: int) -> tuple[tuple[int, int, int, str | None, bool], int, int]:
    """The format, and the samples' start and stated size, of the file that begins here."""
    position, layout, wide_size = position + 12, None, None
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
            return layout, position, wide_size or size
        position += size + (size & 1)
    raise BadFile("cut short or damaged: the WAV header is followed by no samples")


def _true_size(content: Any, start: int, size: int) -> tuple[int, int]:
    """The samples' size, and where a file that was joined to this one begins, or 0."""
    room = len(content) - start
    if size == room:
        return size, 0
    counts_header = size - room in (start, start - 8)
    if size in _UNKNOWN_SIZES or (size > room and (size in _NEARLY_2_GIB or counts_header)):
        return _streamed_size(content, start), 0
    if size > room:
        if not room:
            raise BadFile("header only: it has no samples")
        raise BadFile(f"cut short (the header promises {size:,} bytes, the file has {room:,})")
    position = end = start + size
    for _ in range(_MOST_CHUNKS):
        ahead = bytes(content[position : position + _LEAST_UNCOUNTED])
        if not (chunk := re.match(rb"\0?([ -~]{4})(....)(WAVE)?", ahead, re.DOTALL)):
            break
        if chunk[1] == b"RIFF" and chunk[3]:
            return size, position + chunk.start(1)
        if (after := position + chunk.end(2) + int.from_bytes(chunk[2], "little")) > len(content):
            break
        position = after
    # A recorder that was cut off has written more than its header last said.
    is_tag = re.match(rb"\0?(ID3|TAG|APETAGEX|LIST|id3 )", ahead)
    if position == end and len(ahead) == _LEAST_UNCOUNTED and any(ahead) and not is_tag:
        return _streamed_size(content, start), 0
    return size, 0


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
