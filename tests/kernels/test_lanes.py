import numpy as np
import pytest

from featmill.kernels.lanes import _transposing


@pytest.mark.parametrize(("count", "near"), [(4, 2), (8, 2), (8, 4), (16, 4)])
def test_shuffles_transpose_at_the_widths_of_every_processor(count, near):
    square = np.arange(count**2).reshape(count, count)
    rows, step = square.copy(), count // 2
    while step:
        for top in (row for row in range(count) if not row & step):
            pair = [top, top + step]
            rows[pair] = rows[pair].ravel()[np.array(_transposing(count, step, near))]
        step //= 2
    assert np.array_equal(rows, square.T)
