"""The unit of parallel work: read some files, hash them, and compute the blocks that they lack.

The same function runs on a thread, in a worker process and on a Dask worker. It never writes.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from xxhash import xxh3_128_digest

from featmill.errors import BadFile, FeaturizerFailed
from featmill.featurizers.base import Featurizer
from featmill.formats.base import Decoder
from featmill.sources.readers import LargeFile, Reader, content_hash

_DECODED_BYTES = 64 << 20  # held at once, however well the files were compressed

# Once glibc has freed a block this large, it keeps that much for reuse. Otherwise it gives each
# batch's memory back to the system, and every file that is read faults its pages in anew.
bytes(30 << 20)


@dataclass(frozen=True)
class Batch:
    reader: Reader
    decoder: Decoder
    featurizers: Sequence[Featurizer]  # with none, the files are only hashed
    cached: Sequence[Container[bytes]]  # for each featurizer, the keys that it need not compute
    paths: Sequence[str]
    hints: dict[str, str]


@dataclass
class Outcome:
    paths: Sequence[str]
    blocks: list[dict[bytes, bytes]]  # for each featurizer, the new blocks by key
    read: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)  # stamp and hash, by path
    bad: dict[str, BadFile] = field(default_factory=dict)


def key_of(content_hash: bytes, hint: str | None) -> bytes:
    return xxh3_128_digest(content_hash + hint.encode()) if hint else content_hash


def run(batch: Batch) -> Outcome:
    outcome = Outcome(batch.paths, [{} for _ in batch.featurizers])
    decoder, read, hints = batch.decoder, batch.reader.read, batch.hints
    most, streams = decoder.most_bytes, decoder.streams
    decoded: list[tuple[str, bytes, Any]] = []
    held = 0
    for path in batch.paths:
        hint = hints.get(path, "")
        try:
            content, stamp = read(path, most, streams)
            if large := isinstance(content, LargeFile):
                decoder(content, hint)  # its header may refuse it before all of it is hashed
            hashed = content_hash(content)
            outcome.read[path] = stamp, hashed
            key = key_of(hashed, hint)
            for known in batch.cached:
                if key not in known:
                    break
            else:
                continue
            item = decoder(content, hint)
            if large:
                _compute(batch, [(path, key, item)], outcome)
                if content_hash(content) != hashed:  # it was not all read at once
                    for blocks in outcome.blocks:
                        blocks.pop(key, None)
                    raise BadFile("it changed while it was being read; build again")
                continue
        except BadFile as error:
            outcome.bad[path] = error.with_traceback(None)
            continue
        decoded.append((path, key, item))
        if (held := held + getattr(item, "nbytes", 0)) > _DECODED_BYTES:
            _compute(batch, decoded, outcome)
            decoded, held = [], 0
    _compute(batch, decoded, outcome)
    return outcome


def _compute(batch: Batch, decoded: list[tuple[str, bytes, Any]], outcome: Outcome) -> None:
    for featurizer, known, new in zip(batch.featurizers, batch.cached, outcome.blocks, strict=True):
        if not (lacking := [each for each in decoded if each[1] not in known]):
            continue
        blocks = featurizer.compute([item for _, _, item in lacking])
        for (path, key, _), block in zip(lacking, blocks, strict=True):
            if isinstance(block, bytes):
                new[key] = block
            elif path not in outcome.bad or isinstance(block, FeaturizerFailed):
                outcome.bad[path] = block.with_traceback(None)
