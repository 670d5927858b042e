"""Files to blocks, through the cache: only what it lacks is computed, in parallel."""

import math
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from featmill.blocks.spool import Spool
from featmill.blocks.step import Step
from featmill.cache.keys import Lookup
from featmill.cache.store import FeatureStore
from featmill.codebase import code_digest
from featmill.fingerprints import digest
from featmill.formats.base import Decoder
from featmill.messages import say
from featmill.pipeline.batch import Batch, Outcome
from featmill.pipeline.hashes import FileHashes
from featmill.pipeline.workers import Pace, Workers


@dataclass(eq=False)
class Output:
    """Where one step's blocks go: to the cache for later builds, and to a spool for this one."""

    step: Step
    store: FeatureStore
    spool: Spool
    cached: bool  # whether all of them are in the cache

    @property
    def lacking(self) -> np.ndarray:
        return self.spool.typed < 0


def outputs_of(
    decoder: Decoder, featurizers: Sequence[Step], files: int, root: Path | None
) -> dict[Step, Output]:
    """Steps with one fingerprint, as MFCCs of any count are, share one. No `root`, no cache."""
    decoding = decoder.fingerprint()
    if root and not decoding:
        say(f"{type(decoder).__name__} runs uncached: {decoder.why_uncached}")
    shared: dict[object, Output] = {}
    outputs = {}
    for step in [*featurizers, decoder] if decoder.has_parts else featurizers:
        own, folder = step.fingerprint(), None
        if root and decoding and own:
            folder = root / "features" / digest(decoding, own, code_digest(Batch.__module__))
        elif root and decoding:
            say(f"{step.about()} runs uncached: {step.why_uncached}")
        if (own or step) not in shared:
            # A decoder's blocks describe the rows, and are held as the catalog is.
            spool = Spool(files, root, math.inf if step is decoder else None)
            store = FeatureStore(folder, step.about())
            shared[own or step] = Output(step, store, spool, bool(folder))
        outputs[step] = shared[own or step]
    return outputs


def extract(
    hashes: FileHashes, decoder: Decoder, outputs: Sequence[Output], workers: Workers
) -> np.ndarray:
    """Give each file its blocks, or its fault in `hashes.bad`. The result marks those computed."""
    steps = [output.step for output in outputs]
    pace = Pace.of(hashes.sizes, decoder, steps)
    computed = np.zeros(len(hashes.catalog), bool)
    # Threads read each file once: they ask the cache for its hash, and compute it if that says no.
    asks_cache = workers.share_memory(pace)

    def batch_of(files: np.ndarray) -> Batch:
        cached = [each.store if asks_cache else _held(each, hashes, files) for each in outputs]
        return hashes.batch(files, decoder, steps, cached)

    try:
        if not asks_cache and not all(output.store.was_empty for output in outputs):
            identify(hashes, decoder, workers)
        while len(files := _lacking_after_cache(hashes, outputs)):
            with closing(workers.outcomes(batch_of, files, pace)) as outcomes:
                for outcome in outcomes:
                    computed[_keep(outcome, hashes, outputs)] = True
            asks_cache = False  # what it still claims is in a shard that is damaged or pruned
    finally:
        for output in outputs:
            output.store.save()
        hashes.index.save()
    for output in outputs:
        output.store.tidy()
    return computed


def identify(hashes: FileHashes, decoder: Decoder, workers: Workers) -> None:
    """Hash the files that the index cannot vouch for."""
    batch_of, pace = partial(hashes.batch, decoder=decoder), Pace.of(hashes.sizes, decoder, [])
    for outcome in workers.outcomes(batch_of, np.flatnonzero(~hashes.known), pace):
        hashes.note(outcome)


def _lacking_after_cache(hashes: FileHashes, outputs: Sequence[Output]) -> np.ndarray:
    """Take what the cache has for the known files, and give the good ones that still lack some."""
    good, lacking = hashes.good, np.zeros(len(hashes.catalog), bool)
    for output in outputs:
        files = np.flatnonzero(output.lacking & hashes.known & good)
        if len(files) and not output.store.was_empty:
            wanted = Lookup(keys := hashes.keys(files))
            for places, blocks in output.store.fetch(wanted):
                output.spool.add(files[places], blocks)
            firsts = wanted.places(keys)
            output.spool.share(files[firsts >= 0], files[firsts[firsts >= 0]])
        lacking |= output.lacking
    return np.flatnonzero(lacking & good)


def _held(output: Output, hashes: FileHashes, files: np.ndarray) -> Container[bytes]:
    """The keys of those of `files` that have their block."""
    return set(map(bytes, hashes.keys(files[output.spool.typed[files] >= 0])))


def _keep(outcome: Outcome, hashes: FileHashes, outputs: Sequence[Output]) -> np.ndarray:
    """The result is the files that anything was computed for."""
    changed = hashes.note(outcome)
    for output, (files, blocks, why_uncached) in zip(outputs, outcome.made, strict=True):
        output.spool.typed[changed] = -1  # those blocks are of the files' earlier content
        if why_uncached and output.cached:
            say(f"{output.step.about()} runs uncached: {why_uncached}")
            output.cached = False
        if len(files):
            output.spool.add(files, blocks)
        if len(files) and not why_uncached:
            output.store.add(hashes.keys(files), blocks)
    return np.concatenate([made.files for made in outcome.made])
