"""Work on all of this machine's cores: on one pool of threads, or in new processes."""

from __future__ import annotations

import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featmill.errors import FeatmillError

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


_WAITING_PER_JOB = 3
_THREADED_ROWS = 20_000
_THREAD_NAME = "featmill"
_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_THREAD_COUNTS = [*(f"{name}_NUM_THREADS" for name in _LIBRARIES), "VECLIB_MAXIMUM_THREADS"]

OUR_PROCESS = threading.Event()  # set in the command line and in workers, which have no host
_spare_jobs: ContextVar[int | None] = ContextVar("spare jobs", default=1)
_function_of_worker: list[Callable[[Any], Any]] = []


@cache
def cores() -> int:
    """The cores that this process may use, container limits included.

    joblib answers the same, but takes 30 ms to import, and says 1 under JOBLIB_MULTIPROCESSING=0.
    """
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # without a limit, the quota is "max" or -1
            said = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names)
            quota, period = map(int, said.split())
            return min(count or 1, math.ceil(quota / period)) if quota > 0 else count or 1
    return count or 1


def can_start_processes(jobs: int | None) -> bool:
    """Several, that is. The worker of a multiprocessing.Pool may have no children."""
    from multiprocessing import current_process

    return (jobs or cores()) > 1 and not current_process().daemon


def as_finished[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    jobs: int | None = None,
    *,
    processes: bool = False,
) -> Iterator[Result]:
    """`function` of each task, in any order. Threads suit kernels, which release the GIL."""
    if len(tasks) == 1 and not processes:
        context = copy_context()
        context.run(_spare_jobs.set, jobs)
        yield context.run(function, tasks[0])
        return
    jobs = (jobs or cores()) if len(tasks) > 1 else 1
    if processes and jobs > 1:
        yield from _in_processes(function, tasks, min(jobs, len(tasks)))
    else:
        yield from _on_threads(function, tasks, jobs, ordered=False)


def spare_jobs() -> int | None:
    """What a task may pass to `in_order`: all the jobs if it is the only one, and otherwise 1."""
    return _spare_jobs.get()


def in_order[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None = None
) -> Iterator[Result]:
    """`function` of each task, on threads, in the order of the tasks, of which few are held."""
    return _on_threads(function, tasks, jobs or cores(), ordered=True)


def by_column[Column, Result](
    function: Callable[[Column], Result], columns: Iterable[Column], rows: int
) -> list[Result]:
    """`function` of each, on threads if they are long enough for Arrow or NumPy to do the work."""
    return list(in_order(function, columns, None if rows >= _THREADED_ROWS else 1))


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


def _on_threads[Task, Result](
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


def _submitted[Task, Result](
    function: Callable[[Task], Result], task: Task, jobs: int
) -> Future[Result]:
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


def _in_processes[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> Iterator[Result]:
    """The processes are this call's alone.

    Kept ones would have an earlier build's modules and environment, could not be used after a fork,
    and would hold up the exit of a pool's worker.
    """
    from concurrent.futures import FIRST_COMPLETED, wait

    import cloudpickle
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    threads = {name: os.environ.get(name, str(max(cores() // jobs, 1))) for name in _THREAD_COUNTS}
    once = os.getpid(), cloudpickle.dumps(function)  # which may hold a large model
    pool = ProcessPoolExecutor(jobs, initializer=_start, initargs=once, env=threads)
    waiting, pending = iter(tasks), set()
    try:
        with _deaf_children():
            pending = {
                pool.submit(_in_worker, task) for task in islice(waiting, _WAITING_PER_JOB * jobs)
            }
        while pending:
            done = wait(pending, None, FIRST_COMPLETED).done.pop()
            yield done.result()
            pending.remove(done)
            pending |= {pool.submit(_in_worker, task) for task in islice(waiting, 1)}
    except BrokenProcessPool:
        raise FeatmillError(
            "A worker process died, perhaps for lack of memory. What was finished is cached; "
            "try again with fewer --jobs."
        ) from None
    finally:
        pool.shutdown(kill_workers=bool(pending))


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


def _in_worker(task: Any) -> Any:
    return _function_of_worker[0](task)


def _start(parent: int, function: bytes) -> None:
    """A worker ends with its parent, or it would idle for ever after that was killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        os._exit(1)

    import pickle

    import psutil

    OUR_PROCESS.set()
    threading.Thread(target=watch, daemon=True).start()
    _function_of_worker.append(pickle.loads(function))
