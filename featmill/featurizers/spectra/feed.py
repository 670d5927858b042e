"""What the kernels of spectra take: samples, where their frames lie, tables, and room to work."""

from typing import NamedTuple

import numpy as np

PRE_EMPHASIS = 0.97
SLACK = 32  # samples that a kernel may read past a frame, and then ignores
OFFSET, LENGTH, START, COUNT = range(4)  # the columns of `pieces`
FIRST, VALID, PREVIOUS, EXPONENT = range(4)  # the rows of `numbers`

# The rows of what `librosa_kernel` writes, which has a column for each frame.
ROWS = {
    "mfcc": range(20),
    "chroma": range(20, 32),
    **{
        name: range(row, row + 1)
        for row, name in enumerate(["centroid", "bandwidth", "rolloff", "zcr", "rms"], 32)
    },
}
LEVEL, LOUDEST_BAND, PEAKS = range(37, 40)


class _Arguments(NamedTuple):
    """A piece is a short recording, or a stretch of a long one.

    Its row has its samples' offset from `shorts` or `floats`, for they are read where they lie; its
    length; where in it the first frame starts, which may be before it; and its number of frames.
    What lies outside it counts as zeros.
    """

    shorts: np.ndarray  # int16: room for each lane's frame, if that passes an end of its piece
    floats: np.ndarray  # or these. The other is empty, so that one compilation serves both
    pieces: np.ndarray
    step: int
    used: int  # the samples of a frame that fit the FFT
    window: np.ndarray  # without one, frames are pre-emphasised
    twiddles: np.ndarray
    places: np.ndarray
    turns: np.ndarray
    response: np.ndarray
    signal: np.ndarray  # from here on, each holds something for every lane
    starts: np.ndarray
    numbers: np.ndarray
    power: np.ndarray


class Feed(_Arguments):
    blocks: list[np.ndarray]  # the pieces' samples, which must outlive it

    @property
    def frames(self) -> int:
        return int(self.pieces[:, COUNT].sum())
