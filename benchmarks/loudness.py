"""A user's featurizer, for timing."""

from typing import Any


def loudness(audio: Any, rate: int) -> dict[str, float]:
    return {"rms": float((audio**2).mean() ** 0.5)}
