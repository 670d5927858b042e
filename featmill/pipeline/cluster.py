"""Batches on a Dask cluster. Workers read the data from a shared path, and never the cache."""

import logging
import os
import pickle
import platform
import time
import warnings
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from featmill.blocks.step import StaysHere
from featmill.codebase import package_digest
from featmill.errors import FeatmillError, UsageError
from featmill.fingerprints import arithmetic, library_versions
from featmill.pipeline.batch import Batch, Outcome
from featmill.pipeline.workers import Workers
from featmill.sources.source import Source
from featmill.sources.stamps import stamp_at

_CONNECT_SECONDS = 2
_WORKERLESS_SECONDS = 20  # long enough for a nanny to restart a killed worker
_TASKS_PER_THREAD = 4


@contextmanager
def cluster(address: str, source: Source, libraries: list[str]) -> Iterator[Workers]:
    """Connect, and check every worker."""
    try:
        import distributed
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask: install featmill with its [dask] extra."
        ) from None
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL + 1)  # it logs a traceback for each fault that we report
    try:
        with _connected(distributed, address) as client:
            task = _task(source.location, _versions(libraries))
            if not _wait_for_workers(client, 1):
                raise FeatmillError(f"{address} has no workers. Start `dask worker {address}`.")
            for worker, fault in client.run(task, on_error="ignore").items():
                if fault:
                    raise FeatmillError(f"The worker {worker} {fault}.")
            unlike = sorted(set(client.run(arithmetic).values()) - {arithmetic()})
            yield Workers(None, partial(_outcomes, client, task, source), unlike)
    finally:
        log.setLevel(level)


def _connected(distributed: Any, address: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # we check the versions that matter
            return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, KeyError) as error:
        raise FeatmillError(
            f"Cannot reach a Dask scheduler at {address} ({error}). "
            "Start one with `dask scheduler`, or build without --scheduler."
        ) from None


def _versions(libraries: list[str]) -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    return {"Python": python, "featmill": package_digest(), **library_versions(libraries)}


def _task(location: str, expected: dict[str, str]) -> Callable[..., Any]:
    """What a worker runs. As a closure it is sent whole, so it runs even without featmill."""

    def task(work: bytes = b"", batch: bytes = b"") -> Any:
        """What is wrong with this worker, as text; or else the batch's outcome."""
        try:
            import cloudpickle

            from featmill.pipeline.cluster import _loaded, _versions
        except ImportError as error:
            return f"cannot import featmill ({error}); install it there"
        for name, version in _versions(list(expected)[2:]).items():
            if version != expected[name]:
                return (
                    f"has another version of {name}: {version}, and this machine {expected[name]}"
                )
        if location and not os.access(location, os.R_OK):
            return f"cannot see the data at {location}; it must be at that path on every machine"
        return batch and _loaded(work)(cloudpickle.loads(batch))

    return task


_loaded = lru_cache(maxsize=2)(pickle.loads)


def _wait_for_workers(client: Any, seconds: float) -> int:
    """The cluster's threads, once it has any or the time is up."""
    deadline = time.monotonic() + seconds
    while not (threads := sum(client.nthreads().values())) and time.monotonic() < deadline:
        time.sleep(0.1)
    return threads


def _outcomes(
    client: Any, task: Any, source: Source, work: Any, batches: list[Batch]
) -> Iterator[Outcome]:
    import cloudpickle
    from distributed import as_completed

    waiting, finished = iter(batches), as_completed(loop=client.loop)
    left, room, checked = len(batches), 0, 0.0
    try:
        with warnings.catch_warnings(action="ignore"):  # scattered, it would die with its worker
            sent = client.submit(bytes, cloudpickle.dumps(work), pure=False)
        while left:
            if time.monotonic() > checked + 1:
                room = _TASKS_PER_THREAD * _wait_for_workers(client, _WORKERLESS_SECONDS)
                if not room:
                    raise FeatmillError(
                        "The cluster lost all its workers. What they did is cached."
                    )
                checked = time.monotonic()
            for batch in islice(waiting, max(room - finished.count(), 0)):
                finished.add(client.submit(task, sent, cloudpickle.dumps(batch), pure=False))
            if not (futures := finished.next_batch(block=False)):
                time.sleep(0.005)
            for future in futures:
                try:
                    outcome = future.result(timeout=_WORKERLESS_SECONDS)
                except TimeoutError:  # its worker died with the result, so it is computed again
                    finished.add(future)
                    continue
                if isinstance(outcome, str):
                    raise FeatmillError(f"A worker {outcome}.")
                _check_same_files(outcome, source)
                left -= 1
                yield outcome
    except (FeatmillError, StaysHere):
        raise
    except (Exception, CancelledError) as error:
        raise FeatmillError(f"The cluster failed: {error!r}. What it finished is cached.") from None


def _check_same_files(outcome: Outcome, source: Source) -> None:
    """A worker may find nothing, or an older copy, at a path that is fine here."""
    stamps = zip(outcome.stamps, source.stamps[source.places(outcome.paths)], strict=True)
    for place, (seen, listed) in enumerate(stamps):
        if outcome.hashes[place].any():
            differs = seen.any() and seen[:2].tolist() != listed[:2].tolist()  # size and mtime
        else:
            differs = any(word in str(outcome.bad[place]) for word in ("no such file", "denied"))
        here = source.on_disk(outcome.paths[place])
        if differs and stamp_at(here) == listed.tobytes() and os.access(here, os.R_OK):
            raise FeatmillError(
                f"A worker cannot see the data as this machine does: {here} is missing or differs "
                "there. The source must be at the same path on every machine."
            )
