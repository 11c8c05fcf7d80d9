from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from oracles.density import METRICS, awkward_rows, dbscan, lowest_label, rows_for, with_peak_memory
from scipy import sparse as sp
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from fastcluster_vn import DBSCAN
from fastcluster_vn._core.parallel import Run
from fastcluster_vn._search.cell_grid import MOST_CROWDING, cell_grid
from fastcluster_vn._search.metric import Metric
from fastcluster_vn._search.radius import RadiusIndex
from fastcluster_vn.density import _dbscan_cells, _dbscan_leaves, _dbscan_strips
from fastcluster_vn.metrics import pairwise_distances

from contract import EstimatorContract
from support import blobs, column


class TestContract(EstimatorContract):
    def make(self):
        return DBSCAN(2.5)

    def make_for_split(self, scale=1.0):
        return DBSCAN(1.5 * scale, min_samples=2)

    def long_fit(self):
        X = np.random.default_rng(0).standard_normal((600_000, 20), np.float32)
        return lambda: DBSCAN(2.0).fit(X)


def assert_fit(model, labels, cores):
    assert_array_equal(model.core_sample_indices_, cores)
    assert_array_equal(model.labels_, labels)


def assert_as_scikit_learn(X, eps, weights=None, **options):
    algorithm = "auto" if options.get("metric") == "precomputed" else "kd_tree"
    expected = cluster.DBSCAN(eps, algorithm=algorithm, **options).fit(X, sample_weight=weights)
    model = DBSCAN(eps, **options).fit(X, sample_weight=weights)
    assert_fit(model, expected.labels_, expected.core_sample_indices_)
    return model, expected


def some_weights(kind, n_samples):
    rng = np.random.default_rng(n_samples)
    choices = {"none": None, "fractions": [0, 0.125, 1, 3.5], "signed": [-1, 0, 1, 2]}[kind]
    return choices and np.r_[1.0, rng.choice(choices, n_samples - 1)]


@pytest.mark.kernel
@pytest.mark.parametrize("engine", ["cells", "leaves", "strips"])
@given(
    seed=st.integers(0, 10**6),
    n_samples=st.sampled_from([1, 2, 70, 400, 900]),
    n_features=st.sampled_from([1, 2, 3, 5, 9, 17]),
    name=st.sampled_from(["euclidean", "cityblock", "chebyshev"]),
    share=st.sampled_from([0.002, 0.02, 0.1, 0.4]),
    min_samples=st.sampled_from([1, 2, 5, 20, 100]),
    kind=st.sampled_from(["none", "none", "fractions", "signed"]),
)
def test_each_engine_matches_the_oracle(
    engine, seed, n_samples, n_features, name, share, min_samples, kind
):
    n_features = min(n_features, 3) if engine == "cells" else n_features
    X, weights = awkward_rows(seed, n_samples, n_features), some_weights(kind, n_samples)
    D = cdist(X, X, name)
    eps = max(np.quantile(D[:40], share, method="lower"), 0.5)  # a tie with many pairs
    run = Run()
    points = Metric.of(name).read(X, run)
    limit = points.to_reduced(eps)
    if engine == "cells":
        # Three columns get cells along two of them, or along all.
        with patch.dict(MOST_CROWDING, {2: np.inf if seed % 2 else -1} | {n_features: np.inf}):
            grid = cell_grid(points, limit, run)
        labels, is_core = _dbscan_cells.cluster(grid, min_samples, weights, run)
    elif engine == "leaves":
        index = RadiusIndex(X, run, points.metric.order, limit)
        labels, is_core = _dbscan_leaves.cluster(index, min_samples, weights, run)
    else:
        labels, is_core = _dbscan_strips.cluster(points, limit, min_samples, weights, run)
    expected_labels, cores = dbscan(D, eps, min_samples, weights)
    assert_array_equal(np.flatnonzero(is_core), cores)
    assert_array_equal(labels, expected_labels)


@pytest.mark.parametrize("n_features", [1, 2, 3, 6])
@pytest.mark.parametrize("kind", ["none", "fractions", "signed"])
def test_exact_ties_as_scikit_learn(n_features, kind):
    X = awkward_rows(n_features, 2500, n_features)
    for eps in (1, 2, 5):
        model, expected = assert_as_scikit_learn(X, eps, some_weights(kind, len(X)), min_samples=9)
        assert_array_equal(model.components_, expected.components_)


def test_labelled_sets_as_scikit_learn(data_dir):
    paths = sorted((data_dir / "labelled").glob("*.npz"))
    assert paths
    for path in paths:
        X = np.load(path)["X"][:10_000].astype(np.float64)
        fifth = np.sort(cdist(X[:: len(X) // 50], X), axis=1)[:, 4]
        assert_as_scikit_learn(X, 1.0123456 * np.median(fifth))


def assert_fits_and_predicts(X, share=0.02, convert=np.asarray, **options):
    """Fits two thirds of the rows, and labels the rest."""
    X, new = X[len(X) // 3 :], X[: len(X) // 3]
    if options["metric"] == "gower":
        new = new.clip(X.min(axis=0), X.max(axis=0))
    D = pairwise_distances(convert(X), **options)
    eps = np.quantile(D[:300][D[:300] > 0], share, method="lower")
    labels, cores = dbscan(D, eps, 6)
    assert len(cores) and (labels < 0).any()
    model = DBSCAN(eps, min_samples=6, **options).fit(convert(X))
    assert_fit(model, labels, cores)
    assert_array_equal(model.predict(convert(X)), labels)
    to_cores = pairwise_distances(convert(new), convert(X), **options)[:, cores]
    expected = lowest_label(to_cores, eps, labels[cores])
    assert_array_equal(model.predict(convert(new)), expected)
    assert_array_equal(model.predict(convert(new[:7])), expected[:7])


@pytest.mark.parametrize(("metric", "p"), METRICS)
@pytest.mark.parametrize("n_features", [5, 40])
def test_every_metric(metric, p, n_features):
    X = rows_for(metric, 900, n_features)
    assert_fits_and_predicts(X, 0.004, metric=metric, p=p)


@pytest.mark.kernel
@pytest.mark.parametrize("falloff", [0, 1])
def test_wide_rows_with_and_without_leading_axes(falloff):
    X = blobs(4500, 192, 6, spread=8)[0] / np.arange(1, 193) ** falloff
    X[[2700, 2701, 3]] += 1e6  # outside the sketch's range
    assert_fits_and_predicts(X.astype(np.float32), 0.002, metric="euclidean")


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "jaccard"])
def test_sparse_rows(metric):
    X = awkward_rows(1, 600, 30)
    X[np.abs(X) < 20] = 0
    assert_fits_and_predicts(X, 0.004, sp.csr_array, metric=metric)


def test_callable_with_parameters():
    X = awkward_rows(2, 120, 2)
    options = {"metric": lambda x, y, k: k * abs(x - y).sum(), "metric_params": {"k": 2}}
    model = DBSCAN(6, **options).fit(X)
    assert_fit(model, *dbscan(cdist(X, X, "cityblock"), 3, 5))
    assert_array_equal(model.predict(X), model.labels_)


def test_table_of_mixed_columns():
    table = pd.DataFrame({"age": [20, 21, None, 60, 61, 62, 40], "town": list("aaabbbc")})
    model = DBSCAN(0.1, min_samples=3, metric="gower").fit(table)
    assert model.labels_.tolist() == model.predict(table).tolist() == [0, 0, 0, 1, 1, 1, -1]


@pytest.mark.parametrize(
    "distances",
    [
        lambda X: cdist(X, X),
        lambda X: np.asfortranarray(cdist(X, X), np.float32),
        lambda X: np.asfortranarray(cdist(X, X) * (1 + np.arange(len(X)) % 3)),  # not symmetric
        lambda X: radius_neighbors_graph(X, 3, mode="distance"),
        lambda X: kneighbors_graph(X, 6, mode="distance"),  # not symmetric
    ],
)
@pytest.mark.parametrize("kind", ["none", "signed"])
def test_precomputed_as_scikit_learn(distances, kind):
    D = distances(awkward_rows(4, 600, 2))
    model, _ = assert_as_scikit_learn(D, 2, some_weights(kind, 600), metric="precomputed")
    cores, full = model.core_sample_indices_, D
    if sp.issparse(D):
        full, stored = np.full(D.shape, np.inf), D.tocoo()
        full[stored.row, stored.col] = stored.data
    assert_array_equal(
        model.predict(D[:99]), lowest_label(full[:99, cores], 2, model.labels_[cores])
    )


def test_a_row_between_two_clusters_joins_the_lower_numbered():
    rng = np.random.default_rng(0)
    for _ in range(20):
        values = rng.permutation([0, 1, 2, 3, 7, 11, 12, 13, 14])
        model = DBSCAN(4, min_samples=4).fit(column(values))
        assert_array_equal(model.core_sample_indices_, np.flatnonzero(values != 7))
        first_is_high = values[values != 7][0] > 7
        assert_array_equal(model.labels_, (values != 7) & ((values > 7) != first_is_high))


def test_without_core_rows_all_is_noise():
    model = DBSCAN(0.1).fit(column(range(9)))
    assert model.components_.shape == (0, 1)
    assert model.labels_.tolist() == model.predict(column(range(9))).tolist() == [-1] * 9


@pytest.mark.parametrize("n_features", [2, 40])
def test_memory_does_not_grow_with_eps(n_features):
    X = np.random.default_rng(0).random((50_000, n_features))
    labels, peak = with_peak_memory(lambda: DBSCAN(n_features, n_jobs=2).fit_predict(X))
    assert not labels.any()
    assert peak < 2 * X.nbytes + 200 * len(X)


@pytest.mark.parametrize("far", [1e6, 1e12, -1e100])
def test_a_far_outlier_changes_nothing_else(far):
    X = blobs(30_000, 2, 9)[0]
    labels = DBSCAN(0.05).fit_predict(np.r_[X, [[far, far]]])
    assert_array_equal(labels, np.r_[DBSCAN(0.05).fit_predict(X), -1])


@pytest.mark.parametrize("n_features", [2, 3])
def test_duplicates_count_as_weights(n_features):
    X = np.round(blobs(200_000, n_features, 5, spread=0.7)[0])
    rows, first, inverse, counts = np.unique(X @ 100.0 ** np.arange(n_features), True, True, True)
    order = np.argsort(first)
    few = DBSCAN(1, min_samples=300).fit_predict(X[first[order]], sample_weight=counts[order])
    assert len(rows) < 3000 and few.max() > 0
    assert_array_equal(DBSCAN(1, min_samples=300).fit_predict(X), few[np.argsort(order)][inverse])


def test_predict_keeps_to_the_fit():
    model = DBSCAN(1, min_samples=2).fit(column([0, 1]))
    assert model.set_params(eps=9).predict(column([2, 3])).tolist() == [0, -1]
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(np.zeros((3, 2)), sample_weight=[1])
    assert model.predict(column([2, 3])).tolist() == [0, -1]
    assert model.fit(column([7, 8])).predict(column([-3, -2])).tolist() == [-1, 0]
