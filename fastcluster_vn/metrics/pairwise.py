"""The matrix of distances between rows, in any metric."""

from typing import Any

import numpy as np

from .._core.columns import column_names, is_frame
from .._core.parallel import Run
from .._search.metric import Metric, is_sparse
from .._search.pairwise import distance_matrix
from ._dense import ADVICE, PLAIN, dense_distances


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
    Y = None if Y is X else Y
    are_arrays = type(X) is type(Y) is np.ndarray
    if not are_arrays and is_frame(X) and is_frame(Y) and column_names(X) != column_names(Y):
        raise ValueError(f"X has the columns {column_names(X)}, but Y has {column_names(Y)}.")
    is_plain = type(metric) is str and metric in PLAIN and p is None and not metric_params
    if is_plain and (are_arrays or not (Y is None or is_sparse(X) or is_sparse(Y))):
        return dense_distances(X, Y, PLAIN[metric], Run(n_jobs), dtype)
    if callable(metric) and p is not None:
        metric_params["p"], p = p, None
    measure = Metric.of(metric, p, metric_params)
    run = measure.run(n_jobs)
    if Y is None:
        rows = others = measure.check(X, run, sparse=True)
    else:
        measure.learn_together(X, Y)
        rows = measure.check(X, run, reset=False, sparse=True)
        others = measure.check(Y, run, reset=False, sparse=True, name="Y")
    if dtype is None:
        dtype = np.float32 if rows.dtype == others.dtype == np.float32 else np.float64
    if measure.name == "precomputed":
        if is_sparse(rows) or rows.shape[1] != others.shape[0]:
            raise ValueError(
                f"metric='precomputed' needs a dense X with a column for each of Y's "
                f"{others.shape[0]} rows."
            )
        return rows.astype(dtype, copy=False)
    if rows.shape[1] != others.shape[1]:
        raise ValueError(f"X has {rows.shape[1]} features, but Y has {others.shape[1]}.")
    targets = None if Y is None else measure.points(others, run)
    return distance_matrix(measure.points(rows, run), targets, run, dtype, ADVICE, False)
