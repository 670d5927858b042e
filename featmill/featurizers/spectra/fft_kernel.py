"""Power spectra of LANES frames at once, one frame in each lane.

A complex array `z` holds point `n` as two vectors, the real part at `2n * LANES` and the
imaginary part after it. A real signal stored vector by vector is therefore already the complex
signal of half its length that `real_power` transforms. The FFT is radix 4, in place, by
decimation in frequency, so point `k` of its result lies at `places[k]`.
"""

from typing import Any

import numpy as np

from featmill.kernels.compiler import compiled, inlined
from featmill.kernels.lanes import LANES, fma, load, splat, store

POINT = 2 * LANES
ZERO = np.float32(0)

Complex = tuple[Any, Any]


@inlined
def _get(z: np.ndarray, n: int) -> Complex:
    return load(z, n * POINT), load(z, n * POINT + LANES)


@inlined
def _get_or_zero(z: np.ndarray, n: int, used: int) -> Complex:
    return _get(z, n) if n < used else (splat(ZERO), splat(ZERO))


@inlined
def _put(z: np.ndarray, n: int, value: Complex) -> None:
    store(z, n * POINT, value[0])
    store(z, n * POINT + LANES, value[1])


@inlined
def _constant(table: np.ndarray, n: int) -> Complex:
    at = np.uint64(2 * n)
    return splat(table[at]), splat(table[at + np.uint64(1)])


@inlined
def _times(a: Complex, b: Complex) -> Complex:
    return fma(a[0], b[0], -(a[1] * b[1])), fma(a[0], b[1], a[1] * b[0])


@inlined
def _sum_and_difference(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _norm(a: Complex) -> Any:
    return fma(a[0], a[0], a[1] * a[1])


@inlined
def _dft4(a: Complex, b: Complex, c: Complex, d: Complex) -> tuple[Complex, ...]:
    even, even_less = _sum_and_difference(a, c)
    odd, odd_less = _sum_and_difference(b, d)
    first, third = _sum_and_difference(even, odd)
    second, fourth = _sum_and_difference(even_less, (odd_less[1], -odd_less[0]))
    return first, second, third, fourth


@inlined
def _turned(y: tuple[Complex, ...], twiddles: np.ndarray, row: int) -> tuple[Complex, ...]:
    return (
        y[0],
        _times(y[1], _constant(twiddles, 3 * row)),
        _times(y[2], _constant(twiddles, 3 * row + 1)),
        _times(y[3], _constant(twiddles, 3 * row + 2)),
    )


@inlined
def _dft4_at(z: np.ndarray, n: int, gap: int) -> tuple[Complex, ...]:
    return _dft4(_get(z, n), _get(z, n + gap), _get(z, n + 2 * gap), _get(z, n + 3 * gap))


@inlined
def _put4(z: np.ndarray, n: int, gap: int, y: tuple[Complex, ...]) -> None:
    _put(z, n, y[0])
    _put(z, n + gap, y[1])
    _put(z, n + 2 * gap, y[2])
    _put(z, n + 3 * gap, y[3])


@compiled
def _fft(z: np.ndarray, used: int, points: int, twiddles: np.ndarray) -> None:
    """Points from `used` on count as zeros, and are not read."""
    quarter = points // 4
    for n in range(quarter):
        a, b = _get_or_zero(z, n, used), _get_or_zero(z, n + quarter, used)
        c, d = _get_or_zero(z, n + 2 * quarter, used), _get_or_zero(z, n + 3 * quarter, used)
        _put4(z, n, quarter, _turned(_dft4(a, b, c, d), twiddles, n))
    for part in range(4):  # each is finished while it is in the first-level cache
        begin, span, stride = part * quarter, quarter, 4
        while span > 4:
            gap = span >> 2
            for group in range(stride >> 2):
                first = begin + group * span
                _put4(z, first, gap, _dft4_at(z, first, gap))
                for n in range(1, gap):
                    y = _turned(_dft4_at(z, first + n, gap), twiddles, n * stride)
                    _put4(z, first + n, gap, y)
            span, stride = gap, stride * 4
        if span == 4:
            for n in range(begin, begin + quarter, 4):
                _put4(z, n, 1, _dft4_at(z, n, 1))
        else:
            for n in range(begin, begin + quarter, 2):
                a, b = _sum_and_difference(_get(z, n), _get(z, n + 1))
                _put(z, n, a)
                _put(z, n + 1, b)


@compiled
def real_power(z: np.ndarray, used: int, tables: tuple[np.ndarray, ...], power: np.ndarray) -> None:
    """Four times the squared spectrum of `used` real samples, for a power-of-two size."""
    twiddles, places, turns, _ = tables
    points = len(places)
    _fft(z, (used + 1) // 2, points, twiddles)
    for k in range(points // 2 + 1):
        mirrored = _get(z, places[np.uint64((points - k) & (points - 1))])
        even, odd = _sum_and_difference(_get(z, places[k]), (mirrored[0], -mirrored[1]))
        low, high = _sum_and_difference(even, _times((odd[1], -odd[0]), _constant(turns, k)))
        store(power, k * LANES, _norm(low))
        store(power, (points - k) * LANES, _norm(high))


@compiled
def chirp_power(
    z: np.ndarray,
    spare: np.ndarray,
    used: int,
    bins: int,
    tables: tuple[np.ndarray, ...],
    power: np.ndarray,
) -> None:
    """The squared spectrum for any other size, by Bluestein's convolution."""
    twiddles, places, chirp, response = tables
    points = len(places)
    for n in range(used):
        _put(spare, n, _times((load(z, n * LANES), splat(ZERO)), _constant(chirp, n)))
    _fft(spare, used, points, twiddles)
    for k in range(points):
        product = _times(_get(spare, places[k]), _constant(response, k))
        _put(z, k, (product[0], -product[1]))  # conjugated, so that the same FFT inverts it
    _fft(z, points, points, twiddles)
    for k in range(bins):
        store(power, k * LANES, _norm(_get(z, places[k])))
