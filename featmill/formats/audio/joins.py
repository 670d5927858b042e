"""Where files that were joined end to end meet. Every library stops at the first join, or errs."""

import re
from itertools import pairwise
from typing import Any

from featmill.sources.content import places_of

# What begins a file: some letters to search for, their offset, and the whole of it.
_BEGINNINGS = [
    (letters, offset, re.compile(pattern or re.escape(letters), re.DOTALL))
    for letters, offset, pattern in (
        (b"WAVE", 8, rb"RIFF....WAVE"),
        (b"AIF", 8, rb"FORM....AIF[FC]"),
        (b"ftyp", 4, rb"\0\0\0.ftyp"),
        (b"\x1a\x45\xdf\xa3", 0, rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86]"),
        (b"fLaC", 0, rb"fLaC[\0\x80]\0\0\x22"),
        (b"OggS\0\2\0\0", 0, None),
        (b"caff\0\1\0\0", 0, None),
        (b".snd\0\0\0", 0, None),
        (b"riff\x2e\x91\xcf\x11", 0, None),
        (b"\x30\x26\xb2\x75\x8e\x66\xcf\x11", 0, None),
        (b"Creative Voice File", 0, None),
        (b"NIST_1A\n", 0, None),
        (b"#!AMR", 0, rb"#!AMR(-WB)?\n"),
    )
]
_ID3 = re.compile(rb"ID3[\2-\4]\0[\0\x10\x40\x80\xc0][\0-\x7f]{4}")
_XING_OFFSETS = (13, 21, 36)  # in an MP3's first frame, by its version and channels
_SHORTEST = 200  # bytes of a part; the streams of one Ogg file begin closer together


def spans_of_parts(content: Any) -> list[tuple[int, int]]:
    if (head := content[:32]).startswith((b"ID3", b"\xff")):
        return _of_mp3(content)
    starts = [0]
    for letters, offset, pattern in _BEGINNINGS:
        for place in places_of(letters, content) if pattern.match(head) else ():
            start = place - offset
            if start > starts[-1] + _SHORTEST and pattern.match(content[start : start + 32]):
                starts.append(start)
    return list(pairwise([*starts, len(content)]))


def _of_mp3(content: Any) -> list[tuple[int, int]]:
    """Without their ID3 tags. An encoder's first frame says what silence it added to the part."""
    gaps = []
    for place in places_of(b"ID3", content):
        if _ID3.match(tag := content[place : place + 10]):
            gaps.append((place, place + 10 + sum(b << 7 * n for n, b in enumerate(tag[:5:-1]))))
    for place in (*places_of(b"Xing\0\0\0", content), *places_of(b"Info\0\0\0", content)):
        starts = [place - offset for offset in _XING_OFFSETS if offset <= place]
        gaps += [(at, at) for at in starts if content[at : at + 1] == b"\xff"][:1]
    spans, start = [], 0
    for begin, end in (*sorted(gaps), (len(content), 0)):
        if begin - start >= _SHORTEST:
            spans.append((start, begin))
        start = max(start, end)
    return spans or [(0, len(content))]
