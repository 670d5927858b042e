"""The user's modules: a file's are loaded afresh, and a session's are left as they are."""

import os
import py_compile
import sys
from importlib import reload
from pathlib import Path

import cloudpickle
import pytest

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


@pytest.mark.skipif(sys.version_info < (3, 15), reason="it needs lazy imports")
@pytest.mark.parametrize("name", ["pack.helper", "pack.inner.helper"])
def test_module_that_a_lazy_import_has_yet_to_load_is_in_the_fingerprint(name):
    write("own.py", OWN.replace("helper", name).replace("import", "lazy import"))
    code = "import featmill.usercode as u; print(u.resolve('own.py:f', 'audio').fingerprint())"
    found = []
    for gain in "232":
        write(f"{name.replace('.', '/')}.py", HELPER.replace("2", gain))
        found.append(python("-c", code).stdout)
    assert found[0] == found[2] != found[1]


USES = [
    OWN,
    "from helper import gain as g\ndef f(audio, rate): return {'x': g()}",
    "import helper as h\ndef f(a, r):\n    from helper import GAIN\n    return {'x': GAIN}",
]


def runs_as_imported(function):
    featurizer = resolve(function, "audio")
    assert values(featurizer) == [2]
    assert featurizer.fingerprint() is None
    return "reload it" in featurizer.why_uncached


@pytest.mark.parametrize("code", USES)
def test_helper_that_python_took_from_an_old_pyc_runs_uncached(importable, code):
    write("helper.py", HELPER)
    edit_unnoticed("helper.py", "2", "3")
    assert runs_as_imported(cell(code))


@pytest.mark.parametrize("code", USES)
@pytest.mark.parametrize("has_pyc", [True, False])
def test_edited_helper_runs_uncached_until_it_is_reloaded(importable, code, has_pyc):
    sys.dont_write_bytecode = not has_pyc
    write("helper.py", HELPER)
    function = cell(code)
    assert values(resolve(function, "audio")) == [2]
    write("helper.py", HELPER.replace("2", "30"))
    assert runs_as_imported(function)
    reload(sys.modules["helper"])
    reloaded = resolve(function, "audio")
    assert (values(reloaded), reloaded.why_uncached) == ([30], "")


def test_imported_featurizer_that_was_edited_runs_uncached(importable):
    sys.dont_write_bytecode = True
    write("own.py", "def f(audio, rate): return {'x': 2}")
    function = cell("from own import f")
    write("own.py", "def f(audio, rate): return {'x': 3}")
    assert runs_as_imported(function)


def test_value_assigned_to_a_helper_module_counts(importable):
    write("helper.py", HELPER)
    function = cell(OWN)
    before = resolve(function, "audio")
    assert values(before) == [2]
    sys.modules["helper"].GAIN = 3
    write("helper.py", HELPER + "  # a comment is no reason to load it again")
    after = resolve(function, "audio")
    assert values(after) == [3]
    assert len({None, before.fingerprint(), after.fingerprint()}) == 3


def test_module_that_a_library_loads_for_the_function_stops_the_caching(importable):
    write("helper.py", HELPER)
    code = "import pydoc\ndef f(a, r): return {'x': pydoc.locate('helper').GAIN}"
    assert "it loads helper.py" in result(resolve(cell(code), "audio")).reason


def test_files_with_helpers_of_the_same_name_do_not_clash():
    path, finders = sys.path[:], sys.meta_path[:]
    for gain in "34":
        write(f"{gain}/helper.py", HELPER.replace("2", gain))
        write(f"{gain}/own.py", "def f(a, r):\n    import helper\n    return {'x': helper.gain()}")
    three, four = resolve("3/own.py:f", "audio"), resolve("4/own.py:f", "audio")
    assert [values(three), values(four), values(three)] == [[3], [4], [3]]
    assert (sys.path, sys.meta_path) == (path, finders)
    assert not {"own", "helper"} & sys.modules.keys()


def test_file_whose_helper_is_hidden_by_one_of_the_sessions_is_refused(importable):
    for folder in (".", "other"):
        write(f"{folder}/helper.py", HELPER)
        write(f"{folder}/own.py", OWN)
    cell("import helper; helper.GAIN = 5")
    assert values(resolve("own.py:f", "audio")) == [5]
    with pytest.raises(UsageError, match=r"already imported .* as `helper`. Rename one"):
        resolve("other/own.py:f", "audio")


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
            gain = C().gain() * int(open("gain.txt").read())
            return {"x": gain / float(audio[0]) * scipy.linalg.norm([1])}
    """
    write("code/own.py", code)
    write("gain.txt", "3")
    original = resolve("code/own.py:f", "audio")
    assert values(original) == [12]
    write("worker/helper.py", "raise ImportError('another helper')")
    Path("worker/sent").write_bytes(cloudpickle.dumps(original.for_workers()))
    Path("code").rename("gone")
    worker = """if True:
        import pickle, types, numpy as np
        clip = types.SimpleNamespace(rate=1, signal=lambda: np.ones(1))
        clip.parts = lambda: [clip]
        print(pickle.load(open("sent", "rb")).compute([clip])[0].block["x"])
    """
    assert python("-c", worker, cwd="worker").stdout == "[6.]\n"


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
