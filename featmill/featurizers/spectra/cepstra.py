"""Each frame's cepstrum: the MFCC kernel's constant tables, and feeding it recordings."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from featmill.codebase import code_digest
from featmill.errors import BadFile
from featmill.fingerprints import library_versions
from featmill.formats.audio.recording import Recording, as_floats
from featmill.kernels.loader import Kernel, aligned
from featmill.kernels.machine import lane_count
from featmill.precomputed import stored

_KERNEL = Kernel("featmill.featurizers.spectra.mfcc_kernel", "cepstra")
_CALL_SAMPLES = 1 << 22  # a batch's worth: threads wait for the GIL around each call
_SLACK = 64  # samples that the kernel may read past a frame, and then ignores

Piece = tuple[np.ndarray, int, int]  # samples, 1 if the first only precedes the frames, frames
Frames = tuple[list[int], np.ndarray, np.ndarray]


class Cepstra:
    """The cepstra of frames of `frame` samples, `step` apart, for one set of settings."""

    def __init__(self, rate: int, frame: int, step: int, filters: int, fft_size: int) -> None:
        self._frame, self._step, self._used = frame, step, min(frame, fft_size)
        self._lanes = lane_count()
        self._width = -(-filters // self._lanes) * self._lanes
        self._bins = fft_size // 2 + 1
        transform, gain = _transform_tables(fft_size, self._used)
        bank, lifter = _filterbank_and_lifter(rate, filters, fft_size)
        everything = np.ones((1, self._bins))  # the frame's energy is one more filter
        spans, weights = _sparse(np.vstack([everything, bank]) * gain)
        self._tables = (*transform, spans, weights, _cosines(filters, lifter))

    def frames(
        self, recordings: Sequence[Recording], refuse: Callable[[int, BadFile], None]
    ) -> Iterator[Frames]:
        """Some recordings' positions, their frames (frames, at least filters), and the bounds.

        Short recordings share a kernel call, and a long one takes many.
        """
        waiting: dict[str, dict[int, Piece]] = {"h": {}, "f": {}}
        samples = 0
        for position, recording in enumerate(recordings):
            try:
                blocks = recording.blocks()
                block = next(blocks)
                if (second := next(blocks, None)) is not None:
                    frames = self._long(block, second, blocks)
                    yield [position], frames, np.array([0, len(frames)])
                    continue
            except BadFile as error:
                refuse(position, error)
                continue
            waiting[block.dtype.char][position] = block, 0, self._count(len(block))
            if (samples := samples + len(block)) > _CALL_SAMPLES:
                yield from self._flush(waiting)
                samples = 0
        yield from self._flush(waiting)

    def _count(self, samples: int) -> int:
        """The frames in a signal, the last of them padded with zeros."""
        return 1 + max(-((self._frame - samples) // self._step), 0)

    def _flush(self, waiting: dict[str, dict[int, Piece]]) -> Iterator[Frames]:
        for pieces in filter(None, waiting.values()):
            yield list(pieces), *self._run(list(pieces.values()))
            pieces.clear()

    def _long(
        self, first: np.ndarray, second: np.ndarray, rest: Iterator[np.ndarray]
    ) -> np.ndarray:
        parts, lead = [], 0
        held = np.concatenate([as_floats(first), as_floats(second)])
        for block in rest:
            # A frame and a sample are held back, so that the last piece counts its frames rightly.
            if (count := (len(held) - lead - self._frame - 1) // self._step) > 0:
                parts.append(self._run([(held, lead, count)])[0])
                held, lead = held[lead + count * self._step - 1 :], 1
            held = np.concatenate([held, as_floats(block)])
        parts.append(self._run([(held, lead, self._count(len(held) - lead))])[0])
        return np.concatenate(parts)

    def _run(self, pieces: list[Piece]) -> tuple[np.ndarray, np.ndarray]:
        dtype, lanes = pieces[0][0].dtype, self._lanes
        slack = bytes((self._used + _SLACK) * dtype.itemsize)
        samples = np.frombuffer(b"".join([*(piece[0].data for piece in pieces), slack]), dtype)
        layout = np.array([(len(block), lead, count) for block, lead, count in pieces])
        bounds = np.zeros(len(pieces) + 1, np.int64)
        np.cumsum(layout[:, 2], out=bounds[1:])
        out = np.empty((bounds[-1] + lanes, self._width), np.float32)
        points = len(self._tables[1])
        signal = aligned((2, (2 * points + _SLACK) * lanes), np.float32)
        spectra = aligned((self._bins + 4 + 2 * (self._width + 1)) * lanes, np.float32)
        notes, numbers = np.zeros((2, lanes), np.int64), np.zeros((3, lanes), np.float32)
        scratch = signal, spectra, notes, numbers
        either = (samples if dtype == kind else np.zeros(0, kind) for kind in ("i2", "f4"))
        _KERNEL(*either, layout, self._step, self._used, *self._tables, *scratch, out)
        return out[: bounds[-1]], bounds


cepstra_of = lru_cache(maxsize=8)(Cepstra)


def _transform_tables(fft_size: int, used: int) -> tuple[tuple[np.ndarray, ...], float]:
    """The twiddles, output order, turns and response, and what scales the kernel's power right."""
    if fft_size & (fft_size - 1) == 0:
        points, gain = fft_size // 2, 1 / 4
        turns = np.exp(-2j * np.pi * np.arange(points // 2 + 1) / fft_size)
        response = np.zeros(0, complex)
    else:  # Bluestein: any size is a convolution with a chirp, done at a power of two
        points, gain = 1 << (used + fft_size // 2).bit_length(), 1
        lags = np.arange(1 - used, fft_size // 2 + 1)
        chirp = np.zeros(points, complex)
        chirp[lags] = np.exp(1j * np.pi * (lags**2 % (2 * fft_size)) / fft_size)
        turns, response = chirp[-np.arange(used)].conj(), np.fft.fft(chirp) / points
    twiddles = np.exp(-2j * np.pi * np.outer(np.arange(points // 4), [1, 2, 3]) / points)
    places, digits, span = np.zeros(points, np.int64), np.arange(points), points
    while span > 1:
        radix = min(span, 4)
        span //= radix
        places, digits = places + digits % radix * span, digits // radix
    twiddles, turns, response = (
        table.astype(np.complex64).view(np.float32).ravel() for table in (twiddles, turns, response)
    )
    return (twiddles, places, turns, response), gain / fft_size


def _filterbank_and_lifter(rate: int, filters: int, fft_size: int) -> tuple[np.ndarray, np.ndarray]:
    """From python_speech_features, and kept with the kernel because its import is slow."""

    def make() -> bytes:
        from python_speech_features import get_filterbanks, lifter

        bank = get_filterbanks(filters, fft_size, rate)
        return np.hstack([bank, lifter(np.ones((1, filters))).T]).astype(np.float32).tobytes()

    key = [code_digest(__name__), library_versions(["numpy", "python_speech_features"])]
    data = stored("filterbank", [rate, filters, fft_size], key, make)
    table = np.frombuffer(data, np.float32).reshape(filters, -1)
    return table[:, :-1], table[:, -1]


def _sparse(bank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each filter's first bin and length, in fours, and all their weights in a row."""
    spans, weights = [], []
    for row in np.pad(bank, [(0, 0), (0, 4)]):
        bins = np.flatnonzero(row)
        first, length = (bins[0], (bins[-1] - bins[0]) // 4 * 4 + 4) if len(bins) else (0, 0)
        spans.append((first, length))
        weights.append(row[first : first + length])
    return np.array(spans), np.concatenate(weights).astype(np.float32)


def _cosines(filters: int, lifter: np.ndarray) -> np.ndarray:
    """The orthonormal DCT-II with the lifter applied, its rows padded to fours."""
    angles = np.outer(np.arange(filters), np.arange(filters) + 0.5) * np.pi / filters
    rows = np.cos(angles) * np.sqrt(2 / filters) * lifter[:, None]
    return np.pad(rows, [(0, -filters % 4), (0, 0)]).astype(np.float32)
