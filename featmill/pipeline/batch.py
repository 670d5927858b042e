"""The unit of parallel work: read some files, hash them, and compute the blocks that they lack.

The same function runs on a thread, in a worker process and on a Dask worker. It never writes.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from featmill.blocks.packed import Blocks
from featmill.blocks.step import Step, Uncached
from featmill.errors import BadFile
from featmill.formats.base import Decoder
from featmill.sources.content import LargeFile, content_hash
from featmill.sources.reader import Reader
from featmill.sources.stamps import NO_STAMP, as_rows

_DECODED_BYTES = 64 << 20  # held at once, however well the files were compressed

# Once glibc has freed a block this large, it keeps that much for reuse. Otherwise it gives each
# batch's memory back to the system, and every file that is read faults its pages in anew.
bytes(30 << 20)


@dataclass(frozen=True)
class Batch:
    reader: Reader
    decoder: Decoder
    steps: Sequence[Step]  # with none, the files are only hashed
    cached: Sequence[Container[bytes]]  # for each step, the keys that it need not compute
    files: np.ndarray  # their positions in the catalog
    paths: Sequence[str]
    hints: dict[str, str]


class Made(NamedTuple):
    """The new blocks of one step."""

    files: np.ndarray
    blocks: Blocks
    why_uncached: str


class Outcome(NamedTuple):
    files: np.ndarray
    paths: Sequence[str]
    stamps: np.ndarray  # as each file was read
    hashes: np.ndarray  # zeros for a file that could not be
    bad: dict[int, BadFile]  # by position in the batch
    made: list[Made]


Decoded = tuple[int, bytes, Any]  # a position in the batch, the file's key, and what it decodes to


def key_of(content_hash: bytes, hint: str) -> bytes:
    return xxh3_128_digest(content_hash + hint.encode()) if hint else content_hash


def run(batch: Batch) -> Outcome:
    decoder, read, hints = batch.decoder, batch.reader.read, batch.hints
    most, streams = decoder.most_bytes, decoder.streams
    stamps, hashes = [NO_STAMP] * len(batch.paths), [bytes(16)] * len(batch.paths)
    results: list[dict[int, Any]] = [{} for _ in batch.steps]
    bad: dict[int, BadFile] = {}
    decoded: list[Decoded] = []
    held = 0
    for place, path in enumerate(batch.paths):
        hint = hints.get(path, "")
        try:
            content, stamp = read(path, most, streams)
            if large := isinstance(content, LargeFile):
                decoder(content, hint)  # its header may refuse it before all of it is hashed
            hashed = content_hash(content)
            stamps[place], hashes[place] = stamp, hashed
            key = key_of(hashed, hint)
            for known in batch.cached:
                if key not in known:
                    break
            else:
                continue
            item = decoder(content, hint)
            if large:
                _compute(batch, [*decoded, (place, key, item)], results, bad)  # in their order
                decoded, held = [], 0
                if content_hash(content) != hashed:  # it was not all read at once
                    raise BadFile("it changed while it was being read; build again")
                continue
        except BadFile as error:
            bad[place] = error.with_traceback(None)
            for own in results:
                own.pop(place, None)
            continue
        decoded.append((place, key, item))
        if (held := held + getattr(item, "nbytes", 0)) > _DECODED_BYTES:
            _compute(batch, decoded, results, bad)
            decoded, held = [], 0
    _compute(batch, decoded, results, bad)
    keys = np.frombuffer(b"".join(hashes), "<u8").reshape(-1, 2)
    made = [_packed(batch.files, own) for own in results]
    return Outcome(batch.files, batch.paths, as_rows(b"".join(stamps)), keys, bad, made)


def _compute(
    batch: Batch, decoded: list[Decoded], results: list[dict[int, Any]], bad: dict[int, BadFile]
) -> None:
    for step, known, own in zip(batch.steps, batch.cached, results, strict=True):
        if not (
            lacking := [each for each in decoded if each[1] not in known and each[0] not in bad]
        ):
            continue
        computed = step.compute([item for _, _, item in lacking])
        for (place, _, _), result in zip(lacking, computed, strict=True):
            if not isinstance(result, BadFile):
                own[place] = result
            else:
                bad[place] = result.with_traceback(None)


def _packed(files: np.ndarray, results: dict[int, Any]) -> Made:
    why = next((each.reason for each in results.values() if type(each) is Uncached), "")
    blocks = [each.block if type(each) is Uncached else each for each in results.values()]
    return Made(files[list(results)], Blocks.of(blocks), why)
