"""librosa is the definition: every frame is within a thousandth of its feature's range."""

import io
import subprocess
import sys
import warnings

import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from librosa import feature

import featmill
from featmill import limits
from featmill.featurizers.librosa_features import LibrosaFeatures
from featmill.featurizers.spectra import librosa_engine
from featmill.formats.audio import recording, signals
from tests.making import ROOT, encoded, put, sound

NAMES = ("mfcc", "chroma", "centroid", "bandwidth", "rolloff", "zcr", "rms")
SPECTRAL = ("mfcc", "chroma_stft", "spectral_centroid", "spectral_bandwidth", "spectral_rolloff")


def theirs(data, rate, dtype="f4"):
    y = librosa.load(io.BytesIO(data), sr=rate)[0].astype(dtype)
    with warnings.catch_warnings(action="ignore"):
        rows = [getattr(feature, name)(y=y, sr=rate) for name in SPECTRAL]
        rows += [feature.zero_crossing_rate(y), feature.rms(y=y, dtype=dtype)]
    return [each.T for each in rows]


def ours(files, rate, names=NAMES):
    featurizer = LibrosaFeatures(sample_rate=rate, pool="none", librosa=names)
    blocks = featurizer.compute([recording.Recording(data, rate) for data in files])
    return [block["librosa"][0] for block in blocks]


def assert_equal_to_librosas(files, rate, dtype="f4"):
    for data, frames in zip(files, ours(files, rate), strict=True):
        parts = np.split(frames, [20, 32, 33, 34, 35, 36], axis=1)
        for name, own, expected in zip(NAMES, parts, theirs(data, rate, dtype), strict=True):
            # A roll-off is a bin, and may be the next where the sums round differently.
            slack = rate / 2048 if name == "rolloff" else 1e-4 * abs(expected).max()
            np.testing.assert_allclose(own, expected, 0, slack * 1.001, err_msg=name)
            assert np.median(abs(own - expected)) <= 1e-4 * abs(expected).max()


def chord(seed, samples):
    hiss = np.sin(np.arange(samples) * 2.5)[:, None] * (seed % 2)  # a peak far above the pitches
    return (sound(seed, samples) + sound(seed + 50, samples) + hiss) / 2


@pytest.mark.parametrize("rate", [8000, 22_050, 96_000])
@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_frames_equal_librosas(rate, subtype):
    files = [encoded(chord(seed, 5000 + 1500 * seed), rate, subtype) for seed in range(8)]
    assert_equal_to_librosas(files, rate)


@given(st.lists(st.integers(8, 5000), min_size=1, max_size=4))
def test_a_row_is_the_same_whatever_shares_its_batch(lengths):
    files = [encoded(chord(length, length), 8000) for length in lengths]
    for data, frames, length in zip(files, ours(files, 8000), lengths, strict=True):
        assert len(frames) == 1 + length // 512
        np.testing.assert_array_equal(frames, ours([data], 8000)[0])


@pytest.mark.parametrize("name", NAMES)
def test_a_feature_is_the_same_without_the_others(name):
    data, first = encoded(chord(0, 9000), 8000), [0, 20, *range(32, 37)][NAMES.index(name)]
    (alone,), (together,) = ours([data], 8000, (name,)), ours([data], 8000)
    np.testing.assert_array_equal(alone, together[:, first : first + alone.shape[1]])


@pytest.mark.parametrize("gain", [0, 1e-30, 1e-9, 1e30])
def test_frames_equal_librosas_in_float64_at_any_level(gain):
    assert_equal_to_librosas([encoded(chord(0, 9000) * gain, 8000, "FLOAT")], 8000, "f8")


@pytest.mark.parametrize("block", [300, 7000])
@pytest.mark.parametrize("kept", [0, 1 << 24], ids=["decoded twice", "kept"])
def test_long_recording_goes_in_blocks_and_has_no_limit_of_its_own(monkeypatch, block, kept):
    monkeypatch.setattr(signals, "BLOCK", block)
    monkeypatch.setattr(librosa_engine, "_KEPT_SAMPLES", kept)
    monkeypatch.setattr(limits, "WHOLE_RECORDING_SECONDS", 1)
    fading = chord(2, 30_000) * np.geomspace(1e-5, 1, 30_000)[:, None]  # the loudest comes last
    assert_equal_to_librosas([encoded(fading, 8000, "FLOAT")], 8000)


def test_real_recordings_equal_librosas(shared):
    import zipfile

    with zipfile.ZipFile(shared / "fsdd.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".wav"))[::30]
        assert_equal_to_librosas(list(map(archive.read, names)), 8000)


def test_build_pools_and_names_them_and_does_not_import_librosa():
    put("clips/a.wav", data := encoded(chord(0, 9000), 8000))
    table = featmill.build("audio", "clips", librosa=NAMES[::-1], pool="mean-std", split="none")
    frames = np.hstack(theirs(data, 8000))
    np.testing.assert_allclose(table.xy()[0][0], [*frames.mean(0), *frames.std(0)], 1e-4, 1e-3)
    assert table.features[32:38] == [*(f"librosa_{n}" for n in NAMES[2:]), "librosa_mfcc_std_0"]
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import featmill;"
        f"featmill.build('audio', 'clips', librosa={NAMES}, logmel=8, split='none');"
        "sys.exit('librosa' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
