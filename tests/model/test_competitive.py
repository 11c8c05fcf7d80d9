import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import networks
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fastcluster_vn import CompetitiveLearning
from fastcluster_vn.model.competitive import ALGORITHMS
from fastcluster_vn.model.online import rounds

from contract import RANDOM_START, EstimatorContract, StreamContract
from support import P, Q, blobs, column, sq_distances

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


class TestContract(EstimatorContract, StreamContract):
    expected_failures = RANDOM_START

    def make(self):
        return CompetitiveLearning(4, random_state=0)

    def long_fit(self):
        return lambda: self.make().set_params(n_epochs=10**7).fit(self.rows(5000))


@pytest.mark.kernel
@settings(max_examples=20)
@each_algorithm
@given(
    st.integers(1, 300),
    st.integers(2, 14),
    st.sampled_from(["euclidean", "manhattan", "cosine"]),
    st.integers(0, 99),
)
def test_equals_the_oracle(algorithm, k, d, metric, seed):
    rng = np.random.default_rng(seed)
    X, init = rng.normal(size=(300, d)), rng.normal(size=(k, d))
    if k < 60:  # among more, a pull at the level of rounding would part the two
        init[k // 2] = init[0]  # a tie, which the lower unit wins
    expected = networks.online(
        X,
        init,
        np.geomspace(0.3, 0.01, 300),
        np.geomspace(3, 0.01, 300),
        metric,
        networks.by_rank if algorithm == "neural-gas" else networks.winner_only,
    )
    options = {"algorithm": algorithm, "metric": metric, "init": init, "revive": False}
    options |= {"learning_rate": 0.3, "final_learning_rate": 0.01, "reach": 3}
    network = CompetitiveLearning(k, n_epochs=1, shuffle=False, settle=False, **options).fit(X)
    assert_allclose(network.cluster_centers_, expected, atol=1e-10)
    assert network.wins_.sum() == 300

    stream = CompetitiveLearning(k, decay_rows=300, replay=False, **options)
    for chunk in np.split(X, [1, 30]):
        stream.partial_fit(chunk)
    assert_allclose(stream.cluster_centers_, expected, atol=1e-10)


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(("k", "d", "spread"), [(3, 1, 9), (21, 7, 1), (9, 61, 0.5), (30, 4, 0)])
def test_winners_known_beforehand_are_the_true_ones(metric, k, d, spread):
    """From far clusters, whose leads all last, to none, where they run out."""
    rng = np.random.default_rng(0)
    init = spread * rng.normal(size=(k, d))
    X = init[rng.integers(k, size=1500)] + rng.normal(size=(1500, d))
    init += rng.normal(size=(k, d))
    for rate in 0.3, 0.002:
        rates = np.full(len(X), rate)
        expected = networks.online(X, init, rates, rates, metric, networks.winner_only)
        options = {"learning_rate": rate, "final_learning_rate": rate, "revive": False}
        network = CompetitiveLearning(k, metric=metric, init=init, replay=False, **options)
        assert_allclose(network.partial_fit(X).cluster_centers_, expected, atol=1e-10)
        assert_array_equal(network.labels_, networks.distances(X, expected, metric).argmin(axis=1))


def test_every_order_of_an_epoch_is_as_likely():
    epochs = np.concatenate(
        list(rounds(np.ones((3, 1)), None, 6000, True, np.random.default_rng(0)))
    )
    orders, counts = np.unique(epochs.reshape(-1, 3), axis=0, return_counts=True)
    assert_array_equal(orders, list(itertools.permutations(range(3))))
    assert_allclose(counts, 1000, atol=120)


@each_algorithm
def test_is_about_as_good_as_k_means(algorithm):
    X = blobs(3000, 5, 12, spread=2)[0]
    network = CompetitiveLearning(12, algorithm=algorithm, random_state=0).fit(X)
    gaps = sq_distances(X, network.cluster_centers_)
    assert_array_equal(network.labels_, gaps.argmin(axis=1))
    assert_allclose(network.inertia_, gaps.min(axis=1).sum())
    assert network.inertia_ < 1.05 * KMeans(12, random_state=0).fit(X).inertia_


@each_algorithm
def test_far_groups_keep_their_centres(algorithm):
    network = CompetitiveLearning(4, algorithm=algorithm, random_state=0).fit(np.r_[Q, -Q])
    assert_allclose(np.sort(network.cluster_centers_.ravel())[2:], [100001, 100011], rtol=1e-12)
    assert_allclose(network.inertia_, 8, rtol=1e-9)


@each_algorithm
def test_dead_units_are_revived(algorithm):
    X = blobs(400, 2, 5)[0]
    network = CompetitiveLearning(5, algorithm=algorithm, init=np.full((5, 2), 1e3), reach=0.01)
    assert len(set(network.set_params(revive=False).fit_predict(X))) == 1
    assert len(set(network.set_params(revive=True).fit_predict(X))) == 5


def test_dead_units_of_a_stream_are_revived_and_resting_ones_are_not():
    network = CompetitiveLearning(2, init=[[0], [1000]], replay=False)
    assert len(set(network.partial_fit(np.tile(P, (10, 1))).labels_)) == 2
    resting = network.partial_fit(P).cluster_centers_.max()
    assert network.partial_fit(np.tile(P[:3], (500, 1)) - 20).cluster_centers_.max() == resting


@each_algorithm
def test_few_distinct_rows(algorithm):
    for seed in range(5):
        network = CompetitiveLearning(2, algorithm=algorithm, random_state=seed)
        assert sorted(np.bincount(network.fit_predict(column([3] * 99 + [8])))) == [1, 99]
        assert network.inertia_ < 1e-9
    with pytest.warns(ConvergenceWarning, match="2 distinct"):
        assert network.set_params(n_clusters=4).fit(column([1, 1, 1, 5, 5, 5])).inertia_ < 1e-9
    with pytest.raises(ValueError, match="n_clusters=7"):
        network.set_params(n_clusters=7).fit(P)


def test_a_row_of_no_weight_gets_no_unit():
    for seed in range(5):
        network = CompetitiveLearning(2, random_state=seed)
        network.fit(np.r_[P, [[1000]]], sample_weight=[1] * 6 + [0])
        assert_allclose(np.sort(network.cluster_centers_.ravel()), [1, 11])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30).filter(any), st.integers(1, 40))
def test_rows_come_as_often_as_their_weights_say(counts, n_epochs):
    weights = np.array(counts, dtype=float)
    order = np.concatenate(list(rounds(weights, weights, n_epochs, True, np.random.default_rng(0))))
    expected = weights * np.count_nonzero(weights) / weights.sum()
    for epoch in order.reshape(n_epochs, -1):
        assert (np.abs(np.bincount(epoch, minlength=len(weights)) - expected) < 1).all()
