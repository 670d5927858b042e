from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import featmill
from featmill import FeatmillError
from featmill.analyses import scores
from featmill.analyses.grid import best_of

TWO = ("no", "yes")  # with an odd k, no vote is tied and scikit-learn must agree


def expected(true, predicted):
    macro = metrics.precision_recall_fscore_support(true, predicted, average="macro")[:3]
    return pytest.approx([metrics.accuracy_score(true, predicted), *macro])


def four(entry):
    return [entry[name] for name in ("accuracy", "precision", "recall", "f1")]


def peer(table, entry, split):
    model = KNeighborsClassifier(entry["k"], metric=entry["metric"]).fit(*table.xy("training"))
    X, y = table.xy(split)
    return y, model.predict(X)


def test_grid_and_testing_scores_equal_scikit_learns(clouds, run_json):
    table = clouds(classes=TWO)
    result = run_json("knn", table.path, "--k", "1,3,5,9")
    assert len(result["grid"]) == 8
    for entry in result["grid"]:
        true, predicted = peer(table, entry, "development")
        assert four(entry) == expected(true, predicted)
        assert entry["confusion"] == metrics.confusion_matrix(true, predicted).tolist()
    assert result["best"]["accuracy"] == max(entry["accuracy"] for entry in result["grid"])
    assert four(result["testing"]) == expected(*peer(table, result["best"], "testing"))


def test_the_baseline_is_the_training_rows_commonest_class(clouds):
    table = clouds(classes=("a", "b", "b"))
    assert featmill.knn(table).testing["baseline"] == pytest.approx(2 / 3)


def test_ties_go_to_the_smaller_k_whatever_the_rounding():
    results = [{"k": 3, "f1": 0.1 + 0.2}, {"k": 2, "f1": 0.3}, {"k": 1, "f1": 0.2}]
    assert best_of(results, "f1")["k"] == 2


def test_the_score_decides_the_best(clouds):
    table = clouds(400, 2, classes=("a", "b", "b", "b", "b", "b"))
    reports = {score: featmill.knn(table, score=score) for score in ("accuracy", "recall")}
    assert reports["accuracy"].best["k"] != reports["recall"].best["k"]
    for score, report in reports.items():
        assert report.best[score] == report.grid[score].max()


@pytest.mark.parametrize("options", [{"fractions": "80,20"}, {"split": "none"}, {}])
def test_cross_validation_refits_scaling_and_pca_in_each_fold(clouds, options):
    wild = {"wild": np.random.default_rng(1).standard_cauchy(150)}
    table = clouds(classes=TWO, more=wild, scale="minmax", **options)
    cv = None if options else 5
    report = featmill.knn(table, k=[1, 5], metric="euclidean", cv=cv, pca=2, standardize=False)
    X, y = table.xy()
    folds = table.folds(5)
    scoring = np.concatenate([rows for _, rows in folds])
    assert not set(scoring) & set(table.rows("testing"))
    for entry in report.to_dict()["grid"]:
        steps = [MinMaxScaler(), *[PCA(2)] * bool(entry["components"])]
        model = make_pipeline(*steps, KNeighborsClassifier(entry["k"]))
        predicted = [model.fit(X[fit], y[fit]).predict(X[rows]) for fit, rows in folds]
        assert four(entry) == expected(y[scoring], np.concatenate(predicted))
    assert (report.testing is None) == ("split" in options)


def test_cross_validation_keeps_groups_together(table_of):
    person = np.repeat(np.arange(12), 10)
    place = person + np.random.default_rng(0).normal(0, 0.01, 120)
    columns = {"x": place, "person": [f"p{n}" for n in person], "label": person % 2}
    apart = featmill.knn(table_of(columns, split="none", group="person"), k=1)
    mixed = featmill.knn(table_of(columns, split="none"), k=1)
    assert apart.best["accuracy"] < 0.5 < mixed.best["accuracy"] == 1


@pytest.mark.parametrize("standardize", [None, True])
def test_curves_differ_by_pca_alone_which_is_fitted_on_training_rows(clouds, standardize):
    table = clouds(classes=TWO, more={"wide": np.random.default_rng(1).normal(0, 30, 150)})
    report = featmill.knn(table, k=3, metric="manhattan", pca="2,4", standardize=standardize)
    entries = report.to_dict()["grid"]
    assert [entry["components"] for entry in entries] == [None, 2, 4]
    X, y = table.xy("development")
    for entry in entries:
        steps = [StandardScaler(with_std=bool(standardize))]
        steps += [PCA(entry["components"])] if entry["components"] else []
        pipeline = make_pipeline(*steps, KNeighborsClassifier(3, p=1))
        assert four(entry) == expected(y, pipeline.fit(*table.xy("training")).predict(X))


def test_scoring_on_testing_rows_picks_nothing(clouds):
    table = clouds(classes=TWO)
    report = featmill.knn(table, k=[1, 3], score_on="testing")
    assert (report.best, report.testing) == (None, None)
    for entry in report.to_dict()["grid"]:
        true, predicted = peer(table, entry, "testing")
        assert four(entry) == expected(true, predicted)
        assert list(report.predictions[f"{entry['metric']}_k{entry['k']}"]) == list(predicted)


def test_every_k_gives_the_same_in_small_batches(clouds, monkeypatch):
    table = clouds()
    whole = featmill.knn(table, k="all")
    assert whole.grid.k.max() == len(table.rows("training"))
    assert "the best 20 of 180" in str(whole)
    monkeypatch.setattr("featmill.algorithms.knn._MOST_LABELS", 500)
    assert featmill.knn(table, k="all").to_dict() == whole.to_dict()


def test_too_many_classes_lose_only_their_confusion_matrices(clouds, monkeypatch):
    table = clouds(classes=range(30), task="classification")
    kept = featmill.knn(table)
    monkeypatch.setattr(scores, "MOST_CELLS", 100)
    dropped = featmill.knn(table)
    assert dropped.grid.equals(kept.grid)
    assert dropped.testing == kept.testing | {"confusion": None}


def test_a_metric_may_be_a_function(clouds):
    def taxicab(a, b):
        return np.abs(a - b).sum()

    frame = featmill.knn(clouds(60), k="1-3", metric=[taxicab, "manhattan"]).grid
    ours, built_in = (frame[frame.metric == name].f1 for name in ("taxicab", "manhattan"))
    assert list(ours) == list(built_in)


def test_comparison_counts_the_differences_that_ties_explain(clouds):
    table = clouds(300)
    report = featmill.knn(table, k="1-4", metric="euclidean", compare_sklearn=True)
    for entry in report.to_dict()["grid"]:
        assert four(entry["sklearn"]) == expected(*peer(table, entry, "development"))
    assert report.grid.differing[0] == 0 < report.grid.differing[1]
    assert report.grid.tied.equals(report.grid.differing)
    assert "ties explain every one" in str(report)


def test_a_dict_names_its_tables(clouds):
    report = featmill.knn({"narrow": clouds(features=1), "wide": clouds(features=8)}, k=3)
    assert list(report.tables.table) == ["narrow", "wide"]


def test_tables_of_one_file_name_are_told_apart(clouds, run_json):
    paths = ["narrow/t.parquet", "wide/t.parquet"]
    for path, features in zip(paths, (1, 8), strict=True):
        clouds(features=features, output=path)
    result = run_json("knn", *paths, "--k", "1,3", "--pca", 2, "-o", "out")
    assert [entry["table"] for entry in result["grid"]] == [paths[0]] * 4 + [paths[1]] * 8
    assert result["best"]["table"] == paths[1]
    assert result["testing"] == result["tables"][1]["testing"] != result["tables"][0]["testing"]
    written = {path.name for path in Path("out").iterdir()}
    assert {"confusion_narrow_t.png", "predictions_wide_t.csv", "k_f1.png", "tables.csv"} < written


@pytest.mark.parametrize("split", ["random", "none"])
def test_every_row_has_a_prediction_and_they_give_the_scores(clouds, run_json, split):
    table = clouds(split=split)
    result = run_json("knn", table.path, "-o", "out")
    frame = pd.read_csv("out/predictions.csv")
    assert list(frame.id) == list(table.column("id"))
    accuracies = (frame.label == frame.prediction)[frame.held_out].groupby(frame.split).mean()
    wanted = {"training": result["best"]["accuracy"]}
    if split == "random":
        wanted = {"development": wanted["training"], "testing": result["testing"]["accuracy"]}
    assert accuracies.to_dict() == pytest.approx(wanted)


def test_curves_have_a_line_for_each_metric(clouds):
    report = featmill.knn(clouds(), k="1-5")
    figure = report.figures["k_recall"]
    *metrics, chosen = (text.get_text() for text in figure.legends[0].get_texts())
    assert metrics == ["euclidean", "manhattan"]
    assert chosen == f"chosen: k = {figure.axes[0].collections[0].get_offsets()[0, 0]:.0f}"
    drawn = np.concatenate([line.get_ydata() for line in figure.axes[0].lines])
    assert list(drawn) == list(report.grid.recall)


def test_the_usual_ks_stop_at_the_number_of_rows_but_given_ones_are_refused(clouds):
    table = clouds(15)
    assert featmill.knn(table).grid.k.max() == 9
    with pytest.raises(FeatmillError, match="only 9 training rows"):
        featmill.knn(table, k="1-19")


def test_sources_folds_are_each_held_out_in_turn_and_averaged(clouds, run_json):
    table = clouds(
        classes=TWO, more={"fold": np.minimum(np.arange(150) % 7, 3) + 1}, scale="standard"
    )
    found = run_json("knn", table.path, "--cv", "folds", "--k", 3, "--metric", "euclidean")
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
    scores = cross_val_score(pipeline, *table.xy(), cv=PredefinedSplit(table.column("fold")))
    assert found["folds"] == pytest.approx(scores)
    assert [found["best"]["accuracy"], found["deviation"]] == pytest.approx(
        [scores.mean(), scores.std()]
    )
    assert found["testing"] is None


def test_every_settings_confusion_matrix_is_written_on_request(clouds):
    report = featmill.knn(
        clouds(), k=[1, 3], metric="euclidean", confusions=True, compare_sklearn=True
    )
    for entry in report.to_dict()["grid"]:
        name = f"confusion_euclidean_k{entry['k']}"
        assert report.frames[name].values.tolist() == entry["confusion"]
        assert report.frames[f"{name}_sklearn"].values.tolist() == entry["sklearn"]["confusion"]
        assert {f"{name}.png", f"{name}_sklearn.png"} <= report.files.keys()


def test_training_and_testing_points_are_drawn_apart(clouds):
    table = clouds(features=2, fractions="80,20")
    layers = featmill.knn(table, k=1).figures["classes"].axes[0].collections
    for layer, split in zip(layers, ("training", "testing"), strict=True):
        assert sorted(layer.get_offsets().tolist()) == sorted(table.xy(split)[0].tolist())


def test_tables_whose_splits_differ_are_called_so(clouds):
    first, scaled, other = clouds(), clouds(scale="minmax"), clouds(seed=1)
    assert featmill.knn([first, scaled], k=1).notes == []
    assert "splits of" in featmill.knn([first, other], k=1).notes[0]


def test_mfccs_are_advised_to_pool_and_not_to_scale():
    def notes(**options):
        return " ".join(
            featmill.knn(featmill.build("audio-mnist", demo=True, **options), k=1).notes
        )

    assert "--pool segments" in notes()
    assert "--scale" not in notes()
    assert "--pool" not in notes(pool="segments")
