"""The kernel of MFCCs and log-mel bands. It works on LANES frames at once, one in each lane.

`shorts` (int16) or `floats` holds the pieces of signal end to end, and then slack. The other is
empty, so that one compilation serves both. A row of `pieces` is a piece's length, its lead (1 if
its first sample only precedes the frames) and its number of frames. Frames fill the lanes across
pieces. `out` gets a row for each frame, and `levels` its log energy. With a `window` the row is in
decibels; without, the frame is pre-emphasised and its row goes through the `cosines`.

Each frame is scaled by a power of two, which is exact, so that float32 neither overflows nor
underflows on any input. The scale shifts all its log energies alike, which changes only the first
cepstral coefficient, and is taken out at the end.
"""

import math
from typing import Any

import numpy as np

from featmill.featurizers.spectra.fft_kernel import chirp_power, real_power
from featmill.kernels.compiler import compiled, inlined
from featmill.kernels.lanes import (
    LANES,
    exp2,
    fma,
    frexp,
    load,
    load_across,
    splat,
    store,
    where_less,
)

PRE_EMPHASIS = 0.97
LOG_OF_NOTHING = math.log(np.finfo(float).eps)  # python_speech_features' stand-in for log 0
LOG_2 = math.log(2)
DECIBELS, FLOOR = 10 / math.log(10), -100  # in a natural logarithm; and librosa's least level
VALID, PREVIOUS, EXPONENT = range(3)  # the rows of `numbers`, which hold a number for each lane


@inlined
def _all(number: float) -> Any:
    return splat(np.float32(number))


@compiled
def mel_frames(
    shorts: np.ndarray,
    floats: np.ndarray,
    pieces: np.ndarray,
    step: int,
    used: int,
    twiddles: np.ndarray,
    places: np.ndarray,
    turns: np.ndarray,
    response: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
    window: np.ndarray,
    cosines: np.ndarray,
    signal: np.ndarray,
    spectra: np.ndarray,
    notes: np.ndarray,
    numbers: np.ndarray,
    out: np.ndarray,
    levels: np.ndarray,
) -> None:
    tables = twiddles, places, turns, response
    starts, rows = notes[0], notes[1]
    width = out.shape[1]
    power = spectra[2 * (width + 1) * LANES :]
    logs, coefficients = spectra[(width + 1) * LANES :], spectra
    bins = len(power) // LANES - 4
    for lane in range(LANES):
        rows[lane] = lane * LANES
    piece = frame = offset = done = 0
    while piece < len(pieces):
        for lane in range(LANES):
            if piece == len(pieces):
                break  # the lanes left over repeat earlier frames, into the slack of `out`
            start = pieces[piece, 1] + frame * step
            valid = max(min(used, pieces[piece, 0] - start), 0)
            starts[lane] = at = offset + min(start, pieces[piece, 0])
            numbers[VALID, lane] = valid
            if len(shorts):
                numbers[PREVIOUS, lane] = shorts[at - 1] if start else 0
                numbers[EXPONENT, lane] = 15
            else:
                numbers[PREVIOUS, lane] = floats[at - 1] if start else 0
                numbers[EXPONENT, lane] = _exponent(floats[at - min(start, 1) : at + valid])
            frame += 1
            if frame == pieces[piece, 2]:
                piece, frame, offset = piece + 1, 0, offset + pieces[piece, 0]
        if len(shorts):
            _taper(shorts, starts, numbers, used, window, signal[0])
            shift = _all(0)  # their scale is the one that they are defined with
        else:
            _taper(floats, starts, numbers, used, window, signal[0])
            shift = load(numbers, EXPONENT * LANES) * _all(2 * LOG_2)
        if len(response):
            chirp_power(signal[0], signal[1], used, bins, tables, power)
        else:
            real_power(signal[0], used, tables, power)
        _log_energies(power, spans, weights, _all(LOG_OF_NOTHING) - shift, logs)
        store(levels, done, load(logs, 0) + shift)
        if len(window):
            for band in range(len(spans) - 1):
                level = (load(logs, (band + 1) * LANES) + shift) * _all(DECIBELS)
                store(
                    coefficients, band * LANES, where_less(level, _all(FLOOR), _all(FLOOR), level)
                )
        else:
            _cosine_transform(logs[LANES:], cosines, coefficients)
            store(coefficients, 0, load(logs, 0) + shift)
        for first in range(0, width, LANES):
            by_frame = load_across(coefficients, rows, first * LANES)
            for lane in range(LANES):
                store(out, (done + lane) * width + first, by_frame[lane & (LANES - 1)])
        done += LANES


@compiled
def _exponent(frame: np.ndarray) -> Any:
    """That of the largest float in the frame, kept to where its inverse is a normal number."""
    largest = np.int32(0)
    for n in range(len(frame)):
        largest = max(largest, np.int32(np.float32(frame[n]).view(np.int32) & 0x7FFFFFFF))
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
    valid = load(numbers, VALID * LANES)
    for first in range(0, used + (used & 1), LANES):
        columns = load_across(samples, starts, first)
        for n in range(LANES):
            sample = columns[n & (LANES - 1)] * gain
            if len(window):
                value = sample * splat(window[np.uint64(first + n)])
            else:
                value = sample - _all(PRE_EMPHASIS) * previous
            store(signal, (first + n) * LANES, where_less(_all(n), valid, value, _all(0)))
            previous = sample
        valid -= _all(LANES)


@compiled
def _log_energies(
    power: np.ndarray, spans: np.ndarray, weights: np.ndarray, nothing: Any, logs: np.ndarray
) -> None:
    """The log of each filter's weighted sum, in four running sums that hide the latency."""
    used = 0
    for band in range(len(spans)):
        bins, own = power[spans[band, 0] * LANES :], weights[used:]
        a = b = c = d = _all(0)
        for four in range(spans[band, 1] >> 2):
            n = 4 * four
            a = fma(splat(own[n]), load(bins, n * LANES), a)
            b = fma(splat(own[n + 1]), load(bins, (n + 1) * LANES), b)
            c = fma(splat(own[n + 2]), load(bins, (n + 2) * LANES), c)
            d = fma(splat(own[n + 3]), load(bins, (n + 3) * LANES), d)
        used += spans[band, 1]
        energy = (a + b) + (c + d)
        store(logs, band * LANES, where_less(_all(0), energy, _log(energy), nothing))


@inlined
def _log(x: Any) -> Any:
    """From the series of 2 atanh((m - 1) / (m + 1)), with the mantissa m brought near 1."""
    mantissa, exponent = frexp(x * _all(math.sqrt(2)))
    s = (mantissa - _all(math.sqrt(2))) / (mantissa + _all(math.sqrt(2)))
    series = fma(s * s, fma(s * s, fma(s * s, _all(2 / 7), _all(2 / 5)), _all(2 / 3)), _all(2))
    return fma(exponent, _all(LOG_2), s * series)


@compiled
def _cosine_transform(logs: np.ndarray, cosines: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, len(cosines), 4):
        rows = cosines[first:]
        a = b = c = d = _all(0)
        for band in range(cosines.shape[1]):
            value = load(logs, band * LANES)
            a, b = fma(splat(rows[0, band]), value, a), fma(splat(rows[1, band]), value, b)
            c, d = fma(splat(rows[2, band]), value, c), fma(splat(rows[3, band]), value, d)
        for row, value in enumerate((a, b, c, d)):
            store(out, (first + row) * LANES, value)
