"""The loops of pooling.

`frames` is float32 (frames, columns), and recording `r` has `frames[bounds[r]:bounds[r + 1]]`.
`rows` is float64 (recordings, statistics, columns) and starts as zeros.
"""

import math

import numpy as np

from featmill.kernels.compiler import compiled

DECIBEL = math.log(10) / 10  # in log energy
LOUDNESS_POWER = 0.25  # near the ear's own law of loudness
CHANNEL_SHARE = 0.5  # a word's mean cepstrum is partly voice and microphone, partly the word
# Silence is what lies just above the quietest tenth of the frames, within these bounds of the peak.
QUIET_SHARE, MARGIN, FADE = 0.1, 2 * DECIBEL, 3 * DECIBEL
LOWEST_GATE, HIGHEST_GATE = -60 * DECIBEL, -30 * DECIBEL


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
def _weigh(levels: np.ndarray) -> float:
    """Turn log energies into weights, by loudness and with none for silence. Gives their sum."""
    peak = -np.inf
    for t in range(len(levels)):
        peak = max(peak, levels[t])
    low, high = LOWEST_GATE, HIGHEST_GATE
    for _ in range(10):  # bisection finds the quantile without sorting
        gate, quiet = (low + high) / 2, 0
        for t in range(len(levels)):
            quiet += levels[t] - peak + MARGIN < gate
        low, high = (low, gate) if quiet > QUIET_SHARE * len(levels) else (gate, high)
    total = 0.0
    for t in range(len(levels)):
        level = levels[t] - peak
        levels[t] = math.exp(LOUDNESS_POWER * level) * min(max((level - low) / FADE, 0.0), 1.0)
        total += levels[t]
    return total


@compiled
def segments(
    frames: np.ndarray, bounds: np.ndarray, weights: np.ndarray, cepstra: int, rows: np.ndarray
) -> None:
    """Weighted means over spans of equal weight. `weights` comes in as log energies."""
    spans, columns = rows.shape[1:]
    for r in range(len(rows)):
        total = _weigh(weights[bounds[r] : bounds[r + 1]])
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
        for c in range(cepstra):  # the first is the level, whose mean is only the gain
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
