import math

import numpy as np
import pytest

from fastcluster_vn._core.vectors import rows_at, weighted_sum


@pytest.mark.parametrize("count", [0, 1, 7, 256, 257, 100_003])
def test_weighted_sums_are_near_the_exact_ones(count):
    values, weights = np.random.default_rng(count).random((2, count))
    assert weighted_sum(values) == pytest.approx(math.fsum(values), rel=1e-15)
    expected = math.fsum(values**2 * weights)
    assert weighted_sum(values, weights, squared=True) == pytest.approx(expected, rel=1e-15)


def test_weights_of_another_length_are_refused():
    with pytest.raises(ValueError, match="3 weights"):
        weighted_sum(np.ones(3), np.ones(2))


def test_rows_are_found_along_the_running_sum_and_never_weigh_nothing():
    rng = np.random.default_rng(0)
    weights = np.r_[0, rng.integers(3, size=50), 0].astype(float)
    shares = [0, *rng.random(100), 1 - 2**-53]
    rows = rows_at(weights, shares)
    ends = weights.cumsum()
    assert rows[:-1] == ends.searchsorted(np.multiply(shares[:-1], ends[-1]), "right").tolist()
    assert rows[-1] == weights.nonzero()[0][-1]
