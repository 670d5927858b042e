"""Files that a function reads: declared ones are hashed, and any other stops the caching."""

import os
import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from featmill.blocks.step import Uncached
from featmill.errors import UsageError
from featmill.usercode import resolve
from tests.usercode.conftest import cell, result, values, write

HEAD = """
import functools, os, pathlib, pickle, subprocess, sys, tempfile, featmill, soundfile
import numpy as np
from concurrent.futures import ThreadPoolExecutor
memoised = functools.cache(lambda: np.loadtxt("files/gain.txt"))
MEMO = {}
def lazy():
    if not MEMO:
        MEMO["gain"] = np.loadtxt("files/gain.txt")
    return MEMO["gain"]
def threaded():
    with ThreadPoolExecutor() as pool:
        return pool.submit(np.loadtxt, "files/gain.txt").result()
def written(mode):
    with open("files/calls.log", mode) as log:
        return log.write("called")
def through_a_temporary_file():
    with tempfile.NamedTemporaryFile(suffix=".wav", delete=os.name == "posix") as file:
        soundfile.write(file.name, np.zeros(2), 8000)
        return soundfile.read(file.name)[0].size
def through_a_temporary_folder():
    with tempfile.TemporaryDirectory() as folder:
        np.save(folder + "/a.npy", 2)
        return np.load(folder + "/a.npy")
"""
READS = [
    "int(pathlib.Path('files/gain.txt').read_text())",
    "np.loadtxt('files/gain.txt')",
    "memoised()",
    "lazy()",
    "threaded()",
    "soundfile.read('files/gain.wav')[0].size",
    "os.path.getsize('files/gain.txt')",
    "os.path.exists('files/absent.txt')",
    "len(os.listdir('files'))",
]
WRITES = [
    "written('a')",
    "written('w')",
    "through_a_temporary_file()",
    "through_a_temporary_folder()",
]


@pytest.fixture(autouse=True)
def files(isolated):
    write("files/gain.txt", "2")
    soundfile.write("files/gain.wav", np.zeros(2), 8000)


def reading(expression, depends=()):
    code = f"@featmill.featurizer(depends={depends})\ndef f(a, r): return {{'x': {expression}}}"
    return resolve(cell(HEAD + code), "audio")


@pytest.mark.parametrize("expression", READS)
def test_undeclared_file_stops_the_caching_of_later_blocks_too(expression):
    featurizer = reading(expression)
    for _ in range(3):
        block = result(featurizer)
        assert isinstance(block, Uncached)
        assert " files" in block.reason
        assert "depends=" in block.reason


@pytest.mark.parametrize("expression", READS)
def test_declared_folder_is_cached(expression):
    assert type(result(reading(expression, ["files"]))) is np.ndarray


@pytest.mark.parametrize("expression", WRITES)
def test_log_or_temporary_file_needs_no_declaration(expression):
    assert type(result(reading(expression))) is np.ndarray


@pytest.mark.parametrize("mode", ["a+", "x"])
def test_writing_that_can_learn_about_the_file_stops_the_caching(mode):
    assert "calls.log" in result(reading(f"written({mode!r})")).reason


def test_declaring_one_file_does_not_cover_another():
    assert type(result(reading("lazy()", ["files/gain.txt"]))) is np.ndarray
    assert type(result(reading("lazy()", ["files/gain.wav"]))) is Uncached


def test_test_for_a_file_is_heard_where_it_does_not_use_stat(monkeypatch):
    monkeypatch.setattr(os.path, "isfile", lambda path: True)  # as on Windows
    assert "gain.wav" in result(reading("os.path.isfile('files/gain.wav')")).reason


def test_watch_leaves_os_as_it_was():
    before = os.stat, os.access, os.path.isfile
    result(reading("lazy()"))
    assert (os.stat, os.access, os.path.isfile) == before


def test_another_program_stops_the_caching():
    block = result(reading("subprocess.call([sys.executable, '-S', '-c', ''])"))
    assert "another program" in block.reason


@pytest.mark.parametrize("depends", [["files"], ["files/gain.txt"]])
def test_declared_content_is_in_the_fingerprint(depends):
    first = reading("1", depends).fingerprint()
    write("files/gain.txt", "3")
    assert reading("1", depends).fingerprint() != first
    write("files/gain.txt", "2")
    assert reading("1", depends).fingerprint() == first


def test_declared_file_edited_during_the_build_is_not_kept():
    featurizer = reading("np.loadtxt('files/gain.txt')", ["files/gain.txt"])
    assert type(result(featurizer)) is np.ndarray
    before = os.stat("files/gain.txt")
    write("files/gain.txt", "3")
    os.utime("files/gain.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "gain.txt changed during the build" in result(featurizer).reason


def test_file_added_to_a_declared_folder_during_the_build_is_not_kept():
    featurizer = reading("len(os.listdir('files'))", ["files"])
    write("files/new.txt", "")
    assert "new.txt changed" in result(featurizer).reason


def test_missing_declared_file_is_a_wrong_call():
    with pytest.raises(UsageError, match=r"gian\.txt, but there is no such file"):
        reading("1", ["files/gian.txt"])


def test_declared_file_may_lie_beside_the_code():
    code = """
        import featmill, pathlib
        @featmill.featurizer(depends=["gain.txt"])
        def f(a, r):
            return {"x": int(pathlib.Path(__file__).resolve().with_name("gain.txt").read_text())}
    """
    write("files/own.py", code)
    assert type(result(resolve("files/own.py:f", "audio"))) is np.ndarray


def test_file_read_while_loading_counts_by_the_value_that_it_gave():
    code = "import numpy as np\nG = np.loadtxt('files/gain.txt')\ndef f(a, r): return {'x': G}"
    write("own.py", code)
    before = resolve("own.py:f", "audio")
    write("files/gain.txt", "3")
    after = resolve("own.py:f", "audio")
    assert (values(before), values(after)) == ([2], [3])
    assert len({None, before.fingerprint(), after.fingerprint()}) == 3


def test_libraries_own_files_are_fine():
    assert type(result(reading("len(pathlib.Path(np.__file__).read_text())"))) is np.ndarray


def test_files_that_other_threads_open_meanwhile_are_not_the_functions():
    asked, answered = os.pipe(), os.pipe()

    def bystander():
        os.read(asked[0], 1)
        os.write(answered[1], Path("files/gain.txt").read_bytes())

    thread = threading.Thread(target=bystander)
    thread.start()
    block = result(reading(f"os.write({asked[1]}, b'?') + len(os.read({answered[0]}, 1))"))
    thread.join()
    for descriptor in (*asked, *answered):
        os.close(descriptor)
    assert type(block) is np.ndarray


@pytest.mark.parametrize("module", ["helper", "__main__"])
def test_own_class_in_a_declared_pickle_stops_the_caching(importable, monkeypatch, module):
    write("helper.py", "class Model:\n    def gain(self): return 2")
    model = cell("from helper import Model as f")
    model.__module__ = module
    monkeypatch.setattr(sys.modules["__main__"], "Model", model, raising=False)
    Path("m").write_bytes(pickle.dumps(model()))
    featurizer = reading("pickle.loads(pathlib.Path('m').read_bytes()).gain()", ["m"])
    assert "`Model`" in result(featurizer).reason
