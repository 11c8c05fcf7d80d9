import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles.lloyd import costs
from scipy import sparse

from fastcluster_vn._core.parallel import Run
from fastcluster_vn._search.labelling import nearest_centers

pytestmark = pytest.mark.kernel

LAYOUTS = {
    "rows": lambda X: X,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float32 columns": lambda X: np.asfortranarray(X, np.float32),
    "backwards": lambda X: X[::-1, ::-1],
    "int64": lambda X: X.astype(np.int64),
    "int32": lambda X: X.astype(np.int32),
    "bytes": lambda X: X.astype(np.uint8),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("p", [1, 2, 3])
def test_equals_the_oracle_with_ties(layout, p):
    rng = np.random.default_rng(0)
    few = (1, 1, 1), (1, 200, 9), (3, 11, 700)
    for n, k, d in *few, (4, 23, 300), (9, 8, 3), (700, 5, 2), (9000, 7, 1), (3000, 70, 13):
        X, centers = (LAYOUTS[layout](1.0 * rng.integers(4, size=(m, d))) for m in (n, k))
        expected = costs(X, centers.astype(float), p).argmin(axis=1)
        for narrow in False, True:
            labels = nearest_centers(X, centers, Run(2), p, narrow)
            assert_array_equal(labels, expected)
            assert labels.dtype == (np.int32 if narrow else np.intp)


@pytest.mark.parametrize("n_samples", [1, 40, 30_000])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "inf"), (1e200, "scale")])
@pytest.mark.parametrize(("p", "n_centers"), [(2, 50), (2, 2), (1, 50), (1.5, 3)])
def test_bad_values_are_named(n_samples, convert, value, cause, p, n_centers):
    X = np.random.default_rng(0).normal(size=(n_samples + 50, 6))
    centers, X = X[:n_centers], X[50:]
    X[-1, 4] = value
    with pytest.raises(ValueError, match=cause):
        nearest_centers(convert(X), centers, Run(), p)


@pytest.mark.parametrize("n_samples", [1, 40])
@pytest.mark.parametrize("center", [0.45e140, 0.9e140])
@pytest.mark.parametrize("p", [1, 2])
def test_a_row_past_the_limit_is_refused_however_near_a_centre(n_samples, center, p):
    X, centers = np.full((n_samples, 1), 0.99e140), np.array([[0], [center]])
    assert nearest_centers(X, centers, Run(), p).all()
    X[-1] = 1.01e140
    with pytest.raises(ValueError, match="scale"):
        nearest_centers(X, centers, Run(), p)


def test_centres_of_another_width_are_refused():
    with pytest.raises(ValueError, match="centres"):
        nearest_centers(np.ones((2, 3)), np.ones((4, 5)), Run())
