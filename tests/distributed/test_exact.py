"""From the same start, the exact methods give what one machine gives."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from chunkings import even, frame, many, ragged, unknown
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse as sp

import fastcluster_vn as fc
from fastcluster_vn import distributed as fd
from fastcluster_vn.distributed import chunks

from support import SPLIT, Q, assert_same_partition, blobs, column

X = blobs(3000, 3, 6)[0]
WEIGHTS = np.r_[np.zeros(800), np.random.default_rng(0).integers(0, 4, 2200)]
PLACES = np.c_[X[:, 0] * 6, (X[:, 1] * 9 + 360) % 360 - 180]  # on both sides of the date line
EXACT = {
    "KMeans": ({"n_clusters": 8, "init": X[:8], "max_iter": 6}, ["cluster_centers_", "inertia_"]),
    "GaussianMixture": (
        {"n_components": 4, "means_init": X[:4], "tol": 0.01},
        ["means_", "covariances_", "weights_", "lower_bounds_"],
    ),
    "SOM": ({"init": X[:12].reshape(3, 4, 3), "n_epochs": 3}, ["weights_", "hits_", "n_steps_"]),
    "STING": ({}, ["bounds_", "n_levels_", "min_count_", "n_clusters_"]),
    "CLIQUE": ({"max_features": 2}, ["edges_"]),
    "DBSCAN": ({"eps": 0.45}, ["core_sample_indices_", "components_"]),
    "CURE": ({"n_clusters": 5, "sample_size": 500, "random_state": 0}, ["representatives_"]),
}


def twins(name, X, chunked, fit=None, **params):
    fit = fit or {}
    ours = getattr(fd, name)(**params).fit(chunked(X), **fit)
    theirs = getattr(fc, name)(**params).fit(X, **fit)
    assert isinstance(ours.labels_, da.Array)
    assert_array_equal(ours.labels_.compute(), theirs.labels_)
    for attribute in EXACT[name][1] + ["n_iter_"] * hasattr(theirs, "n_iter_"):
        (value,) = dask.compute(getattr(ours, attribute))
        assert_allclose(value, getattr(theirs, attribute), rtol=1e-9, atol=1e-11, err_msg=attribute)
    return ours, theirs


@pytest.mark.parametrize("chunked", [ragged, unknown])
@pytest.mark.parametrize("name", EXACT)
def test_any_chunking_on_a_cluster(client, name, chunked):
    twins(name, X, chunked, **EXACT[name][0])


@pytest.mark.parametrize("chunked", [many, frame])
@pytest.mark.parametrize("name", EXACT)
def test_rows_that_are_read_again_for_each_pass(monkeypatch, name, chunked):
    monkeypatch.setattr(chunks, "_KEPT_SHARE", 0)
    twins(name, X, chunked, **EXACT[name][0])


@pytest.mark.parametrize("name", ["KMeans", "GaussianMixture", "SOM", "DBSCAN"])
def test_weights_in_any_chunks(name):
    ours, _ = twins(name, X, even, {"sample_weight": WEIGHTS}, **EXACT[name][0])
    expected = ours.labels_.compute()
    for weights in (even(WEIGHTS, 7), unknown(WEIGHTS), frame(WEIGHTS[:, None])["x0"]):
        assert_array_equal(ours.fit_predict(ragged(X), sample_weight=weights), expected)


@pytest.mark.parametrize(
    ("rows", "params"),
    [
        (X, {"init": X[:8], "tol": 0}),
        (X, {"init": "strided", "refine": False}),
        (X, {"init": np.r_[X[:4], X[:4] + 500]}),
        (X[:600], {"init": X[:8] / 100, "refine": True}),
        (X, {"init": X[:8], "metric": "cosine"}),
        (PLACES, {"init": PLACES[:8], "metric": "geo"}),
        (X + 1.7e9, {"init": X[:8] + 1.7e9, "max_iter": 3, "tol": 0}),
        (X.astype(np.int16), {"init": X[:8]}),
        (sp.csr_array(X.clip(0)), {"init": X[:8]}),
        (sp.csr_array(X.clip(0)), {"init": X[:8], "metric": "cosine"}),
    ],
)
def test_kmeans_variants(rows, params):
    twins("KMeans", rows, even, n_clusters=8, **params)


@pytest.mark.parametrize("max_iter", [1, 2, 300])
def test_kmeans_fills_an_empty_cluster_as_one_machine_does(max_iter):
    start = column([10, 12, 6, 1])
    twins("KMeans", column([0, 5, 6, 11]), even, n_clusters=4, init=start, tol=0, max_iter=max_iter)


def test_kmeans_in_float32_far_from_the_origin():
    model = fd.KMeans(2, random_state=0).fit(even(Q))
    assert_same_partition(model.labels_.compute(), SPLIT)
    assert sorted(model.cluster_centers_.ravel()) == [100001, 100011] and model.inertia_ == 4
    assert model.cluster_centers_.dtype == np.float32


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_mixture_of_each_type_with_its_scores(kind):
    ours, theirs = twins(
        "GaussianMixture", X, ragged, n_components=4, covariance_type=kind, random_state=0
    )
    for method in ("predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(unknown(X)), getattr(theirs, method)(X), atol=1e-9)


@pytest.mark.parametrize("params", [{}, {"metric": "cosine"}, {"n_clusters": 3, "init": "random"}])
def test_som_with_its_scores(params):
    ours, theirs = twins("SOM", X, even, n_rows=4, n_cols=5, random_state=0, **params)
    for method in ("best_matching_units", "hits", "quantization_error", "topographic_error"):
        assert_allclose(getattr(ours, method)(ragged(X)), getattr(theirs, method)(X))


def test_sting_keeps_the_statistics_of_values():
    table = pd.DataFrame({"x0": X[:, 2], "x1": X[:, 2] ** 2})
    theirs = fc.STING(n_levels=4).fit(X[:, :2], values=table)
    columns = {name: even(values.to_numpy(), 5) for name, values in table.items()}
    for values in (table, frame(table.to_numpy()), columns):
        ours = fd.STING(n_levels=4).fit(unknown(X[:, :2]), values=values)
        assert ours.value_names_ == ["x0", "x1"]
        assert_allclose(ours._cells.moments, theirs._cells.moments, atol=1e-6)
        where = {"where": {"x0": (0, None)}}
        assert [r.area for r in ours.query(**where)] == [r.area for r in theirs.query(**where)]


def test_sting_goes_on_with_more_rows():
    ours, theirs = twins("STING", X[:1000] / 3, even)
    ours.partial_fit(even(X)[:0]).partial_fit(many(X))
    assert_array_equal(ours.labels_, theirs.partial_fit(X).labels_)


@pytest.mark.parametrize("name", ["STING", "CLIQUE"])
def test_grids_leave_out_the_same_outlier(name):
    theirs = twins(name, np.vstack([X[:, :2], [1e5, -1e4]]), many)[1]
    assert theirs.labels_.max() > 0 and theirs.labels_[-1] == -1


def test_clique_finds_the_same_rules():
    rows = np.random.default_rng(0).random((4000, 12))
    rows[:900, [3, 7]], rows[1000:1900, [1, 2, 5]] = 0.55, 0.25
    ours, theirs = twins("CLIQUE", rows, frame)
    assert len(theirs.clusters_) >= 2
    assert [(c.rule, c.n_rows) for c in ours.clusters_] == [
        (c.rule, c.n_rows) for c in theirs.clusters_
    ]


@pytest.mark.parametrize(
    ("rows", "params"),
    [
        (PLACES, {"eps": 150e3, "metric": "geo"}),
        (X, {"eps": 0.7, "metric": "manhattan"}),
        (X, {"eps": 0.5, "metric": "minkowski", "p": 3}),
        (X, {"eps": 3e-4, "metric": "cosine"}),
        (X[:, :1].astype(np.float32), {"eps": 0.01}),
        (X, {"eps": 1e-3}),
        (X, {"eps": 100}),
    ],
)
def test_dbscan_in_each_kind_of_space(rows, params):
    ours, theirs = twins("DBSCAN", rows, lambda rows: even(rows, 7), **params)
    assert ours.n_clusters_ == theirs.labels_.max() + 1
    assert len(ours._boxes) >= (1 if params["eps"] == 100 else 4)
    assert_array_equal(ours.predict(unknown(rows * 0.99)), theirs.predict(rows * 0.99))


@pytest.mark.parametrize("seed", range(2))
def test_dbscan_where_rows_lie_on_the_cuts_and_borders_are_shared(seed):
    rows = np.random.default_rng(seed).integers(0, 60, (2400, 2))
    metric = ("euclidean", "chebyshev")[seed % 2]
    twins("DBSCAN", rows, many, eps=1, min_samples=4 + 3 * (seed % 2), metric=metric)
