"""Bicubic resampling of rows, with Pillow's rounding.

It takes (images, rows, width, channels) to (images, new width, rows, channels), so that doing it
twice resizes both ways. A band of rows is laid side by side, one in each lane, so that one weight
serves them all. Pillow sums bytes in fixed point, and so do we.
"""

import numpy as np

from featmill.kernels.compiler import compiled
from featmill.kernels.lanes import LANES, STRIP, element, load_across, store, weighted_rows

BITS = 22  # of the weights of bytes, after the point


@compiled
def resample(
    source: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    starts: np.ndarray,
    band: np.ndarray,
    totals: np.ndarray,
    out: np.ndarray,
) -> None:
    """All but `source` and `out` is scratch. `weights` and `totals` are int32 for bytes."""
    unit = 2.0**BITS if source.itemsize == 1 else 1.0
    images, rows, width, channels = source.shape
    _weigh(width, unit, weights, spans)
    for image in range(images):
        for first in range(0, rows, STRIP):
            for lane in range(STRIP):
                starts[lane] = min(first + lane, rows - 1) * width * channels
            _lay_out(source[image], starts, width * channels, band)
            for place in range(len(spans)):
                for channel in range(channels):
                    column = spans[place, 0] * channels + channel
                    own = weights[place, : spans[place, 1]]
                    weighted_rows(band[column * STRIP :], channels * STRIP, own, totals)
                    for lane in range(min(STRIP, rows - first)):
                        total = totals[lane]
                        if unit != 1:
                            total = min(max((int(total) + (1 << BITS - 1)) >> BITS, 0), 255)
                        out[image, place, np.uint64(first + lane), channel] = total


@compiled
def _lay_out(image: np.ndarray, starts: np.ndarray, count: int, band: np.ndarray) -> None:
    whole = count - count % LANES
    for first in range(0, whole, LANES):
        for part in range(0, STRIP, LANES):
            columns = load_across(image, starts[part:], first)
            for n in range(LANES):
                store(band, (first + n) * STRIP + part, columns[n & (LANES - 1)])
    for column in range(whole, count):
        for lane in range(STRIP):
            band[np.uint64(column * STRIP + lane)] = element(image, starts[lane] + column)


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
