"""Medians and power means, as the labels change from one call to the next."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles.lloyd import best_centers

from fastcluster_vn._core.parallel import Run
from fastcluster_vn.partition._minimizers import Minimizers

pytestmark = pytest.mark.kernel

WEIGHTS = {
    "none": lambda rng, n: None,
    "whole": lambda rng, n: rng.integers(0, 4, n).astype(float),
    "real": lambda rng, n: rng.random(n),
    "a few huge": lambda rng, n: np.where(rng.random(n) < 0.002, 1e18, 1) * rng.random(n),
}


def awkward_columns(rng, n):
    return np.c_[
        rng.normal(size=n),
        rng.standard_cauchy(n),
        rng.integers(0, 5, n),
        rng.exponential(size=n) * (rng.random(n) < 0.5),
        np.where(rng.random(n) < 0.5, -100, 100) + rng.normal(size=n),
        1e9 + rng.integers(0, 300, n) * 2.0**-23,
        np.full(n, 7.0),
        np.arange(n),
        -np.arange(n) // 40,
    ]


@pytest.mark.parametrize("weighing", WEIGHTS)
@pytest.mark.parametrize("n_samples", [30, 400, 3000])
def test_medians_follow_rows_that_move(n_samples, weighing):
    rng = np.random.default_rng(n_samples)
    X, weights = awkward_columns(rng, n_samples), WEIGHTS[weighing](rng, n_samples)
    labels, centers = rng.integers(3, size=n_samples, dtype=np.int32), X[:4].copy()
    minimizers = Minimizers(X, weights, 4, 1, Run(2))
    for share in [0, 0.1, 0.02, 0, 0.002, 0.1, 0.1, 0.9, 0.05, 0.2, 0.01, 0.01, 0.1, 0.1, 0.1]:
        # Rows high in one column go to cluster 0, so that its median drifts out of its band.
        moves = rng.random(n_samples) < share
        labels[moves] = np.where(X[moves, 0] > 0.5, 0, rng.integers(1, 3, moves.sum()))
        expected = best_centers(
            X, np.ones(n_samples) if weights is None else weights, labels, centers, 1
        )
        centers = minimizers.centers(labels, centers)
        assert_allclose(centers, expected, rtol=1e-15)


@pytest.mark.parametrize("p", [1.01, 1.5, 2.5, 3])
@pytest.mark.parametrize("offset", [0, 1e-15, -1e-13])
def test_a_guess_on_or_beside_a_value_does_not_pass_for_the_minimum(p, offset):
    X, labels = np.array([[0.0], [1], [2], [3], [10]]), np.zeros(5, np.int32)
    found = Minimizers(X, None, 1, p, Run(1)).centers(labels, X[1:2] + offset)
    assert_allclose(found, best_centers(X, np.ones(5), labels, X[:1], p), atol=1e-9)
