"""One rule: after any change, the table equals calling the function directly."""

import os
import re
import sys
from importlib import invalidate_caches, reload
from pathlib import Path

import numpy as np
import pytest

import featmill
from tests import making
from tests.usercode import cases
from tests.usercode.conftest import IMAGES, cell, column

IN_ONE_FILE = cases.VALUES | cases.CLASSES | cases.MEMOS | cases.MODELS
SEEN = IN_ONE_FILE | cases.FILES
RARE = 8  # the image that neither the spot check nor a worker's check is made on

pytestmark = pytest.mark.usefixtures("images", "importable")


def each(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def put(path, content):
    making.put(path, content)
    invalidate_caches()


def steps(case, everywhere):
    """The code before the change, with the featurizer, and the change."""
    if sys.version_info < case.python:
        pytest.skip("it needs a newer Python")
    if "torch" in case.code:
        pytest.importorskip("torch")
    if "symlink" in case.code:
        making.link(f"{os.urandom(4).hex()}.link", ".")
    value = "value" if everywhere else f"value if image.max() == {RARE} else 0"
    depends = ["in"] if "'in/" in case.code else []
    function = (
        f"\n@featmill.featurizer(depends={depends})\ndef f(image):\n"
        f"    value = {case.value}\n    return {{'x': {value}}}\n"
    )
    two, three = (re.sub(r"\bN\b", number, case.code) for number in "23")
    return f"import featmill, numpy as np\n{two}{function}", case.change or three


def notebook(patch):
    return {"put": put, "patch": patch, "reload": reload, "os": os, "sys": sys, "Path": Path}


def directly(function):
    return [float(function(image.copy())["x"]) for image in IMAGES]


def follow(case, patch, everywhere):
    """Build twice before the change and twice after it. Gives the files that each computed."""
    scope, tables, computed = notebook(patch), [], []
    for code in steps(case, everywhere):
        function = cell(code, scope)
        built = [column(function), column(function)]
        tables.append(directly(function))
        assert [values for values, _ in built] == [tables[-1]] * 2
        computed += [count for _, count in built]
    assert tables[0] != tables[1]
    return computed


@each(SEEN)
def test_change_to_one_row_is_seen_and_nothing_else_is_computed(case, monkeypatch, capsys):
    assert follow(case, monkeypatch, everywhere=False) == [10, 0, 10, 0]
    assert "outside its fingerprint" not in capsys.readouterr().err


@each(SEEN)
def test_workers_give_the_same_or_leave_it(case, monkeypatch, capsys, worker):
    assert follow(case, monkeypatch, everywhere=False) == [10, 0, 10, 0]
    said = capsys.readouterr().err
    assert not case.travels or (worker.batches and "this process only" not in said), said


@each(IN_ONE_FILE)
def test_file_is_followed_through_its_edits(case):
    code, change = steps(case, everywhere=False)
    for text in (code, f"{code}\n{change}"):
        put("own.py", text)
        expected = directly(cell(text))
        assert [column("own.py:f"), column("own.py:f")] == [(expected, 10), (expected, 0)]


@pytest.mark.parametrize("where", ["here", "worker"])
@each(cases.UNSEEN)
def test_change_outside_the_fingerprint_is_found(case, where, request, monkeypatch, capsys):
    request.getfixturevalue(where)
    assert follow(case, monkeypatch, everywhere=True) == [10, 0, 10, 0]
    assert capsys.readouterr().err.count("something outside its fingerprint has changed") == 1


@pytest.mark.parametrize("where", ["here", "worker"])
@pytest.mark.parametrize(("why", "case"), cases.UNCACHED.items(), ids=cases.UNCACHED)
def test_what_cannot_be_followed_runs_uncached(why, case, where, request, monkeypatch, capsys):
    request.getfixturevalue(where)
    assert follow(case, monkeypatch, everywhere=True) == [10] * 4
    assert len(re.findall(f"f runs uncached: .*{why}", capsys.readouterr().err)) == 4


@pytest.mark.parametrize("where", ["here", "worker"])
@each(cases.ORDERED)
def test_function_with_a_memory_runs_uncached_in_row_order(case, where, request, capsys):
    request.getfixturevalue(where)
    code, _ = steps(case, everywhere=True)
    expected = directly(cell(code))
    assert [column(cell(code)), column(cell(code))] == [(expected, 10)] * 2
    assert capsys.readouterr().err.count("f runs uncached") == 2


def test_any_callable_is_a_featurizer():
    code = """
        import functools, numpy as np
        class Extractor:
            def __init__(self, gain): self.gain = gain
            def __call__(self, image): return {"x": self.gain * image.max()}
            def method(self, image): return self(image)
        def plain(image, gain): return {"x": gain * image.max()}
        def f(gain):
            bound = functools.partial(plain, gain=gain)
            return Extractor(gain), Extractor(gain).method, bound, lambda image: bound(image)
    """
    for gain, computed in [(2, 10), (3, 10), (2, 0)]:
        for function in cell(code)(gain):
            assert column(function) == (directly(function), computed)
    assert featmill.load("images").xy()[0].max() == 2 * np.max(IMAGES)
