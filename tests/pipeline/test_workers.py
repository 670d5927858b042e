"""When work goes to other processes, by a clock that only the work moves."""

from types import SimpleNamespace

import numpy as np
import pytest

from featmill.pipeline import workers


@pytest.mark.parametrize(
    ("count", "seconds", "most_here"), [(10_000, 5e-5, None), (100_000, 5e-5, 1000), (50, 0.1, 5)]
)
def test_processes_start_only_for_work_that_repays_them(monkeypatch, count, seconds, most_here):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)

    def run(batch):
        clock.now += 1e-3 + seconds * len(batch.files)
        return batch

    monkeypatch.setattr(workers, "time", clock)
    monkeypatch.setattr(workers, "run", run)
    monkeypatch.setattr(workers, "can_start_processes", lambda jobs: True)
    monkeypatch.setattr(workers.Workers, "_elsewhere", lambda _, rest: ((b, True) for b in rest))
    pace = workers.Pace(np.ones(count, int), 1 << 20, 256, 1, 1.2, False)
    outcomes = workers.Workers(2).outcomes(
        lambda files: SimpleNamespace(files=files, steps=()), np.arange(count), pace
    )
    here = sum(len(outcome.files) for outcome, sent in outcomes if not sent)
    assert here <= most_here if most_here else here == count
