"""A name or a path stands for the table that was built, and for no other."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import featmill
from featmill import FeatmillError
from featmill.datasets.audio import Audio
from featmill.formats.audio.decoder import AudioDecoder
from tests.making import invoke, report, settle, spoken_digits


class UpTo(Audio):
    def __init__(self, highest):
        self.highest = highest

    def fields(self, path):
        return {"label": int(path[3])} if int(path[3]) <= self.highest else None


def scaled(audio, rate, gain):
    return {"peak": audio.max() * gain}


def closure(gain):
    return lambda audio, rate: {"peak": audio.max() * gain}


def test_name_opens_the_table_of_a_dataset_object():
    built = featmill.build(Audio(pattern="{label}_{speaker}_{take}.wav"), spoken_digits())
    assert featmill.load("audio").path == built.path
    assert set(featmill.load("audio").xy()[1]) == {0, 1}


def test_name_opens_the_table_of_a_subclass_that_keeps_the_name():
    built = featmill.build(UpTo(1), spoken_digits(digits=3))
    assert featmill.load("audio").path == built.path


@pytest.mark.parametrize(
    "build",
    [
        lambda value, corpus: featmill.build(UpTo(value), corpus),
        lambda value, corpus: featmill.build("audio", corpus, featurizer=closure(value)),
        lambda value, corpus: featmill.build(
            "audio", corpus, featurizer=partial(scaled, gain=value)
        ),
    ],
    ids=["dataset", "closure", "partial"],
)
def test_sweep_does_not_overwrite_itself(build):
    corpus = spoken_digits(digits=3)
    first, second, again = (build(value, corpus) for value in (1, 2, 1))
    assert first.path == again.path != second.path
    assert np.array_equal(featmill.load(second.path).xy()[0], second.xy()[0])


def test_verify_in_another_folder_leaves_its_names_alone(monkeypatch, tmp_path):
    for folder, samples in (("mine", 5), ("other", 7)):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        table = featmill.build("gaussian", samples=samples)
    table.path.write_bytes(table.path.read_bytes()[:-5])
    monkeypatch.chdir("../mine")
    assert "rebuilt" in invoke("cache", "verify").stdout
    assert len(featmill.load("gaussian")) == 5
    assert len(featmill.load(table.path)) == 7


def test_decoder_of_a_users_own_is_never_cached(capsys):
    rates = [8000]

    @dataclass(frozen=True)
    class Resampling(AudioDecoder):
        def __call__(self, content, hint):
            return AudioDecoder(rates[-1])(content, hint)

    class Mine(Audio):
        def decoder(self):
            return Resampling()

    corpus = spoken_digits()
    settle()
    first = featmill.build(Mine(), corpus)
    assert "Resampling runs uncached" in capsys.readouterr().err
    rates.append(16_000)
    assert report(Mine(), corpus)["computed"] == 20
    assert not np.allclose(featmill.build(Mine(), corpus).xy()[0], first.xy()[0])
    assert not list(Path("cache").rglob("*.shard"))
    with pytest.raises(FeatmillError, match="a decoder of your own"):
        first.featurize(corpus / "01/0_01_0.wav")
