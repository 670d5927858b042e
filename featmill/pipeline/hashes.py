"""What is known of the content of a catalog's files: from the index, or from reading them."""

from collections.abc import Container, Sequence

import numpy as np

from featmill.blocks.step import Step
from featmill.cache.index import FileIndex
from featmill.cache.keys import as_keys
from featmill.datasets.catalog import Catalog
from featmill.errors import FeatmillError, FeaturizerFailed
from featmill.formats.base import Decoder
from featmill.pipeline.batch import Batch, Outcome, key_of
from featmill.sources.source import Source


class FileHashes:
    """A file is a position in the catalog."""

    def __init__(self, catalog: Catalog, source: Source, index: FileIndex) -> None:
        self.catalog, self.index = catalog, index
        self.source, self._listed = source, source.places(catalog.paths)
        self.sizes = source.sizes[self._listed]
        self.hashes = index.hashes(self._listed)  # right only where `known`
        self.known = index.vouches(self._listed)
        self.bad: dict[int, str] = {}  # why each bad file is

    @property
    def good(self) -> np.ndarray:
        """Whether each file is not known to be bad."""
        good = np.ones(len(self.catalog), bool)
        good[list(self.bad)] = False
        return good

    def keys(self, files: np.ndarray) -> np.ndarray:
        """What the cache holds these files' blocks under."""
        hashes, paths, hints = self.hashes[files], self.catalog.paths, self.catalog.hints
        if not hints:
            return hashes
        each = zip(hashes, files, strict=True)
        return as_keys(b"".join(key_of(h.tobytes(), hints.get(paths[f], "")) for h, f in each))

    def batch(
        self,
        files: np.ndarray,
        decoder: Decoder,
        steps: Sequence[Step] = (),
        cached: Sequence[Container[bytes]] = (),
    ) -> Batch:
        paths = list(map(self.catalog.paths.__getitem__, files.tolist()))
        hints = [self.catalog.hints.get(path, "") for path in paths] if self.catalog.hints else []
        paths = list(map(self.source.stored, paths))
        listed = self.source.stamps[self._listed[files]]
        return Batch(self.source.reader, decoder, steps, cached, files, paths, listed, hints)

    def note(self, outcome: Outcome) -> np.ndarray:
        """Take in what a batch read. The result is the known files that have changed since."""
        for place, error in outcome.bad.items():
            if isinstance(error, FeaturizerFailed):
                raise FeatmillError(f"{outcome.paths[place]}: {error}")
            self.bad[int(outcome.files[place])] = str(error)
        # A file that could not be read has no stamp: the cause may pass without one changing.
        listed = self.source.stamps[self._listed[outcome.files]]
        if (outcome.stamps != listed).any() or not outcome.stamps.any(axis=1).all():
            self.source.steady = False
        read = outcome.hashes.any(axis=1)
        files, hashes = outcome.files[read], outcome.hashes[read]
        changed = files[self.known[files] & (self.hashes[files] != hashes).any(axis=1)]
        self.hashes[files], self.known[files] = hashes, True
        self.index.note(self._listed[files], outcome.stamps[read], hashes)
        return changed
