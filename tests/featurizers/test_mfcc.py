import io
import json
import logging
import zipfile

import librosa
import numpy as np
import pytest
import python_speech_features as psf
from hypothesis import given
from hypothesis import strategies as st

import featmill
from featmill.featurizers.mfcc import Mfcc
from featmill.formats.audio import recording
from featmill.formats.audio.recording import Recording
from tests.making import encoded, put, report, run, sound, spoken_digits


def reference_frames(data, rate=48_000, filters=40, fft_size=2048):
    signal, _ = librosa.load(io.BytesIO(data), sr=rate)
    logging.disable(logging.WARNING)  # it remarks on every truncated frame
    try:
        return psf.mfcc(signal, rate, 0.025, 0.01, filters, nfilt=filters, nfft=fft_size)
    finally:
        logging.disable(logging.NOTSET)


def ours(*files, **settings):
    mfcc = Mfcc(**{"sample_rate": 48_000} | settings)
    blocks = mfcc.compute([Recording(data, mfcc.sample_rate) for data in files])
    return np.array(blocks).reshape(len(files), -1)


def assert_matches(data):
    np.testing.assert_allclose(ours(data)[0], reference_frames(data).mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 11_025, 22_050, 44_100, 48_000, 96_000])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_row_matches_at_any_rate_and_channel_count(rate, channels):
    assert_matches(encoded(sound(1, rate // 5, channels), rate))


@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize(
    ("format", "subtype"),
    [
        *(
            ("WAV", s)
            for s in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "IMA_ADPCM")
        ),
        *(("WAVEX", s) for s in ("PCM_16", "PCM_24", "FLOAT")),
        ("RF64", "PCM_16"),
        ("AIFF", "PCM_16"),
        ("FLAC", "PCM_24"),
        ("OGG", "VORBIS"),
        ("MP3", "MPEG_LAYER_III"),
    ],
)
def test_row_matches_in_any_sample_format(format, subtype, rate):
    assert_matches(encoded(sound(2, 9000, 2), rate, subtype, format))


@given(st.integers(1, 4000), st.sampled_from([8000, 44_100, 48_000]))
def test_row_matches_at_any_length(samples, rate):
    assert_matches(encoded(sound(samples, samples), rate))


@pytest.mark.parametrize(
    "signal",
    [
        np.zeros(5000),
        np.full(5000, 0.25),
        np.pad(sound()[:, 0], 3000),
        0.5 * np.sin(2 * np.pi * 1000 / 48_000 * np.arange(9600)),
        np.eye(1, 5000, 2500)[0] / 2,
    ],
    ids=["silence", "offset", "between silences", "pure tone", "click"],
)
@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_row_matches_on_degenerate_signals(signal, subtype):
    assert_matches(encoded(signal, subtype=subtype))


@pytest.mark.parametrize("gain", [1e-38, 1e-30, 1e-12, 1e12, 1e30, 1e38])
def test_row_matches_at_extreme_amplitudes(gain):
    assert_matches(encoded(sound() * gain, subtype="FLOAT"))


def test_row_matches_when_a_recording_fades_over_sixty_decades():
    assert_matches(encoded(sound(0, 48_000)[:, 0] * np.logspace(30, -30, 48_000), subtype="FLOAT"))


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_loudest_floats_only_shift_the_first_coefficient(rate):
    signal = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    quiet, loud = ours(*(encoded(signal * gain, rate, "FLOAT") for gain in (1, 2.0**126)))
    np.testing.assert_allclose(loud - quiet, [252 * np.log(2), *[0] * 39], atol=1e-3)


@pytest.mark.parametrize(
    ("rate", "filters", "fft_size"),
    [
        (48_000, 26, 512),
        (48_000, 40, 1200),
        (44_100, 40, 1103),
        (22_050, 13, 1024),
        (8000, 128, 256),
        (16_000, 7, 16),
        (48_000, 64, 8192),
    ],
)
def test_row_matches_with_other_settings(rate, filters, fft_size):
    data = encoded(sound(3, 9000))
    row = ours(data, sample_rate=rate, filters=filters, fft_size=fft_size)[0]
    np.testing.assert_allclose(
        row, reference_frames(data, rate, filters, fft_size).mean(0), atol=1e-3
    )


@pytest.mark.parametrize(("rate", "format"), [(48_000, "WAV"), (8000, "WAV"), (44_100, "MP3")])
def test_row_matches_when_computed_in_blocks(monkeypatch, rate, format):
    monkeypatch.setattr(recording, "BLOCK", 3001)
    assert_matches(encoded(sound(4, 30_000), rate, None, format))


def test_a_row_does_not_depend_on_its_batch():
    files = [encoded(sound(n, 700 * n + 1) * 10.0**-n, subtype="FLOAT") for n in range(12)]
    files += [encoded(sound(n, 900 * n + 1)) for n in range(12)]
    assert np.array_equal(ours(*files), np.vstack([ours(data) for data in files]))


def test_eight_lanes_give_the_same_numbers(tmp_path):
    import platform

    if platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("needs an x86-64 processor")
    corpus = spoken_digits()
    options = {"NUMBA_CPU_NAME": "haswell", "FEATMILL_CACHE": str(tmp_path / "other")}
    narrow = featmill.load(run("build", "audio-mnist", corpus, **options).stdout.strip())
    np.testing.assert_allclose(
        narrow.xy()[0], featmill.build("audio-mnist", corpus).xy()[0], atol=1e-5
    )


def test_known_answers(shared):
    put(
        "one/7_jackson_0.wav",
        zipfile.ZipFile(shared / "fsdd.zip").read("recordings/7_jackson_0.wav"),
    )
    (row,), _ = featmill.build("audio-mnist", "one", split="none").xy()
    np.testing.assert_allclose(
        row[[0, 1, 2, 39]], [-5.41353, 46.97424, -6.11072, 0.33340], atol=1e-3
    )
    (row,), _ = featmill.build("audio-mnist", "one", split="none", preset="course").xy()
    assert len(row) == 26
    np.testing.assert_allclose(row[:3], [-6.32706, 39.59309, -8.40181], atol=1e-3)


def test_real_recordings_match(shared):
    table = featmill.build("audio-mnist", shared / "fsdd.zip", limit=100)
    archive = zipfile.ZipFile(shared / "fsdd.zip")
    expected = [
        reference_frames(archive.read(f"recordings/{n}")).mean(0) for n in table.column("id")
    ]
    np.testing.assert_allclose(table.xy()[0], expected, atol=1e-3)


def test_every_count_comes_from_one_pass():
    corpus = spoken_digits()
    printed = json.loads(run("build", "audio-mnist", corpus, "--mfcc", "13,20", "--json").stdout)
    assert (len(printed["tables"]), printed["computed"]) == (2, 20)
    assert report("audio-mnist", corpus, mfcc=40)["computed"] == 0
    tables = featmill.build("audio-mnist", corpus, mfcc=[13, 40])
    assert tables[13].features == [f"mfcc_{n}" for n in range(13)]
    assert np.array_equal(tables[13].xy()[0], tables[40].xy()[0][:, :13])


@pytest.mark.parametrize("options", [{"mfcc": 41}, {"mfcc": 40, "preset": "course"}])
def test_more_mfccs_than_filters_is_a_wrong_call(options):
    with pytest.raises(featmill.UsageError, match="filters"):
        featmill.build("audio-mnist", **options)
