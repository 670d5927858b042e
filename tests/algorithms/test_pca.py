import numpy as np
import pytest
from sklearn import decomposition
from sklearn.preprocessing import StandardScaler

from featmill.algorithms import PCA

pytestmark = pytest.mark.filterwarnings("error")


def correlated(rows, columns):
    random = np.random.default_rng(0)
    factors = random.normal(size=(rows, 5)) * [9, 7, 5, 3, 2] @ random.normal(size=(5, columns))
    return (factors + random.normal(size=(rows, columns))) * random.uniform(1, 9, columns) + 50


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("shape", [(30_000, 9), (20, 20), (15, 400), (1250, 1201)])
def test_components_are_scikit_learns(shape, standardize, offset):
    X = correlated(*shape) + offset
    scaler = StandardScaler(with_std=standardize).fit(X)
    ours = PCA(4, standardize).fit(X)
    theirs = decomposition.PCA(4, svd_solver="arpack", random_state=0).fit(scaler.transform(X))
    for name in ("components_", "explained_variance_", "explained_variance_ratio_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    np.testing.assert_allclose(ours.mean_, scaler.mean_)
    np.testing.assert_allclose(ours.scale_, scaler.scale_ if standardize else 1)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(scaler.transform(X)), atol=1e-7)


@pytest.mark.parametrize("shape", [(50, 6), (6, 50_000), (2, 1)])
def test_all_components_are_orthonormal_and_restore_the_rows(shape):
    X = correlated(*shape)
    model = PCA().fit(X)
    gram = model.components_ @ model.components_.T
    np.testing.assert_allclose(gram, np.eye(min(shape)), atol=1e-12)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)


@pytest.mark.parametrize(("share", "count"), [(0.5, 1), (0.64, 1), (0.65, 2), (1.0, 2)])
def test_share_keeps_the_fewest_components_that_reach_it(share, count):
    X = [[4, 0, 7], [-4, 0, 7], [0, 3, 7], [0, -3, 7]]
    assert PCA(share, standardize=False).fit(X).n_components_ == count


@pytest.mark.parametrize("shape", [(999, 4), (7, 30)])
@pytest.mark.parametrize("constant", [0, 0.1, 1e15 / 7])
def test_constant_column_takes_no_part(shape, constant):
    X = correlated(*shape)
    padded = np.c_[X, np.full(len(X), constant)]
    model = PCA(3).fit(padded)
    assert (model.mean_[-1], model.scale_[-1]) == (constant, 1)
    np.testing.assert_allclose(model.transform(padded), PCA(3).fit_transform(X), atol=1e-9)


def test_equal_rows_explain_nothing():
    model = PCA(0.9).fit(np.full((5, 3), 0.1))
    assert model.explained_variance_ratio_.tolist() == [0]
    assert model.transform([[0.1] * 3]).tolist() == [[0]]


def test_large_offset_loses_no_variance():
    X = correlated(500, 4)
    np.testing.assert_allclose(PCA().fit_transform(X + 1e9), PCA().fit_transform(X), atol=1e-6)


def test_signs_do_not_depend_on_the_order_of_the_rows():
    X = correlated(200, 2)  # two standardised columns give entries of equal size
    for seed in range(20):
        components = PCA().fit(np.random.default_rng(seed).permutation(X)).components_
        np.testing.assert_allclose(components[:, 0], 0.5**0.5)
