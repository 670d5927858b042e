"""Each column's range, mean and deviation, from a few rows at a time."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

_CELLS_AT_ONCE = 1 << 16  # which stay in the processor's cache


class Moments(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray  # of the population


@np.errstate(invalid="ignore")
def moments_of(chunks: Iterable[Collection[np.ndarray]]) -> Moments:
    """Each chunk has some rows of every column."""
    counts, found = [], []
    for chunk in chunks:
        columns = list(chunk)
        step = max(_CELLS_AT_ONCE // len(columns[0]), 1)
        strips = [_moments(columns[at : at + step]) for at in range(0, len(columns), step)]
        counts.append(len(columns[0]))
        found.append(np.hstack(strips))
    lows, highs, means, deviations = np.transpose(found, (1, 0, 2))
    low, high = lows.min(axis=0), highs.max(axis=0)
    unit, shares = _unit(low, high), np.divide(counts, sum(counts))[:, None]
    mean = (shares * (means / unit)).sum(axis=0)
    variance = (shares * ((deviations / unit) ** 2 + (means / unit - mean) ** 2)).sum(axis=0)
    return Moments(low, high, mean * unit, np.sqrt(variance) * unit)


def _moments(columns: list[np.ndarray]) -> np.ndarray:
    values = np.array(columns, np.float64)
    low, high = values.min(axis=1), values.max(axis=1)
    unit = _unit(low, high)
    values /= unit[:, None]
    mean = values.mean(axis=1)
    values -= mean[:, None]
    values *= values
    return np.array([low, high, mean * unit, np.sqrt(values.mean(axis=1)) * unit])


def _unit(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A power of two near the largest size: dividing by it is exact, and no square overflows."""
    return np.ldexp(1.0, np.frexp(np.maximum(high, -low))[1] - 1)
