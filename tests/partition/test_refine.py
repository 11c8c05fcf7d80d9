import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastcluster_vn import KMeans
from fastcluster_vn._core.parallel import Run
from fastcluster_vn.partition._seeding import DensePool
from fastcluster_vn.partition.seeding import SparsePool

from support import assert_same_partition, blobs, sq_distances

SETS = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "birch1", "birch2", "d31", "r15"]


def finds_all(centers, truth):
    """A centroid index of 0: each side's centres are nearest to all of the other's."""
    table = sq_distances(centers, truth)
    return all(len(set(table.argmin(axis=axis))) == len(truth) for axis in (0, 1))


@pytest.mark.parametrize("name", SETS)
def test_finds_every_true_cluster(data_dir, name):
    data = np.load(data_dir / f"labelled/{name}.npz")
    X, y = data["X"], data["y"]
    truth = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
    models = [KMeans(len(truth), random_state=seed).fit(X) for seed in range(20)]
    assert sum(finds_all(model.cluster_centers_, truth) for model in models) >= 19
    best = KMeans(len(truth), init=truth, tol=0).fit(X).inertia_
    assert np.mean([model.inertia_ for model in models]) <= 1.001 * best


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("p", [1, 2, 3])
def test_mends_a_bad_start(p, kind):
    X, labels = blobs(1500, 6, 15, spread=0.4)
    start = X[labels < 3][:15]
    plain, refined = (
        KMeans(15, metric="minkowski", p=p, init=start, refine=refine).fit(kind(X))
        for refine in ("auto", True)
    )
    assert_same_partition(refined.labels_, labels)
    assert refined.inertia_ < 0.8 * plain.inertia_


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_few_remote_rows_get_a_centre_if_that_saves_most(kind):
    X = np.random.default_rng(0).normal(size=(5000, 20))
    X[:3, 1] += 60  # they cost 10,800, and halving the rest saves about 3,200
    model = KMeans(2, init=np.eye(1, 20) * [[1], [-1]], refine=True).fit(kind(X))
    assert_same_partition(model.labels_, np.arange(5000) < 3)


def test_keeps_only_gains():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    best = KMeans(12, n_init=30, tol=0, random_state=0).fit(X)
    again = KMeans(12, init=best.cluster_centers_, refine=True, tol=0).fit(X)
    assert again.inertia_ <= best.inertia_


def test_an_outlier_does_not_stop_the_iterations_early():
    X = np.random.default_rng(0).random((3000, 2))
    with_outlier = KMeans(21, random_state=0).fit(np.r_[X, [[1e9, 0]]])
    assert with_outlier.inertia_ < 1.02 * KMeans(20, random_state=0).fit(X).inertia_


@pytest.mark.kernel
@pytest.mark.parametrize("kind", ["euclidean", "manhattan", "sparse"])
@pytest.mark.parametrize("n_features", [1, 5, 40])
def test_seeding_equals_the_oracle(kind, n_features):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(2500, n_features)), rng.integers(3, size=2500) / 1.0
    if kind == "sparse":
        pool = SparsePool(sparse.csr_array(X), weights)
    else:
        pool = DensePool(X, weights, kind == "manhattan", Run())

    def costs(i):
        return weights * (np.abs(X - X[i]) ** (1 if kind == "manhattan" else 2)).sum(axis=1)

    pool.start(7)
    closest = costs(7)
    for n_trials in (1, 3, 4, 9, 2):
        shares = rng.random(n_trials)
        drawn = pool.draw(shares.tolist())
        assert weights[drawn].all()
        assert_allclose(drawn, np.cumsum(closest).searchsorted(shares * closest.sum()), atol=2)
        best = min(drawn, key=lambda i, closest=closest: np.minimum(closest, costs(i)).sum())
        assert pool.take_best(drawn) == best
        closest = np.minimum(closest, costs(best))
