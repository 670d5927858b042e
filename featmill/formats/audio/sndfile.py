"""Recordings that libsndfile decodes."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile

from featmill.errors import BadFile
from featmill.sources.content import Window

_UNKNOWN_LENGTH = 2**62
# It shortens a length that the file cannot hold, and says so only in its log.
_SIZES = re.compile(r"(?:SSND|BODY|Data Size|riff|data) *: (\d+) \(should be (\d+)\)")
_STREAMED = 0x7F000000  # and above: what programs that write to a pipe give as the size


class _Forward(soundfile.SoundFile):
    def seekable(self) -> bool:
        return False  # or soundfile seeks after each read, which a streamed FLAC does not allow


class SndfileAudio:
    def __init__(self, content: Any) -> None:
        self._content = content
        self._unread = [file := self._open()]  # opening a Vorbis file costs a tenth of reading it
        self.rate, self.channels = file.samplerate, file.channels
        self.length = file.frames if file.frames < _UNKNOWN_LENGTH else 0
        self._log = file.extra_info

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        found, sizes = 0, _SIZES.findall(self._log)
        if "truncated" in self._log or any(int(has) < int(said) < _STREAMED for said, has in sizes):
            raise BadFile("cut short (the file is smaller than its header says)")
        with self._unread.pop() if self._unread else self._open() as file:
            dtype = "int16" if file.subtype == "PCM_16" else "float32"
            try:
                while len(block := file.read(min(count, self.length or count), dtype)):
                    found += len(block)
                    yield block.reshape(-1)
            except soundfile.SoundFileError as error:
                raise _damaged(error) from None
        if found < self.length:
            promise = f"the header promises {self.length:,} samples, the file has {found:,}"
            raise BadFile(f"cut short ({promise})")

    def _open(self) -> soundfile.SoundFile:
        content = self._content
        try:
            return _Forward(io.BytesIO(content) if isinstance(content, bytes) else Window(content))
        except soundfile.SoundFileError as error:
            raise _damaged(error) from None


def _damaged(error: Exception) -> BadFile:
    said = str(getattr(error, "error_string", error)).removeprefix("Error : ")
    return BadFile(f"cut short or damaged ({said.rstrip('. ').lower()})")
