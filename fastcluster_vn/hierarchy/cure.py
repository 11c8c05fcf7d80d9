"""CURE: clusters of any shape from a sample, by shrunken representatives."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from .._core.checks import check_bool, check_int, check_n_clusters, check_real, seed_from
from .._core.inputs import check_rows
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from .._search.labelling import nearest_centers, predict_nearest
from .._search.metric import Metric
from .._search.neighbors import NeighborSearch
from ._centers import near_origin
from ._cure import Scattered
from ._merging import merge_closest

_REDUCTION = 3  # the paper's q: a partition is merged down to a third of its rows
_SPARE = 3  # the second outlier phase looks at this many times `n_clusters` clusters
_SMALL = 0.15  # and drops those below this share of their mean size
_GROWN, _N_NEIGHBORS, _N_STEPS = 4, 10, 30  # see `_left_behind`


class _Summary(NamedTuple):
    rows: np.ndarray  # the scattered rows, cluster by cluster
    owners: np.ndarray
    means: np.ndarray
    sizes: np.ndarray


class CURE(ClusterMixin, BaseEstimator):
    """Clustering Using REpresentatives (Guha, Rastogi and Shim 1998).

    A cluster is represented by a few well-scattered rows, shrunk toward its mean, and the two
    clusters with the closest representatives merge. That follows long and unequal shapes, as
    single linkage does, without following chains of noise. Only a random sample is merged; every
    row then gets the label of its nearest representative. Distances are Euclidean.

    Parameters
    ----------
    n_clusters : int, default=2
    n_representatives : int, default=10
        Scattered rows kept for each cluster.
    shrink : float, default=0.4
        How far they move toward the mean: 0 is like single linkage, 1 is centroid linkage.
    sample_size : int, optional
        Rows to merge. The default is 5,000, or 100 for each cluster if that is more.
    n_partitions : int, default=1
        The sample is split at random, and each part is merged down to a third on its own before
        all are merged together. That saves time on a large sample with many features.
    remove_outliers : bool, default=True
        Leave out of the merging rows that are still alone when two thirds of the merges are done,
        and clusters that hold under 5% of an even share of the sample near the end. Their rows
        are labelled all the same.
    random_state : int, RandomState or Generator, optional
        Draws the sample and the partitions.
    n_jobs : int, optional
        Threads; None is every usable core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    representatives_ : ndarray of shape (n_kept, n_features)
        The shrunken representatives, cluster by cluster; at most `n_representatives` of each.
    representative_labels_ : ndarray of shape (n_kept,)
        The cluster of each.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The mean of each cluster's sampled rows.

    Notes
    -----
    For a sample of s rows, merging takes from about O(s log s) time with few features to O(s^2)
    with many, and O(s) memory. Labelling is linear in n_samples.

    Examples
    --------
    >>> model = CURE(2, shrink=0.5).fit([[0], [2], [10], [14]])
    >>> model.labels_.tolist()
    [0, 0, 1, 1]
    >>> model.representatives_.ravel().tolist()
    [0.5, 1.5, 11.0, 13.0]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_representatives: int = 10,
        shrink: float = 0.4,
        sample_size: int | None = None,
        n_partitions: int = 1,
        remove_outliers: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_representatives = n_representatives
        self.shrink = shrink
        self.sample_size = sample_size
        self.n_partitions = n_partitions
        self.remove_outliers = remove_outliers
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Merge a sample of X, and label all of it."""
        self._check_params()
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = check_rows(X, run, self, in_place=True)
            self._represent(X.__getitem__, len(X), run)
            run.begin("Labelling")
            labels = self.representative_labels_[nearest_centers(X, self.representatives_, run)]
            used = np.bincount(labels, minlength=len(self.cluster_centers_)) > 0
            numbers = self._keep_used(used)
            self.labels_ = labels if used.all() else numbers[labels]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row's nearest representative; of equally near ones, the first."""
        check_fitted(self, "labels_")
        return self.representative_labels_[predict_nearest(self, X, self.representatives_)]

    def _check_params(self) -> None:
        check_int("n_representatives", self.n_representatives)
        check_real("shrink", self.shrink, 0, 1, "[]")
        check_int("n_partitions", self.n_partitions)
        check_bool("remove_outliers", self.remove_outliers)

    def _represent(self, take: Callable[[np.ndarray], Any], n_samples: int, run: Run) -> None:
        """Draw a sample, whose rows `take` gives by number, and merge it."""
        partitions = self._draw(n_samples)
        sample, origin = near_origin(take(np.concatenate(partitions)))
        parts = np.split(sample, np.cumsum([len(rows) for rows in partitions[:-1]], dtype=int))
        run.begin("Merging", len(sample))
        rows, owners, means, _ = self._merge(parts, run)
        self.representatives_ = rows + self.shrink * (means[owners] - rows) + origin
        self.representative_labels_ = owners
        self.cluster_centers_ = means + origin

    def _keep_used(self, used: np.ndarray) -> np.ndarray:
        """Drop clusters whose rows all lie nearer to others, and return the new numbers."""
        numbers, owners = np.cumsum(used) - 1, self.representative_labels_
        self.representatives_ = self.representatives_[used[owners]]
        self.representative_labels_ = numbers[owners[used[owners]]]
        self.cluster_centers_ = self.cluster_centers_[used]
        if len(self.cluster_centers_) < self.n_clusters:
            warnings.warn(
                f"Found {len(self.cluster_centers_)} clusters, not n_clusters={self.n_clusters}. "
                "The sample may have too few distinct rows.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return numbers

    def _sample_count(self, n_samples: int) -> int:
        n_clusters = check_n_clusters(self.n_clusters, n_samples)
        if self.sample_size is None:
            return min(n_samples, max(5000, 100 * n_clusters))
        return min(n_samples, check_int("sample_size", self.sample_size, n_clusters))

    def _draw(self, n_samples: int) -> list[np.ndarray]:
        """The rows of each partition, in rising order."""
        count, seed = self._sample_count(n_samples), seed_from(self.random_state)
        if count == n_samples and self.n_partitions == 1:
            return [np.arange(n_samples)]
        drawn = np.random.default_rng(seed).choice(n_samples, count, replace=False)
        return [np.sort(rows) for rows in np.array_split(drawn, min(self.n_partitions, count))]

    def _merge(self, parts: list[np.ndarray], run: Run) -> _Summary:
        clusters = self._merge_partition(parts[0], run)
        if len(parts) > 1:
            summaries = [clusters.summary()]
            summaries += [self._merge_partition(part, run).summary() for part in parts[1:]]
            rows, *earlier = _joined([_Summary(*summary) for summary in summaries])
            clusters = Scattered(rows, self.n_representatives, self.shrink, run, earlier)
        if self.remove_outliers:
            merge_closest(clusters, _SPARE * self.n_clusters)
            sizes = clusters.live_sizes()
            self._discard(clusters, sizes < _SMALL * sizes.mean())
        merge_closest(clusters, self.n_clusters)
        return _Summary(*clusters.summary())

    def _merge_partition(self, rows: np.ndarray, run: Run) -> Scattered:
        clusters = Scattered(rows, self.n_representatives, self.shrink, run)
        n_wanted = clusters.n_live // _REDUCTION
        merge_closest(clusters, max(n_wanted, _SPARE * self.n_clusters))
        if self.remove_outliers and n_wanted > max(_SPARE * self.n_clusters, _N_NEIGHBORS):
            self._discard(clusters, _left_behind(_Summary(*clusters.summary()), run))
        return clusters

    def _discard(self, clusters: Scattered, outliers: np.ndarray) -> None:
        """Drop the marked clusters, smallest first, as far as `n_clusters` remain."""
        marked = np.flatnonzero(outliers)
        marked = marked[np.argsort(clusters.live_sizes()[marked], kind="stable")]
        clusters.discard(clusters.live()[marked[: max(0, clusters.n_live - self.n_clusters)]])


def _left_behind(summary: _Summary, run: Run) -> np.ndarray:
    """Which clusters are single rows from which near neighbours lead to a grown cluster.

    The paper drops every cluster that has not grown. That would wipe out a true cluster that is
    merely sparser than the rest. Its rows have only each other as neighbours, whereas noise
    reaches up to the clusters that it surrounds.
    """
    reached, metric = summary.sizes >= _GROWN, Metric()
    small = np.flatnonzero(~reached)
    if len(small):
        search = NeighborSearch(metric.points(summary.means, run), run)
        _, near = search.nearest(_N_NEIGHBORS + 1, run, metric.points(summary.means[small], run))
        for _ in range(_N_STEPS):
            leads = reached[near].any(axis=1)
            if not leads.any():
                break
            reached[small[leads]] = True
            small, near = small[~leads], near[~leads]
    return reached & (summary.sizes == 1)


def _joined(summaries: list[_Summary]) -> _Summary:
    firsts = np.cumsum([0, *(len(summary.sizes) for summary in summaries[:-1])])
    shifted = [
        s._replace(owners=s.owners + first) for s, first in zip(summaries, firsts, strict=True)
    ]
    return _Summary(*map(np.concatenate, zip(*shifted, strict=True)))
