"""Twelve independent chains of multiply-adds: all that a core can do."""

import numpy as np

from featmill.kernels.compiler import compiled
from featmill.kernels.lanes import LANES, fma, load, splat, store


@compiled
def multiply_add(state: np.ndarray, rounds: int) -> None:
    half = splat(np.float32(0.5))
    for _ in range(rounds):
        for chain in range(12):
            store(state, chain * LANES, fma(load(state, chain * LANES), half, half))
