import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from featmill.splits.assignment import assign, sample
from featmill.splits.units import link

seeds = st.integers(0, 1000)


@given(st.lists(st.tuples(st.integers(-1, 12), st.integers(-1, 12)), min_size=1, max_size=25))
def test_units_are_the_connected_components(pairs):
    keys = np.transpose(pairs)
    linked = sum((key[:, None] == key) & (key >= 0) for key in keys)
    expected, units = connected_components(linked)[1], link(len(pairs), keys)
    assert np.array_equal(units[:, None] == units, expected[:, None] == expected)


@given(
    st.lists(st.tuples(st.integers(0, 15), st.integers(0, 3)), min_size=3, max_size=60),
    st.lists(st.integers(1, 90), min_size=2, max_size=5),
    seeds,
)
def test_no_unit_is_cut_and_no_part_is_empty(rows, shares, seed):
    groups, classes = np.transpose(rows)
    assume(len(set(groups)) >= len(shares))
    parts = assign(link(len(rows), [groups]), classes, shares, seed)
    assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
    assert set(parts) == set(range(len(shares)))


@given(st.lists(st.integers(8, 90), min_size=1, max_size=20), seeds)
def test_each_class_and_the_whole_are_in_proportion(sizes, seed):
    classes = np.repeat(range(len(sizes)), sizes)
    parts = assign(np.arange(len(classes)), classes, [60, 20, 20], seed)
    for rows in (parts, *(parts[classes == each] for each in range(len(sizes)))):
        assert np.abs(np.bincount(rows) - len(rows) * np.array([0.6, 0.2, 0.2])).max() < 2


def test_rare_classes_reach_training_first():
    classes = np.repeat(range(20), 2)
    assert set(classes[assign(np.arange(40), classes, [60, 20, 20], 0) == 0]) == set(range(20))


@given(st.lists(st.integers(20, 90), min_size=1, max_size=5), st.integers(15, 20), seeds)
def test_sample_is_stratified(sizes, count, seed):
    classes = np.repeat(range(len(sizes)), sizes)
    rows = sample(classes, count, seed)
    assert len(set(rows)) == count
    assert np.abs(np.bincount(classes[rows]) - count * np.array(sizes) / sum(sizes)).max() < 2
