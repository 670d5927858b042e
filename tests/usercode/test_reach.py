"""What the fingerprint follows, what it ignores, and what it gives up on."""

import os
import re
import shutil
import sys
from importlib import invalidate_caches

import numpy as np
import pytest

from featmill.blocks.step import Uncached
from featmill.usercode import resolve
from tests.usercode.conftest import cell, python, result, values, write

F = "def f(audio, rate): return {'x': %s}\n"

# Each gives the number that stands in place of N.
ORDINARY = {
    "constant": F % "N",
    "global": "GAIN = N\n" + F % "GAIN",
    "default": "def f(audio, rate, gain=N): return {'x': gain}",
    "keyword default": "def f(audio, rate, *, gain=N): return {'x': gain}",
    "closure": "def make(gain): return lambda audio, rate: {'x': gain}\nf = make(N)",
    "comprehension": "GAIN = N\n" + F % "[GAIN for _ in 'a'][0]",
    "containers": "T = {'a': [({N, }, None)]}\n" + F % "min(T['a'][0][0])",
    "middle of an array": "import numpy as np\nW = np.zeros(9999)\nW[5000] = N\n" + F % "W.sum()",
    "numpy scalar": "import numpy as np\nG = np.float32(N)\n" + F % "G",
    "masked array": "import numpy as np\nW = np.ma.array([N, 9], mask=[0, 1])\n" + F % "W.sum()",
    "helper": "def g(): return N\n" + F % "g()",
    "recursion": "def g(n): return h(n - 1) if n else N\ndef h(n): return g(n)\n" + F % "g(3)",
    "attribute of a function": "def g(): return g.gain\ng.gain = N\n" + F % "g()",
    "partial": "import functools\ndef g(a, r, k): return {'x': k}\nf = functools.partial(g, k=N)",
    "regex": "import re\nR = re.compile('a{N}')\n" + F % "R.match('aaaa').end()",
    "math": "import math\nfrom math import floor\n" + F % "floor(math.sqrt(N * N))",
    "ufuncs": "from numpy import sqrt, mean, add, r_\nfrom scipy.special import gamma\n"
    + F % "sqrt(mean(r_[N * N])) * gamma(2) * add.reduce([1])",
    "submodule": "import scipy.fft\n" + F % "scipy.fft.rfft([N])[0].real",
    "import inside": "def f(audio, rate):\n    from scipy import fft\n"
    "    return {'x': fft.rfft([N])[0].real}",
    "optional import": "def f(audio, rate):\n    try: import not_installed\n"
    "    except ImportError: return {'x': N}",
    "memoised": "import functools\n@functools.cache\ndef g(): return N\n" + F % "g()",
    "dispatcher": "import functools\ng = functools.singledispatch(lambda v: 0)\n"
    "g.register(int, lambda v: N)\n" + F % "g(rate)",
    "flag": "import enum\nclass E(enum.IntFlag): A, B = 1, 2\nG = E(N)\n" + F % "int(G)",
    "memo": "M = {}\n" + F % "M.setdefault(rate, N)",
    "decorated": "import functools\ndef d(g): return functools.wraps(g)(lambda *a: g(*a))\n@d\n"
    + F % "N",
    "decorated by a library": "import numpy as np\n@np.errstate(all='ignore')\n" + F % "N",
    "vectorised": "import numpy as np\ng = np.vectorize(lambda v: v * N)\n" + F % "g([1])[0]",
    "seeded": "import numpy as np\n" + F % "np.random.default_rng(0).integers(N, N + 1)",
    "dataclass": "import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass C:\n"
    "    gain: int = 0\n    @property\n    def g(self): return self.gain\nc = C(N)\n" + F % "c.g",
    "namedtuple": "import typing\nclass C(typing.NamedTuple): gain: int\nc = C(N)\n" + F % "c.gain",
    "enum": "import enum\nclass E(enum.Enum): A = N\n" + F % "E.A.value",
    "class": "class B:\n    def g(self): return N\nclass C(B):\n"
    "    def g(self): return super().g()\n" + F % "C().g()",
    "arguments": "import argparse\nA = argparse.Namespace(gain=N)\n" + F % "A.gain",
    "logger": "import logging\nL = logging.getLogger('own')\n" + F % "L.debug('hi') or N",
    "limits of a type": "import numpy as np\nI = np.finfo(float)\n" + F % "N + I.tiny",
    "standard error": "from sys import stderr\n" + F % "print('hi', file=stderr) or N",
    "warning": "import warnings\n" + F % "warnings.warn('hm') or N",
    "name of a method": "import threading\nmean = threading.Lock()\n" + F % "audio.mean() * 2 * N",
    "path": "import pathlib\nP = pathlib.Path('a/N')\n" + F % "int(P.name)",
}


def from_cell(text):
    return resolve(cell(text), "audio")


def from_file(text):
    write("own.py", text)
    return resolve("own.py:f", "audio")


@pytest.mark.filterwarnings("ignore:hm")
@pytest.mark.parametrize("made", [from_cell, from_file])
@pytest.mark.parametrize("code", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_code_is_cached_by_its_values(made, code):
    two, three, again = (made(re.sub(r"\bN\b", number, code)) for number in "232")
    assert two.why_uncached == ""
    assert two.fingerprint() == again.fingerprint() != three.fingerprint()
    assert (values(two), values(three)) == ([2], [3])
    assert type(result(two)) is np.ndarray


def test_librosa_and_numba_are_cached_and_compiled_anew():
    scope = {}
    code = """
        import librosa, numba
        GAIN = 2
        @numba.njit("i8()")
        def g(): return GAIN
        def f(audio, rate): return {"x": g() + librosa.hz_to_mel(0)}
    """
    assert cell(code, scope)(None, None) == {"x": 2}
    before = resolve(scope["f"], "audio")
    scope["GAIN"] = 3
    after = resolve(scope["f"], "audio")
    assert None is not before.fingerprint() != after.fingerprint()
    assert values(after) == [3]
    assert type(result(after)) is np.ndarray


def test_numba_function_in_a_file_is_cached():
    featurizer = from_file("import numba\n@numba.njit\ndef g(): return 2\n" + F % "g()")
    assert featurizer.fingerprint()
    assert type(result(featurizer)) is np.ndarray


DOUBTFUL = {
    "`T`, a lock object": "import threading\nT = threading.Lock()\n" + F % "T.locked()",
    "`R`, a Generator object": "import numpy as np\nR = np.random.default_rng(0)\n"
    + F % "R.random()",
    "`c`, a C object": "class C: gain = 1\nc = C()\n" + F % "c.gain",
    "`os.environ`": "import os as system\n" + F % "len(system.environ)",
    "`os.getenv`": "from os import getenv as g\n" + F % "g('GAIN', 1)",
    "`environ`": "from os import environ\n" + F % "len(environ)",
    "the environment": "def f(a, r):\n    from os import environ as e\n    return {'x': len(e)}",
    "`sys.argv`": "import sys\n" + F % "len(sys.argv)",
    "the clock": "import time\n" + F % "time.time()",
    "`datetime.now`": "from datetime import datetime\n" + F % "datetime.now().year",
    "`random.rand`": "import numpy as np\n" + F % "np.random.rand()",
    "`rand`": "from numpy.random import rand\n" + F % "rand()",
    "`random`": "from random import random\n" + F % "random()",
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


def test_result_that_depends_on_earlier_calls_is_not_kept():
    block = result(from_cell("SEEN = []\n" + F % "SEEN.append(1) or len(SEEN)"))
    assert isinstance(block, Uncached)
    assert "from one call to the next" in block.reason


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


def test_installed_library_counts_by_its_version_and_those_of_its_requirements(
    importable, monkeypatch
):
    def install(name, version, needs=""):
        about = f"Name: {name}\nVersion: {version}\n{needs}"
        write(f"site-packages/{name}-1.dist-info/METADATA", about)
        write(f"site-packages/{name}-1.dist-info/RECORD", f"{name}_core.py,,")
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
    assert len({None, first, second, fingerprint()}) == 4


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
