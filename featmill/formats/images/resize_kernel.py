"""Bicubic resampling of rows, with Pillow's rounding.

It takes (images, rows, width, channels) to (images, new width, rows, channels), so that doing it
twice resizes both ways. A band of rows is laid side by side, one in each lane, so that one weight
serves them all. Pillow sums bytes in fixed point, which float64 repeats exactly.
"""

import numpy as np

from featmill.kernels.compiler import compiled
from featmill.kernels.lanes import (
    LANES,
    element,
    fma,
    load_across,
    load_wide,
    splat,
    store,
    where_less,
)

WIDE = LANES // 2  # lanes of float64
BAND = 2 * LANES


@compiled
def resample(
    source: np.ndarray,
    unit: float,
    weights: np.ndarray,
    spans: np.ndarray,
    starts: np.ndarray,
    band: np.ndarray,
    totals: np.ndarray,
    out: np.ndarray,
) -> None:
    """`unit` is the weight that stands for 1. All that follows it but `out` is scratch."""
    images, rows, width, channels = source.shape
    _weigh(width, unit, weights, spans)
    for image in range(images):
        for first in range(0, rows, BAND):
            for lane in range(BAND):
                starts[lane] = min(first + lane, rows - 1) * width * channels
            _lay_out(source[image], starts, width * channels, band)
            for place in range(len(spans)):
                for channel in range(channels):
                    column = spans[place, 0] * channels + channel
                    own = weights[place, : spans[place, 1]]
                    _sum(band[column * BAND :], channels * BAND, own, unit, totals)
                    for lane in range(min(BAND, rows - first)):
                        out[image, place, np.uint64(first + lane), channel] = totals[lane]


@compiled
def _lay_out(image: np.ndarray, starts: np.ndarray, count: int, band: np.ndarray) -> None:
    whole = count - count % LANES
    for half in range(0, BAND, LANES):
        for first in range(0, whole, LANES):
            columns = load_across(image, starts[half:], first)
            for n in range(LANES):
                store(band, (first + n) * BAND + half, columns[n & (LANES - 1)])
    for column in range(whole, count):
        for lane in range(BAND):
            band[np.uint64(column * BAND + lane)] = element(image, starts[lane] + column)


@compiled
def _sum(band: np.ndarray, step: int, weights: np.ndarray, unit: float, totals: np.ndarray) -> None:
    a = b = c = d = splat(0.0 if unit == 1 else unit / 2)
    for tap in range(len(weights)):
        weight = splat(weights[tap])
        a = fma(load_wide(band, tap * step), weight, a)
        b = fma(load_wide(band, tap * step + WIDE), weight, b)
        c = fma(load_wide(band, tap * step + 2 * WIDE), weight, c)
        d = fma(load_wide(band, tap * step + 3 * WIDE), weight, d)
    black, white = splat(0.0), splat(255.0)
    for n in range(4):
        total = (a, b, c, d)[n & 3]
        if unit != 1:
            total *= splat(1 / unit)
            total = where_less(total, black, black, where_less(total, white, total, white))
        store(totals, n * WIDE, total)


@compiled
def _weigh(length: int, unit: float, weights: np.ndarray, spans: np.ndarray) -> None:
    """For each new place, the first old one that counts, how many do, and their weights."""
    scale = length / len(spans)
    reach, step = 2 * max(scale, 1.0), 1 / max(scale, 1.0)
    for place in range(len(spans)):
        centre = (place + 0.5) * scale
        first, end = max(int(centre - reach + 0.5), 0), min(int(centre + reach + 0.5), length)
        spans[place, 0], spans[place, 1] = first, end - first
        total = 0.0
        for old in range(first, end):
            total += _cubic(abs(old - centre + 0.5) * step)
        for old in range(first, end):
            weight = _cubic(abs(old - centre + 0.5) * step) / total * unit
            rounded = np.trunc(weight - 0.5 if weight < 0 else weight + 0.5)
            weights[place, old - first] = weight if unit == 1 else rounded


@compiled
def _cubic(x: float) -> float:
    """Keys' kernel, with a = -0.5."""
    if x < 1:
        return (1.5 * x - 2.5) * x * x + 1
    return (((x - 5) * x + 8) * x - 4) * -0.5 if x < 2 else 0.0
