import importlib
import math
import os
import shutil
import subprocess
import sys
import textwrap
import types
import wave
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from joblib.externals.loky import ProcessPoolExecutor

import featmill
from featmill.pipeline import workers
from featmill.usercode.own import OwnFeaturizer
from tests.making import put, report, settle

IMAGES = [np.full((2, 2), level, float) for level in range(1, 11)]


class Clip:
    """What a featurizer uses of a recording."""

    rate = 8000

    def __init__(self, level=0.5):
        self.level = level

    def parts(self):
        return [self]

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
    rows = getattr(block, "block", block).tolist()
    return [float(number) for row in rows for value in row for number in np.ravel(value)]


def column(function, **options):
    """Column x of a table of the `images`, and how many of them were computed."""
    built = report("images", "im", featurizer=function, split="none", **options)
    return featmill.load(built["tables"][0]).column("x").tolist(), built["computed"]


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
        if tmp_path.name in str(vars(module).get("__file__") or vars(module).get("__path__")):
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


@pytest.fixture(scope="session")
def settled_images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for number, image in enumerate(IMAGES):
        put(
            folder / f"{'ab'[number // 5]}/{number}.pgm",
            b"P5 2 2 255\n" + bytes(image.astype("u1")),
        )
    settle()
    return folder


@pytest.fixture
def images(isolated, settled_images, here):
    """IMAGES, in two classes, in the folder `im`. They are old enough for a build's receipt."""
    with suppress(OSError):
        os.symlink(settled_images, "im")
    if not os.path.isdir("im"):  # Windows has no such links without a privilege
        shutil.copytree(settled_images, "im")
        settle()


@pytest.fixture
def here(monkeypatch):
    """However busy the machine is, no work seems worth starting processes for."""
    monkeypatch.setattr(OwnFeaturizer, "start_seconds", math.inf)


@pytest.fixture(scope="session")
def pool():
    with ProcessPoolExecutor(1) as started:
        yield started


@pytest.fixture
def worker(here, pool, monkeypatch):
    """After its first two batches a build goes to one process, which serves all, like Dask's."""
    done, usual = types.SimpleNamespace(batches=0), workers.as_finished

    def as_finished(function, tasks, jobs, processes=False):
        if not processes:
            yield from usual(function, tasks, jobs)
            return
        for outcome in pool.submit(lambda: list(map(function, tasks))).result():
            done.batches += 1
            yield outcome

    monkeypatch.setattr(OwnFeaturizer, "start_seconds", 1e-12)
    monkeypatch.setattr(OwnFeaturizer, "batch_files", 2)
    monkeypatch.setattr(workers, "can_start_processes", lambda jobs: jobs != 1)
    monkeypatch.setattr(workers, "as_finished", as_finished)
    return done
