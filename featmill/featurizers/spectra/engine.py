"""The mel kernel's constant tables, and feeding it recordings."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featmill.errors import BadFile
from featmill.formats.audio.signals import Signal, as_floats
from featmill.kernels.loader import Kernel, aligned
from featmill.kernels.machine import lane_count

_KERNEL = Kernel("featmill.featurizers.spectra.mel_kernel", "mel_frames")
_CALL_SAMPLES = 1 << 22  # a batch's worth: threads wait for the GIL around each call
_SLACK = 64  # samples that the kernel may read past a frame, and then ignores

# Zeros before it, samples, 1 if the first of those only precedes the frames, and its frames.
Piece = tuple[int, np.ndarray, int, int]


class Spectra(NamedTuple):
    frames: np.ndarray  # (frames, at least the bands)
    levels: np.ndarray  # each frame's log energy


class Engine:
    """The frames of `frame` samples, `step` apart, for one set of settings.

    With a `window`, they are centred on their steps, and give the `bank`'s energies in decibels.
    Otherwise they start at their steps, are pre-emphasised, and give cepstra through `cosines`.
    """

    def __init__(
        self,
        frame: int,
        step: int,
        fft_size: int,
        bank: np.ndarray,
        window: Sequence[float] | np.ndarray = (),
        cosines: np.ndarray | None = None,
    ) -> None:
        self.bands, self.cepstra = len(bank), 0 if cosines is None else len(bank)
        self._frame, self._step, self._used = frame, step, min(frame, fft_size)
        self._zeros = fft_size // 2 - (fft_size - frame) // 2 if len(window) else 0
        self._lanes = lane_count()
        self._width = -(-self.bands // self._lanes) * self._lanes
        self._bins = fft_size // 2 + 1
        transform, gain = _transform_tables(fft_size, self._used)
        everything = np.ones((1, self._bins))  # the frame's energy is one more filter
        spans, weights = _sparse(
            np.vstack([everything, bank]) * gain * (fft_size if len(window) else 1)
        )
        taper = np.pad(np.array(window, "f"), (0, _SLACK if len(window) else 0))
        rows = (
            np.zeros((0, 0)) if cosines is None else np.pad(cosines, [(0, -len(bank) % 4), (0, 0)])
        )
        self._tables = (*transform, spans, weights, taper, rows.astype(np.float32))

    def frames(
        self, recordings: Sequence[Signal], refuse: Callable[[int, BadFile], None]
    ) -> Iterator[tuple[list[int], Spectra, np.ndarray]]:
        """Some recordings' positions, their frames, and the bounds between those.

        Short recordings share a kernel call, and a long one takes many.
        """
        waiting: dict[str, dict[int, Piece]] = {"h": {}, "f": {}}
        samples, zeros = 0, self._zeros
        for position, recording in enumerate(recordings):
            try:
                blocks = recording.blocks()
                block = next(blocks)
                if (second := next(blocks, None)) is not None:
                    spectra = self._long(block, second, blocks)
                    yield [position], spectra, np.array([0, len(spectra.frames)])
                    continue
            except BadFile as error:
                refuse(position, error)
                continue
            waiting[block.dtype.char][position] = zeros, block, 0, self._count(zeros + len(block))
            if (samples := samples + len(block)) > _CALL_SAMPLES:
                yield from self._flush(waiting)
                samples = 0
        yield from self._flush(waiting)

    def _count(self, samples: int) -> int:
        """The frames in a signal, with its zeros. The last of them are padded with more."""
        if self._zeros:
            return 1 + (samples - self._zeros) // self._step
        return 1 + max(-((self._frame - samples) // self._step), 0)

    def _flush(
        self, waiting: dict[str, dict[int, Piece]]
    ) -> Iterator[tuple[list[int], Spectra, np.ndarray]]:
        for pieces in filter(None, waiting.values()):
            yield list(pieces), *self._run(list(pieces.values()))
            pieces.clear()

    def _long(self, first: np.ndarray, second: np.ndarray, rest: Iterator[np.ndarray]) -> Spectra:
        parts, lead = [], 0
        held = np.concatenate([np.zeros(self._zeros, "f"), as_floats(first), as_floats(second)])
        for block in rest:
            # A frame and a sample are held back, so that the last piece counts its frames rightly.
            if (count := (len(held) - lead - self._frame - 1) // self._step) > 0:
                parts.append(self._run([(0, held, lead, count)])[0])
                held, lead = held[lead + count * self._step - 1 :], 1
            held = np.concatenate([held, as_floats(block)])
        parts.append(self._run([(0, held, lead, self._count(len(held) - lead))])[0])
        return Spectra(*map(np.concatenate, zip(*parts, strict=True)))

    def _run(self, pieces: list[Piece]) -> tuple[Spectra, np.ndarray]:
        """The pieces have one type, and as many zeros before each."""
        dtype, lanes = pieces[0][1].dtype, self._lanes
        slack, zeros = (bytes(n * dtype.itemsize) for n in (self._used + _SLACK, pieces[0][0]))
        samples = np.frombuffer(
            zeros.join([b"", *(piece[1].data for piece in pieces), slack]), dtype
        )
        layout = np.array([(pad + len(block), lead, count) for pad, block, lead, count in pieces])
        bounds = np.zeros(len(pieces) + 1, np.int64)
        np.cumsum(layout[:, 2], out=bounds[1:])
        out = np.empty((bounds[-1] + lanes, self._width), np.float32)
        levels = np.empty(len(out), np.float32)
        points = len(self._tables[1])
        signal = aligned((2, (2 * points + _SLACK) * lanes), np.float32)
        spectra = aligned((self._bins + 4 + 2 * (self._width + 1)) * lanes, np.float32)
        notes, numbers = np.zeros((2, lanes), np.int64), np.zeros((3, lanes), np.float32)
        scratch = signal, spectra, notes, numbers
        either = (samples if dtype == kind else np.zeros(0, kind) for kind in ("i2", "f4"))
        _KERNEL(*either, layout, self._step, self._used, *self._tables, *scratch, out, levels)
        return Spectra(out[: bounds[-1]], levels[: bounds[-1]]), bounds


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


def _sparse(bank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each filter's first bin and length, in fours, and all their weights in a row."""
    spans, weights = [], []
    for row in np.pad(bank, [(0, 0), (0, 4)]):
        bins = np.flatnonzero(row)
        first, length = (bins[0], (bins[-1] - bins[0]) // 4 * 4 + 4) if len(bins) else (0, 0)
        spans.append((first, length))
        weights.append(row[first : first + length])
    return np.array(spans), np.concatenate(weights).astype(np.float32)
