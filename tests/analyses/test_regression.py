import numpy as np
import pytest
from sklearn import metrics
from sklearn.neighbors import KNeighborsRegressor

import featmill
from tests.making import put

RANDOM = np.random.default_rng(0)
SIZES = RANDOM.uniform(20, 200, 200)
HOUSES = {
    "size": SIZES,
    "age": RANDOM.uniform(0, 9, 200),
    "label": SIZES * 3 + RANDOM.normal(0, 9, 200),
}


def three(true, predicted):
    scores = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    return pytest.approx([score(true, predicted) for score in scores])


@pytest.mark.parametrize(
    ("values", "rows", "options", "task"),
    [
        (21, 200, {}, "regression"),
        (20, 100, {}, "classification"),
        (21, 210, {}, "classification"),
        (21, 210, {"limit": 100}, "classification"),
        (21, 200, {"task": "classification"}, "classification"),
        (3, 200, {"task": "regression"}, "regression"),
    ],
)
def test_label_of_many_numbers_is_a_quantity(table_of, capsys, values, rows, options, task):
    table = table_of({"x": np.arange(rows) ** 2, "label": np.arange(rows) % values}, **options)
    assert table.task == table.recipe["task"] == task
    assert f"Task: {task}" in capsys.readouterr().err


def test_class_folders_are_classes_however_many():
    for number in range(90):
        put(f"in/{number % 30}/{number}.pgm", b"P5 1 1 255\n%c" % number)
    assert featmill.build("images", "in").task == "classification"


def test_scores_and_baseline_equal_scikit_learns(table_of, run_json):
    table = table_of(HOUSES)
    assert [len(table.rows(split)) for split in ("training", "development")] == [120, 40]
    found = run_json("knn", table.path, "--k", "1,4,9", "--compare-sklearn")
    training, (X, y) = table.xy("training"), table.xy("development")
    for entry in found["grid"]:
        peer = KNeighborsRegressor(entry["k"], metric=entry["metric"]).fit(*training)
        assert [entry[name] for name in ("rmse", "mae", "r2")] == three(y, peer.predict(X))
        assert ("accuracy" not in entry, entry["sklearn"]["differing"]) == (True, 0)
    assert found["best"]["rmse"] == min(entry["rmse"] for entry in found["grid"])
    y = table.xy("testing")[1]
    mean = np.full(len(y), training[1].mean())
    assert list(found["testing"]["baseline"].values()) == three(y, mean)


def test_predict_averages_and_nb_refuses(table_of, run):
    table, new = table_of(HOUSES), put("new.csv", "size,age\n100,4\n")
    expected = KNeighborsRegressor(4).fit(*table.xy("training")).predict([[100, 4]])
    assert featmill.predict(table, new, k=4, metric="euclidean").labels == pytest.approx(expected)
    for words in (["nb", table.path], ["predict", table.path, new, "--model", "nb"]):
        assert "needs classes" in run(*words, status=1).stderr
    assert "Choose from rmse" in run("knn", table.path, "--score", "f1", status=2).stderr


def test_plots_are_those_of_a_regression(table_of):
    table = table_of(HOUSES)
    report = featmill.knn(table, cv=3, output="out")
    assert {"k_rmse", "k_mae", "k_r2", "fit"} <= report.figures.keys() - {"confusion"}
    points = report.figures["fit"].axes[0].collections[0].get_offsets()
    assert [report.testing[name] for name in ("rmse", "mae", "r2")] == three(*points.T)
    assert "for regression" in repr(featmill.describe(table, output="card.html"))
