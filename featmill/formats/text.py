"""Bytes to text."""

import codecs
from dataclasses import dataclass
from typing import Any

from featmill.errors import BadFile
from featmill.options import option


def _encoding_name(value: Any) -> str:
    try:
        "".encode(value)
        return codecs.lookup(value).name
    except (LookupError, TypeError):
        raise ValueError("takes the name of an encoding, such as utf-8 or cp1252") from None


@dataclass(frozen=True)
class Encoding:
    encoding: str | None = option(None, _encoding_name, "NAME", "The encoding of text files.")


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that was assumed if it is not UTF-8."""
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff"), ""
    except UnicodeError as error:
        if encoding:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise BadFile(f"line {line}: not {encoding} text; give another --encoding") from None
    from charset_normalizer import from_bytes

    # Without the list, Western text is often taken for cp1250.
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise BadFile(
            "not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8, or give its --encoding"
        )
    return str(match), match.encoding.replace("_", "-")
