import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from featmill.algorithms import accuracy, confusion_matrix, f1, precision, recall
from featmill.algorithms.metrics import Tally


def test_true_labels_are_in_rows():
    counts = confusion_matrix([0, 1, 1, 0, 0, 1, 0], [0, 0, 1, 0, 1, 1, 0])
    assert counts.tolist() == [[3, 1], [1, 2]]
    assert confusion_matrix([0, 0], [0, 1]).tolist() == [[1, 1], [0, 0]]


def test_given_labels_choose_and_order_the_classes():
    counts = confusion_matrix(list("aabc"), list("abbb"), labels=["b", "z", "a"])
    assert counts.tolist() == [[1, 0, 0], [0, 0, 0], [1, 0, 1]]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 5)), min_size=1), st.booleans())
def test_scores_are_scikit_learns(pairs, text):
    labels = np.array(pairs, str if text else int).T
    macro = metrics.precision_recall_fscore_support(*labels, average="macro", zero_division=0)
    assert [score(*labels) for score in (precision, recall, f1)] == pytest.approx(macro[:3])
    assert accuracy(*labels) == metrics.accuracy_score(*labels)
    np.testing.assert_array_equal(confusion_matrix(*labels), metrics.confusion_matrix(*labels))


@pytest.mark.parametrize("confusions", [False, True])
@given(rows=st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=2, max_size=30))
def test_tally_in_batches_equals_scikit_learns_scores(confusions, rows):
    true, *predicted = np.transpose(rows)
    tally = Tally(2, 5, confusions)
    for part in (slice(1), slice(1, None)):
        tally.add(true[part], np.array(predicted)[:, part])
    for result, own in zip(tally.results(), predicted, strict=True):
        macros = metrics.precision_recall_fscore_support(
            true, own, average="macro", zero_division=0
        )
        found = [result[name] for name in ("accuracy", "precision", "recall", "f1")]
        assert found == pytest.approx([metrics.accuracy_score(true, own), *macros[:3]])
        if confusions:
            expected = metrics.confusion_matrix(true, own, labels=range(5))
            assert result["confusion"].tolist() == expected.tolist()
