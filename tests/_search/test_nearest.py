import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles.lloyd import costs
from scipy import sparse

from fastcluster_vn._core.parallel import Run
from fastcluster_vn._search.nearest import center_search
from fastcluster_vn._search.nearest_patches import PatchSearch
from fastcluster_vn._search.nearest_sketch import NARROW, SketchSearch
from fastcluster_vn._search.nearest_wide import WideSearch
from fastcluster_vn._search.sketch import Sketch, integer_product
from fastcluster_vn._search.sums import ClusterSums

from support import blobs

pytestmark = pytest.mark.kernel

SHAPES = {
    "normal": lambda X, rng: X,
    "ties": lambda X, rng: np.round(X),
    "offset": lambda X, rng: X + 1.7e9,
    "far groups": lambda X, rng: X + 1e7 * rng.integers(2, size=(len(X), 1)),
    "heavy tails": lambda X, rng: X / rng.random((len(X), 1)) ** 3,
    "outlier": lambda X, rng: np.r_[X[1:], X[:1] * 1e60],
    "tiny": lambda X, rng: X * 1e-60,
    "constant": lambda X, rng: X * 0 + 0.1,
    "float32": lambda X, rng: (X + 1e3).astype(np.float32),
    "int64": lambda X, rng: (X * 50).astype(np.int64),
    "int32": lambda X, rng: (X * 50).astype(np.int32),
    "bytes by column": lambda X, rng: np.asfortranarray((X * 3 + 99).astype(np.uint8)),
}


def assert_follows_moves(search, X, centers, rng, p):
    """Big and small moves, a jump, and no move at all."""
    spread = np.median(np.abs(X - np.median(X, axis=0)))
    for size in (0, 0.3, 1e-3, 1e-9, 0, 0.02):
        centers = centers + size * spread * rng.normal(size=centers.shape)
        if size == 0.02:
            centers[-1] = X[rng.integers(len(X))]
        table = costs(X, centers, p)
        assert_array_equal(search.assign(centers), table.argmin(axis=1))
        assert_allclose(search.costs(), table.min(axis=1), rtol=1e-12)
        if len(centers) > 1:
            two = np.sort(table, axis=1)[:, :2] ** (1 / p)
            assert (search.gaps <= (two[:, 1] - two[:, 0]) * search.scale).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [1, 2])
def test_sketch_search_equals_the_oracle(shape, p):
    rng = np.random.default_rng(0)
    for n_features, n_centers, stored in zip(
        [1, 2, 3, 6, 7, 10, 11, 32, 47], [9, 300, 1, 5, 2, 33, 8, 14, 7], [1, 0, 1] * 3, strict=True
    ):
        X = SHAPES[shape](2 * rng.normal(size=(333, n_features)), rng)
        run = Run(2)
        sketch = Sketch(X, run, manhattan=p == 1)
        kind = WideSearch if n_features > NARROW else SketchSearch
        search = kind(X, p, n_centers, run, sketch.store() if stored else sketch)
        assert_follows_moves(search, X, X[-n_centers:].astype(float), rng, p)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("n_centers", [7, 261])
def test_rings_count_every_nearby_move(p, n_centers):
    rng, run = np.random.default_rng(0), Run(2)
    X = rng.random((100 * (n_centers + 16), 2))
    search = SketchSearch(X, p, n_centers, run, Sketch(X, run, manhattan=p == 1).store())
    centers = X[:n_centers].copy()
    for moved in 0, 0, n_centers - 1:
        centers[moved] += 0.3 / n_centers**0.5
        assert_array_equal(search.assign(centers), costs(X, centers, p).argmin(axis=1))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [1, 2])
def test_patches_lose_no_centre(shape, p):
    rng = np.random.default_rng(p)
    for n_features, n_patches in (1, 70), (2, 9), (3, 1), (9, 20), (15, 5):
        X = SHAPES[shape](2 * rng.normal(size=(500, n_features)), rng)
        patch_of = rng.permutation(np.arange(150) % n_patches)
        spread = np.median(np.abs(X - np.median(X, axis=0)))
        centers = (
            X[-n_patches:][patch_of] + np.round(rng.normal(size=(150, n_features))) * spread / 8
        )
        run = Run(2)
        search = PatchSearch(X, p, patch_of, run, Sketch(X, run, manhattan=p == 1).store())
        search.assign(centers[::-1])
        assert_follows_moves(search, X, centers, rng, p)


@pytest.mark.parametrize("shape", ["normal", "ties", "heavy tails", "outlier", "constant"])
@pytest.mark.parametrize("rank", [3, 201])
def test_heads_lose_no_centre(shape, rank):
    rng = np.random.default_rng(rank)
    X = SHAPES[shape](blobs(200, rank, 9)[0] @ rng.normal(size=(rank, 201)) / 9, rng)
    run = Run(2)
    search = WideSearch(X, 2, 24, run, Sketch(X, run).store(heads=True))
    assert search.sketch.has_heads
    assert_follows_moves(search, X, X[-24:], rng, 2)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "constant"])
@pytest.mark.parametrize("size", [0.3, 0.02, 1e-4, 0])
def test_centres_near_the_middle_are_told_apart(shape, size):
    rng = np.random.default_rng(3)
    for n_features, n_centers in (33, 1), (50, 40), (257, 6):
        X = SHAPES[shape](2 * rng.normal(size=(400, n_features)), rng)
        run = Run(2)
        sketch = Sketch(X, run)
        search = WideSearch(X, 2, n_centers, run, sketch.store() if n_centers > 1 else sketch)
        centers = sketch.origin + size * rng.normal(size=(n_centers, n_features)) * np.median(
            np.abs(X - sketch.origin)
        )
        for _ in range(2):
            table = costs(X, centers, 2)
            assert_array_equal(search.assign(centers), table.argmin(axis=1))
            assert search.zoom > 1
            two = np.sqrt(np.sort(np.c_[table, np.full(len(X), np.inf)], axis=1)[:, :2])
            assert (search.gaps <= (two[:, 1] - two[:, 0]) * search.scale).all()
            centers = centers + (centers[::-1] - centers) / 100


def test_finer_codes_allow_for_the_worst_rounding():
    """Every code is off by nearly a half in each column, the way that most flatters one centre."""
    X, run = np.random.default_rng(0).normal(size=(99, 64)), Run(1)
    sketch, along, across = Sketch(X, run), np.tile([1, -1], 32), np.repeat([1, -1], 32)
    codes = 3000 * across + np.arange(-49, 50)[:, None] * along
    X[:] = sketch.origin + (codes - 0.499 * along) / sketch.scale
    search, sides = WideSearch(X, 2, 2, run, sketch), np.array([[1], [-1]])
    search.assign(sketch.origin + 700 * sides * along / sketch.scale)
    zoom = search.zoom
    codes = sides * (round(700 * zoom) * along - 0.499 * across)
    centers = sketch.origin + codes / zoom / sketch.scale
    table = costs(X, centers, 2)
    assert_array_equal(search.assign(centers, afresh=True), table.argmin(axis=1))
    assert search.zoom == zoom > 5
    spare = np.ptp(np.sqrt(table), axis=1) * search.scale - search.gaps
    assert 0 <= spare[60:].min() < 1
    assert spare.min() >= 0


@given(
    st.integers(1, 150), st.integers(1, 20), st.integers(1, 12), st.sampled_from([1, 1.5, 2, 3.3])
)
def test_the_chosen_search_equals_the_oracle(n_samples, n_features, n_centers, p):
    rng = np.random.default_rng(n_samples)
    X, centers = rng.normal(size=(n_samples, n_features)), rng.normal(size=(n_centers, n_features))
    assert_follows_moves(center_search(X, p, n_centers, Run()), X, centers, rng, p)


@pytest.mark.parametrize("p", [1, 2, 2.5])
@pytest.mark.parametrize("n_centers", [2, 11, 24, 30, 40, 45, 56, 70])
def test_sparse_search_equals_the_oracle(p, n_centers):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(150, 30)) * (rng.random((150, 30)) < 0.55)
    X[:, 0] += 1e8 * (n_centers == 11)
    X[0] = 0
    search = center_search(sparse.csr_array(X), p, n_centers, Run())
    for centers in (X[-n_centers:], X[-n_centers:] + 0.01, X[-n_centers:] + 0.0101):
        table = costs(X, centers, p)
        assert_array_equal(search.assign(centers), table.argmin(axis=1))
        assert_allclose(search.costs(), table.min(axis=1), rtol=1e-9)


def test_integer_product():
    left, right = np.random.default_rng(0).integers(-3000, 3000, (2, 45, 38), dtype=np.int16)
    assert_array_equal(integer_product(left, right[:7], Run()), left.astype(int) @ right[:7].T)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("n_samples", [50, 9000])
def test_sums_follow_the_labels(convert, n_samples):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, 7)).astype(np.float32).astype(float)
    weights, labels = rng.integers(3, size=n_samples) / 3, np.full(n_samples, -1)
    sums = ClusterSums(convert(X), weights, 5, Run(2))
    for share in (1, 0.1, 0):
        before = labels
        labels = np.where(rng.random(n_samples) < share, rng.integers(-1, 4, n_samples), labels)
        assert sums.update(labels) == (labels != before).sum()
        members = (labels == np.arange(5)[:, None]) * weights
        assert_allclose(sums.sums(), members @ X, atol=1e-11)
        assert_allclose(sums.weights, members.sum(axis=1))
        assert_array_equal(sums.counts, (members > 0).sum(axis=1))
        assert_array_equal(sums.means(np.full((5, 7), 9))[4], 9)


def test_a_huge_row_passes_without_a_trace():
    sums = ClusterSums(np.array([[0.1], [0.1], [0.1], [1e15]]), None, 2, Run())
    sums.update([0, 0, 0, 0])
    sums.update([0, 0, 0, 1])
    assert sums.means(np.zeros((2, 1))).tolist() == [[0.1], [1e15]]


def test_sums_stay_right_when_most_rows_move():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(9000, 3)), np.full(9000, -1)
    sums = ClusterSums(X, None, 4, Run(2))
    for share in (1, 1, 0.6, 0.1, 1, 0):
        new = np.where(rng.random(9000) < share, rng.integers(-1, 4, 9000), labels)
        assert sums.update(new) == np.count_nonzero(new != labels)
        assert_allclose(sums.sums(), [X[new == c].sum(axis=0) for c in range(4)], atol=1e-11)
        labels = new
