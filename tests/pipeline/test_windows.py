"""--window, --hop and --duration."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import featmill
from featmill import FeatmillError, UsageError
from featmill.formats.audio import signals
from featmill.formats.audio.cutting import CutRecording
from featmill.formats.audio.sndfile import SndfileAudio
from tests.making import (
    built_bytes,
    class_folders,
    encoded,
    fresh_bytes,
    invoke,
    peak_megabytes,
    put,
    report,
    settle,
    sound,
)

RATE = 8000


def ends(audio, rate):
    return {"first": audio[0], "last": audio[-1], "length": len(audio)}


@pytest.mark.parametrize(
    "options",
    [
        {"mfcc": 13, "pool": "segments", "deltas": True},
        {"logmel": 20, "sample_rate": 11_025},
        {"librosa": "rms,centroid", "featurizer": ends},
        {"logmel": 8, "pool": "none"},
    ],
    ids=range(4),
)
@pytest.mark.parametrize("channels", [1, 2])
def test_windows_row_equals_that_of_the_same_samples_as_a_file(options, channels):
    signal = sound(0, 21_000, channels)
    put("long/a.wav", encoded(signal, RATE))
    for number in range(4):
        put(f"cut/{number}.wav", encoded(signal[4000 * number :][:RATE], RATE))
    windows = featmill.build("audio", "long", window=1, hop=0.5, split="none", **options)
    assert np.array_equal(
        windows.xy()[0], featmill.build("audio", "cut", split="none", **options).xy()[0]
    )
    assert windows.to_pandas()[["id", "file", "start", "end"]].to_numpy().tolist() == [
        [f"a.wav:{n}", "a.wav", n / 2, n / 2 + 1] for n in range(4)
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    length=st.integers(1, 400),
    window=st.none() | st.integers(1, 90),
    hop=st.integers(1, 120),
    spans=st.lists(st.tuples(st.integers(0, 399), st.integers(1, 200)), max_size=4),
    block=st.integers(7, 500),
)
def test_parts_are_the_slices_whatever_the_blocks(monkeypatch, length, window, hop, spans, block):
    monkeypatch.setattr(signals, "BLOCK", block)
    spans = sorted((start, min(start + size, length)) for start, size in spans if start < length)
    samples, expected = np.arange(length, dtype=np.int16), []
    for start, end in spans or [(0, length)]:
        whole = [(at, at + window) for at in range(start, end - window + 1, hop)] if window else []
        expected += whole or [(start, end)]
    in_seconds = window and window / 1000, window and hop / 1000
    cut = CutRecording(
        encoded(samples, 1000), None, np.divide(spans, 1000).tolist(), *in_seconds, None
    )
    found = [np.concatenate(list(part.blocks())).tolist() for part in cut.parts()]
    assert found == [samples[start:end].tolist() for start, end in sorted(expected)]
    assert [each[:2] for each in cut.cuts()] == sorted(expected)


@pytest.mark.parametrize(
    ("options", "lengths"),
    [
        ({"window": 1}, [3000, 8000, 8000]),
        ({"duration": 1}, [8000, 8000]),
        ({"duration": 1, "sample_rate": 11_025}, [11_025, 11_025]),
        ({"window": 1, "duration": 1}, [8000] * 3),
        ({"window": 1, "duration": 3}, [8000] * 6),
    ],
)
def test_short_recording_gives_one_row_and_duration_makes_lengths_equal(options, lengths):
    put("in/a.wav", encoded(sound(0, 3000), RATE))
    put("in/b.wav", encoded(sound(1, 20_000), RATE))
    table = featmill.build("audio", "in", featurizer=ends, split="none", **options)
    assert table.column("length").tolist() == lengths
    assert (table.column("last")[0] == 0) == ("duration" in options)


def test_recording_is_decoded_once_for_all_featurizers(monkeypatch):
    put("in/a.flac", encoded(sound(0, 50_000), RATE, format="FLAC"))
    passes, blocks = [], SndfileAudio.blocks
    monkeypatch.setattr(SndfileAudio, "blocks", lambda *given: passes.append(1) or blocks(*given))
    featmill.build("audio", "in", window=0.01, mfcc=13, logmel=8, split="none")
    assert len(passes) == 1


def test_memory_does_not_grow_with_a_recordings_length():
    minute, peaks = (sound(0, 60 * 48_000) * 9000).astype("i2"), []
    for minutes in (2, 40):
        put(f"{minutes}/a.wav", encoded(np.tile(minute, (minutes, 1))))
        done, peak = peak_megabytes("build", "audio", minutes, "--window", 5, "--split", "none")
        assert f"{12 * minutes} rows" in done.stderr
        peaks.append(peak)
    assert peaks[1] < peaks[0] + 80  # the samples alone are 230 MB


@pytest.mark.parametrize("split", [None, "random"])
def test_recordings_rows_stay_together_in_splits_and_folds(split):
    table = featmill.build("audio", class_folders(each=10), window=0.05, split=split)
    frame = table.to_pandas()
    assert frame.groupby("file").split.nunique().max() == 1
    for fitting, scoring in table.folds(4):
        assert not set(frame.file[fitting]) & set(frame.file[scoring])
    uncut = featmill.build("audio", "in").to_pandas()
    assert dict(zip(frame.file, frame.split, strict=True)) == dict(
        zip(uncut.id, uncut.split, strict=True)
    )
    table.export("out", "csv")
    assert featmill.build("csv", "out").info["groups"] == ["file"]


def test_copies_stay_together_but_silence_ties_nothing():
    for number in range(12):
        put(f"in/{number}.wav", encoded(np.vstack([sound(number, 800), np.zeros((800, 1))]), RATE))
    shutil.copy("in/0.wav", "in/copy.wav")
    assert featmill.build("audio", "in", window=0.1, split="none").count_units() == 12


def test_windows_are_cached_and_do_not_depend_on_the_jobs_or_the_cache():
    class_folders()
    settle()
    options = {"window": 0.1, "logmel": 8, "featurizer": ends}
    assert report("audio", "in", **options)["computed"] == 10
    put("in/a/0.wav", encoded(sound(77, 9000), 16_000))
    assert report("audio", "in", **options)["computed"] == 1
    assert built_bytes("audio", "in", **options) == fresh_bytes("audio", "in", jobs=1, **options)


def test_subset_reads_only_the_recordings_that_it_needs():
    class_folders()
    found = report("audio", "in", window=0.05, where="label=a,start<0.1", split="none")
    assert (found["rows"], found["computed"]) == (10, 5)
    found = report("audio", "in", window=0.1, limit=4, split="none")
    assert (found["rows"], found["computed"]) == (4, 4)


def test_own_featurizers_failure_names_the_file_and_the_time():
    def fussy(audio, rate):
        if not audio.any():
            raise featmill.BadFile("silent")
        return {"x": 1}

    put("in/a.wav", encoded(np.vstack([sound(0, RATE), np.zeros((RATE, 1))]), RATE))
    with pytest.raises(FeatmillError, match=r"a\.wav: at 1 s: silent"):
        featmill.build("audio", "in", window=1, featurizer=fussy)


def test_hop_needs_a_window():
    with pytest.raises(UsageError, match="hop= applies only"):
        featmill.build("audio", class_folders(), hop=1)


def noisy_windows():
    """Each class is likelier in its own recordings' windows, but not in all of them."""
    random = np.random.default_rng(0)
    for number in range(30):
        levels = np.where(random.random(7) < 0.7, number % 2, 1 - number % 2) + random.random(7) / 9
        put(f"in/{'ab'[number % 2]}/{number}.wav", encoded(np.repeat(levels / 2, 80), RATE))
    return featmill.build("audio", "in", window=0.01, featurizer=ends)


@pytest.mark.parametrize("cv", [None, 3])
def test_vote_scores_whole_files(cv):
    table = noisy_windows()
    found = featmill.knn(table, k=[1, 5], vote="file", cv=cv, compare_sklearn=True)
    rows = found.predictions.query("split == 'testing'").groupby("file")
    expected = (rows.prediction.agg(lambda own: own.mode()[0]) == rows.label.first()).mean()
    assert found.testing["accuracy"] == found.testing["sklearn"]["accuracy"] == expected
    assert np.sum(found.testing["confusion"]) == len(rows) == 6
    assert np.sum(found.best["confusion"]) == (24 if cv else 6)
    assert "On the 6 testing files" in str(found)
    assert found.testing["accuracy"] > featmill.knn(table, k=[1, 5], cv=cv).testing["accuracy"]


def test_vote_needs_windows():
    with pytest.raises(UsageError, match="vote='file' needs a table built with window="):
        featmill.knn(featmill.build("audio", class_folders()), vote="file")


def test_predict_labels_each_window_and_the_file_and_writes_audacitys_labels():
    featmill.build("audio", class_folders(), window=0.1, output="t.parquet")
    tones = [0.3 * np.sin(np.arange(1600) * pitch) for pitch in (0.2, 0.4, 0.4)]
    put("new/mixed.wav", encoded(np.concatenate(tones) + sound(5, 4800)[:, 0] / 9, 16_000))
    done = invoke("predict", "t.parquet", "new/mixed.wav", "--k", 3, "-o", "out", "--json")
    found = json.loads(done.stdout)
    assert (found["labels"], found["starts"]) == (["a", "b", "b"], [0, 0.1, 0.2])
    assert found["recordings"] == [
        {"file": "new/mixed.wav", "label": "b", "windows": 3, "share": 2 / 3}
    ]
    assert Path("out/mixed.txt").read_text().splitlines()[1] == "0.100000\t0.200000\tb"
    assert list(pd.read_csv("out/predictions.csv"))[:4] == ["file", "start", "end", "label"]
    again = featmill.build("audio", "new", events="out", split="none")
    assert list(again.column("label")) == ["a", "b", "b"]


@pytest.mark.parametrize("window", [None, 0.1])
def test_signals_in_memory_give_the_rows_of_files(window):
    table = featmill.build("audio", class_folders(), window=window, scale="standard")
    stereo = (sound(3, 5000, 2) * 32768).astype(np.int16)
    expected = table.featurize(put("new.wav", encoded(stereo, 22_050)))
    for audio in (stereo, stereo.T, stereo / 32768, (stereo / 32768).mean(axis=1).tolist()):
        np.testing.assert_allclose(table.featurize((audio, 22_050)), expected, atol=1e-3)
    assert len(table.featurize([(stereo, 22_050), "new.wav"])) == 2 * len(expected)
    assert len(featmill.predict(table, (stereo, 22_050)).labels) == len(expected)
    with pytest.raises(FeatmillError, match="signal 0: sample 1 is NaN"):
        table.featurize(([0.0, np.nan], 8000))
    with pytest.raises(UsageError, match=r"as \(audio, rate\)"):
        table.featurize(stereo[:, 0])


@pytest.mark.parametrize("seed", range(4))
def test_copies_stay_together_whichever_of_their_rows_are_left(seed):
    for number in range(8):
        for suffix in ("wav", "flac"):
            put(
                f"in/{number}.{suffix}",
                encoded((sound(number) * 9000).astype("i2"), RATE, format=suffix),
            )
    frame = featmill.build("audio", "in", window=0.05, limit=30, seed=seed).to_pandas()
    assert frame.groupby(frame.file.str[0]).split.nunique().max() == 1


def test_recordings_split_does_not_depend_on_which_of_its_rows_are_left():
    tables = [
        featmill.build("audio", class_folders(), window=0.05, where=where)
        for where in ("start<0.1", "start>0.12")
    ]
    assert list(tables[0].column("split")) == list(tables[1].column("split"))
