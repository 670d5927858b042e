"""Tables that keep every frame, and `batches`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.neighbors import KNeighborsClassifier

import featmill
from featmill import FeatmillError, UsageError
from featmill.table import arrays
from featmill.tablefile import writer
from tests.making import built_bytes, class_folders, encoded, fresh_bytes, put, sound


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(writer, "_FRAMES_GROUP_BYTES", 2000)


def even(**options):
    return featmill.build("audio", class_folders(each=10), logmel=8, pool="none", **options)


def uneven(**options):
    put(class_folders(each=10) / "a/long.wav", encoded(sound(99, 9000), 16_000))
    return even(**options)


def strips(audio, rate):
    return {"strips": audio[: len(audio) // 100 * 100].reshape(-1, 100)[:, :3], "peak": audio.max()}


def test_xy_has_the_shape_and_frames_any_lengths():
    X, y = (table := even()).xy("training")
    assert (X.shape, X.dtype, y.shape) == ((12, 26, 8), np.float32, (12,))
    assert np.array_equal(table.frames("training"), X)
    assert np.array_equal(table.featurize(f"in/{table.column('id')[3]}")[0], table.xy()[0][3])
    table = uneven()
    assert {each.shape for each in table.frames()} == {(26, 8), (57, 8)}
    assert [len(each) for each in table.featurize(["in/a/long.wav", "in/a/0.wav"])] == [57, 26]
    with pytest.raises(FeatmillError, match=r"differ in length.*duration="):
        table.xy()
    assert even(duration=0.5).xy()[0].shape == (21, 51, 8)


def test_column_is_a_list_of_fixed_size_lists_of_float32():
    kind = pq.read_schema(uneven().path).field("logmel").type
    assert pa.types.is_list(kind)
    assert (kind.value_type.list_size, kind.value_type.value_type) == (8, pa.float32())


@pytest.mark.parametrize("library", ["pandas", "polars", "duckdb", "datasets"])
def test_other_libraries_read_the_frames(library):
    module, table = pytest.importorskip(library), uneven()
    path = str(table.path)
    cells = {
        "pandas": lambda: map(np.stack, module.read_parquet(path)["logmel"]),
        "polars": lambda: module.read_parquet(path)["logmel"].to_list(),
        "duckdb": lambda: [row[0] for row in module.read_parquet(path)["logmel"].fetchall()],
        "datasets": lambda: module.Dataset.from_parquet(path, cache_dir="hf")["logmel"],
    }[library]()
    assert [np.asarray(cell).tolist() for cell in cells] == [f.tolist() for f in table.frames()]


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_scale_is_fitted_per_band_on_the_training_frames(scale):
    raw, scaled = uneven(), uneven(scale=scale)
    training = np.concatenate(raw.frames("training"), dtype=float)
    offset, divisor = (
        (training.mean(0), training.std(0))
        if scale == "standard"
        else (training.min(0), np.ptp(training, axis=0))
    )
    expected = (np.concatenate(raw.frames()) - offset) / divisor
    np.testing.assert_allclose(np.concatenate(scaled.frames()), expected, atol=1e-5)
    assert np.array_equal(scaled.featurize("in/a/0.wav")[0], scaled.frames()[0])


def test_folds_scale_each_band_from_their_own_rows():
    table, rows = even(scale="standard"), np.arange(0, 20, 3)
    refitted = table.refitted(table.xy()[0], rows)[rows]
    np.testing.assert_allclose([refitted.mean((0, 1)), refitted.std((0, 1)) - 1], 0, atol=1e-5)


def test_own_two_dimensional_array_keeps_its_shape_only_without_pooling():
    uneven()
    table = featmill.build("audio", "in", featurizer=strips, pool="none", scale="minmax")
    assert table.features == ["strips", "peak"]
    assert {each.shape for each in table.frames()} == {(40, 3), (90, 3)}
    assert table.xy(feature="peak")[0].shape == (21, 1)
    assert len(table.featurize("in/a/long.wav", strips)[0]) == 90 * 3 + 1
    assert len(featmill.build("audio", "in", featurizer=strips, duration=0.25).features) == 121
    options = {"featurizer": strips, "pool": "none"}
    assert built_bytes("audio", "in", **options) == fresh_bytes("audio", "in", **options)


def test_own_array_with_time_last_is_told_to_turn():
    uneven()
    with pytest.raises(FeatmillError, match="return the transpose"):
        featmill.build(
            "audio", "in", pool="none", featurizer=lambda a, r: {"x": strips(a, r)["strips"].T}
        )


def test_several_featurizers_are_a_column_each():
    table = even(mfcc=5)
    assert table.features == ["mfcc", "logmel"]
    assert table.xy(feature="mfcc")[0].shape == (20, 24, 5)
    assert table.xy()[0].shape == (20, 24 * 5 + 26 * 8)
    with pytest.raises(UsageError, match="Name one of mfcc, logmel"):
        table.frames()


def test_npz_keeps_the_shape_and_text_is_flat():
    table = even()
    X, _ = table.xy("testing")
    for format in ("npz", "txt", "csv"):
        table.export("out", format)
    saved = np.load("out/testing.npz")["X"]
    assert saved.dtype == np.float32
    assert np.array_equal(saved, X)
    assert np.array_equal(np.loadtxt("out/testing.txt", delimiter=",")[:, :-1], X.reshape(4, -1))
    assert pd.read_csv("out/testing.csv")["logmel_3_7"].tolist() == pytest.approx(X[:, 3, 7])


def test_npz_of_any_lengths_has_the_frames_end_to_end():
    (table := uneven(split="none")).export("out", "npz")
    saved = np.load("out/training.npz")
    assert saved["lengths"].tolist() == list(map(len, table.frames()))
    assert np.array_equal(saved["X"], np.concatenate(table.frames()))
    with pytest.raises(FeatmillError, match="only format='npz'"):
        table.export("out")


def test_analyses_flatten_rows_of_one_length():
    table = even(scale="standard")
    (X, y), (tested, _) = (table.xy(split) for split in ("training", "testing"))
    peer = KNeighborsClassifier(1).fit(X.reshape(12, -1), y).predict(tested.reshape(4, -1))
    found = featmill.knn(table, k=1, metric="euclidean", cv=2).predictions
    assert found.query("split == 'testing'").prediction.tolist() == peer.tolist()
    assert featmill.nb(table).features[9] == "logmel_1_1"
    assert featmill.kmeans(table, k=2).features[-1] == "logmel_25_7"
    assert featmill.predict(table, "in/b/0.wav").labels == ["b"]
    featmill.pca(table, output="out")
    reduced = featmill.load("out/reduced.parquet")
    np.testing.assert_allclose(reduced.featurize("in/a/0.wav")[0], reduced.xy()[0][0])
    put("longer.wav", encoded(sound(0, 9000), 16_000))
    for each in (table, reduced):
        with pytest.raises(FeatmillError, match="duration="):
            featmill.predict(each, "longer.wav")


@pytest.mark.parametrize("analysis", ["knn", "nb", "kmeans", "pca"])
def test_analyses_say_how_to_pool_rows_of_any_lengths(analysis):
    with pytest.raises(FeatmillError, match=r"differ in length.*pool='mean'"):
        getattr(featmill, analysis)(uneven())


def test_describe_draws_a_spectrogram_of_each_class():
    report = featmill.describe(table := uneven(), output="card.html")
    *panels, _ = report.figures["spectrograms"].axes
    assert [axes.get_title() for axes in panels] == ["a", "b"]
    assert np.array_equal(panels[1].images[0].get_array(), table.frames()[16].T)
    assert {axes.get_ylabel() for axes in report.figures["features"].axes} - {""} == {"frames"}
    assert report.features[2]["mean"] == pytest.approx(np.concatenate(table.frames())[:, 2].mean())


def test_diff_compares_frames():
    first = uneven(output="first.parquet")
    assert featmill.diff(first, first).same
    put("in/b/0.wav", encoded(sound(1234, 4000), 16_000))
    second = featmill.build("audio", "in", logmel=8, pool="none")
    largest = np.abs(first.frames()[11] - second.frames()[11]).max()
    assert featmill.diff(first, second).largest_difference == largest
    assert "has the shapes (26, 8) and (51, 8)" in str(featmill.diff(first, even(duration=0.5)))


@pytest.mark.parametrize(
    "make", [even, uneven, lambda: featmill.build("audio", class_folders(each=10))]
)
@pytest.mark.parametrize("load", [3000, 1 << 28])
def test_batches_give_each_row_of_the_split_once_with_its_class(monkeypatch, make, load):
    monkeypatch.setattr(arrays, "LOAD_BYTES", load)
    table = make()
    rows = table.frames("training") if table.recipe["pool"] == "none" else table.xy("training")[0]
    labels = table.column("label")[table.rows("training")]
    expected = [(row.astype("f").tobytes(), label) for row, label in zip(rows, labels, strict=True)]

    def one_pass(seed):
        batches = list(table.batches("training", 5, seed=seed))
        assert [len(y) for _, y in batches] == [5, 5, len(expected) - 10]
        return [
            (x.tobytes(), table.classes[n]) for X, y in batches for x, n in zip(X, y, strict=True)
        ]

    assert one_pass(None) == expected
    assert sorted(one_pass(0)) == sorted(expected)
    assert one_pass(0) == one_pass(0) != one_pass(1)


def test_batches_mix_the_classes_of_a_table_that_is_not_held_whole(monkeypatch):
    table = featmill.build(
        "audio", class_folders(classes="abcd", each=60), logmel=8, pool="none", split="none"
    )
    monkeypatch.setattr(arrays, "LOAD_BYTES", table.file.size // 8)
    assert min(len(set(y)) for _, y in table.batches("training", 24)) == 4


def test_batches_of_a_regression_hold_its_numbers():
    lines = [f"{n / 7},{n * 1.5}" for n in range(50)]
    table = featmill.build("csv", put("t.csv", "\n".join(["x,label", *lines])))
    X, y = next(table.batches("training", 8))
    assert X.dtype == y.dtype == np.float32
    np.testing.assert_allclose(y, X[:, 0] * 10.5, rtol=1e-5)
