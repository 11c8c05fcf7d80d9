import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastcluster_vn._core.parallel import Run
from fastcluster_vn._search.sums import ClusterSums


@pytest.mark.parametrize("convert", [np.float32, np.asfortranarray, sparse.csr_array])
def test_threads_that_share_the_clusters_follow_the_labels(convert):
    rng, n, k = np.random.default_rng(0), 2000, 30
    X = rng.normal(size=(n, 100)).astype(np.float32).astype(float)
    weights, labels = rng.integers(3, size=n) / 3, np.full(n, -1)
    one, three = (ClusterSums(convert(X), weights, k, Run(n_jobs)) for n_jobs in (1, 3))
    for share in (1, 0.9, 0.5, 0.4, 0.01, 1, 0):
        before = labels
        labels = np.where(rng.random(n) < share, rng.integers(-1, k - 1, n), labels)
        assert one.update(labels) == three.update(labels) == (labels != before).sum()
        members = (labels == np.arange(k)[:, None]) * weights
        assert_allclose(one.sums(), members @ X, atol=1e-11)
        assert_allclose(one.weights, members.sum(axis=1))
        assert_array_equal(one.counts, (members > 0).sum(axis=1))
        assert_array_equal(one.sums(), three.sums())
