"""A recording as windows or labelled spans, cut in one pass at its own sample rate."""

import heapq
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.audio.recording import Recording
from featmill.formats.audio.signals import Signal

NO_SPAN = -1


class Cut(NamedTuple):
    """In samples of the recording."""

    start: int
    end: int
    span: int
    sounds_until: int  # zeros follow
    may_be_short: bool  # whether it is kept if the recording ends inside it


class Part(Signal):
    """It gives what a file of its samples would."""

    __slots__ = ("nbytes", "samples", "start")

    def __init__(self, samples: np.ndarray, start: int, of: Signal, seconds: float | None) -> None:
        self.samples, self.nbytes, self.start = samples, samples.nbytes, start
        self.own_rate, self.rate, self.seconds = of.own_rate, of.rate, seconds

    def __str__(self) -> str:
        return f"at {self.start / self.own_rate:g} s"

    def own_blocks(self, most_seconds: int) -> Iterator[np.ndarray]:
        if len(self.samples) > most_seconds * self.own_rate:
            raise BadFile(
                f"the span is past the limit of {most_seconds // 60} minutes; add --window"
            )
        size = self.block_samples
        return (self.samples[at : at + size] for at in range(0, len(self.samples), size))


class CutRecording(Recording):
    """`spans` are in seconds, by their starts. Without any, the whole recording is the one span."""

    __slots__ = ("_cuts", "_duration", "_hop", "_spans", "_window")

    def __init__(
        self,
        content: Any,
        rate: int | None,
        spans: Sequence[Sequence[float]],
        window: float | None,
        hop: float | None,
        duration: float | None,
    ) -> None:
        super().__init__(content, rate)
        self._spans, self._window, self._hop, self._duration = spans, window, hop, duration
        self._cuts: list[tuple[int, int, int]] = []

    def cuts(self) -> list[tuple[int, int, int]]:
        """Each part's start, end and span. Any pass over the parts finds them."""
        if not self._cuts:
            deque(self.parts(), 0)
        return self._cuts

    def parts(self) -> Iterator[Signal]:
        """In the order of their starts. Only the samples from the latest start on are held."""
        blocks, made = self.own_blocks(limits.RECORDING_SECONDS), []
        held, offset = (latest := next(blocks)), 0
        seconds = None if self._pads_spans else self._duration
        for cut in self._wanted():
            pieces, reached = [held[cut.start - offset :]], offset + len(held)
            while reached < min(cut.end, cut.sounds_until):
                if (block := next(blocks, None)) is None:
                    break
                latest = block
                pieces = [*filter(len, pieces), block[max(cut.start - reached, 0) :]]
                reached += len(block)
            held = np.concatenate(pieces) if pieces[1:] else pieces[0]
            offset = reached - len(held)
            samples = held[: max(min(cut.end, cut.sounds_until) - cut.start, 0)]
            if self._pads_spans:
                samples = np.pad(samples, (0, cut.end - cut.start - len(samples)))
            elif not len(samples):
                break
            elif len(samples) < cut.end - cut.start and not cut.may_be_short:
                continue
            made.append((cut.start, cut.start + len(samples), cut.span))
            yield Part(samples, cut.start, self, seconds)
        deque(blocks, 0)
        if not made:  # every span lies outside it, which takes a row to report
            made.append((0, 0, NO_SPAN))
            yield Part(latest[-self.own_rate :], 0, self, self._duration)
        self._cuts[:] = made

    @property
    def _pads_spans(self) -> bool:
        """A duration that holds several windows is each span's. Any other is each row's."""
        return bool(self._duration and self._window and self._duration > self._window)

    def _wanted(self) -> Iterator[Cut]:
        rate = self.own_rate
        spans = [(round(start * rate), round(end * rate)) for start, end in self._spans]
        spans = [(start, max(end, start + 1)) for start, end in spans] or [(0, sys.maxsize)]
        return heapq.merge(*(self._cuts_of(number, *span) for number, span in enumerate(spans)))

    def _cuts_of(self, span: int, start: int, sounds_until: int) -> Iterator[Cut]:
        rate, end = self.own_rate, sounds_until
        if self._duration and self._pads_spans:
            end = start + round(self._duration * rate)
        size = max(round(self._window * rate), 1) if self._window else end - start
        yield Cut(start, min(start + size, end), span, sounds_until, True)
        for number in count(1) if self._hop else ():
            if (first := start + round(number * (self._hop or 0) * rate)) + size > end:
                return
            yield Cut(first, first + size, span, sounds_until, False)
