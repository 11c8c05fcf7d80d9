"""Mini-batch k-means."""

from typing import Any, Self

import numpy as np

from .._core.checks import (
    check_bool,
    check_int,
    check_n_clusters,
    check_real,
    seed_from,
    warn_of_few_rows,
)
from .._core.inputs import check_weights
from .._core.parallel import Run
from .._core.state import keeping_state
from .._search.metric import Metric
from .._search.nearest import center_search
from .centroids import CentroidClusterer
from .lloyd import Lloyd
from .refine import refine
from .space import MEAN_METRICS, Space
from .stream import Stream

START_ROWS = 50  # for each cluster, in the sample that gives the start
ENOUGH_ROWS = 500  # for each cluster, before a fit may stop early; a mean is then within 0.2%


class MiniBatchKMeans(CentroidClusterer):
    """k-means from small random batches, or from a stream of chunks with `partial_fit`.

    The start is a refined k-means of a sample. After that each centre is the running mean of the
    rows that it has won.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : {"euclidean", "cosine", "geo", "haversine"}, default="euclidean"
        Medians cannot be kept up from a stream; for those use `KMeans`.
    init : str, array or callable, default="k-means++"
        As for `KMeans`. An array is used as it is.
    max_iter : int, default=100
        The most passes' worth of batches in `fit`.
    batch_size : int, default=1024
        For CSR rows of very many columns, `fit` takes several batches in one step.
    compute_labels : bool, default=True
        Label all rows, and set `inertia_`, at the end.
    tol : float, default=0.0
        If positive, stop when a step's squared moves add up to at most this times the columns'
        mean variance.
    max_no_improvement : int or None, default=10
        Stop after this many batches without a new low of the smoothed error.
    init_size : int, default=None
        Rows in the start's sample; None is 3 batches, or 50 rows a cluster if that is more.
    n_init : int or "auto", default="auto"
        Starts, of which the best on the sample is kept.
    reassignment_ratio : float, default=0.01
        A centre moves to a badly served row when that lowers the error of all rows seen. One with
        less than this share of the heaviest's weight moves more readily. With 0, none moves.
    random_state, n_jobs, verbose
        As for `KMeans`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_, inertia_
        As for `KMeans`; after `partial_fit`, of the last chunk.
    n_steps_ : int
        Batches or chunks taken.
    n_iter_ : int
        Passes' worth of batches taken by `fit`, rounded up.

    Notes
    -----
    A step takes O(batch_size * n_clusters * n_features) time. The model's size does not grow with
    the stream.

    Examples
    --------
    >>> from fastcluster_vn import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, random_state=0)
    >>> for chunk in [[0], [1], [10]], [[2], [11], [12]]:
    ...     _ = model.partial_fit(chunk)
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [1.0, 11.0]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        compute_labels: bool = True,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.compute_labels = compute_labels
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster X: an array, a frame of numbers or a sparse matrix."""
        metric = self._checked_metric()
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = metric.check(X, run, self, sparse=True)
            weights, space = check_weights(sample_weight, X.shape[0]), Space(metric, run)
            rows = space.rows(X)
            stream, variance = self._start(X, rows, weights, space)
            stream = self._descend(stream, rows, weights, space, variance)
            n_clusters = len(stream.centers)
            if self.compute_labels:
                lloyd = Lloyd(rows, weights, space, center_search(rows, 2, n_clusters, run, 1))
                lloyd.assign(space.inside(space.outside(stream.centers, X.dtype)))
                centers = lloyd.finish(X.dtype)
                stream.centers = lloyd.centers
                self.labels_ = space.settle_ties(rows, lloyd.centers, lloyd.search.labels)
                self.inertia_ = space.inertia(lloyd.costs(), weights)
                warn_of_few_rows(int(np.count_nonzero(lloyd.sums.counts)), n_clusters)
            else:
                centers = space.outside(stream.centers, X.dtype)
        self._keep(metric, stream, centers)
        self.n_iter_ = -(-stream.n_steps * min(self.batch_size, X.shape[0]) // X.shape[0])
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one chunk as one batch. The first that has rows needs at least `n_clusters`."""
        is_first = not hasattr(self, "_stream")
        metric = self._checked_metric()
        metric = metric if is_first else self._metric
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = metric.check(X, run, self, reset=is_first, sparse=True, min_rows=0)
            if X.shape[0] == 0:
                return self
            weights, space = check_weights(sample_weight, X.shape[0]), Space(metric, run)
            rows = space.rows(X)
            stream = self._start(X, rows, weights, space)[0] if is_first else self._stream
            if is_first:
                stream.counts[:] = 0  # the sample's rows are among the chunk's
            search = center_search(rows, 2, len(stream.centers), run, 1 + self.compute_labels)
            stream = stream.step(rows, weights, space, self.reassignment_ratio, search)[0]
            dtype = X.dtype if is_first else self.cluster_centers_.dtype
            centers = space.outside(stream.centers, dtype)
            if self.compute_labels:
                inside = space.inside(centers)
                self.labels_ = space.settle_ties(rows, inside, search.assign(inside))
                self.inertia_ = space.inertia(search.costs(), weights)
        self._keep(metric, stream, centers)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def _keep(self, metric: Metric, stream: Stream, centers: np.ndarray) -> None:
        self._metric, self._stream, self.cluster_centers_ = metric, stream, centers
        self.n_steps_ = stream.n_steps
        for name in () if self.compute_labels else ("labels_", "inertia_"):
            self.__dict__.pop(name, None)

    def _checked_metric(self) -> Metric:
        """Checks the other parameters too."""
        for name in ("max_iter", "batch_size"):
            check_int(name, getattr(self, name))
        for name, low in (("max_no_improvement", 0), ("init_size", 1)):
            if getattr(self, name) is not None:
                check_int(name, getattr(self, name), low)
        check_real("tol", self.tol)
        check_real("reassignment_ratio", self.reassignment_ratio)
        check_bool("compute_labels", self.compute_labels)
        return Metric.of(self.metric, allowed=MEAN_METRICS)

    def _start(
        self, X: Any, rows: Any, weights: np.ndarray | None, space: Space
    ) -> tuple[Stream, float]:
        """The stream before any batch, and the columns' mean variance if `tol` needs it."""
        n_clusters, n_starts = check_n_clusters(self.n_clusters, X.shape[0]), self._n_starts(1)
        seed, run = seed_from(self.random_state), space.run
        rng = np.random.default_rng(seed)
        size = self.init_size or max(3 * self.batch_size, START_ROWS * n_clusters)
        if max(size, n_clusters) < X.shape[0]:
            usable = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
            taken = rng.choice(usable, min(len(usable), max(size, n_clusters)), replace=False)
            taken.sort()
            X, rows, weights = X[taken], rows[taken], None if weights is None else weights[taken]
        lloyd, starts = self._set_up(X, rows, weights, n_clusters, space, n_starts, rng)
        best, best_cost = None, np.inf
        for start in starts:
            run.begin("Starting", 100)
            lloyd.assign(start)
            counts = np.zeros(n_clusters)
            if isinstance(self.init, str) or callable(self.init):
                refine(lloyd, 100, 1e-2)
                counts = lloyd.sums.weights
            if lloyd.cost() < best_cost:
                best, best_cost = Stream(lloyd.centers.copy(), counts, seed), lloyd.cost()
        assert best is not None
        return best, lloyd.variance if self.tol else 0.0

    def _descend(
        self, stream: Stream, rows: Any, weights: np.ndarray | None, space: Space, variance: float
    ) -> Stream:
        """Step through shuffled batches until the smoothed error stops falling."""
        rng = np.random.default_rng([stream.seed, 2**32])
        usable = np.arange(rows.shape[0]) if weights is None else np.flatnonzero(weights)
        batch, n_clusters = min(self.batch_size, len(usable)), len(stream.centers)
        # A step rewrites every centre. For sparse rows that can cost more than a batch, and then
        # several batches make one step.
        worth = stream.centers.size * rows.shape[0] // max(2 * batch * rows.size, 1)
        n_together = max(1, min(worth, len(usable) // batch))
        size, n_batches = batch * n_together, self.max_iter * len(usable) // batch
        enough = min(ENOUGH_ROWS * n_clusters, len(usable))
        smoothing = min(1.0, 2 * size / (enough + 1))
        smoothed, lowest, n_stale, due = None, np.inf, 0, 0
        space.run.begin("Mini-batches", n_batches)
        for done in range(n_together, n_batches + 1, n_together):
            taken = usable[np.sort(rng.choice(len(usable), size, replace=False, shuffle=False))]
            ratio = self.reassignment_ratio if done >= due else 0
            due = 2 * done if ratio else due  # batches are alike, so look less and less often
            before = stream.centers
            batch_weights = None if weights is None else weights[taken]
            stream, error = stream.step(rows[taken], batch_weights, space, ratio)
            stream.n_steps = done
            space.run.step(n_together)
            if self.tol and ((stream.centers - before) ** 2).sum() <= self.tol * variance:
                break
            smoothed = error if smoothed is None else smoothed + smoothing * (error - smoothed)
            if done * batch < enough or self.max_no_improvement is None:
                continue
            if smoothed < lowest * 0.9999:
                lowest, n_stale = smoothed, 0
            elif (n_stale := n_stale + n_together) >= self.max_no_improvement:
                break
        return stream
