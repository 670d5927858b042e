"""The kernel of MFCCs and log-mel bands. Frames fill the lanes across a feed's pieces.

`out` gets a row for each frame, and `levels` its log energy, which is the first filter's. The row
is the other filters' energies in decibels, or if there are `cosines` their cepstrum.
"""

import math

import numpy as np

from featmill.featurizers.spectra.feed import Feed
from featmill.featurizers.spectra.frames_kernel import (
    LOG_2,
    decibels,
    every,
    exponents,
    log_energies,
    multiply,
    take_frames,
    transform,
)
from featmill.kernels.compiler import compiled
from featmill.kernels.lanes import LANES, load, load_across, store

LOG_OF_NOTHING = math.log(np.finfo(float).eps)  # python_speech_features' stand-in for log 0


@compiled
def mel_frames(
    feed: Feed,
    spans: np.ndarray,
    weights: np.ndarray,
    cosines: np.ndarray,
    scratch: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    levels: np.ndarray,
) -> None:
    width, logs, coefficients = out.shape[1], scratch[0], scratch[1]
    piece = frame = done = np.int64(0)
    while piece < len(feed.pieces):
        piece, frame = take_frames(feed, piece, frame, len(feed.pieces))
        transform(feed)
        shift = exponents(feed) * every(2 * LOG_2)
        log_energies(feed.power, spans, weights, every(LOG_OF_NOTHING) - shift, logs)
        store(levels, done, load(logs, 0) + shift)
        if len(cosines):
            multiply(cosines, logs[LANES:], coefficients, np.int64(LANES))
            store(coefficients, 0, load(logs, 0) + shift)  # the shift changes no other
        else:
            for band in range(len(spans) - 1):
                store(coefficients, band * LANES, decibels(load(logs, (band + 1) * LANES) + shift))
        for first in range(0, width, LANES):
            by_frame = load_across(coefficients, rows, first * LANES)
            for lane in range(LANES):
                store(out, (done + lane) * width + first, by_frame[lane & (LANES - 1)])
        done += LANES
