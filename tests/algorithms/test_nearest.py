import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from featmill.algorithms import KNN, euclidean, manhattan
from featmill.algorithms.search import nearest

PLAIN = {
    "euclidean": lambda rows, query: np.sqrt(((rows - query) ** 2).sum(axis=1)),
    "manhattan": lambda rows, query: np.abs(rows - query).sum(axis=1),
}
DATA = {
    "normal": lambda r, shape: r.normal(size=shape),
    "offset": lambda r, shape: 1e9 + r.normal(size=shape),
    "far clusters": lambda r, shape: 1e7 * r.integers(3, size=(shape[0], 1)) + r.random(shape),
    "tenths": lambda r, shape: r.integers(6, size=shape) / 10,
    "near ties": lambda r, shape: r.integers(3, size=shape) + 1e-9 * r.random(shape),
    "copies": lambda r, shape: r.normal(size=(7, shape[1]))[r.integers(7, size=shape[0])],
    "all equal": lambda r, shape: np.full(shape, 0.1),
    "heavy tails": lambda r, shape: r.standard_cauchy(shape) ** 9,
    "sorted": lambda r, shape: r.random(shape).cumsum(axis=0),
    "uint8": lambda r, shape: r.integers(256, size=shape, dtype=np.uint8),
    "float32 by columns": lambda r, shape: np.asfortranarray(r.random(shape, np.float32)),
}
both_metrics = pytest.mark.parametrize("metric", PLAIN)


def find(rows, queries, k, metric):
    return KNN(k, metric).fit(rows, np.zeros(len(rows), int)).kneighbors(queries)


def assert_exact(rows, queries, ks, metric, measure=None):
    floats = [np.array(each, np.float64, order="C") for each in (rows, queries)]
    distances = np.array([(measure or PLAIN[metric])(floats[0], query) for query in floats[1]])
    order = np.argsort(distances, kind="stable")
    for k in ks:
        near, indices = find(rows, queries, k, metric)
        np.testing.assert_array_equal(indices, order[:, :k])
        np.testing.assert_array_equal(near, np.take_along_axis(distances, indices, axis=1))


def test_distances_of_two_points():
    assert euclidean((3, 4, 0), (0, 0, 12)) == 13
    assert manhattan((3, 4, 0), (0, 0, 12)) == 19
    assert euclidean(np.uint8([0]), np.uint8([200])) == 200
    assert euclidean([3 * 2.0**700, 0], [0, 4 * 2.0**700]) == 5 * 2.0**700


@pytest.mark.parametrize("queries", [1, 20])
def test_large_offset_keeps_the_nearer_row(queries):
    model = KNN(1).fit([[1e9], [1e9 + 3]], [0, 1])
    assert model.predict([[1e9 + 2]] * queries).tolist() == [1] * queries


@both_metrics
@pytest.mark.parametrize("columns", [1, 2, 5, 12, 43])
@pytest.mark.parametrize("kind", DATA)
def test_neighbours_are_numpys_to_the_last_bit(kind, columns, metric):
    points = DATA[kind](np.random.default_rng(columns), (1103, columns))
    assert_exact(points[:1001], points[970:], (1, 6, 64, 65, 1001), metric)


@both_metrics
@pytest.mark.parametrize("columns", [7, 8, 128, 129, 263, 784, 5001])
def test_long_rows_are_summed_as_numpy_sums_them(columns, metric):
    points = np.random.default_rng(0).normal(size=(90, columns))
    assert_exact(points[:70], points[70:], (3, 70), metric)


@both_metrics
@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize("exponent", [-1000, -520, -140, 126, 510, 1000])
def test_magnitude_changes_no_neighbour(exponent, columns, metric):
    points = np.random.default_rng(0).integers(-999, 999, (700, columns)) / 7
    near, indices = find(points[:600], points[600:], 5, metric)
    scaled = np.ldexp(points, exponent)
    scaled_near, scaled_indices = find(scaled[:600], scaled[600:], 5, metric)
    np.testing.assert_array_equal(scaled_indices, indices)
    np.testing.assert_array_equal(scaled_near, np.ldexp(near, exponent))


@both_metrics
def test_queries_far_outside_the_rows(metric):
    random = np.random.default_rng(0)
    queries = random.normal(size=(100, 3)) * 10.0 ** np.arange(100)[:, None]
    assert_exact(random.normal(size=(600, 3)), queries, (4,), metric)


@pytest.mark.parametrize("metric", [euclidean, manhattan])
@given(data=st.data(), columns=st.integers(1, 10), k=st.integers(1, 12))
def test_any_finite_points_match_the_public_functions(metric, data, columns, k):
    numbers = st.floats(-1e306, 1e306) | st.integers(-2, 2).map(float)
    points = data.draw(arrays(np.float64, (36, columns), elements=numbers))
    assert_exact(points[:24], points[24:], (k,), metric, measure=metric)


def test_any_function_is_a_metric():
    points = np.random.default_rng(0).integers(5, size=(80, 3))

    def chebyshev(a, b):
        return np.abs(a - b).max(axis=-1)

    def careless(a, b):
        a -= b
        b[:] = np.abs(a)
        return b.max()

    for metric in (chebyshev, careless):
        assert_exact(points[:60], points[60:], (1, 7, 60), metric, measure=chebyshev)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(nearest, "WORTH_THREADS", 1)
    points = np.random.default_rng(0).integers(9, size=(1500, 4))
    assert_exact(points[:900], points[900:], (5, 200), "euclidean")


@pytest.mark.parametrize("k", [3, 3000])
def test_memory_holds_a_small_part_of_the_distances(k, monkeypatch):
    monkeypatch.setattr(nearest, "WORTH_THREADS", np.inf)  # each thread has a part of its own
    points = np.random.default_rng(0).normal(size=(22_000, 14))
    model = KNN(k).fit(points[:20_000], np.arange(20_000) % 3)
    model.predict(points[:20])
    tracemalloc.start()
    model.predict(points[20_000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 2_000 * 8 / 20
