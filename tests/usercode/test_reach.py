"""What the fingerprint follows, what it ignores, and what it gives up on."""

import os
import shutil
import sys
from importlib import invalidate_caches

import numpy as np
import pytest

from featmill.codebase import code_digest
from featmill.usercode import resolve
from featmill.usercode.installed import versions
from featmill.usercode.reach import Reach
from tests.usercode.conftest import cell, python, result, values, write

F = "def f(audio, rate): return {'x': %s}\n"


def from_cell(text):
    return resolve(cell(text), "audio")


def from_file(text):
    write("own.py", text)
    return resolve("own.py:f", "audio")


def test_librosa_is_cached():
    featurizer = from_cell("import librosa\n" + F % "librosa.feature.rms(y=audio).max()")
    assert featurizer.fingerprint()
    assert type(result(featurizer)) is np.ndarray


def test_numba_function_in_a_file_is_cached():
    featurizer = from_file("import numba\n@numba.njit\ndef g(): return 2\n" + F % "g()")
    assert featurizer.fingerprint()
    assert type(result(featurizer)) is np.ndarray


DOUBTFUL = {
    "`c`, which is or holds a generator": "c = [(n for n in 'a')]\n" + F % "len(c)",
    "`os.environ`": "import os as system\n" + F % "len(system.environ)",
    "`os.getenv`": "from os import getenv as g\n" + F % "g('GAIN', 1)",
    "`os.environ`, which": "from os import environ\n" + F % "len(environ)",
    "the environment": "def f(a, r):\n    from os import environ as e\n    return {'x': len(e)}",
    "`sys.argv`": "import sys\n" + F % "len(sys.argv)",
    "the clock": "import time\n" + F % "time.time()",
    "`datetime.now`": "from datetime import datetime\n" + F % "datetime.now().year",
    "`random.rand`": "import numpy as np\n" + F % "np.random.rand()",
    "unseeded": "import numpy as np\n" + F % "np.random.default_rng().random()",
    "cannot be examined": "D = []\nfor _ in range(5000): D = [D]\n" + F % "len(D)",
    "`eval`": "GAIN = 1\n" + F % "eval('GAIN')",
    "import_module": "import importlib\n" + F % "importlib.import_module('math').pi",
    "open files unseen": "import ctypes\n" + F % "ctypes.c_int(1).value",
}


@pytest.mark.parametrize(("why", "code"), DOUBTFUL.items(), ids=DOUBTFUL)
def test_anything_else_runs_uncached_and_says_why(why, code):
    featurizer = from_cell(code)
    assert featurizer.fingerprint() is None
    assert why in featurizer.why_uncached
    assert len(values(featurizer)) == 1


def test_bad_file_does_not_bring_all_of_featmill_into_the_fingerprint():
    code = "import featmill\ndef f(audio, rate): raise featmill.BadFile('too short')"
    found = versions(Reach(cell(code)).libraries)
    assert found["featmill"] == code_digest("featmill.errors")
    assert "pyarrow" not in found


def test_rest_of_a_notebook_changes_nothing():
    plain = from_cell(F % "1")
    assert from_cell("OTHER = object()\n\n\n" + F % "1").fingerprint() == plain.fingerprint()


def test_values_that_compare_equal_are_told_apart():
    given = ["1", "1.0", "True", "'1'", "b'1'", "(1,)", "[1]", "{1}", "0.0", "-0.0"]
    given += ["np.ones(2)", "np.ones((1, 2))", "np.ones(2).view(int)"]
    made = [from_cell(f"import numpy as np\nG = {each}\n" + F % "G") for each in given]
    assert len({each.fingerprint() for each in made}) == len(given)


REACHING = {
    "module": "import helper\n" + F % "helper.gain()",
    "name": "from helper import gain\n" + F % "gain()",
    "inside": "def f(audio, rate):\n    import helper\n    return {'x': helper.gain()}",
    "getattr": "import helper\n" + F % "getattr(helper, 'ga' + str('in'))()",
    "no __init__": "from folder.inner import gain\n" + F % "gain()",
    "no __init__, inside": "def f(a, r):\n    import folder.inner\n"
    "    return {'x': folder.inner.gain()}",
    "object": "from helper import AMPLIFIER\n" + F % "AMPLIFIER.gain()",
}


@pytest.mark.parametrize("code", REACHING.values(), ids=REACHING)
def test_whole_of_each_reached_module_counts_but_no_other_file(code):
    helper = """
        import package.deep
        def gain(): return package.deep.gain()
        class Amplifier:
            def gain(self): return gain()
        AMPLIFIER = Amplifier()
    """
    write("helper.py", helper)
    write("folder/inner.py", "from helper import gain")
    write("package/__init__.py", "")
    write("package/deep.py", "def gain():\n    from . import last\n    return last.GAIN")
    write("package/last.py", "GAIN = 2")
    first = from_file(code)
    write("unrelated.py", "GAIN = 4")
    assert from_file(code).fingerprint() == first.fingerprint()
    write("package/last.py", "GAIN = 3")
    second = from_file(code)
    write("helper.py", helper + "    def unused(): pass")
    third = from_file(code)
    assert len({None, first.fingerprint(), second.fingerprint(), third.fingerprint()}) == 4
    assert (values(first), values(second)) == ([2], [3])
    assert type(result(first)) is np.ndarray


def test_unused_object_in_a_reached_module_does_no_harm():
    write("helper.py", "import threading\nLOCK = threading.Lock()\nGAIN = 2")
    assert from_file("import helper\n" + F % "helper.GAIN").why_uncached == ""


def test_installed_library_counts_by_its_version_its_files_and_its_requirements(
    importable, monkeypatch
):
    def install(name, version, needs="", hashed="a"):
        about = f"Name: {name}\nVersion: {version}\n{needs}"
        write(f"site-packages/{name}-1.dist-info/METADATA", about)
        write(f"site-packages/{name}-1.dist-info/RECORD", f"{name}_core.py,sha256={hashed},1")
        write(f"site-packages/{name}_core.py", "def gain(): return 1")
        invalidate_caches()

    def fingerprint():
        return from_cell("from amp_core import gain\n" + F % "gain()").fingerprint()

    monkeypatch.setattr(sys, "path", [*sys.path, os.path.abspath("site-packages")])
    install("valve", "1")
    install("amp", "1", "Requires-Dist: valve>=1")
    first = fingerprint()
    install("other", "1")
    assert fingerprint() == first
    install("valve", "2")
    second = fingerprint()
    install("amp", "2", "Requires-Dist: valve>=1")
    third = fingerprint()
    install("amp", "2", "Requires-Dist: valve>=1", hashed="b")
    assert len({None, first, second, third, fingerprint()}) == 5


def test_fingerprint_is_the_same_in_any_process_hash_seed_and_folder():
    write("one/gain.txt", "2")
    write("one/helper.py", "import enum\nclass Band(enum.Enum): LOW, HIGH, TOP = 1, 2, 3")
    code = """
        import dataclasses, pathlib, featmill
        from featmill.usercode import resolve
        from helper import Band
        from scipy.special import gamma
        GAIN = pathlib.Path(__file__).parent / "gain.txt"
        SETS = {"a", "b", "c", frozenset("defg"), frozenset("hijk")}, set(Band)
        @dataclasses.dataclass
        class Settings:
            names: frozenset = frozenset("abcdef")
        @featmill.featurizer(depends=[GAIN])
        def f(audio, rate):
            return {"x": gamma(len(SETS)) + ("a" in {"a", "b", "c"}) + len(Settings().names),
                    "y": int(GAIN.read_text())}
        if __name__ == "__main__":
            print(resolve(f, "audio").fingerprint(), resolve("own.py:f", "audio").fingerprint())
    """
    write("one/own.py", code)
    first = python("own.py", cwd="one", env=os.environ | {"PYTHONHASHSEED": "1"}).stdout
    shutil.move("one", "an öther")
    second = python("own.py", cwd="an öther", env=os.environ | {"PYTHONHASHSEED": "2"}).stdout
    assert "None" not in first
    assert first == second
