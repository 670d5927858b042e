"""Cached rows are asked for again before they are reused."""

import random
import types
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import featmill
from featmill import FeatmillError
from featmill.pipeline import builder
from tests.making import put, report, settle
from tests.usercode.conftest import cell, column, write

pytestmark = pytest.mark.usefixtures("images")
LEVELS = list(range(1, 11))
CHANGED = "something outside its fingerprint has changed"


@pytest.fixture
def unseen(monkeypatch):
    """State inside a library, which `peak` uses and the fingerprint does not hold."""
    state = types.SimpleNamespace(gains=dict.fromkeys(LEVELS, 1), calls=0)
    monkeypatch.setattr(np, "unseen", state, raising=False)
    return state


@pytest.fixture
def peak():
    code = """
        import numpy as np
        def f(image):
            np.unseen.calls += 1
            return {"x": image.max() * np.unseen.gains[image.max()]}
    """
    return cell(code)


def no_work(*arguments):
    raise AssertionError("the receipt was not used")


@pytest.mark.parametrize("by_receipt", [True, False])
def test_unchanged_build_costs_three_calls_and_computes_nothing(
    unseen, peak, by_receipt, monkeypatch
):
    column(peak)
    unseen.calls = 0
    if by_receipt:
        monkeypatch.setattr(builder, "_work", no_work)
    assert column(peak, seed=0 if by_receipt else 1) == (LEVELS, 0)
    assert unseen.calls == 3


def test_new_files_cost_no_further_check(unseen, peak):
    column(peak, where="label=a")
    unseen.calls = 0
    assert column(peak) == (LEVELS, 5)
    assert unseen.calls == 5 + 3


def test_three_calls_are_enough_for_a_file_of_many_images(unseen, peak):
    stack = np.arange(1, 11, dtype="u1").repeat(28 * 28).reshape(10, 28, 28)
    scipy.io.savemat(put("stack/train_0_img.mat", ""), {"target_img": stack})
    settle()
    for gain, calls in [(1, 12), (1, 3), (2, 15)]:
        unseen.gains[10], unseen.calls = gain, 0
        table = featmill.build("mat-digits", "stack", featurizer=peak, split="none")
        assert (table.column("x")[-1], unseen.calls) == (10 * gain, calls)


def test_difference_discards_what_lies_outside_the_subset(unseen, peak, capsys):
    column(peak, where="label=b"), column(peak, where="label=a")
    unseen.gains |= {1: 2, 7: 2}  # the check of class b asks for neither
    assert column(peak, where="label=a") == ([2, 2, 3, 4, 5], 5)
    with pytest.raises(FeatmillError, match="Build it again"):
        featmill.load("images", where="label=b")
    assert column(peak, where="label=b") == ([6, 14, 8, 9, 10], 5)
    assert capsys.readouterr().err.count(CHANGED) == 1


def test_blocks_of_builds_that_shared_no_file_are_each_checked(unseen, peak):
    put("few/a/0.pgm", Path("im/a/1.pgm").read_bytes())
    report("images", "few", featurizer=peak, split="none")
    unseen.gains = dict.fromkeys(LEVELS, 2)
    for path in Path("im").resolve().glob("*/[!1].pgm"):
        put(f"rest/a/{path.name}", path.read_bytes())
    report("images", "rest", featurizer=peak, split="none")
    assert column(peak) == ([2 * level for level in LEVELS], 10)


def test_other_featurizers_keep_their_features(unseen, peak):
    def other(image):
        return {"y": calls.append(1) or 1}

    calls = []
    column([other, peak])
    unseen.gains[1], before = 2, len(calls)
    assert column([other, peak])[0][0] == 2
    assert len(calls) - before == 3


def test_rounding_is_no_change(unseen, peak):
    unseen.gains = dict.fromkeys(LEVELS, 0.1)
    column(peak)
    unseen.gains = dict.fromkeys(LEVELS, 0.1 + 1e-12)
    assert column(peak)[1] == 0


def test_function_that_now_fails_is_not_hidden_by_the_cache(unseen, peak):
    column(peak)
    unseen.gains.clear()
    with pytest.raises(FeatmillError, match=r"(?s)a/0.pgm: f failed.*KeyError"):
        column(peak)


def test_check_leaves_the_global_random_state(unseen):
    def draws():
        return np.random.rand(), random.random()

    function = cell("import numpy as np\ndef f(image): return {'x': np.unseen.act()[0]}")
    unseen.act = lambda: [1]
    column(function)
    unseen.act = draws
    np.random.seed(0), random.seed(0)
    expected = [draws()[0] for _ in LEVELS], draws()
    np.random.seed(0), random.seed(0)
    assert (column(function)[0], draws()) == expected


def test_dry_run_does_not_call_the_function(unseen, peak):
    column(peak)
    unseen.calls = 0
    assert report("images", "im", featurizer=peak, dry_run=True)["reused"] == 10
    assert unseen.calls == 0


MEMOS = {
    "functools": ("load = functools.cache(read)", "load.cache_clear()"),
    "dict": ("M = {}\ndef load(): return M.get(0) or M.setdefault(0, read())", "M.clear()"),
}


@pytest.mark.parametrize("memo", MEMOS.values(), ids=MEMOS)
@pytest.mark.parametrize("failed", [False, True])
def test_memo_that_may_hold_an_old_file_stops_the_build_until_it_is_cleared(memo, failed):
    code = f"""
import featmill, functools, pathlib
def read(): return int(pathlib.Path("gain.txt").read_text())
{memo[0]}
@featmill.featurizer(depends=["gain.txt"])
def f(image): return {{"x": 6 * pathlib.Path("gain.txt").exists() / (load() - 1)}}
"""
    write("gain.txt", "1" if failed else "2")
    function = cell(code, scope := {})
    if failed:
        with pytest.raises(FeatmillError, match="ZeroDivisionError"):
            column(function)
    else:
        assert column(function) == ([6] * 10, 10)
    write("gain.txt", "3")
    for _ in range(2):
        with pytest.raises(FeatmillError, match=r"gain.txt has changed.*Clear that.*restart"):
            column(function)
    cell(memo[1], scope)
    assert [column(function), column(function)] == [([3] * 10, 10), ([3] * 10, 0)]


def test_new_files_are_featurized_whatever_a_memo_holds():
    code = """
        import functools
        double = functools.cache(lambda value: 2 * value)
        def f(image): return {"x": double(float(image.max()))}
    """
    table = featmill.build("images", "im", featurizer=(function := cell(code)))
    function(np.full(1, 99))
    assert table.featurize("im/a/2.pgm", function).tolist() == [[6]]


def test_new_files_are_featurized_again_after_the_first_have_filled_a_global():
    code = "M = {}\ndef f(image): return {'x': M.setdefault('gain', 2) * image.max()}"
    table, fresh = featmill.build("images", "im", featurizer=cell(code)), cell(code)
    assert [table.featurize("im/a/2.pgm", fresh).item() for _ in range(2)] == [6, 6]
