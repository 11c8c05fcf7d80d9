import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles.distances import CASES, distances, rows_for
from scipy import sparse as sp
from scipy.spatial.distance import cdist, squareform
from sklearn import metrics as sk

from fastcluster_vn.metrics.pairwise import pairwise_distances

from support import Q, assert_interruptible, column


@pytest.mark.parametrize(("metric", "p"), CASES)
def test_two_sets_of_rows(metric, p):
    X, Y = rows_for(metric, 21), rows_for(metric, 34, seed=1).astype(np.float32)
    assert_allclose(pairwise_distances(X, Y, metric, p=p), distances(X, Y, metric, p), atol=1e-14)


@pytest.mark.parametrize("metric", ["l1", "l2", "cosine", "haversine"])
def test_agrees_with_scikit_learn(metric):
    X = rows_for(metric, 30)
    expected = sk.pairwise_distances(X, metric=metric)
    assert_allclose(pairwise_distances(pd.DataFrame(X), metric=metric), expected, atol=1e-12)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_weighted_minkowski_is_scipys(p, convert):
    X, w = rows_for("", 12), [1, 0, 2.5, 0.1, 7]
    actual = pairwise_distances(convert(X), metric="minkowski", p=p, w=w)
    assert_allclose(actual, cdist(X, X, "minkowski", p=p, w=w))


def test_float32_far_from_the_origin():
    D = pairwise_distances(Q)
    assert (D.dtype, D[0, 1]) == (np.float32, 1)
    assert pairwise_distances(Q, dtype=np.float64).dtype == np.float64


def test_geo_resolves_millimetres_and_crosses_the_date_line():
    D = pairwise_distances([[0, 179.5], [0, -179.5], [1e-8, 179.5], [0, -0.5]], metric="geo")
    assert_allclose(D[0, 1:], np.array([1, 1e-8, 180]) * 111_195.08, rtol=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, sp.csr_matrix])
def test_a_zero_row_is_at_cosine_distance_one(convert):
    D = pairwise_distances(convert(np.array([[0.0, 0], [3, 4], [4, 3]])), metric="cosine")
    assert_allclose(D, squareform([1, 1, 0.04]))


def test_directions_hold_at_any_scale():
    X = np.array([[3, 4], [4, 3], [1, 0]]) * [[1e-300], [1e130], [1]]
    assert_allclose(pairwise_distances(X, metric="cosine"), squareform([0.04, 0.4, 0.2]))
    constant = pairwise_distances([[0.1] * 3, [1, 2, 4]], metric="correlation")
    assert_allclose(constant, squareform([1]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"Y": np.ones((2, 3))}, "X has 2 features, but Y has 3"),
        ({"Y": [[1, np.nan]]}, "Y contains NaN"),
        ({"Y": np.ones((2, 3)), "metric": "gower"}, "Y has 3 features"),
        ({"Y": pd.DataFrame({"b": [1], "a": [2]})}, "columns"),
        ({"dtype": int}, "dtype"),
        ({"metric": "minkowski", "w": [1, -1]}, "'w'"),
        ({"metric": "gower", "weights": [0, 0]}, "'weights'"),
        ({"metric": "gower", "categorical": ["c"]}, "categorical names 'c'"),
        ({"metric": "gower", "asymmetric": "b"}, "'b' of X is asymmetric"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        pairwise_distances(pd.DataFrame({"a": [0, 1], "b": [2, 3]}), **arguments)


def test_stops_at_ctrl_c():
    X = rows_for("", 6000, 1500).astype(np.float32)
    assert_interruptible(
        lambda: pairwise_distances(X, metric="minkowski", p=2.7), lambda: pairwise_distances(X[:9])
    )


def gower(X, Y=None, **params):
    D = pairwise_distances(X, Y, "gower", **params)
    return squareform(D) if Y is None else D


def as_frame(module):
    return lambda rows: module.DataFrame(dict(zip("ab", zip(*rows, strict=True), strict=False)))


@pytest.mark.parametrize("convert", [list, lambda x: np.array(x, object), *map(as_frame, (pd, pl))])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(0, 10), (2, 30), (4, 10)], [0.75, 0.5, 0.75]),
        ([("a", "x"), ("a", "y"), ("b", "y")], [0.5, 1, 0.5]),
        ([(-9,), (-7,), (-1,)], [0.25, 1, 0.75]),
        ([(-8,), (-6,), (0,)], [0.25, 1, 0.75]),
        ([(0.0, "a"), (np.nan, "b"), (4.0, "a")], [1, 0.5, 1]),
        ([(0, "a"), (1, None), (4, "c")], [0.25, 1, 0.75]),
        ([(0, None), (None, "a"), (4, "a")], [1, 1, 0]),
        ([(7, True), (7, False), (7, False)], [0.5, 0.5, 0]),
    ],
)
def test_gower_by_hand(convert, rows, expected):
    assert_allclose(gower(convert(rows)), expected)


def test_gower_on_ordered_columns_uses_their_order():
    sizes, levels = ["S", "XL", "M"], ["XS", "S", "M", "L", "XL"]
    for frame in (
        pd.DataFrame({"size": pd.Categorical(sizes, levels, ordered=True)}),
        pl.DataFrame({"size": pl.Series(sizes, dtype=pl.Enum(levels))}),
    ):
        assert_allclose(gower(frame), [1, 1 / 3, 2 / 3])


def test_gower_parameters():
    X = pd.DataFrame({"code": [1, 2, 5], "ill": [False, False, True]})
    assert_allclose(gower(X, categorical=["code"]), [0.5, 1, 1])
    assert_allclose(gower(X, asymmetric=["ill"]), [0.25, 1, 0.875])
    assert_allclose(gower(X, weights={"ill": 3}), [1 / 16, 1, 15 / 16])
    assert_array_equal(gower(X, weights=[1, 3]), gower(X, weights={"ill": 3}))


def test_gower_between_two_tables_is_a_part_of_their_whole():
    whole = pd.DataFrame({"n": [1, 2, 9, -3], "c": list("abcb"), "code": [5, 6, 7, 5]})
    expected = pairwise_distances(whole, metric="gower", categorical="code")[:2, 2:]
    assert_allclose(gower(whole[:2], whole[2:], categorical="code"), expected)


@pytest.mark.parametrize(
    ("X", "Y", "cause"),
    [
        (column([1, np.nan]), None, "Row 1 of X has only missing values"),
        (column([1, np.inf]), None, "infinity"),
        (column([1, 2]), [["a"]], "Column 0 of Y is categorical, but was numeric"),
        (np.zeros((0, 2)), None, "0 sample"),
    ],
)
def test_gower_names_what_it_cannot_measure(X, Y, cause):
    with pytest.raises(ValueError, match=cause):
        gower(X, Y)


def test_gower_on_flower_is_rs(data_dir):
    flower = pd.read_csv(data_dir / "r-cluster/flower.csv")
    flower = flower.astype({f"V{i}": pd.CategoricalDtype(ordered=i > 4) for i in range(1, 7)})
    expected = np.loadtxt(data_dir / "r-cluster/flower_gower.csv", delimiter=",")
    assert_allclose(pairwise_distances(flower, metric="gower"), expected, rtol=1e-14)


def wide_rows(n_samples, n_features, seed=0):
    """Tight groups far from the origin and from each other, with twins and near twins."""
    rng = np.random.default_rng(seed)
    centers = 1e6 + 100 * np.random.default_rng(0).standard_normal((4, n_features))
    spreads = rng.choice([0, 1e-7, 1, 30, 100], (n_samples, 1))
    return centers[rng.integers(4, size=n_samples)] + spreads * rng.random((n_samples, n_features))


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(33, 33, 64), (70, 301, 67), (301, 70, 129), (41, 50, 700)])
def test_products_of_wide_rows_keep_their_digits(shape, dtype):
    X, Y = wide_rows(shape[0], shape[2]), wide_rows(shape[1], shape[2], seed=1).astype(dtype)
    for metric in ("euclidean", "sqeuclidean"):
        D = pairwise_distances(X, Y, metric)
        assert_allclose(D, cdist(X, Y, metric), rtol=3e-13)
        assert_array_equal(D, pairwise_distances(X, Y, metric, n_jobs=1))
        assert_array_equal(pairwise_distances(X, Y, metric, dtype="float32"), D.astype("f4"))
    D = pairwise_distances(Y, dtype=np.float64)
    assert_allclose(D, cdist(Y, Y), rtol=3e-13)
    assert_array_equal(D, D.T)
    assert_array_equal(D, pairwise_distances(Y, Y.copy(), dtype=np.float64))


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angles_of_wide_rows(metric):
    X = wide_rows(90, 100) - 1e6
    X[5] = 0
    D = pairwise_distances(X, metric=metric)
    one_by_one = [pairwise_distances(row[None], X, metric)[0] for row in X]
    assert_allclose(D, one_by_one, rtol=3e-13)
    assert_allclose(np.delete(D[5], 5), 1)


@pytest.mark.kernel
def test_products_of_whole_numbers_are_exact():
    X = np.random.default_rng(0).integers(10**9, 10**9 + 256, (100, 200))
    assert_array_equal(pairwise_distances(X), cdist(X, X))


@pytest.mark.kernel
@pytest.mark.parametrize("n_few", [1, 3, 20])
@pytest.mark.parametrize(("metric", "p"), CASES)
def test_a_few_rows_against_many(metric, p, n_few):
    X = rows_for(metric, 2100)
    D = pairwise_distances(X[:40], X, metric, p=p)[:n_few]
    assert_array_equal(pairwise_distances(X[:n_few], X, metric, p=p), D)
    flipped = pairwise_distances(X, X[:n_few], metric, p=p, dtype=np.float32)
    assert_array_equal(flipped, D.T.astype(np.float32))


@pytest.mark.kernel
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32, np.int32])
def test_cosines_of_a_few_queries_keep_their_digits(convert):
    rng = np.random.default_rng(0)
    many = convert(100 * rng.normal(size=(200, 37)))
    many[7] = 0
    few = np.r_[many[[3, 7]], many[[5]] * 3.0 + 1e-4, rng.normal(size=(1, 37)) * 1e-200]
    expected = pairwise_distances(np.r_[few, many], metric="cosine")[:4, 4:]
    assert expected[0, 3] == expected[1, 7] == 0 and 0 < expected[2, 5] < 1e-12
    assert_allclose(pairwise_distances(few, many, "cosine"), expected, rtol=1e-13)
    assert_allclose(pairwise_distances(many, few, "cosine"), expected.T, rtol=1e-13)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "inf"), (1e150, "scale")])
def test_a_bad_value_among_many_rows_is_named(metric, value, cause):
    good, bad = np.ones((2, 20)), np.ones((300, 20))
    bad[217, 3] = value
    for X, Y, name in ((good, bad, "Y"), (bad, good, "X"), (bad[[217]], good.repeat(200, 0), "X")):
        with pytest.raises(ValueError, match=f"{name}.*{cause}|{cause} of {name}"):
            pairwise_distances(X, Y, metric)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_values_past_the_limit_are_refused_though_they_are_close(metric):
    with pytest.raises(ValueError, match="scale of X"):
        pairwise_distances(np.full((1, 20), 1e150), np.full((300, 20), 1e150), metric)


@pytest.mark.kernel
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "hamming", "cosine", "correlation"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int32, np.uint8])
@pytest.mark.parametrize("n_few", [1, 6, 40])
def test_any_layout_gives_the_bits_of_plain_rows(metric, dtype, n_few):
    X = np.random.default_rng(0).integers(9, size=(203, 11)).astype(float)
    X[5] = 0
    expected = pairwise_distances(X, metric=metric)[:n_few]
    for Y in np.asfortranarray(X, dtype), X.astype(dtype).repeat(2, axis=1)[:, ::2]:
        assert_array_equal(pairwise_distances(Y[:n_few], Y, metric, dtype=float), expected)
        assert_array_equal(pairwise_distances(Y, Y[:n_few], metric, dtype=float), expected.T)
