"""Recordings that libsndfile decodes, with the checks for truncation that it leaves out."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile

from featmill.errors import BadFile

_UNKNOWN_LENGTH = 2**62
_MP3_PADDING = 5000  # samples that encoders add and decoders drop, at most
_MP3_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}


class _Forward(soundfile.SoundFile):
    def seekable(self) -> bool:
        return False  # or soundfile seeks after each read, which makes MP3 blocks click


class CompressedAudio:
    def __init__(self, content: Any) -> None:
        self._content = content
        head = bytes(content[:12])
        if head.startswith(b"OggS"):
            _check_ogg(content)
        elif head.startswith((b"FORM", b"RIFX")) and int.from_bytes(head[4:8]) > len(content):
            raise BadFile("cut short (the file is smaller than its header says)")
        counted = _mp3_samples(content)
        with self._open() as file:
            self.rate, self.channels = file.samplerate, file.channels
            self.length = file.frames if file.frames < _UNKNOWN_LENGTH else 0
            estimated = file.subtype.startswith("MPEG")
        if counted > self.length + _MP3_PADDING and self.length:  # libsndfile would stop early
            raise BadFile(
                "an MP3 of variable bit rate that does not state its length; re-encode it"
            )
        self._promised = 0 if estimated else self.length

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        """Up to `count` frames at a time, interleaved, as float32."""
        found = 0
        with self._open() as file:
            try:
                while len(block := file.read(min(count, self.length or count), "float32")):
                    found += len(block)
                    yield block.reshape(-1)
            except soundfile.SoundFileError as error:
                raise BadFile(f"cut short or damaged ({_said(error)})") from None
        if found < self._promised:
            promise = f"the header promises {self._promised:,} samples, the file has {found:,}"
            raise BadFile(f"cut short ({promise})")

    def _open(self) -> soundfile.SoundFile:
        file = getattr(self._content, "file", None) or io.BytesIO(self._content)
        file.seek(0)
        try:
            return _Forward(file)
        except soundfile.SoundFileError as error:
            raise BadFile(f"not a readable WAV, FLAC, OGG or MP3 file ({_said(error)})") from None


def _said(error: Exception) -> str:
    return str(getattr(error, "error_string", error)).removeprefix("Error : ").rstrip(". ").lower()


def _check_ogg(content: Any) -> None:
    """The last page must be whole, and marked as the end of its stream."""
    tail = bytes(content[max(len(content) - 70_000, 0) :])
    place = len(tail)
    while (place := tail.rfind(b"OggS\0", 0, place)) >= 0:
        page = tail[place:]
        if len(page) > 27 and page[5] & 4:
            segments = page[26]
            if 27 + segments + sum(page[27 : 27 + segments]) <= len(page):
                return
    raise BadFile("cut short (its last Ogg page is missing)")


def _mp3_samples(content: Any) -> int:
    """The samples in an MP3 that does not state them. Any MP3 must have all its frames, whole."""
    position = frames = promised = samples = 0
    if (tag := bytes(content[:10])).startswith(b"ID3"):
        position = 10 + sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1]))
    while size := _mp3_frame_size(int.from_bytes(content[position : position + 4])):
        if not frames:
            first = bytes(content[position : position + 64])
            samples = 1152 if first[1] & 0x18 == 0x18 else 576
            place = max(first.find(b"Xing"), first.find(b"Info"))
            if place > 0 and int.from_bytes(first[place + 4 : place + 8]) & 1:
                promised = int.from_bytes(first[place + 8 : place + 12])
        position, frames = position + size, frames + 1
    if frames and (position > len(content) or (frames < promised and position + 4 > len(content))):
        raise BadFile("cut short (its last MP3 frames are missing)")
    return 0 if promised else frames * samples


def _mp3_frame_size(header: int) -> int:
    """The bytes in the Layer III frame with this header, or 0 if it is not one."""
    version, layer, rate = header >> 19 & 3, header >> 17 & 3, header >> 10 & 3
    kilobits = _MP3_KILOBITS[version == 3][header >> 12 & 15]
    if header >> 21 != 0x7FF or version == 1 or layer != 1 or rate == 3 or not kilobits:
        return 0
    hertz = (44_100, 48_000, 32_000)[rate] // {3: 1, 2: 2, 0: 4}[version]
    return (144_000 if version == 3 else 72_000) * kilobits // hertz + (header >> 9 & 1)
