import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from fastcluster_vn import STING
from fastcluster_vn._core.parallel import Run
from fastcluster_vn.grid._valleys import Landscape
from fastcluster_vn.grid.cells import Cells

from contract import EstimatorContract, StreamContract
from support import P, assert_same_partition, blobs

SQUARE = [[0, 0], [16, 16]]


def cells_of(X, n_levels, lows, highs):
    side = 2 ** (n_levels - 1)
    spans = np.where(highs > lows, highs - lows, 1)
    return np.minimum(np.floor((X - lows) * (side / spans)), side - 1).astype(int)


def oracle(X, n_levels, min_count):
    X = X.astype(np.float64)
    cells = tuple(cells_of(X, n_levels, X.min(axis=0), X.max(axis=0)).T)
    counts = np.zeros((2 ** (n_levels - 1),) * X.shape[1], int)
    np.add.at(counts, cells, 1)
    return ndimage.label(counts >= min_count)[0][cells] - 1


@st.composite
def tables(draw):
    """Whole numbers from 0 to 16 put rows on cell borders; some columns are constant."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([1, 2, 30, 700, 40_000])), draw(st.integers(1, 3))
    X = rng.integers(0, 17, shape) if draw(st.booleans()) else rng.normal(8, 2, shape)
    X[:, rng.random(shape[1]) < 0.15] = 5
    return X.astype(draw(st.sampled_from([np.float64, np.float32])))


def assert_same_cells(actual, expected):
    assert actual.n_levels_ == expected.n_levels_
    for level in range(expected.n_levels_):
        ours, theirs = actual.cells(level), expected.cells(level)
        for name in ("coordinates", "boxes", "count", "min", "max", "distribution"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name))
        assert_allclose([ours.mean, ours.std], [theirs.mean, theirs.std], atol=1e-9)


class TestContract(EstimatorContract, StreamContract):
    n_features = 2

    def make(self):
        return STING()

    def make_for_split(self, scale=1.0):
        return STING(n_levels=3, min_count=2)

    def long_fit(self):
        X = np.broadcast_to(np.float32(1), (10**11, 2))
        return lambda: STING().fit(X)

    @pytest.mark.filterwarnings("ignore")
    def test_passes_scikit_learn_checks(self):
        """But for those whose data has more than three columns."""
        results = check_estimator(STING(), on_fail=None)
        errors = [r["exception"] for r in results if r["status"] == "failed"]
        assert all("spatial columns" in f"{error} {error.__cause__}" for error in errors)
        assert len(errors) < len(results) / 2


@pytest.mark.kernel
@given(tables(), st.integers(1, 7), st.integers(1, 6))
def test_labels_equal_the_oracle(X, n_levels, min_count):
    model = STING(n_levels=n_levels, min_count=min_count).fit(X)
    assert_array_equal(model.labels_, oracle(X, n_levels, min_count))
    assert_array_equal(model.predict(X), model.labels_)


@given(tables(), st.integers(1, 6))
def test_a_chosen_level_gives_the_fit_that_it_reports(X, min_count):
    X = X.clip(4, 12)  # no outliers
    model = STING(min_count=min_count).fit(X)
    assert_array_equal(model.labels_, oracle(X, model.n_levels_, min_count))


def hills_oracle(counts, min_count, ratio, margin):
    """Each dense cell's hill, by the full grid."""
    heights = counts.astype(float)
    for axis in range(counts.ndim):
        heights = ndimage.convolve1d(heights, [0.25, 0.5, 0.25], axis, mode="constant")
    cells = sorted(map(tuple, np.argwhere(counts >= min_count)), key=lambda cell: -heights[cell])
    ranks, tops = np.full(counts.shape, -1), np.full(counts.shape, -1)
    for rank, cell in enumerate(cells):
        around = tuple(slice(max(i - 1, 0), i + 2) for i in cell)
        met = [cells[other] for other in ranks[around].ravel() if other >= 0]
        tops[cell] = tops[min(met, key=ranks.__getitem__)] if met else rank
        ranks[cell] = rank
        for other in met:
            higher, lower = sorted([tops[cell], tops[other]])
            if heights[cells[lower]] ** 0.5 <= (ratio * heights[cell]) ** 0.5 + margin:
                tops[tops == lower] = higher
    return tops


@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(1, 30))
def test_hills_equal_the_oracle(seed, n_axes, min_count):
    rng, depth = np.random.default_rng(seed), (7, 4, 3)[n_axes - 1]
    counts = rng.poisson(30 * rng.random((2**depth,) * n_axes) ** 4)
    landscape = Landscape(np.argwhere(counts).copy(), counts[counts > 0], depth)
    labels = landscape.hills(min_count)[0]
    tops = hills_oracle(counts, min_count, landscape.ratio, landscape.margin)[counts > 0]
    assert_same_partition(labels[labels >= 0], tops[labels >= 0])
    assert (labels[tops < 0] == -1).all() and not set(tops[labels < 0]) & set(tops[labels >= 0])


@pytest.mark.parametrize(("n_samples", "n_features"), [(1500, 1), (3000, 2), (30_000, 3)])
def test_defaults_part_overlapping_groups(n_samples, n_features):
    truth = np.arange(n_samples) % 3
    X = np.random.default_rng(0).normal(size=(n_samples, n_features))
    X[:, 0] += 4 * truth
    model = STING().fit(X)
    assert model.n_clusters_ == 3 and adjusted_rand_score(truth, model.labels_) > 0.8


@pytest.mark.parametrize("name", ["s1", "s2", "s3", "birch1", "unbalance", "chainlink"])
def test_defaults_count_the_groups_of_public_sets(data_dir, name):
    data = np.load(data_dir / "labelled" / f"{name}.npz")
    assert STING().fit(data["X"]).n_clusters_ == len(np.unique(data["y"]))


@pytest.mark.parametrize("n_samples", [500, 20_000])
def test_defaults_keep_thin_rings_whole(n_samples):
    X, truth = make_circles(n_samples, noise=0.01, factor=0.4, random_state=0)
    assert adjusted_rand_score(truth, STING().fit_predict(X)) > 0.95


@pytest.mark.parametrize("n_features", [1, 2, 3])
@pytest.mark.parametrize("far", [[9e3], [-9999] * 100])
def test_far_rows_do_not_spoil_the_default_grid(n_features, far):
    X, truth = blobs(3000, n_features, 3, spread=0.2)
    X = np.vstack([X, np.outer(far, np.ones(n_features))])
    model = STING().fit(X)
    assert adjusted_rand_score(truth, model.labels_[:3000]) > 0.9
    assert not set(model.labels_[3000:]) & set(model.labels_[:3000]) - {-1}
    assert model.cells(0).count == len(X)


def test_a_row_beyond_any_grid_is_noise_with_a_warning():
    X, truth = blobs(3000, 2, 3, spread=0.2)
    X[7] = 1e30, -1e30
    with pytest.warns(UserWarning, match="in no cell"):
        model = STING().fit(X, values=X)
    assert adjusted_rand_score(truth, model.labels_) > 0.9 and model.labels_[7] == -1
    assert model.cells(0).count == 2999 and model.cells(0).max.max() < 100


@pytest.mark.parametrize(("n_samples", "n_features"), [(300, 1), (1000, 2), (50_000, 3)])
def test_defaults_find_separate_groups(n_samples, n_features):
    X, truth = blobs(n_samples, n_features, 3, spread=0.2)
    assert adjusted_rand_score(truth, STING().fit_predict(X)) > 0.8


@given(tables(), st.integers(1, 5))
def test_statistics_equal_those_of_the_rows(X, n_levels):
    values = np.random.default_rng(0).normal(size=(len(X), 2)) + np.array([0, 1e6])
    model = STING(n_levels=n_levels).fit(X, values=values)
    X = X.astype(np.float64)
    for level in range(n_levels):
        own = cells_of(X, level + 1, X.min(axis=0), X.max(axis=0))
        groups = pd.DataFrame(values).groupby(list(own.T))
        cells = model.cells(level)
        order = np.lexsort(cells.coordinates.T[::-1])
        assert_array_equal(cells.coordinates[order], np.unique(own, axis=0))
        assert_array_equal(cells.count[order], groups.size())
        assert_allclose(cells.mean[order], groups.mean(), atol=1e-8)
        assert_allclose(cells.std[order], groups.std(ddof=0), atol=1e-8)
        assert_array_equal([cells.min[order], cells.max[order]], [groups.min(), groups.max()])


@given(tables(), st.sampled_from([None, 1, 3, 15]), st.integers(1, 5))
def test_chunks_equal_one_fit(X, n_levels, n_chunks):
    values = np.random.default_rng(0).normal(size=len(X))
    settings = {"n_levels": n_levels, "bounds": (-8, 24)}
    whole, stream = STING(**settings).fit(X, values=values), STING(**settings)
    for rows in np.array_split(np.arange(len(X)), n_chunks):
        stream.partial_fit(X[rows], values=values[rows])
    assert_array_equal(stream.predict(X), whole.labels_)
    assert_same_cells(stream, whole)


def test_summaries_of_chunks_merge():
    X, values = blobs(3000, 2, 4)[0], blobs(3000, 2, 2, seed=1)[0]
    model, twin = STING().fit(X, values=values), STING()
    lattice = model._lattice
    chunks = [slice(0, 0), slice(0, 1000), slice(1000, None)]
    parts = [Cells.of(X[rows], values[rows], lattice, Run()) for rows in chunks]
    twin._has_fixed_depth = False
    twin._finish(lattice, Cells.merged(pickle.loads(pickle.dumps(parts))), [0, 1])
    assert_same_cells(twin, model)


def test_statistics_do_not_depend_on_threads():
    X, values = blobs(50_000, 2, 4)[0], blobs(50_000, 2, 2, seed=1)[0]
    one, four = (STING(n_jobs=n_jobs).fit(X, values=values).cells() for n_jobs in (1, 4))
    np.testing.assert_equal(vars(one), vars(four))


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_the_root_doubles_and_cells_keep_their_size(n_features):
    rng = np.random.default_rng(0)
    chunks = [rng.uniform(low, low + 4, (400, n_features)) for low in (0, 5, -30, 100)]
    model = STING(n_levels=3, min_count=2, bounds=(0, 4))
    for chunk in chunks:
        model.partial_fit(chunk, values=chunk)
    X = np.concatenate(chunks)
    assert model.n_levels_ == 9
    assert_array_equal(model.bounds_, np.repeat([[-48], [208]], n_features, axis=1))
    expected = STING(n_levels=9, min_count=2, bounds=model.bounds_).fit(X, values=X)
    assert_same_cells(model, expected)
    assert_array_equal(model.predict(X), expected.labels_)


def test_the_highest_row_stays_in_its_cell_when_the_root_doubles():
    model = STING(n_levels=3, min_count=2).partial_fit(P).partial_fit([[20.0]])
    assert_array_equal(model.predict([[12.0], [12.01], [20.0], [1e100]]), [1, -1, -1, -1])


def test_a_row_too_far_outside_is_refused_and_nothing_is_lost():
    X = blobs(500, 2, 3)[0]
    model = STING().fit(X)
    with pytest.raises(ValueError, match="too far outside"):
        model.partial_fit([[1e100, 0]])
    assert_array_equal(model.predict(X), model.labels_)


def test_a_fine_grid_costs_only_its_occupied_cells():
    X = np.repeat(blobs(50, 3, 4)[0], 3, axis=0)
    model = STING(n_levels=21, min_count=3).fit(X)
    assert_same_partition(model.labels_, np.arange(150) // 3)
    assert len(pickle.dumps(model)) < 10_000


def test_many_columns_point_to_clique():
    with pytest.raises(ValueError, match="CLIQUE"):
        STING().fit(np.zeros((5, 4)))


@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential"])
def test_types_are_found_and_inherited(kind):
    rng = np.random.default_rng(0)
    X, values = rng.uniform(0, 16, (100_000, 2)), getattr(rng, kind)(size=100_000)
    model = STING(n_levels=4).fit(X, values=values)
    assert np.mean(model.cells().distribution == kind) > 0.9
    assert model.cells(0).distribution.item() in (kind, "none")
    assert np.mean(model.cells(2).distribution == kind) > 0.6


def test_children_that_disagree_leave_the_parent_without_a_type():
    rng = np.random.default_rng(1)
    X, values = np.repeat([[0.0], [1.0]], 2000, axis=0), rng.normal(size=(4000, 4))
    values[:2000, 1] += 5
    values[:2000, 2] = rng.uniform(-1.73, 1.73, 2000)
    values[:, 3] = np.sign(values[:, 3])
    model = STING(n_levels=2).fit(X, values=values)
    assert model.cells().distribution.T.tolist() == [
        ["normal", "normal"],
        ["normal", "normal"],
        ["uniform", "normal"],
        ["none", "none"],
    ]
    assert model.cells(0).distribution.tolist() == [["normal", "none", "none", "none"]]


@pytest.fixture(scope="module")
def town():
    """Dear houses in a 4 by 4 quarter and a single block; cheap ones elsewhere."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 16, (50_000, 2))
    dear = (X < 4).all(axis=1) | (np.floor(X) == [10, 12]).all(axis=1)
    values = pd.DataFrame({"price": rng.normal(np.where(dear, 5e5, 2e5), 9e4), "age": X[:, 0]})
    return X, values, STING(n_levels=5, bounds=SQUARE).fit(X, values=values)


def test_the_papers_question(town):
    X, values, model = town
    question = {"min_density": 100, "where": {"price": (400_000, None)}, "share": 0.7}
    assert [region.area for region in model.query(**question)] == [16, 1]
    (region,) = model.query(**question, min_area=10)
    prices = values.price[(X < 4).all(axis=1)]
    assert (region.count, region.density) == (len(prices), len(prices) / 16)
    assert_allclose(
        [region.mean["price"], region.std["price"]], [prices.mean(), prices.std(ddof=0)]
    )
    assert (region.min["price"], region.max["price"]) == (prices.min(), prices.max())
    assert region.share[0] < (prices >= 400_000).mean() < region.share[1]
    (block,) = model.query(**question, max_area=1)
    assert block.cells.tolist() == [[10, 12]] and block.boxes.tolist() == [[[10, 12], [11, 13]]]
    assert model.query(**question | {"min_density": 1000}) == []


def test_further_limits(town):
    model, dear = town[2], {"price": (400_000, None)}
    assert [r.area for r in model.query(where=dear, within=[[2, 1], [9, 9]])] == [6]
    assert [r.area for r in model.query(where=dear | {"age": (None, 2)})] == [8]
    assert [len(r.cells) for r in model.query(where=dear, level=2)] == [1]
    unsure, sure = (
        sum(r.area for r in model.query(where=dear, share=0.89, confidence=confidence))
        for confidence in (0.1, 0.999)
    )
    assert unsure < sure == 17


@given(tables(), st.integers(1, 5), st.integers(2, 6))
def test_density_queries_equal_the_oracle(X, n_levels, min_count):
    model = STING(n_levels=n_levels).fit(X)
    cell_area = np.prod(np.diff(model.bounds_, axis=0) / 2 ** (n_levels - 1))
    labels = oracle(X, n_levels, min_count)
    regions = model.query(min_density=min_count / cell_area)
    assert sorted(r.count for r in regions) == sorted(np.bincount(labels[labels >= 0]))


@given(tables(), st.floats(-1, 3), st.floats(0, 3), st.floats(0, 1))
def test_without_a_type_no_matching_cell_is_missed(X, low, width, share):
    values = np.random.default_rng(0).exponential(size=len(X)).round(1) + (X[:, 0] > 8)
    model = STING(n_levels=4, bounds=(-8, 24), distribution="none").fit(X, values=values)
    regions = model.query(where={0: (low, low + width)}, share=share)
    matches = pd.Series((low <= values) & (values <= low + width))
    own = cells_of(X.astype(np.float64), 4, -8, 24)
    shares = matches.groupby(list(map(str, own.tolist()))).agg(["mean", "sum"])
    found = [list(map(str, region.cells.tolist())) for region in regions]
    assert set(shares.index[shares["mean"] >= share]) <= set().union(*found)
    for region, cells in zip(regions, found, strict=True):
        actual = shares["sum"][cells].sum() / region.count
        assert region.share[0] - 1e-9 <= actual <= region.share[1] + 1e-9


@pytest.mark.parametrize(
    "convert", [dict, pd.DataFrame, pl.DataFrame, lambda columns: pd.DataFrame(columns).price]
)
def test_values_keep_their_names(convert):
    model = STING().fit(P, values=convert({"price": [1, 2, 3, 4, 5, 9]}))
    assert model.query(level=0)[0].mean == {"price": 4}


@pytest.mark.parametrize(
    ("values", "cause"),
    [([1, 2], "2 rows"), ([np.nan] * 6, "NaN"), (["a"] * 6, "text"), ({"a": [1]}, "6 rows")],
)
def test_bad_values_are_named(values, cause):
    with pytest.raises(ValueError, match=cause):
        STING().fit(P, values=values)


def test_chunks_must_bring_the_same_values():
    with pytest.raises(ValueError, match="before"):
        STING().partial_fit(P, values=P).partial_fit(P)


@pytest.mark.parametrize(
    "bad",
    [
        {"where": {"size": (0, 1)}},
        {"where": {"price": 3}},
        {"where": {"price": (2, 1)}},
        {"share": 70},
        {"confidence": 1},
        {"level": 5},
        {"within": [1, 2, 3]},
        {"min_area": -1},
    ],
)
def test_bad_questions_are_named(town, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        town[2].query(**bad)


@pytest.mark.parametrize("n_features", [1, 2, 3])
@pytest.mark.parametrize("kind", ["normal", "uniform"])
def test_defaults_keep_one_group_whole(kind, n_features):
    X = getattr(np.random.default_rng(0), kind)(size=(5000, n_features))
    assert np.bincount(STING().fit_predict(X) + 1)[1:].max() > 4000


def test_default_cells_are_no_finer_than_the_steps_of_rounded_values():
    centers = np.repeat([[12, 0], [-12, 0], [0, 12], [0, -12]], 300, axis=0)
    X = np.round(centers + np.random.default_rng(0).normal(size=(1200, 2)))
    labels = STING().fit_predict(X).reshape(4, 300)
    usual = np.median(labels, axis=1, keepdims=True)
    assert sorted(usual.ravel()) == [0, 1, 2, 3] and (labels == usual).mean() > 0.9


@pytest.mark.parametrize(
    ("before", "change"),
    [(None, {"n_levels": 4}), (5, {"n_levels": None}), (5, {"bounds": (-50, 50)})],
)
def test_partial_fit_says_that_it_keeps_the_grid(before, change):
    X = blobs(2000, 2, 3)[0]
    model, same = (STING(n_levels=before).partial_fit(X[:1000]) for _ in range(2))
    with pytest.warns(UserWarning, match="keeps that grid"):
        model.set_params(**change).partial_fit(X[1000:])
    assert_array_equal(model.labels_, same.partial_fit(X[1000:]).labels_)


@pytest.mark.kernel
@pytest.mark.parametrize(("n_features", "n_levels"), [(1, 31), (2, 16), (3, 11), (3, 12)])
def test_the_longest_keys_of_the_vector_path(n_features, n_levels):
    X = np.random.default_rng(0).random((700, n_features))
    model = STING(n_levels=n_levels, min_count=1, bounds=(0, 1)).fit(X)
    expected = np.unique(cells_of(X, n_levels, 0, 1), axis=0)
    assert_array_equal(np.unique(model.cells().coordinates, axis=0), expected)
    assert_array_equal(model.predict(np.r_[X[:9] + 1, X[:9] - 1, X[:9] * 1e100]), -1)
