"""What every decoder has."""

from dataclasses import dataclass
from typing import Any, ClassVar

from featmill import limits
from featmill.errors import BadFile


@dataclass(frozen=True)
class Decoder:
    """Its fields, its module's code and its `libraries` are part of the cache key."""

    libraries: ClassVar[tuple[str, ...]] = ()
    most_bytes: ClassVar[int] = limits.FILE_BYTES
    streams: ClassVar[bool] = False  # whether it takes a LargeFile
    batch_bytes: ClassVar[int] = 6 << 20  # of files, for a small part of a second's work
    threads_from_bytes: ClassVar[int] = 0  # on smaller files, it mostly holds the GIL

    def __call__(self, content: Any, hint: str) -> Any:
        """What featurizers take. `hint` is what the dataset knows of this file, if anything."""
        raise NotImplementedError


def check_is_data(head: bytes) -> None:
    """Refuse what commonly stands in for a data file, given its first bytes."""
    if not head:
        raise BadFile("empty file")
    if head.startswith(b"version https://git-lfs"):
        raise BadFile("a Git LFS pointer, not the file itself; run `git lfs pull`")
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise BadFile("a web page, not the file itself; download the raw file")
