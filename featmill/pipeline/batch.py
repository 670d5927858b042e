"""The unit of parallel work: read some files, hash them, and compute the blocks that they lack.

The same function runs on a thread, in a worker process and on a Dask worker. It never writes.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from featmill.blocks.packed import Blocks
from featmill.blocks.step import Result, Step, Uncached
from featmill.errors import BadFile
from featmill.formats.base import Decoder
from featmill.pipeline import by_parts
from featmill.sources.content import LargeFile, content_hash
from featmill.sources.reader import Reader
from featmill.sources.stamps import NO_STAMP, as_rows

_MANY_FILES = 32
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
    listed: np.ndarray  # their stamps in the listing
    hints: Sequence[str]  # for each path, or none at all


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
    most, whole = decoder.most_bytes, decoder.whole_bytes
    stamps, hashes = [NO_STAMP] * len(batch.paths), [bytes(16)] * len(batch.paths)
    results: list[dict[int, Any]] = [{} for _ in batch.steps]
    bad: dict[int, BadFile] = {}
    decoded: list[Decoded] = []
    held = 0
    many = decoder.reads_ahead and len(batch.paths) >= _MANY_FILES
    ahead = batch.reader.ahead(batch.paths, batch.listed) if many else [None] * len(batch.paths)
    for place, path in enumerate(batch.paths):
        hint = hints[place] if hints else ""
        try:
            content, stamp = ahead[place] or read(path, most, whole)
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
    def lacking(step: int) -> dict[int, Any]:
        known = batch.cached[step]
        return {
            place: item for place, key, item in decoded if key not in known and place not in bad
        }

    def keep(step: int, computed: Iterable[tuple[int, Result]]) -> None:
        own = results[step]
        for place, result in computed:
            if isinstance(result, BadFile):
                bad[place] = result.with_traceback(None)
            else:
                own[place] = result

    steps = dict(enumerate(batch.steps))
    if batch.decoder.cuts and (of_parts := [n for n in steps if steps[n] != batch.decoder]):
        made = by_parts.computed([steps.pop(n) for n in of_parts], list(map(lacking, of_parts)))
        for number, own in zip(of_parts, made, strict=True):
            keep(number, own.items())
    for number, step in steps.items():
        if items := lacking(number):
            keep(number, zip(items, step.compute(list(items.values())), strict=True))


def _packed(files: np.ndarray, results: dict[int, Any]) -> Made:
    why = next((each.reason for each in results.values() if type(each) is Uncached), "")
    blocks = [each.block if type(each) is Uncached else each for each in results.values()]
    return Made(files[list(results)], Blocks.of(blocks), why)
