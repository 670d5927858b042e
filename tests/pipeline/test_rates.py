"""The default sample rate of `audio`."""

from collections import Counter

import numpy as np
import pytest

import featmill
from featmill.datasets.audio import Audio
from featmill.sources.reader import FolderReader
from tests.making import built_bytes, encoded, invoke, put, settle, sound, spoken_digits


def at_rates(rates, folder="in/a"):
    for number, rate in enumerate(rates):
        put(f"{folder}/{number}.wav", encoded(sound(number + rate, 400), rate))


def rate_of(source="in", dataset="audio", **options):
    return featmill.build(dataset, source, split="none", **options).recipe["sample_rate"]


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([8000, 8000, 44_100], 8000),
        ([8000, 16_000], 16_000),
        ([384_000], 384_000),
        ([8000] * 151 + [16_000] * 150, 8000),
        ([8000] * 150 + [16_000] * 150, 16_000),
    ],
    ids=range(5),
)
def test_it_is_the_commonest_and_of_equals_the_higher(rates, expected):
    at_rates(rates)
    assert rate_of() == expected


def test_table_is_the_one_of_that_rate():
    at_rates([16_000] * 3)
    default = featmill.build("audio", "in", split="none", cache_dir="other")
    assert default.recipe["fft_size"] == 512
    assert default.path.read_bytes() == built_bytes("audio", "in", split="none", sample_rate=16_000)


def test_it_is_of_the_whole_source_and_not_of_the_subset():
    at_rates([8000] * 3)
    at_rates([16_000] * 2, "in/b")
    assert rate_of(where="label=b") == 8000


def test_subclass_has_it_and_audio_mnist_has_not():
    class Mine(Audio):
        name = "mine"

    at_rates([8000] * 3)
    assert rate_of(dataset=Mine()) == 8000
    assert rate_of(dataset=type("Fixed", (Mine,), {"sample_rate": 11_025})()) == 11_025
    put(spoken_digits(speakers=0) / "0_01_0.wav", encoded(sound(), 8000))
    assert rate_of("corpus", "audio-mnist") == 48_000


def test_build_says_it_what_was_resampled_and_when_it_has_changed():
    at_rates([8000, 8000, 8000, 44_100, 44_100])
    said = invoke("build", "audio", "in").stderr
    assert "Sample rate: 8,000 Hz" in said
    assert "Resampled 2 files from 44,100 Hz to 8,000, which drops what lies above 4,000 Hz" in said
    assert "has changed" not in said + invoke("build", "audio", "in").stderr
    at_rates([44_100] * 2, "in/b")
    assert "changed from 8,000 to 44,100 Hz" in invoke("knn", "audio").stderr
    assert featmill.load("audio").recipe["sample_rate"] == 44_100


def test_rebuild_reads_only_the_file_that_changed(monkeypatch):
    at_rates([8000, 16_000] * 60)
    settle()
    rate_of()
    put("in/a/1.wav", encoded(sound(), 16_000))
    reads, read = Counter(), FolderReader.read
    monkeypatch.setattr(
        FolderReader, "read", lambda self, path, *a: reads.update([path]) or read(self, path, *a)
    )
    assert rate_of() == 16_000
    assert list(reads) == ["a/1.wav"]


def test_ultrasound_is_kept():
    for number, hertz in enumerate((60_000, 90_000)):
        put(
            f"in/{number}.wav",
            encoded(np.sin(np.arange(9999) * hertz / 384e3 * 2 * np.pi) / 2, 384_000),
        )
    low, high = featmill.build("audio", "in", logmel=64, split="none").xy()[0].argmax(axis=1)
    assert 40 < low < high
