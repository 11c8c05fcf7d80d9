"""The methods that learn from a summary or a sample, and then label all chunks in parallel."""

from functools import partial
from typing import Any, Self

import numpy as np

from .._core.checks import check_bool, check_int, check_n_clusters, seed_from
from .._core.parallel import Run
from .._core.vectors import weighted_sum
from .._search.labelling import nearest_centers
from .._search.metric import Metric
from .._search.pairwise import nearest_of
from .._search.points import Points
from ..hierarchy import birch, cure
from ..hierarchy.cf_tree import CFTree
from ..partition import clara
from ..partition.seeding import dense_rows
from .chunks import Chunk, Chunks, has_no_rows
from .estimator import OnChunks
from .sampling import Rows, largest, leaders, most_marked, take, uniforms


class Birch(OnChunks, birch.Birch):
    """`fastcluster_vn.Birch` for Dask arrays and frames: a tree for each chunk, then merged.

    It has the same parameters and attributes; `labels_` is a lazy Dask array. The subclusters
    depend on the chunks, but not on the workers.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastcluster_vn.distributed import Birch
    >>> X = da.from_array([[0], [10], [1], [11], [2], [12]], chunks=2)
    >>> Birch(threshold=1, n_clusters=None).fit(X).subcluster_centers_.tolist()
    [[1.0], [11.0]]
    """

    def transform(self, X: Any) -> Any:
        """Each row's distance to each subcluster; lazy for a Dask array or frame."""
        return self._per_row("transform", X, np.float64, lambda: self._n_features_out)

    def _add(self, X: Any, sample_weight: Any, first: bool, min_rows: int) -> Self:
        if not min_rows and has_no_rows(X):
            return self
        labelled = check_bool("compute_labels", self.compute_labels)
        with self._fitting(X, sample_weight, labelled, reset=first, sparse=True) as (chunks, run):
            run.begin("Building the trees")
            parts = chunks.parts.select(np.flatnonzero(chunks.usable))
            tree = parts.map(_tree, self._new_tree(chunks.n_features)).merged(_merged_trees)
            self._finish(tree if first else _merged_trees([self._tree, tree]), run)
        return self


class CLARA(OnChunks, clara.CLARA):
    """`fastcluster_vn.CLARA` for Dask arrays and frames: PAM on samples, each judged on all rows.

    It has the same parameters and attributes, and any metric but "precomputed" and "gower";
    `labels_` is a lazy Dask array. A draw is two passes: one to sample, and one to judge.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastcluster_vn.distributed import CLARA
    >>> X = da.arange(30_000, chunks=4000)[:, None] // 10_000 * 50
    >>> CLARA(3, random_state=0).fit(X).cluster_centers_.ravel().tolist()
    [0.0, 50.0, 100.0]
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the medoids."""
        metric = Metric.of(self.metric, self.p, self.metric_params)
        if metric.name in ("precomputed", "gower"):
            raise ValueError(
                f"metric={metric.name!r} needs the whole table at once. Fit fastcluster_vn.CLARA "
                "on a sample, and label the chunks with distributed.predict."
            )
        check_int("n_draws", self.n_draws)
        rng = np.random.default_rng(seed_from(self.random_state))
        with self._fitting(X, sample_weight, sparse=True) as (chunks, run):
            k = check_n_clusters(self.n_clusters, chunks.n_samples)
            run = metric.run(self.n_jobs) if metric.function else run
            metric.check(chunks.corners, run)
            draws = _Draws(chunks, metric, k, self._sample_size(), rng, run)
            metric.check(draws.medoids.X, run, sparse=True)  # it learns whether rows are sparse
            if draws.size < chunks.n_samples:
                self._draw_and_judge(draws.draw, draws.offer, rng, run)
            else:
                rows = take(chunks, np.arange(chunks.n_samples))
                weights = rows.weights if chunks.is_weighted else None
                draws.sample = rows
                found = self._search(metric, rows.X, weights, rng, run)[0]
                draws.offer(metric.points(rows.X, run), found)
            medoids = draws.medoids
            points = metric.points(medoids.X, run)
            centers = dense_rows(medoids.X, np.arange(k)).astype(_float_type(chunks.dtype))
            n_found = len(set(nearest_of(points, points, run)[0].tolist()))
            self._store(metric, points.stored(), medoids.indices, centers, draws.cost, n_found)
        return self

    def transform(self, X: Any) -> Any:
        """The distance from each row to each medoid; lazy for a Dask array or frame."""
        return self._per_row("transform", X, np.float64, lambda: self._n_features_out)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of distances to the nearest medoid."""
        return self._total("score", X, sample_weight)


class CURE(OnChunks, cure.CURE):
    """`fastcluster_vn.CURE` for Dask arrays and frames: the client merges a sample.

    It has the same parameters and attributes; `labels_` is a lazy Dask array. One `random_state`
    draws the same sample as on one machine, and so gives the same result.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastcluster_vn.distributed import CURE
    >>> X = da.from_array([[0], [2], [10], [14]], chunks=3)
    >>> CURE(2, shrink=0.5).fit(X).representatives_.ravel().tolist()
    [0.5, 1.5, 11.0, 13.0]
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Merge a sample of X."""
        self._check_params()
        with self._fitting(X) as (chunks, run):
            self._represent(lambda at: take(chunks, at).X, chunks.n_samples, run)
            wins = chunks.parts.map(_wins, self.representatives_).sum()
            self._keep_used(np.bincount(self.representative_labels_, wins) > 0)
        return self


class _Draws:
    """CLARA's samples, with the chances that one machine gives, and the best medoids so far.

    Priority sampling (Duffield, Lund and Thorup 2007) takes the rows of highest chance over a
    uniform number. The next highest tells how much each stands for.
    """

    def __init__(
        self, chunks: Chunks, metric: Metric, k: int, size: int, rng: np.random.Generator, run: Run
    ) -> None:
        self.chunks, self.metric, self.size, self.rng, self.run = chunks, metric, size, rng, run
        is_enough = chunks.n_usable >= k
        positions = rng.choice(chunks.n_usable if is_enough else chunks.n_samples, k, replace=False)
        self.medoids = self.sample = take(chunks, positions, among_usable=is_enough)
        self.cost, self.stored = np.inf, None

    def draw(self) -> tuple[Points, np.ndarray]:
        count, mean_cost = self.size - len(self.medoids), self.cost / self.chunks.weight
        chances = partial(_chances, metric=self.metric, medoids=self.stored, floor=mean_cost)
        parts = self.chunks.parts.map(_draw, chances, count + 1, seed_from(self.rng))
        drawn = parts.merged(most_marked(count + 1))
        if len(drawn) > count:
            least = drawn.marks.min() / chances(Chunk(drawn.X, drawn.weights, 0, 1, False))
            drawn.weights = drawn.weights * np.maximum(least, 1)
            drawn = drawn[largest(drawn.marks, count) if count else np.arange(0)]
        rows = Rows.joined([drawn, self.medoids])
        self.sample = rows[np.unique(rows.indices, return_index=True)[1]]
        return self.metric.points(self.sample.X, self.run), self.sample.weights

    def offer(self, points: Points, found: np.ndarray) -> float:
        stored = points.stored(found)
        if (cost := self.chunks.parts.map(_cost, self.metric, stored).sum()) < self.cost:
            self.cost, self.stored = cost, stored
            self.medoids = take(self.chunks, self.sample.indices[found])
        return self.cost


def _float_type(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def _tree(chunk: Chunk, empty: CFTree) -> CFTree:
    tree = empty.copy()
    tree.add_rows(chunk.X, chunk.weights, chunk.run)
    return tree.copy()  # without its spare nodes


def _merged_trees(trees: list[CFTree]) -> CFTree:
    tree = trees[0].copy()
    for other in trees[1:]:
        tree.merge(other, Run(1))
    return tree


def _distances(chunk: Chunk, metric: Metric, medoids: Any) -> np.ndarray:
    run = metric.run(chunk.n_jobs)
    return nearest_of(metric.points(chunk.X, run), metric.restore(medoids), run)[1]


def _cost(chunk: Chunk, metric: Metric, medoids: Any) -> float:
    return weighted_sum(_distances(chunk, metric, medoids), chunk.weights)


def _chances(chunk: Chunk, metric: Metric, medoids: Any, floor: float) -> np.ndarray:
    if medoids is None:
        return chunk.weights_or_ones()
    return chunk.weights_or_ones() * (_distances(chunk, metric, medoids) + floor)


def _draw(chunk: Chunk, chances: Any, count: int, seed: int) -> Rows:
    return leaders(chunk, chances(chunk) / uniforms(chunk, seed), count)


def _wins(chunk: Chunk, representatives: np.ndarray) -> np.ndarray:
    nearest = nearest_centers(chunk.X, representatives, chunk.run)
    return np.bincount(nearest, minlength=len(representatives))
