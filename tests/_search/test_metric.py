import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles.distances import CASES, SIMPLE, distances, rows_for
from scipy import sparse as sp
from scipy.spatial.distance import cdist

from fastcluster_vn._core.parallel import Run
from fastcluster_vn._search.metric import Metric
from fastcluster_vn._search.pairwise import distance_matrix, nearest_of

from support import sq_distances

RUN = Run(2)
SPARSE_CASES = [*((n, None) for n in (*SIMPLE, "cosine")), ("minkowski", 3), ("minkowski", 1.3)]


def read(X, name="euclidean", p=None, **params):
    return Metric.of(name, p, params).read(X, RUN, sparse=True)


def one_by_one(a, b):
    return np.array([[a.distance(i, b, j) for j in range(len(b))] for i in range(len(a))])


@pytest.mark.kernel
@pytest.mark.parametrize(("name", "p"), CASES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("n_samples", "n_features"), [(1, 3), (13, 3), (43, 70), (19, 1100)])
def test_tiles_equal_single_pairs_and_the_formula(name, p, dtype, n_samples, n_features):
    X = rows_for(name, n_samples, n_features).astype(dtype)
    points = read(X, name, p)
    D = distance_matrix(points, None, RUN)
    assert_allclose(D, distances(X, X, name, p), rtol=1e-12, atol=1e-15)
    assert_array_equal(D, one_by_one(points, points))
    assert_array_equal(D, distance_matrix(points, points, RUN))
    assert_array_equal(D, D.T)


@pytest.mark.kernel
@pytest.mark.parametrize("n_features", [2, 40])
def test_matrices_of_many_tiles_hold_the_exact_sums(n_features):
    X = rows_for("", 601, n_features) + 1e6
    points, expected = read(X), np.sqrt(sq_distances(X, X))
    for dtype in (np.float64, np.float32):
        D = expected.astype(dtype)
        assert_array_equal(distance_matrix(points, None, RUN, dtype), D)
        assert_array_equal(distance_matrix(points.take(range(70)), points, RUN, dtype), D[:70])


@pytest.mark.kernel
@pytest.mark.parametrize("p", [1.01, 1.5, 2.7, 3, 7, 9.5, 33.3])
def test_powers_are_accurate_at_every_size(p):
    reach = 280 / p
    gaps = np.r_[0, 1, 2, 3, 4, 5, 10 ** np.random.default_rng(0).uniform(-reach, reach, 500)]
    X = np.c_[gaps, gaps / 2][gaps < 1e140]
    points = read(X, "minkowski", p)
    D = distance_matrix(points.take([0]), points, RUN)
    assert_allclose(D[0], X[:, 0] * (1 + 0.5**p) ** (1 / p), rtol=2e-15)


@pytest.mark.kernel
@pytest.mark.parametrize("p", [3, 4, 5])
def test_the_root_of_a_whole_power_is_what_was_raised(p):
    X = np.arange(200.0)[:, None]
    assert_array_equal(distance_matrix(read(X, "minkowski", p), None, RUN)[0], X[:, 0])


@pytest.mark.parametrize(("name", "p"), SPARSE_CASES)
@pytest.mark.parametrize("offset", [0, 1e7])
def test_sparse_rows_agree_with_dense(name, p, offset):
    X = rows_for(name, 40, 30) * (np.random.default_rng(1).random((40, 30)) < 0.2)
    X[:, 3] += offset
    X[5], X[6] = 0, X[7]
    points = read(sp.csr_matrix(X), name, p)
    D = distance_matrix(points, None, RUN)
    assert_allclose(D, distance_matrix(read(X, name, p), None, RUN), rtol=1e-13)
    assert_array_equal(D, one_by_one(points, points))
    assert_array_equal(D, D.T)
    assert_array_equal(D, D.T)


@pytest.mark.parametrize(("name", "p"), CASES)
def test_a_reduced_radius_keeps_exactly_the_pairs_within_it(name, p):
    points = read(rows_for(name, 6), name, p)
    for radius in distance_matrix(points, None, RUN)[0]:
        reduced = points.to_reduced(radius)
        inside, outside = points.to_distances([reduced, np.nextafter(reduced, np.inf)])
        assert inside <= radius < outside
    assert points.to_distances([points.to_reduced(np.inf)]) == np.inf


@pytest.mark.kernel
@pytest.mark.parametrize("count", [1, 3, 4, 9, 21, 259])
def test_the_nearest_among_ties_is_the_first(count):
    X = rows_for("hamming", 300, 2)
    points = read(X)
    nearest, _ = nearest_of(points, points.take(range(count)), RUN)
    assert_array_equal(nearest, sq_distances(X, X[:count]).argmin(axis=1))


@pytest.mark.parametrize(("name", "p"), CASES)
def test_nearest_of_stored_points_after_pickling(name, p):
    X = rows_for(name, 700)
    points = read(X, name, p)
    chosen = np.r_[np.arange(300), np.arange(9)]
    metric, stored = pickle.loads(pickle.dumps((points.metric, points.stored(chosen))))
    nearest, least = nearest_of(metric.read(X, RUN, reset=False), metric.restore(stored), RUN)
    D = distance_matrix(points, None, RUN)[:, chosen]
    assert_array_equal(nearest, D.argmin(axis=1))
    assert_array_equal(least, D.min(axis=1))


@pytest.mark.parametrize("fitted", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("new", [np.asarray, sp.csr_array])
def test_new_rows_may_be_dense_or_sparse(fitted, new):
    X = rows_for("", 9)
    points = read(fitted(X), "cosine")
    others = points.metric.read(new(X + 1), RUN, reset=False, sparse=True)
    assert_allclose(distance_matrix(others, points, RUN), cdist(X + 1, X, "cosine"))


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32, sp.csr_array])
def test_a_precomputed_matrix_is_read_in_place(layout):
    D = np.round(100 * np.random.default_rng(0).uniform(1, 2, (20, 20))) * (1 - np.eye(20))
    given = layout(D)
    points = read(given, "precomputed")
    assert sp.issparse(given) or points.data is given
    some = points.take([7, 3, 11, 5]).take([3, 0, 1])
    assert_array_equal(distance_matrix(some, None, RUN), D[np.ix_([5, 7, 3], [5, 7, 3])])
    new = points.metric.read(layout(D[:4] + 1), RUN, reset=False, sparse=True)
    targets = points.metric.restore(some.stored())
    assert_array_equal(distance_matrix(new, targets, RUN), D[:4, [5, 7, 3]] + 1)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_one_odd_item_in_a_matrix_is_seen_wherever_it_is(dtype, order):
    X = np.arange(19.0)[:, None] ** 1.1
    D = np.asarray(cdist(X, X), dtype, order)
    points = read(D, "precomputed")
    assert points.metric.symmetric and points.data.flags.c_contiguous
    assert np.shares_memory(points.data, D)
    for at in np.ndindex(D.shape):
        changed = D.copy(order)
        changed[at] = np.nextafter(D[at], dtype(99))
        assert read(changed, "precomputed").metric.symmetric == (at[0] == at[1])
        changed[at] = [np.nan, np.inf, -1e-30][sum(at) % 3]
        with pytest.raises(ValueError, match=f"row {at[0]}, column {at[1]}|Negative"):
            read(changed, "precomputed")


def test_a_pair_that_a_sparse_matrix_lacks_is_infinitely_far():
    points = read(sp.csr_array(([0.0, 2.0], ([0, 1], [1, 0])), shape=(3, 3)), "precomputed")
    expected = [[0, 0, np.inf], [2, 0, np.inf], [np.inf, np.inf, 0]]
    assert_array_equal(one_by_one(points, points), expected)
    assert_array_equal(nearest_of(points, points.take([0]), RUN)[0], [0, 0, -1])


def test_a_callable_is_asked_once_for_each_pair_on_one_thread():
    calls = []
    metric = Metric.of(lambda x, y, by: calls.append(1) or by * abs(x - y).sum(), None, {"by": 2})
    X, run = rows_for("", 30), metric.run(4)
    assert_allclose(distance_matrix(metric.read(X, run), None, run), 2 * cdist(X, X, "cityblock"))
    assert (len(calls), run.n_threads) == (30 * 29 // 2, 1)


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x, y: {}["mine"], KeyError, "mine"),
        (lambda x, y: -1, ValueError, "metric returned -1"),
        (lambda x, y: np.nan, ValueError, "metric returned nan"),
        (lambda x, y: x.fill(0), ValueError, "read-only"),
    ],
)
def test_errors_of_a_callable_reach_the_caller(function, error, cause):
    with pytest.raises(error, match=cause):
        distance_matrix(read(rows_for("", 30), function), None, Run(1))


def test_names_are_resolved():
    given = [("l1", 7), ("cityblock", None), ("l2", None), *(("minkowski", p) for p in (1, None))]
    assert [Metric.of(*pair).order for pair in given] == [1, 1, 2, 1, 2]
    assert Metric.of("minkowski", metric_params={"p": np.inf}).name == "chebyshev"
    assert Metric.of("gower").order is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("euclid",), "metric must be one of 'euclidean'"),
        (("callable",), "metric must be"),
        ((len, None, None, ["cosine"]), "metric must be one of 'cosine', got"),
        (("minkowski", 0.5), "p must be"),
        (("minkowski", np.inf, None, ["minkowski"]), "p=inf"),
        (("cosine", None, {"w": 1}), "metric_params has 'w'"),
        (("cosine", None, "w"), "metric_params must be"),
    ],
)
def test_bad_parameters_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Metric.of(*arguments)


@pytest.mark.parametrize(
    ("X", "name", "p", "cause"),
    [
        ([[105.8, 21.0]], "geo", None, "latitude of 105.8.*swapped"),
        ([[21.0, -1058]], "geo", None, "longitude of -1058"),
        ([[21.0, 105.8]], "haversine", None, "use metric='geo'"),
        ([[1.0, 2, 3]], "geo", None, "needs 2 features"),
        ([[0.0], [1e9]], "minkowski", 50, "scale"),
        ([[0.0], [1e-9]], "minkowski", 50, "scale"),
        (np.ones((2, 3)), "precomputed", None, "square"),
        (-np.eye(2), "precomputed", None, "Negative"),
        (sp.csr_array(-np.eye(2)), "precomputed", None, "Negative"),
        ([[0, np.nan], [1, 0]], "precomputed", None, r"NaN \(row 0, column 1"),
        (np.asfortranarray([[0, np.inf], [1, 0]]), "precomputed", None, r"infinity \(row 0, c"),
        (sp.csr_array(np.eye(2)), "correlation", None, "needs dense"),
    ],
)
def test_bad_data_is_named(X, name, p, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        read(X, name, p)


def test_a_matrix_too_large_is_refused_with_advice():
    with pytest.raises(MemoryError, match=r"3,000,000 rows.*Try less"):
        distance_matrix(read(np.zeros((3_000_000, 1))), None, RUN, advice="Try less.")
