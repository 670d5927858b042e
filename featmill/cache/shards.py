"""A shard: many files' blocks in one immutable file, named by the hash of its content.

It holds, in 64-bit words, the number of blocks, their keys (two words each) and how many arrays
each has; the arrays' types' numbers, their counts of rows and the length of what follows; then the
types as JSON; then the arrays. The hash also covers the name of its folder, so a shard put among
another step's is a miss.
"""

import json
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from featmill.atomic import replace
from featmill.blocks.packed import Blocks, Buffer
from featmill.blocks.rowtype import RowType
from featmill.cache.keys import as_keys

SUFFIX = ".shard"


def write(folder: Path, keys: np.ndarray, blocks: Blocks) -> Path:
    types = json.dumps([each.as_json() for each in blocks.types]).encode()
    types += b" " * (-(len(types) + 8 * len(keys)) % 16)  # which keeps the arrays aligned
    of_blocks = [len(keys)], keys.view("<i8").ravel(), blocks.arrays
    words = *of_blocks, blocks.typed, blocks.counts, [len(types)]
    head = np.concatenate(words).astype("<i8").tobytes() + types
    path = folder / _name(folder, head, blocks.data)
    replace(path, head, memoryview(blocks.data))
    return path


def checked_bytes(path: Path) -> bytes | None:
    """None if the shard is missing or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return data if path.name == _name(path.parent, data) else None


def read(path: Path) -> tuple[np.ndarray, Blocks] | None:
    """A shard's keys and blocks, or None if it is missing or damaged."""
    if (data := checked_bytes(path)) is None:
        return None
    count = int.from_bytes(data[:8], "little")
    total = int(np.frombuffer(data, "<i8", count, 8 + 16 * count).sum())
    words = np.frombuffer(data, "<i8", 3 * count + 2 * total + 2)
    cuts = [2 * count, 3 * count, 3 * count + total]
    keys, arrays, typed, counts = np.split(words[1:-1].copy(), cuts)
    start = words.nbytes + words[-1]
    types = list(map(RowType.from_json, json.loads(data[words.nbytes : start])))
    blocks = Blocks(types, typed, counts, arrays, memoryview(data)[start:])
    return keys.view("<u8").reshape(-1, 2), blocks


def unchecked_keys(path: Path) -> np.ndarray:
    """The keys that a shard claims to hold. Only `read` can vouch for them."""
    try:
        with open(path, "rb") as file:
            size = 16 * int.from_bytes(file.read(8), "little")
            return as_keys(file.read(size) if size + 8 <= path.stat().st_size else b"")
    except (OSError, ValueError):
        return as_keys(b"")


def _name(folder: Path, *parts: Buffer) -> str:
    state = xxh3_128(folder.name.encode())
    for part in parts:
        state.update(part)
    return state.hexdigest() + SUFFIX
