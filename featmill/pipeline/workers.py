"""Cutting files into batches, and running those on threads, in processes or on a cluster."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from featmill.blocks.step import StaysHere, Step
from featmill.errors import FeaturizerFailed
from featmill.formats.base import Decoder
from featmill.messages import progress
from featmill.parallel import as_finished, can_start_processes, cores
from featmill.pipeline.batch import Batch, Outcome, run

_BATCH_SECONDS = 0.25  # for Python-speed steps, whose batches are sized by timing them

Runner = Callable[[Callable[[Batch], Outcome], list[Batch]], Iterator[Outcome]]


class Pace(NamedTuple):
    """How some steps' work is best cut up."""

    sizes: np.ndarray  # of every file
    most_bytes: int
    most_files: int
    fewest_files: int
    worth_processes: float | None  # the seconds of work that repay them, if threads won't do
    starts_here: bool  # whether a worker must be shown what this process answers

    @classmethod
    def of(cls, sizes: np.ndarray, decoder: Decoder, steps: Sequence[Step]) -> "Pace":
        worth = max((step.start_seconds for step in steps if step.holds_gil), default=None)
        own = worth is not None
        are_tiny = sizes.sum() < decoder.threads_from_bytes * len(sizes)
        if not own and steps and are_tiny and not any(step.wants_threads for step in steps):
            worth = 1.2  # these workers have more to import, and more to send back
        most = min(step.batch_files for step in (decoder, *steps))
        fewest = max(step.fewest_files for step in (decoder, *steps))
        return cls(sizes, decoder.batch_bytes, most, fewest, worth, own)

    def groups(
        self, files: np.ndarray, most: int | None = None, jobs: int = 0
    ) -> Iterator[np.ndarray]:
        """For several `jobs` the last ones grow smaller, so that all of those end together."""
        most, start = min(most or self.most_files, self.most_files), 0
        ends = np.concatenate([[0], self.sizes[files].cumsum(dtype=np.int64)])
        while start < len(files):
            share = (ends[-1] - ends[start]) // (2 * jobs) if jobs > 1 else self.most_bytes
            room = min(max(share, self.most_bytes // 32), self.most_bytes)
            count = min(
                max(int(ends.searchsorted(ends[start] + room, "right")) - 1 - start, 1), most
            )
            count = math.ceil(count / self.fewest_files) * self.fewest_files
            yield files[start : start + count]
            start += count


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    remote: Runner | None = None
    unlike: Sequence[str] = ()  # the arithmetic of those whose numbers may differ from ours

    def share_memory(self, pace: Pace) -> bool:
        """Whether they are threads, which can look into the cache."""
        return not (self.remote or pace.worth_processes)

    def outcomes(
        self, batch_of: Callable[[np.ndarray], Batch], files: np.ndarray, pace: Pace
    ) -> Generator[tuple[Outcome, bool]]:
        """In any order, with a progress bar. Each comes with whether another process made it."""
        running: Any
        if self.remote and not pace.starts_here:
            running = self._elsewhere(list(map(batch_of, pace.groups(files))))
        elif pace.worth_processes:
            running = self._timed(batch_of, files, pace, pace.worth_processes)
        else:
            batches = list(map(batch_of, pace.groups(files, jobs=self.jobs or cores())))
            running = ((outcome, False) for outcome in as_finished(run, batches, self.jobs))
        with progress(len(files), " files") as advance, closing(running):
            for outcome, sent in running:
                yield outcome, sent
                advance(len(outcome.files))

    def _timed(
        self, batch_of: Callable[[np.ndarray], Batch], files: np.ndarray, pace: Pace, worth: float
    ) -> Iterator[tuple[Outcome, bool]]:
        """Start here and time it. Workers take over if the rest is worth starting them."""
        done, batches, each, timed, ready = 0, 0, 0.0, 0.0, False
        while done < len(files):
            most, left = max(int(_BATCH_SECONDS / each), 1) if each else 1, files[done:]
            # A few quick files seem slower than they are, since a batch has costs of its own.
            repays = timed > worth / 50 and each * len(left) > worth
            if ready and batches > 1 and (self.remote or repays):
                groups = list(pace.groups(left, most))
                if self.remote or (len(groups) > 1 and can_start_processes(self.jobs)):
                    yield from self._elsewhere(list(map(batch_of, groups)))
                    return
                worth = math.inf
            start = time.perf_counter()
            size = min(4 ** min(batches, 4), most)
            outcome = run(batch := batch_of(next(pace.groups(left, size))))
            each = (time.perf_counter() - start) / len(outcome.files) + 1e-9
            timed += each * len(outcome.files) if batches else 0  # the first imports and loads
            done, batches = done + len(outcome.files), batches + 1
            ready = all(step.can_be_sent for step in batch.steps)
            yield outcome, False

    def _elsewhere(self, batches: list[Batch]) -> Iterator[tuple[Outcome, bool]]:
        """The steps are sent once, and not with each batch."""
        if not batches:
            return
        work = partial(_run_with, [step.for_workers() for step in batches[0].steps])
        bare = [replace(batch, steps=()) for batch in batches]
        running: Any = (self.remote or partial(as_finished, jobs=self.jobs, processes=True))(
            work, bare
        )
        with closing(running):
            for outcome in running:
                if failure := _failure(outcome):
                    own = next(each for each in batches if each.files[0] == outcome.files[0])
                    if not _failure(outcome := run(own)):
                        last = str(failure).splitlines()[-1]
                        raise StaysHere("", f"its copy in a worker fails ({last}).")
                yield outcome, True


def _run_with(steps: Sequence[Step], batch: Batch) -> Outcome:
    return run(replace(batch, steps=steps))


def _failure(outcome: Outcome) -> FeaturizerFailed | None:
    return next((e for e in outcome.bad.values() if isinstance(e, FeaturizerFailed)), None)
