"""WAV files: where the samples are, whether they are all there, and linear PCM as arrays."""

import struct
from typing import Any, NamedTuple

import numpy as np

from featmill.errors import BadFile

_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_EXTENSIBLE = 0xFFFE
_DTYPES = {(1, 1): "u1", (1, 2): "<i2", (1, 3): "u1", (1, 4): "<i4", (3, 4): "<f4", (3, 8): "<f8"}
# What programs that write to a pipe put in the size field. sox rounds its own down to whole frames.
_UNKNOWN_SIZES = (0, 0xFFFFFFFF)
_NEARLY_2_GIB = range(0x7FFFE000, 0x80000001)


class Wav(NamedTuple):
    rate: int
    channels: int
    width: int  # bytes in one sample of one channel
    dtype: str | None  # None if the samples are compressed, as with ADPCM or mu-law
    start: int
    size: int


def parse(content: Any) -> Wav:
    """The layout of a RIFF or RF64 file, from anything that slices like bytes."""
    length, position, layout, wide_size = len(content), 12, None, None
    for _ in range(10_000):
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
            layout = rate, channels, width, dtype
        elif name == b"ds64":
            wide_size = int.from_bytes(header[16:24], "little")
        elif name == b"data":
            if layout is None:
                raise BadFile("its WAV header is damaged: no format before the samples")
            unknown = size in _UNKNOWN_SIZES or (size in _NEARLY_2_GIB and size > length - position)
            if wide_size or not unknown:
                size = wide_size or size
            else:
                size = _streamed_size(content, position)
            if min(size, length - position) < layout[1] * layout[2] or not size:
                raise BadFile("header only: it has no samples")
            if size > length - position:
                promise = f"the header promises {size:,} bytes, the file has {length - position:,}"
                raise BadFile(f"cut short ({promise})")
            return Wav(*layout, position, size)
        position += size + (size & 1)
    raise BadFile("cut short or damaged: the WAV header is followed by no samples")


def samples(content: Any, wav: Wav, first: int, count: int) -> np.ndarray:
    """Up to `count` frames from `first` on, interleaved, as int16, int32 or floats."""
    frame = wav.width * wav.channels
    data = content[wav.start + first * frame : wav.start + min((first + count) * frame, wav.size)]
    values = np.frombuffer(
        data, wav.dtype, len(data) // frame * frame // (wav.width if wav.width != 3 else 1)
    )
    if wav.width == 1:
        return (values.astype(np.int16) - 128) << 8
    if wav.width == 3:  # each sample with the byte before it, which is then cleared
        padded = b"\0" + values.tobytes()
        return np.ndarray(len(values) // 3, "<i4", padded, strides=3) & -256
    return values


def with_true_sizes(data: bytes, wav: Wav) -> bytes:
    """A streamed file as it would be with its size fields filled in."""
    total, size = (struct.pack("<I", n) for n in (len(data) - 8, wav.size))
    return b"".join([data[:4], total, data[8 : wav.start - 4], size, data[wav.start :]])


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
