import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import networks
from scipy.stats import special_ortho_group
from sklearn.metrics import adjusted_rand_score

from fastcluster_vn import SOM
from fastcluster_vn._core.parallel import Run
from fastcluster_vn._search.metric import Metric
from fastcluster_vn._search.product import product
from fastcluster_vn.model.codebook import Matcher
from fastcluster_vn.model.lattice import NEIGHBORHOODS, TOPOLOGIES, Lattice
from fastcluster_vn.model.som_batch import train_batch
from fastcluster_vn.partition.space import Space

from contract import RANDOM_START, EstimatorContract, StreamContract
from support import SPLIT, P, assert_same_partition, blobs, column

METRICS = ("euclidean", "manhattan", "cosine")
each_algorithm = pytest.mark.parametrize("algorithm", ["batch", "online"])


class TestContract(EstimatorContract, StreamContract):
    def make(self):
        return SOM(4, 5, n_clusters=4, random_state=0)

    def long_fit(self):
        return lambda: self.make().set_params(n_epochs=10**7).fit(self.rows(5000))


class TestOnlineContract(TestContract):
    expected_failures = RANDOM_START

    def make(self):
        return SOM(4, 5, algorithm="online", random_state=0)

    def make_for_checks(self):
        return SOM(3, 3, algorithm="online", n_epochs=3)


@st.composite
def maps(draw):
    """(rows, start, SOM's parameters, squared grid distances)."""
    topology, toroidal = draw(st.sampled_from(TOPOLOGIES)), draw(st.booleans())
    n_rows, n_cols = draw(st.integers(1, 7)), draw(st.integers(1, 11))
    n_rows += n_rows % 2 * (toroidal and topology == "hexagonal")
    rng, d = np.random.default_rng(draw(st.integers(0, 99))), draw(st.integers(2, 14))
    settings = {
        "topology": topology,
        "toroidal": toroidal,
        "neighborhood": draw(st.sampled_from(NEIGHBORHOODS)),
        "metric": draw(st.sampled_from(METRICS)),
        "init": rng.normal(size=(n_rows, n_cols, d)),
    }
    grid = networks.sq_grid_distances(n_rows, n_cols, topology, toroidal)
    return (
        rng.normal(size=(draw(st.integers(40, 90)), d)),
        settings["init"].reshape(-1, d),
        settings,
        grid,
    )


@given(maps())
def test_batch_equals_the_oracle(case):
    X, nodes, settings, grid = case
    # A bubble makes nodes equal but for rounding, which would then pick the next winners.
    sigmas = [2.0] if settings["neighborhood"] == "bubble" else np.geomspace(2, 0.7, 4)
    som = SOM(n_epochs=len(sigmas), sigma=2, final_sigma=sigmas[-1], **settings).fit(X)
    expected = networks.batch_map(
        X, nodes, grid, sigmas, settings["neighborhood"], settings["metric"]
    )
    assert_allclose(som.cluster_centers_, expected, atol=1e-10)
    assert_allclose(som.grid_distances() ** 2, grid)


@pytest.mark.kernel
@given(maps())
def test_online_equals_the_oracle(case):
    X, nodes, settings, grid = case
    settings |= {"sigma": 2, "final_sigma": 1, "learning_rate": 0.2, "final_learning_rate": 0.02}
    expected = networks.online(
        np.r_[X, X],
        nodes,
        np.geomspace(0.2, 0.02, 2 * len(X)),
        np.geomspace(2, 1, 2 * len(X)),
        settings["metric"],
        lambda gaps, sigma: networks.pulls(grid[gaps.argmin()], sigma, settings["neighborhood"]),
    )
    som = SOM(n_epochs=2, algorithm="online", shuffle=False, **settings).fit(X)
    assert_allclose(som.cluster_centers_, expected, atol=1e-10)
    assert_array_equal(
        som.labels_, networks.distances(X, expected, settings["metric"]).argmin(axis=1)
    )

    stream = SOM(decay_rows=2 * len(X), replay=False, **settings)
    for chunk in np.split(np.r_[X, X], [1, 7, 50]):
        stream.partial_fit(chunk)
    assert_allclose(stream.weights_, som.weights_, atol=1e-10)
    assert stream.hits_.sum() == stream.n_steps_ == 2 * len(X)


@pytest.mark.kernel
def test_a_large_map_is_shared_between_threads():
    rng = np.random.default_rng(0)
    X, init = rng.normal(size=(40, 300)), rng.normal(size=(13, 17, 300))
    settings = {"init": init, "n_epochs": 1, "sigma": 3, "algorithm": "online", "shuffle": False}
    one, three = (SOM(**settings, n_jobs=n_jobs).fit(X).weights_ for n_jobs in (1, 3))
    assert_array_equal(one, three)
    grid = networks.sq_grid_distances(13, 17)
    expected = networks.online(
        X,
        init.reshape(-1, 300),
        np.geomspace(0.5, 0.01, 40),
        np.geomspace(3, SOM().final_sigma, 40),
        "euclidean",
        lambda gaps, sigma: networks.pulls(grid[gaps.argmin()], sigma, "gaussian"),
    )
    assert_allclose(one.reshape(-1, 300), expected, atol=1e-10)


@pytest.mark.kernel
def test_rows_far_apart_keep_their_own_winners():
    rng = np.random.default_rng(0)
    places = 1e10 * (np.arange(12) // 6)[:, None]
    X, init = rng.normal(size=(200, 9)) + rng.choice(places, 200), rng.normal(size=(12, 9)) + places
    settings = {"sigma": 0.5, "final_sigma": 0.5, "neighborhood": "bubble", "shuffle": False}
    som = SOM(init=init[None], n_epochs=1, algorithm="online", **settings).fit(X)
    rates = np.geomspace(0.5, 0.01, 200)
    expected = networks.online(X, init, rates, rates, "euclidean", networks.winner_only)
    assert_allclose(som.cluster_centers_, expected, rtol=1e-14, atol=1e-12)


@pytest.mark.kernel
@pytest.mark.parametrize("far", [0, 1e13])
def test_a_far_row_leaves_the_other_nodes_exact(far):
    rng = np.random.default_rng(0)
    X, init = rng.normal(size=(300, 9)), rng.normal(size=(30, 9))
    X[100] += far
    settings = {"sigma": 0.4, "final_sigma": 0.4, "neighborhood": "bubble", "shuffle": False}
    som = SOM(init=init[None], n_epochs=1, algorithm="online", **settings).fit(X)
    rates = np.geomspace(0.5, 0.01, 300)
    expected = networks.online(X, init, rates, rates, "euclidean", networks.winner_only)
    assert_allclose(som.cluster_centers_, expected, rtol=1e-13, atol=1e-12)


@pytest.mark.kernel
@given(st.integers(1, 140), st.integers(0, 20), st.integers(1, 110), st.booleans())
def test_products_equal_numpy(height, count, width, backwards):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(count, height)).T, rng.normal(size=(count, width))
    left = left[::-1, ::-1] if backwards else left.copy()
    assert_allclose(product(left, right, Run(2)), left @ right, atol=1e-12)
    stack = np.stack([right, -right, right[::-1]])
    assert_allclose(product(left, stack, Run(2)), left @ stack, atol=1e-12)


def test_trials_of_wide_rows_order_the_map():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2)) @ rng.normal(size=(2, 60)) + 1e6
    som = SOM(6, 6, n_init=3, n_epochs=0).fit(X)
    assert som.topographic_error(X) < 0.05
    assert som.quantization_error(X) < 1.2 * SOM(6, 6).fit(X).quantization_error(X)


@given(maps())
def test_measures_equal_their_definitions(case):
    X, _, settings, grid = case
    som = SOM(n_epochs=0, **settings).fit(X)
    nodes, shape = som.cluster_centers_, som.hits_.shape
    gaps = networks.distances(X, nodes, settings["metric"])
    winners, adjacent = gaps.argmin(axis=1), (grid > 0) & (grid <= 2)
    assert_array_equal(som.predict(X), winners)
    assert_array_equal(som.best_matching_units(X).T, np.unravel_index(winners, shape))
    assert_array_equal(som.hits_.ravel(), np.bincount(winners, minlength=len(nodes)))
    assert_array_equal(som.hits(X, 2), 2 * som.hits_)
    assert_allclose(som.quantization_error(X), gaps.min(axis=1).mean())
    assert_array_equal(som.component_planes()[1], som.weights_[:, :, 1])
    between = networks.distances(nodes, nodes, settings["metric"])
    heights = (between * adjacent).sum(axis=1) / np.maximum(adjacent.sum(axis=1), 1)
    assert_allclose(som.u_matrix(), heights.reshape(shape))
    torn = ~adjacent[tuple(gaps.argsort(axis=1)[:, :2].T)] if len(nodes) > 1 else 0
    assert_allclose(som.topographic_error(X), np.mean(torn))


@each_algorithm
def test_a_map_of_a_square_unfolds(algorithm):
    for seed in range(20):
        X = np.random.default_rng(seed).random((2000, 2))
        som = SOM(10, 10, algorithm=algorithm, random_state=seed).fit(X)
        assert som.topographic_error(X) < 0.02
        assert som.quantization_error(X) < 0.05


@each_algorithm
def test_a_random_start_mostly_unfolds(algorithm):
    X = np.random.default_rng(0).random((1000, 2))
    som = SOM(10, 10, algorithm=algorithm, init="random")
    errors = [som.set_params(random_state=seed).fit(X).topographic_error(X) for seed in range(7)]
    assert np.median(errors) < 0.02


@pytest.mark.parametrize("shape", [(3, 5), (5, 3)])
def test_hexagonal_neighbours(shape):
    som = SOM(*shape, topology="hexagonal").fit(P)
    distances = np.sort(som.grid_distances()[np.triu_indices(15, 1)])
    assert_allclose(distances[:31], [1] * 30 + [np.sqrt(3)])
    places = som.positions_.reshape(-1, 2)
    assert_allclose(networks.distances(places, places, "euclidean"), som.grid_distances())
    assert 0 <= som.topographic_error(P) <= 1


@pytest.mark.parametrize("rotation", [np.eye(3), special_ortho_group.rvs(3, random_state=0)])
@pytest.mark.parametrize("n_features", [3, 50])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_start_spans_the_leading_axes(rotation, n_features, topology):
    corners = np.array(list(itertools.product([-9, 9], [-1, 1], [-4, 4])))
    rotation = rotation @ np.eye(3, n_features)
    som = SOM(3, 3, n_epochs=0, topology=topology).fit(corners @ rotation + 50)
    nodes = (som.cluster_centers_ - 50) @ rotation.T
    assert_allclose(nodes.mean(axis=0), 0, atol=1e-9)
    assert_allclose(np.abs(nodes).max(axis=0), [9, 0, 4], atol=1e-9)


def test_trials_keep_the_map_of_least_distortion():
    X = blobs(1000, 2, 6)[0] + 1e6
    near = networks.pulls(networks.sq_grid_distances(6, 6), 0.8, "gaussian")

    def distortion(n_init):
        som = SOM(6, 6, init="random", n_init=n_init, n_epochs=0, random_state=0).fit(X)
        squares = networks.distances(X, som.cluster_centers_, "sqeuclidean")
        return np.average(squares, axis=1, weights=near[som.labels_]).mean()

    distortions = [distortion(n_init) for n_init in (2, 3, 5, 9, 20)]
    assert distortions == sorted(distortions, reverse=True) and distortions[-1] < distortions[0]


def test_the_default_size_follows_the_data():
    X = np.random.default_rng(0).normal(size=(1600, 3)) * [2, 1, 0.1]
    assert SOM(n_epochs=0).fit(X).weights_.shape == (10, 20, 3)
    assert SOM(n_epochs=0).fit(np.r_[X, X]).weights_.shape == (10, 20, 3)
    assert SOM(4, n_epochs=0).fit(X).weights_.shape == (4, 50, 3)
    assert SOM(n_cols=25, n_epochs=0).fit(X).weights_.shape == (8, 25, 3)


@each_algorithm
@pytest.mark.parametrize("metric", METRICS)
def test_groups_of_nodes_are_clusters(algorithm, metric):
    X, truth = blobs(600, 6, 4)
    som = SOM(n_clusters=4, algorithm=algorithm, metric=metric, random_state=0).fit(X)
    assert adjusted_rand_score(truth, som.labels_) == 1
    assert_array_equal(
        networks.distances(X, som.cluster_centers_, metric).argmin(axis=1), som.labels_
    )
    assert_array_equal(som.node_labels_[tuple(som.best_matching_units(X).T)], som.labels_)


def test_nodes_are_grouped_by_their_hits():
    init = column([0, 1, 10, 1000]).reshape(1, 4, 1)
    som = SOM(init=init, n_epochs=0, n_clusters=2).fit(column([0, 0, 0, 1, 10]))
    assert_allclose(som.cluster_centers_, [[0.25], [10]])
    assert_array_equal(som.node_labels_, [[0, 0, 1, 1]])


def test_batch_weights_are_repeats():
    X = blobs(200, 4, 3)[0]
    counts = np.random.default_rng(0).integers(4, size=len(X))
    weighted, repeated = SOM().fit(X, sample_weight=counts), SOM().fit(X.repeat(counts, axis=0))
    assert_allclose(weighted.weights_, repeated.weights_)
    assert_array_equal(weighted.hits_, repeated.hits_)


@each_algorithm
def test_a_row_of_no_weight_pulls_nothing(algorithm):
    som = SOM(algorithm=algorithm, n_clusters=2, random_state=0)
    som.fit(np.r_[P, [[1000]]], sample_weight=[1] * 6 + [0])
    assert som.weights_.max() <= 12
    assert_same_partition(som.labels_[:6], SPLIT)


@each_algorithm
@pytest.mark.parametrize(
    "X", [np.zeros((5, 3)), np.ones((1, 40)), np.array([[0, 0], [3, 4], [4, 3]])]
)
@pytest.mark.parametrize("metric", METRICS)
def test_degenerate_rows(algorithm, X, metric):
    som = SOM(algorithm=algorithm, metric=metric, random_state=0).fit(X)
    assert np.isfinite([*som.weights_.ravel(), *som.u_matrix().ravel(), som.score(X)]).all()


def test_a_stream_unfolds_and_goes_on_after_fit():
    X = np.random.default_rng(0).random((20_000, 2))
    som = SOM(8, 8, random_state=0)
    for chunk in np.split(X, 40):
        som.partial_fit(chunk)
    assert som.topographic_error(X) < 0.02
    before = som.fit(X).weights_
    assert 0 < np.abs(som.partial_fit(X[:50]).weights_ - before).max() < 0.02


def test_chunks_give_the_same_batch_map():
    X, run = blobs(500, 4, 3)[0], Run(1)
    init, space = X[:12].reshape(3, 4, 4), Space(Metric(), run)
    chunks = [Matcher(chunk, None, space, 12) for chunk in np.split(X, [0, 1, 300, 300])]
    lattice = Lattice(3, 4, "rectangular", False, "gaussian")
    nodes = train_batch(
        lambda nodes: sum(c.sums(nodes) for c in chunks), X[:12], lattice, (2, 1), 5, run
    )
    assert_allclose(
        nodes, SOM(init=init, n_epochs=5, sigma=2, final_sigma=1).fit(X).cluster_centers_
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_rows": 3, "topology": "hexagonal", "toroidal": True}, "n_rows is even"),
        ({"n_rows": 1, "n_cols": 2, "n_clusters": 3}, "2 nodes"),
        ({"n_rows": 10**6, "n_cols": 10**6}, "n_cols"),
        ({"n_rows": 2, "init": np.zeros((3, 3, 1))}, r"shape \(2, 3, 1\)"),
        ({"metric": "hamming"}, "metric"),
        ({"sigma": 0}, "sigma"),
    ],
)
def test_bad_maps_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        SOM(**settings).fit(P)


@pytest.mark.parametrize("shape", [(17, 19), (1, 300), (300, 2)])
def test_a_large_map_is_the_same_without_its_patches(shape, monkeypatch):
    X = blobs(3000, 3, 5)[0]
    patched = SOM(*shape, random_state=0).fit(X)
    monkeypatch.setattr(Lattice, "patches", None)
    assert_array_equal(SOM(*shape, random_state=0).fit(X).weights_, patched.weights_)
