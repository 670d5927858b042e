"""After any change, a build equals one with an empty cache, and computes only the change."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import featmill
from featmill.featurizers.mfcc import Mfcc
from featmill.pipeline import builder
from featmill.sources import reader, stamps
from tests.making import (
    ROOT,
    encoded,
    fresh_bytes,
    invoke,
    link,
    put,
    report,
    run,
    settle,
    sound,
    speakers_meta,
    spoken_digits,
)

FIRST, SECOND = "corpus/01/0_01_0.wav", "corpus/02/1_02_1.wav"


@pytest.fixture
def corpus():
    speakers_meta(folder := spoken_digits(), 5)
    put(folder / "03/7_03_0.wav", encoded(sound(100)))
    settle()
    assert report("audio-mnist", folder)["computed"] == 21
    return folder


def assert_computes(count, source="corpus", **options):
    built = builder.build("audio-mnist", source, options)
    (path,) = built.tables.values()
    assert built.report["computed"] == count
    assert path.read_bytes() == fresh_bytes("audio-mnist", source, **options)


def edit_keeping_size_and_mtime(path=FIRST, seed=200):
    status = os.stat(path)
    with open(path, "r+b") as file:
        file.write(encoded(sound(seed)))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def swap():
    for old, new in ((FIRST, "x"), (SECOND, FIRST), ("x", SECOND)):
        os.rename(old, new)


def retarget(seed):
    os.unlink("corpus/03/7_03_0.wav")
    link("corpus/03/7_03_0.wav", put(f"targets/{seed}.wav", encoded(sound(seed))).resolve())


def through_a_link(change):
    def linked():
        retarget(100)
        settle()
        assert_computes(0)
        change()

    return linked


def table_path():
    return next(Path("cache/tables").iterdir())


CHANGES = {
    "edit": (edit_keeping_size_and_mtime, 1),
    "add": (lambda: put("corpus/01/5_01_0.wav", encoded(sound(200))), 1),
    "rename": (lambda: os.rename(FIRST, "corpus/01/5_01_0.wav"), 0),
    "swap": (swap, 0),
    "delete": (lambda: os.unlink(FIRST), 0),
    "touch": (lambda: os.utime(FIRST), 0),
    "metadata": (lambda: speakers_meta("corpus", 4), 0),
    "retarget": (through_a_link(lambda: retarget(101)), 1),
    "edit a link's target": (
        through_a_link(lambda: edit_keeping_size_and_mtime("targets/100.wav")),
        1,
    ),
    "delete the table": (lambda: table_path().unlink(), 0),
    "edit the table": (
        lambda: put(table_path(), table_path().read_bytes().replace(b"male", b"mole")),
        0,
    ),
    "replace the table": (lambda: put(table_path(), fresh_bytes("gaussian")), 0),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("settled", [False, True])
def test_change_is_seen(corpus, change, settled):
    make, count = CHANGES[change]
    make()
    if settled:
        settle()
    assert_computes(count)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        *(
            ({key: value}, 21)
            for key, value in [
                ("filters", 41),
                ("fft_size", 4096),
                ("sample_rate", 8000),
                ("pool", "mean-std"),
                ("deltas", True),
            ]
        ),
        *(
            ({key: value}, 0)
            for key, value in [
                ("mfcc", 5),
                ("label", "gender"),
                ("seed", 1),
                ("fractions", "50,50"),
                ("scale", "minmax"),
                ("limit", 15),
            ]
        ),
    ],
)
def test_changed_option_is_seen(corpus, options, count):
    assert_computes(count, **options)


def test_edit_within_one_clock_tick_is_seen(monkeypatch):
    """On a file system whose clock has not ticked, an edit leaves the whole stamp as it was."""

    def frozen(status, changed):
        return stamps._FIELDS.pack(status.st_size, 1, 1, status.st_ino)

    monkeypatch.setattr(stamps, "pack", frozen)
    monkeypatch.setattr(stamps, "_TICK_NS", 10**12)
    report("audio-mnist", spoken_digits())
    edit_keeping_size_and_mtime()
    assert_computes(1)


@pytest.mark.parametrize("moment", ["before it is read", "after it is read"])
def test_edit_while_the_build_runs_is_seen(monkeypatch, moment):
    spoken_digits()
    settle()
    owner, name = (reader.FolderReader, "read") if "before" in moment else (Mfcc, "compute")
    original = getattr(owner, name)

    def editing(*arguments):
        monkeypatch.setattr(owner, name, original)
        edit_keeping_size_and_mtime(SECOND)
        settle()
        return original(*arguments)

    monkeypatch.setattr(owner, name, editing)
    report("audio-mnist", "corpus")
    assert_computes(int("after" in moment))


def test_replaced_zip_is_seen(corpus):
    for count in (0, 1):
        shutil.make_archive("packed", "zip", corpus)
        settle()
        assert_computes(count, "packed.zip")
        edit_keeping_size_and_mtime()


def test_moved_cache_still_answers(corpus):
    shutil.move("cache", "new pläce")
    assert_computes(0, cache_dir="new pläce")


def test_changed_code_or_library_recomputes_only_what_it_decides(corpus):
    shutil.copytree(ROOT / "featmill", "copy/featmill")

    def computed():
        command = [sys.executable, "-m", "featmill", "build", "audio-mnist", corpus, "--json"]
        return json.loads(subprocess.check_output(command, cwd="copy"))["computed"]

    def edit(module, old, new):
        path = Path(f"copy/featmill/{module}.py")
        code = path.read_bytes().decode()
        assert old in code
        put(path, code.replace(old, new))

    edit("datasets/audio_mnist", "len(names) > 10", "len(names) > 11")
    edit("splits/assignment", "def sample(", "UNUSED = 1\n\n\ndef sample(")
    edit("featurizers/pixels", "return item.pixels", "return item.pixels + 0")
    put("copy/pillow-99.dist-info/METADATA", "Version: 99")
    assert computed() == 0
    edit("featurizers/pooling_kernel", "# in log energy", "# a reworded comment")
    edit("featurizers/pooling", "How frames become one row;", "Reworded help.")
    edit("featurizers/mfcc", "Every coefficient is", "A reworded docstring: each one is")
    edit("formats/kinds", '"empty file"', '"a reworded error"')
    edit("formats/audio/wav", "the header promises {size:,}", "a reworded {sized(size)}")
    edit(
        "formats/audio/wav", "import BadFile", "import BadFile\nfrom featmill.messages import sized"
    )
    edit("errors", "`featmill validate` or --json", "reworded")
    assert computed() == 0
    edit("featurizers/pooling_kernel", "LOUDNESS_POWER = 0.25", "LOUDNESS_POWER = 0.3")
    assert computed() == 21
    put("copy/soxr-99.dist-info/METADATA", "Version: 99")
    assert computed() == 21


def test_unchanged_build_imports_no_heavy_library(corpus):
    done = run("build", "audio-mnist", corpus, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pyarrow", "numba", "joblib"}


def test_dry_run_says_what_and_why_and_writes_nothing(corpus):
    for seed, name in enumerate(["01/0_01_0", "01/0_01_1", "01/1_01_0", "01/9_01_0"]):
        put(corpus / f"{name}.wav", encoded(sound(300 + seed)))
    before = {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*")}
    assert "3 files changed, 1 new" in invoke("build", "audio-mnist", corpus, "--dry-run").stdout
    assert featmill.build("audio-mnist", corpus, filters=50, dry_run=True)["uncached"] == 18
    assert before == {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*")}
    assert_computes(4)


def test_small_shards_are_merged(corpus):
    for seed in range(30):
        put(corpus / f"01/9_01_{seed}.wav", encoded(sound(400 + seed)))
        assert report("audio-mnist", corpus)["computed"] == 1
        assert all(len(list(f.glob("*.shard"))) <= 9 for f in Path("cache/features").iterdir())
    assert_computes(0)
