import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featmill import algorithms
from featmill.analyses.scores import Tally


@pytest.mark.parametrize("classes", [5, 6000])
@given(rows=st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=2, max_size=30))
def test_a_tally_in_batches_equals_the_plain_scores(classes, rows):
    true, *predicted = np.transpose(rows)
    tally = Tally(2, classes)
    for part in np.array_split(np.arange(len(true)), 2):
        tally.add(true[part], np.array(predicted)[:, part])
    for result, labels in zip(tally.results(), predicted, strict=True):
        for name in ("accuracy", "precision", "recall", "f1"):
            assert result[name] == pytest.approx(getattr(algorithms, name)(true, labels))
        if classes == 5:
            assert (
                result["confusion"] == algorithms.confusion_matrix(true, labels, range(5))
            ).all()
