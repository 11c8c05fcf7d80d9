import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.utils.validation import validate_data

from fastcluster_vn import KMeans
from fastcluster_vn._core.checks import check_int, check_real, seed_from
from fastcluster_vn._core.inputs import as_rows, check_rows, check_weights
from fastcluster_vn._core.memory import require_memory
from fastcluster_vn._core.parallel import Run
from fastcluster_vn._core.ranges import column_ranges


@given(
    st.sampled_from([1, 2, 90, 700, 40_000]),
    st.sampled_from([1, 2, 3, 7, 70]),
    st.sampled_from(["f8", "f4", "i8", "i4", "u1"]),
    st.sampled_from("CF"),
)
def test_column_ranges(n_samples, n_features, dtype, order):
    rng = np.random.default_rng(n_samples)
    X = np.asarray(rng.uniform(0, 250, (n_samples, n_features)), dtype, order)
    expected = np.array([X.min(axis=0), X.max(axis=0)], float)
    if dtype[0] == "f":
        column = rng.integers(n_features)
        X[rng.integers(n_samples), column] = rng.choice([np.nan, np.inf])
        expected[:, column] = np.nan
    assert_array_equal(column_ranges(X, Run(2)), expected)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"age": [1, 2], "zip": ["007", "008"]}), "'zip'.*text"),
        (pl.DataFrame({"age": [1, 2], "zip": ["007", "008"]}), "'zip'.*text"),
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])}), "'day'.*dates"),
        (pd.DataFrame({"age": pd.array([1, None], "Int64")}), r"NaN \(row 1, column 0\)"),
        (pl.DataFrame({"age": [1, None]}), r"NaN \(row 1, column 0\)"),
        (np.array([["1", "2"]]), "text"),
        ([[1, "two"]], "text"),
        (np.ma.masked_equal([[1.0], [9]], 9), "masked"),
        (np.ones(3), "2D"),
        (np.ones((3, 0)), "0 feature"),
        (np.ones((2, 2), complex), "Complex"),
        (sparse.csr_array([[0, 0], [1, np.inf]]), r"infinity \(row 1, column 1\)"),
    ],
)
def test_bad_data_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        check_rows(X, Run(), sparse=True)


def test_nothing_is_copied_or_changed_needlessly():
    X = np.ones((4, 3), np.float32)
    assert as_rows(X) is X and as_rows(X.T, in_place=True).base is X
    twice = sparse.csr_array(([1.0, 2], [0, 0], [0, 2]), (1, 1))
    assert as_rows(twice, sparse=True).data.tolist() == [3] and twice.nnz == 2


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame({"a": [0, 1, 9], "b": [5, 5, 0]})
    with pytest.raises(ValueError, match="same order"):
        KMeans(2).fit(frame).predict(frame[["b", "a"]])


@pytest.mark.parametrize("weights", [[1, 2], [1, -1, 1], [0, 0, 0], [1, np.nan, 1], ["a"] * 3])
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        check_weights(weights, 3)


def test_parameters():
    assert check_int("k", np.int8(3)) == 3 and check_real("eps", np.inf, ends="(]") == np.inf
    for check, value in ((check_int, True), (check_int, 2.0), (check_real, np.nan)):
        with pytest.raises(ValueError, match=r"size must be .* got"):
            check("size", value)
    for kind in (np.random.RandomState, np.random.default_rng):
        assert seed_from(kind(1)) == seed_from(kind(1)) != seed_from(kind(2))


def test_memory_guard():
    with pytest.raises(MemoryError, match=r"A matrix needs 1,000,000\.0 GB.*Use CLARA"):
        require_memory(1e15, "A matrix", "Use CLARA.")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X[:, ::-1]])
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
def test_one_bad_value_is_found_in_any_block(dtype, layout, value):
    for row in (0, 20_001, 49_999):
        X = np.random.default_rng(0).standard_normal((50_000, 3)).astype(dtype)
        check_rows(layout(X), Run(2), in_place=True)
        X[row, 1] = value
        with pytest.raises(ValueError, match=f"row {row}, column 1"):
            check_rows(layout(X), Run(2), in_place=True)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": [1, 2], "b": [0.5, 3]}),
        pd.DataFrame({"a": [1, 2], "b": [True, False]}),
        pd.DataFrame(np.ones((2, 2), np.float32)),
        pd.DataFrame(np.ones((2, 2), np.int16), columns=["b", "a"]),
        pl.DataFrame({"a": [1, 2], "b": [0.5, 3]}),
        pl.DataFrame({"a": [1, 2], "b": [-1, 3]}, schema={"a": pl.UInt64, "b": pl.Int8}),
        [[1, 2], [3, 4]],
        np.array([[True, False], [True, True]]),
        np.ones((2, 2), ">f8"),
    ],
)
def test_tables_are_read_as_scikit_learn_reads_them(table):
    named = pd.DataFrame(np.ones((2, 2)), columns=["x", "y"])
    ours, theirs = KMeans(1).fit(named), KMeans(1).fit(named)
    rows = as_rows(table, ours)
    expected = validate_data(theirs, table, dtype=[np.float64, np.float32])
    assert_array_equal(rows, expected, strict=True)
    assert_array_equal(as_rows(table, ours, reset=False), rows)
    names = [name for name in getattr(table, "columns", []) if isinstance(name, str)]
    assert list(getattr(ours, "feature_names_in_", [])) == names
    if hasattr(ours, "feature_names_in_"):
        with pytest.raises(ValueError, match="feature names"):
            as_rows(named, ours, reset=False)


@pytest.mark.parametrize("b", [[0.5, 3], [True, False]])
def test_columns_in_another_order_are_refused_where_scikit_learn_sees_no_names(b, monkeypatch):
    frame = pl.DataFrame({"a": [1.0, 2], "b": b})
    monkeypatch.setattr(
        "fastcluster_vn._core.conversion.validate_data", lambda _, X, **o: X.to_numpy()
    )
    model = KMeans(1).fit(frame)
    assert model.predict(frame).tolist() == [0, 0]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame.select("b", "a"))
