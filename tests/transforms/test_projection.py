import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from featmill.transforms.projection import projected


@pytest.mark.parametrize(("width", "count"), [(1, 1), (8, 2), (40, 10), (784, 9), (300, 300)])
def test_row_is_the_same_to_the_last_bit_alone_and_among_others(width, count):
    random = np.random.default_rng(0)
    rows, components = random.normal(size=(250, width)), random.normal(size=(count, width))
    mean, scale = random.uniform(1, 2, (2, width))
    together = projected(rows, mean, scale, components)
    np.testing.assert_allclose(together, (rows - mean) / scale @ components.T, atol=1e-10)
    for some in (slice(0, 1), slice(95, 97), slice(101, 250), slice(249, 250)):
        assert np.array_equal(projected(rows[some], mean, scale, components), together[some])


def test_rows_do_not_depend_on_how_many_threads_blas_has():
    random = np.random.default_rng(0)
    rows, components = random.normal(size=(96, 300)), random.normal(size=(50, 300))
    found = []
    for threads in (1, 8):
        with threadpool_limits(threads):
            found.append(projected(rows, np.zeros(300), 1, components))
    assert np.array_equal(*found)
