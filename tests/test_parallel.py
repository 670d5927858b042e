import subprocess
import sys
import threading
import time

import pytest

from featmill import parallel
from featmill.parallel import as_finished, in_order, in_parts
from tests.making import ROOT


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


def test_tasks_within_tasks_do_not_wait_for_each_other():
    def outer(number):
        return sum(as_finished(abs, range(number), 2))

    assert list(in_order(outer, range(20), 2)) == [sum(range(number)) for number in range(20)]


def test_only_a_few_tasks_are_taken_ahead():
    taken = []
    results = in_order(abs, (taken.append(number) or number for number in range(100)), 2)
    assert next(results) == 0
    assert len(taken) <= 6


def test_nothing_runs_on_after_an_error():
    ended = []

    def work(number):
        time.sleep(0.05 * number)
        ended.append(number)
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        list(as_finished(work, range(50), 2))
    count = len(ended)
    time.sleep(0.3)
    assert len(ended) == count < 50


def test_thread_that_outlives_the_main_one_still_works():
    code = (
        "import threading, time\nfrom featmill.parallel import as_finished\n"
        "def late():\n    time.sleep(0.2)\n    print(sum(as_finished(abs, range(5), 2)))\n"
        "threading.Thread(target=late).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "10\n"
