"""BIRCH: clustering from a bounded summary (Zhang, Ramakrishnan and Livny 1996)."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
    clone,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from .._core.checks import check_bool, check_int, check_real, seed_from
from .._core.inputs import as_rows, check_rows, check_weights
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from .._search.labelling import nearest_centers, predict_nearest
from .._search.metric import Metric
from .._search.pairwise import distance_matrix
from ..partition.kmeans import KMeans
from ._birch import LONG_ROW
from .cf_tree import UNLIMITED, CFTree, Subclusters

_USUAL_SUBCLUSTERS = 2000
_SUBCLUSTERS_PER_CLUSTER = 20


class Birch(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Summarises the rows in one pass as a tree of subclusters, and clusters those.

    Parameters
    ----------
    threshold : float, optional
        The largest radius (root mean square distance to the centre) of a subcluster. It rises
        whenever there are more than `max_subclusters`; None starts from 0.
    branching_factor : int, optional
        The most entries in a node: by default 50, or from 48 features on 15, which is faster.
    n_clusters : int, estimator or None, default=3
        A number clusters the subclusters by weighted k-means, and each row goes to the nearest
        of `cluster_centers_`. A clusterer is fitted on the subclusters' centres, with their
        weights if it takes any, and None leaves them as they are; each row then gets the label
        of its nearest subcluster.
    max_subclusters : int, optional
        The limit on the tree, and so on memory. By default there is none if `threshold` is given,
        and otherwise it is 2,000, or 20 for each cluster if that is more.
    outlier_share : float, default=0
        A subcluster with less than this share of the mean weight is an outlier: it stays out of
        the tree at a rebuild and out of the clusters, and rows nearest to it are noise. The
        paper uses 0.25.
    condense_to : int, optional
        Condense a copy of the tree to at most this many subclusters before clustering them.
    compute_labels : bool, default=True
        Whether a fit ends with a pass that sets `labels_`.
    random_state : int, RandomState or Generator, optional
        Seeds k-means.
    n_jobs : int, optional
        Threads; None is every usable core. Building the tree uses one.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row of the last call; noise is -1.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The weighted mean of each cluster's subclusters.
    subcluster_centers_ : ndarray of shape (n_subclusters, n_features)
    subcluster_weights_, subcluster_radii_, subcluster_labels_ : ndarray of shape (n_subclusters,)
    threshold_ : float
        The threshold that the tree has reached.

    Notes
    -----
    A row costs O(n_features * branching_factor * height of the tree), and the model takes
    O(max_subclusters * n_features) memory however many rows it has seen. The subclusters depend
    on the order of the rows, but not on how `partial_fit` cuts them into chunks.

    Examples
    --------
    >>> from fastcluster_vn import Birch
    >>> X = [[0, 1], [0.3, 1], [-0.3, 1], [0, -1], [0.3, -1], [-0.3, -1]]
    >>> Birch(threshold=0.5, n_clusters=None).fit(X).labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        *,
        threshold: float | None = None,
        branching_factor: int | None = None,
        n_clusters: Any = 3,
        max_subclusters: int | None = None,
        outlier_share: float = 0,
        condense_to: int | None = None,
        compute_labels: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.threshold = threshold
        self.branching_factor = branching_factor
        self.n_clusters = n_clusters
        self.max_subclusters = max_subclusters
        self.outlier_share = outlier_share
        self.condense_to = condense_to
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Build a tree from X, of shape (n_samples, n_features), and cluster its subclusters."""
        return self._add(X, sample_weight, first=True, min_rows=1)

    def partial_fit(self, X: Any = None, y: None = None, sample_weight: Any = None) -> Self:
        """Add rows to the tree and cluster its subclusters again; without X, only the latter."""
        if X is not None:
            return self._add(X, sample_weight, first=not hasattr(self, "_tree"), min_rows=0)
        check_fitted(self, "subcluster_centers_")
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            self._finish(self._tree, run)
            self.__dict__.pop("labels_", None)
        return self

    def fit_predict(self, X: Any, y: None = None, sample_weight: Any = None) -> np.ndarray:
        """`fit`, then the rows' labels."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cluster, by the rule under `n_clusters`. Ties go to the lowest index."""
        check_fitted(self, "subcluster_centers_")
        if self._by_center and not self._tree.outlier_share:
            return predict_nearest(self, X, self.cluster_centers_, True)
        X = as_rows(X, self, reset=False, sparse=True, in_place=True)
        return self._label(X, Run(self.n_jobs))

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each of `subcluster_centers_`."""
        check_fitted(self, "subcluster_centers_")
        metric = Metric.of("euclidean")
        with Run(self.n_jobs) as run:
            rows = metric.read(X, run, self, reset=False, sparse=True)
            centers = metric.read(self.subcluster_centers_, run, reset=False)
            return distance_matrix(rows, centers, run, advice="Transform fewer rows at a time.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.subcluster_centers_)

    def _add(self, X: Any, sample_weight: Any, first: bool, min_rows: int) -> Self:
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            labelling = check_bool("compute_labels", self.compute_labels)
            X = check_rows(X, run, self, reset=first, min_rows=min_rows, sparse=True, in_place=True)
            if not X.shape[0]:
                return self
            weights = check_weights(sample_weight, X.shape[0])
            tree = self._new_tree(X.shape[1]) if first else self._continued_tree()
            run.begin("Building the tree", X.shape[0])
            tree.add_rows(X, weights, run)
            self._finish(tree, run)
            self.__dict__.pop("labels_", None)
            if labelling:
                run.begin("Labelling rows")
                self.labels_ = self._label(X, run)
        return self

    def _n_wanted(self) -> int | None:
        """`n_clusters`, if it is a number."""
        if self.n_clusters is None or hasattr(self.n_clusters, "fit_predict"):
            return None
        return check_int("n_clusters", self.n_clusters)

    def _new_tree(self, n_features: int) -> CFTree:
        n_clusters = self._n_wanted() or 1
        if self.max_subclusters is not None:
            limit = check_int("max_subclusters", self.max_subclusters, n_clusters)
        elif self.threshold is None:
            limit = max(_USUAL_SUBCLUSTERS, _SUBCLUSTERS_PER_CLUSTER * n_clusters)
        else:
            limit = UNLIMITED
        branching = self.branching_factor
        if branching is None:
            branching = 50 if n_features < LONG_ROW else 15
        return CFTree.empty(
            n_features,
            0.0 if self.threshold is None else check_real("threshold", self.threshold, 0, 1e150),
            check_int("branching_factor", branching, 2, 2**24),
            limit,
            check_real("outlier_share", self.outlier_share, 0, 1),
        )

    def _continued_tree(self) -> CFTree:
        """A copy of the tree, which keeps the settings of its first chunk."""
        tree, new = self._tree.copy(), self._new_tree(self.n_features_in_)
        has_risen = tree.max_entries < UNLIMITED and new.sq_threshold < tree.sq_threshold
        same = {
            "threshold": new.sq_threshold == tree.sq_threshold or has_risen,
            "branching_factor": new.branching_factor == tree.branching_factor,
            "max_subclusters": self.max_subclusters in (None, tree.max_entries),
            "outlier_share": new.outlier_share == tree.outlier_share,
        }
        if changed := [name for name, is_same in same.items() if not is_same]:
            warnings.warn(
                f"partial_fit keeps the {' and '.join(changed)} that the tree was started with. "
                "Call fit to start a new one.",
                stacklevel=4,
            )
        return tree

    def _finish(self, tree: CFTree, run: Run) -> None:
        """Phases 2 and 3: set all but `labels_` from the tree of all rows."""
        n_clusters, limit = self._n_wanted(), UNLIMITED
        if self.condense_to is not None:
            limit = check_int("condense_to", self.condense_to, n_clusters or 1)
        run.begin("Clustering the subclusters")
        entries, outliers = tree.finished(limit, run)
        if outliers is None:
            labels = self._global_labels(entries, n_clusters)
        else:
            labels = np.full(len(entries), -1, np.intp)
            labels[~outliers] = self._global_labels(entries[~outliers], n_clusters)
        self._tree, self._by_center = tree, n_clusters is not None
        self.threshold_ = tree.sq_threshold**0.5
        self.cluster_centers_ = entries.group_means(labels, run)
        self.subcluster_centers_, self.subcluster_weights_ = entries.means, entries.weights
        self.subcluster_radii_ = np.sqrt(entries.errors / entries.weights)
        self.subcluster_labels_ = labels

    def _global_labels(self, entries: Subclusters, n_clusters: int | None) -> np.ndarray:
        seed = seed_from(self.random_state)
        if n_clusters is None and self.n_clusters is not None:
            clusterer = clone(self.n_clusters)
            weighted = has_fit_parameter(clusterer, "sample_weight")
            options = {"sample_weight": entries.weights} if weighted else {}
            return np.asarray(clusterer.fit_predict(entries.means, **options), np.intp)
        if n_clusters is not None and n_clusters < len(entries):
            kmeans = KMeans(n_clusters, random_state=seed, n_jobs=self.n_jobs)
            labels = kmeans.fit(entries.means, sample_weight=entries.weights).labels_
            used = np.bincount(labels).nonzero()[0]
            return labels.astype(np.intp) if len(used) == n_clusters else used.searchsorted(labels)
        if n_clusters is not None and n_clusters > len(entries):
            warnings.warn(
                f"Birch found only {len(entries)} subclusters for n_clusters={n_clusters}. Lower "
                "the threshold or raise max_subclusters, if the rows are not as few as that.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return np.arange(len(entries))

    def _label(self, X: Any, run: Run) -> np.ndarray:
        """Phase 4."""
        if self._by_center:
            labels = nearest_centers(X, self.cluster_centers_, run)
            if not self._tree.outlier_share:
                return labels
        nearest = self.subcluster_labels_[nearest_centers(X, self.subcluster_centers_, run)]
        return np.where(nearest < 0, -1, labels) if self._by_center else nearest
