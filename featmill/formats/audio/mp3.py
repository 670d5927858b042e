"""MP3 has no container: where joined files meet, and whether one is whole."""

import re
from typing import Any

import av

from featmill.errors import BadFile
from featmill.sources.content import places_of

# An encoder's first frame holds no sound. It counts the frames, and the silence around them.
_COUNTING = re.compile(rb"(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](....)", re.DOTALL)
_COUNT_OFFSETS = (13, 21, 36)  # in that frame, by its version and channels
_LONGEST_FRAME, _SHORTEST_PART = 1441, 100


def spans_of_parts(content: Any) -> list[tuple[int, int]]:
    """Of the files that were joined, without their ID3 tags. Each has its own silence to drop."""
    gaps = []
    for place in places_of(b"ID3", content):
        if re.fullmatch(
            rb"ID3[\2-\4]\0[\0\x10\x40\x80\xc0][\0-\x7f]{4}", tag := content[place : place + 10]
        ):
            gaps.append((place, place + 10 + sum(b << 7 * n for n, b in enumerate(tag[:5:-1]))))
    for place in (*places_of(b"Xing\0\0\0", content), *places_of(b"Info\0\0\0", content)):
        starts = [place - offset for offset in _COUNT_OFFSETS if offset <= place]
        gaps += [(at, at) for at in starts if content[at : at + 1] == b"\xff"][:1]
    spans, start = [], 0
    for begin, end in (*sorted(gaps), (len(content), 0)):
        if begin - start >= _SHORTEST_PART:
            spans.append((start, begin))
        start = max(start, end)
    return spans or [(0, len(content))]


def check_whole(content: Any, start: int, first: Any, last: Any, count: int) -> None:
    """From the first and the last of the `count` packets of the part at `start`."""
    place = start + first.pos
    found = _COUNTING.search(content[max(place - _LONGEST_FRAME, start) : place])
    is_frame = (data := bytes(last))[:2] == bytes(first)[:2]
    is_whole = not is_frame or av.CodecContext.create("mp3", "r").parse(data)
    if not is_whole or (found and count < int.from_bytes(found[1]) - 1):
        raise BadFile("cut short (its last MP3 frames are missing)")
