"""Recordings as feeds. Short ones share a feed, and a long one takes many."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
from pyarrow import py_buffer

from featmill.errors import BadFile
from featmill.featurizers.spectra.feed import COUNT, SLACK, Feed
from featmill.formats.audio.signals import Signal, as_floats
from featmill.kernels.loader import aligned
from featmill.kernels.machine import lane_count

_CALL_SAMPLES = 1 << 23  # a batch's worth: threads wait for the GIL around each call


class Group:
    """Recordings that go through a kernel together. Iterating gives their feeds, or BadFile."""

    def __init__(self, positions: list[int], feeds: Callable[[], Iterator[Feed]]) -> None:
        self.positions, self._feeds = positions, feeds

    def __iter__(self) -> Iterator[Feed]:
        ends = np.zeros(1, np.int64)
        for feed in self._feeds():
            ends = ends[-1] + feed.pieces[:, COUNT].cumsum()
            yield feed
        self.bounds = np.concatenate([[0], ends])  # between the recordings' frames


class Framing:
    """Frames of `frame` samples, `step` apart.

    With a `window` they are centred on their steps, as librosa's are. Without, they start there.
    """

    def __init__(
        self, frame: int, step: int, fft_size: int, window: Sequence[float] | np.ndarray = ()
    ) -> None:
        self._frame, self._step, self._used = frame, step, min(frame, fft_size)
        self._before = fft_size // 2 - (fft_size - frame) // 2 if len(window) else 0
        self._window = np.pad(np.array(window, "f"), (0, SLACK if len(window) else 0))
        self.bins = fft_size // 2 + 1
        self._tables, self._gain = _transform_tables(fft_size, self._used)

    def filters(self, bank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each filter's first bin and length, in fours, and all their weights in a row."""
        spans, weights = [], []
        for row in np.pad(bank * self._gain, [(0, 0), (0, 4)]):
            bins = np.flatnonzero(row)
            first, length = (bins[0], (bins[-1] - bins[0]) // 4 * 4 + 4) if len(bins) else (0, 0)
            spans.append((first, length))
            weights.append(row[first : first + length])
        return np.array(spans), np.concatenate(weights).astype(np.float32)

    def groups(
        self, recordings: Sequence[Signal], refuse: Callable[[int, BadFile], None]
    ) -> Iterator[Group]:
        waiting: dict[str, dict[int, np.ndarray]] = {"h": {}, "f": {}}
        samples = 0
        for position, recording in enumerate(recordings):
            try:
                blocks = recording.blocks()
                block, second = next(blocks), next(blocks, None)
            except BadFile as error:
                refuse(position, error)
                continue
            if second is not None:
                yield self._long(position, recording, chain([block, second], blocks))
                continue
            waiting[block.dtype.char][position] = block
            if (samples := samples + len(block)) > _CALL_SAMPLES:
                yield from map(self._short, filter(None, waiting.values()))
                waiting, samples = {"h": {}, "f": {}}, 0
        yield from map(self._short, filter(None, waiting.values()))

    def _short(self, blocks: dict[int, np.ndarray]) -> Group:
        feed = self._feed(list(blocks.values()), -self._before)
        return Group(list(blocks), lambda: iter([feed]))

    def _long(self, position: int, recording: Signal, begun: Iterator[np.ndarray]) -> Group:
        """A second pass decodes it again."""
        passes = chain([begun], iter(recording.blocks, None))
        return Group([position], lambda: self._stretches(next(passes)))

    def _stretches(self, blocks: Iterator[np.ndarray]) -> Iterator[Feed]:
        held, start = as_floats(next(blocks)), -self._before
        for block in blocks:
            # A frame and a sample are held back, so that the last piece counts its frames rightly.
            count = (len(held) - start - self._frame - 1) // self._step
            if count > 0 and (kept := start + count * self._step - 1) >= 0:
                yield self._feed([held], start, count)
                held, start = held[kept:], 1
            held = np.concatenate([held, as_floats(block)])
        yield self._feed([held], start)

    def _feed(self, blocks: list[np.ndarray], start: int, count: int = 0) -> Feed:
        """The blocks have one type. Without a `count`, their frames go on to their ends."""
        dtype, lanes = blocks[0].dtype, lane_count()
        edges = np.zeros(lanes * (self._used + SLACK), dtype)
        blocks = [
            b if (flags := b.flags).aligned and flags.c_contiguous else b.copy() for b in blocks
        ]
        addresses = np.array([py_buffer(block).address for block in blocks])  # quicker than NumPy
        offsets = (addresses - edges.ctypes.data) // dtype.itemsize
        lengths = np.fromiter(map(len, blocks), np.int64, len(blocks))
        if self._before:
            counts = 1 + (lengths - start - self._before) // self._step
        else:
            counts = 1 + np.maximum(-((self._frame + start - lengths) // self._step), 0)
        columns = offsets, lengths, start, count or counts
        twiddles, places, turns, response = self._tables
        feed = Feed(
            edges if dtype == np.int16 else np.zeros(0, np.int16),
            edges if dtype == np.float32 else np.zeros(0, np.float32),
            np.stack(np.broadcast_arrays(*columns), axis=1),
            self._step,
            self._used,
            self._window,
            twiddles,
            places,
            turns,
            response,
            signal=aligned((2, (2 * len(places) + SLACK) * lanes), np.float32),
            starts=np.zeros(lanes, np.int64),
            numbers=np.zeros((4, lanes), np.float32),
            power=aligned((self.bins + 4) * lanes, np.float32),
        )
        feed.blocks = blocks
        return feed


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
    return (twiddles, places, turns, response), gain
