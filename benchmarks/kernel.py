"""The MFCC kernel on one core, against the core's peak rate of fused multiply-adds."""

import io
import math

import numpy as np
import soundfile

from benchmarks.timing import race
from featmill.featurizers.mfcc import Mfcc
from featmill.formats.audio.recording import Recording
from featmill.kernels.loader import Kernel
from featmill.kernels.machine import lane_count

SAMPLES, FRAMES = 30_720, 63
# A frame's arithmetic at the textbook's count: pre-emphasis, a real FFT of 2,048 at 2.5 N log2 N,
# the power, 40 filters and the energy, and the DCT.
OPERATIONS = 2 * 1200 + 2.5 * 2048 * math.log2(2048) + 3 * 1025 + 6 * 1025 + 2 * 40 * 40


def main() -> None:
    file = io.BytesIO()
    noise = np.random.default_rng(0).normal(0, 0.1, SAMPLES)
    soundfile.write(file, noise, 48_000, "PCM_16", format="WAV")
    recordings = [Recording(file.getvalue(), 48_000) for _ in range(100)]
    peak = Kernel("benchmarks.peak_kernel", "multiply_add")
    rounds, state = 5_000_000, np.ones(12 * lane_count(), np.float32)
    best = race(
        {"mfcc": lambda: Mfcc(48_000).compute(recordings), "peak": lambda: peak(state, rounds)}, 20
    )
    rate = OPERATIONS * FRAMES * len(recordings) / best["mfcc"] / 1e9
    most = 2 * len(state) * rounds / best["peak"] / 1e9
    print(
        f"The kernel, {lane_count()} lanes, one core: {best['mfcc'] * 1e4:.0f} microseconds a "
        f"recording, {rate:.0f} GFLOP/s, {rate / most:.0%} of the measured peak of {most:.0f}."
    )


if __name__ == "__main__":
    main()
