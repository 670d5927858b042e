import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs

from featmill import parallel
from featmill.algorithms import KMeans, kmeans, points
from featmill.algorithms.kmeans import quantize

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("rows", "columns", "k"), [(333, 1, 3), (1000, 3, 8), (2001, 40, 11)])
@pytest.mark.parametrize("settings", [{"tol": 0}, {"tol": 1e-2}, {"max_iter": 3}])
def test_same_start_gives_scikit_learns_clusters(rows, columns, k, settings):
    X, _ = make_blobs(rows, columns, cluster_std=6, random_state=0)
    ours = KMeans(k, init=X[:k], **settings).fit(X)
    theirs = cluster.KMeans(k, init=X[:k], **settings).fit(X)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(theirs.inertia_), theirs.n_iter_)
    assert ours.score(X[:50]) == pytest.approx(theirs.score(X[:50]))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1), st.data())
def test_clusters_are_never_empty_and_centres_are_their_means(rows, data):
    X = np.array(rows) / 10
    k = data.draw(st.integers(1, len(set(rows))))
    init = data.draw(st.sampled_from(["k-means++", np.full((k, 2), 99)]))
    model = KMeans(k, init=init, n_init=1, tol=0).fit(X)
    assert set(model.labels_) == set(range(k))
    means = [X[model.labels_ == each].mean(axis=0) for each in range(k)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ == pytest.approx((cdist(X, means).min(axis=1) ** 2).sum())


def test_large_offset_changes_no_cluster():
    X, _ = make_blobs(500, centers=5, random_state=0)
    near, far = (KMeans(5, n_init=1).fit(rows) for rows in (X, X + 1e9))
    np.testing.assert_array_equal(near.labels_, far.labels_)


def test_points_are_drawn_by_weight_times_squared_distance():
    rows = np.arange(100.0)[:, None] % 7
    weights = np.arange(100) % 3
    seeding = points.Seeding(points.Points(rows, weights))
    seeding.add(np.array([2.0]))
    shares = weights * (rows[:, 0] - 2) ** 2
    drawn = seeding.draw((np.arange(shares.sum()) + 0.5) / shares.sum())
    np.testing.assert_array_equal(drawn[::-1], rows.repeat(shares.astype(int), axis=0))
    squares = np.minimum((rows - 2) ** 2, (rows - rows[:6].T) ** 2)
    np.testing.assert_array_equal(seeding.inertias_with(rows[:6]), weights @ squares)


def test_seed_decides_the_result():
    X = np.random.default_rng(0).random((300, 2))
    first, again, other = (KMeans(n_init=1, random_state=s).fit(X).inertia_ for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("n_init", [1, 4])
def test_number_of_cores_changes_no_bit(n_init, monkeypatch):
    for module in (kmeans, points):
        monkeypatch.setattr(module, "WORTH_THREADS", 1e5)
    X = np.random.default_rng(0).random((5000, 4))
    results = set()
    for cores in (1, 2, 5):
        monkeypatch.setattr(parallel, "cores", lambda cores=cores: cores)
        model = KMeans(n_init=n_init, max_iter=8).fit(X)
        results.add((model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_))
    assert len(results) == 1


@pytest.mark.parametrize(
    ("k", "best"),
    [(1, 61.5627), (2, 43.9941), (3, 29.1031), (4, 19.8554), (5, 17.3859), (8, 11.8705)],
)
def test_default_inertia_on_the_songs_is_near_the_known_best(shared, k, best):
    songs = pd.read_csv(shared / "spotify/spotify.csv")[["acousticness", "speechiness", "liveness"]]
    songs = songs[((songs - songs.mean()).abs() < 3 * songs.std(ddof=0)).all(axis=1)]
    songs = (songs - songs.min()) / (songs.max() - songs.min())
    for seed in range(10):
        assert KMeans(k, random_state=seed).fit(songs).inertia_ == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_tiger_in_16_colours_is_within_60(shared, seed):
    with Image.open(shared / "tiger.jpg") as image:
        pixels = np.asarray(image).reshape(-1, 3)
    palette, places = quantize(pixels, 16, 50, seed)
    assert palette.shape == (16, 3)
    assert np.linalg.norm(palette[places] - pixels / 255) <= 60


def test_image_with_few_colours_keeps_them_all():
    pixels = np.uint8([[255, 0, 7]] * 5000 + [[0, 0, 0], [1, 2, 3]])
    palette, places = quantize(pixels, 16, 50, 0)
    assert len(palette) == 3
    np.testing.assert_array_equal(palette[places], pixels / 255)


def test_palette_weighs_colours_by_their_pixels():
    palette, _ = quantize(np.uint8([[0, 0, 0]] * 4 + [[255, 0, 255]]), 1, 50, 0)
    np.testing.assert_allclose(palette, [[0.2, 0, 0.2]])


def test_palette_may_pass_256_colours():
    pixels = np.random.default_rng(0).integers(256, size=(2000, 3), dtype=np.uint8)
    palette, places = quantize(pixels, 300, 5, 0)
    np.testing.assert_allclose(
        np.linalg.norm(palette[places] - pixels / 255, axis=1),
        cdist(pixels / 255, palette).min(axis=1),
        atol=1e-12,
    )


def test_colourful_image_is_never_held_as_floats(monkeypatch):
    monkeypatch.setattr(kmeans, "MOST_COLOURS", 5000)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    pixels = np.random.default_rng(0).integers(256, size=(2_000_000, 3), dtype=np.uint8)
    quantize(pixels[:99], 8, 50, 0)
    tracemalloc.start()
    palette, places = quantize(pixels, 8, 50, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * pixels.nbytes
    octants = 0.5**2 / 12  # the mean squared error of cutting each side of the cube in two
    assert np.mean((palette[places] - pixels / 255) ** 2) < 1.05 * octants
