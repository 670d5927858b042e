"""A table in gzip, bzip2, xz or Zstandard."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from featmill import limits
from featmill.errors import BadFile
from featmill.messages import sized

_FREE_BYTES = 256 << 20  # up to which a file may expand by any factor
_OPENERS: dict[bytes, tuple[str, Callable[[Any], Any]]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": ("bzip2", bz2.open),
    rb"\xfd7zXZ\0": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", lambda file: pa.CompressedInputStream(file, "zstd")),
}


def expanded(data: bytes) -> bytes:
    """What the file holds, which is itself if it is not compressed."""
    for signature, (name, opener) in _OPENERS.items():
        if re.match(signature, data):
            out = io.BytesIO()
            try:
                with opener(io.BytesIO(data)) as file:
                    while piece := file.read(1 << 22):
                        check_expansion(len(data), out.tell() + len(piece))
                        out.write(piece)
            except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException):
                raise BadFile(f"a {name} file that is cut short or damaged") from None
            return out.getvalue()
    return data


def check_expansion(packed: int, unpacked: int) -> None:
    most = min(limits.FILE_BYTES, max(_FREE_BYTES, limits.EXPANSION * packed))
    if unpacked > most:
        raise BadFile(f"it expands past the limit of {sized(most)} for a file of its size")
