import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixed_tables import adult, customers, penguins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse as sp
from scipy.spatial.distance import pdist
from scipy.stats import kurtosis
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastcluster_vn as fc
from fastcluster_vn import Prepare
from fastcluster_vn.data._moments import moments

from support import blobs


def summary_of(values, name="c", **options):
    """What is done to a column that stands beside an ordinary one."""
    table = pd.DataFrame({name: values, "other": np.sqrt(np.arange(len(values)))})
    return Prepare(**options).fit(table).summary_[name]


@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learn_checks():
    results = check_estimator(Prepare(), on_fail=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.parametrize(
    ("scaling", "scaler"),
    [
        ("standard", StandardScaler()),
        ("robust", RobustScaler(unit_variance=True)),
        ("range", MinMaxScaler()),
    ],
)
def test_ordinary_numbers_are_scaled_as_scikit_learn_does(scaling, scaler):
    X = blobs(20_000, 3, 4)[0] * [1e-3, 1, 1e6]
    prepare = Prepare(scaling)
    assert_allclose(prepare.fit_transform(X), scaler.fit_transform(X), atol=1e-10)
    assert_allclose(prepare.transform(X[:5] * 2), scaler.transform(X[:5] * 2), atol=1e-10)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1.7e9)])
def test_units_do_not_matter(scale, offset):
    X = np.c_[blobs(200, 1, 3)[0], np.random.default_rng(0).lognormal(0, 2, 200)]
    assert_allclose(
        Prepare().fit_transform(X * scale + offset), Prepare().fit_transform(X), atol=1e-5
    )


@pytest.mark.parametrize("count", [2, 3, 4, 7, 1001])
def test_moments(count):
    values = np.random.default_rng(count).lognormal(size=count) + 1e6
    scaled = (values - values.min()) / np.ptp(values)
    expected = values.min(), values.max(), scaled.mean(), scaled.std(), kurtosis(scaled) + 3
    assert_allclose(moments(values), expected, rtol=1e-12)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_of_numbers_is_transformed_by_name(library):
    columns = {"a": [1.5, None, 4, 9], "b": [3, 1, 8, 20], "c": np.float32([0.1, 5, 2, 7])}
    prepare = Prepare()
    features = prepare.fit_transform(table := library.DataFrame(columns))
    assert_array_equal(prepare.transform(table), features)
    assert_array_equal(prepare.transform(table[["c", "b", "a"]]), features)
    with pytest.raises(ValueError, match="'b' contains infinity"):
        prepare.transform(library.DataFrame(columns | {"b": [np.inf] * 4}))


def test_says_what_it_did_to_each_column():
    table = customers()[0]
    prepare = Prepare().fit(table)
    n_ages, n_cities = table["age"].isna().sum(), table["city"].isna().sum()
    assert prepare.summary_ == {
        "customer": "dropped: an identifier",
        "age": f"{n_ages} missing filled with the median, scaled by the standard deviation",
        "spend": "heavy tails compressed, scaled by the standard deviation",
        "plan": "3 categories, one-hot",
        "city": f"4 categories, one-hot, {n_cities} missing filled with the average",
        "joined": "read as elapsed time, scaled by the standard deviation",
        "active": "two values, as 0 and 1",
        "country": "dropped: constant",
        "note": "dropped: free text",
    }
    assert prepare.dropped_ == ["customer", "country", "note"]
    names = prepare.get_feature_names_out().tolist()
    assert names[:4] == ["age", "spend", "plan=free", "plan=plus"] and names[-1] == "active=True"
    assert list(prepare.set_output(transform="pandas").transform(table).columns) == names


def test_pandas_polars_and_transform_agree():
    table = customers(9000)[0]
    prepare = Prepare()
    features = prepare.fit_transform(table)
    assert features.flags.c_contiguous and np.isfinite(features).all()
    assert_array_equal(Prepare().fit_transform(pl.from_pandas(table)), features)
    assert_array_equal(prepare.transform(pl.from_pandas(table)), features)
    assert_array_equal(prepare.transform(table[prepare.kept_[::-1]]), features)
    for row in range(30):
        assert_array_equal(prepare.transform(table.iloc[[row]]), features[[row]])


@pytest.mark.parametrize("n_levels", [2, 3, 30])
def test_a_change_of_category_is_one_unit_whatever_their_number(n_levels):
    table = pd.DataFrame({"c": [f"level {i % n_levels}" for i in range(300)]})
    assert_allclose(pdist(Prepare().fit_transform(table)[:n_levels]), 1)


def test_two_values_weigh_the_same_however_they_are_written():
    flag = np.arange(50) % 5 == 0
    table = pd.DataFrame({"a": flag, "b": 7 * flag + 3, "c": np.where(flag, "yes", "no")})
    assert_array_equal(Prepare().fit_transform(table), np.c_[flag, flag, flag])


def test_three_even_steps_span_one_unit():
    assert_array_equal(Prepare().fit_transform([[2007], [2008], [2009]] * 3)[:3, 0], [0, 0.5, 1])


def test_ordered_categories_keep_their_order():
    sizes = pd.Categorical(["S", "M", "L"] * 5, ["S", "M", "L"], ordered=True)
    assert_allclose(Prepare("range").fit_transform(pd.DataFrame({"s": sizes}))[:3, 0], [0, 0.5, 1])
    bands = pd.DataFrame({"band": pd.cut(np.arange(30), 3)})
    assert_allclose(Prepare("range").fit(bands).transform(bands)[::10, 0], [0, 0.5, 1])


def test_rare_new_and_missing_categories():
    prepare = Prepare(max_categories=3).fit(pd.DataFrame({"c": list("aaaaabbbcd")}))
    assert prepare.get_feature_names_out().tolist() == ["c=a", "c=b", "c=(other)"]
    new = prepare.transform(pd.DataFrame({"c": ["c", "z", None]})) * np.sqrt(2)
    assert_allclose(new, [[0, 0, 1], [0, 0, 1], [0.5, 0.3, 0.2]])


@pytest.mark.parametrize("scaling", ["standard", "robust", "range"])
def test_one_wild_value_does_not_flatten_its_column(scaling):
    values = np.r_[np.random.default_rng(0).normal(size=999), 1e12][:, None]
    features = Prepare(scaling).fit_transform(values)[:, 0]
    assert np.ptp(features) < 10 * features[:-1].std()
    assert (np.diff(features[values[:, 0].argsort()]) >= 0).all()
    assert Prepare("range", compress_tails=False).fit_transform(values)[:-1].std() < 1e-9


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.arange(12)),
        ("account", np.random.default_rng(0).permutation(3000)[:1000] + 10**6),
        ("customerID", np.arange(30) * 977),
        ("Order No", np.arange(30) * 977),
        ("e-mail", [f"{i}@example.org" for i in range(6)]),
    ],
)
def test_identifiers_are_dropped_unless_kept(name, values):
    assert summary_of(values, name) == "dropped: an identifier"
    assert "dropped" not in summary_of(values, name, keep=[name])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", np.sort(np.random.default_rng(0).choice(10**6, 300, replace=False))),
        ("age", np.arange(20, 50)),
        ("paid", np.arange(30) * 977),
        ("number", np.arange(100) % 7),
        ("position", np.linspace(0, 1, 500)),
    ],
)
def test_measurements_are_not_taken_for_identifiers(name, values):
    assert summary_of(values, name) == "scaled by the standard deviation"


def test_other_columns_that_say_nothing():
    assert summary_of([np.nan] * 9) == "dropped: empty"
    assert summary_of([4, np.nan, 4]) == "dropped: constant"
    assert "each of them rare" in summary_of([f"town {i % 500}" for i in range(5000)])
    assert summary_of(np.arange(60) % 3 * 100, "store_id") == "3 categories, one-hot"


def test_redundant_columns():
    table = customers()[0].dropna()
    table["months"], table["tier"] = 12 * table["age"] + 5, table["plan"].str.upper()
    table = table[["age", "months", "spend", "city", "tier", "plan"]]
    assert Prepare().fit(table).dropped_ == []
    prepare = Prepare(drop_redundant=True).fit(table)
    assert prepare.dropped_ == ["months", "plan"]
    assert prepare.summary_["plan"] == "dropped: redundant with tier"
    assert Prepare(drop_redundant=True, keep="plan").fit(table).dropped_ == ["months"]


def test_holds_nothing_of_a_dropped_column():
    state = pickle.dumps(Prepare().fit(customers()[0]))
    assert b"team" in state
    assert not any(text in state for text in (b"C00000", b"about a bill", b"VN"))


def test_input_is_unchanged():
    table, X = customers()[0], np.asfortranarray([[1, np.nan], [2, 5], [4, 6], [8, 9]])
    before = table.copy(), X.copy()
    Prepare().fit_transform(table), Prepare().fit_transform(X)
    pd.testing.assert_frame_equal(table, before[0])
    assert_array_equal(X, before[1])


def test_bad_input_is_named_and_loses_nothing():
    table = customers()[0]
    prepare = Prepare()
    with pytest.raises(NotFittedError):
        prepare.transform(table)
    features = prepare.fit_transform(table)
    for call, bad, cause in [
        (prepare.fit, table[:0], "0 sample"),
        (prepare.fit, table[["customer", "country"]], "No column.*'country' dropped: constant"),
        (prepare.fit, table[["age", "age"]], "more than one column named 'age'"),
        (prepare.fit, table.assign(age=np.inf), "'age' contains infinity"),
        (prepare.fit, pl.DataFrame({"a": [{"x": 1, "y": 2}]}), "'a'"),
        (prepare.fit, sp.eye(3), "sparse"),
        (prepare.transform, table.drop(columns="plan"), r"lacks the columns \['plan'\]"),
        (prepare.transform, table.assign(age="old"), "'age' is categorical, but was numeric"),
        (prepare.transform, table.assign(joined=3.0), "'joined' is numeric, but was time"),
        (prepare.transform, table.assign(plan=1), "'plan' holds numbers, but held text"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            call(bad)
    assert_array_equal(prepare.transform(table), features)
    for name in prepare.get_params():
        with pytest.raises(ValueError, match=name):
            Prepare(**{name: "nonsense"}).fit(table)


def test_arrays_need_no_frame_library():
    code = """
import sys
class Refuse:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Refuse())
import fastcluster_vn as fc
X = [[1, "a"], [2, "a"], [8, "b"], [9, "b"]]
fc.Prepare().fit_transform(X)
print(fc.explain(X, fc.KPrototypes(2).fit_predict(X)))
"""
    assert b"x1 = b" in subprocess.check_output([sys.executable, "-c", code])


@pytest.mark.parametrize("seed", range(20))
def test_recovers_the_penguins_species(data_dir, seed):
    table, species = penguins(data_dir)
    labels = make_pipeline(Prepare(), fc.KMeans(3, random_state=seed)).fit_predict(table)
    assert adjusted_rand_score(species, labels) >= 0.7


def test_no_tiny_segment_of_adults(data_dir):
    X = Prepare().fit_transform(adult(data_dir))
    for k in (3, 4, 5):
        assert np.bincount(fc.KMeans(k, random_state=0).fit_predict(X)).min() > 0.01 * len(X)


@pytest.mark.parametrize("n_features", [6, 50])
def test_an_array_gives_the_features_of_its_frame(n_features):
    X = np.random.default_rng(0).normal(size=(3000, n_features))
    X[:, 1], X[:, 3], X[::7, 3:5] = 5, np.exp(2 * X[:, 3]), np.nan
    prepare = Prepare()
    features = prepare.fit_transform(pd.DataFrame(X))
    assert_array_equal(prepare.transform(X), features)
    X[9, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2 contains infinity"):
        prepare.transform(X)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("repeats", [1, 10])
def test_dates_and_decimals_in_text_are_read(frame, repeats):
    steps = np.tile(np.random.default_rng(0).choice(5000, 300, replace=False), repeats)
    days, prices = np.datetime64("2010-01-01") + steps, steps / 4
    typed = {"day": days.astype("M8[us]"), "price": prices}
    text = {"day": days.astype(str).tolist(), "price": prices.astype(str).tolist()}
    typed["day"][3], text["day"][3] = np.datetime64("NaT", "us"), None
    typed["price"][5], text["price"][5] = np.nan, " "
    expected, prepare = Prepare().fit(frame(typed)), Prepare()
    features = expected.transform(frame(typed))
    assert_array_equal(prepare.fit_transform(frame(text)), features)
    assert prepare.summary_ == expected.summary_
    assert_array_equal(prepare.transform(frame(text)[:1]), features[:1])
    with pytest.raises(ValueError, match="'day' is categorical, but was time"):
        prepare.transform(frame({"day": ["2021-13-45"], "price": ["12"]}))


def test_labels_in_text_are_not_read_as_numbers():
    assert summary_of([f"{i * 37:05}" for i in range(99)]) == "dropped: an identifier"
    assert summary_of([f"{i}.5" for i in range(99)], "item_code") == "dropped: an identifier"
    assert summary_of(["1.1", "1.10", "2.0"] * 9) == "3 categories, one-hot"
