"""The matrix of distances between rows, in any metric."""

from typing import Any

import numpy as np

from .._core.columns import column_names, is_frame
from .._core.inputs import LARGEST, as_rows, check_values
from .._core.parallel import Run
from .._core.ranges import is_plainly_within
from .._search.metric import Metric, is_sparse
from .._search.pairwise import distance_matrix
from ._cosines import rough_cosine_distances

_SINGLE = np.dtype(np.float32)
_FEW = 16  # rows, against which it does not pay to make unit vectors of many others
_LONG = 16  # columns, from which sums may run in another order
_TRUSTED = 0.125  # from here up, 1 - cos loses at most three bits
_ADVICE = "Pass fewer rows at a time, or dtype='float32'."


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    dtype: Any = None,
    n_jobs: int | None = None,
    **metric_params: Any,
) -> np.ndarray:
    """The distance from each row of X to each row of Y.

    Distances are computed in float64, and close rows and rows far from the origin lose no
    precision. Time is O(n_x * n_y * n_features). A result that would not fit in memory is refused
    with MemoryError before it is allocated.

    From 16 columns on, Euclidean, cosine and correlation distances may be summed in another order,
    and from 64 on from products of centred rows, or from differences wherever those would cancel.
    The relative error stays below 3e-13 (for up to 2,000 columns; typically 1e-15), and Euclidean
    distances between whole numbers are the same as from a plain sum.

    Parameters
    ----------
    X : array, frame or CSR matrix of shape (n_x, n_features)
    Y : array, frame or CSR matrix of shape (n_y, n_features), optional
        X itself by default, which gives a symmetric matrix with a diagonal of zeros.
    metric : str or callable, default="euclidean"
        "euclidean", "sqeuclidean", "manhattan", "minkowski", "chebyshev", "cosine",
        "correlation", "hamming", "jaccard", "haversine", "geo", "gower", "precomputed", or a
        function of two rows. "gower" takes its ranges and categories from X and Y together.
    p : float, optional
        Minkowski's power, at least 1; 2 by default.
    dtype : {numpy.float64, numpy.float32}, optional
        Of the result. By default it is float32 if the inputs are, and otherwise float64.
    n_jobs : int, optional
        Threads to use; None for every usable core.
    **metric_params
        `w` for "minkowski"; `weights`, `categorical` and `asymmetric` for "gower"; anything for
        a callable.

    Returns
    -------
    ndarray of shape (n_x, n_y)

    Examples
    --------
    >>> from fastcluster_vn.metrics import pairwise_distances
    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    >>> hanoi, saigon = [21.03, 105.85], [10.78, 106.70]
    >>> round(pairwise_distances([hanoi], [saigon], metric="geo").item() / 1000)
    1143
    """
    if dtype is not None and dtype not in (np.float64, np.float32, float, "float64", "float32"):
        raise ValueError(f"dtype must be float64, float32 or None, got {dtype!r}.")
    if callable(metric) and p is not None:
        metric_params["p"], p = p, None
    measure = Metric.of(metric, p, metric_params)
    Y = None if Y is X else Y
    are_frames = type(X) is not np.ndarray and is_frame(X) and is_frame(Y)
    if are_frames and column_names(X) != column_names(Y):
        raise ValueError(f"X has the columns {column_names(X)}, but Y has {column_names(Y)}.")
    run = measure.run(n_jobs)
    if is_unchecked := _shows_bad_values(measure, X, Y):
        rows, others = as_rows(X, in_place=True), as_rows(Y, in_place=True, name="Y")
    elif Y is None:
        rows = others = measure.check(X, run, sparse=True)
    else:
        measure.learn_together(X, Y)
        rows = measure.check(X, run, reset=False, sparse=True)
        others = measure.check(Y, run, reset=False, sparse=True, name="Y")
    if dtype is None:
        dtype = np.float32 if rows.dtype == _SINGLE == others.dtype else np.float64
    if measure.name == "precomputed":
        if is_sparse(rows) or rows.shape[1] != others.shape[0]:
            raise ValueError(
                f"metric='precomputed' needs a dense X with a column for each of Y's "
                f"{others.shape[0]} rows."
            )
        return rows.astype(dtype, copy=False)
    if rows.shape[1] != others.shape[1]:
        raise ValueError(f"X has {rows.shape[1]} features, but Y has {others.shape[1]}.")
    if is_unchecked:
        return _unchecked_matrix(measure, rows, others, run, dtype)
    return _matrix(measure, rows, None if Y is None else others, run, dtype)


def _matrix(measure: Metric, rows: Any, others: Any, run: Run, dtype: Any) -> np.ndarray:
    targets = None if others is None else measure.points(others, run)
    return distance_matrix(measure.points(rows, run), targets, run, dtype, _ADVICE, False)


def _unchecked_matrix(measure: Metric, X: np.ndarray, Y: np.ndarray, run: Run, dtype: Any) -> Any:
    """The result is small beside the inputs and shows their bad values, so it is checked first."""
    if measure.name != "cosine":
        matrix = _matrix(measure, X, Y, run, dtype)
        if not is_plainly_within(matrix, run, 0, LARGEST):
            check_values(X, run, False, "X")
            check_values(Y, run, False, "Y")
        return matrix
    is_flipped = len(Y) < len(X)
    few, many, names = (Y, X, "YX") if is_flipped else (X, Y, "XY")
    check_values(few, run, False, names[0])
    matrix = rough_cosine_distances(measure.embed(few, run), many, run)
    if len(again := np.flatnonzero(~(matrix >= _TRUSTED).all(axis=0))):
        if np.isnan(matrix[0, again]).any():
            check_values(many, run, False, names[1])
        matrix[:, again] = _matrix(measure, few, many[again], run, np.float64)
    return np.ascontiguousarray(matrix.T if is_flipped else matrix, dtype)


def _shows_bad_values(measure: Metric, X: Any, Y: Any) -> bool:
    if not (type(X) is type(Y) is np.ndarray and X.ndim == Y.ndim == 2) or measure.params:
        return False
    if measure.name == "cosine":
        return min(len(X), len(Y)) <= _FEW and X.shape[1] >= _LONG and X.size + Y.size > 4096
    is_a_sum = measure.name in ("euclidean", "sqeuclidean", "manhattan")
    return is_a_sum and len(X) * len(Y) <= X.size + Y.size
