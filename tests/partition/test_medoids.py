import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles.distances import CASES, distances, rows_for
from oracles.medoids import best_swap, classic_pam
from scipy import sparse as sp
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from fastcluster_vn import CLARA, CLARANS, PAM
from fastcluster_vn.partition import clara, pam

from contract import RANDOM_START, EstimatorContract, assert_same_fit
from support import SPLIT, P, assert_same_partition, blobs, column

KINDS = {
    "eager": lambda k, **more: PAM(k, **more),
    "classic": lambda k, **more: PAM(k, algorithm="classic", **more),
    "clara": lambda k, **more: CLARA(k, sample_size=40, **more),
    "clarans": lambda k, **more: CLARANS(k, **more),
}


@pytest.fixture(params=KINDS)
def make(request):
    return lambda k, **more: KINDS[request.param](k, **{"random_state": 0, **more})


def noise(n_samples, n_features, seed=0):
    return np.random.default_rng(seed).standard_normal((n_samples, n_features))


class MedoidContract(EstimatorContract):
    expected_failures = RANDOM_START

    def long_fit(self):
        X = noise(300_000, 8)
        return lambda: self.slow().fit(X)


class TestPAM(MedoidContract):
    def make(self):
        return PAM(4, random_state=0)

    def slow(self):
        return PAM(5, algorithm="classic")


class TestCLARA(MedoidContract):
    def make(self):
        return CLARA(4, sample_size=100, random_state=0)

    def slow(self):
        return CLARA(50, n_draws=100_000)


class TestCLARANS(MedoidContract):
    def make(self):
        return CLARANS(4, random_state=0)

    def slow(self):
        return CLARANS(50, num_local=1000)


def awkward_matrix(kind, n_samples, seed):
    rng = np.random.default_rng(seed)
    if kind == "asymmetric":
        return rng.random((n_samples, n_samples)) * (1 - np.eye(n_samples))
    X = rng.integers(0, 9, (n_samples, 3)) if kind == "ties" else noise(n_samples, 2, seed)
    if kind in ("outliers", "sentinels"):
        X[:2] *= [[1e6 if kind == "outliers" else 1e15], [1e4]]
    return cdist(X, X, "cityblock")


@pytest.mark.kernel
@pytest.mark.parametrize("kind", ["plain", "ties", "asymmetric", "outliers"])
@pytest.mark.parametrize(("n_samples", "k"), [(9, 1), (9, 7), (37, 2), (75, 6), (110, 25)])
@pytest.mark.parametrize("weighted", [False, True])
def test_classic_is_the_books(kind, n_samples, k, weighted):
    D = awkward_matrix(kind, n_samples, k)
    weights = np.arange(1.0, n_samples + 1) % 5 if weighted else np.ones(n_samples)
    for max_iter in (0, 1, 1000):
        expected = classic_pam(D, k, weights, max_iter)
        for layout in (np.asarray, np.asfortranarray):
            model = PAM(k, metric="precomputed", algorithm="classic", max_iter=max_iter)
            model.fit(layout(D), sample_weight=weights)
            assert_array_equal(model.medoid_indices_, expected)


@pytest.mark.kernel
@pytest.mark.parametrize("kind", ["plain", "ties", "asymmetric", "sentinels"])
@pytest.mark.parametrize("k", [1, 3, 17])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_no_swap_improves_the_result(kind, k, dtype):
    D = awkward_matrix(kind, 333, k).astype(dtype)
    weights = np.random.default_rng(0).integers(0, 4, 333).astype(float)
    for model in (PAM(k), PAM(k, n_shakes=0), CLARANS(k, max_neighbors=400)):
        model.set_params(metric="precomputed", random_state=1).fit(D, sample_weight=weights)
        medoids = model.medoid_indices_.tolist()
        assert best_swap(D.astype(float), medoids, weights)[0] >= model.inertia_ * (1 - 1e-11)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 6), st.integers(0, 999))
def test_any_small_matrix_of_ties_and_zero_weights(n_samples, k, n_values, seed):
    rng, k = np.random.default_rng(seed), min(k, n_samples)
    D = rng.integers(n_values, size=(n_samples, n_samples))
    D = D + D.T if seed % 2 else D
    weights = np.r_[1.0, rng.integers(3, size=n_samples - 1)]
    for make in KINDS.values():
        model = make(min(k, 40), metric="precomputed", random_state=seed)
        to_medoids = D[:, model.fit(D, sample_weight=weights).medoid_indices_]
        assert (np.diff(model.medoid_indices_) > 0).all()
        assert_array_equal(model.labels_, to_medoids.argmin(axis=1))
        assert model.inertia_ == weights @ to_medoids.min(axis=1)


@pytest.mark.parametrize("algorithm", ["eager", "classic"])
def test_a_search_without_room_for_matrix_or_table_finds_the_same(algorithm, monkeypatch):
    X = noise(2100 if algorithm == "classic" else 500, 30)
    model = PAM(6, algorithm=algorithm, n_shakes=0, random_state=0)
    expected = model.fit(X).medoid_indices_
    monkeypatch.setattr(pam, "MATRIX_BYTES", 0)
    monkeypatch.setattr(pam, "TABLE_BYTES", 0)
    assert_array_equal(model.fit(X).medoid_indices_, expected)


def test_a_matrix_of_several_wide_windows_ends_without_a_gain():
    X = blobs(4200, 2, 9)[0]
    D = cdist(X, X).astype(np.float32)
    model = PAM(2, metric="precomputed", random_state=0).fit(D)
    for kept in model.medoid_indices_:
        costs = np.minimum(D, D[kept]).sum(axis=1, dtype=np.float64)
        assert costs.min() == pytest.approx(model.inertia_, rel=1e-11)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_scale_does_not_matter_to_a_kept_matrix(scale):
    X, labels = blobs(1200, 30, 5)
    assert_same_partition(PAM(5, random_state=0).fit_predict(X * scale), labels)


@pytest.mark.parametrize(("metric", "p"), CASES)
def test_every_metric(make, metric, p):
    X, weights = rows_for(metric, 150), np.linspace(1, 2, 150)
    model = make(4, metric=metric, p=p).fit(X, sample_weight=weights)
    D = distances(X, X, metric, p)
    to_medoids = model.transform(X)
    assert_allclose(to_medoids, D[:, model.medoid_indices_], atol=1e-14)
    assert_array_equal(model.labels_, to_medoids.argmin(axis=1))
    assert_array_equal(model.labels_, model.predict(X))
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert model.inertia_ == pytest.approx(weights @ to_medoids.min(axis=1))
    assert model.score(X, sample_weight=weights) == -model.inertia_
    if not isinstance(model, CLARA):
        assert best_swap(D, list(model.medoid_indices_), weights)[0] >= model.inertia_ * (1 - 1e-9)


def test_a_matrix_a_callable_and_sparse_rows_give_the_same(make):
    X = np.round(noise(70, 6) * 20) * (noise(70, 6, 1) > 0)
    expected = make(3, metric="manhattan").fit(X)
    for metric, convert in [
        ("precomputed", lambda rows: cdist(rows, X, "cityblock")),
        (lambda x, y: abs(x - y).sum(), np.asarray),
        ("l1", sp.csr_array),
    ]:
        model = make(3, metric=metric).fit(convert(X))
        assert_array_equal(model.medoid_indices_, expected.medoid_indices_)
        assert_array_equal(model.transform(convert(X[:5] + 1)), expected.transform(X[:5] + 1))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_gower_on_a_frame(make, frame):
    table = frame({"age": [20, 21, None, 60, 61, 62] * 10, "job": list("aaabbb") * 10})
    model = make(2, metric="gower").fit(table)
    assert_same_partition(model.labels_, np.tile(SPLIT, 10))
    assert sorted(model.cluster_centers_[:, 1]) == ["a", "b"]
    new = frame({"age": [99, 1], "job": ["new", "new"]})
    assert_array_equal(model.predict(new), model.labels_[[3, 0]])


def test_a_lone_row_among_duplicates_is_found(make):
    for seed in range(10):
        model = make(2, random_state=seed).fit(column([3] * 99 + [8]))
        assert (sorted(np.bincount(model.labels_)), model.inertia_) == ([1, 99], 0)


def test_fewer_distinct_rows_than_clusters(make):
    for X in (column([1, 1, 1, 5, 5, 5]), column([1, 5] * 50)):
        with pytest.warns(ConvergenceWarning, match="2 distinct rows"):
            model = make(4).fit(X)
        assert (model.inertia_, len(set(model.medoid_indices_))) == (0, 4)
    with pytest.raises(ValueError, match="n_clusters=7"):
        make(7).fit(column([1, 1, 1, 5, 5, 5]))


def test_every_row_may_be_a_medoid(make):
    assert_array_equal(make(6).fit(P).medoid_indices_, np.arange(6))
    assert_array_equal(make(1).fit(P[:1]).labels_, [0])


def test_a_row_without_weight_is_never_a_medoid(make):
    X, weights = np.tile(np.r_[P, [[1000]]], (9, 1)), np.tile([1.0] * 6 + [0], 9)
    for seed in range(10):
        model = make(2, random_state=seed).fit(X, sample_weight=weights)
        assert weights[model.medoid_indices_].all()
        assert (sorted(model.cluster_centers_.ravel()), model.inertia_) == ([1, 11], 36)


def test_weights_are_repeated_rows():
    X, counts = noise(80, 3), np.random.default_rng(0).integers(0, 4, 80)
    weighted = PAM(5, algorithm="classic").fit(X, sample_weight=counts)
    repeated = PAM(5, algorithm="classic").fit(np.repeat(X, counts, axis=0))
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)


def test_indices_and_cost_refer_to_all_rows(make):
    X = column(np.repeat([0, 50, 100], 300) + np.linspace(0, 1, 900))
    model = make(3).fit(X)
    assert_array_equal(X[model.medoid_indices_], model.cluster_centers_)
    assert_array_equal(model.medoid_indices_ // 300, [0, 1, 2])
    assert model.inertia_ == pytest.approx(cdist(X, model.cluster_centers_).min(axis=1).sum())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_read_only_matrix_is_not_copied(make, dtype, order, tmp_path):
    X = blobs(1500, 2, 3)[0]
    D = np.asarray(cdist(X, X), dtype, order)
    np.save(tmp_path / "D.npy", D)
    mapped = np.load(tmp_path / "D.npy", mmap_mode="r")
    expected = make(3, metric="precomputed").fit(np.ascontiguousarray(D))
    tracemalloc.start()
    model = make(3, metric="precomputed").fit(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < D.nbytes / 4
    assert_same_fit(model, expected)


@pytest.mark.parametrize(
    ("D", "cause"),
    [(np.ones((3, 4)), "square"), (-np.eye(3), "Negative"), (np.full((3, 3), np.nan), "NaN")],
)
def test_a_bad_matrix_is_refused_and_the_model_kept(make, D, cause):
    model = make(2, metric="precomputed").fit(cdist(P, P))
    with pytest.raises(ValueError, match=cause):
        model.fit(D)
    assert_same_partition(model.predict(cdist(P, P)), SPLIT)


def test_a_given_start():
    X = noise(700, 2)
    assert_array_equal(PAM(3, init=[600, 2, 9], max_iter=0).fit(X).medoid_indices_, [2, 9, 600])
    for init in ([1, 1, 2], [1, 2], [1, 2, 700], [-1, 2, 3], X[:3]):
        with pytest.raises(ValueError, match="init must hold 3 different row indices"):
            PAM(3, init=init).fit(X)


def test_shaking_finds_lower_costs():
    X = noise(300, 4)
    gains = [
        PAM(30, n_shakes=0, random_state=seed).fit(X).inertia_
        - PAM(30, n_shakes=30, random_state=seed).fit(X).inertia_
        for seed in range(5)
    ]
    assert min(gains) >= 0 and max(gains) > 0.1


@pytest.mark.parametrize("convert", [np.asfortranarray, sp.csr_array])
def test_clara_in_chunks_finds_the_same(convert, monkeypatch):
    X = convert(blobs(3000, 4, 5)[0])
    expected = CLARA(5, metric="cosine", random_state=0).fit(X)
    monkeypatch.setattr(clara, "CHUNK_VALUES", 1001)
    assert_same_fit(CLARA(5, metric="cosine", random_state=0).fit(X), expected)


def test_clara_finds_a_small_far_group():
    X = np.r_[noise(50_000, 2), noise(10, 2) + 10_000]
    assert sorted(np.bincount(CLARA(2, random_state=0).fit_predict(X))) == [10, 50_000]


@pytest.mark.parametrize("k", [3, 4, 5])
def test_classic_on_ruspini_is_rs(data_dir, k):
    X = pd.read_csv(data_dir / "r-cluster/ruspini.csv")
    known = json.loads((data_dir / "r-cluster/reference.json").read_text())["pam_ruspini"][str(k)]
    model = PAM(k, algorithm="classic").fit(X)
    assert_array_equal(model.medoid_indices_, sorted(known["medoids"]))
    assert_same_partition(model.labels_, known["labels"])
    assert model.inertia_ / len(X) == pytest.approx(known["objective_swap"], rel=1e-12)
    built = model.set_params(max_iter=0).fit(X)
    assert built.inertia_ / len(X) == pytest.approx(known["objective_build"], rel=1e-12)


def test_clara_on_xclara_costs_no_more_than_rs(data_dir):
    X = pd.read_csv(data_dir / "r-cluster/xclara.csv")
    known = json.loads((data_dir / "r-cluster/reference.json").read_text())["clara_xclara"]
    for seed in range(10):
        assert CLARA(3, random_state=seed).fit(X).inertia_ / len(X) <= known["objective"]


def or_library_matrix(path):
    (n_samples, _, _), *edges = np.loadtxt(path, dtype=int)
    graph = np.zeros((n_samples, n_samples))
    for i, j, cost in edges:
        graph[i - 1, j - 1] = graph[j - 1, i - 1] = cost
    return shortest_path(sp.csr_array(graph), "D")


def test_default_is_near_the_optima_of_the_or_library(data_dir):
    gaps = []
    for problem in pd.read_csv(data_dir / "pmed/optima.csv").itertuples():
        D = or_library_matrix(data_dir / f"pmed/{problem.name}.txt")
        for seed in range(10):
            model = PAM(problem.p, metric="precomputed", random_state=seed).fit(D)
            gaps.append(model.inertia_ / problem.optimum - 1)
    assert min(gaps) == 0 and np.mean(gaps) <= 0.0012


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_clarans_finds_the_same_with_a_matrix(metric, monkeypatch):
    X = np.random.default_rng(0).normal(size=(400, 20))
    model = CLARANS(7, metric=metric, random_state=0)
    kept = model.fit(X).medoid_indices_
    monkeypatch.setattr("fastcluster_vn.partition.clarans.MOST_KEPT", 0)
    assert_array_equal(model.fit(X).medoid_indices_, kept)
