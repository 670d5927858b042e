import importlib
import subprocess
import sys
import textwrap
import wave
from pathlib import Path

import numpy as np
import pytest


class Clip:
    """What a featurizer uses of a recording."""

    rate = 8000

    def __init__(self, level=0.5):
        self.level = level

    def signal(self):
        return np.full(800, self.level, np.float32)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text), encoding="utf-8")


def result(featurizer, item=None):
    """Its block for one file, which may be wrapped as uncached. A bad file raises."""
    [block] = featurizer.compute([Clip() if item is None else item])
    if isinstance(block, Exception):
        raise block
    return block


def values(featurizer, item=None):
    block = result(featurizer, item)
    return getattr(block, "block", block).view(np.float64).tolist()


def cell(text, scope=None):
    """Run code as a notebook does, and give its `f`."""
    scope = {} if scope is None else scope
    scope.setdefault("__name__", "__main__")
    exec(compile(textwrap.dedent(text), "<cell>", "exec"), scope)
    return scope.get("f")


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def importable(tmp_path, monkeypatch):
    """The working folder is on the path, and what is imported from it is forgotten afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__") or vars(module).get("__path__")):
            del sys.modules[name]
    importlib.invalidate_caches()


@pytest.fixture
def recordings():
    """Ten recordings named like AudioMNIST's, each of one constant level: 1/32, 2/32, ..."""
    Path("data").mkdir()
    for number in range(10):
        with wave.open(f"data/{number // 5}_0{number % 5 + 1}_0.wav", "wb") as file:
            file.setparams((1, 2, 48000, 0, "NONE", ""))
            file.writeframes(np.full(4800, 1024 * (number + 1), "<i2").tobytes())
    return np.arange(1, 11) / 32
