"""Before a user's features are reused, their function must give a few of the cached rows again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from featmill.blocks.spool import Spool
from featmill.cache.records import Record
from featmill.cache.store import FeatureStore
from featmill.errors import BadFile
from featmill.formats.base import Decoder
from featmill.messages import say
from featmill.pipeline.plan import Plan
from featmill.sources.content import content_hash
from featmill.sources.reader import Reader
from featmill.sources.source import Source

if TYPE_CHECKING:
    from featmill.pipeline.hashes import FileHashes

CALLS = 3


class Sample(NamedTuple):
    """A cached row, as JSON holds it."""

    path: str
    hint: str
    content_hash: str
    part: int
    row: dict[str, Any]


def samples_of(hashes: "FileHashes", spool: Spool, groups: Sequence[np.ndarray]) -> list[Sample]:
    """A first, a middle and a last row, from different groups of files as far as there are any.

    Shards make good groups, since each was written by one build.
    """
    groups, samples = sorted(filter(len, groups), key=min), {}
    for step in range(CALLS if groups else 0):
        files = _along(groups, step)
        file = int(_along(files, step))
        part, path = _along(range(spool.counts[file]), step), hashes.catalog.paths[file]
        (block,) = spool.each_row(np.array([file]), np.array([part]))
        row = {name: block[name][0].tolist() for name in block.dtype.names or ()}
        hint, hashed = hashes.catalog.hints.get(path, ""), hashes.hashes[file].tobytes().hex()
        path = hashes.source.stored(path)
        samples[file, part] = Sample(path, hint, hashed, part, row)
    return list(samples.values())


def passes(
    own: Any, samples: Sequence[Sample], reader: Reader, decoder: Decoder, store: FeatureStore
) -> bool:
    """If not, the store is emptied. A function is checked once in a build."""
    if not samples or any(own.asked_again):
        return True
    rows = []
    try:
        for path, hint, hashed, part, row in samples:
            content, _ = reader.read(path, decoder.most_bytes, decoder.whole_bytes)
            if content_hash(content).hex() != hashed:
                return False
            rows.append((decoder(content, hint), part, row))
        if own.gives(rows):
            return True
    except BadFile:  # the file has changed meanwhile, which tells nothing of the function
        return False
    say(
        f"{own.title} no longer gives its cached rows, so something outside its fingerprint has "
        "changed. All of its features are computed again."
    )
    store.discard()
    return False


def confirms(plan: Plan, source: Source, root: Path, answer: Record) -> bool:
    """Whether each of the plan's functions passes on the samples in a receipt's answer."""
    dataset = replace(plan.dataset, **answer["found"]) if answer["found"] else plan.dataset
    each = zip(plan.own_featurizers, answer["samples"], answer["stores"], strict=True)
    try:
        return all(
            passes(own, samples, source.reader, dataset.decoder(), _store(root, name))
            for own, samples, name in each
        )
    finally:
        for own in plan.own_featurizers:
            own.finish()


def _store(root: Path, name: str) -> FeatureStore:
    return FeatureStore(root / "features" / Path(name).name, "")


def _along(values: Any, step: int) -> Any:
    return values[step * (len(values) - 1) // (CALLS - 1)]
