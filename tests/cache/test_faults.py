"""Real processes: killed, crowded, out of space and without permission."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import featmill
from scripts.stress import stress
from tests.making import (
    COMMAND,
    ROOT,
    built_bytes,
    encoded,
    fresh_bytes,
    link,
    posix_only,
    put,
    report,
    run,
    sound,
    spoken_digits,
)

SLOW = (
    "import time\ndef slow(audio, rate):\n    time.sleep(0.15)\n    return {'n': float(audio[0])}\n"
)


def without_privileges():
    """Root may write anywhere, unless the child drops that capability."""
    if os.geteuid() == 0:
        import ctypes

        for capability in (1, 2):  # CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH
            assert ctypes.CDLL(None).prctl(24, capability) == 0  # PR_CAPBSET_DROP


def read_only(folder):
    for path in (Path(folder), *Path(folder).rglob("*")):
        path.chmod(path.stat().st_mode & 0o555)


def test_kills_leave_no_wrong_table(tmp_path):
    stress(tmp_path, kills=6, files=1500)


@pytest.mark.parametrize("how", ["kill", pytest.param("Ctrl-C", marks=posix_only)])
def test_killed_build_is_resumed(how):
    words = [
        "build",
        "audio-mnist",
        spoken_digits(takes=6),
        "--featurizer",
        f"{put('own.py', SLOW)}:slow",
    ]
    process = subprocess.Popen(
        [*COMMAND, *words, "--jobs", "2"], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    # A file counts as reused once both the featurizer and the decoder have saved its blocks.
    while len({s.parent for s in Path("cache").rglob("*.shard")}) < 2 and process.poll() is None:
        time.sleep(0.02)
    if how == "kill":
        process.kill()  # its workers must end by themselves, or the pipe stays open
    else:
        os.killpg(process.pid, signal.SIGINT)
    said = process.communicate(timeout=60)[1]
    assert process.returncode == (130 if how == "Ctrl-C" else -9 if os.name == "posix" else 1)
    assert "Traceback" not in said
    assert 0 < json.loads(run(*words, "--dry-run", "--json").stdout)["reused"] < 60


def test_eight_builds_and_a_pruner_share_a_cache():
    corpus = spoken_digits(speakers=6, digits=10, takes=10)
    counts = [13, 13, 20, 20, 40, 40, 40, 5]
    prune = (
        "from featmill.cache import upkeep\nfrom featmill.cache.folder import cache_root\n"
        "cache = upkeep.Upkeep(cache_root())\n"
        "while True: cache.delete(cache.prunable(0, None))"
    )
    pruner = subprocess.Popen([sys.executable, "-c", prune], cwd=ROOT)
    try:
        builds = [
            subprocess.Popen(
                [*COMMAND, "build", "audio-mnist", corpus, "--mfcc", str(count)],
                stdout=subprocess.PIPE,
                text=True,
            )
            for count in counts
        ]
        assert run("cache", "prune", "--max-size", "0").returncode == 0
        paths = [build.communicate(timeout=200)[0].strip() for build in builds]
        assert pruner.poll() is None
    finally:
        pruner.kill()
        pruner.wait()
    assert [build.returncode for build in builds] == [0] * 8
    for count, path in zip(counts, paths, strict=True):
        assert Path(path).read_bytes() == fresh_bytes("audio-mnist", corpus, mfcc=count)


@posix_only
def test_full_disk_is_a_message_and_earlier_tables_stay():
    import resource

    table = featmill.build("audio-mnist", corpus := spoken_digits())
    before = table.path.read_bytes()
    put(corpus / "01/9_01_0.wav", encoded(sound(99)))
    done = run(
        "build",
        "audio-mnist",
        corpus,
        before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
        PYTHONDONTWRITEBYTECODE="1",
    )
    assert done.returncode == 1
    assert f"Cannot write {table.path}" in done.stderr
    assert list(table.path.parent.iterdir()) == [table.path]
    assert table.path.read_bytes() == before


@posix_only
def test_unwritable_cache_is_a_message():
    Path("cache").mkdir()
    read_only("cache")
    done = run("build", "audio-mnist", spoken_digits(), before=without_privileges)
    assert done.returncode == 1
    assert "permission denied" in done.stderr


@posix_only
def test_read_only_data_and_install_work(tmp_path):
    shutil.copytree(
        ROOT / "featmill", "site/featmill", ignore=shutil.ignore_patterns("__pycache__")
    )
    corpus = spoken_digits()
    read_only("site")
    read_only(corpus)
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    for compiles in (True, False):
        shutil.rmtree("cache", ignore_errors=True)
        done = subprocess.run(
            [sys.executable, "-m", "featmill", "build", "audio-mnist", corpus],
            cwd="site",
            env=environment,
            preexec_fn=without_privileges,
            capture_output=True,
            text=True,
        )
        assert Path(done.stdout.strip()).read_bytes() == fresh_bytes("audio-mnist", corpus)
        assert ("Compiling" in done.stderr) == compiles


def test_long_and_odd_paths_work():
    expected = built_bytes("audio-mnist", spoken_digits())
    deep = Path(*["é" * 100 + " x"] * 6)
    shutil.move("corpus", deep / "corpus")
    assert built_bytes("audio-mnist", deep / "corpus", cache_dir=deep / "cache") == expected


def test_link_to_a_folder_above_is_not_followed():
    link(spoken_digits() / "01" / "loop", "..")
    assert report("audio-mnist", "corpus")["rows"] == 20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_name_that_is_not_utf_8_is_a_row():
    put(spoken_digits() / os.fsdecode(b"01/0_\xff_0.wav"), encoded(sound(99)))
    assert report("audio-mnist", "corpus")["rows"] == 21


def test_progress_bar_shows_only_on_a_terminal():
    pty, termios = map(pytest.importorskip, ("pty", "termios"))
    words = ["build", "audio-mnist", spoken_digits()]
    terminal, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 100))
    subprocess.run([*COMMAND, *words, "--cache-dir", "other"], stderr=slave, check=True)
    os.close(slave)
    shown = b""
    with suppress(OSError):
        while more := os.read(terminal, 4096):
            shown += more
    assert b"0/20" in shown
    assert "0/20" not in run(*words).stderr
