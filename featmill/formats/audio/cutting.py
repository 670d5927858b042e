"""A recording as windows or labelled spans, cut in one pass at its own sample rate."""

import heapq
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from featmill import limits
from featmill.errors import BadFile
from featmill.formats.audio.recording import Recording
from featmill.formats.audio.signals import Signal

# In samples: its start and its end; its span; where zeros follow its sound; and whether it is kept
# if the recording ends inside it.
Cut = tuple[int, int, int, int, bool]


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
        if len(self.samples) <= (size := self.block_samples):
            return iter([self.samples])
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
        seconds = None if (pads := self._pads_spans) else self._duration
        for start, end, span, sounds_until, may_be_short in self._wanted():
            reached = offset + len(held)
            if reached < sounds_until:
                pieces = [held[start - offset :]]
                while reached < sounds_until and (block := next(blocks, None)) is not None:
                    pieces = [*filter(len, pieces), (latest := block)[max(start - reached, 0) :]]
                    reached += len(block)
                held = np.concatenate(pieces) if pieces[1:] else pieces[0]
                offset = reached - len(held)
            samples = held[start - offset : max(sounds_until - offset, 0)]
            if pads:
                samples = np.pad(samples, (0, end - start - len(samples)))
            elif not len(samples):
                break
            elif len(samples) < end - start and not may_be_short:
                continue
            made.append((start, start + len(samples), span))
            yield Part(samples, start, self, seconds)
        deque(blocks, 0)
        if not made:  # every span lies outside it, which takes a row to report
            made.append((0, 0, len(self._spans)))
            yield Part(latest[-self.own_rate :], 0, self, self._duration)
        self._cuts[:] = made

    @property
    def _pads_spans(self) -> bool:
        """A duration that holds several windows is each span's. Any other is each row's."""
        return bool(self._duration and self._window and self._duration > self._window)

    def _wanted(self) -> Iterator[Cut]:
        if not self._spans:
            return self._cuts_of(0, 0, sys.maxsize)
        rate = self.own_rate
        spans = [(round(start * rate), round(end * rate)) for start, end in self._spans]
        spans = [(start, max(end, start + 1)) for start, end in spans]
        return heapq.merge(*(self._cuts_of(number, *span) for number, span in enumerate(spans)))

    def _cuts_of(self, span: int, start: int, sounds_until: int) -> Iterator[Cut]:
        rate, end = self.own_rate, sounds_until
        if self._duration and self._pads_spans:
            end = start + round(self._duration * rate)
        size = max(round(self._window * rate), 1) if self._window else end - start
        yield start, (last := min(start + size, end)), span, min(last, sounds_until), True
        if hop := (self._hop or 0) * rate:
            for number in count(1):
                if (last := (first := start + round(number * hop)) + size) > end:
                    return
                yield first, last, span, min(last, sounds_until), False
