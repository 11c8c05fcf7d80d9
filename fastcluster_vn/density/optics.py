"""OPTICS."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from .._core.checks import check_bool, check_choice, check_int, check_n_clusters, check_real
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from .._search.metric import Metric
from .._search.neighbors import NeighborSearch, fitted_search
from .._search.points import Points
from .._search.radius import share_within
from .._search.tags import metric_tags
from ._optics import GraphOrdering, Ordering, StripOrdering
from ._optics_tree import TreeOrdering
from ._xi import find_valleys
from .common import check_search_hints, labels_in_reach

# Without a tree, each row lists a few neighbours past its core distance, which lets it put off its
# other offers until they can be made together with other rows'.
SPARE_NEIGHBORS, MOST_LISTED = 6, 128


class OPTICS(ClusterMixin, BaseEstimator):
    """Density clusters at every radius at once (Ankerst, Breunig, Kriegel and Sander 1999).

    A row's *core distance* is the distance to its `min_samples`-th nearest row, itself included.
    It *reaches* another row at the larger of that and their distance. The rows are ordered by
    always taking the one that is best reached from those already taken, the lowest index on ties.
    Clusters are the valleys of ``reachability_[ordering_]``.

    Parameters
    ----------
    min_samples : int or float, default=5
        At least 2, or a share of the rows.
    max_eps : float, default=inf
        Rows farther apart than this do not reach each other. It need not be set for speed.
    metric : str or callable, default="minkowski"
        Any metric of `metrics.pairwise_distances`. "precomputed" takes a square matrix, or a
        sparse graph in which only stored items can be neighbours.
    p : float, default=2
        The power of ``metric="minkowski"``.
    metric_params : dict, optional
        More arguments of the metric.
    cluster_method : {"xi", "dbscan"}, default="xi"
        Whether `labels_` comes from `extract_xi` or from `extract_dbscan`.
    eps : float, optional
        The radius for ``cluster_method="dbscan"``; `max_eps` by default.
    xi : float, default=0.05
        The least relative change of reachability that counts as a cluster's steep edge.
    predecessor_correction : bool, default=True
        Drop from a valley's end the rows that were reached from outside it (Schubert and Gertz
        2018).
    min_cluster_size : int or float, optional
        The least size of a cluster found by `xi`, as a count or a share; `min_samples` by default.
    algorithm, leaf_size, memory
        Accepted for scikit-learn's sake. The search is chosen from the data and the metric, and
        the `extract` methods take the place of a cache.
    n_jobs : int, optional
        The number of threads; every usable core by default.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise.
    ordering_ : ndarray of shape (n_samples,)
        The rows in the order in which they were taken.
    reachability_ : ndarray of shape (n_samples,)
        The distance at which each row was reached, or infinity.
    core_distances_ : ndarray of shape (n_samples,)
        Infinite where past `max_eps`.
    predecessor_ : ndarray of shape (n_samples,)
        The row from which each row was reached, the earliest taken on ties, or -1.
    cluster_hierarchy_ : ndarray of shape (n_clusters, 2)
        The first and last place in `ordering_` of every valley, inner ones first. Set for
        ``cluster_method="xi"``.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set when `X` has column names.

    Notes
    -----
    Memory is linear in the rows for any `max_eps`. Time is about O(n log n) in few dimensions, and
    at worst O(n² n_features). The model keeps a copy of the rows for `predict`.

    Examples
    --------
    >>> from fastcluster_vn import OPTICS
    >>> model = OPTICS(min_samples=2).fit([[1, 2], [2, 5], [3, 6], [8, 7], [8, 8], [7, 3]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.extract_dbscan(2).tolist()
    [-1, 0, 0, 1, 1, -1]
    """

    def __init__(
        self,
        *,
        min_samples: float = 5,
        max_eps: float = math.inf,
        metric: str | Callable[..., float] = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        cluster_method: str = "xi",
        eps: float | None = None,
        xi: float = 0.05,
        predecessor_correction: bool = True,
        min_cluster_size: float | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.min_samples = min_samples
        self.max_eps = max_eps
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.cluster_method = cluster_method
        self.eps = eps
        self.xi = xi
        self.predecessor_correction = predecessor_correction
        self.min_cluster_size = min_cluster_size
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> "OPTICS":
        """Order the rows of X, and extract clusters by `cluster_method`."""
        max_eps = check_real("max_eps", self.max_eps, ends="[]")
        method = check_choice("cluster_method", self.cluster_method, ("xi", "dbscan"))
        highest_eps = max_eps if method == "dbscan" else math.inf
        eps = max_eps if self.eps is None else _check_eps(self.eps, highest_eps)
        check_search_hints(self.algorithm, self.leaf_size)
        metric = Metric.of(self.metric, self.p, self.metric_params)
        with keeping_state(self), metric.run(self.n_jobs, self.verbose) as run:
            points = metric.read(X, run, self, sparse=True)
            self._min_samples = _check_size("min_samples", self.min_samples, len(points))
            valley_rules = self._valley_rules(len(points))
            self._order(points, max_eps, run)
            self._metric, self._max_eps, self._rows = metric, max_eps, points.stored()
            if method == "xi":
                self.labels_, self.cluster_hierarchy_ = self._valleys(*valley_rules)
                self._radii = self._highest_reachability()
            else:
                self.__dict__.pop("cluster_hierarchy_", None)
                self.labels_ = self.extract_dbscan(eps)
                self._radii = np.full(self.labels_.max() + 1, eps)
            if self.predecessor_.max() < 0:
                warnings.warn(
                    f"All reachability values are inf: no row has {self._min_samples} rows within "
                    f"max_eps={max_eps:g}, so all are noise. Set a larger max_eps.",
                    stacklevel=2,
                )
        return self

    def extract_xi(
        self,
        xi: float | None = None,
        *,
        min_cluster_size: float | None = None,
        return_hierarchy: bool = False,
    ) -> Any:
        """Labels from the innermost steep-sided valleys, without a new fit or a change of model.

        Arguments that are left out are the estimator's. With `return_hierarchy`, returns the
        labels and all valleys, as in `cluster_hierarchy_`.
        """
        check_fitted(self, "ordering_")
        result = self._valleys(*self._valley_rules(len(self.ordering_), xi, min_cluster_size))
        return result if return_hierarchy else result[0]

    def extract_dbscan(self, eps: float) -> np.ndarray:
        """Labels as DBSCAN's at `eps`, up to `max_eps`, without a new fit or a change of model.

        Core rows are grouped exactly as by DBSCAN. A border row is noise if it was taken before
        any core row near it.
        """
        check_fitted(self, "ordering_")
        eps = min(_check_eps(eps, self._max_eps), np.finfo(np.float64).max)
        is_reached, is_core = self.reachability_ <= eps, self.core_distances_ <= eps
        labels = np.empty_like(self.ordering_)
        labels[self.ordering_] = np.cumsum((is_core & ~is_reached)[self.ordering_]) - 1
        labels[~is_core & ~is_reached] = -1
        return labels

    def predict(self, X: Any) -> np.ndarray:
        """The label of the nearest fitted row if that is near enough, or else -1.

        Near enough is within the highest reachability inside that row's cluster, or for
        ``cluster_method="dbscan"``, within `eps`. For ``metric="precomputed"``, X holds the
        distances to the fitted rows.
        """
        check_fitted(self, "labels_")
        with self._metric.run(self.n_jobs, self.verbose) as run:
            queries = self._metric.read(X, run, self, reset=False, sparse=True)
            search = fitted_search(self, self._metric, self._rows, run)
            distances, nearest = (found[:, 0] for found in search.nearest(1, run, queries))
        return labels_in_reach(self.labels_, nearest, distances, self._radii)

    def _order(self, points: Points, max_eps: float, run: Run) -> None:
        k, limit = self._min_samples, points.to_reduced(max_eps)
        search = NeighborSearch(points, run)
        tree = search.tree if _tree_pays(search, limit) else None
        is_listed = tree is None and points.metric.name != "precomputed"
        n_listed = min(k + SPARE_NEIGHBORS, len(points)) if is_listed and k <= MOST_LISTED else 0
        core, distances, neighbors = search.reduced(max(k, n_listed), n_listed, run)
        if n_listed:
            core = distances[:, k - 1]
        core = np.where(core <= limit, core, np.inf)
        ordering: Ordering
        if tree is not None:
            ordering = TreeOrdering(tree, core, limit, run)
        elif is_listed:
            ordering = StripOrdering(points, core, distances, neighbors, limit, run)
        else:
            ordering = GraphOrdering(points, core, limit, run)
        self.ordering_, reachability, self.predecessor_ = ordering.compute()
        self.core_distances_, self.reachability_ = (
            np.where(reduced < np.inf, points.to_distances(reduced), np.inf)
            for reduced in (core, reachability)
        )

    def _valley_rules(
        self, n_samples: int, xi: Any = None, size: Any = None
    ) -> tuple[float, int, bool]:
        size = self.min_cluster_size if size is None else size
        return (
            check_real("xi", self.xi if xi is None else xi, 0, 1),
            self._min_samples if size is None else _check_size("min_cluster_size", size, n_samples),
            check_bool("predecessor_correction", self.predecessor_correction),
        )

    def _valleys(self, xi: float, size: int, corrected: bool) -> tuple[np.ndarray, np.ndarray]:
        order = self.ordering_
        places = np.full(len(order) + 1, -1)  # the last is that of the predecessor -1
        places[order] = np.arange(len(order))
        reached_from = places[self.predecessor_[order]] if corrected else None
        valleys, labels = find_valleys(
            self.reachability_[order], reached_from, xi, self._min_samples, size
        )
        return labels[places[:-1]], valleys

    def _highest_reachability(self) -> np.ndarray:
        """Of each cluster, leaving out its first row, which was reached from outside."""
        labels, heights = self.labels_[self.ordering_], self.reachability_[self.ordering_]
        starts = np.flatnonzero(np.diff(labels, prepend=-2))
        heights[starts] = 0
        return np.maximum.reduceat(heights, starts)[labels[starts] >= 0]

    def __sklearn_tags__(self) -> Tags:
        return metric_tags(super().__sklearn_tags__(), self.metric, sparse=True)


def _tree_pays(search: NeighborSearch, limit: float) -> bool:
    """Boxes say little about far rows in many dimensions, and the tree orders on one thread."""
    if search.tree is None:
        return False
    n_samples, n_features = search.points.data.shape
    if n_features < 6 or not 1000 < n_samples < 4000 * n_features:
        return True
    return share_within(search.tree, limit) < 0.1


def _check_eps(eps: Any, max_eps: float) -> float:
    if (value := check_real("eps", eps, ends="[]")) > max_eps:
        raise ValueError(f"eps={value:g} is past max_eps={max_eps:g}; fit with a larger max_eps.")
    return value


def _check_size(name: str, value: Any, n_samples: int) -> int:
    """A number of rows, given as a count of at least 2 or as a share."""
    if isinstance(value, Integral):
        size = check_int(name, value, 2)
    else:
        size = max(2, int(check_real(f"{name}, if not an integer,", value, 0, 1, "[]") * n_samples))
    return check_n_clusters(size, n_samples, name)
