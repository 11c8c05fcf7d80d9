import json
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles.hierarchy import assert_greedy
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from fastcluster_vn import linkage
from fastcluster_vn._core import memory
from fastcluster_vn.hierarchy.linkage import METHODS
from fastcluster_vn.hierarchy.tree import structure_coefficient
from fastcluster_vn.metrics.pairwise import pairwise_distances

from support import P, assert_interruptible, blobs, column

ANY_METRIC = ("single", "complete", "average", "weighted")
every_method = pytest.mark.parametrize("method", METHODS)


def assert_same_tree(actual, expected, rtol=1e-9):
    assert_array_equal(actual[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(actual[:, 2], expected[:, 2], rtol=rtol)


@pytest.mark.kernel
@every_method
@pytest.mark.parametrize(
    "shape", [(2, 3), (90, 2), (700, 1), (1300, 2), (900, 7), (620, 51), (99, 80)]
)
def test_equals_scipy(method, shape):
    X = blobs(*shape, 5, spread=2)[0]
    distances = pdist(X)
    expected = hierarchy.linkage(distances, method)
    assert_same_tree(linkage(X, method), expected)
    assert_same_tree(linkage(distances, method), expected)
    assert_same_tree(linkage(squareform(distances), method, "precomputed"), expected)


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize(
    "metric", ["cityblock", "chebyshev", "sqeuclidean", "cosine", "correlation", "minkowski"]
)
@pytest.mark.parametrize("n_samples", [120, 650])
def test_other_metrics_equal_scipy(method, metric, n_samples):
    X = blobs(n_samples, 5, 4, spread=4)[0]
    more = {"p": 3} if metric == "minkowski" else {}
    expected = hierarchy.linkage(pdist(X, metric, **more), method)
    assert_same_tree(linkage(X, method, metric, **more), expected, rtol=1e-7)


@pytest.mark.parametrize("method", ANY_METRIC)
def test_metrics_that_scipy_lacks_or_that_tie(method):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.random(40), "kind": rng.choice(list("abc"), 40)})
    for X, metric in [
        (rng.uniform(-80, 80, (610, 2)), "geo"),
        (rng.integers(3, size=(70, 5)), "hamming"),
        (rng.random((70, 9)) < 0.4, "jaccard"),
        (frame, "gower"),
        (rng.random((30, 2)), lambda x, y: np.sqrt(np.abs(x - y)).sum()),
        (np.array([[0, 0], [3, 4], [4, 3], [0, 0.0]]), "cosine"),
    ]:
        assert_greedy(linkage(X, method, metric), pairwise_distances(X, metric=metric), method)


@every_method
@given(st.integers(2, 70), st.integers(1, 6), st.integers(1, 5), st.integers(0, 999))
def test_tied_and_equal_rows(method, n_samples, n_features, n_values, seed):
    X = np.random.default_rng(seed).integers(n_values, size=(n_samples, n_features))
    D = squareform(pdist(X))
    with mock.patch("fastcluster_vn.hierarchy.linkage._FEW_ROWS", 0 if seed % 2 else 600):
        assert_greedy(linkage(X, method), D, method)
        assert_greedy(linkage(D, method, "precomputed"), D, method)
        assert_greedy(linkage(pdist(X), method), D, method)


@every_method
@pytest.mark.parametrize("n_distinct", [1, 2, 40])
def test_equal_rows_merge_before_a_matrix_is_made(method, n_distinct):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_distinct, 20)).astype(np.float32)[rng.integers(n_distinct, size=150)]
    for metric in ("euclidean", "cityblock") if method in ANY_METRIC else ("euclidean",):
        assert_greedy(linkage(X, method, metric), squareform(pdist(X, metric)), method)


@every_method
def test_a_lattice_with_twins(method):
    X = np.indices((25, 24)).reshape(2, -1).T
    X = np.r_[X, X[::20]]
    assert_greedy(linkage(X, method), squareform(pdist(X)), method)


@pytest.mark.kernel
@pytest.mark.parametrize("method", ["ward", "median", "average", "complete"])
@pytest.mark.parametrize("n_features", [2, 9])
def test_scales_that_float32_cannot_hold(method, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(640, n_features))
    mixed = X * 10.0 ** rng.uniform(-60, 60, (640, 1))
    for rows in (X * 1e-100, X * 1e100, X + 1e9, np.r_[X, X[:1] * 1e40], mixed):
        expected = hierarchy.linkage(rows, method)[:, 2]
        assert_allclose(linkage(rows, method)[:, 2], expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted", "ward"])
@pytest.mark.parametrize("name", ["agriculture", "ruspini"])
def test_equals_r(data_dir, name, method):
    if (name, method) == ("ruspini", "weighted"):
        pytest.skip("ties decide these heights")
    expected = json.loads((data_dir / "r-cluster/reference.json").read_text())["agnes"][name][
        method
    ]
    X = pd.read_csv(data_dir / f"r-cluster/{name}.csv").select_dtypes("number")
    for Z in (linkage(X, method), linkage(pdist(X), method)):
        assert_allclose(Z[:, 2], expected["heights"], rtol=1e-12)
        assert structure_coefficient(Z) == pytest.approx(expected["coefficient"], rel=1e-12)


@every_method
def test_threads_do_not_change_a_bit(method):
    for X, metric in [(blobs(1500, 70, 3)[0], "euclidean"), (pdist(blobs(900, 2, 3)[0]), "l2")]:
        assert_array_equal(
            linkage(X, method, metric, n_jobs=1), linkage(X, method, metric, n_jobs=4)
        )


@every_method
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_inputs_are_only_read(method, dtype, tmp_path):
    for X, metric in [(P, "euclidean"), (pdist(P), "euclidean"), (abs(P - P.T), "precomputed")]:
        X = X.astype(dtype)
        np.save(tmp_path / f"{X.shape}.npy", X)
        mapped = np.load(tmp_path / f"{X.shape}.npy", mmap_mode="r")
        assert_array_equal(linkage(mapped, method, metric), linkage(X, method, metric))
        assert_array_equal(X, mapped)
        assert_greedy(linkage(X, method, metric), abs(P - P.T), method)


@pytest.mark.parametrize(
    ("method", "metric"),
    [("median", "precomputed"), ("ward", "precomputed"), ("average", "minkowski")],
)
def test_short_of_memory_rows_are_made_again(method, metric, monkeypatch):
    X = blobs(900, 3, 4)[0]
    X = pdist(X) if metric == "precomputed" else X
    expected = linkage(X, method, metric, p=3)
    monkeypatch.setitem(linkage.__globals__, "fits", lambda n_bytes: False)
    assert_array_equal(linkage(X, method, metric, p=3), expected)


def test_strided_distances():
    distances = pdist(blobs(150, 2, 3)[0])
    expected = linkage(distances, "average")
    assert_array_equal(linkage(np.repeat(distances, 2)[::2], "average"), expected)
    assert_array_equal(linkage(distances.tolist(), "average"), expected)
    assert_array_equal(linkage(squareform(distances).T, "average", "precomputed"), expected)


def test_more_pairs_than_int32_counts(monkeypatch):
    X = np.r_[np.arange(46341.0), 46350][:, None]
    assert_array_equal(linkage(X, "single")[:, 2], np.r_[np.ones(46340), 10])
    assert linkage(X, "ward")[-1, 3] == len(X)
    monkeypatch.setattr(memory, "available_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"8\.7 GB"):
        linkage(X, "average", "manhattan")


@pytest.mark.parametrize("method", ["complete", "average", "weighted"])
def test_a_matrix_that_cannot_fit_is_refused(method):
    with pytest.raises(MemoryError, match=r"4,000,000 rows needs [\d,.]+ GB.*'ward'"):
        linkage(np.broadcast_to(np.float32(1), (4_000_000, 1)), method)


@pytest.mark.parametrize(
    ("method", "metric"),
    [*((m, "euclidean") for m in ("single", "ward", "centroid", "median")), ("average", "cosine")],
)
def test_needs_no_matrix(method, metric):
    X = blobs(20_000, 3, 5)[0]
    tracemalloc.start()
    linkage(X, method, metric)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * len(X)


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_many_rows_are_reordered_without_effect(method, monkeypatch):
    X = blobs(400, 2, 4)[0]
    tied = np.random.default_rng(0).permutation(np.r_[X, X[:50], np.arange(400).reshape(-1, 2)])
    expected, heights = linkage(X, method), linkage(tied, method)[:, 2]
    monkeypatch.setitem(linkage.__globals__, "_BEYOND_CACHE", 0)
    assert_same_tree(linkage(X, method), expected)
    assert_greedy(Z := linkage(tied, method), squareform(pdist(tied)), method)
    if method == "ward":
        assert_allclose(Z[:, 2], heights)


@every_method
def test_one_row_has_no_merges(method):
    assert linkage([[1, 2]], method).shape == linkage([[0]], method, "precomputed").shape == (0, 4)


@pytest.mark.parametrize(
    ("X", "arguments", "cause"),
    [
        (P, ("nearest",), "method must be one of"),
        (P, ("ward", "cosine"), "needs metric='euclidean'"),
        (np.ones(4), (), "length 4.*reshape"),
        (np.ones(0), (), "length 0"),
        ([1, np.nan, 2], (), "NaN"),
        (pdist(P) * 1e-200, ("ward",), "scale"),
        ([1, -1, 2], (), "Negative"),
        (["a", "b", "c"], (), "text"),
        (column([1, np.inf]), (), "infinity"),
        (np.ones((2, 3)), ("average", "precomputed"), "square"),
        (np.tril(abs(P - P.T)), ("single", "precomputed"), "not symmetric"),
        (np.eye(130, k=100), ("average", "precomputed"), "not symmetric"),
    ],
)
def test_bad_input_is_named(X, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        linkage(X, *arguments)


def test_warns_of_distances_given_as_rows():
    with pytest.warns(UserWarning, match="precomputed"):
        linkage(abs(P - P.T))


def test_centroid_linkage_stops_at_ctrl_c():
    X = np.random.default_rng(0).standard_normal((150_000, 40), dtype=np.float32)
    assert_interruptible(lambda: linkage(X, "centroid"), lambda: linkage(P, "centroid"))
