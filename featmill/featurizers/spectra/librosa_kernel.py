"""The kernels of librosa's features. `out` has the rows that `feed.py` names, and a column a frame.

MFCCs depend on a recording's loudest band, and chroma on its tuning. So `measure` comes first, and
keeps what those take: each frame's `bands`, as (frames / LANES, bands, LANES), and its `peaks`.
"""

import math
from typing import Any

import numpy as np

from featmill.featurizers.spectra.feed import (
    COUNT,
    EXPONENT,
    FIRST,
    LEVEL,
    LOUDEST_BAND,
    PEAKS,
    ROWS,
    VALID,
    Feed,
)
from featmill.featurizers.spectra.frames_kernel import (
    FLOOR,
    LOG_2,
    decibels,
    every,
    exponents,
    larger,
    log_energies,
    logarithm,
    multiply,
    take_frames,
    transform,
)
from featmill.kernels.compiler import compiled, inlined
from featmill.kernels.lanes import (
    LANES,
    exp2,
    fma,
    less_bits,
    load,
    load_across,
    sqrt,
    store,
    where_less,
)

MFCC, CHROMA, CENTROID, BANDWIDTH, ROLLOFF, ZCR, RMS = (rows.start for rows in ROWS.values())
# librosa's: the share of the magnitudes below the roll-off; a pitch's least share of the largest
# power; and the size up to which a sample is zero, and so positive.
ROLLED_OFF, LEAST_PEAK, NEGLIGIBLE = 0.85, 0.1, 1e-10
SILENCE = -1400  # a log energy below any that floats have


@compiled
def measure(
    feed: Feed,
    hertz: float,
    spans: np.ndarray,
    weights: np.ndarray,
    pitched: np.ndarray,
    has_shapes: int,
    bands: np.ndarray,
    peaks: np.ndarray,
    out: np.ndarray,
) -> None:
    """A bin is `hertz` wide. Without `spans` there are no bands, and without `pitched` no peaks."""
    piece = frame = done = found = np.int64(0)
    stride = out.shape[1]
    while piece < len(feed.pieces):
        piece, frame = take_frames(feed, piece, frame, len(feed.pieces))
        if len(feed.shorts):
            squares, crossings = _in_time(feed.shorts, feed)
        else:
            squares, crossings = _in_time(feed.floats, feed)
        shift = exponents(feed) * every(2 * LOG_2)
        level = where_less(every(0), squares, logarithm(squares) + shift, every(SILENCE))
        store(out, LEVEL * stride + done, level)
        store(out, RMS * stride + done, sqrt(squares) * exp2(exponents(feed)))
        store(out, ZCR * stride + done, crossings)
        if len(spans) or len(pitched) or has_shapes:
            transform(feed)
        if len(spans):
            own, loudest = bands[done // LANES], every(FLOOR)
            log_energies(feed.power, spans, weights, every(SILENCE), own)
            for band in range(len(spans)):
                store(own, band * LANES, decibels(load(own, band * LANES) + shift))
                loudest = larger(loudest, load(own, band * LANES))
            store(out, LOUDEST_BAND * stride + done, loudest)
        if len(pitched):
            counts = out[PEAKS, done : min(done + LANES, stride - LANES)]
            found += _find_peaks(feed, hertz, pitched, peaks[found:], counts)
        if has_shapes:
            for row, bins in enumerate(_shape(feed.power)):
                store(out, (CENTROID + row) * stride + done, bins * every(hertz))
        done += LANES


@compiled
def cepstra(bands: np.ndarray, floors: np.ndarray, cosines: np.ndarray, out: np.ndarray) -> None:
    """Each frame's bands are first raised to its floor."""
    for group in range(len(bands)):
        own, floor = bands[group], load(floors, group * LANES)
        for band in range(cosines.shape[1]):
            store(own, band * LANES, larger(load(own, band * LANES), floor))
        multiply(cosines, own, out[MFCC, group * LANES :], out.shape[1])


@compiled
def chroma(feed: Feed, banks: np.ndarray, tunings: np.ndarray, out: np.ndarray) -> None:
    """Each piece has the bank of its tuning, and so has the lanes to itself."""
    first, classes = 0, feed.signal[1]
    for piece in range(len(feed.pieces)):
        for frame in range(0, feed.pieces[piece, COUNT], LANES):
            take_frames(feed, piece, frame, piece + 1)
            transform(feed)
            multiply(banks[tunings[piece]], feed.power, classes, np.int64(LANES))
            largest = every(0)
            for n in range(banks.shape[1]):
                largest = larger(largest, load(classes, n * LANES))
            for n in range(banks.shape[1]):
                place = (CHROMA + n) * out.shape[1] + first + frame
                store(out, place, _share(load(classes, n * LANES), largest))
        first += feed.pieces[piece, COUNT]


@inlined
def _share(part: Any, whole: Any) -> Any:
    return where_less(every(0), whole, part / whole, every(0))


@compiled
def _in_time(samples: np.ndarray, feed: Feed) -> tuple[Any, Any]:
    """The mean square of each lane's scaled samples, and the share of them that change sign."""
    gain = exp2(-load(feed.numbers, EXPONENT * LANES))
    negative = every(-NEGLIGIBLE) * exp2(-exponents(feed))
    begin, valid = load(feed.numbers, FIRST * LANES), load(feed.numbers, VALID * LANES)
    zero = squares = crossings = before = every(0)
    for first in range(0, feed.used, LANES):
        columns, some = load_across(samples, feed.starts, first), zero
        for n in range(LANES):
            sample = columns[n & (LANES - 1)] * gain
            sign = where_less(sample, negative, every(1), zero)
            change = where_less(every(n), valid, abs(sign - before), zero)
            crossings += where_less(begin, every(n), change, zero)
            some, before = fma(sample, sample, some), sign
        squares, begin, valid = squares + some, begin - every(LANES), valid - every(LANES)
    return squares / every(feed.used), crossings / every(feed.used)


@compiled
def _shape(power: np.ndarray) -> tuple[Any, Any, Any]:
    """The magnitudes' centroid, bandwidth and roll-off, in bins. They replace the power."""
    bins = len(power) // LANES - 4
    total = moment = every(0)
    for k in range(bins):
        magnitude = sqrt(load(power, k * LANES))
        store(power, k * LANES, magnitude)
        total, moment = total + magnitude, fma(every(k), magnitude, moment)
    centroid, enough = _share(moment, total), every(ROLLED_OFF) * total
    spread = so_far = below = every(0)
    for k in range(bins):
        magnitude, distance = load(power, k * LANES), every(k) - centroid
        spread, so_far = fma(distance * distance, magnitude, spread), so_far + magnitude
        below += where_less(so_far, enough, every(1), every(0))
    return centroid, sqrt(_share(spread, total)), below


@compiled
def _find_peaks(
    feed: Feed, hertz: float, pitched: np.ndarray, peaks: np.ndarray, counts: np.ndarray
) -> int:
    """The pitch and log power of each peak within the `pitched` bins, lane after lane.

    A parabola through a peak and its neighbours places it.
    """
    power, least = feed.power, every(0)
    for k in range(0, len(power) // LANES - 4, 2):  # the slack after the last bin is zeros
        least = larger(least, larger(load(power, k * LANES), load(power, (k + 1) * LANES)))
    least, hits, notes = least * every(LEAST_PEAK), 0, feed.signal[1]
    for k in pitched:  # first the bins at which any lane has one, and which lanes do
        before, here = load(power, (k - 1) * LANES), load(power, k * LANES)
        bits = less_bits(larger(least, before), here) & ~less_bits(
            here, load(power, (k + 1) * LANES)
        )
        notes[2 * hits], notes[2 * hits + 1] = k, bits
        hits += bits != 0
    found = 0
    for lane in range(len(counts)):
        earlier, shift = found, 0 if len(feed.shorts) else 2 * LOG_2 * feed.numbers[EXPONENT, lane]
        for hit in range(hits):
            if int(notes[2 * hit + 1]) >> lane & 1:
                k = int(notes[2 * hit])
                low, top = np.float64(power[(k - 1) * LANES + lane]), power[k * LANES + lane]
                high = np.float64(power[(k + 1) * LANES + lane])
                slope = (high - low) / 2
                offset = slope / (2 * top - low - high)
                peaks[found, 0] = (k + offset) * hertz
                peaks[found, 1] = math.log(top + slope * offset / 2) + shift
                found += 1
        counts[lane] = found - earlier
    return found
