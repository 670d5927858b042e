"""--embed with small models in folders: keys, recipes, pooling and what is refused."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import librosa
import numpy as np
import pytest
from PIL import Image

import featmill
from featmill import FeatmillError, UsageError
from featmill.featurizers.pretrained import devices
from tests.featurizers.pretrained.models import SMALL, WAVES, hidden, pictures, saved
from tests.making import (
    ROOT,
    class_folders,
    encoded,
    invoke,
    put,
    report,
    settle,
    sound,
)


def build(**options):
    return featmill.build("audio", "in", **{"embed": "model", "split": "none"} | options)


@pytest.fixture
def model():
    class_folders()
    return saved()


@pytest.mark.parametrize("kind", ["Hubert", "WavLM", "Data2VecAudio"])
@pytest.mark.parametrize("layer", [0, 1, -1])
@pytest.mark.parametrize("norm", ["group", "layer"])
def test_other_models_of_recordings_give_their_hidden_states(kind, layer, norm):
    audio = librosa.load(put("in/a.wav", encoded(sound(0, 70_000))), sr=16_000)[0]
    settings = {"feat_extract_norm": norm, "do_stable_layer_norm": norm == "layer"}
    saved(kind=kind, **WAVES | settings, conv_bias=True)
    frames = build(pool="none", layer=layer).frames()[0]
    np.testing.assert_allclose(frames, hidden("model", audio, layer), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "config", "reduced"),
    [
        ("ConvNext", {"hidden_sizes": [4] * 4, "depths": [1] * 4}, lambda s: s.mean(axis=(1, 2))),
        ("Swin", {"embed_dim": 4, "depths": [1, 1], "num_heads": [1, 1]}, lambda s: s.mean(axis=0)),
        ("CLIPVision", SMALL, lambda states: states[0]),
    ],
)
def test_other_models_of_pictures_give_their_hidden_states(kind, config, reduced):
    saved("model", kind, "ViTImageProcessorPil", **config)
    table = featmill.build("images", pictures(), embed="model", split="none")
    expected = reduced(hidden("model", Image.open("in/0.png"), -1))
    np.testing.assert_allclose(table.xy()[0][0], expected, atol=1e-4)


def test_every_pool_comes_of_the_frames_and_is_cached_at_once(model):
    frames = build(pool="none").frames()[0]
    settle()
    weighted = build().xy()[0][0]
    assert (
        report("audio", "in", embed=model, pool=["mean", "mean-std", "segments"])["computed"] == 0
    )
    np.testing.assert_allclose(build(pool="mean").xy()[0][0], frames.mean(0), atol=1e-5)
    np.testing.assert_allclose(build(pool="mean-std").xy()[0][0][16:], frames.std(0), atol=1e-5)
    segments = build(pool="segments", deltas=True)
    np.testing.assert_allclose(
        segments.xy()[0][0][:128].reshape(8, 16).mean(0), weighted, atol=1e-5
    )
    assert segments.features[128] == "embed_delta_seg0_0"


def test_weighted_mean_passes_over_silence(model):
    put("in/a/0.wav", encoded(np.vstack([sound(0, 6400), np.zeros((6480, 1))]), 16_000))
    frames = build(pool="none").frames()[0]
    np.testing.assert_allclose(build().xy()[0][0], frames[:20].mean(0), atol=0.05)


def test_beside_mfccs_each_keeps_its_rate_its_pooling_and_its_cache(model):
    alone = build().xy()[0]
    both = build(mfcc=3, sample_rate=8000)
    mfccs = featmill.build("audio", "in", mfcc=3, sample_rate=8000, split="none").xy()[0]
    assert np.array_equal(both.xy()[0], np.hstack([mfccs, alone]))
    assert np.array_equal(both.featurize("in/a/0.wav")[0], both.xy()[0][0])
    assert invoke("cache", "list").stdout.count("revision=") == 1
    command = shlex.split(featmill.describe(both).command.replace("SOURCE", "in"))[1:]
    assert invoke(*command, "-o", "again.parquet").exit_code == 0
    assert Path("again.parquet").read_bytes() == both.path.read_bytes()


def test_windows_and_events_equal_files_and_predict_labels_them(model):
    put("labels/a/0.txt", "0.1\t0.2\tx")
    cut = build().featurize((librosa.load("in/a/0.wav", sr=None)[0][1600:3200], 16_000))
    assert np.array_equal(build(events="labels").xy()[0], cut)
    assert np.array_equal((windows := build(window=0.1)).xy()[0][1:2], cut)
    assert featmill.predict(windows, "in/b/0.wav", k=1, metric="euclidean").labels == ["b", "b"]


@pytest.mark.parametrize("samples", [1, 399, 30 * 16_000 + 5])
def test_any_length_gives_a_finite_row(model, samples):
    assert np.isfinite(build().featurize((sound(0, samples), 16_000))).all()


def test_key_and_recipe_hold_a_folders_content_and_not_its_place(model):
    first = build(output="first.parquet")
    assert str(Path.cwd()).encode() not in first.path.read_bytes()
    shutil.copytree(model, "elsewhere/copy")
    assert report("audio", "in", embed="elsewhere/copy")["computed"] == 0
    shutil.rmtree("elsewhere")
    shutil.move(model, "moved")
    with pytest.raises(UsageError, match=r"a folder named model, which has moved"):
        first.featurize("in/a/0.wav")
    assert np.array_equal(first.featurize("in/a/0.wav", embed="moved")[0], first.xy()[0][0])
    assert invoke("predict", "first.parquet", "in/a/0.wav", "--embed", "moved").exit_code == 0
    saved(seed=1)
    assert report("audio", "in", embed=model)["computed"] == 10
    with pytest.raises(FeatmillError, match="has moved or changed"):
        first.featurize("in/a/0.wav")
    with pytest.raises(FeatmillError, match="not those of the revision"):
        first.featurize("in/a/0.wav", embed=model)


def test_name_brings_a_table_up_to_date_with_its_folder(model):
    before = build().xy()[0]
    saved(seed=1)
    assert not np.allclose(featmill.load("audio").xy()[0], before)


@pytest.mark.parametrize("touched", [False, True])
def test_unchanged_build_does_not_import_torch(model, touched):
    settle()
    build()
    if touched:
        Path("in/a/0.wav").touch()
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import featmill;"
        "featmill.build('audio', 'in', embed='model', split='none');"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_torchs_threads_and_random_numbers_are_left_as_they_were(model):
    import torch

    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    build(jobs=1, layer=0)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before


def test_interrupted_build_resumes(model, monkeypatch):
    from featmill.featurizers.pretrained.listening import Listener

    calls, heard = [], Listener.heard

    def failing(self, signals, padded):
        if calls:
            raise KeyboardInterrupt
        return calls.append(1) or heard(self, signals, padded)

    with monkeypatch.context() as patch:
        patch.setattr(Listener, "heard", failing)
        with pytest.raises(KeyboardInterrupt):
            build(jobs=1)
    assert report("audio", "in", embed=model)["computed"] == 6


def test_batch_that_does_not_fit_is_halved(model, monkeypatch):
    import torch

    from featmill.featurizers.pretrained.finding import find
    from featmill.featurizers.pretrained.listening import Listener

    network, sizes = Listener(find(str(Path(model).resolve()), None, "audio"), 2, "cpu"), []
    items = [network.given(sound(n, 900 + 400 * (n % 2))[:, 0].astype("f")) for n in range(20)]
    alone, states = network.run(items), network.states

    def cramped(given):
        sizes.append(len(given["input_values"]))
        if sizes[-1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return states(given)

    network.batch, network.states, most = 32, cramped, 3
    for ours, theirs in zip(network.run(items), alone, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert sizes[:4] == [10, 5, 2, 2]
    most = 0
    with pytest.raises(FeatmillError, match="not even one item fits"):
        network.run(items)


def test_gpu_is_the_default_and_is_in_the_key_and_the_notes(model, monkeypatch):
    from featmill.featurizers.embed import AudioEmbedding

    def settled(gpus, device="auto"):
        monkeypatch.setattr(devices, "stored", lambda *given: json.dumps(gpus))
        return AudioEmbedding(embed=str(Path(model).resolve()), device=device).settled()

    each = [settled({}), settled({"cuda:0": "T4"}), settled({"cuda:0": "A100"})]
    assert [one.recipe()["device"] for one in each] == ["cpu", "cuda", "cuda"]
    assert len({one.fingerprint() for one in each}) == 3
    assert settled({"cuda:0": "T4"}, "cpu").fingerprint() == each[0].fingerprint()
    assert "on T4 (cuda:0), where rows may differ by rounding" in each[1].notes()[0]
    with pytest.raises(FeatmillError, match="torch finds only cpu here"):
        settled({}, "cuda")


def edited(**changes):
    path = Path(saved(), "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def with_own_code():
    edited(model_type="mine", auto_map={"AutoConfig": "mine.C", "AutoModel": "mine.M"})
    put("model/mine.py", "open('ran', 'w')")


def with_a_pickle(indexed):
    Path(saved(), "model.safetensors").rename("model/pytorch_model.bin")
    if indexed:
        put("model/model.safetensors.index.json", '{"weight_map": {"a": "pytorch_model.bin"}}')


def cut_short():
    path = Path(saved(), "model.safetensors")
    path.write_bytes(path.read_bytes()[:-99])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (with_own_code, "its architecture, mine, .* its own code, which is never run"),
        (lambda: with_a_pickle(False), "other weights are pickles, which are never loaded"),
        (lambda: with_a_pickle(True), "not a list of safetensors files"),
        (lambda: edited(transformers_weights="a.bin"), "sets transformers_weights"),
        (lambda: edited(_attn_implementation="some/kernel"), "sets _attn_implementation"),
        (lambda: edited(num_hidden_layers=3), "its weights lack encoder.layers.2"),
        (cut_short, "its weights are cut short"),
        (
            lambda: saved("model", "AST", "ASTFeatureExtractor", **SMALL),
            "audio-spectrogram-tr.* padding",
        ),
        (lambda: saved("model", "ViT", "ViTImageProcessorPil", **SMALL), "a model of pictures"),
        (lambda: put("model/README", ""), "it has no config.json"),
    ],
    ids=range(10),
)
def test_model_that_cannot_be_used_is_refused_in_one_line(make, cause):
    class_folders()
    make()
    with pytest.raises(FeatmillError, match=cause) as caught:
        build()
    assert "\n" not in str(caught.value)
    assert not Path("ran").exists()


def test_model_that_hides_patches_at_random_is_refused():
    saved("model", "ViTMAE", "ViTImageProcessorPil", **SMALL)
    with pytest.raises(FeatmillError, match="vit_mae, cannot be used"):
        featmill.build("images", pictures(), embed="model")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"layer": 3}, "layer= takes 0 to 2"), ({"context": 5}, "only to Whisper")],
)
def test_options_that_do_not_fit_the_model_are_wrong_calls(model, options, cause):
    with pytest.raises(UsageError, match=cause):
        build(**options)


def test_processors_own_file_is_read_and_is_in_the_key(model):
    before = build().xy()[0]
    settings = json.loads((old := Path(model, "preprocessor_config.json")).read_text())
    changed = {"feature_extractor": settings | {"do_normalize": False}}
    put("model/processor_config.json", json.dumps(changed))
    assert not np.allclose(after := build().xy()[0], before, atol=1e-4)
    old.unlink()
    assert np.array_equal(build().xy()[0], after)


def test_silence_of_duration_is_never_pooled_but_is_kept_among_frames(model):
    assert np.array_equal(build(pool="mean", duration=2).xy()[0], build(pool="mean").xy()[0])
    assert build(pool="none", duration=2).xy()[0].shape == (10, 99, 16)


def test_name_opens_a_table_whose_model_has_moved_while_its_data_is_unchanged(model):
    settle()
    rows = build(layer=2).xy()[0]
    shutil.move(model, "moved")
    assert np.array_equal(featmill.load("audio").xy()[0], rows)
    put("in/a/0.wav", encoded(sound(77)))
    with pytest.raises(FeatmillError, match="no such folder"):
        featmill.load("audio")
    assert featmill.load("audio", embed="moved").recipe["layer"] == 2


@pytest.mark.parametrize(
    ("kind", "preparation", "config"),
    [
        ("SEW", "Wav2Vec2FeatureExtractor", SMALL | {"conv_dim": [8] * 13}),
        ("Wav2Vec2Bert", "SeamlessM4TFeatureExtractor", SMALL),
    ],
)
def test_relatives_that_need_more_samples_take_any_clip(kind, preparation, config):
    for samples in (1, 500, 4001):
        put(f"in/{samples}.wav", encoded(sound(0, samples), 16_000))
    assert np.isfinite(build(embed=saved("model", kind, preparation, **config)).xy()[0]).all()


def test_array_that_would_be_black_is_named():
    saved("model", "ViT", "ViTImageProcessorPil", **SMALL)
    np.save(put("in/a.npy", b""), np.random.default_rng(0).random((9, 9)))
    with pytest.raises(FeatmillError, match="multiply by 255"):
        featmill.build("images", "in", embed="model")
