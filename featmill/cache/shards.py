"""A shard: many files' blocks in one immutable file, named by the hash of its content.

It holds the number of blocks, their 16-byte keys, their lengths, and then the blocks. The hash
also covers the name of its folder, so a shard put among another featurizer's is a miss.
"""

import struct
from collections.abc import Mapping
from itertools import accumulate, pairwise
from pathlib import Path

from xxhash import xxh3_128

from featmill.atomic import replace

SUFFIX = ".shard"
KEY = 16


def write(folder: Path, blocks: Mapping[bytes, bytes]) -> Path:
    lengths = struct.pack(f"<{len(blocks)}Q", *map(len, blocks.values()))
    parts = [b"".join([len(blocks).to_bytes(8, "little"), *blocks, lengths]), *blocks.values()]
    path = folder / _name(folder, *parts)
    replace(path, *parts)
    return path


def read(path: Path) -> dict[bytes, bytes] | None:
    """A shard's blocks by key, or None if it is missing or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if path.name != _name(path.parent, data):
        return None
    count = int.from_bytes(data[:8], "little")
    keys_end = 8 + KEY * count
    keys = [data[start : start + KEY] for start in range(8, keys_end, KEY)]
    ends = accumulate(
        struct.unpack_from(f"<{count}Q", data, keys_end), initial=keys_end + 8 * count
    )
    return dict(zip(keys, [data[start:end] for start, end in pairwise(ends)], strict=True))


def unchecked_keys(path: Path) -> bytes:
    """The keys that a shard claims to hold, end to end. Only `read` can vouch for them."""
    try:
        with open(path, "rb") as file:
            size = KEY * int.from_bytes(file.read(8), "little")
            return file.read(size) if size + 8 <= path.stat().st_size else b""
    except OSError:
        return b""


def _name(folder: Path, *parts: bytes) -> str:
    state = xxh3_128(folder.name.encode())
    for part in parts:
        state.update(part)
    return state.hexdigest() + SUFFIX
