"""Reading the input of a hierarchy: rows, or a square or condensed matrix of distances."""

import math
from typing import Any

import numpy as np

from .._core.inputs import as_rows
from .._core.memory import ALWAYS_FITS, available_memory
from .._core.parallel import Run
from .._search.metric import Metric
from .._search.points import Points
from .._search.precomputed import check_matrix
from ._triangle import asymmetry

# The two halves of a float32 matrix made by a matrix product differ by about this much.
_ROUNDING = 1e-3
_CHEAP = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "correlation", "hamming")
_CHEAP_FEATURES = 48


def read_points(
    X: Any, metric: Metric, run: Run, estimator: Any = None
) -> tuple[Points, np.ndarray | None]:
    """(points, None); or for a condensed X, (points that only number the rows, X as a column)."""
    if metric.name != "precomputed":
        return metric.read(X, run, estimator), None
    if np.ndim(X) == 1:
        n_samples = _rows_of_condensed(len(X))
        column = as_rows(np.asanyarray(X)[:, None], in_place=True)
        as_rows(np.empty((1, n_samples)), estimator)
        return metric.restore(np.arange(n_samples)), check_matrix(column, run, False, "X")
    D = metric.check(X, run, estimator)
    if not metric.symmetric:
        check_symmetric(D, run)
    return metric.points(D.T if D.flags.f_contiguous else D, run), None


def check_symmetric(D: np.ndarray, run: Run) -> None:
    """Refuse a square matrix of floats whose halves differ by more than rounding."""
    largest, worst = asymmetry(D, run)
    if worst > _ROUNDING * largest:
        raise ValueError(
            "The precomputed distances are not symmetric: X[i, j] and X[j, i] differ by up to "
            f"{worst:g}. Fill both halves alike."
        )


def is_cheap(points: Points) -> bool:
    """Whether computing a distance again is faster than keeping it."""
    name = points.metric.name
    return name == "precomputed" or (name in _CHEAP and points.data.shape[1] <= _CHEAP_FEATURES)


def fits(n_bytes: float) -> bool:
    """Whether there is room to spare for a matrix that would only save time."""
    return n_bytes < ALWAYS_FITS or 2 * n_bytes < available_memory()


def _rows_of_condensed(length: int) -> int:
    n_samples = (1 + math.isqrt(1 + 8 * length)) // 2
    if n_samples < 2 or n_samples * (n_samples - 1) != 2 * length:
        raise ValueError(
            f"A 1-D X is read as a condensed matrix of distances, but its length {length} is not "
            "n * (n - 1) / 2 for any n >= 2. For rows of one feature, pass X.reshape(-1, 1)."
        )
    return n_samples
