"""What a function asks for with the decorator: a sample rate, batches, and models of the Hub."""

import functools
import sys
import types

import numpy as np
import pytest

import featmill
from featmill import FeatmillError, UsageError
from tests.making import encoded, put, report, sound
from tests.usercode.conftest import cell, column, write


def rows(function, **options):
    table = featmill.build("audio-mnist", featurizer=function, **options)
    return table.xy()[0].tolist()


def heard(audio, rate):
    return {"samples": len(audio), "rate": rate}


def test_decorator_gives_the_function_back():
    def f(audio, rate):
        return {}

    assert featmill.featurizer(f) is featmill.featurizer(depends="a.txt")(f) is f
    with pytest.raises(UsageError, match="depends="):
        featmill.featurizer("a.txt")


@pytest.mark.parametrize(
    "need", [{"batch": 0}, {"batch": True}, {"sample_rate": 16.5}, {"depends": 1}]
)
def test_wrong_keyword_is_named(need):
    with pytest.raises(UsageError, match=f"^{next(iter(need))}= takes"):
        featmill.featurizer(**need)


def test_each_function_gets_its_own_rate(recordings):
    class Model:
        @featmill.featurizer(sample_rate=4000)
        def __call__(self, audio, rate):
            return heard(audio, rate)

    low, high = (featmill.featurizer(sample_rate=rate)(heard) for rate in (8000, 16_000))
    wanted = {low: 8000, high: 16_000, heard: 48_000, functools.partial(low): 8000}
    wanted |= {Model(): 4000, Model().__call__: 4000, lambda audio, rate: low(audio, rate): 8000}
    for function, rate in wanted.items():
        assert rows(function) == [[rate / 10, rate]] * 10


def test_function_that_joins_two_rates_must_choose(recordings):
    low, high = (featmill.featurizer(sample_rate=rate)(heard) for rate in (8000, 16_000))
    with pytest.raises(UsageError, match="ask for 8000, 16000 Hz"):
        rows(lambda audio, rate: low(audio, rate) | high(audio, rate))


def test_class_can_be_marked_for_its_objects(recordings):
    @featmill.featurizer(batch=4, sample_rate=8000, depends=["gain.txt"])
    class Model:
        def __call__(self, audios, rate):
            return [{"x": rate * np.loadtxt("gain.txt")} for _ in audios]

    write("gain.txt", "2")
    assert rows(Model()) == [[16_000]] * 10
    assert report("audio-mnist", featurizer=Model())["computed"] == 0


def test_recording_is_resampled_once_and_not_for_the_other_featurizers():
    put("data/0_01_0.wav", encoded(signal := sound().astype("f4"), 16_000, "FLOAT"))
    samples = featmill.featurizer(sample_rate=16_000)(lambda audio, rate: {"at": audio})
    assert rows([samples, heard], split="none") == [[*signal.ravel().tolist(), 12_000, 48_000]]


def test_sample_rate_is_refused_for_images(images):
    with pytest.raises(UsageError, match="has sample_rate=, but these are images"):
        column(featmill.featurizer(sample_rate=8000)(lambda image: {"x": 1}))


def test_batches_are_full_and_give_a_row_each(recordings, here):
    sizes = []

    @featmill.featurizer(batch=4, sample_rate=48_000)
    def f(audios, rate):
        sizes.append(len(audios))
        return [{"x": audio[0], "rate": rate} for audio in audios]

    assert rows(f) == [[level, 48_000] for level in recordings]
    assert sizes == [4, 4, 2, 1, 1]
    assert report("audio-mnist", featurizer=f)["computed"] == 0


def test_batches_go_to_workers(images, worker):
    f = featmill.featurizer(batch=3)(lambda images: [{"x": image.max()} for image in images])
    assert column(f) == (list(range(1, 11)), 10)
    assert worker.batches == 2


def test_fault_in_a_batch_is_laid_to_its_file(images):
    @featmill.featurizer(batch=10)
    def f(images):
        if any(image.max() == 3 for image in images):
            raise featmill.BadFile("three")
        return [{"x": image.max() if image.max() != 7 else np.nan} for image in images]

    skipped = report("images", "im", featurizer=f, skip_bad=True)["skipped"]
    assert [list(each.values()) for each in skipped] == [
        ["a/2.pgm", "three"],
        ["b/6.pgm", "f gave NaN for 'x'"],
    ]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda images: {"x": 1}, "must return a list of 1 dict,"),
        (lambda images: [{"x": 1}], "must return a list of 5 dicts"),
        (lambda images: [{"x": 1 / (5 - len(images))}], "failed on the batch with this file"),
    ],
)
def test_batch_that_goes_wrong_as_a_whole_stops_the_build(images, function, words):
    with pytest.raises(FeatmillError, match=words):
        column(featmill.featurizer(batch=5)(function), skip_bad=True)


def test_rows_that_depend_on_their_batch_are_not_kept(images, capsys):
    f = featmill.featurizer(batch=5)(lambda images: [{"x": np.max(images)} for _ in images])
    assert [column(f), column(f)] == [([5] * 5 + [10] * 5, 10)] * 2
    assert "when the rest of its batch differs" in capsys.readouterr().err


@pytest.fixture
def hub(images, monkeypatch, tmp_path):
    """A Hub that answers with `latest`, or not at all, and a cache to `download` into."""
    client = pytest.importorskip("huggingface_hub")
    state = types.SimpleNamespace(latest=None)

    def model_info(name, revision, timeout):
        if not state.latest:
            raise OSError("no connection")
        return types.SimpleNamespace(sha=state.latest)

    def download(commit, model="org--model"):
        write(f"hub/models--{model}/refs/main", commit * 40)
        write(f"hub/models--{model}/snapshots/{commit * 40}/gain.txt", commit)

    monkeypatch.setattr(client, "model_info", model_info)
    monkeypatch.setattr(client.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    state.download = download
    return state


def loading(depends, memo=""):
    """Only one row has the model's number, so the spot check is no help."""
    code = f"""
        import featmill, functools, pathlib
        from huggingface_hub import hf_hub_download
        {memo}
        def gain():
            path = hf_hub_download("org/model", "gain.txt", local_files_only=True)
            return int(pathlib.Path(path).read_text())
        @featmill.featurizer(depends={depends})
        def f(image): return {{"x": gain() * (image.max() == 8)}}
    """
    return cell(code)


def test_model_is_followed_by_its_revision(hub):
    function = loading(["hf://org/model"])
    for commit, latest, computed in [("2", None, 10), ("2", "2" * 40, 0), ("3", None, 10)]:
        hub.download(commit)
        hub.latest = latest
        values, count = column(function)
        assert (sum(values), count) == (int(commit), computed)
    hub.latest = "4" * 40
    assert column(function)[1] == 10


def test_memo_of_an_older_revision_stops_the_build(hub):
    function = loading(["hf://org/model"], "@functools.cache")
    hub.download("2")
    column(function)
    hub.download("3")
    for attempt in (lambda: column(function), lambda: featmill.load("images")):
        with pytest.raises(FeatmillError, match="hf://org/model has changed"):
            attempt()


@pytest.mark.parametrize("depends", [[], ["hf://org/other"]])
def test_undeclared_model_is_named_as_it_must_be_declared(hub, depends, capsys):
    hub.download("2"), hub.download("2", "org--other")
    column(loading(depends))
    assert "uncached: it loads hf://org/model, which is not declared" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "words"),
    [("org/model", "Hub is hf://org/model"), ("hf://org/model", "not downloaded")],
)
def test_model_that_cannot_be_found_is_a_wrong_call(hub, name, words):
    with pytest.raises(UsageError, match=words):
        column(loading([name]))


def test_downloaded_model_is_followed_without_the_hubs_client(images, monkeypatch):
    for name in ("huggingface_hub", "huggingface_hub.constants"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setenv("HF_HUB_CACHE", "hub")
    function = featmill.featurizer(depends="hf://org/model@v1")(lambda image: {"x": 1})
    for commit, computed in [("a", 10), ("a", 0), ("b", 10)]:
        write("hub/models--org--model/refs/v1", commit * 40)
        assert column(function)[1] == computed
