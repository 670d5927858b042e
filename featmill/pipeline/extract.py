"""Files to blocks, through the cache: only what it lacks is computed, in parallel."""

import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from featmill.cache.index import FileIndex
from featmill.cache.store import FeatureStore
from featmill.errors import FeatmillError, FeaturizerFailed
from featmill.featurizers.base import Featurizer, Uncached, fingerprint_of
from featmill.fingerprints import code_digest, digest
from featmill.formats.base import Decoder
from featmill.messages import progress, say
from featmill.parallel import as_finished
from featmill.pipeline.batch import Batch, Outcome, key_of, run
from featmill.sources.source import Source
from featmill.sources.stamps import NO_STAMP

_BATCH_FILES = 250
_BATCH_SECONDS = 0.25  # for Python-speed featurizers, whose batches are sized by timing them
# The work that repays starting processes, by whether it is a user's function or only the decoding
# of tiny images, whose workers have more to import and more to send back.
_WORTH_PROCESSES_SECONDS = {True: 0.6, False: 1.2}

Runner = Callable[[list[Batch]], Iterator[Outcome]]


class Extraction:
    """The blocks of a source's files."""

    def __init__(
        self,
        root: Path,
        source: Source,
        dataset: str,
        decoder: Decoder,
        featurizers: Sequence[Featurizer],
        hints: dict[str, str],
        read_only: bool = False,
    ) -> None:
        self.index = FileIndex(root, source, dataset)
        self.hashes: dict[str, bytes] = {}
        self.bad: dict[str, str] = {}
        self.cacheable = True
        self._source, self._decoder, self._featurizers = source, decoder, featurizers
        self._hints = hints
        self.stores = []
        decoding = fingerprint_of(decoder), code_digest("featmill.pipeline.batch")
        for featurizer in featurizers:
            if (fingerprint := featurizer.fingerprint()) is None:
                self._uncached(featurizer, featurizer.why_uncached)
            folder = root / "features" / digest(decoding, fingerprint) if fingerprint else None
            self.stores.append(FeatureStore(folder, featurizer.about(), read_only))

    def compute(self, paths: list[str], jobs: int | None, remote: Runner | None = None) -> None:
        """Bring every file's blocks into the stores, or its fault into `bad`."""
        slow = any(each.holds_gil for each in self._featurizers)
        if least := self._decoder.threads_from_bytes:
            slow = slow or sum(self._source.sizes(paths)) < least * len(paths)
        try:
            if (slow or remote) and not all(store.was_empty for store in self.stores):
                self.identify(paths, jobs, remote)  # workers cannot look into the cache
            lacking = self.lacking(paths)
            if remote:
                outcomes = remote(self._batches(lacking, portable=True, most=32 if slow else None))
            elif slow:
                outcomes = self._in_processes(lacking, jobs)
            else:
                outcomes = as_finished(run, self._batches(lacking), jobs)
            self._collect(outcomes, len(lacking))
        finally:
            for store in self.stores:
                store.save()
            self.index.save()
        for store in self.stores:
            store.merge_small_shards()

    def identify(self, paths: list[str], jobs: int | None, remote: Runner | None = None) -> None:
        """Hash the files that the index cannot vouch for."""
        self._recall(paths)
        unknown = [path for path in paths if path not in self.hashes]
        runner = remote or partial(as_finished, run, jobs=jobs)
        self._collect(runner(self._batches(unknown, only_hash=True)), len(unknown))

    def lacking(self, paths: list[str]) -> list[str]:
        """The files that are not known to be bad, nor to have all their blocks."""
        self._recall(paths)
        known = [path for path in paths if path in self.hashes]
        complete = dict(zip(known, self.keys(known), strict=True))
        for store in self.stores:
            complete = {path: key for path, key in complete.items() if key in store}
        return [path for path in paths if path not in complete and path not in self.bad]

    def keys(self, paths: list[str]) -> list[bytes]:
        hashes = self.hashes
        if not self._hints:
            return [hashes[path] for path in paths]
        return [key_of(hashes[path], self._hints.get(path)) for path in paths]

    def blocks(self, paths: list[str]) -> list[list[bytes]]:
        """For each featurizer, the block of each of these good files."""
        keys = self.keys(paths)
        return [store.blocks(keys) for store in self.stores]

    def count_computed(self, paths: list[str]) -> int:
        computed = set[bytes]().union(*(store.computed for store in self.stores))
        return sum(map(computed.__contains__, self.keys(paths)))

    def _recall(self, paths: list[str]) -> None:
        recalled = zip(paths, self.index.hashes(paths), strict=True)
        self.hashes = {path: hashed for path, hashed in recalled if hashed} | self.hashes

    def _batches(
        self,
        paths: list[str],
        only_hash: bool = False,
        portable: bool = False,
        most: int | None = None,
    ) -> list[Batch]:
        groups: list[list[str]] = []
        room, most = 0, min([most or _BATCH_FILES, *(f.batch_files for f in self._featurizers)])
        for path, size in zip(paths, self._source.sizes(paths), strict=True):
            if room < size or not groups or len(groups[-1]) == most:
                groups.append([])
                room = self._decoder.batch_bytes
            groups[-1].append(path)
            room -= size
        batches = []
        for group in groups:
            cached: Sequence[Container[bytes]] = [] if only_hash else self.stores
            if portable:
                keys = self.keys([path for path in group if path in self.hashes])
                cached = [{key for key in keys if key in store} for store in cached]
            featurizers = [] if only_hash else self._featurizers
            hints = self._hints and {p: self._hints[p] for p in group if p in self._hints}
            reader = self._source.reader
            batches.append(Batch(reader, self._decoder, featurizers, cached, group, hints))
        return batches

    def _in_processes(self, paths: list[str], jobs: int | None) -> Iterator[Outcome]:
        """Start here and time it. Processes take over if the rest is worth starting them."""
        worth = _WORTH_PROCESSES_SECONDS[any(f.holds_gil for f in self._featurizers)]
        done, size, each = 0, 1, 0.0
        while done < len(paths):
            most = max(min(int(_BATCH_SECONDS / each), _BATCH_FILES), 1) if each else 1
            # The first file's time includes imports, so it counts only if it is very long.
            trusted = done > 1 or each > 2
            if trusted and jobs != 1 and each * (len(paths) - done) > worth:
                batches = self._batches(paths[done:], portable=True, most=most)
                yield from as_finished(run, batches, jobs, processes=True)
                return
            batches = self._batches(paths[done : done + min(size, most)])
            start = time.perf_counter()
            outcome = run(batches[0])
            each = (time.perf_counter() - start) / len(outcome.paths) + 1e-9
            done, size = done + len(outcome.paths), size * 4
            yield outcome

    def _collect(self, outcomes: Any, total: int) -> None:
        listed = self._source.stamps
        with progress(total, " files") as advance, closing(outcomes):
            for outcome in outcomes:
                for path, (stamp, hashed) in outcome.read.items():
                    self.hashes[path] = hashed
                    self.index.note(path, stamp, hashed)
                    if stamp != listed[path] or stamp == NO_STAMP:
                        self._source.steady = False
                stored = zip(self._featurizers, self.stores, outcome.blocks, strict=False)
                for featurizer, store, blocks in stored:
                    unkept = next((b for b in blocks.values() if type(b) is Uncached), None)
                    if unkept is not None:
                        self._uncached(featurizer, unkept.reason)
                    store.add(blocks, keep=unkept is None)
                for path, error in outcome.bad.items():
                    if isinstance(error, FeaturizerFailed):
                        raise FeatmillError(f"{path}: {error}")
                    self.bad[path] = str(error)
                    if path not in outcome.read:  # the cause may pass without the stamp changing
                        self._source.steady = False
                advance(len(outcome.paths))

    def _uncached(self, featurizer: Featurizer, reason: str) -> None:
        if self.cacheable:
            say(f"{featurizer.about()} runs uncached: {reason}")
        self.cacheable = False
