"""Cutting files into batches, and running those on threads, in processes or on a cluster."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from featmill.blocks.step import Step
from featmill.formats.base import Decoder
from featmill.messages import progress
from featmill.parallel import as_finished
from featmill.pipeline.batch import Batch, Outcome, run

_BATCH_SECONDS = 0.25  # for Python-speed steps, whose batches are sized by timing them
_REMOTE_FILES = 32  # in a batch of such steps on a cluster, where nothing is timed

Runner = Callable[[Iterable[Batch]], Iterator[Outcome]]


class Pace(NamedTuple):
    """How some steps' work is best cut up."""

    sizes: np.ndarray  # of every file
    most_bytes: int
    most_files: int
    worth_processes: (
        float | None
    )  # the seconds of work that repay starting them, if threads won't do

    @classmethod
    def of(cls, sizes: np.ndarray, decoder: Decoder, steps: Sequence[Step]) -> "Pace":
        worth = None
        if any(step.holds_gil for step in steps):
            worth = 0.6
        elif steps and sizes.sum() < decoder.threads_from_bytes * len(sizes):
            worth = 1.2  # these workers have more to import, and more to send back
        most = min(step.batch_files for step in (decoder, *steps))
        return cls(sizes, decoder.batch_bytes, most, worth)

    def groups(self, files: np.ndarray, most: int | None = None) -> Iterator[np.ndarray]:
        most, start = min(most or self.most_files, self.most_files), 0
        while start < len(files):
            sizes = np.cumsum(self.sizes[files[start : start + most]])
            count = max(int(np.count_nonzero(sizes <= self.most_bytes)), 1)
            yield files[start : start + count]
            start += count


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    remote: Runner | None = None

    def share_memory(self, pace: Pace) -> bool:
        """Whether they are threads, which can look into the cache."""
        return not (self.remote or pace.worth_processes)

    def outcomes(
        self, batch_of: Callable[[np.ndarray], Batch], files: np.ndarray, pace: Pace
    ) -> Generator[Outcome, None, None]:
        """In any order, with a progress bar."""
        running: Any
        if self.remote:
            most = _REMOTE_FILES if pace.worth_processes else None
            running = self.remote(map(batch_of, pace.groups(files, most)))
        elif pace.worth_processes:
            running = self._timed(batch_of, files, pace, pace.worth_processes)
        else:
            running = as_finished(run, list(map(batch_of, pace.groups(files))), self.jobs)
        with progress(len(files), " files") as advance, closing(running):
            for outcome in running:
                yield outcome
                advance(len(outcome.files))

    def _timed(
        self, batch_of: Callable[[np.ndarray], Batch], files: np.ndarray, pace: Pace, worth: float
    ) -> Iterator[Outcome]:
        """Start here and time it. Processes take over if the rest is worth starting them."""
        done, size, each = 0, 1, 0.0
        while done < len(files):
            most = max(int(_BATCH_SECONDS / each), 1) if each else 1
            # The first file's time includes imports, so it counts only if it is very long.
            trusted = done > 1 or each > 2
            if trusted and self.jobs != 1 and each * (len(files) - done) > worth:
                batches = list(map(batch_of, pace.groups(files[done:], most)))
                yield from as_finished(run, batches, self.jobs, processes=True)
                return
            start = time.perf_counter()
            outcome = run(batch_of(next(pace.groups(files[done:], min(size, most)))))
            each = (time.perf_counter() - start) / len(outcome.files) + 1e-9
            done, size = done + len(outcome.files), min(size * 4, pace.most_files)
            yield outcome
