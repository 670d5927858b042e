"""What runs is the source that was hashed."""

import os
import py_compile
import sys
from importlib import reload
from pathlib import Path

import cloudpickle
import pytest

import featmill
from featmill.errors import FeatmillError, UsageError
from featmill.usercode import resolve
from tests.usercode.conftest import cell, python, result, values, write

OWN = "import helper\ndef f(audio, rate): return {'x': helper.gain()}"
HELPER = "GAIN = 2\ndef gain(): return GAIN"


def edit_unnoticed(path, old, new):
    """An edit that keeps the size and the time, after which Python trusts the old .pyc."""
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = os.stat(path)
    write(path, Path(path).read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_file_and_its_helpers_are_loaded_past_an_old_pyc():
    write("own.py", OWN.replace("()}", "() * 1}"))
    write("helper.py", HELPER)
    edit_unnoticed("helper.py", "2", "3")
    edit_unnoticed("own.py", "1", "5")
    assert values(resolve("own.py:f", "audio")) == [15]


USES = [
    OWN,
    "from helper import gain as g\ndef f(audio, rate): return {'x': g()}",
    "from helper import GAIN, gain\ndef f(audio, rate): return {'x': min(GAIN, gain())}",
    "import helper as h\ndef f(a, r):\n    from helper import GAIN\n    return {'x': GAIN}",
]


@pytest.mark.parametrize("code", USES)
def test_helper_that_python_took_from_an_old_pyc_is_loaded_again(importable, code, capsys):
    write("helper.py", HELPER)
    edit_unnoticed("helper.py", "2", "3")
    function = cell(code)
    assert function(None, None) == {"x": 2}
    assert values(resolve(function, "audio")) == [3]
    assert "helper.py is out of date" in capsys.readouterr().err


@pytest.mark.parametrize("code", USES)
@pytest.mark.parametrize("has_pyc", [True, False])
def test_helper_edited_under_a_notebook_runs_as_after_a_reload(importable, code, has_pyc):
    sys.dont_write_bytecode = not has_pyc
    write("helper.py", HELPER)
    function = cell(code)
    assert values(resolve(function, "audio")) == [2]
    write("helper.py", HELPER.replace("2", "30"))
    edited = resolve(function, "audio")
    assert values(edited) == [30]
    assert function(None, None) == {"x": 2}
    reload(sys.modules["helper"])
    assert resolve(cell(code), "audio").fingerprint() == edited.fingerprint()


def test_imported_featurizer_that_was_edited_runs_as_it_is_on_disk(importable):
    sys.dont_write_bytecode = True
    write("own.py", "def f(audio, rate): return {'x': 2}")
    function = cell("from own import f")
    write("own.py", "def f(audio, rate): return {'x': 3}")
    assert values(resolve(function, "audio")) == [3]


def test_constant_edited_between_the_decorator_and_the_first_build_counts(importable):
    sys.dont_write_bytecode = True
    write("helper.py", HELPER)
    function = featmill.featurizer(cell(OWN))
    write("helper.py", HELPER.replace("2", "3"))
    assert values(resolve(function, "audio")) == [3]


def test_value_assigned_to_a_helper_module_counts(importable):
    write("helper.py", HELPER)
    function = cell(OWN)
    before = resolve(function, "audio")
    sys.modules["helper"].GAIN = 3
    write("helper.py", HELPER + "  # a comment is no reason to load it again")
    after = resolve(function, "audio")
    assert (values(before), values(after)) == ([2], [3])
    assert None is not before.fingerprint() != after.fingerprint()


def test_module_that_a_library_loads_for_the_function_stops_the_caching(importable):
    write("helper.py", HELPER)
    code = "import helper, pkgutil\ndef f(a, r): return {'x': pkgutil.resolve_name('helper').GAIN}"
    assert "it loads `helper`" in result(resolve(cell(code), "audio")).reason


def test_running_leaves_the_users_objects_alone():
    scope = {}
    code = """
        GAIN, CALLS = 2, []
        class C:
            def gain(self): return GAIN
        def f(audio, rate): return {"x": CALLS.append(1) or C().gain()}
    """
    assert values(resolve(cell(code, scope), "audio")) == [2]
    scope["GAIN"] = 3
    assert (scope["CALLS"], scope["C"]().gain()) == ([], 3)


def test_modules_of_the_same_name_do_not_clash(importable):
    write("helper.py", HELPER)
    cell("import helper")
    loaded, path = sys.modules["helper"], sys.path[:]
    for gain in "34":
        write(f"{gain}/helper.py", HELPER.replace("2", gain))
        write(f"{gain}/own.py", "def f(a, r):\n    import helper\n    return {'x': helper.gain()}")
    three, four = resolve("3/own.py:f", "audio"), resolve("4/own.py:f", "audio")
    assert [values(three), values(four), values(three)] == [[3], [4], [3]]
    assert (sys.modules["helper"], sys.path) == (loaded, path)
    assert "own" not in sys.modules


def test_file_named_like_a_library_can_import_that_library():
    write("json.py", "import json\ndef f(audio, rate): return {'x': json.loads('2')}")
    assert values(resolve("json.py:f", "audio")) == [2]


def test_copy_runs_where_the_users_files_are_not():
    write("code/helper.py", "import other\nclass C:\n    def gain(self): return other.GAIN")
    write("code/other.py", "import helper\nGAIN = 2")
    code = """
        import scipy.linalg
        def f(audio, rate):
            from helper import C
            return {"x": C().gain() / float(audio[0]) * scipy.linalg.norm([1])}
    """
    write("code/own.py", code)
    sent = cloudpickle.dumps(resolve("code/own.py:f", "audio"))
    Path("code").rename("gone")
    write("worker/helper.py", "raise ImportError('another helper')")
    Path("worker/sent").write_bytes(sent)
    worker = """if True:
        import pickle, types, numpy as np
        clips = [types.SimpleNamespace(rate=1, signal=lambda v=v: np.full(1, v)) for v in (1, 0)]
        block, error = pickle.load(open("sent", "rb")).compute(clips)
        print(type(block).__name__, block["x"], error)
    """
    printed = python("-c", worker, cwd="worker").stdout
    assert printed.startswith("ndarray [2.] own.py:f failed")
    assert 'return {"x": C().gain()' in printed


def test_function_that_cannot_be_sent_runs_here_and_refuses_clearly():
    code = "import threading\nT = threading.Lock()\ndef f(a, r): return {'x': T.locked()}"
    featurizer = resolve(cell(code), "audio")
    assert (values(featurizer), featurizer.holds_gil) == ([0], False)
    with pytest.raises(UsageError, match="f cannot be sent to another process"):
        cloudpickle.dumps(featurizer)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("own.py", "takes FILE.py:NAME"),
        ("own:f", "takes FILE.py:NAME"),
        (3, "takes a function"),
        ("none.py:f", "there is no file none.py"),
        ("own.py:g", "own.py has no 'g'. Its functions are: f"),
        ("own.py:GAIN", "not a function"),
        ("own.py:f", r"takes \(image\), but an audio featurizer is called with \(audio, rate\)"),
    ],
)
def test_wrong_call_says_what_is_wanted(given, words):
    write("own.py", "GAIN = 2\ndef f(image): pass")
    with pytest.raises(UsageError, match=words):
        resolve(given, "audio")


@pytest.mark.parametrize("line", ["1 / 0", "def broken(:", "import missing", "raise SystemExit"])
def test_file_that_fails_to_load_shows_the_users_line(line):
    write("own.py", f"\n{line}\n")
    with pytest.raises(FeatmillError, match=r'(?s)Cannot load own.py.*own.py", line 2') as caught:
        resolve("own.py:f", "audio")
    assert line in str(caught.value)
    assert "importlib" not in str(caught.value)
    assert "usercode" not in str(caught.value)


def test_title_holds_no_folder(tmp_path):
    write("a b/loud.py", "def loudness(audio, rate): pass")
    featurizer = resolve(f"{tmp_path}/a b/loud.py:loudness", "audio")
    assert featurizer.title == "loud.py:loudness"


def test_decorator_gives_the_function_back():
    def f(audio, rate):
        return {}

    assert featmill.featurizer(f) is featmill.featurizer(depends="a.txt")(f) is f
    with pytest.raises(UsageError, match="depends="):
        featmill.featurizer("a.txt")
