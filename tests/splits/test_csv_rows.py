"""A CSV's rows and labels, as people edit and type them."""

import numpy as np
import pandas as pd
import pytest

import featmill
from featmill import FeatmillError
from tests.making import put


def written(header, rows):
    return put("t.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def by_x(table):
    return dict(zip(table.column("x"), table.column("split"), strict=True))


@pytest.mark.parametrize("title", ["No", "index"])
def test_renumbering_the_rows_does_not_redraw_the_split(title):
    def built(first):
        rows = [(place, n * n, n % 2) for place, n in enumerate(range(first, 200))]
        return by_x(featmill.build("csv", written(f"{title},x,label", rows)))

    before, after = built(0), built(1)
    assert sum(before[x] != split for x, split in after.items()) <= 2


def test_kept_split_follows_a_new_column_but_refuses_it_in_another_order():
    rows = [(n * n, n % 2) for n in range(200)]
    old = featmill.build("csv", written("x,label", rows), output="old.parquet")
    wider = [(x, x % 7, "ab"[label]) for x, label in rows]
    assert by_x(featmill.build("csv", written("x,z,label", wider), keep_split=old)) == by_x(old)
    np.random.default_rng(0).shuffle(wider)
    with pytest.raises(FeatmillError, match="cannot be the same rows"):
        featmill.build("csv", written("x,z,label", wider), keep_split=old)


def test_word_among_prices_is_a_bad_row_and_not_a_class():
    path = written("x,label", [(n * n, "unknown" if n == 5 else n * 3.5) for n in range(100)])
    with pytest.raises(FeatmillError, match=r"line 7, column 2 .*'unknown'"):
        featmill.build("csv", path)
    assert featmill.build("csv", path, skip_bad=True).task == "regression"


def test_two_folds_leave_one_to_choose_k_in():
    path = written("x,fold,label", [(n * n, n % 2 + 1, n // 50) for n in range(100)])
    report = featmill.knn(featmill.build("csv", path), k=[1, 3])
    assert report.scored_on == "cross-validation"
    assert report.testing["accuracy"] > 0.9


def test_table_that_is_long_enough_for_threads_has_every_cell_in_its_place():
    values = np.random.default_rng(0).normal(size=(25_000, 2)).round(3)
    frame = pd.DataFrame(values, columns=["a", "b"])
    frame["name"] = " row " + frame.index.astype(str)
    frame.to_csv("long.csv", index=False)
    built = featmill.build("csv", "long.csv", split="none", outliers=2).to_pandas()
    kept = frame[(np.abs(values - values.mean(axis=0)) < 2 * values.std(axis=0)).all(axis=1)]
    assert np.array_equal(built[["a", "b"]], kept[["a", "b"]])
    assert built["name"].tolist() == kept["name"].str.strip().tolist()
