"""Work on all of this machine's cores: on one pool of threads, or in joblib's processes."""

from __future__ import annotations

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from featmill.errors import FeatmillError

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Task = TypeVar("Task")
Result = TypeVar("Result")

_WAITING_PER_JOB = 3
_THREAD_NAME = "featmill"


@cache
def cores() -> int:
    """The cores that this process may use, container limits included."""
    from joblib import cpu_count

    return cpu_count()


def as_finished(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    jobs: int | None = None,
    *,
    processes: bool = False,
) -> Iterator[Result]:
    """`function` of each task, in any order. Threads suit kernels, which release the GIL."""
    jobs = (jobs or cores()) if len(tasks) > 1 else 1
    if processes and jobs > 1:
        yield from _in_processes(function, tasks, min(jobs, len(tasks)))
    else:
        yield from _on_threads(function, tasks, jobs, ordered=False)


def in_order(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None = None
) -> Iterator[Result]:
    """`function` of each task, on threads, in the order of the tasks, of which few are held."""
    return _on_threads(function, tasks, jobs or cores(), ordered=True)


def in_parts(function: Callable[[slice], None], count: int, size: int, *, threads: bool) -> None:
    """Call `function` with consecutive slices of `range(count)`, in any order.

    The caller works too, so parts of a fraction of a millisecond do not wait for a thread to wake.
    """
    starts = iter(range(0, count, size))

    def work(_: None) -> None:
        try:
            for start in starts:
                function(slice(start, min(start + size, count)))
        finally:
            deque(starts, 0)  # after an error or Ctrl-C, the other threads take no more parts

    others = min(cores(), -(-count // size)) - 1 if threads and count > size else 0
    helpers = [_submitted(work, None, cores()) for _ in range(others)]
    work(None)
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def _on_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, ordered: bool
) -> Iterator[Result]:
    # One of the pool's own threads must not wait for tasks that are queued behind its own.
    if jobs == 1 or threading.current_thread().name.startswith(_THREAD_NAME + "_"):
        yield from map(function, tasks)
        return
    from concurrent.futures import FIRST_COMPLETED, wait

    pending: list[Future[Result]] = []

    def next_result() -> Result:
        done = pending[0] if ordered else wait(pending, None, FIRST_COMPLETED).done.pop()
        result = done.result()
        pending.remove(done)
        return result

    try:
        for task in tasks:
            pending.append(_submitted(function, task, jobs))
            if len(pending) >= _WAITING_PER_JOB * jobs:
                yield next_result()
        while pending:
            yield next_result()
    finally:
        wait([future for future in pending if not future.cancel()])


def _submitted(function: Callable[[Task], Result], task: Task, jobs: int) -> Future[Result]:
    with suppress(RuntimeError):
        return _pool(jobs).submit(copy_context().run, function, task)
    from concurrent.futures import Future

    future: Future[Result] = Future()  # no thread can start, as after the main thread has ended
    future.set_result(function(task))
    return future


@cache
def _pool(jobs: int) -> ThreadPoolExecutor:
    """Kept, since starting threads takes as long as several rounds of k-means."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(jobs, _THREAD_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _in_processes(
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> Iterator[Result]:
    from joblib import Parallel, delayed
    from joblib.externals.loky import BrokenProcessPool

    ahead = _WAITING_PER_JOB * jobs
    pool = Parallel(jobs, "loky", return_as="generator_unordered", batch_size=1, pre_dispatch=ahead)
    with _deaf_children():
        results = pool(delayed(_in_worker)(os.getpid(), function, task) for task in tasks)
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it outside the filter)
            yield result
    except BrokenProcessPool:
        raise FeatmillError(
            "A worker process died, perhaps for lack of memory. What was finished is cached; "
            "try again with fewer --jobs."
        ) from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on abandoned tasks
            results.close()


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes started here never hear Ctrl-C, which would make them print tracebacks."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as lokys_tracker

    for tracker in (resource_tracker, lokys_tracker):
        tracker.ensure_running()  # starting one unblocks the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _in_worker(parent: int, function: Callable[[Task], Result], task: Task) -> Result:
    if os.getpid() != parent:  # joblib runs tasks in place where it cannot start processes
        _end_with(parent)
    return function(task)


@cache
def _end_with(parent: int) -> None:
    """Or a worker would idle for minutes after its parent was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
