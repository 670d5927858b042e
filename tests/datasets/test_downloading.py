import gzip
import hashlib
import io
import json
import os
import struct
import threading
import wave
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import featmill
from featmill.atomic import PARTIAL
from featmill.cli.commands import featmill as command
from featmill.datasets import downloading as fetch
from tests.making import invoke, put

PIMA = "pima-indians-diabetes.csv"
ROWS = "".join(f"{n % 9},{n},70,30,0,33.6,0.6,50,{n % 2}\n" for n in range(768)).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/mirror/")
        self.server.asked.append(name)
        if name not in self.server.files:
            self.send_error(404)
            return
        body = self.server.files[name]
        self.send_response(200)
        if self.server.states_length:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if name in self.server.cut else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.cut, server.states_length = {}, [], set(), True
        server.mirror = f"http://127.0.0.1:{server.server_port}/mirror"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mnist(server, monkeypatch):
    """Small IDX files on the server, with their hashes as the known ones."""
    random = np.random.default_rng(0)
    for part in ("train", "t10k"):
        images = struct.pack(">4i", 2051, 20, 28, 28) + random.bytes(20 * 784)
        server.files[f"{part}-images-idx3-ubyte.gz"] = gzip.compress(images)
        labels = struct.pack(">2i", 2049, 20) + bytes([0, 1] * 10)
        server.files[f"{part}-labels-idx1-ubyte.gz"] = gzip.compress(labels)
    known = [
        replace(each, hash="md5:" + hashlib.md5(server.files[each.name]).hexdigest())
        for each in fetch.DOWNLOADS["mat-digits"]
    ]
    monkeypatch.setitem(fetch.DOWNLOADS, "mat-digits", known)
    return [each.name for each in known]


def run(server, dataset, *options):
    return CliRunner().invoke(command, ["fetch", dataset, "--mirror", server.mirror, *options])


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def recording(seed):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 48000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(seed).bytes(9600))
    return buffer.getvalue()


def audio_mnist():
    names = [f"AudioMNIST-master/data/0{s}/{d}_0{s}_0.wav" for s in range(1, 6) for d in (0, 1)]
    return zipped({name: recording(seed) for seed, name in enumerate(names)})


def assert_failed(result, words):
    assert (result.exit_code, result.stdout) == (1, "")
    assert words in result.stderr
    assert not Path("data").exists()


def test_recordings_are_unpacked_where_build_finds_them(server):
    server.files["master.zip"] = audio_mnist()
    assert run(server, "audio-mnist").stdout == f"{Path('data/audio-mnist')}\n"
    assert os.listdir("data") == ["audio-mnist"]
    assert os.listdir("data/audio-mnist") == ["AudioMNIST-master"]
    table = featmill.build("audio-mnist", featurizer=lambda audio, rate: {"n": len(audio)})
    assert table.xy()[0].tolist() == [[4800]] * 10


def test_digits_are_kept_compressed_where_build_finds_them(server, mnist):
    assert json.loads(run(server, "mat-digits", "--json").stdout)["downloaded"] == mnist
    assert {path.name: path.read_bytes() for path in Path("data/mat-digits").iterdir()} == (
        server.files
    )
    assert len(featmill.build("mat-digits").xy()[1]) == 40


def test_data_folder_comes_from_the_environment(server, monkeypatch, tmp_path):
    monkeypatch.setenv("FEATMILL_DATA", str(tmp_path / "mes données" / "ml"))
    server.files[PIMA] = ROWS
    assert run(server, "pima").exit_code == 0
    fetched = tmp_path / "mes données" / "ml" / "pima" / PIMA
    Path("plain").touch()
    assert fetched.stat().st_mode == Path("plain").stat().st_mode
    assert featmill.build("pima").xy()[0].shape == (768, 8)


@pytest.mark.parametrize("dataset", ["audio-mnist", "mat-digits", "pima"])
def test_second_fetch_downloads_nothing(server, mnist, dataset):
    server.files |= {"master.zip": audio_mnist(), PIMA: ROWS}
    first = json.loads(run(server, dataset, "--json").stdout)
    server.asked.clear()
    second = json.loads(run(server, dataset, "--json").stdout)
    assert (server.asked, second["downloaded"], second["kept"]) == ([], [], first["downloaded"])


def test_only_a_deleted_file_is_fetched_again(server, mnist):
    run(server, "mat-digits")
    Path("data/mat-digits", mnist[1]).unlink()
    server.asked.clear()
    assert run(server, "mat-digits").exit_code == 0
    assert server.asked == [mnist[1]]
    assert sorted(os.listdir("data/mat-digits")) == sorted(mnist)


def test_cut_connection_leaves_nothing_and_the_next_fetch_works(server, mnist):
    server.cut = {mnist[2]}
    assert_failed(run(server, "mat-digits"), "the connection was cut")
    server.cut = set()
    assert run(server, "mat-digits").exit_code == 0


@pytest.mark.parametrize(("dataset", "words"), [("pima", "768 rows"), ("audio-mnist", "not a zip")])
def test_cut_is_noticed_without_a_stated_length_or_a_hash(server, dataset, words):
    server.files = {"master.zip": audio_mnist(), PIMA: ROWS}
    server.cut, server.states_length = set(server.files), False
    assert_failed(run(server, dataset), words)


def test_wrong_hash_is_refused(server, mnist):
    server.files[mnist[3]] = gzip.compress(b"other")
    assert_failed(run(server, "mat-digits"), "does not have the known hash")


def test_missing_file_names_its_address(server):
    assert_failed(run(server, "pima"), f"{server.mirror}/{PIMA}: the server answered 404")


def test_stopped_server_is_a_message(server):
    server.shutdown()
    server.server_close()
    assert_failed(run(server, "pima"), "cannot be reached")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"<html>Sign in to the network</html>", "not a zip"),
        (zipped({"README.md": "Moved."}), "no recordings"),
        (zipped({"a/0_01_0.wav": "x", "../../../out.wav": "x"}), "outside its folder"),
        (zipped({"0_01_0.wav": "the content"}).replace(b"content", b"CONTENT"), "damaged"),
    ],
    ids=["page", "no recordings", "climbing", "flipped"],
)
def test_unusable_zip_is_refused(server, answer, words):
    server.files["master.zip"] = answer
    assert_failed(run(server, "audio-mnist"), words)
    assert not Path("out.wav").exists()


def test_zip_that_expands_too_far_is_refused(server, monkeypatch):
    monkeypatch.setattr(fetch, "_UNPACKED_BYTES", 50_000)
    server.files["master.zip"] = audio_mnist()
    assert_failed(run(server, "audio-mnist"), "too large")


@pytest.mark.parametrize(
    ("dataset", "own"),
    [
        ("pima", f"pima/{PIMA}"),
        ("pima", "pima/training.txt"),
        ("pima", "pima"),
        ("mat-digits", "mat-digits/t10k-labels-idx1-ubyte.gz"),
        ("audio-mnist", "audio-mnist/01/0_01_0.wav"),
    ],
)
def test_users_own_data_is_left_alone(server, mnist, dataset, own):
    server.files |= {"master.zip": audio_mnist(), PIMA: ROWS}
    Path("data", own).parent.mkdir(parents=True)
    Path("data", own).write_text("mine")
    result = run(server, dataset)
    assert (result.exit_code, server.asked) == (1, [])
    assert "Move it away" in result.stderr
    assert [path.read_text() for path in Path("data").rglob("*") if path.is_file()] == ["mine"]


def test_force_replaces_a_changed_download_and_keeps_it_if_the_new_one_fails(server):
    Path("data/pima").mkdir(parents=True)
    Path("data/pima/notes.md").write_text("mine")
    Path("data/pima", PIMA).write_text("edited")
    assert run(server, "pima", "--force").exit_code == 1
    assert Path("data/pima", PIMA).read_text() == "edited"
    server.files[PIMA] = ROWS
    assert run(server, "pima", "--force").exit_code == 0
    assert Path("data/pima", PIMA).read_bytes() == ROWS
    assert sorted(os.listdir("data/pima")) == ["notes.md", PIMA]


def test_unrelated_files_stay_beside_the_download(server):
    server.files[PIMA] = ROWS
    Path("data/pima").mkdir(parents=True)
    Path("data/pima/notes.md").write_text("mine")
    assert run(server, "pima").exit_code == 0
    assert sorted(os.listdir("data/pima")) == ["notes.md", PIMA]


def test_what_a_killed_fetch_left_is_removed_but_not_a_running_ones(server):
    server.files[PIMA] = ROWS
    killed, running = Path(f"data/.1{PARTIAL}"), Path(f"data/.2{PARTIAL}")
    for staging in (killed, running):
        staging.mkdir(parents=True)
        (staging / "part").touch()
        os.utime(staging, (0, 0))
    os.utime(killed / "part", (0, 0))
    run(server, "pima")
    assert (killed.exists(), running.exists()) == (False, True)


def test_unwritable_place_is_a_message(server):
    Path("data").touch()
    result = run(server, "pima")
    assert result.exit_code == 1
    assert "Cannot write" in result.stderr


def test_other_datasets_say_where_to_get_them(server):
    result = run(server, "spotify")
    assert result.exit_code == 2
    assert fetch.datasets.dataset_named("spotify").origin.obtain in result.stderr


def test_unknown_dataset_and_malformed_mirror_are_wrong_calls(server):
    assert run(server, "pimento").exit_code == 2
    server.mirror = "a/folder"
    assert run(server, "pima").exit_code == 2


def test_demo_is_unpacked_once_and_edits_stay_without_force():
    folder = featmill.fetch("demo")
    assert len(featmill.build("audio-mnist", folder)) == 200
    edited = put(min(folder.rglob("*.wav")), "mine")
    assert "Already there" in invoke("fetch", "demo").stderr
    assert edited.read_bytes() == b"mine"
    featmill.fetch("demo", force=True)
    assert edited.read_bytes().startswith(b"RIFF")
