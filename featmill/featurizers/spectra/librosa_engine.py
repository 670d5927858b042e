"""librosa's frame features of groups of recordings, with its defaults."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from featmill.featurizers.spectra import banks
from featmill.featurizers.spectra.engine import Spectra
from featmill.featurizers.spectra.feed import LEVEL, LOUDEST_BAND, PEAKS, ROWS, Feed
from featmill.featurizers.spectra.framing import Framing, Group
from featmill.kernels.loader import Kernel
from featmill.kernels.machine import lane_count

_KERNELS = "featmill.featurizers.spectra.librosa_kernel"
_measure, _cepstra, _chroma = (Kernel(_KERNELS, name) for name in ("measure", "cepstra", "chroma"))

_FRAME, _STEP, _BANDS = 2048, 512, 128
_RANGE = 80  # decibels below a recording's loudest band
_LOWEST_PITCH, _HIGHEST_PITCH, _LOWEST_A = 150, 4000, 27.5  # hertz
_KEPT_SAMPLES = 1 << 24  # for chroma's pass; a longer recording is decoded again


class LibrosaEngine:
    def __init__(self, rate: int, names: Sequence[str]) -> None:
        self.framing = Framing(_FRAME, _STEP, _FRAME, banks.hann(_FRAME))
        self._rows = [row for name in names for row in ROWS[name]]
        self.bands, self.cepstra = len(self._rows), len(ROWS["mfcc"]) if "mfcc" in names else 0
        self._hertz = rate / _FRAME
        self._has_shapes = not {"centroid", "bandwidth", "rolloff"}.isdisjoint(names)
        self._filters = np.zeros((0, 2), np.int64), np.zeros(0, np.float32)
        if self.cepstra:
            self._filters = self.framing.filters(banks.mel(rate, _FRAME, _BANDS))
            self._cosines = banks.cosines(_BANDS)[: self.cepstra].astype(np.float32)
        self._tuned = banks.chroma(rate, _FRAME) if "chroma" in names else None
        centres = np.arange(0 if self._tuned is None else _FRAME // 2) * self._hertz
        self._pitched = np.flatnonzero((centres >= _LOWEST_PITCH) & (centres < _HIGHEST_PITCH))

    def spectra(self, group: Group) -> Spectra:
        lanes, measured, samples = lane_count(), [], 0
        feeds: list[Feed] = []
        for feed in group:
            measured.append(self._measured(feed))
            samples += feed.frames * _STEP
            feeds = [*feeds, feed] if self._tuned is not None and samples < _KEPT_SAMPLES else []
        outs, bands, peaks = zip(*measured, strict=True)

        def row(number: int) -> np.ndarray:
            return np.concatenate([out[number, :-lanes] for out in outs])

        if self.cepstra:
            loudest = np.maximum.reduceat(row(LOUDEST_BAND), group.bounds[:-1])
            for own, out in zip(bands, outs, strict=True):
                counts = np.diff(group.bounds) if len(outs) == 1 else out.shape[1]
                _cepstra(
                    own, np.pad((loudest - _RANGE).repeat(counts), (0, lanes)), self._cosines, out
                )
        if self._tuned is not None:
            bounds = np.concatenate([[0], row(PEAKS).astype(np.int64).cumsum()])[group.bounds]
            tunings = _tunings(np.concatenate(peaks), bounds)
            for feed, out in zip(feeds or group, outs, strict=True):
                _chroma(feed, self._tuned, tunings, out)
        frames = np.concatenate([out[self._rows, :-lanes].T for out in outs])
        return Spectra(np.ascontiguousarray(frames), row(LEVEL))

    def _measured(self, feed: Feed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lanes, frames = lane_count(), feed.frames
        out = np.zeros((PEAKS + 1, frames + lanes), np.float32)
        bands = np.empty((-(-frames // lanes), len(self._filters[0]) * lanes), np.float32)
        peaks = np.empty((frames * ((len(self._pitched) + 1) // 2), 2), np.float32)
        wanted = *self._filters, self._pitched, int(self._has_shapes)
        _measure(feed, self._hertz, *wanted, bands, peaks, out)
        return out, bands, peaks[: int(out[PEAKS].sum(dtype=np.int64))].copy()


def _tunings(peaks: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each recording's place in `banks.TUNINGS`: where most of the stronger half of its peaks lie.

    The arithmetic is librosa's, in float32, so that a close count goes the same way.
    """
    cents = 12 * np.log2(peaks[:, 0] / np.float32(_LOWEST_A)) % 1
    places = banks.TUNINGS.searchsorted(cents - (cents >= 0.5), "right") - 1
    tunings = np.full(len(bounds) - 1, len(banks.TUNINGS) // 2)
    for number, (start, end) in enumerate(pairwise(bounds.tolist())):
        if middle := (end - start + 1) // 2:
            levels = peaks[start:end, 1]
            stronger = levels >= np.partition(levels, -middle)[-middle]
            tunings[number] = np.bincount(places[start:end][stronger]).argmax()
    return tunings
