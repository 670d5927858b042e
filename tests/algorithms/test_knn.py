import gzip
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier

from featmill.algorithms import KNN, grid_search


def plain_vote(labels):
    """The winner, and the neighbours that elected it."""
    top = Counter(labels).most_common(2)
    if len(top) == 2 and top[0][1] == top[1][1]:
        return plain_vote(labels[:-1])
    return top[0][0], labels


def on_a_line(labels, k):
    return KNN(k).fit(np.arange(1, len(labels) + 1)[:, None], labels)


def test_tied_vote_backs_off_until_it_is_broken():
    model = on_a_line(list("abbac"), 5)
    assert model.predict_one([0]) == "b"
    assert model.predict_proba([[0]]).tolist() == [[1 / 3, 2 / 3, 0]]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=14))
def test_every_k_votes_as_the_rule_says(labels):
    ks = range(1, len(labels) + 1)
    model = on_a_line(labels, len(labels))
    assert model.predict_each([[0]], ks)[:, 0].tolist() == [plain_vote(labels[:k])[0] for k in ks]
    voters = plain_vote(labels)[1]
    shares = [voters.count(label) / len(voters) for label in model.classes_]
    assert model.predict_proba([[0]]).tolist() == [shares]
    assert model.tied([[0]]).tolist() == [len(voters) < len(labels)]


def test_predict_one_gives_a_plain_value():
    assert type(on_a_line([4, 5], 1).predict_one([0])) is int


def test_equal_distances_at_the_kth_place_count_as_tied():
    model = KNN(1).fit([[-1], [1], [5]], ["a", "b", "b"])
    assert model.predict([[0], [4]]).tolist() == ["a", "b"]
    assert model.tied([[0], [4]]).tolist() == [True, False]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("k", [1, 4, 7])
def test_only_tied_rows_differ_from_scikit_learn(metric, k):
    X, y = make_blobs(900, 5, centers=4, cluster_std=6, random_state=0)
    X, Q, y = X[:600].round(), X[600:].round(), y[:600]
    ours, theirs = KNN(k, metric).fit(X, y), KNeighborsClassifier(k, metric=metric).fit(X, y)
    clear = ~ours.tied(Q)
    assert 100 < clear.sum() < len(Q)
    np.testing.assert_array_equal(ours.predict(Q)[clear], theirs.predict(Q)[clear])
    np.testing.assert_array_equal(ours.predict_proba(Q)[clear], theirs.predict_proba(Q)[clear])


def test_predict_each_keeps_the_order_of_its_ks():
    X, y = make_blobs(400, cluster_std=5, random_state=1)
    ks = [300, 2, 9, 2]
    each = KNN().fit(X[:300], y[:300]).predict_each(X[300:], ks)
    np.testing.assert_array_equal(each, [KNN(k).fit(X[:300], y[:300]).predict(X[300:]) for k in ks])


def test_grid_holds_each_models_score():
    X, y = make_blobs(300, cluster_std=5, random_state=2)
    parts = X[:200], y[:200], X[200:], y[200:]
    assert grid_search(*parts) == {
        (metric, k): KNN(k, metric).fit(*parts[:2]).score(*parts[2:])
        for metric in ("euclidean", "manhattan")
        for k in range(1, 20)
    }
    assert list(grid_search(*parts, k=3, metrics="manhattan")) == [("manhattan", 3)]


def rows_right(X, y, X_dev, y_dev):
    """Euclidean, then Manhattan."""
    grid = grid_search(X, y, X_dev, y_dev, k=[1, 2, 3, 4, 5, 7, 9])
    counts = [round(score * len(y_dev)) for score in grid.values()]
    return counts[:7], counts[7:]


def test_known_answers_on_pima(shared):
    names = "training.txt", "development.txt"
    train, dev = (np.loadtxt(shared / "pimadiabetes" / name, delimiter=",") for name in names)
    assert rows_right(train[:, :8], train[:, 8], dev[:, :8], dev[:, 8]) == (
        [113, 113, 115, 115, 119, 122, 123],
        [116, 116, 120, 120, 120, 119, 123],
    )
    train, dev = ((part - train.min(axis=0)) / np.ptp(train, axis=0) for part in (train, dev))
    assert rows_right(train[:, :8], train[:, 8], dev[:, :8], dev[:, 8]) == (
        [110, 110, 124, 124, 116, 118, 118],
        [107, 107, 118, 118, 125, 122, 119],
    )


def test_known_answers_on_digit_images(shared):
    def read(name, header):
        content = gzip.decompress((shared / "mnist-idx" / name).read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    X = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    y = read("t10k-labels-idx1-ubyte.gz", 8)
    assert rows_right(X[:800], y[:800], X[800:950], y[800:950]) == (
        [130, 130, 128, 128, 127, 126, 124],
        [125, 125, 127, 128, 126, 121, 120],
    )


def test_known_answers_on_two_blobs():
    train, test = (make_blobs(200, centers=[(0, 0), (1, 2)], random_state=s) for s in (2019, 2020))
    grid = grid_search(*train, *test, k=range(1, 20, 2), metrics=["euclidean"])
    assert list(grid.values()) == [0.75, 0.825, 0.83, 0.83, 0.83, 0.835, 0.845, 0.86, 0.855, 0.855]
