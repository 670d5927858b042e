"""Work on all of this machine's cores, through joblib."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from featmill.errors import FeatmillError

Task = TypeVar("Task")
Result = TypeVar("Result")

_WAITING_PER_JOB = 3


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
    jobs = min(jobs or cores(), len(tasks)) if len(tasks) > 1 else 1
    if jobs == 1:
        yield from map(function, tasks)
    else:
        yield from (_in_processes if processes else _in_threads)(function, tasks, jobs)


def in_order(
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int | None = None
) -> Iterator[Result]:
    """`function` of each task, on threads, in the order of the tasks."""
    early: dict[int, Result] = {}
    due = 0
    for place, result in as_finished(lambda n: (n, function(tasks[n])), range(len(tasks)), jobs):
        early[place] = result
        while due in early:
            yield early.pop(due)
            due += 1


def _in_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> Iterator[Result]:
    """On joblib's backend itself: `Parallel` looks for results only every 10 ms."""
    from joblib.parallel import ThreadingBackend

    backend, waiting = ThreadingBackend(), iter(tasks)
    finished: SimpleQueue[Any] = SimpleQueue()
    stopped, running = threading.Event(), set()

    def attempt(task: Task) -> None:
        running.add(thread := threading.get_ident())
        try:
            if not stopped.is_set():
                finished.put((function(task), None))
        except BaseException as error:
            finished.put((None, error))
        finally:
            running.remove(thread)

    backend.configure(jobs)
    try:
        for done in range(len(tasks)):
            for task in islice(waiting, 1 if done else _WAITING_PER_JOB * jobs):
                backend.submit(partial(attempt, task))
            result, error = finished.get()
            if error:
                raise error
            yield result
    finally:
        stopped.set()
        backend.terminate()
        while running:  # a thread that is inside a library when Python exits aborts the process
            time.sleep(0.001)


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
