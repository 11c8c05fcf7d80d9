import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from fastcluster_vn import Birch
from fastcluster_vn._core.parallel import Run

from contract import RANDOM_START, EstimatorContract, StreamContract, assert_same_fit
from support import SPLIT, P, assert_same_partition, blobs, sq_distances


@dataclass
class Entry:
    """The oracle keeps an entry's rows themselves."""

    rows: np.ndarray
    children: list | None = None


def distances_to(entries, point):
    return sq_distances([entry.rows.mean(axis=0) for entry in entries], [point])[:, 0]


def halves(entries):
    def from_entry(i):
        return distances_to(entries, entries[i].rows.mean(axis=0))

    first = from_entry(from_entry(0).argmax())
    lead = first - from_entry(first.argmax())
    fewest = max(len(entries) // 4, 1 + (len(entries) > 3))
    kept = lead.argsort(kind="stable").argsort() < np.clip(
        (lead <= 0).sum(), fewest, len(lead) - fewest
    )
    sides = ([entries[i] for i in np.flatnonzero(side)] for side in (kept, ~kept))
    return [Entry(np.concatenate([entry.rows for entry in side]), side) for side in sides]


def insert(node, row, threshold, capacity):
    """Says whether the node is now overfull."""
    at = distances_to(node, row).argmin()
    rows = np.r_[node[at].rows, [row]]
    if node[at].children is not None:
        node[at].rows = rows
        if insert(node[at].children, row, threshold, capacity):
            node[at], sibling = halves(node[at].children)
            node.append(sibling)
        return len(node) > max(capacity, 3)
    if rows.var(axis=0).sum() <= threshold**2:
        node[at].rows = rows
    else:
        node.append(Entry(row[None]))
    return len(node) > capacity


def oracle(X, threshold, capacity):
    """The rows of each leaf entry."""
    level = [Entry(X[:1])]
    for row in X[1:]:
        if insert(level, row, threshold, capacity):
            level = halves(level)
    while level[0].children is not None:
        level = [child for entry in level for child in entry.children]
    return [entry.rows for entry in level]


def squared_error(X, labels):
    return sum(X[labels == i].var(axis=0).sum() * (labels == i).sum() for i in np.unique(labels))


def assert_nothing_lost(model, X):
    weights, centers = model.subcluster_weights_, model.subcluster_centers_
    assert weights.sum() == len(X)
    assert_allclose(weights @ centers / len(X), X.mean(axis=0), atol=1e-9)
    spread = model.subcluster_radii_**2 + ((centers - X.mean(axis=0)) ** 2).sum(axis=1)
    assert_allclose(weights @ spread / len(X), X.var(axis=0).sum(), atol=1e-9)


class TestContract(EstimatorContract, StreamContract):
    expected_failures = RANDOM_START

    def make(self):
        return Birch(n_clusters=4, max_subclusters=200, random_state=0)

    def long_fit(self):
        X = np.random.default_rng(0).integers(0, 256, (400_000, 16), np.uint8)
        return lambda: Birch(threshold=0, branching_factor=400_000).fit(X)


@pytest.mark.kernel
@given(
    st.integers(0, 2**32),
    st.integers(1, 100),
    st.sampled_from([1, 2, 7, 55]),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([2, 3, 7, 8, 50]),
)
def test_subclusters_equal_the_oracle(seed, n_samples, n_features, threshold, capacity):
    X = blobs(n_samples, n_features, 3, seed)[0] / n_features**0.5
    model = Birch(threshold=threshold, branching_factor=capacity, n_clusters=None).fit(X)
    expected = [
        [*rows.mean(axis=0), len(rows), rows.var(axis=0).sum() ** 0.5]
        for rows in oracle(X, threshold, capacity)
    ]
    found = np.c_[model.subcluster_centers_, model.subcluster_weights_, model.subcluster_radii_]
    assert_allclose(sorted(found.tolist()), sorted(expected), atol=1e-9)
    assert_array_equal(model.labels_, sq_distances(X, model.subcluster_centers_).argmin(axis=1))


def test_one_node_equals_scikit_learn():
    X, settings = blobs(500, 3, 4)[0], {"threshold": 1.0, "branching_factor": 200}
    ours = Birch(n_clusters=cluster.AgglomerativeClustering(4), **settings).fit(X)
    theirs = cluster.Birch(n_clusters=4, **settings).fit(X)
    assert_allclose(ours.subcluster_centers_, theirs.subcluster_centers_)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 10, 100]),
    st.sampled_from([0, 0.5]),
    st.sampled_from([2, 5, 50]),
    st.sampled_from([np.asarray, np.round, lambda X: np.sort(X, axis=0)]),
)
def test_rebuilds_keep_the_limit_and_every_row(seed, limit, outlier_share, capacity, shape):
    X = shape(blobs(1500, 3, 4, seed)[0])
    settings = {"outlier_share": outlier_share, "branching_factor": capacity}
    model = Birch(n_clusters=None, max_subclusters=limit, **settings).fit(X)
    assert len(model.subcluster_centers_) <= limit
    assert model.subcluster_radii_.max() <= model.threshold_ * (1 + 1e-12)
    assert_nothing_lost(model, X)
    stream = Birch(n_clusters=None, max_subclusters=limit, **settings)
    for chunk in np.array_split(X, 3):
        stream.partial_fit(chunk)
    assert_array_equal(stream.subcluster_centers_, model.subcluster_centers_)


def test_a_stream_takes_constant_memory():
    model, sizes = Birch(n_clusters=None, max_subclusters=300, compute_labels=False), []
    for seed in range(30):
        sizes.append(len(pickle.dumps(model.partial_fit(blobs(2000, 2, 5, seed)[0]))))
    assert max(sizes) < 2 * sizes[0]
    assert model.set_params(n_clusters=7).partial_fit().cluster_centers_.shape == (7, 2)


def test_many_features_do_not_collapse_the_tree():
    X, truth = blobs(1500, 300, 5)
    model = Birch(n_clusters=20, max_subclusters=400, random_state=0).fit(X)
    assert len(model.cluster_centers_) == 20
    assert len(set(zip(model.labels_, truth, strict=True))) == len(set(model.labels_))


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_a_threshold_holds_far_from_the_origin(offset):
    model = Birch(threshold=1, n_clusters=None).fit(P + offset)
    assert_array_equal(model.subcluster_centers_ - offset, [[1], [11]])
    assert_array_equal(model.labels_, SPLIT)


@pytest.mark.parametrize("branching_factor", [2, 3])
def test_copies_of_a_deep_tree_go_on_alike(branching_factor):
    X = np.arange(2000.0)[:, None]
    model = Birch(threshold=0.1, branching_factor=branching_factor, random_state=0).fit(X)
    twins = pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    model.partial_fit(X + 0.5)
    for twin in twins:
        assert len(twin.subcluster_centers_) == 2000
        assert_same_fit(twin.partial_fit(X + 0.5), model)


def test_weights_are_repeated_rows():
    model = Birch(threshold=1, n_clusters=2).fit(np.r_[P, [[1000]]], None, [1, 4, 1, 1, 1, 2, 0])
    assert_allclose(np.sort(model.cluster_centers_.ravel()), [1, 11.25])
    assert_array_equal(model.subcluster_weights_, [6, 4])


def test_too_few_subclusters_are_reported():
    with pytest.warns(ConvergenceWarning, match="2 subclusters"):
        model = Birch(n_clusters=4).fit([[1], [1], [1], [5], [5], [5]])
    assert_same_partition(model.labels_, SPLIT)


def test_outliers_are_noise_and_take_no_cluster():
    X, truth = blobs(5000, 2, 3, spread=0.3)
    X[::250] = np.random.default_rng(0).uniform(-300, 300, (20, 2))
    truth[::250] = -1
    settings = {"n_clusters": 3, "max_subclusters": 100, "random_state": 0}
    labels = Birch(outlier_share=0.1, **settings).fit_predict(X)
    assert (labels[::250] == -1).all() and adjusted_rand_score(truth, labels) > 0.95
    assert adjusted_rand_score(truth, Birch(**settings).fit_predict(X)) < 0.7


def test_condensing_leaves_the_tree_whole():
    X, truth = blobs(2000, 4, 4)
    model = Birch(threshold=0.1, n_clusters=4, condense_to=50, random_state=0).fit(X)
    assert len(model.subcluster_centers_) <= 50
    assert_nothing_lost(model, X)
    assert_same_partition(model.labels_, truth)
    assert len(model.set_params(condense_to=None).partial_fit().subcluster_centers_) > 1900


def test_an_estimator_gets_the_weights_and_its_noise_is_kept():
    X = np.r_[np.repeat(P, 5, axis=0), [[50]]]
    clusterer = cluster.DBSCAN(1.5, min_samples=10)
    assert Birch(n_clusters=clusterer).fit_predict(X)[::5].tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert not hasattr(clusterer, "labels_")


def test_sparse_rows_equal_dense_ones():
    X = np.maximum(blobs(500, 6, 4)[0], 0)
    model = Birch(n_clusters=4, max_subclusters=50, random_state=0)
    assert_same_fit(copy.copy(model).fit(sparse.csr_array(X)), model.fit(X))


def test_trees_of_chunks_merge():
    (X, truth), run = blobs(6000, 4, 4), Run()
    model = Birch(n_clusters=4, max_subclusters=100, random_state=0)
    chunks = X[:0], X[:50], X[50:3000], X[:0], X[3000:]
    trees = [model._new_tree(4) for _ in chunks]
    for tree, chunk in zip(trees, chunks, strict=True):
        tree.add_rows(chunk, None, run)
    whole, *others = pickle.loads(pickle.dumps(trees))
    for other in others:
        whole.merge(other, run)
    model._finish(whole, run)
    assert len(model.subcluster_centers_) <= 100
    assert_nothing_lost(model, X)
    assert_same_partition(model._label(X, run), truth)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("name", "best"), [("birch1", 9.2773e13), ("birch2", 4.5672e11)])
def test_defaults_come_near_the_best_known_error(data_dir, name, best, shuffled):
    X = np.load(data_dir / "labelled" / f"{name}.npz")["X"].astype(np.float64)
    X = np.random.default_rng(0).permutation(X) if shuffled else X
    assert squared_error(X, Birch(n_clusters=100, random_state=0).fit_predict(X)) < 1.02 * best


@pytest.mark.parametrize(
    "change",
    [{"threshold": 3}, {"max_subclusters": 50}, {"branching_factor": 5}, {"outlier_share": 0.5}],
)
def test_partial_fit_says_that_it_keeps_the_settings_of_the_tree(change):
    X = blobs(600, 2, 3)[0]
    model, same = (Birch(random_state=0).partial_fit(X[:300]) for _ in range(2))
    with pytest.warns(UserWarning, match=f"keeps the {next(iter(change))} that"):
        model.set_params(**change).partial_fit(X[300:])
    assert_array_equal(model.subcluster_centers_, same.partial_fit(X[300:]).subcluster_centers_)
