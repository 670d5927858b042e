"""Work on all of this machine's cores, through joblib."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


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
    if len(tasks) < 2 or (jobs := min(jobs or cores(), len(tasks))) < 2:
        yield from map(function, tasks)
        return
    from joblib import Parallel, delayed

    backend = "loky" if processes else "threading"
    pool = Parallel(
        jobs, backend, return_as="generator_unordered", batch_size=1, pre_dispatch="4*n_jobs"
    )
    results = pool(delayed(function)(task) for task in tasks)
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it outside the filter)
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on abandoned tasks
            results.close()
