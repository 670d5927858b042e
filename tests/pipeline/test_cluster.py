"""A real `dask scheduler` and two `dask worker` processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.making import COMMAND, ROOT, encoded, fresh_bytes, put, run, sound, spoken_digits

distributed = pytest.importorskip("distributed")
OWN = "import time\ndef peak(audio, rate):\n    time.sleep(0.02)\n    return {'a': audio[0]}\n"


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start(
            "scheduler",
            "--port",
            "0",
            "--scheduler-file",
            file,
            "--dashboard-address",
            "127.0.0.1:0",
        )
        with distributed.Client(scheduler_file=str(file), timeout=90) as client:
            self.address = client.scheduler.address

    def add_workers(self, count, cwd=None):
        with distributed.Client(self.address) as client:
            wanted = len(client.nthreads()) + count
            for _ in range(count):
                self._start("worker", self.address, "--nthreads", "1", "--no-nanny", cwd=cwd)
            client.wait_for_workers(wanted, timeout=90)

    def _start(self, role, *words, cwd=None):
        command = [
            sys.executable,
            "-m",
            "dask",
            role,
            *words,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        environment = os.environ | {
            "PYTHONPATH": str(ROOT),
            "FEATMILL_CACHE": str(self.folder / "unused"),
        }
        self.processes.append(
            subprocess.Popen(
                command, cwd=cwd or self.folder, env=environment, stderr=subprocess.DEVNULL
            )
        )


@pytest.fixture
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


def test_cluster_gives_the_local_bytes_even_if_a_worker_is_killed(cluster):
    cluster.add_workers(2)
    corpus = spoken_digits(speakers=6, digits=10, takes=5)
    words = [
        "build",
        "audio-mnist",
        corpus,
        "--mfcc",
        "13",
        "--scheduler",
        cluster.address,
        "--json",
    ]
    for computed in (300, 1):
        printed = json.loads(run(*words).stdout)
        assert printed["computed"] == computed
        assert Path(printed["tables"][0]).read_bytes() == fresh_bytes(
            "audio-mnist", corpus, mfcc=13
        )
        put(corpus / "01/0_01_0.wav", encoded(sound(999)))

    own, shards = f"{put('own.py', OWN)}:peak", set(Path("cache").rglob("*.shard"))
    build = subprocess.Popen([*COMMAND, *words, "--featurizer", own], stdout=subprocess.PIPE)
    while set(Path("cache").rglob("*.shard")) == shards and build.poll() is None:
        time.sleep(0.02)
    assert build.poll() is None
    cluster.processes[-1].kill()
    (path,) = json.loads(build.communicate(timeout=120)[0])["tables"]
    assert Path(path).read_bytes() == fresh_bytes("audio-mnist", corpus, mfcc=13, featurizer=own)
    assert not (cluster.folder / "unused").exists()


def test_unfit_cluster_is_a_clear_error(cluster):
    def said(source):
        done = run("build", "audio-mnist", source, "--scheduler", cluster.address)
        assert done.returncode == 1
        return done.stderr

    corpus = spoken_digits()
    assert "has no workers" in said(corpus)
    cluster.add_workers(1)
    if sys.platform == "linux":  # a path that each process resolves to its own working folder
        assert "cannot see the data" in said("/proc/self/cwd/corpus")
        spoken_digits(cluster.folder / "corpus", samples=999)
        assert "missing or differs" in said("/proc/self/cwd/corpus")
    put("other/soxr-99.dist-info/METADATA", "Version: 99")
    cluster.add_workers(1, cwd="other")
    assert "another version of soxr: 99" in said(corpus)


def test_unreachable_scheduler_is_a_clear_error():
    with socket.socket() as held:  # bound and not listening, so that nobody else has the port
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        done = run("build", "audio-mnist", spoken_digits(), "--scheduler", address)
    assert done.returncode == 1
    assert f"Cannot reach a Dask scheduler at {address}" in done.stderr
