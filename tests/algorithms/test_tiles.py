import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from featmill import parallel
from featmill.algorithms.search.tiles import in_parts
from featmill.kernels.machine import lane_count


@pytest.mark.skipif(lane_count() == 8, reason="the other tests already run with 8 lanes")
def test_kernels_are_right_with_8_lanes():
    chosen = "last_bit or long_rows or magnitude or never_empty or drawn_by_weight"
    files = [Path(__file__).with_name(name) for name in ("test_nearest.py", "test_kmeans.py")]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, *files],
        env={**os.environ, "NUMBA_CPU_NAME": "haswell"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_parts_within_parts_are_each_done_once():
    done = []

    def outer(part):
        in_parts(lambda inner: done.append((part.start, inner.start)), 20, 1, threads=True)

    in_parts(outer, 20, 1, threads=True)
    assert sorted(done) == [(a, b) for a in range(20) for b in range(20)]


def test_error_in_another_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    caller, both = threading.current_thread(), threading.Barrier(2, timeout=30)

    def work(part):
        both.wait()
        if threading.current_thread() is not caller:
            raise KeyError(part.start)

    with pytest.raises(KeyError):
        in_parts(work, 2, 1, threads=True)
