import io
import warnings

import librosa
import numpy as np
import pytest
import python_speech_features as psf

import featmill
from featmill.formats.audio import signals
from tests.making import encoded, put, sound


def librosas(data, rate, bands):
    y, _ = librosa.load(io.BytesIO(data), sr=rate)
    frame, step = int(0.025 * rate + 0.5), int(0.01 * rate + 0.5)
    size = 1 << (frame - 1).bit_length()
    with warnings.catch_warnings(action="ignore"):
        power = librosa.feature.melspectrogram(
            y=y.astype(float), sr=rate, n_fft=size, win_length=frame, hop_length=step, n_mels=bands
        )
    return librosa.power_to_db(power, top_db=None).T


def frames_of(data, **options):
    put("in/a.wav", data)
    return featmill.build("audio", "in", pool="none", split="none", **options).frames()[0]


def assert_equal_to_librosas(data, rate, bands):
    ours, theirs = frames_of(data, logmel=bands, sample_rate=rate), librosas(data, rate, bands)
    assert (ours.shape, ours.dtype) == (theirs.shape, np.float32)
    assert np.abs(ours - theirs)[theirs > theirs.max(axis=1, keepdims=True) - 60].max() < 0.01


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100])
@pytest.mark.parametrize(("bands", "samples"), [(64, 16_000), (13, 1), (128, 4799), (1, 160)])
def test_frames_equal_librosas(rate, bands, samples):
    assert_equal_to_librosas(encoded(sound(0, samples), 16_000), rate, bands)


@pytest.mark.parametrize("gain", [0, 1e-30, 1e-4, 1e20])
def test_frames_equal_librosas_at_any_level(gain):
    assert_equal_to_librosas(encoded(sound() * gain, 16_000, "FLOAT"), 16_000, 40)


def test_frames_of_a_recording_in_blocks_equal_librosas(monkeypatch):
    monkeypatch.setattr(signals, "BLOCK", 1000)
    assert_equal_to_librosas(encoded(sound(0, 9999), 16_000), 16_000, 64)


def test_bands_are_pooled_as_mfccs_are():
    data = encoded(sound(), 16_000)
    frames = frames_of(data, logmel=20)
    table = featmill.build("audio", "in", logmel=20, pool="mean-std", split="none")
    assert table.features[19:21] == ["logmel_19", "logmel_std_0"]
    np.testing.assert_allclose(table.xy()[0][0], [*frames.mean(0), *frames.std(0)], atol=1e-3)


def test_weighted_mean_is_that_of_the_segments_and_passes_over_silence():
    put("in/a.wav", encoded(np.concatenate([sound(0, 8000), np.zeros((16_000, 1))]), 16_000))
    tables = featmill.build("audio", "in", logmel=8, pool=["weighted", "segments"], split="none")
    weighted, segments = (table.xy()[0][0] for table in tables.values())
    np.testing.assert_allclose(weighted, segments.reshape(8, 8).mean(0), atol=1e-3)
    assert weighted.min() > -50


def test_every_frame_of_mfccs_and_their_slopes_equals_the_references():
    data = encoded(sound(), 16_000)
    expected = psf.mfcc(librosa.load(io.BytesIO(data), sr=None)[0], numcep=13, nfilt=40)
    expected = np.hstack([expected, psf.delta(expected, 2)])
    np.testing.assert_allclose(frames_of(data, mfcc=13, deltas=True), expected, atol=2e-3)


def test_every_frame_of_librosas_features_equals_its_own():
    data = encoded(sound(0, 9000), 16_000)
    y, _ = librosa.load(io.BytesIO(data), sr=None)
    expected = np.vstack([librosa.feature.zero_crossing_rate(y), librosa.feature.rms(y=y)]).T
    np.testing.assert_allclose(frames_of(data, librosa="zcr,rms"), expected, atol=1e-5)
