"""MFCCs and log-mel bands of groups of recordings."""

from typing import NamedTuple, Protocol

import numpy as np

from featmill.featurizers.spectra.framing import Framing, Group
from featmill.kernels.loader import Kernel, aligned
from featmill.kernels.machine import lane_count

_KERNEL = Kernel("featmill.featurizers.spectra.mel_kernel", "mel_frames")


class Spectra(NamedTuple):
    frames: np.ndarray  # float32 (frames, at least the bands)
    levels: np.ndarray  # each frame's log energy


class Engine(Protocol):
    framing: Framing
    bands: int
    cepstra: int  # how many of the first bands are cepstral coefficients

    def spectra(self, group: Group) -> Spectra: ...


class MelEngine:
    """The energies of a `bank` in decibels, or with `cosines` their cepstra.

    Its first filter is the frame's whole energy.
    """

    def __init__(self, framing: Framing, bank: np.ndarray, cosines: np.ndarray | None) -> None:
        self.framing, self.bands = framing, len(bank) - 1
        self.cepstra = 0 if cosines is None else self.bands
        rows = np.zeros((0, 0)) if cosines is None else cosines
        self._tables = (
            *framing.filters(bank),
            np.pad(rows, [(0, -len(rows) % 4), (0, 0)]).astype("f"),
        )

    def spectra(self, group: Group) -> Spectra:
        lanes, parts = lane_count(), []
        width = -(-self.bands // lanes) * lanes
        for feed in group:
            out = np.empty((feed.frames + lanes, width), np.float32)
            levels = np.empty(len(out), np.float32)
            scratch = aligned((2, (width + 1) * lanes), np.float32), np.arange(lanes) * lanes
            _KERNEL(feed, *self._tables, *scratch, out, levels)
            parts.append(Spectra(out[:-lanes], levels[:-lanes]))
        return Spectra(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
