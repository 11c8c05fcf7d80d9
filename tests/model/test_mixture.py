import pickle
import tracemalloc
from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from fastcluster_vn import GaussianMixture
from fastcluster_vn._core.parallel import Run
from fastcluster_vn.model._factors import inverse_factors
from fastcluster_vn.model.em import EM, chunk_moments
from fastcluster_vn.model.gaussians import COVARIANCE_TYPES
from fastcluster_vn.model.mixture_start import INIT_PARAMS

from contract import RANDOM_START, EstimatorContract
from support import SPLIT, P, Q, assert_same_partition, blobs, column

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_type = pytest.mark.parametrize("kind", COVARIANCE_TYPES)
PARAMETERS = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")


def start(kind, means, variance=20.0):
    k, d = means.shape
    unit = {"full": np.tile(np.eye(d), (k, 1, 1)), "tied": np.eye(d), "diag": np.ones((k, d))}
    return {
        "n_components": k,
        "covariance_type": kind,
        "weights_init": np.full(k, 1 / k),
        "means_init": means,
        "precisions_init": unit.get(kind, np.ones(k)) / variance,
        "tol": 0,
    }


def matrices(model):
    k, d = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(model.covariances_, (k, d, d))
    return model.covariances_.reshape(k, -1, 1) * np.eye(d)


def log_densities(X, model):
    parts = zip(model.weights_, model.means_, matrices(model), strict=True)
    return np.column_stack([np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts])


def m_step(X, shares, kind):
    counts = shares.sum(axis=0)
    means = shares.T @ X / counts[:, None]
    gaps = X[:, None] - means
    full = np.einsum("nk,nki,nkj->kij", shares / counts, gaps, gaps) + 1e-6 * np.eye(X.shape[1])
    diag = np.einsum("kii->ki", full)
    tied = np.average(full, axis=0, weights=counts)
    covariances = {"full": full, "tied": tied, "diag": diag, "spherical": diag.mean(axis=1)}
    return counts / counts.sum(), means, covariances[kind]


def assert_same_parameters(actual, expected, tolerance=1e-6):
    for name in PARAMETERS:
        assert_allclose(getattr(actual, name), getattr(expected, name), tolerance, tolerance)


class TestContract(EstimatorContract):
    expected_failures = RANDOM_START

    def make(self):
        return GaussianMixture(4, random_state=0)

    def make_for_split(self, scale=1.0):
        return GaussianMixture(2, reg_covar=1e-6 * min(scale, 1) ** 2, random_state=0)

    def long_fit(self):
        X = blobs(20_000, 20, 1)[0]
        return lambda: GaussianMixture(**start("full", X[:30]), max_iter=10**6).fit(X)


@pytest.mark.kernel
@each_type
@given(
    st.integers(1, 500), st.integers(1, 21), st.integers(1, 12), st.booleans(), st.integers(0, 99)
)
def test_one_step_equals_the_oracle(kind, n, d, k, weighted, seed):
    X, rng = blobs(n + k, d, 3, seed, spread=2)[0], np.random.default_rng(seed)
    weights = rng.random(len(X)) if weighted else np.ones(len(X))
    settings = start(kind, X[:k])
    if kind in ("full", "tied"):
        mixing = rng.normal(size=settings["precisions_init"].shape) / d
        settings["precisions_init"] += 0.1 * mixing @ mixing.swapaxes(-1, -2)
    else:
        settings["precisions_init"] *= rng.uniform(0.5, 2, settings["precisions_init"].shape)
    before = GaussianMixture(**settings, max_iter=0).fit(X)
    logs = log_densities(X, before).reshape(len(X), k)
    assert_allclose(before.precisions_, settings["precisions_init"], atol=1e-12)
    assert_allclose(before.score_samples(X), logsumexp(logs, axis=1), rtol=1e-12)
    assert_allclose(before.predict_proba(X), softmax(logs, axis=1), rtol=1e-9, atol=1e-300)
    assert_array_equal(before.labels_, logs.argmax(axis=1))

    after = GaussianMixture(**settings, max_iter=1).fit(
        X, sample_weight=weights if weighted else None
    )
    expected = m_step(X, softmax(logs, axis=1) * weights[:, None], kind)
    for name, value in zip(PARAMETERS, expected, strict=False):
        assert_allclose(getattr(after, name), value, rtol=1e-8, atol=1e-9)
    assert_allclose(after.lower_bound_, np.average(logsumexp(logs, axis=1), weights=weights))


@pytest.mark.kernel
@pytest.mark.parametrize("d", [1, 2, 5, 16, 37, 100, 421])
def test_inverse_factors_equal_lapack(d):
    rows = np.random.default_rng(d).normal(size=(3, 2 * d, d))
    matrices = rows.swapaxes(1, 2) @ rows
    matrices[1, -1, -1] = -1
    factors, failed = inverse_factors(matrices, Run(2))
    assert failed == [1]
    assert_allclose(factors[::2], np.linalg.inv(np.linalg.cholesky(matrices[::2])), atol=1e-12)


@each_type
@pytest.mark.parametrize("d", [2, 7, 40])
def test_twenty_iterations_equal_scikit_learn(kind, d):
    X = blobs(1500, d, 4, spread=4)[0]
    settings = start(kind, X[:5], 60) | {"max_iter": 20, "init_params": "random_from_data"}
    ours, theirs = GaussianMixture(**settings).fit(X), mixture.GaussianMixture(**settings).fit(X)
    assert_same_parameters(ours, theirs)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)
    assert_allclose(ours.lower_bound_, theirs.lower_bound_)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.kernel
@each_type
@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_many_narrow_components_equal_scikit_learn(kind, d):
    X = blobs(700, d, 6, spread=1.5)[0]
    X[::97] += 40  # rows that do not matter to components that all their neighbours matter to
    settings = start(kind, X[1:12], 60) | {"max_iter": 20, "init_params": "random_from_data"}
    ours, theirs = GaussianMixture(**settings).fit(X), mixture.GaussianMixture(**settings).fit(X)
    assert_same_parameters(ours, theirs)


@pytest.mark.kernel
@each_type
@pytest.mark.parametrize("apart", [1e3, 1e5, 1e12])
def test_densities_are_exact_beside_a_far_component(kind, apart):
    X = blobs(50, 5, 2, spread=3)[0]
    model = GaussianMixture(**start(kind, np.r_[X[:1] + apart, X[:2]]), max_iter=0).fit(X)
    assert_allclose(model.score_samples(X), logsumexp(log_densities(X, model), axis=1), rtol=1e-10)


def test_stops_when_scikit_learn_does():
    X = blobs(500, 3, 4, spread=2)[0]
    settings = start("full", X[:4]) | {"tol": 1e-3}
    ours = GaussianMixture(**settings).fit(X)
    assert ours.converged_
    assert ours.n_iter_ == mixture.GaussianMixture(**settings).fit(X).n_iter_ > 2
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        GaussianMixture(**settings, max_iter=2).fit(X)


@each_type
def test_weights_are_repeats(kind):
    X = blobs(200, 6, 3, spread=2)[0]
    counts = np.random.default_rng(0).integers(4, size=len(X))
    repeated, settings = X.repeat(counts, axis=0), start(kind, X[:3]) | {"max_iter": 10}
    X[counts == 0] = 1e9
    settings["means_init"] = repeated[::100][:3]
    weighted = GaussianMixture(**settings).fit(X, sample_weight=counts)
    assert_same_parameters(weighted, GaussianMixture(**settings).fit(repeated), 1e-9)
    assert_allclose(weighted.bic(X, counts), weighted.bic(repeated))


@each_type
@pytest.mark.parametrize("X", [Q, P + 1.7e9, np.r_[Q, -Q], np.r_[P, P + 1e12]])
def test_variances_are_exact_far_from_the_origin(kind, X):
    k = len(X) // 3
    model = GaussianMixture(k, covariance_type=kind, random_state=0).fit(X)
    assert_allclose(model.covariances_, 2 / 3 + 1e-6, rtol=1e-6)
    assert_same_partition(model.labels_, np.arange(k).repeat(3))


@each_type
def test_a_start_far_from_the_rows_loses_no_digits(kind):
    model = GaussianMixture(**start(kind, np.zeros((1, 1))), max_iter=1).fit(P + 1e12)
    assert_allclose(model.covariances_, P.var() + 1e-6, rtol=1e-9)


def test_a_component_that_almost_dies_is_still_exact():
    X = np.random.default_rng(0).normal(size=(300, 1))
    settings = start("full", column([0, 10]), 1) | {"max_iter": 1}
    shares = softmax(log_densities(X, GaussianMixture(**settings | {"max_iter": 0}).fit(X)), axis=1)
    model = GaussianMixture(**settings).fit(X)
    assert model.weights_[1] < 1e-9
    assert_allclose(model.covariances_, m_step(X, shares, "full")[2], rtol=1e-9)


@each_type
@pytest.mark.parametrize("reg_covar", [0, 1e-6])
@pytest.mark.parametrize(
    "X",
    [
        column([3] * 99 + [8]),
        np.zeros((9, 6)),
        P * [1e9, 2e9, 3e9, 0, 1],
        np.random.default_rng(0).normal(size=(4, 30)),
        column([0, 0, 1, 1e130]),
    ],
    ids=["two values", "zeros", "collinear", "wide", "outlier"],
)
def test_collapse_is_regularised(kind, reg_covar, X):
    model = GaussianMixture(3, covariance_type=kind, reg_covar=reg_covar, random_state=0).fit(X)
    assert all(np.isfinite(getattr(model, name)).all() for name in (*PARAMETERS, "lower_bound_"))
    assert (matrices(model).diagonal(0, 1, 2) > 0).all()
    for rows in (X, X + 1e100):
        assert_allclose(model.predict_proba(rows).sum(axis=1), 1)
    assert np.isfinite(model.sample(5)[0]).all()


def test_a_lone_row_gets_its_own_component():
    labels = GaussianMixture(2, random_state=0).fit_predict(column([3] * 99 + [8]))
    assert sorted(np.bincount(labels)) == [1, 99]


def test_data_that_reg_covar_would_drown_is_refused():
    with pytest.raises(ValueError, match=r"reg_covar=1e-06 drowns data of this scale"):
        GaussianMixture(2).fit(P * 1e-5)


@each_type
@pytest.mark.parametrize("init_params", INIT_PARAMS)
def test_each_start_finds_plain_groups(kind, init_params):
    X, truth = blobs(120, 5, 2)
    model = GaussianMixture(2, covariance_type=kind, init_params=init_params, n_init=4, tol=1e-7)
    model.set_params(max_iter=400, random_state=0)
    if (kind, init_params) == ("tied", "random"):  # equal components are a flat local optimum
        assert_allclose(model.fit(X).weights_ @ model.means_, X.mean(axis=0))
    else:
        assert adjusted_rand_score(truth, model.fit_predict(X)) == 1


def test_more_starts_are_no_worse():
    X = blobs(300, 2, 8)[0]
    model = GaussianMixture(8, init_params="random_from_data", random_state=0)
    assert (
        model.set_params(n_init=1).fit(X).lower_bound_
        < model.set_params(n_init=8).fit(X).lower_bound_
    )


def test_given_means_keep_their_order():
    model = GaussianMixture(2, means_init=[[11], [1]]).fit(P)
    assert_array_equal(model.labels_, 1 - SPLIT)


@each_type
def test_warm_start_goes_on(kind):
    X = blobs(300, 3, 3, spread=3)[0]
    model = GaussianMixture(**start(kind, X[:3]), max_iter=3, warm_start=True).fit(X).fit(X)
    assert_same_parameters(model, GaussianMixture(**start(kind, X[:3]), max_iter=6).fit(X), 1e-10)
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(
            n_components=2, weights_init=None, means_init=None, precisions_init=None
        ).fit(X)


@each_type
@pytest.mark.parametrize("later", COVARIANCE_TYPES)
def test_a_type_set_after_the_fit_changes_nothing(kind, later):
    X = blobs(200, 3, 3, spread=3)[0]  # as many components as features, so that shapes agree
    kept, changed = (GaussianMixture(3, covariance_type=kind, random_state=0) for _ in range(2))
    kept.fit(X)
    changed.fit(X).set_params(covariance_type=later)
    for method in ("predict_proba", "score", "bic"):
        assert_array_equal(getattr(changed, method)(X), getattr(kept, method)(X))
    assert_array_equal(changed.sample(9)[0], kept.sample(9)[0])
    assert_same_parameters(changed, kept, 0)
    if later != kind:
        with pytest.raises(ValueError, match="warm_start cannot go on after covariance_type"):
            changed.set_params(warm_start=True).fit(X)


@each_type
def test_samples_follow_the_mixture(kind):
    X = blobs(300, 3, 2)[0] @ [[2, 1, 0], [0, 1, 1], [0, 0, 0.5]]
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    rows, labels = model.sample(40_000)
    assert_allclose(np.bincount(labels) / len(rows), model.weights_, atol=0.01)
    for c, covariance in enumerate(matrices(model)):
        assert_allclose(rows[labels == c].mean(axis=0), model.means_[c], atol=0.05)
        assert_allclose(np.cov(rows[labels == c].T), covariance, atol=0.15)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights_init": [0.5, 0.6]}, "sum to 1"),
        ({"means_init": [[0, np.nan], [1, 1]]}, "means_init contains NaN"),
        ({"means_init": [[0, 1]]}, r"shape \(2, 2\)"),
        ({"precisions_init": [[[1, 2], [2, 1]]] * 2}, "positive-definite"),
        ({"precisions_init": [[[1, 0.5], [0, 1]]] * 2}, "symmetric"),
        ({"precisions_init": [1, 0], "covariance_type": "spherical"}, "positive"),
        ({"n_components": 7}, "n_samples=6"),
    ],
)
def test_bad_starts_are_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        GaussianMixture(**{"n_components": 2} | change).fit(P * [1, -1])


def test_a_model_can_be_given_by_its_attributes():
    model = GaussianMixture(2, covariance_type="spherical")
    model.weights_, model.means_ = np.array([0.5, 0.5]), column([1, 11])
    model.precisions_cholesky_ = np.ones(2)
    assert_array_equal(model.predict(np.r_[P, [[6]]]), [*SPLIT, 0])


@each_type
def test_chunks_give_the_same_fit(kind):
    X, run = blobs(900, 5, 3, spread=3)[0], Run(1)
    chunks = np.split(X, [0, 1, 400, 400, 650])

    def gather(*task):
        task = pickle.loads(pickle.dumps(task))
        return reduce(
            add, (pickle.loads(pickle.dumps(chunk_moments(c, None, *task, run))) for c in chunks)
        )

    em = EM(gather, kind, 1e-6, np.abs(X).max(axis=0), run)
    merged = em.iterate(em.from_centers(X[:3]), 10, 0).mixture
    whole = GaussianMixture(
        3, covariance_type=kind, means_init=em.from_centers(X[:3]).means, max_iter=10, tol=0
    )
    first = em.from_centers(X[:3])
    precisions = (
        np.linalg.inv(first.covariances) if kind in ("full", "tied") else 1 / first.covariances
    )
    whole.set_params(weights_init=first.weights, precisions_init=precisions).fit(X)
    assert_allclose(merged.covariances, whole.covariances_, rtol=1e-9)
    assert_allclose(merged.means, whole.means_, rtol=1e-9)


def test_nothing_holds_rows_times_components():
    X = blobs(40_000, 2, 10)[0]
    tracemalloc.start()
    GaussianMixture(**start("diag", X[:200]), max_iter=1, n_jobs=2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 200 * 8 / 10


def test_too_large_a_model_is_refused():
    with pytest.raises(MemoryError, match="diag"):
        GaussianMixture(2, random_state=0).fit(np.eye(2, 400_000))
