"""Clustering Large Applications based on RANdomized Search."""

from typing import Any

import numpy as np

from .._core.checks import check_int, seed_from
from .._core.parallel import Run
from .._search.metric import Metric
from .._search.pairwise import distance_matrix
from .._search.points import Points
from ._assignment import Assignment
from ._pam import spread_out, swap_at_random
from ._swaps import SwapTable
from .medoids import MedoidModel, assigned, reordered

BATCH = 64
MOST_KEPT = 2000  # rows whose costly distances are kept, if most of them will be proposed


class CLARANS(MedoidModel):
    """k-medoids by Ng and Han's (2002) randomised search over swaps, judged on all rows.

    Rows are proposed as medoids in random order, in batches, and each is scored against all k
    medoids at once. A search ends when `max_neighbors` proposals in a row bring no gain. Each
    proposal takes n_samples distances, and memory is linear in the rows, plus a matrix of up to
    32 MB for a small table with costly distances.

    Parameters
    ----------
    n_clusters : int, default=8
    num_local : int, default=2
        Searches, each from its own k-means++ start. The best is kept.
    max_neighbors : int, optional
        Proposed rows that must fail in a row, rounded up to whole batches of 64. By default 1.25%
        of the rows, but from 250 to 1,000.
    metric : str or callable, default="euclidean"
        Any of `metrics.pairwise_distances`.
    p : float, optional
        Minkowski's power.
    metric_params : dict, optional
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads to use; None for every usable core. It does not change the result.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    medoid_indices_, cluster_centers_, labels_, inertia_
        As in `PAM`.

    Examples
    --------
    >>> from fastcluster_vn import CLARANS
    >>> CLARANS(2, random_state=0).fit([[0], [1], [2], [10], [11], [12]]).medoid_indices_
    array([1, 4])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        num_local: int = 2,
        max_neighbors: int | None = None,
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.num_local = num_local
        self.max_neighbors = max_neighbors
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _search(
        self, metric: Metric, rows: Any, weights: Any, rng: np.random.Generator, run: Run
    ) -> tuple[np.ndarray, ...]:
        n_samples = rows.shape[0]
        num_local = check_int("num_local", self.num_local)
        max_neighbors = min(max(250, n_samples // 80), 1000)
        if self.max_neighbors is not None:
            max_neighbors = check_int("max_neighbors", self.max_neighbors)
        batch = min(BATCH, max_neighbors)
        points = metric.points(rows, run)
        order = rng.permutation(n_samples)
        if metric.name == "precomputed":
            by_column = metric.points(rows.T, run) if metric.symmetric else points
            state = Assignment(by_column, weights, self.n_clusters, order, False, run)
            order = np.arange(n_samples)
        else:
            shuffled, weights = reordered(points, weights, order)
            if points.cost > 2 and n_samples <= min(MOST_KEPT, 4 * num_local * max_neighbors):
                shuffled = Points(Metric("precomputed"), distance_matrix(shuffled, None, run))
            state = Assignment(shuffled, weights, self.n_clusters, None, True, run)
        table = SwapTable(state, batch, 0)
        searches = []
        for search in range(num_local):
            run.begin(f"Search {search + 1} of {num_local}", 10)
            spread_out(state, seed_from(rng))
            swap_at_random(table, -(-max_neighbors // batch), seed_from(rng))
            searches.append((state.cost, order[state.indices()]))
        return assigned(points, min(searches, key=lambda found: found[0])[1], run)
