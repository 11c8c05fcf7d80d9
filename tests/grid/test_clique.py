import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

from fastcluster_vn import CLIQUE
from fastcluster_vn._core.parallel import Run
from fastcluster_vn.grid._fences import fenced_corners, interval_edges
from fastcluster_vn.grid._pairs import count_units
from fastcluster_vn.grid._planes import bit_planes, count_sets
from fastcluster_vn.grid.subspaces import _minimal_cover

from contract import EstimatorContract
from support import blobs


def oracle(X, edges, density):
    """{(features, rows)} from a full histogram of every subspace."""
    n_intervals = edges.shape[1] - 1
    intervals = (X[:, :, None] >= edges[:, 1:-1]).sum(axis=2)
    varying, clusters = np.flatnonzero(np.ptp(X, axis=0)).tolist(), set()
    for size in range(1, len(varying) + 1):
        for features in itertools.combinations(varying, size):
            units, counts = tuple(intervals[:, features].T), np.zeros((n_intervals,) * size)
            np.add.at(counts, units, 1)
            groups, n_groups = ndimage.label(counts / len(X) > density)
            for group in range(n_groups):
                clusters.add((features, np.flatnonzero(groups[units] == group + 1).tobytes()))
    return clusters


def planted(n_samples, seed, widths=(5, 20)):
    """The paper's data: five boxes, each in 5 of 50 columns, and 10% noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 100, (n_samples, 50))
    truth, subspaces = rng.choice(6, n_samples, p=[0.1] + [0.18] * 5) - 1, {}
    for label in range(5):
        features, width = np.sort(rng.choice(50, 5, replace=False)), rng.uniform(*widths, 5)
        own = np.ix_(truth == label, features)
        X[own] = rng.uniform(0, 100 - width) + width * X[own] / 100
        subspaces[tuple(features.tolist())] = label
    return X, truth, subspaces


@st.composite
def tables(draw):
    """Whole numbers from 0 to 12 put rows on the edges; some columns are constant."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([1, 7, 64, 300, 2500, 9000])), draw(st.integers(1, 4))
    X = np.clip(rng.normal(rng.uniform(0, 12, (3, shape[1]))[np.arange(shape[0]) % 3], 2), 0, 12)
    X[:, rng.random(shape[1]) < 0.15] = 5
    return X.round() if draw(st.booleans()) else X


class TestContract(EstimatorContract):
    n_features = 4

    def make(self):
        return CLIQUE()

    def make_for_split(self, scale=1.0):
        return CLIQUE(n_intervals=3)

    def long_fit(self):
        X = np.random.default_rng(0).integers(0, 2, (1000, 27), np.uint8).repeat(3000, axis=0)
        return lambda: CLIQUE(n_intervals=2, density=0, max_candidates=10**8).fit(X)


@pytest.mark.kernel
@given(tables(), st.sampled_from([2, 3, 4, 6, 8]), st.sampled_from([0, 0.02, 0.1, 0.3]))
def test_clusters_equal_the_oracle(X, n_intervals, density):
    model = CLIQUE(n_intervals=n_intervals, density=density, keep_projections=True).fit(X)
    found = [(cluster.features, cluster.rows.tobytes()) for cluster in model.clusters_]
    assert sorted(found) == sorted(oracle(X, model.edges_, density))
    labels = np.full(len(X), -1)
    for label, cluster in reversed(list(enumerate(model.clusters_))):
        labels[cluster.rows] = label
        assert cluster.n_rows == len(cluster.rows)
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(X), labels)
    assert set(labels) - {-1} == set(range(labels.max() + 1))


@pytest.mark.parametrize("n_intervals", [15, 16, 128, 255])
def test_many_intervals(n_intervals):
    X = blobs(3000, 2, 3)[0]
    model = CLIQUE(n_intervals=n_intervals, density=0.001, keep_projections=True).fit(X)
    found = {(cluster.features, cluster.rows.tobytes()) for cluster in model.clusters_}
    assert found == oracle(X, model.edges_, 0.001)
    assert_array_equal(model.predict([[-99, -99], [99, 99]]), -1)


@pytest.mark.kernel
@pytest.mark.parametrize("n_intervals", [10, 15, 16, 40])
@pytest.mark.parametrize("count", [count_sets, count_units])
def test_pairs_are_counted_by_sets_and_by_histograms(count, n_intervals):
    """There are rows for two rounds, and one column is left out."""
    X = np.random.default_rng(0).integers(n_intervals, size=(270_000, 8))
    X[:70_000] = 1
    edges = np.tile(np.arange(n_intervals + 1.0), (8, 1))
    units, expected = [], []
    for a, b in itertools.combinations([0, 1, 3, 4, 5, 6, 7][: 6 + n_intervals % 2], 2):
        units += [(a << 8 | i, b << 8 | j) for i, j in np.ndindex(n_intervals, n_intervals)]
        expected += np.bincount(X[:, a] * n_intervals + X[:, b]).tolist()
    assert_array_equal(count(bit_planes(X, edges, Run()), np.int32(units), Run()), expected)


@given(st.floats(-1e100, 1e100), st.floats(0, 1e100), st.integers(2, 255))
def test_edges_are_even_and_cover_the_column(low, span, n_intervals):
    high = low + span
    (edges,) = interval_edges(np.array([[low], [high]]), n_intervals)
    assert edges[0] <= low and edges[-1] >= high and (np.diff(edges) > 0).all()
    if span > max(1e-9 * abs(low), 1e-200):
        even = np.linspace(low, high, n_intervals + 1)
        assert_allclose(edges, even, rtol=0, atol=1.1e-3 * span / n_intervals)


@given(tables(), st.sampled_from([0.01, 0.05, None]))
def test_a_rule_selects_exactly_its_rows(X, density):
    frame = pd.DataFrame(X, columns=["age", "net pay", "class", "tuổi"][: X.shape[1]])
    for cluster in CLIQUE(n_intervals=4, density=density).fit(frame).clusters_[:3]:
        assert_array_equal(frame.query(cluster.rule).index, cluster.rows)


@given(st.integers(0, 2**32), st.integers(1, 3))
def test_descriptions_are_maximal_boxes_and_none_is_needless(seed, n_features):
    units = np.argwhere(np.random.default_rng(seed).random((4,) * n_features) < 0.7)
    dense, boxes = set(map(tuple, units.tolist())), _minimal_cover(units)
    covers = [set(itertools.product(*box)) for box in boxes]
    assert set().union(*covers) == dense
    for i, box in enumerate(boxes):
        assert covers[i] - set().union(*covers[:i], *covers[i + 1 :])
        for j, span in enumerate(box):
            for beyond in (span.start - 1, span.stop):
                assert set(itertools.product(*box[:j], [beyond], *box[j + 1 :])) - dense


@pytest.mark.parametrize("density", [0.2, None])
def test_one_small_subspace_among_many_columns(density):
    X = np.random.default_rng(0).random((1000, 40))
    X[:300, [3, 17]] = 0.55
    (cluster,) = CLIQUE(density=density).fit(X).clusters_
    assert cluster.features == (3, 17)
    assert_array_equal(cluster.rows[:300], np.arange(300))
    assert cluster.n_rows < 320


@pytest.mark.parametrize("seed", range(3))
def test_defaults_recover_the_papers_planted_clusters(seed):
    X, truth, subspaces = planted(100_000, seed)
    clusters = CLIQUE().fit(X).clusters_
    assert {c.features for c in clusters if len(c.features) > 3} == set(subspaces)
    for cluster in clusters[:5]:
        own = truth == subspaces[cluster.features]
        assert own[cluster.rows].mean() > 0.98 and own[cluster.rows].sum() > own.sum() * 0.75


@pytest.mark.parametrize(
    ("name", "subspaces"),
    [("simple", [(2,), (1, 2)]), ("overlapping-3-4d", [(0, 1), (2, 3), (1, 2)])],
)
def test_defaults_recover_public_subspaces(data_dir, name, subspaces):
    data = np.load(data_dir / "subspace" / f"subspace-{name}.npz")
    clusters = CLIQUE().fit(data["X"]).clusters_
    assert sorted(cluster.features for cluster in clusters) == sorted(subspaces)
    for cluster in clusters:
        assert np.mean(data["y"][cluster.rows] == subspaces.index(cluster.features)) > 0.85


def test_independent_columns_share_no_subspace():
    rng = np.random.default_rng(0)
    model = CLIQUE().fit(rng.random((5000, 60)))
    assert model.clusters_ == [] and (model.labels_ == -1).all()
    assert {len(c.features) for c in CLIQUE().fit(rng.normal(size=(5000, 60))).clusters_} == {1}


def test_mdl_pruning_drops_the_subspaces_that_cover_little():
    X = np.random.default_rng(0).random((10_000, 8))
    X[:4000, :2], X[4000:8000, 2:4], X[8000:8800, 4:6], X[8800:9600, 6:] = 0.15, 0.35, 0.55, 0.75
    pairs = [
        {c.features for c in model.fit(X).clusters_ if len(c.features) == 2}
        for model in (CLIQUE(), CLIQUE(mdl_pruning=True))
    ]
    assert pairs == [{(0, 1), (2, 3), (4, 5), (6, 7)}, {(0, 1), (2, 3)}]


def test_an_explosion_is_stopped_with_advice():
    X = np.random.default_rng(0).random((5000, 50))
    with pytest.raises(ValueError, match=r"higher density.*max_features=2"):
        CLIQUE(density=0.001).fit(X)
    assert len(CLIQUE(density=0.001, max_features=2).fit(X).clusters_) == 50 * 49 / 2


def test_counts_of_chunks_give_the_same_clusters():
    X, run = planted(5000, 0)[0], Run()
    model = CLIQUE().fit(X)
    chunks = [bit_planes(chunk, model.edges_, run) for chunk in (X[:0], X[:777], X[777:])]
    chunks = pickle.loads(pickle.dumps(chunks))
    clusters = model._find_clusters(
        model._search(len(X)),
        lambda units: sum(count_units(planes, units, run) for planes in chunks),
        np.ones(50, bool),
        len(X),
        run,
    )
    assert clusters and {c.rule for c in clusters} == {c.rule for c in model.clusters_}


def test_few_rows_of_many_columns_give_no_flood_of_false_clusters():
    assert len(CLIQUE().fit(np.random.default_rng(0).random((100, 1000))).clusters_) < 5


@pytest.mark.parametrize("seed", range(4))
def test_default_finds_groups_that_an_edge_cuts_in_two(seed):
    centers = np.repeat([[12, 0], [-12, 0], [0, 12], [0, -12]], 300, axis=0)
    model = CLIQUE().fit(centers + np.random.default_rng(seed).normal(size=(1200, 2)))
    assert [cluster.features for cluster in model.clusters_] == [(0, 1)] * 4


def test_a_cluster_of_most_rows_is_found_whole():
    sizes, centers = [1000, 100, 40, 40], [[12, 0], [0, 12], [-12, 0], [0, -12]]
    X = np.repeat(centers, sizes, axis=0) + np.random.default_rng(0).normal(size=(sum(sizes), 2))
    assert (CLIQUE().fit_predict(X)[:1000] == 0).mean() > 0.95


def test_small_clusters_are_found_in_intervals_that_large_ones_leave_sparse():
    X = np.random.default_rng(0).uniform(0, 100, (20_000, 6))
    X[:8000, :3], X[8000:14_000, 3:] = 10 + X[:8000, :3] / 10, 20 + X[8000:14_000, 3:] / 10
    X[-400:, [0, 2, 4]] = 70 + X[-400:, [0, 2, 4]] / 10
    model = CLIQUE().fit(X)
    assert [cluster.features for cluster in model.clusters_] == [(0, 1, 2), (3, 4, 5), (0, 2, 4)]
    assert np.mean(model.labels_[-400:] == 2) > 0.97


def test_a_small_peak_in_one_column_is_a_cluster():
    X = np.random.default_rng(0).normal(np.repeat([0, 30], [2000, 60]))[:, None]
    labels = CLIQUE().fit_predict(X)
    assert np.median(labels[:2000]) == 0 and np.median(labels[2000:]) == 1


def test_a_search_that_faint_intervals_make_explode_goes_on_without_them():
    X = np.random.default_rng(0).normal(size=(3000, 30))
    assert {len(c.features) for c in CLIQUE(max_candidates=15_000).fit(X).clusters_} == {1}


@pytest.mark.parametrize("settings", [{}, {"n_intervals": 12}, {"density": 0.05}])
@pytest.mark.parametrize("n_samples", [300, 5000])
def test_a_far_outlier_changes_nothing(n_samples, settings):
    X = blobs(n_samples, 3, 3, spread=0.5)[0]
    clean = CLIQUE(**settings).fit(X)
    model = CLIQUE(**settings).fit(np.vstack([X, [1e12, -9999, 500]]))
    assert_array_equal(model.edges_, clean.edges_)
    assert adjusted_rand_score(clean.labels_, model.labels_[:-1]) > 0.95
    assert model.labels_[-1] == -1 and model.labels_.max() > 0


def test_with_both_settings_the_intervals_cover_every_row():
    X = np.vstack([blobs(300, 2, 3)[0], [1e6, 0]])
    assert CLIQUE(n_intervals=10, density=0.1).fit(X).edges_[0, -1] == 1e6


@given(tables(), st.floats(0, 5), st.floats(5, 12))
def test_fenced_corners_equal_the_oracle(X, low, high):
    fences = np.repeat([[low], [high]], X.shape[1], axis=1)
    expected = X.min(0, where=low <= X, initial=np.inf), X.max(0, where=high >= X, initial=-np.inf)
    assert_array_equal(fenced_corners(np.asfortranarray(X), fences, Run()), expected)
