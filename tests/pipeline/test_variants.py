"""Lists of options give a table each, and tables go by their options."""

import json
import shutil

import pytest

import featmill
from featmill import UsageError
from tests.making import encoded, fresh_bytes, invoke, put, report, sound, spoken_digits


def test_each_combination_is_the_table_that_it_is_alone():
    corpus = spoken_digits()
    lists = {"scale": ["none", "standard"], "pool": ["mean", "segments"], "mfcc": [13, 40]}
    assert report("audio-mnist", corpus, **lists)["computed"] == 20
    tables = featmill.build("audio-mnist", corpus, **lists)
    assert list(tables)[:2] == [(13, "mean", "none"), (13, "mean", "standard")]
    assert len({table.path for table in tables.values()}) == 8
    for (mfcc, pool, scale), table in tables.items():
        alone = fresh_bytes("audio-mnist", corpus, mfcc=mfcc, pool=pool, scale=scale)
        assert table.path.read_bytes() == alone


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ({"mfcc": [13], "pool": "segments"}, [13]),
        ({"pool": "mean,segments"}, ["mean", "segments"]),
        ({"mfcc": range(3, 5), "pool": ["mean"]}, [(3, "mean"), (4, "mean")]),
    ],
)
def test_keys_are_the_values_that_came_as_lists(options, keys):
    assert list(featmill.build("audio-mnist", spoken_digits(), **options)) == keys
    assert list(featmill.load("audio-mnist", **options)) == keys


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "mfcc40"),
        (
            {"split": "speaker", "label": "digit", "fractions": "60,20,20", "fft_size": 2048},
            "mfcc40",
        ),
        ({"mfcc": 13, "pool": "segments", "scale": "standard"}, "mfcc13-segments-standard"),
        ({"sample_rate": 8000, "deltas": True}, "mfcc40-sample_rate8000-deltas"),
        ({"librosa": "zcr,rms", "split": "random"}, "librosa_zcr,rms-split_random"),
        ({"where": "take<=0", "seed": 3}, "mfcc40-where_take_le_0-seed3"),
    ],
)
def test_copy_is_named_by_the_options_that_are_not_defaults(options, name):
    table = featmill.build("audio-mnist", spoken_digits(), output="out/", **options)
    assert table.path.name == f"audio-mnist-{name}.parquet"


def test_digest_is_only_for_what_cannot_be_spelt_and_not_of_the_place(monkeypatch):
    def names():
        own = featmill.build("audio-mnist", "corpus", featurizer="own.py:peak", output="out/")
        patterns = ("{label}_{speaker}_*", "{label}_*_{speaker}.wav")
        others = [
            featmill.build("audio", "corpus", pattern=p, split="none", output="out/")
            for p in patterns
        ]
        return [table.path.name for table in (own, *others)]

    spoken_digits("here/corpus")
    put("here/own.py", "def peak(audio, rate):\n    return {'peak': audio.max()}\n")
    shutil.copytree("here", "there/deeper")
    monkeypatch.chdir("here")
    first = names()
    monkeypatch.chdir("../there/deeper")
    assert names() == first
    assert len(set(first)) == 3
    spelt = "audio-mfcc40-sample_rate48000-split_none"
    assert [name[:-15] for name in first] == ["audio-mnist-peak", spelt, spelt]


def test_results_name_tables_by_the_options_that_differ():
    options = {"mfcc": [13, 40], "pool": ["mean", "segments"], "split": "random"}
    tables = featmill.build("audio-mnist", spoken_digits(), **options)
    names = ["mfcc13-mean", "mfcc13-segments", "mfcc40-mean", "mfcc40-segments"]
    result = featmill.knn(tables, k=1, metric="euclidean")
    assert result.grid["table"].tolist() == names
    legend = result.figures["k_accuracy"].legends[0].get_texts()[:-1]
    assert [text.get_text() for text in legend] == [f"{name}, euclidean" for name in names]
    assert {f"confusion_{name}.png" for name in names} <= result.files.keys()
    assert featmill.knn(tables[13, "mean"], k=1).best["table"] == "audio-mnist-mfcc13-split_random"
    lone = featmill.build("audio-mnist", "corpus", split="random", deltas=True)
    compared = featmill.knn([tables[40, "mean"], lone], k=1)
    assert [each["name"] for each in compared.to_dict()["tables"]] == ["no_deltas", "deltas"]


@pytest.mark.parametrize(
    "words", ["knn", "nb", "kmeans", "pca", "describe", "predict new.wav", "export out"]
)
def test_name_takes_build_options_and_mentions_the_other_tables(words):
    put("new.wav", encoded(sound(99)))
    tables = featmill.build("audio-mnist", spoken_digits(), mfcc=[13, 40])
    command, *more = words.split()
    done = invoke(command, "audio-mnist", *more, "--mfcc", 13)
    assert done.exit_code == 0
    assert str(tables[13].path) in done.stderr
    assert "This is mfcc13. 1 other table of that name was built here: mfcc40." in done.stderr
    assert invoke(command, tables[13].path, *more, "--mfcc", 13).exit_code == 2


def test_knn_compares_a_list_which_other_commands_refuse():
    featmill.build("audio-mnist", spoken_digits())
    printed = json.loads(invoke("knn", "audio-mnist", "--mfcc", "5,7", "--json").stdout)
    assert [each["name"] for each in printed["tables"]] == ["mfcc5", "mfcc7"]
    with pytest.raises(UsageError, match="name 2 tables"):
        featmill.nb("audio-mnist", mfcc=[5, 7])
