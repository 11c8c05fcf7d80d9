"""DBSCAN."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from .._core.cache import derived
from .._core.checks import check_int, check_real
from .._core.inputs import check_weights
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from .._search.cell_grid import cell_grid
from .._search.metric import Metric
from .._search.points import Points
from .._search.radius import radius_index
from .._search.tags import metric_tags
from . import _dbscan_cells, _dbscan_graph, _dbscan_leaves, _dbscan_strips
from ._leaf_labels import LeafLabels
from .common import check_search_hints


class DBSCAN(ClusterMixin, BaseEstimator):
    """Clusters as connected dense regions, with noise (Ester, Kriegel, Sander and Xu 1996).

    A row is *core* if at least `min_samples` rows, itself included, lie within `eps` of it. Core
    rows within `eps` of each other share a cluster, and clusters are numbered by their first core
    row. Any other row, and any new row, takes the lowest-numbered cluster that has a core row
    within `eps` of it, or else is noise.

    Parameters
    ----------
    eps : float, default=0.5
        The radius of a neighbourhood, inclusive; in metres for ``metric="geo"``. `choose_eps`
        suggests one.
    min_samples : int, default=5
        The number of rows, or their total weight, that makes a row core.
    metric : str or callable, default="euclidean"
        Any metric of `metrics.pairwise_distances`. "precomputed" takes a square matrix, or a
        sparse graph in which only stored items can be neighbours.
    metric_params : dict, optional
        More arguments of the metric.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Accepted for scikit-learn's sake. The search is chosen from the data and the metric.
    leaf_size : int, default=30
        Accepted for scikit-learn's sake.
    p : float, optional
        The power of ``metric="minkowski"``; 2 by default.
    n_jobs : int, optional
        The number of threads; every usable core by default.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
        The core rows, in order.
    components_ : ndarray or CSR of shape (n_core_samples, n_features)
        A copy of the core rows; without columns for ``metric="precomputed"``.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set when `X` has column names.

    Notes
    -----
    Memory is linear in the rows for any `eps`. Time is about O(n log n) in few dimensions, and at
    worst O(n² n_features).

    Examples
    --------
    >>> from fastcluster_vn import DBSCAN
    >>> model = DBSCAN(eps=3, min_samples=2).fit([[1, 2], [2, 2], [8, 7], [8, 8], [25, 80]])
    >>> model.labels_.tolist()
    [0, 0, 1, 1, -1]
    >>> model.predict([[0, 0], [9, 9], [50, 50]]).tolist()
    [0, 1, -1]
    """

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "DBSCAN":
        """Cluster the rows of X. A row of weight 2 counts as two; a negative one counts against."""
        eps = check_real("eps", self.eps, ends="()")
        min_samples = check_int("min_samples", self.min_samples)
        check_search_hints(self.algorithm, self.leaf_size)
        metric = Metric.of(self.metric, self.p, self.metric_params)
        with keeping_state(self), metric.run(self.n_jobs, self.verbose) as run:
            points = metric.read(X, run, self, sparse=True)
            weights = check_weights(sample_weight, len(points), negative=True)
            limit = points.to_reduced(eps)
            self.labels_, is_core = _cluster(points, limit, min_samples, weights, run)
            self.core_sample_indices_ = np.flatnonzero(is_core)
            self.components_ = _core_rows(points, self.core_sample_indices_)
            self._metric, self._limit = metric, limit
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """`fit`, then `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> np.ndarray:
        """The lowest-numbered cluster with a core row within `eps` of each row, or -1.

        For ``metric="precomputed"``, X holds the distances to the fitted rows.
        """
        check_fitted(self, "labels_")
        with self._metric.run(self.n_jobs, self.verbose) as run:
            queries = self._metric.read(X, run, self, reset=False, sparse=True)
            if not len(self.core_sample_indices_):
                return np.full(len(queries), -1, np.intp)
            cores = derived(self, self.components_, lambda: self._labelled_cores(run))
            return cores.lowest(queries, run)

    def _labelled_cores(self, run: Run) -> Any:
        labels = self.labels_[self.core_sample_indices_]
        if self._metric.name == "precomputed":
            by_column = np.full(len(self.labels_), -1, np.intp)
            by_column[self.core_sample_indices_] = labels
            return _dbscan_graph.GraphLabels(by_column, self._limit)
        points = self._metric.points(self.components_, run)
        index = radius_index(points, self._limit, run)
        if index is None:
            return _dbscan_strips.StripLabels(points, labels, self._limit)
        return LeafLabels(index, labels)

    def __sklearn_tags__(self) -> Tags:
        return metric_tags(super().__sklearn_tags__(), self.metric, sparse=True)


def _cluster(
    points: Points, limit: float, min_samples: int, weights: np.ndarray | None, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    if points.metric.name == "precomputed":
        return _dbscan_graph.cluster(points, limit, min_samples, weights, run)
    if (grid := cell_grid(points, limit, run)) is not None:
        return _dbscan_cells.cluster(grid, min_samples, weights, run)
    index = radius_index(points, limit, run)
    if index is None:
        return _dbscan_strips.cluster(points, limit, min_samples, weights, run)
    return _dbscan_leaves.cluster(index, min_samples, weights, run)


def _core_rows(points: Points, cores: np.ndarray) -> Any:
    rows = points.source
    if points.metric.name == "precomputed":
        return np.empty((len(cores), 0))
    # For narrow rows, `take` is several times faster than indexing.
    is_plain = isinstance(rows, np.ndarray) and rows.flags.c_contiguous
    return np.asarray(rows).take(cores, axis=0) if is_plain else rows[cores]
