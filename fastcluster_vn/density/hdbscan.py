"""HDBSCAN."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse as sp
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from .._core.checks import check_bool, check_choice, check_int, check_n_clusters, check_real
from .._core.state import check_fitted, keeping_state
from .._search.merges import linkage_matrix
from .._search.metric import Metric
from .._search.neighbors import fitted_search
from .._search.spanning import spanning_tree
from .._search.tags import metric_tags
from ..hierarchy.inputs import check_symmetric
from ..hierarchy.tree import merges_up_to
from ._hdbscan import CondensedTree
from .centers import CENTERS, centers_wanted, find_centers
from .common import check_search_hints, labels_in_reach


class HDBSCAN(ClusterMixin, BaseEstimator):
    """The most stable of DBSCAN's clusters over all radii (Campello, Moulavi and Sander 2013).

    A row's *core distance* reaches its `min_samples`-th nearest row, counting itself. Two rows are
    linked at the largest of their distance and their core distances. Links of equal length break
    together, so the order of the rows does not change the clusters.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The fewest rows in a cluster; at least 2.
    min_samples : int, optional
        The rank of the neighbour that sets the core distance; `min_cluster_size` by default.
        Higher values call more rows noise.
    cluster_selection_epsilon : float, default=0.0
        Clusters that part at a distance below this stay together.
    max_cluster_size : int, optional
        Excess of mass chooses no larger cluster; `cluster_selection_epsilon` may still make one.
    metric : str or callable, default="euclidean"
        Any metric of `metrics.pairwise_distances`. "precomputed" takes a symmetric matrix, or a
        sparse graph in which items that are not stored are infinite.
    metric_params : dict, optional
        More arguments of the metric. For a sparse graph, "max_distance" is the core distance of
        rows that have too few neighbours.
    alpha : float, default=1.0
        Distances between rows, but not core distances, are divided by this.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Accepted for scikit-learn's sake. The search is chosen from the data and the metric.
    leaf_size : int, default=40
        Accepted for scikit-learn's sake.
    n_jobs : int, optional
        The number of threads; every usable core by default.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        Choose the clusters with the greatest excess of mass, or the smallest ones.
    allow_single_cluster : bool, default=False
        Let the whole data be chosen as one cluster.
    store_centers : {"centroid", "medoid", "both"}, optional
        Compute `centroids_`, `medoids_` or both.
    copy : bool, default=True
        Accepted for scikit-learn's sake. `X` is never changed.
    p : float, optional
        The power of ``metric="minkowski"``; 2 by default.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise. Clusters are numbered by their first rows.
    probabilities_ : ndarray of shape (n_samples,)
        The density at which a row leaves its cluster, as a share of the density at which the
        cluster ends; 0 for noise.
    outlier_scores_ : ndarray of shape (n_samples,)
        GLOSH (Campello et al. 2015): near 1 for a row far less dense than the cluster next to it.
    core_distances_ : ndarray of shape (n_samples,)
    condensed_tree_ : structured ndarray
        For each row or cluster `child`: the `parent` cluster, the density `value` (1 / distance)
        at which it leaves that, and its `cluster_size`. Clusters are numbered from n_samples.
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The whole hierarchy, as SciPy's linkage matrix.
    centroids_ : ndarray of shape (n_clusters, n_features)
        Each cluster's mean, weighted by `probabilities_`. Places are averaged on the sphere.
    medoids_ : ndarray of shape (n_clusters, n_features)
        Each cluster's row with the least sum of distances, weighted likewise.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set when `X` has column names.

    Notes
    -----
    Memory is linear in the rows; the model keeps a copy of them for `predict`. Time is about
    O(n log n) in few dimensions, and at worst O(n² n_features). Medoids take time quadratic in the
    size of a cluster.

    Examples
    --------
    >>> from fastcluster_vn import HDBSCAN
    >>> model = HDBSCAN(min_cluster_size=3).fit([[0], [1], [2], [20], [21], [22], [90]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1, -1]
    >>> model.predict([[3], [19], [60]]).tolist()
    [0, 1, -1]
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = True,
        *,
        p: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.p = p
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> "HDBSCAN":
        """Cluster the rows of X."""
        min_size = check_int("min_cluster_size", self.min_cluster_size, 2)
        alpha = check_real("alpha", self.alpha, 1e-6, 1e6, "[]")
        selection = self._selection()
        check_search_hints(self.algorithm, self.leaf_size)
        check_bool("copy", self.copy)
        metric, lonely = self._metric_and_max_distance()
        centers = centers_wanted(self.store_centers, metric)
        with keeping_state(self), metric.run(self.n_jobs, self.verbose) as run:
            points = metric.read(X, run, self, sparse=True)
            if metric.name == "precomputed" and not sp.issparse(points.data):
                check_symmetric(points.data, run)
            name = "min_cluster_size" if self.min_samples is None else "min_samples"
            min_samples = check_n_clusters(getattr(self, name), len(points), name)
            *edges, self.core_distances_ = spanning_tree(points, run, min_samples, alpha, lonely)
            self.linkage_ = linkage_matrix(*edges)
            del edges
            tree = CondensedTree(self.linkage_, min_size)
            self.condensed_tree_ = tree.table
            self.labels_, self.probabilities_, self.outlier_scores_, self._reaches = tree.select(
                *selection
            )
            self._metric, self._rows = metric, points.stored()
            self._min_samples, self._max_distance = min_samples, lonely
            for name in CENTERS["both"]:
                self.__dict__.pop(name, None)
            found = find_centers(centers, points, self.labels_, self.probabilities_, run)
            self.__dict__.update(found)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of the nearest fitted row if the new row is dense enough, or else -1.

        Dense enough means that its `min_samples`-th nearest fitted row is closer than the distance
        at which that cluster parts from the rest. The fitted rows get their `labels_`. For
        ``metric="precomputed"``, X holds the distances to the fitted rows.
        """
        check_fitted(self, "labels_")
        with self._metric.run(self.n_jobs, self.verbose) as run:
            queries = self._metric.read(X, run, self, reset=False, sparse=True)
            search = fitted_search(self, self._metric, self._rows, run)
            reduced, _, nearest = search.reduced(self._min_samples, 1, run, queries)
        cores = queries.to_distances(reduced)
        cores[cores == np.inf] = self._max_distance
        return labels_in_reach(self.labels_, nearest[:, 0], cores, self._reaches)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> np.ndarray:
        """DBSCAN's clusters at ``eps=cut_distance``, without a new fit and without border rows.

        Clusters of fewer than `min_cluster_size` rows are noise.
        """
        check_fitted(self, "linkage_")
        cut_distance = check_real("cut_distance", cut_distance)
        groups = merges_up_to(self.linkage_, cut_distance)
        is_core = self.core_distances_ <= cut_distance
        is_kept = np.bincount(groups, is_core) >= check_int("min_cluster_size", min_cluster_size)
        return np.where(is_kept, np.cumsum(is_kept) - 1, -1)[groups]

    def _selection(self) -> tuple[bool, float, int, bool]:
        method, most = self.cluster_selection_method, self.max_cluster_size
        return (
            check_choice("cluster_selection_method", method, ("eom", "leaf")) == "leaf",
            check_real("cluster_selection_epsilon", self.cluster_selection_epsilon),
            2**62 if most is None else check_int("max_cluster_size", most),
            check_bool("allow_single_cluster", self.allow_single_cluster),
        )

    def _metric_and_max_distance(self) -> tuple[Metric, float]:
        params, lonely = self.metric_params, np.inf
        if self.metric == "precomputed" and isinstance(params, dict):
            params = dict(params)
            lonely = check_real("max_distance", params.pop("max_distance", np.inf), ends="(]")
        return Metric.of(self.metric, self.p, params), lonely

    def __sklearn_tags__(self) -> Tags:
        return metric_tags(super().__sklearn_tags__(), self.metric, sparse=True)
