import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import featmill
from featmill.analyses import bayes


@pytest.mark.parametrize(("priors", "theirs"), [("equal", [0.5, 0.5]), ("empirical", None)])
def test_parameters_and_predictions_equal_scikit_learns(clouds, priors, theirs):
    table = clouds(300, 2, classes=("a", "b", "b", "b"))
    report = featmill.nb(table, priors=priors)
    peer = GaussianNB(priors=theirs, var_smoothing=0).fit(*table.xy("training"))
    assert np.allclose(report.means, peer.theta_)
    assert np.allclose(report.parameters.variance, peer.var_.ravel())
    assert report.accuracy == pytest.approx(peer.score(*table.xy("testing")))
    assert list(report.predictions.prediction) == list(peer.predict(table.xy()[0]))
    assert np.allclose(report.predictions.probability, peer.predict_proba(table.xy()[0]).max(1))


@pytest.mark.parametrize(("features", "classes"), [(3, "ab"), (2, "abc"), (1, "ab")])
def test_only_two_classes_of_two_features_have_an_answer(clouds, features, classes):
    assert featmill.nb(clouds(60, features, list(classes))).answer is None


def test_small_batches_give_the_same(clouds, monkeypatch):
    table = clouds()
    whole = featmill.nb(table)
    predictions = whole.predictions
    monkeypatch.setattr(bayes, "_MOST_SCORES", 20)
    batched = featmill.nb(table)
    assert batched.to_dict() == whole.to_dict()
    assert batched.predictions.prediction.equals(predictions.prediction)


def test_without_testing_rows_it_says_what_it_scored(clouds, run):
    table = clouds(split="none")
    result = run("nb", table.path)
    assert "no testing rows" in result.stderr
    assert "On the 150 training rows" in result.stdout


def test_a_class_missing_from_a_split_gives_null(tmp_path, run_json):
    (tmp_path / "training.txt").write_text("0,1,0\n1,0,0\n5,6,1\n6,5,1\n")
    (tmp_path / "testing.txt").write_text("0,0,0\n9,9,2\n")
    result = run_json("nb", featmill.build("txt", tmp_path).path)
    assert result["class_accuracy"] == [1, None, 0]
    assert result["means"] == [[0.5, 0.5], [5.5, 5.5], [None, None]]
    assert "Never predicted" in result["notes"][0]


def test_each_drawn_density_has_its_class_mean_and_unit_area(clouds):
    report = featmill.nb(clouds(features=1))
    lines = report.figures["densities"].axes[0].lines
    for line, (mean,) in zip(lines, report.means, strict=True):
        x, y = line.get_data()
        assert (x[y.argmax()], np.trapezoid(y, x)) == pytest.approx((mean, 1), abs=1e-3)
