"""Downloading, against a stand-in for the Hub on this machine."""

import json
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import featmill
from tests.featurizers.pretrained.models import saved
from tests.making import class_folders, run, settle

OLD, NEW = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    """It has `us/model`, whose commits are the server's folders, and `us/gated`."""

    def do_GET(self):
        *before, last = self.path.partition("?")[0].strip("/").split("/")
        self.server.asked.append(last)
        commit = next((word for word in (*before, last) if word in (OLD, NEW)), self.server.main)
        folder = self.server.folder / commit
        if "gated" in before and "resolve" in before:
            return self.answer(403, b"", {"X-Error-Code": "GatedRepo"})
        if not {"model", "gated"} & {*before, last}:
            return self.answer(401, b"", {"X-Error-Code": "RepoNotFound"})
        if before[0] == "api":
            files = [{"rfilename": path.name} for path in folder.iterdir()]
            return self.answer(
                200, json.dumps({"id": "us", "sha": commit, "siblings": files}).encode(), {}
            )
        data = (folder / last).read_bytes()
        return self.answer(200, data, {"X-Repo-Commit": commit, "ETag": sha1(data).hexdigest()})

    do_HEAD = do_GET

    def answer(self, status, data, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data if self.command == "GET" else b"")

    def log_message(self, *given):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    class_folders()
    for seed, commit in enumerate((OLD, NEW)):
        Path(saved(commit, seed=seed), "pytorch_model.bin").write_bytes(b"a pickle")
    settle()
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.main, server.asked = tmp_path, OLD, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_ETAG_TIMEOUT", raising=False)  # it is meant for the real Hub
        yield server
        server.shutdown()


def test_model_is_downloaded_once_and_a_table_keeps_its_revision(hub):
    build = "build", "audio", "in", "--embed", "us/model", "-o", "t.parquet"
    assert run(*build, "--dry-run").returncode == 0
    assert "model.safetensors" not in hub.asked
    done = run(*build)
    assert "Downloading us/model" in done.stderr
    assert "model.safetensors: 100%" in done.stderr
    assert "pytorch_model.bin" not in hub.asked
    assert featmill.load("t.parquet").recipe["revision"] == OLD

    hub.asked.clear()
    hub.main = NEW
    assert "0 files computed" in run(*build).stderr
    assert not hub.asked

    predict = "predict", "t.parquet", "in/a/0.wav", "--model", "nb", "--json"
    before = run(*predict).stdout
    assert run(*predict, HF_HUB_CACHE="another").stdout == before != ""
    assert [path.name for path in Path("another/models--us--model/snapshots").iterdir()] == [OLD]
    assert "10 files computed" in run(*build, "--revision", NEW).stderr


@pytest.mark.parametrize(
    ("name", "is_up", "cause"),
    [
        ("us/gated", True, "the model is gated. Accept its terms"),
        ("us/modle", True, "neither a folder nor a model that the Hugging Face Hub gives"),
        ("us/model", False, "it is not downloaded, and the Hugging Face Hub cannot be reached"),
    ],
)
def test_what_goes_wrong_is_one_line(hub, name, is_up, cause):
    if not is_up:
        hub.shutdown()
        hub.server_close()
    done = run("build", "audio", "in", "--embed", name)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"Error: --embed {name}: ")
    assert cause in line
