"""The loops of pooling.

`frames` is float32 (frames, columns), and recording `r` has `frames[bounds[r]:bounds[r + 1]]`.
`rows` is float64 (recordings, statistics, columns) and starts as zeros.
"""

import math

import numpy as np

from featmill.kernels.compiler import compiled

LOUDNESS_POWER = 0.25
FLOOR_DECIBELS = 50.0
CHANNEL_SHARE = 0.5


@compiled
def moments(frames: np.ndarray, bounds: np.ndarray, rows: np.ndarray) -> None:
    """The mean and, if `rows` has room for it, the population standard deviation."""
    columns = frames.shape[1]
    for r in range(len(rows)):
        count = bounds[r + 1] - bounds[r]
        mean = rows[r, 0]
        for t in range(bounds[r], bounds[r + 1]):
            frame = frames[t]
            for c in range(columns):
                mean[c] += frame[c]
        for c in range(columns):
            mean[c] /= count
        if rows.shape[1] > 1:
            spread = rows[r, 1]
            for t in range(bounds[r], bounds[r + 1]):
                frame = frames[t]
                for c in range(columns):
                    spread[c] += (frame[c] - mean[c]) * (frame[c] - mean[c])
            for c in range(columns):
                spread[c] = math.sqrt(spread[c] / count)


@compiled
def segments(
    frames: np.ndarray, bounds: np.ndarray, weights: np.ndarray, cepstra: int, rows: np.ndarray
) -> None:
    """Weighted means over spans of equal weight. `weights` comes in as log energies."""
    spans, columns = rows.shape[1:]
    floor = 10 ** (-FLOOR_DECIBELS / 10 * LOUDNESS_POWER)
    for r in range(len(rows)):
        peak = -np.inf
        for t in range(bounds[r], bounds[r + 1]):
            peak = max(peak, weights[t])
        total = 0.0
        for t in range(bounds[r], bounds[r + 1]):
            weights[t] = max(math.exp(LOUDNESS_POWER * (weights[t] - peak)) - floor, 0.0)
            total += weights[t]
        begin = 0.0
        for t in range(bounds[r], bounds[r + 1]):  # a frame on a border is shared between spans
            end = begin + weights[t] * spans / total
            frame = frames[t]
            for span in range(min(int(begin), spans - 1), min(int(end) + 1, spans)):
                share = min(end, span + 1.0) - max(begin, float(span))
                row = rows[r, span]
                for c in range(columns):
                    row[c] += share * frame[c]
            begin = end
        for c in range(cepstra):
            mean = 0.0
            for span in range(spans):
                mean += rows[r, span, c] / spans
            for span in range(spans):
                rows[r, span, c] -= mean if c == 0 else CHANNEL_SHARE * mean


@compiled
def slopes(frames: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """The least-squares slope over two frames on each side, with the edges repeated."""
    for r in range(len(bounds) - 1):
        first, last = bounds[r], bounds[r + 1] - 1
        for t in range(first, last + 1):
            before, after = frames[max(t - 1, first)], frames[min(t + 1, last)]
            earlier, later = frames[max(t - 2, first)], frames[min(t + 2, last)]
            slope = out[t]
            for c in range(frames.shape[1]):
                slope[c] = (after[c] - before[c] + 2.0 * (later[c] - earlier[c])) / 10
