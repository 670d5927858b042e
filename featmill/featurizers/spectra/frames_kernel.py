"""From a feed's samples to power spectra and bands: LANES frames at once, one in each lane.

Each frame is scaled by a power of two, which is exact, so that float32 neither overflows nor
underflows on any input. The scale shifts all its log energies alike, and is taken out at the end.
"""

import math
from typing import Any

import numpy as np

from featmill.featurizers.spectra.feed import (
    COUNT,
    EXPONENT,
    FIRST,
    LENGTH,
    OFFSET,
    PRE_EMPHASIS,
    PREVIOUS,
    SLACK,
    START,
    VALID,
    Feed,
)
from featmill.featurizers.spectra.fft_kernel import chirp_power, real_power
from featmill.kernels.compiler import compiled, inlined
from featmill.kernels.lanes import (
    LANES,
    element,
    exp2,
    fma,
    frexp,
    load,
    load_across,
    splat,
    store,
    where_less,
)

LOG_2 = math.log(2)
DECIBELS, FLOOR = 10 / math.log(10), -100  # in a natural logarithm; and librosa's least level


@inlined
def every(number: float) -> Any:
    """A number in every lane."""
    return splat(np.float32(number))


@inlined
def larger(a: Any, b: Any) -> Any:
    return where_less(a, b, b, a)


@compiled
def take_frames(feed: Feed, piece: int, frame: int, end: int) -> tuple[int, int]:
    """Put the next frames of the pieces before `end` in the lanes. Gives where those stop.

    Lanes that are left over keep earlier frames, so every output has room for LANES more.
    """
    pieces = feed.pieces
    for lane in range(LANES):
        if piece == end:
            break
        length = pieces[piece, LENGTH]
        start = min(pieces[piece, START] + frame * feed.step, length)
        if len(feed.shorts):
            _take(feed.shorts, feed, lane, pieces[piece, OFFSET], start, length)
            feed.numbers[EXPONENT, lane] = 15
        else:
            _take(feed.floats, feed, lane, pieces[piece, OFFSET], start, length)
            previous = feed.numbers[PREVIOUS, lane]
            feed.numbers[EXPONENT, lane] = _exponent(
                feed.floats, feed.starts[lane], feed.used, previous
            )
        frame += 1
        if frame == pieces[piece, COUNT]:
            piece, frame = piece + 1, 0
    return piece, frame


@inlined
def exponents(feed: Feed) -> Any:
    """The lanes' scales. That of shorts is the one that they are defined with."""
    return every(0) if len(feed.shorts) else load(feed.numbers, EXPONENT * LANES)


@compiled
def transform(feed: Feed) -> None:
    """The lanes' frames into `feed.power`."""
    signal, used = feed.signal, feed.used
    if len(feed.shorts):
        _taper(feed.shorts, feed.starts, feed.numbers, used, feed.window, signal[0])
    else:
        _taper(feed.floats, feed.starts, feed.numbers, used, feed.window, signal[0])
    tables = feed.twiddles, feed.places, feed.turns, feed.response
    if len(feed.response):
        chirp_power(signal[0], signal[1], used, len(feed.power) // LANES - 4, tables, feed.power)
    else:
        real_power(signal[0], used, tables, feed.power)


@inlined
def decibels(log_energy: Any) -> Any:
    return larger(log_energy * every(DECIBELS), every(FLOOR))


@compiled
def _take(edges: np.ndarray, feed: Feed, lane: int, offset: int, start: int, length: int) -> None:
    first, valid, room = max(-start, 0), min(feed.used, length - start), feed.used + SLACK
    feed.numbers[FIRST, lane], feed.numbers[VALID, lane] = first, valid
    feed.numbers[PREVIOUS, lane] = element(edges, offset + start - 1) if start > 0 else 0
    feed.starts[lane] = offset + start
    if first or start + room > length:
        feed.starts[lane], own = lane * room, edges[lane * room :]
        for n in range(room):
            own[n] = 0
        for n in range(first, valid):
            own[np.uint64(n)] = element(edges, offset + start + n)


@compiled
def _exponent(floats: np.ndarray, start: int, count: int, previous: np.float32) -> Any:
    """That of the largest float in a frame, kept to where its inverse is a normal number."""
    largest = np.int32(np.float32(previous).view(np.int32) & 0x7FFFFFFF)
    for n in range(count):
        bits = np.float32(element(floats, start + n)).view(np.int32)
        largest = max(largest, np.int32(bits & 0x7FFFFFFF))
    return min((largest >> 23) - 127, 126) if largest >> 23 else (-126 if largest else 0)


@compiled
def _taper(
    samples: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    used: int,
    window: np.ndarray,
    signal: np.ndarray,
) -> None:
    """Each lane's frame into `signal`: scaled, windowed or pre-emphasised, then zeros.

    The masks on the tuples' indexes show every version of LLVM that no IndexError can be raised.
    """
    gain = exp2(-load(numbers, EXPONENT * LANES))
    previous = load(numbers, PREVIOUS * LANES) * gain
    for first in range(0, used + (used & 1), LANES):
        columns = load_across(samples, starts, first)
        if len(window):
            for n in range(LANES):
                weight = splat(window[np.uint64(first + n)])
                store(signal, (first + n) * LANES, columns[n & (LANES - 1)] * gain * weight)
        else:
            for n in range(LANES):
                sample = columns[n & (LANES - 1)] * gain
                store(signal, (first + n) * LANES, sample - every(PRE_EMPHASIS) * previous)
                previous = sample
    for lane in range(LANES):  # the samples after this one are zeros already, or are not read
        signal[np.uint64(int(numbers[VALID, lane]) * LANES + lane)] = 0


@compiled
def log_energies(
    power: np.ndarray, spans: np.ndarray, weights: np.ndarray, nothing: Any, logs: np.ndarray
) -> None:
    """The log of each filter's weighted sum, in four running sums that hide the latency."""
    used = 0
    for band in range(len(spans)):
        bins, own = power[spans[band, 0] * LANES :], weights[used:]
        a = b = c = d = every(0)
        for four in range(spans[band, 1] >> 2):
            n = 4 * four
            a = fma(splat(own[n]), load(bins, n * LANES), a)
            b = fma(splat(own[n + 1]), load(bins, (n + 1) * LANES), b)
            c = fma(splat(own[n + 2]), load(bins, (n + 2) * LANES), c)
            d = fma(splat(own[n + 3]), load(bins, (n + 3) * LANES), d)
        used += spans[band, 1]
        energy = (a + b) + (c + d)
        store(logs, band * LANES, where_less(every(0), energy, logarithm(energy), nothing))


@inlined
def logarithm(x: Any) -> Any:
    """From the series of 2 atanh((m - 1) / (m + 1)), with the mantissa m brought near 1."""
    mantissa, exponent = frexp(x * every(math.sqrt(2)))
    s = (mantissa - every(math.sqrt(2))) / (mantissa + every(math.sqrt(2)))
    series = fma(s * s, fma(s * s, fma(s * s, every(2 / 7), every(2 / 5)), every(2 / 3)), every(2))
    return fma(exponent, every(LOG_2), s * series)


@compiled
def multiply(matrix: np.ndarray, vectors: np.ndarray, out: np.ndarray, stride: int) -> None:
    """`matrix`, whose rows come in fours, times each lane. Rows are `stride` apart in `out`."""
    for first in range(0, len(matrix), 4):
        rows = matrix[first:]
        a = b = c = d = every(0)
        for band in range(matrix.shape[1]):
            value = load(vectors, band * LANES)
            a, b = fma(splat(rows[0, band]), value, a), fma(splat(rows[1, band]), value, b)
            c, d = fma(splat(rows[2, band]), value, c), fma(splat(rows[3, band]), value, d)
        for row, value in enumerate((a, b, c, d)):
            store(out, (first + row) * stride, value)
