"""Recordings that libsndfile decodes."""

from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import soundfile

from featmill.errors import BadFile

_UNKNOWN_LENGTH = 2**62


class _Forward(soundfile.SoundFile):
    def seekable(self) -> bool:
        return False  # or soundfile seeks after each read, which a streamed FLAC does not allow


class SndfileAudio:
    def __init__(self, rewound: Callable[[], IO[bytes]]) -> None:
        self._rewound = rewound
        with self._open() as file:
            self.rate, self.channels = file.samplerate, file.channels
            self.length = file.frames if file.frames < _UNKNOWN_LENGTH else 0

    def blocks(self, count: int) -> Iterator[np.ndarray]:
        found = 0
        with self._open() as file:
            try:
                while len(block := file.read(min(count, self.length or count), "float32")):
                    found += len(block)
                    yield block.reshape(-1)
            except soundfile.SoundFileError as error:
                raise _damaged(error) from None
        if found < self.length:
            promise = f"the header promises {self.length:,} samples, the file has {found:,}"
            raise BadFile(f"cut short ({promise})")

    def _open(self) -> soundfile.SoundFile:
        try:
            return _Forward(self._rewound())
        except soundfile.SoundFileError as error:
            raise _damaged(error) from None


def _damaged(error: Exception) -> BadFile:
    said = str(getattr(error, "error_string", error)).removeprefix("Error : ")
    return BadFile(f"cut short or damaged ({said.rstrip('. ').lower()})")
