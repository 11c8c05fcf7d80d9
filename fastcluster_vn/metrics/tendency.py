"""Whether a table has any clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.special import ndtr

from .._core.checks import check_int, seed_from
from .._core.inputs import check_rows
from .._core.parallel import Run
from .._search.metric import Metric
from .._search.pairwise import distance_matrix
from .._search.points import Points
from .._search.product import product
from .reference import references

N_PROBES = 500
# No model fits real data exactly, so gaps must hold this much more volume than the model's do.
TOLERANCE = 1.3


@dataclass(frozen=True)
class Hopkins:
    """`statistic` is about 0.5 without clusters and nears 1 with; `pvalue` tests for none."""

    statistic: float
    pvalue: float

    def __float__(self) -> float:
        return self.statistic


def hopkins(
    X: Any, *, sample_size: int = 2000, random_state: Any = 0, n_jobs: int | None = None
) -> Hopkins:
    """Test for clusters: are random probes further from the rows than the rows are from each other?

    The statistic is u / (u + w), where u is the mean distance from a probe to its nearest row
    and w that from a row to its nearest other. Probes from the bounding box, as in Hopkins and
    Skellam (1954), find "clusters" in any table with correlated, skewed or discrete columns.
    These probes keep the table's correlations, steps and one-hot groups, and each column's shape
    but for the dips between its peaks.

    Parameters
    ----------
    X : array-like or CSR matrix of shape (n_samples, n_features)
        Scaled as it would be for clustering. At least 5 rows.
    sample_size : int, default=2000
        The most rows to use. More find finer structure.
    random_state : int, RandomState, Generator or None, default=0
    n_jobs : int, optional
        Threads; None for every usable core.

    Returns
    -------
    Hopkins
        With `statistic` and `pvalue`. The p-value is conservative. A small one means dense and
        empty regions, which a curve or a ring has too.

    Notes
    -----
    Beyond checking X, time is O(sample_size * n_features * (500 + n_features)).

    Examples
    --------
    >>> import numpy as np
    >>> from fastcluster_vn.metrics import hopkins
    >>> X = np.random.default_rng(0).normal(size=(400, 2)) @ [[1, 1], [0, 0.2]]
    >>> hopkins(X).pvalue < 0.05
    False
    >>> hopkins(np.vstack([X, X + 8])).pvalue < 0.05
    True
    """
    sample_size = check_int("sample_size", sample_size, 5, 100_000)
    rng = np.random.default_rng(seed_from(random_state))
    with Run(n_jobs) as run:
        X = check_rows(X, run, sparse=True, in_place=True, min_rows=5)
        X = X[rng.choice(X.shape[0], min(sample_size, X.shape[0]), replace=False)]
        X = np.asarray(X[:, np.unique(X.indices)].toarray() if sp.issparse(X) else X, np.float64)
        X = X[:, np.ptp(X, axis=0) > 0]
        if not X.size:
            return Hopkins(0.5, 1.0)
        X = np.ascontiguousarray((X - X.mean(axis=0)) / np.ptp(X, axis=0).max())
        n_probes = min(N_PROBES, len(X))

        w, inside = _nearest(X[:n_probes], X, run, are_rows=True)
        has_window = inside.mean() > 0.5  # in many dimensions, nearly every row is on the hull
        w = w[inside] if has_window else w
        results = []
        for reference in references(X, run):
            u, inside = _nearest(reference.draw(n_probes, rng), X, run)
            u = u[inside] if has_window and inside.mean() > 0.1 else u
            results.append(_compare(u, w, TOLERANCE ** (1 / reference.n_dimensions)))
    return max(results, key=lambda result: result.pvalue)


def _nearest(
    probes: np.ndarray, X: np.ndarray, run: Run, are_rows: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's distance to the nearest row, and whether some row lies beyond the probe.

    If none does, the probe is outside the rows' convex hull, where emptiness means nothing.
    """
    metric = Metric()
    distances = distance_matrix(Points(metric, probes), Points(metric, X), run)
    if are_rows:
        np.fill_diagonal(distances, np.inf)
    nearest = distances.argmin(axis=1)
    gaps = distances[np.arange(len(probes)), nearest]
    del distances
    outwards = probes - X[nearest]
    reach = product(outwards, X.T, run)
    if are_rows:
        np.fill_diagonal(reach, -np.inf)
    return gaps, reach.max(axis=1) >= np.einsum("ij,ij->i", outwards, probes)


def _compare(u: np.ndarray, w: np.ndarray, slack: float) -> Hopkins:
    """Welch's test that the mean of u is at most `slack` times that of w."""
    total = u.mean() + w.mean()
    if total == 0:
        return Hopkins(0.5, 1.0)
    error = max(np.sqrt(u.var() / len(u) + slack**2 * w.var() / len(w)), 1e-9 * total)
    return Hopkins(float(u.mean() / total), float(ndtr((slack * w.mean() - u.mean()) / error)))
