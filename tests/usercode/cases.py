"""Ways in which people write a featurizer, and then change it.

A case's `code` runs first, with N as 2. The featurizer's column is the expression `value`. Then
`change` runs, or if there is none `code` runs again with N as 3. `put` writes a file.
"""

from typing import NamedTuple


class Case(NamedTuple):
    code: str
    value: str
    change: str = ""
    travels: bool = True  # whether workers can take it over
    python: tuple[int, int] = (3, 13)  # the first in which it can be written


def _class(body, name="C"):
    return f"class {name}:\n" + "".join(f"    {line}\n" for line in body.split("\n"))


CACHE = "import functools\n@functools.cache\n"
LINE = "X, y = np.arange(8.0)[:, None], np.arange(8.0) * N\n"

# The fingerprint sees these changes, so they are found even if they alter only one row.
VALUES = {
    "global": Case("GAIN = N", "GAIN"),
    "default": Case("def g(gain=N): return gain", "g()"),
    "keyword default": Case("def g(*, gain=N): return gain", "g()"),
    "closure": Case("def make(gain): return lambda: gain\ng = make(N)", "g()"),
    "comprehension": Case("GAIN = N", "[GAIN for _ in 'a'][0]"),
    "containers": Case("T = {'a': [({N, }, None)]}", "min(T['a'][0][0])"),
    "dict changed in place": Case("T = {'gain': 2}", "T['gain']", "T['gain'] = 3"),
    "order of a dict": Case("T = {2: 0, 3: 0}", "next(iter(T))", "T[2] = T.pop(2)"),
    "defaultdict": Case("import collections as c\nT = c.defaultdict(lambda: N)", "T[0]"),
    "deque": Case("import collections\nT = collections.deque([N])", "T[0]"),
    "bytes": Case("T = bytearray([N])", "T[0]"),
    "fraction": Case("from fractions import Fraction\nG = Fraction(N, 1)", "float(G)"),
    "date": Case("import datetime\nD = datetime.date(2020, 1, N)", "D.day"),
    "slice": Case("S = np.s_[:N]", "len('abcd'[S])"),
    "middle of an array": Case("W = np.zeros(9999)", "W.sum()", "W[5000] = 3"),
    "numpy scalar": Case("G = np.float32(N)", "G"),
    "masked array": Case("W = np.ma.array([N, 9], mask=[0, 1])", "W.sum()", travels=False),
    "record array": Case("W = np.array([(1, N)], np.dtype('u1, f8', True))", "W['f1'][0]"),
    "sparse matrix": Case("from scipy import sparse\nW = sparse.csr_array([[N]])", "W.sum()"),
    "type alias": Case(
        "from typing import Literal\ntype T = Literal[N]", "T.__value__.__args__[0]"
    ),
    "aliases in annotations": Case(
        "GAIN = N\nimport dataclasses\nfrom numpy.typing import ArrayLike, NDArray\n"
        "type T[X] = list[X]\n@dataclasses.dataclass\n"
        "class C:\n    a: ArrayLike\n    b: NDArray[np.uint8]\n    c: T[int]",
        "C(GAIN, 0, 0).a",
    ),
    "generic function": Case("def g[T: int](v: T) -> T: return v * N", "g(1)"),
    "generic class": Case("class C[T]:\n    gain = N", "C[int]().gain"),
    "template string": Case("T = t'{N}'", "T.values[0]", python=(3, 14)),
    "frozendict": Case("T = frozendict(gain=N)", "T['gain']", python=(3, 15)),
    "sentinel": Case("S = sentinel('S' * N)", "len(repr(S))", travels=False, python=(3, 15)),
    "lazy library": Case("lazy import numpy as xp\nG = N", "xp.abs(G)", python=(3, 15)),
    "lazy name": Case("lazy from math import sqrt\nG = N", "sqrt(G)", python=(3, 15)),
    "helper": Case("def g(): return N", "g()"),
    "recursion": Case("def g(n): return h(n - 1) if n else N\ndef h(n): return g(n)", "g(3)"),
    "attribute of a function": Case("def g(): return g.gain\ng.gain = N", "g()"),
    "table of functions": Case("T = {'a': np.min, 'b': lambda v: N}", "T['b'](0) * T['a'](1)"),
    "partial": Case("import functools\ng = functools.partial(max, N)", "g(0)"),
    "itemgetter": Case("import operator\ng = operator.itemgetter(N)", "g(range(9))"),
    "regex": Case("import re\nR = re.compile('a{N}')", "R.match('aaaa').end()"),
    "ufuncs": Case(
        "from numpy import sqrt, add, r_\nfrom scipy.special import gamma\nG = N",
        "sqrt(r_[G * G][0]) * gamma(2) * add.reduce([1])",
    ),
    "submodule": Case("import scipy.fft\nG = N", "scipy.fft.rfft([G])[0].real"),
    "import inside": Case("def g():\n    from math import floor\n    return floor(N)", "g()"),
    "optional import": Case(
        "def g():\n    try: import not_installed\n    except ImportError: return N", "g()"
    ),
    "dispatcher": Case(
        "import functools\ng = functools.singledispatch(lambda v: 0)\ng.register(int, lambda v: N)",
        "g(1)",
        travels=False,
    ),
    "decorated": Case(
        "import functools\ndef d(g): return functools.wraps(g)(lambda: g())\n@d\ndef g(): return N",
        "g()",
    ),
    "decorated by a library": Case(
        "@np.errstate(all='ignore')\ndef g(): return N", "g()", travels=False
    ),
    "vectorised": Case("g = np.vectorize(lambda v: v * N, otypes=[int])", "g([1])[0]"),
    "seeded": Case("SEED = N", "np.random.default_rng(SEED).random()"),
    "arguments": Case("import argparse\nA = argparse.Namespace(gain=N)", "A.gain"),
    "logger": Case("import logging\nL, G = logging.getLogger('own'), N", "L.debug('hi') or G"),
    "limits of a type": Case("G, I = N, np.iinfo('u1')", "G + I.max"),
    "standard error": Case(
        "from sys import stderr\nG = N", "print(file=stderr) or G", travels=False
    ),
    "path": Case("import pathlib\nP = pathlib.Path('a/N')", "int(P.name)"),
    "marker": Case("NONE = object()\ndef g(v=NONE): return N if v is NONE else 0", "g()"),
    "lock": Case("import threading\nL, G = threading.Lock(), N", "G + L.locked()", travels=False),
    "thread's own": Case(
        "import threading\nL = threading.local()\nL.gain = N", "L.gain", travels=False
    ),
    "pandas query": Case(
        "import pandas as pd\nLIMIT = N",
        "len(pd.DataFrame({'v': range(9)}).query('v < @LIMIT'))",
        travels=False,
    ),
    "data frame": Case(
        "import pandas as pd\nT = pd.DataFrame({'v': [N], 'name': 'a'}, index=['k'])",
        "T.loc['k', 'v']",
    ),
    "interpolator": Case(
        "from scipy.interpolate import CubicSpline\ng = CubicSpline([0, 1], [0, N])", "g(1)"
    ),
    "frozen distribution": Case("from scipy import stats\nD = stats.norm(N)", "D.mean()"),
    "numba": Case("import numba\n@numba.njit\ndef g(): return N", "g()"),
}
CLASSES = {
    "instance": Case("class C: pass\nc = C()\nc.gain = 2", "c.gain", "c.gain = 3"),
    "class attribute": Case("class C: gain = 2\nc = C()", "c.gain", "C.gain = 3"),
    "slots": Case("class C: __slots__ = ['gain']\nc = C()\nc.gain = N", "c.gain"),
    "bound method": Case(_class("def g(self): return N") + "g = C().g", "g()"),
    "patched method": Case(_class("def g(self): return 2"), "C().g()", "C.g = lambda self: 3"),
    "static method": Case(_class("@staticmethod\ndef g(): return N"), "C.g()"),
    "class method": Case(_class("gain = N\n@classmethod\ndef g(cls): return cls.gain"), "C.g()"),
    "inherited": Case(
        _class("def g(self): return N") + _class("def g(self): return super().g()", "D(C)"),
        "D().g()",
    ),
    "abstract": Case(
        "import abc\n"
        + _class("@abc.abstractmethod\ndef g(self): ...", "C(abc.ABC)")
        + _class("def g(self): return N", "D(C)"),
        "D().g()",
    ),
    "dataclass": Case(
        "import dataclasses\n@dataclasses.dataclass(frozen=True)\n"
        + _class("gain: int = 0\n@property\ndef g(self): return self.gain")
        + "c = C(N)",
        "c.g",
    ),
    "namedtuple": Case("import typing\nclass C(typing.NamedTuple): gain: int\nc = C(N)", "c.gain"),
    "enum": Case("import enum\nclass E(enum.Enum): A = N", "E.A.value"),
    "flag": Case(
        "import enum\nclass E(enum.IntFlag): A, B = 1, 2\nG = E(N)", "int(G)", travels=False
    ),
    "enum with attributes": Case(
        "import enum\n"
        + _class("A = 0, N\ndef __init__(self, low, high): self.high = high", "E(enum.Enum)"),
        "E.A.high",
        travels=False,
    ),
    "dict with attributes": Case(
        "class C(dict): __getattr__ = dict.__getitem__\nc = C(gain=N)", "c.gain", travels=False
    ),
    "subclasses": Case(
        "class B: pass\nclass C(B): gain = 2",
        "sum(c.gain for c in B.__subclasses__())",
        "class D(B): gain = 1",
        travels=False,
    ),
    "registry": Case(
        "ALL = []\n"
        + _class("def __init_subclass__(cls): ALL.append(cls)", "B")
        + "class C(B): gain = N",
        "sum(c.gain for c in ALL)",
        travels=False,
    ),
    "state left out of its pickle": Case(
        _class("gain = 0\ndef __getstate__(self): return {}") + "c = C()\nc.gain = N",
        "c.gain",
        travels=False,
    ),
    "array with attributes": Case(
        _class("gain = 0", "C(np.ndarray)") + "c = np.ones(3).view(C)\nc.gain = N",
        "c.gain",
        travels=False,
    ),
    "view of a buffer": Case(
        "B = np.zeros(8)\nHEAD = B[:4]\ndef g():\n    HEAD[:] = N\n    return B.max()", "g()"
    ),
}
MEMOS = {
    "functools.cache": Case(CACHE + "def g(): return N", "g()"),
    "settings in a memo": Case(
        CACHE + "def g(): return {'gain': 1}\ng()['gain'] = 2",
        "g()['gain']",
        "g()['gain'] = 3",
        travels=False,
    ),
    "settings in a bounded memo": Case(
        "import functools\n@functools.lru_cache(4)\ndef g(n): return [n]\ng(0), g(1), g(2)",
        "g(1)[0]",
        "g(1)[0] = 3",
        travels=False,
    ),
    "memo that outlives its setting": Case(
        "GAIN = 1\n" + CACHE + "def g(): return GAIN\ng()\nGAIN = 3",
        "g()",
        "g.cache_clear()",
        travels=False,
    ),
    "memoised method": Case(
        "import functools\n" + _class("@functools.cache\ndef g(self): return N") + "c = C()",
        "c.g()",
    ),
    "cached property": Case(
        "import functools\n"
        + _class("@functools.cached_property\ndef g(self): return N")
        + "c = C()",
        "c.g",
        travels=False,
    ),
    "dict as a memo": Case("M = {}", "M.setdefault(0, 2)", "M[0] = 3"),
    "lazy global": Case("M = None\ndef g():\n    global M\n    M = M or N\n    return M", "g()"),
    "log of calls": Case("CALLS, G = [], N", "CALLS.append(1) or G"),
    "lazy connection": Case(
        "import sqlite3\n" + CACHE + "def g(): return sqlite3.connect(':memory:')\nG = N",
        "g().execute('select ?', [G]).fetchone()[0]",
    ),
}
MODELS = {
    "linear model": Case(
        "from sklearn.linear_model import Ridge\n" + LINE + "M = Ridge().fit(X, y)",
        "M.predict([[1]])[0]",
        "M.fit(X, -y)",
    ),
    "forest": Case(
        "from sklearn.ensemble import RandomForestRegressor as R\n"
        + LINE
        + "M = R(2, random_state=0).fit(X, y)",
        "M.predict([[5]])[0]",
    ),
    "neighbours": Case(
        "from sklearn.neighbors import KNeighborsRegressor as R\n" + LINE + "M = R(2).fit(X, y)",
        "M.predict([[5]])[0]",
    ),
    "featmill's k-NN": Case(
        "from featmill.algorithms import KNN\n" + LINE + "M = KNN(1).fit(X, y.astype(int))",
        "M.predict([[5]])[0]",
    ),
    "pipeline with own step": Case(
        "from sklearn import pipeline, preprocessing as p\nGAIN = 2\n"
        "M = pipeline.make_pipeline(p.FunctionTransformer(lambda v: v * GAIN)).fit([[1]])",
        "M.transform(np.ones((1, 1)))[0, 0]",
        "GAIN = 3",
    ),
    "torch module": Case(
        "import torch\nM = torch.nn.Linear(1, 1, bias=False).eval()\nM.weight.data[:] = 2",
        "M(torch.ones(1)).item()",
        "M.weight.data[:] = 3",
    ),
    "torch parametrization": Case(
        "import torch\nM = torch.nn.Linear(1, 1, bias=False)\nM.weight.data[:] = N\n"
        "torch.nn.utils.parametrize.register_parametrization(M, 'weight', torch.nn.ReLU())",
        "M(torch.ones(1)).item()",
        travels=False,
    ),
    "torch subclass": Case(
        "import torch\n"
        + _class("def forward(self): return self.w.sum()", "C(torch.nn.Module)")
        + "M = C()\nM.w = torch.nn.Parameter(torch.full([1], N, dtype=torch.bfloat16))",
        "M().item()",
    ),
}
HELPER = "put('helper.py', 'GAIN = 2\\ndef gain(): return GAIN')\n"
RELOAD = "put('helper.py', 'GAIN = 30\\ndef gain(): return GAIN')\nreload(sys.modules['helper'])\n"
FILES = {
    "lazy module": Case(f"{HELPER}lazy import helper", "helper.gain()", RELOAD, python=(3, 15)),
    "lazy function": Case(
        f"{HELPER}lazy from helper import gain",
        "gain()",
        f"{RELOAD}lazy from helper import gain",
        python=(3, 15),
    ),
    "lazy submodule": Case(
        "put('pk/__init__.py', '')\nput('pk/sub.py', 'GAIN = 2')\nlazy import pk.sub",
        "pk.sub.GAIN",
        "pk.sub.GAIN = 3",
        python=(3, 15),
    ),
    "lazy in a module": Case(
        f"{HELPER}put('outer.py', 'lazy import helper')\nimport outer",
        "outer.helper.gain()",
        RELOAD,
        python=(3, 15),
    ),
    "helper module": Case(HELPER + "import helper", "helper.gain()", RELOAD),
    "name from a helper": Case(HELPER + "from helper import gain", "gain()", RELOAD),
    "setting assigned to a helper": Case(
        HELPER + "import helper", "helper.gain()", "helper.GAIN = 3"
    ),
    "helper imported inside": Case(
        HELPER + "def g():\n    import helper\n    return helper.gain()",
        "g()",
        "sys.modules['helper'].GAIN = 3",
    ),
    "helper by getattr": Case(
        HELPER + "import helper", "getattr(helper, 'GA' + str('IN'))", "helper.GAIN = 3"
    ),
    "package": Case(
        "put('pack/a.py', 'def g():\\n  from . import b\\n  return b.GAIN')\n"
        "put('pack/b.py', 'GAIN = 2')\nimport pack.a",
        "pack.a.g()",
        "pack.b.GAIN = 3",
    ),
    "file read into a global": Case("put('g.txt', 'N')\nG = np.loadtxt('g.txt')", "G"),
    "declared file": Case("put('in/g.txt', 'N')", "np.loadtxt('in/g.txt')"),
    "file added to a declared folder": Case(
        "put('in/a', '')", "len(os.listdir('in'))", "put('in/b', '')"
    ),
    "folder added to a declared one": Case(
        "put('in/a', '')", "len(os.listdir('in'))", "os.mkdir('in/b')"
    ),
    "declared file and a cleared memo": Case(
        "put('in/g.txt', '2')\n" + CACHE + "def g(): return np.loadtxt('in/g.txt')",
        "g()",
        "put('in/g.txt', '3'); g.cache_clear()",
    ),
    "declared file beside a memo": Case(
        "put('in/g.txt', '2')\nM = {}\n" + CACHE + "def g(): return 1",
        "g() * M.setdefault(0, 1) * np.loadtxt('in/g.txt')",
        "put('in/g.txt', '3')",
    ),
    "retargeted link": Case(
        "put('in/2/g.txt', '2'); put('in/3/g.txt', '3'); os.symlink('2', 'in/latest')",
        "np.loadtxt('in/latest/g.txt')",
        "os.remove('in/latest'); os.symlink('3', 'in/latest')",
    ),
    "link out of a declared folder": Case(
        "put('in/a', ''); put('far/g.txt', '2'); os.symlink('../far', 'in/far')\n"
        "os.symlink('../in', 'far/back')",
        "np.loadtxt('in/far/g.txt')",
        "put('far/g.txt', '3')",
    ),
    "newest declared file": Case(
        "put('in/2', ''); put('in/3', ''); os.utime('in/3', (1, 1))",
        "int(max(['in/2', 'in/3'], key=os.path.getmtime)[-1])",
        "os.utime('in/2', (0, 0))",
    ),
    "own class in a declared pickle": Case(
        "put('helper.py', 'class C: gain = 2')\nimport helper, pickle\nfrom helper import C\n"
        "put('in/m', pickle.dumps(C()))\nload = lambda: pickle.loads(Path('in/m').read_bytes())",
        "load().gain * isinstance(load(), helper.C)",
        "C.gain = 3",
    ),
}

LIBRARY = "import scipy.constants as library\npatch.setattr(library, 'kilo', N)"
# Only the spot check sees these, so they alter every row.
UNSEEN = {
    "patched library": Case(LIBRARY, "library.kilo", travels=False),
    "environment, through a library": Case(
        "patch.setenv('HOME' if os.name == 'posix' else 'USERPROFILE', '/' + 'a' * N)",
        "len(os.path.expanduser('~'))",
        travels=False,
    ),
    "state of a library": Case(
        "import decimal\npatch.setattr(decimal.getcontext(), 'prec', N)",
        "float(decimal.Decimal(1) / 3)",
        travels=False,
    ),
    "hidden attribute of a helper": Case(
        HELPER + "import helper",
        "helper.__getattribute__('GA' + str('IN'))",
        "helper.GAIN = 3",
        travels=False,
    ),
}
UNCACHED = {
    "getenv": Case(
        "lazy import os as system\npatch.setenv('GAIN', 'N')",
        "int(system.getenv('GAIN'))",
        travels=False,
        python=(3, 15),
    ),
    "not declared": Case("put('g.txt', 'N')", "np.loadtxt('g.txt')"),
    "reads the environment": Case(
        "patch.setenv('GAIN', 'N')", "int(os.environ['GAIN'])", travels=False
    ),
    "hides what it reaches": Case("GAIN = N", "eval('GAIN')", travels=False),
    "reload it": Case(
        HELPER + "import helper, featmill\nfeatmill.featurizer(len)\nput('helper.py', 'GAIN = 9')",
        "helper.gain()",
        "helper.GAIN = 3",
    ),
    "Connection object": Case(
        "import sqlite3\nC = sqlite3.connect(':memory:')\nC.execute('create table t as select N')",
        "C.execute('select * from t').fetchone()[0]",
        travels=False,
    ),
}
# Each call changes the next one's answer.
ORDERED = {
    "counter": Case("SEEN = []", "SEEN.append(1) or len(SEEN)"),
    "closure's counter": Case(
        "def make(n):\n    def g():\n        nonlocal n\n        return (n := n + 1)\n"
        "    return g\ng = make(N)",
        "g()",
    ),
    "iterator": Case("I = iter(range(N, 99))", "next(I)"),
    "generator": Case("I = (n * n for n in range(N, 99))", "next(I)"),
    "running maximum": Case("SEEN = []", "SEEN.append(image.max()) or max(SEEN)"),
    "previous image": Case("SEEN = [0]", "SEEN.append(image.max()) or SEEN[-2]"),
    "shared generator": Case("R = np.random.default_rng(N)", "R.random()"),
    "rare draw": Case("R = np.random.default_rng(N)", "R.random() if image.max() in (6, 8) else 0"),
    "global seed": Case("np.random.seed(N)", "np.random.rand()"),
    "Python's global seed": Case("import random\nrandom.seed(N)\ng = random.random", "g()"),
    "global seed, through a library": Case(
        "from scipy import stats\nnp.random.seed(N)", "stats.norm.rvs()"
    ),
    "online scaler": Case(
        "from sklearn.preprocessing import StandardScaler\nS = StandardScaler()",
        "S.partial_fit(image[:1, :1]).mean_[0]",
    ),
}
