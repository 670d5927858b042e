import numpy as np
import pytest
import python_speech_features as psf
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import featmill
from tests.featurizers.test_mfcc import ours, reference_frames
from tests.making import encoded, sound


def test_mean_std_and_deltas_equal_the_plain_formulas():
    data = encoded(sound(0, 9000) * np.linspace(0.1, 1, 9000)[:, None])
    frames = reference_frames(data)
    slopes = psf.delta(frames, 2)
    expected = np.concatenate([frames.mean(0), frames.std(0), slopes.mean(0), slopes.std(0)])
    np.testing.assert_allclose(ours(data, pool="mean-std", deltas=True)[0], expected, atol=1e-3)


def test_segments_equal_the_plain_formula():
    data = encoded(np.concatenate([sound(n, 3000) / (1 + n) for n in range(5)]))
    frames = reference_frames(data)
    edges = np.concatenate([[0], np.cumsum(np.exp(frames[:, 0] / 4))])
    edges *= 8 / edges[-1]
    spans = np.arange(8)[:, None]
    means = (np.minimum(edges[1:], spans + 1) - np.maximum(edges[:-1], spans)).clip(0) @ frames
    expected = means - means.mean(0) * [1, *[0.5] * 39]
    np.testing.assert_allclose(ours(data, pool="segments")[0], expected.ravel(), atol=1e-3)


def test_segments_ignore_gain_and_the_length_of_the_silence():
    word = np.concatenate([sound(n, 4800)[:, 0] for n in range(4)])
    rows = []
    for pause, gain in ((9600, 1), (9600, 0.01), (240_000, 1)):
        signal = np.pad(word, pause)
        signal += np.random.default_rng(0).normal(0, 1e-4, len(signal))
        rows.append(ours(encoded(signal * gain, subtype="FLOAT"), pool="segments")[0])
    np.testing.assert_allclose(rows[1], rows[0], atol=1e-2)
    assert np.linalg.norm(rows[2] - rows[0]) < 0.03 * np.linalg.norm(rows[0])


@pytest.mark.parametrize("signal", [np.zeros(3000), np.array([0.5])])
def test_segments_of_silence_and_of_one_frame_are_finite(signal):
    assert np.isfinite(ours(encoded(signal), pool="segments", deltas=True)).all()


def test_segments_generalise_to_unseen_speakers(shared):
    scores = {}
    for pool in ("mean", "segments"):
        table = featmill.build(
            "audio-mnist", shared / "fsdd.zip", mfcc=13, pool=pool, sample_rate=8000
        )
        folds = {"groups": table.column("speaker"), "cv": LeaveOneGroupOut()}
        scores[pool] = cross_val_score(KNeighborsClassifier(5), *table.xy(), **folds).mean()
    assert scores["mean"] < 0.55
    assert scores["segments"] >= 0.80
