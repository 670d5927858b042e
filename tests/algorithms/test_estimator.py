import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import csr_array
from sklearn.datasets import load_iris
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_clustering, check_estimator

import featmill
from featmill.algorithms import KNN, PCA, GaussianNB, KMeans, accuracy, euclidean, grid_search
from featmill.algorithms.kmeans import quantize
from featmill.errors import FeatmillError

X, Y = [[0, 1], [1, 0], [2, 2], [3, 5]], [0, 0, 1, 1]


@pytest.mark.filterwarnings("ignore:.*does not inherit", "ignore:Skipping check")
@pytest.mark.parametrize("estimator", [KNN(), GaussianNB(), KMeans(n_init=2), PCA()], ids=repr)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)


def test_scikit_learns_check_of_its_own_clusterers_passes():
    check_clustering("KMeans", KMeans())


@pytest.mark.parametrize(
    ("steps", "grid"),
    [
        ((PCA(), KNN()), {"pca__n_components": [1, 3], "knn__metric": ["euclidean", "manhattan"]}),
        ((KMeans(n_init=2), GaussianNB()), {"kmeans__n_clusters": [1, 3]}),
    ],
)
def test_pipeline_is_tuned_on_a_data_frame(steps, grid):
    iris = load_iris(as_frame=True)
    names = pd.Series(iris.target_names[iris.target])
    search = GridSearchCV(make_pipeline(*steps), grid, error_score="raise").fit(iris.data, names)
    assert 3 in search.best_params_.values()
    assert search.best_score_ > 0.88
    assert search.predict(iris.data[:1]).tolist() == ["setosa"]
    assert type(steps[0]).__name__ in search._repr_html_()


def test_pipeline_can_ask_for_data_frames():
    frame = pd.DataFrame(X, columns=["a", "b"], index=list("wxyz"))
    pipeline = make_pipeline(PCA(), KMeans(3)).set_output(transform="pandas")
    distances = pipeline.fit_transform(frame)
    assert list(pipeline[1].feature_names_in_) == ["pca0", "pca1"]
    assert list(distances.columns) == ["kmeans0", "kmeans1", "kmeans2"]
    assert list(distances.index) == list("wxyz")


def test_ordinary_use_imports_no_slow_library():
    script = f"""
import sys
from featmill.algorithms import *
X, y = {X} * 3, {Y} * 3
KNN().fit(X, y).score(X, y), GaussianNB().fit(X, y).score(X, y), f1(y, y)
KMeans(2).fit_transform(X), PCA().fit_transform(X)
print(*{{"sklearn", "pandas", "numba", "scipy", "joblib"}} & set(sys.modules))
"""
    exec(script, {})  # so that the kernels are compiled
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("\n", "")


def frame(*names):
    return pd.DataFrame(X, columns=names)


BAD = {
    "Choose at most 4": lambda: KNN(5).fit(X, Y),
    "k is 9": lambda: KNN().fit(X, Y).predict_each(X, [1, 9]),
    "whole number of at least 1, not 0": lambda: KNN(0).fit(X, Y),
    "not 2.5": lambda: KNN(2.5).fit(X, Y),
    "k is empty": lambda: grid_search(X, Y, X, Y, k=[]),
    "Choose euclidean, manhattan": lambda: KNN(metric="cosine").fit(X, Y),
    "metric gave NaN": lambda: KNN(metric=lambda a, b: np.nan).fit(X, Y).predict(X),
    "not one number": lambda: KNN(metric=lambda a, b: a - b).fit(X, Y).predict(X),
    "row 1, column 0": lambda: KNN(1).fit([[0, 1], [np.nan, 2]], [0, 1]),
    "NaN or infinity": lambda: PCA().fit(np.ma.masked_equal(X, 5)),
    "columns of text": lambda: PCA().fit([["a", 1], ["b", 2]]),
    "all of one length": lambda: PCA().fit([[1], [1, 2]]),
    "toarray": lambda: PCA().fit(csr_array(X)),
    "Reshape": lambda: KNN().fit(X, Y).predict([1, 2]),
    "expecting 2": lambda: KNN().fit(X, Y).predict_one([1, 2, 3]),
    "same order": lambda: KNN().fit(frame("a", "b"), Y).predict(frame("b", "a")),
    "each of the 4 rows": lambda: GaussianNB().fit(X, [0, 1]),
    "a label for each row": lambda: GaussianNB().fit(X, None),
    "have none": lambda: GaussianNB().fit(X, ["a", None, "b", "b"]),
    "of type float, str": lambda: GaussianNB().fit(X, ["a", np.nan, "b", "b"]),
    "have no label": lambda: GaussianNB().fit(X, [0, np.nan, 1, 1]),
    "continuous, such as 0.5": lambda: GaussianNB().fit(X, [0, 0.5, 1, 1]),
    "adding up to 1": lambda: GaussianNB([0.5, 0.6]).fit(X, Y),
    "var_smoothing must be": lambda: GaussianNB(var_smoothing=-1).fit(X, Y),
    "too large to square": lambda: KMeans(2).fit(np.multiply(X, 1e200)),
    "too small to square": lambda: PCA().fit(np.multiply(X, 1e-200)),
    "distinct training rows number only 4": lambda: KMeans(5).fit(X * 3),
    "a cluster would be empty": lambda: KMeans(5, init=np.zeros((5, 2))).fit(X * 3),
    "2 centres of 2 numbers": lambda: KMeans(2, init="random").fit(X),
    "seed must be": lambda: KMeans(2, random_state=-1).fit(X),
    "Convert the image": lambda: quantize(np.zeros((4, 3))),
    "have only 2": lambda: PCA(3).fit(X),
    "between 0 and 1": lambda: PCA(1.5).fit(X),
    "came from transform": lambda: PCA(1).fit(X).inverse_transform(X),
    "Call fit first": lambda: KMeans().predict(X),
    "no parameter 'k'": lambda: KNN().set_params(k=3),
    "never be equal": lambda: accuracy([1, 2], ["1", "2"]),
    "same number": lambda: euclidean([1], [1, 2]),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_explained(message):
    with pytest.raises(FeatmillError, match=message) as caught:
        BAD[message]()
    assert isinstance(caught.value, ValueError)


def test_failed_fit_leaves_no_model():
    model = KNN().fit(X, Y)
    with pytest.raises(ValueError, match="Choose at most 2"):
        model.fit(X[:2], Y[:2])
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X)


@pytest.mark.parametrize("last", [KNN(), GaussianNB(), KMeans(3)], ids=repr)
def test_metadata_is_routed(last):
    X, y = load_iris(return_X_y=True)
    groups, weights = np.arange(len(y)) % 3, (np.arange(len(y)) % 2).astype(float)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(PCA(2), sklearn.clone(last))
        folds = {"cv": GroupKFold(3), "error_score": "raise"}
        assert len(cross_val_score(pipeline, X, y, params={"groups": groups}, **folds)) == 3
        with pytest.raises(UnsetMetadataPassedError):
            pipeline.fit(X, y).score(X, y, sample_weight=weights)
        pipeline[-1].set_score_request(sample_weight=True)
        fitted = sklearn.clone(pipeline).fit(X, y)
        weighted = fitted.score(X, y, sample_weight=weights)
        assert weighted == pytest.approx(fitted.score(X[1::2], y[1::2]))
        assert weighted != pytest.approx(fitted.score(X[::3], y[::3]))


def test_global_transform_output_is_honoured_but_not_by_the_analyses():
    X, _ = load_iris(return_X_y=True)
    table = featmill.build("blobs", dimensions=5, samples=100)
    expected = featmill.knn(table, pca=2, k=1).to_dict(), featmill.pca(table).to_dict()
    with sklearn.config_context(transform_output="pandas"):
        assert list(PCA(2).fit_transform(X).columns) == ["pca0", "pca1"]
        assert type(PCA(2).set_output(transform="default").fit_transform(X)) is np.ndarray
        found = featmill.knn(table, pca=2, k=1).to_dict(), featmill.pca(table, output="o").to_dict()
    assert found == expected
