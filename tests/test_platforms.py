"""What differs between systems: stamps, open files, pipes, shells and arithmetic."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import featmill
from featmill import atomic, messages
from featmill.pipeline import builder, extract
from featmill.sources import reader, stamps
from featmill.tablefile import reader as table_reader
from tests.making import (
    ROOT,
    built_bytes,
    encoded,
    fresh_bytes,
    invoke,
    posix_only,
    put,
    report,
    run,
    settle,
    sound,
    spoken_digits,
)

windows_only = pytest.mark.skipif(os.name != "nt", reason="only Windows holds open files")


@pytest.fixture
def reads(monkeypatch):
    """The paths that builds have read."""
    paths, original = [], reader.FolderReader.read

    def read(self, path, *limits):
        paths.append(path)
        return original(self, path, *limits)

    monkeypatch.setattr(reader.FolderReader, "read", read)
    return paths


def misreport(monkeypatch, field, factor):
    """Have every status come with one field multiplied."""

    def altered(status):
        own = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**own | {field: own[field] * factor})

    stat, pack = os.stat, stamps.pack
    monkeypatch.setattr(os, "stat", lambda *a, **k: altered(stat(*a, **k)))
    monkeypatch.setattr(stamps, "pack", lambda status, changed: pack(altered(status), changed))


def test_unchanged_build_reads_no_file(reads):
    spoken_digits()
    settle()
    report("audio-mnist", "corpus")
    assert len(reads) == 20
    assert report("audio-mnist", "corpus")["reused"] == 20
    assert report("audio-mnist", "corpus", seed=1)["reused"] == 20
    assert len(reads) == 20


@pytest.mark.parametrize("kind", ["exfat", "exFAT", "vfat", "fuseblk", "fuse.drive", "cifs"])
def test_files_are_hashed_where_ctime_follows_mtime(monkeypatch, tmp_path, kind):
    mounts = [(tmp_path.anchor, "ext4"), (spoken_digits(), kind), (tmp_path / "corpus/0", "ext4")]
    listed = [SimpleNamespace(mountpoint=str(place), fstype=name) for place, name in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    monkeypatch.setattr("featmill.windows.file_system", lambda path, descriptor: kind)
    monkeypatch.setattr(stamps, "_devices", {})
    pack = stamps.pack
    monkeypatch.setattr(stamps, "pack", lambda status, changed: pack(status, status.st_mtime_ns))
    settle()
    report("audio-mnist", "corpus")
    assert report("audio-mnist", "corpus")["computed"] == 0
    status = os.stat(path := "corpus/01/0_01_0.wav")
    os.utime(put(path, encoded(sound(99))), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert report("audio-mnist", "corpus")["computed"] == 1


@pytest.mark.parametrize(
    ("field", "factor"), [("st_ino", 0), ("st_ino", 2**64), ("st_mtime_ns", 9), ("st_mtime_ns", -9)]
)
def test_odd_inodes_and_dates_change_nothing(monkeypatch, reads, field, factor):
    expected = fresh_bytes("audio-mnist", spoken_digits())
    settle()
    misreport(monkeypatch, field, factor)
    for seed in (1, 0):  # the second replaces the first's copy, which is not the source
        reads.clear()
        assert built_bytes("audio-mnist", "corpus", seed=seed, output="t.parquet")
    assert Path("t.parquet").read_bytes() == expected
    assert not reads


def test_index_and_receipt_that_cannot_be_written_fail_no_build():
    for name in ("index", "receipts", "recent"):
        put(f"cache/{name}", "not a folder")
    spoken_digits()
    settle()
    assert built_bytes("audio-mnist", "corpus") == fresh_bytes("audio-mnist", "corpus")


@pytest.mark.parametrize("held_bytes", [0, table_reader.HELD_BYTES], ids=["large", "small"])
def test_open_table_does_not_block_a_rebuild_or_a_clearing(monkeypatch, held_bytes):
    monkeypatch.setattr(table_reader, "HELD_BYTES", held_bytes)
    old = featmill.build("audio-mnist", spoken_digits())
    put("corpus/01/9_01_0.wav", encoded(sound(99)))
    new = featmill.build("audio-mnist", "corpus")
    assert old.path == new.path
    assert invoke("cache", "clear", "--tables", "--yes").exit_code == 0
    assert (len(old.xy()[0]), len(new.xy()[0])) == (20, 21)


def test_file_that_is_held_for_a_moment_is_replaced():
    file = put("held", "old").open()
    threading.Timer(0.3, file.close).start()
    atomic.replace(Path("held"), b"new")
    assert Path("held").read_bytes() == b"new"


@windows_only
@pytest.mark.parametrize(
    ("command", "name"),
    [("build gaussian -o t.parquet", "t.parquet"), ("export gaussian out", "out/training.txt")],
)
def test_file_that_another_program_holds_is_named(command, name):
    invoke("build", "gaussian")
    invoke(*command.split())
    invoke("build", "gaussian", "--samples", "9")
    before = {path: path.read_bytes() for path in Path(name).parent.glob("*.*")}
    with open(name, "rb"):
        done = invoke(*command.split(), "--samples", "9")
    assert f"Cannot write {Path(name)}: another program has it open" in done.stderr
    assert before == {path: path.read_bytes() for path in Path(name).parent.glob("*.*")}


def test_path_comes_through_a_pipe_as_it_is():
    done = run("build", "gaussian", "-o", "žodžiai 数字.parquet")
    assert done.stdout == "žodžiai 数字.parquet\n"


def test_only_the_files_of_predict_are_globs():
    spoken_digits()
    put("9_01_0.wav", encoded(sound(99)))
    put("corpus/01/9_01_1.wav", encoded(sound(98)))
    built = json.loads(run("build", "audio", "corpus", "--exclude", "9_*", "--json").stdout)
    assert built["rows"] == 20
    done = run("predict", *built["tables"], "*.wav", "--k", "1")
    assert ("9_01_0.wav" in done.stdout) == (os.name == "nt")


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\data\a.csv", r"C:\data\a.csv"),
        ("{label}/* x", '"{label}/* x"'),
        ("it's $(calc)", "'it''s $(calc)'"),
    ],
)
def test_advice_is_quoted_for_windows_shells(monkeypatch, word, typed):
    monkeypatch.setattr(sys, "platform", "win32")
    assert messages.for_shell(word) == typed


def test_cache_from_other_arithmetic_is_not_reused(monkeypatch):
    spoken_digits()
    settle()
    report("audio-mnist", "corpus")
    monkeypatch.setattr(builder, "this_machine", lambda: "a like machine")
    assert report("audio-mnist", "corpus")["computed"] == 0
    monkeypatch.setattr(builder, "this_machine", lambda: "an unlike one")
    monkeypatch.setattr(extract, "arithmetic", lambda: "another")
    assert report("audio-mnist", "corpus")["computed"] == 20


def test_build_for_another_processor_gives_what_an_empty_cache_does(tmp_path):
    words = "build", "audio-mnist", spoken_digits()
    settle()
    run(*words)
    generic = {"NUMBA_CPU_NAME": "generic"}
    kept, fresh = (run(*words, *more, **generic) for more in ([], ["--cache-dir", "empty"]))
    assert "20 files computed" in kept.stderr
    assert Path(kept.stdout.strip()).read_bytes() == Path(fresh.stdout.strip()).read_bytes()


def test_workers_start_without_joblibs_multiprocessing():
    code = "import os, time\ndef pid(audio, rate):\n    time.sleep(0.05)\n    return {'n': 1.0}\n"
    words = (
        "build",
        "audio-mnist",
        spoken_digits(takes=6),
        "--featurizer",
        f"{put('own.py', code)}:pid",
    )
    assert "60 files computed" in run(*words, "--jobs", "2", JOBLIB_MULTIPROCESSING="0").stderr


@posix_only
def test_make_refuses_an_old_python_before_it_makes_anything(tmp_path):
    put("old/sitecustomize.py", "import sys; sys.version_info = (3, 9, 6)")
    command = ["make", "-C", ROOT, "demo", f"VENV={tmp_path}/venv", f"PYTHON={sys.executable}"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "old"), "MAKEFLAGS": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "needs Python 3.13 or later" in done.stderr
    assert not Path("venv").exists()
