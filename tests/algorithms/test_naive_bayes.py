import numpy as np
import pytest
from scipy.io import loadmat
from sklearn import naive_bayes
from sklearn.datasets import load_digits, make_blobs

from featmill.algorithms import GaussianNB

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("priors", [None, [0.7, 0.1, 0.2]])
def test_model_is_scikit_learns_without_smoothing(priors):
    X, y = make_blobs([9000, 500, 40], 6, cluster_std=7, random_state=0)
    ours = GaussianNB(priors).fit(X, y)
    theirs = naive_bayes.GaussianNB(priors=priors, var_smoothing=0).fit(X, y)
    for name in ("theta_", "var_", "class_prior_", "class_count_", "classes_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-11)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_pixels_that_are_constant_in_a_class_are_smoothed_as_in_scikit_learn():
    X, y = load_digits(return_X_y=True)
    ours, theirs = (kind().fit(X[:900], y[:900]) for kind in (GaussianNB, naive_bayes.GaussianNB))
    np.testing.assert_array_equal(ours.predict(X[900:]), theirs.predict(X[900:]))


def test_small_column_keeps_its_variance_beside_a_large_one():
    model = GaussianNB().fit([[0, 0], [2e-4, 2e6], [1e-3, 0], [12e-4, 2e6]], [0, 0, 1, 1])
    np.testing.assert_allclose(model.var_, [[1e-8, 1e12]] * 2)


@pytest.mark.parametrize("smoothing", [1e-9, 0])
def test_constant_column_changes_no_probability(smoothing):
    X, y = make_blobs(100, cluster_std=5, random_state=0)
    model = GaussianNB(var_smoothing=smoothing).fit(np.c_[X, np.full(100, 0.1)], y)
    expected = GaussianNB().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(np.c_[X, np.full(100, 1e6)]), expected)


def test_priors_decide_when_every_column_is_constant():
    X, y = np.ones((4, 2)), [0, 1, 1, 1]
    np.testing.assert_allclose(GaussianNB().fit(X, y).predict_proba([[5, 5]]), [[0.25, 0.75]])
    np.testing.assert_allclose(GaussianNB("equal").fit(X, y).predict_proba([[5, 5]]), [[0.5, 0.5]])
    assert GaussianNB([1, 0]).fit(X, y).predict_one([1, 1]) == 0


def test_densities_too_small_for_float64_still_compare():
    X, y = make_blobs(60, 3000, random_state=0)
    np.testing.assert_allclose(GaussianNB().fit(X, y).predict_proba(X), np.eye(3)[y])


def test_row_far_from_every_class_has_probabilities():
    model = GaussianNB().fit([[0], [0], [1e-3], [1e-3]], [0, 0, 1, 1])
    assert model.predict_proba([[1e149]]).sum() == pytest.approx(1)
    assert model.predict_one([1e-200]) == 0


def answer(train, test):
    """From each class's images, (count, 28, 28)."""
    train, test = (
        [np.c_[images.mean(axis=(1, 2)), images.std(axis=(1, 2))] for images in part]
        for part in (train, test)
    )
    model = GaussianNB("equal").fit(np.vstack(train), np.repeat([0, 1], list(map(len, train))))
    scores = [model.score(rows, [digit] * len(rows)) for digit, rows in enumerate(test)]
    return " ".join(f"{x:.6f}" for x in (*np.dstack([model.theta_, model.var_]).flat, *scores))


def both_digits(folder, pattern):
    return [loadmat(folder / pattern.format(digit))["target_img"] for digit in (0, 1)]


def test_known_answer_of_student_5486(shared):
    patterns = "digit{}_stu_train5486.mat", "digit{}_testset.mat"
    assert answer(*(both_digits(shared / "mat-digits-5486", each) for each in patterns)) == (
        "44.203894 116.700951 87.419077 102.464909 19.439622 31.988901 61.447707 83.545551 "
        "0.917347 0.923348"
    )


def test_known_answer_on_all_zeros_and_ones(shared):
    patterns = "train_{}_img.mat", "test_{}_img.mat"
    parts = [[x.T for x in both_digits(shared / "mat-digits", each)] for each in patterns]
    assert answer(*parts) == (
        "44.216828 115.265788 87.437299 101.480189 19.379654 31.446860 61.368797 82.690631 "
        "0.917347 0.923348"
    )
