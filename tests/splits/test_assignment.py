import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from featmill.splits.assignment import _in_order, assign, assign_folds, sample
from featmill.splits.units import link

seeds = st.integers(0, 1000)


@given(st.lists(st.tuples(st.integers(-1, 12), st.integers(-1, 12)), min_size=1, max_size=25))
def test_units_are_the_connected_components(pairs):
    keys = np.transpose(pairs)
    linked = sum((key[:, None] == key) & (key >= 0) for key in keys)
    expected, units = connected_components(linked)[1], link(len(pairs), keys)
    assert np.array_equal(units[:, None] == units, expected[:, None] == expected)


@given(st.lists(st.tuples(st.sampled_from([0, 1 << 40, 2**64 - 99]), st.integers(0, 98))))
def test_keys_that_differ_only_in_their_low_bits_or_not_at_all_are_in_order(pairs):
    keys = np.array(list(map(sum, pairs)), np.uint64)
    assert np.array_equal(_in_order(keys), np.argsort(keys, kind="stable"))


SHARES = st.lists(st.integers(1, 90), min_size=2, max_size=3)


def drawn(keys, classes, shares=(60, 20, 20), seed=0, size=1, kept=None):
    """The split of each unit, of `size` rows each."""
    units = np.arange(len(keys)).repeat(size) * size
    keys, classes = (np.repeat(each, size) for each in (np.array(keys, np.uint64), classes))
    return assign(units, keys, classes, shares, seed, kept)[::size]


@given(
    st.lists(st.tuples(st.integers(0, 15), st.integers(0, 3)), min_size=3, max_size=60),
    SHARES,
    seeds,
)
def test_no_unit_is_cut_and_no_part_is_empty(rows, shares, seed):
    groups, classes = np.transpose(rows)
    assume(len(set(groups)) >= len(shares))
    units = link(len(rows), [groups])
    for parts in (
        assign(units, groups, classes, shares, seed),
        assign_folds(units, classes, len(shares), seed),
    ):
        assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
        assert set(parts) == set(range(len(shares)))


@given(st.lists(st.integers(8, 90), min_size=1, max_size=20), seeds)
def test_each_class_is_in_proportion(sizes, seed):
    classes = np.repeat(range(len(sizes)), sizes)
    parts = drawn(range(len(classes)), classes, seed=seed)
    for rows in (parts[classes == each] for each in range(len(sizes))):
        assert np.abs(np.bincount(rows) - len(rows) * np.array([0.6, 0.2, 0.2])).max() <= 1


def test_folds_of_many_small_classes_are_even():
    classes = np.repeat(range(50), 7)
    assert set(np.bincount(assign_folds(np.arange(350), classes, 5, 0))) == {70}


@settings(max_examples=300)
@given(
    st.lists(st.integers(3, 40), min_size=1, max_size=4),
    SHARES,
    seeds,
    st.integers(1, 3),
    st.data(),
)
def test_one_more_unit_moves_two_at_most_and_only_next_door(sizes, shares, seed, size, data):
    classes = np.repeat(range(len(sizes)), sizes)
    own, key = data.draw(st.sampled_from(range(len(sizes)))), data.draw(st.integers(200, 2**64 - 1))
    before = drawn(range(len(classes)), classes, shares, seed, size)
    after = drawn([*range(len(classes)), key], [*classes, own], shares, seed, size)[:-1]
    assert np.count_nonzero(before != after) <= len(shares) - 1
    assert np.abs(before - after).max() <= 1
    assert set(classes[before != after]) <= {own}


@given(st.lists(st.integers(0, 9), min_size=3, max_size=80), seeds)
def test_order_of_the_rows_and_names_of_the_classes_do_not_matter(classes, seed):
    order = np.random.default_rng(seed).permutation(len(classes))
    renamed = 9 - np.array(classes)[order]
    assert drawn(order, renamed).tolist() == drawn(range(len(classes)), classes)[order].tolist()


def test_new_units_make_up_what_the_kept_ones_lack():
    kept = np.array([0] * 60 + [2] * 15 + [-1] * 25)
    parts = drawn(range(100), [0] * 100, kept=kept)
    assert parts[:75].tolist() == kept[:75].tolist()
    assert np.bincount(parts).tolist() == [60, 20, 20]


def test_rare_classes_reach_training_first():
    classes = np.repeat(range(20), 2)
    assert set(classes[drawn(range(40), classes) == 0]) == set(range(20))


@given(st.lists(st.integers(20, 90), min_size=1, max_size=5), st.integers(15, 20), seeds)
def test_sample_is_stratified(sizes, count, seed):
    classes = np.repeat(range(len(sizes)), sizes)
    rows = sample(classes, count, np.arange(len(classes)), seed)
    assert len(set(rows)) == count
    assert np.abs(np.bincount(classes[rows]) - count * np.array(sizes) / sum(sizes)).max() < 2
