"""Each family, with a model from the Hub, against transformers' own hidden states."""

import librosa
import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import featmill
from tests.featurizers.pretrained.models import hidden, pictures
from tests.making import built_bytes, class_folders, encoded, fresh_bytes, put, sound

WHISPER, WAV2VEC2 = "openai/whisper-tiny", "facebook/wav2vec2-base-960h"


def clip(samples=30_000, rate=44_100):
    return librosa.load(put("in/a.wav", encoded(sound(0, samples), rate)), sr=16_000)[0]


@pytest.mark.parametrize(
    ("name", "options", "layer"),
    [
        (WHISPER, {"context": 30}, -1),
        (WHISPER, {"context": 30, "layer": 2}, 2),
        (WAV2VEC2, {}, 6),
        (WAV2VEC2, {"layer": -1}, -1),
    ],
)
def test_recordings_row_is_the_mean_of_its_own_frames(name, options, layer):
    frames = hidden(name, audio := clip(), layer)[: -(-len(audio) // 320)]
    table = featmill.build("audio", "in", embed=name, pool="mean", split="none", **options)
    assert table.features[:2] == ["embed_0", "embed_1"]
    np.testing.assert_allclose(table.xy()[0][0], frames.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("layer", [-1, 2])
@pytest.mark.parametrize(
    "name", ["facebook/dinov2-small", "google/vit-base-patch16-224", "microsoft/resnet-50"]
)
def test_pictures_row_is_its_class_token_or_its_average(name, layer):
    options = {"layer": layer} if layer > 0 else {"resize": "8x8", "pixels": True}
    table = featmill.build("images", pictures(count=1), embed=name, split="none", **options)
    states = hidden(name, Image.open("in/0.png"), layer)
    expected = states[0] if states.ndim == 2 else states.mean(axis=(1, 2))
    np.testing.assert_allclose(table.xy()[0][0, -len(expected) :], expected, atol=1e-3)
    assert np.array_equal(table.featurize("in/0.png"), table.xy()[0])


def test_whispers_context_is_the_clip_and_three_seconds():
    clip(20_000, 16_000)
    rows = [
        featmill.build("audio", "in", embed=WHISPER, context=context, split="none").xy()[0]
        for context in (None, 5, 4)
    ]
    assert np.array_equal(rows[0], rows[1])
    assert not np.allclose(rows[0], rows[2], atol=1e-3)


def test_long_recording_goes_through_in_pieces():
    audio = clip(40_000, 16_000)
    table = featmill.build("audio", "in", embed=WHISPER, context=1, pool="none", split="none")
    pieces = table.featurize([(audio[at : at + 16_000], 16_000) for at in (0, 16_000, 32_000)])
    assert list(map(len, pieces)) == [50, 50, 25]
    assert np.array_equal(table.frames()[0], np.concatenate(pieces))


@pytest.mark.parametrize("name", [WHISPER, WAV2VEC2, "microsoft/resnet-50"])
def test_bytes_do_not_depend_on_the_jobs_the_batches_or_the_cache(name):
    dataset, source = (
        ("images", pictures(count=6)) if "resnet" in name else ("audio", class_folders(each=3))
    )
    options = {"embed": name, "split": "none"}
    featmill.build(dataset, source, limit=1, **options)
    assert built_bytes(dataset, source, jobs=3, **options) == fresh_bytes(
        dataset, source, jobs=1, **options
    )


def test_whisper_knows_the_digits_of_new_speakers(shared):
    table = featmill.build("audio-mnist", shared / "fsdd.zip", embed=WHISPER, where="take<5")
    X, y = table.xy()
    groups = {"groups": table.column("speaker"), "cv": LeaveOneGroupOut()}
    assert cross_val_score(KNeighborsClassifier(5), X, y, **groups).mean() > 0.93
