"""Files to blocks, through the cache: only what it lacks is computed, in parallel."""

import math
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from featmill.blocks.spool import Spool
from featmill.blocks.step import StaysHere, Step
from featmill.cache.keys import Lookup
from featmill.cache.store import FeatureStore
from featmill.codebase import code_digest
from featmill.fingerprints import arithmetic, digest
from featmill.formats.base import Decoder
from featmill.messages import say
from featmill.pipeline import spot_check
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
    stays_here: bool = False  # whether workers cannot be trusted with it
    samples: list[spot_check.Sample] = field(default_factory=list)  # of a user's, for the receipt

    @property
    def own(self) -> Any:
        """The step, if it is a user's function."""
        return self.step if getattr(self.step, "title", "") else None

    def stop_caching(self, reason: str) -> None:
        if self.cached:
            say(f"{self.step.about()} runs uncached: {reason}")
        self.cached = False

    @property
    def claimed(self) -> Container[bytes]:
        return () if self.store.was_empty else self.store

    @property
    def lacking(self) -> np.ndarray:
        return self.spool.typed < 0


def outputs_of(
    decoder: Decoder, featurizers: Sequence[Step], files: int, root: Path | None, workers: Workers
) -> dict[Step, Output]:
    """Steps with one fingerprint, as MFCCs of any count are, share one. No `root`, no cache."""
    decoding, machines = decoder.fingerprint(), [arithmetic(), *workers.unlike]
    if root and not decoding:
        say(f"{type(decoder).__name__} runs uncached: {decoder.why_uncached}")
    shared: dict[object, Output] = {}
    outputs = {}
    for step in [*featurizers, decoder] if decoder.has_parts else featurizers:
        own, folder = step.fingerprint(), None
        if root and decoding and own:
            its = decoding if (other := step.decoding(decoder)) is decoder else other.fingerprint()
            folder = root / "features" / digest(its, own, code_digest(Batch.__module__), machines)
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
    computed = np.zeros(len(hashes.catalog), bool)
    # Threads read each file once: they ask the cache for its hash, and compute it if that says no.
    asks_cache = workers.share_memory(Pace.of(hashes.sizes, decoder, [o.step for o in outputs]))
    own = [output for output in outputs if output.own]
    sent: set[Output] = set()  # those whose copies in workers have repeated their answers
    try:
        if not asks_cache and not all(output.store.was_empty for output in outputs):
            identify(hashes, decoder, workers)
        for output in outputs:
            _take_from_cache(hashes, decoder, output)
        while unfinished := [output for output in outputs if (output.lacking & hashes.good).any()]:
            movable = [output for output in unfinished if not output.stays_here]
            those, by = (movable, workers) if movable else (unfinished, Workers(1))
            if _compute(hashes, decoder, those, by, asks_cache, computed):
                sent.update(those)
            asks_cache = False  # what it still claims is in a shard that is damaged or pruned
            for output in outputs:
                _take_from_cache(hashes, decoder, output)
        for output in own:
            _conclude(hashes, output, ask_twice=output.cached and output not in sent)
    finally:
        for output in own:
            output.own.finish()
        for output in outputs:
            output.store.save()
        hashes.index.save()
    for output in outputs:
        output.store.tidy()
    return computed


def identify(hashes: FileHashes, decoder: Decoder, workers: Workers) -> None:
    """Hash the files that the index cannot vouch for."""
    batch_of, pace = partial(hashes.batch, decoder=decoder), Pace.of(hashes.sizes, decoder, [])
    for outcome, _ in workers.outcomes(batch_of, np.flatnonzero(~hashes.known), pace):
        hashes.note(outcome)


def _take_from_cache(hashes: FileHashes, decoder: Decoder, output: Output) -> None:
    """What it has for the known files. A user's function must first give a few of those again."""
    files = np.flatnonzero(output.lacking & hashes.known & hashes.good)
    if not len(files) or output.store.was_empty:
        return
    wanted, by_shard = Lookup(keys := hashes.keys(files)), []
    for places, blocks in output.store.fetch(wanted):
        output.spool.add(files[places], blocks)
        by_shard.append(np.sort(files[places]))
    firsts = wanted.places(keys)
    output.spool.share(files[firsts >= 0], files[firsts[firsts >= 0]])
    if output.own:
        samples = spot_check.samples_of(hashes, output.spool, by_shard)
        reader = hashes.batch(files[:0], decoder).reader
        if not spot_check.passes(output.own, samples, reader, decoder, output.store):
            output.spool.typed[files] = -1


def _compute(
    hashes: FileHashes,
    decoder: Decoder,
    outputs: Sequence[Output],
    workers: Workers,
    asks_cache: bool,
    computed: np.ndarray,
) -> bool:
    """One pass over the files that lack a block. The result is whether workers made any."""
    steps, lacking = [output.step for output in outputs], [output.lacking for output in outputs]
    files, sent = np.flatnonzero(np.any(lacking, axis=0) & hashes.good), np.zeros_like(computed)

    def batch_of(files: np.ndarray) -> Batch:
        cached = [each.claimed if asks_cache else _held(each, hashes, files) for each in outputs]
        return hashes.batch(files, decoder, steps, cached)

    try:
        pace = Pace.of(hashes.sizes, decoder, steps)
        with closing(workers.outcomes(batch_of, files, pace)) as outcomes:
            for outcome, by_worker in outcomes:
                computed[_keep(outcome, hashes, outputs)] = True
                sent[outcome.files] = by_worker
    except StaysHere as refusal:
        hashes.bad = {file: why for file, why in hashes.bad.items() if not sent[file]}
        for output, lacked in zip(outputs, lacking, strict=True):
            if output.own and refusal.title in ("", output.own.title):
                output.stays_here = True
                if refusal.reason:
                    say(f"{output.own.title} runs in this process only: {refusal.reason}")
                if (sent & lacked).any():
                    output.spool.typed[sent & lacked] = -1
                    output.store.discard()
        return False
    return bool(sent.any())


def _conclude(hashes: FileHashes, output: Output, ask_twice: bool) -> None:
    """A user's function is asked twice only now, so that its state has moved on in row order."""
    if reason := output.own.inconstancy(ask_twice):
        output.store.discard()
        output.stop_caching(reason)
    if output.cached:
        made = np.flatnonzero(~output.lacking & hashes.good)
        output.samples = spot_check.samples_of(hashes, output.spool, [made])


def _held(output: Output, hashes: FileHashes, files: np.ndarray) -> Container[bytes]:
    """The keys of those of `files` that have their block."""
    return set(map(bytes, hashes.keys(files[output.spool.typed[files] >= 0])))


def _keep(outcome: Outcome, hashes: FileHashes, outputs: Sequence[Output]) -> np.ndarray:
    """The result is the files that anything was computed for."""
    changed = hashes.note(outcome)
    for output, (files, blocks, why_uncached) in zip(outputs, outcome.made, strict=True):
        output.spool.typed[changed] = -1  # those blocks are of the files' earlier content
        if why_uncached:
            output.stop_caching(why_uncached)
        if len(files):
            output.spool.add(files, blocks)
        if len(files) and not why_uncached:
            output.store.add(hashes.keys(files), blocks)
    return np.concatenate([made.files for made in outcome.made])
