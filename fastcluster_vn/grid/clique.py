"""CLIQUE: clusters in subspaces (Agrawal, Gehrke, Gunopulos and Raghavan 1998)."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from .._core.cache import derived
from .._core.checks import check_bool, check_int, check_real
from .._core.inputs import as_rows, check_rows, checked_ranges
from .._core.memory import require_memory
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from ._fences import interval_edges
from ._pairs import count_units
from ._planes import bit_planes, used_labels
from .extent import Extent
from .rims import with_rims
from .subspaces import Labeller, SubspaceCluster, connected_clusters
from .units import Count, Search

_OUTLYING = 0.01  # of the rows, at either end of a column; more may be a cluster


class CLIQUE(ClusterMixin, BaseEstimator):
    """Finds the subsets of columns in which rows cluster, and describes each cluster by a rule.

    Each column is cut into equal intervals. A unit is one interval in each of some columns, and
    dense units of one subspace that share a face form a cluster. Clusters may overlap.

    Parameters
    ----------
    n_intervals : int, optional
        Intervals per column, from 2 to 255. By default 10, or fewer below 200 rows. Unless
        `density` is given too, far outliers are left outside the intervals.
    density : float, optional
        A unit is dense if it holds more than this share of the rows. By default an interval is
        dense if it holds clearly more than an even share or is a peak of its own, and a wider
        unit if each of its intervals is significantly commoner among the rows in its other
        intervals than overall.
    mdl_pruning : bool, default=False
        In each pass, drop the subspaces that cover few rows, by minimal description length. This
        is faster and can lose clusters.
    max_features : int, optional
        The most columns in a subspace.
    keep_projections : bool, default=False
        Also list a cluster that is only the shadow of others: at least half of its rows are in
        units that extend to a dense unit of one more column.
    max_candidates : int, default=2_000_000
        A pass that would count more units than this raises ValueError instead.
    n_jobs : int, optional
        Threads; None is every usable core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    clusters_ : list of SubspaceCluster
        Each has `features`, `rows` and `rule`. Those with most features come first, then those
        with most rows; any whose rows all belong to earlier ones are moved to the end.
    labels_ : ndarray of shape (n_samples,)
        The position in `clusters_` of the first cluster that holds each row, or -1.
    edges_ : ndarray of shape (n_features, n_intervals + 1)
        An interval includes its lower edge, and the last one its upper edge too.

    Notes
    -----
    Time is linear in the rows and in the candidates, of which a cluster in k columns makes at
    least ``2 ** k``. The fit keeps about half a byte per value.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from fastcluster_vn import CLIQUE
    >>> X = np.random.default_rng(0).integers(0, 101, (5000, 3))
    >>> X[:1500, 0], X[:1500, 2] = 30 + X[:1500, 0] % 20, 70 + X[:1500, 2] % 10
    >>> model = CLIQUE().fit(pd.DataFrame(X, columns=["age", "visits", "salary"]))
    >>> [cluster.rule for cluster in model.clusters_]
    ['30 <= age < 50 and 70 <= salary < 80']
    """

    def __init__(
        self,
        *,
        n_intervals: int | None = None,
        density: float | None = None,
        mdl_pruning: bool = False,
        max_features: int | None = None,
        keep_projections: bool = False,
        max_candidates: int = 2_000_000,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_intervals = n_intervals
        self.density = density
        self.mdl_pruning = mdl_pruning
        self.max_features = max_features
        self.keep_projections = keep_projections
        self.max_candidates = max_candidates
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the clusters of X, of shape (n_samples, n_features)."""
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = as_rows(X, self, in_place=True)
            search = self._search(len(X))
            varies = self._cut(Extent.of(X, checked_ranges(X, run), run), search)
            run.begin("Finding intervals")
            planes = bit_planes(X, self.edges_, run)
            clusters = self._find_clusters(
                search, lambda units: count_units(planes, units, run), varies, len(X), run
            )
            run.begin("Labelling rows")
            self._label(clusters, planes, len(X), run)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The position in `clusters_` of the first cluster whose rule each row meets, or -1."""
        check_fitted(self, "clusters_")
        with Run(self.n_jobs) as run:
            X = check_rows(X, run, self, reset=False, in_place=True)
            labeller = derived(self, self.clusters_, lambda: Labeller(self.clusters_))
            return labeller.labels(bit_planes(X, self.edges_, run), len(X), run)

    def _search(self, n_samples: int) -> Search:
        density, most = self.density, self.max_features
        usual = min(10, max(2, math.isqrt(n_samples // 2)))
        n_intervals = usual if self.n_intervals is None else self.n_intervals
        check_bool("keep_projections", self.keep_projections)
        return Search(
            check_int("n_intervals", n_intervals, 2, 255),
            None if density is None else check_real("density", density, 0, 1),
            check_bool("mdl_pruning", self.mdl_pruning),
            None if most is None else check_int("max_features", most),
            check_int("max_candidates", self.max_candidates, 1, 2**30),
        )

    def _cut(self, extent: Extent, search: Search) -> np.ndarray:
        """Set `edges_`, and return whether each column varies."""
        as_in_paper = self.n_intervals is not None and self.density is not None
        corners = extent.corners if as_in_paper else extent.bulk(_OUTLYING)
        self.edges_ = interval_edges(corners, search.n_intervals)
        return corners[1] > corners[0]

    def _find_clusters(
        self,
        search: Search,
        count: Count,
        varies: np.ndarray,
        n_samples: int,
        run: Run,
    ) -> list[SubspaceCluster]:
        """The clusters, from `edges_` and counts alone. A constant column is in no subspace."""
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(len(varies))])
        levels = search.dense_units(count, varies.nonzero()[0], n_samples, run)
        if search.density is None:
            levels = with_rims(levels, count, search.n_intervals, n_samples, search.max_candidates)
        return connected_clusters(levels, self.edges_, names, self.keep_projections)

    def _label(
        self, clusters: list[SubspaceCluster], planes: np.ndarray, n_samples: int, run: Run
    ) -> None:
        require_memory(
            len(clusters) * n_samples / 8,
            f"Listing the rows of {len(clusters):,} clusters",
            "Set a higher density.",
        )
        members = np.empty((len(clusters), planes.shape[0] * planes.shape[3]), np.uint64)
        labels = Labeller(clusters).labels(planes, n_samples, run, members)
        for cluster, rows in zip(clusters, members.view(np.uint8), strict=True):
            cluster.packed_rows = rows
        order = self._store(clusters, used_labels(labels, len(clusters)))
        is_kept = order == sorted(order)
        self.labels_ = labels if is_kept else np.append(np.argsort(order), -1)[labels]

    def _store(self, clusters: list[SubspaceCluster], is_used: np.ndarray) -> list[int]:
        """Those that label no row go to the end. Returns where each of `clusters_` came from."""
        order = sorted(range(len(clusters)), key=np.logical_not(is_used).tolist().__getitem__)
        self.clusters_ = [clusters[i] for i in order]
        return order
