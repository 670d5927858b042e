"""A file's content: its bytes, or for a large one an open file that slices like them."""

from collections.abc import Iterator
from typing import IO, cast

from xxhash import xxh3_128, xxh3_128_digest

from featmill.errors import BadFile, cause
from featmill.messages import sized


class LargeFile:
    """An open file that slices like bytes, without being held in memory."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file = file
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        try:
            self.file.seek(start)
            return self.file.read(max(stop - start, 0))
        except Exception as error:
            raise unreadable(error) from None

    def __del__(self) -> None:
        self.file.close()


Content = bytes | LargeFile


def content_hash(content: Content) -> bytes:
    if isinstance(content, bytes):
        return xxh3_128_digest(content)
    state = xxh3_128()
    for start in range(0, len(content), 4 << 20):
        state.update(content[start : start + (4 << 20)])
    return state.digest()


def unreadable(error: Exception) -> BadFile:
    if isinstance(error, OSError):
        return BadFile(cause(error))
    return BadFile(f"the zip is damaged or cut short ({error or type(error).__name__})")


def too_large(size: int, most: int) -> BadFile:
    return BadFile(f"too large: {sized(size)}, and the limit is {sized(most)}")


def places_of(marker: bytes, content: Content) -> Iterator[int]:
    for start in range(0, len(content), 4 << 20):
        piece, place = content[start : start + (4 << 20) + len(marker) - 1], -1
        while (place := piece.find(marker, place + 1)) >= 0:
            yield start + place


def part_of(content: Content, start: int, end: int) -> Content:
    if isinstance(content, bytes):
        return content[start:end]
    return LargeFile(cast(IO[bytes], Window(content, start, end)), end - start)


class Window:
    """Content as a file. It has its own position, and no name for a library to judge it by."""

    def __init__(self, content: Content, start: int = 0, end: int | None = None) -> None:
        self._content, self._start, self._place = content, start, 0
        self._size = (len(content) if end is None else end) - start

    def read(self, size: int) -> bytes:
        begin, self._place = self._place, max(min(self._place + size, self._size), self._place)
        return self._content[self._start + begin : self._start + self._place]

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = max(offset + (0, self._place, self._size)[whence], 0)
        return self._place

    def tell(self) -> int:
        return self._place

    def close(self) -> None:
        pass
