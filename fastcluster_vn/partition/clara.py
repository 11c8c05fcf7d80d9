"""Clustering LARge Applications."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.checks import check_int
from .._core.parallel import Run
from .._core.vectors import weighted_sum
from .._search.metric import Metric
from .._search.pairwise import nearest_of
from .._search.points import Points
from .medoids import MedoidModel, points_at
from .pam import find_medoids

CHUNK_VALUES = 1 << 22  # rows that must be converted for the metric are converted this many at once


class CLARA(MedoidModel):
    """k-medoids by PAM on repeated samples, each judged on all rows (Kaufman and Rousseeuw 1990).

    Each sample holds the best medoids so far. Half of it follows the rows' weights, and half their
    part of the best cost so far, so that small, far groups are not missed; PAM weighs each row by
    what it stands for. A draw takes O(sample_size² + n_samples * n_clusters) distances. Memory is
    under 64 bytes a row, plus PAM's on a sample.

    Parameters
    ----------
    n_clusters : int, default=8
    n_draws : int, default=5
        Samples to try.
    sample_size : int, optional
        By default 50 rows for each cluster, from 600 to 4,000, and at least 8 for each cluster.
        If it covers all rows, the result is PAM's.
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
        As in `PAM`; they refer to all rows, not to a sample.

    Examples
    --------
    >>> import numpy as np
    >>> from fastcluster_vn import CLARA
    >>> X = np.repeat([0.0, 50.0, 100.0], 10_000)[:, None]
    >>> CLARA(3, random_state=0).fit(X).cluster_centers_.ravel()
    array([  0.,  50., 100.])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_draws: int = 5,
        sample_size: int | None = None,
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_draws = n_draws
        self.sample_size = sample_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _search(
        self, metric: Metric, rows: Any, weights: Any, rng: np.random.Generator, run: Run
    ) -> tuple[np.ndarray, ...]:
        check_int("n_draws", self.n_draws)
        if (size := self._sample_size()) >= rows.shape[0]:
            return find_medoids(metric.points(rows, run), weights, self.n_clusters, rng, run)[0]
        draws = _Draws(metric, rows, weights, self.n_clusters, size, rng, Run(run.n_threads))
        self._draw_and_judge(draws.draw, draws.offer, rng, run)
        return draws.medoids, draws.labels, draws.distances

    def _sample_size(self) -> int:
        if self.sample_size is not None:
            return check_int("sample_size", self.sample_size, self.n_clusters)
        return max(min(max(50 * self.n_clusters, 600), 4000), 8 * self.n_clusters)

    def _draw_and_judge(
        self,
        draw: Callable[[], tuple[Points, np.ndarray | None]],
        offer: Callable[[Points, np.ndarray], float],
        rng: np.random.Generator,
        run: Run,
    ) -> None:
        """`draw` gives a sample and its weights. `offer` judges some of its points on all rows,
        keeps them if they are better, and returns the best cost so far."""
        n_draws, quiet = check_int("n_draws", self.n_draws), Run(run.n_threads)
        run.begin("Drawing samples", n_draws)
        for _ in range(n_draws):
            points, weights = draw()
            (found, *_), _ = find_medoids(points, weights, self.n_clusters, rng, quiet, n_shakes=0)
            if offer(points, found) == 0:
                break
            run.step()


class _Draws:
    """Samples of rows that are in memory, and the best medoids that they have given."""

    def __init__(
        self,
        metric: Metric,
        rows: Any,
        weights: Any,
        n_clusters: int,
        size: int,
        rng: np.random.Generator,
        run: Run,
    ) -> None:
        self.metric, self.rows, self.weights, self.size = metric, rows, weights, size
        self.rng, self.run, self.sampler = rng, run, _Sampler(weights, rows.shape[0])
        enough = weights is not None and np.count_nonzero(weights) >= n_clusters
        eligible = np.flatnonzero(weights) if enough else rows.shape[0]
        self.medoids, self.cost = rng.choice(eligible, n_clusters, replace=False), np.inf
        self.whole = None  # a converted copy of a large input is not kept
        if rows.size <= 2 * CHUNK_VALUES or np.may_share_memory(
            metric.embed(rows[:2], run), rows[:2]
        ):
            self.whole = metric.points(rows, run)

    def draw(self) -> tuple[Points, np.ndarray]:
        size = self.size - len(self.medoids)
        self.sample, stands_for = self.sampler.draw(size, self.medoids, self.rng)
        return points_at(self.metric, self.rows, self.sample, self.run), stands_for

    def offer(self, points: Points, found: np.ndarray) -> float:
        labels, distances = self.nearest(points.take(found))
        if (cost := weighted_sum(distances, self.weights)) < self.cost:
            self.cost, self.medoids = cost, self.sample[found]
            self.labels, self.distances = labels, distances
            self.sampler.favour(distances, cost)
        return self.cost

    def nearest(self, medoids: Points) -> tuple[np.ndarray, np.ndarray]:
        if self.whole is not None:
            return nearest_of(self.whole, medoids, self.run)
        n_samples = self.rows.shape[0]
        labels, distances = np.empty(n_samples, np.intp), np.empty(n_samples)
        step = max(1, CHUNK_VALUES * n_samples // self.rows.size)
        for start in range(0, n_samples, step):
            chunk = slice(start, start + step)
            points = self.metric.points(self.rows[chunk], self.run)
            labels[chunk], distances[chunk] = nearest_of(points, medoids, self.run)
        return labels, distances


class _Sampler:
    """Draws rows with unequal chances, and says how much weight each drawn row stands for."""

    def __init__(self, weights: np.ndarray | None, n_samples: int) -> None:
        self.weights = np.broadcast_to(1.0, n_samples) if weights is None else weights
        self.ends = np.cumsum(self.weights)  # of each row's stretch of a line
        self.total = self.ends[-1]

    def favour(self, distances: np.ndarray, cost: float) -> None:
        """The chances of a lightweight coreset (Bachem, Lucic and Krause 2018)."""
        np.add(distances, cost / self.total, out=self.ends)
        self.ends *= self.weights
        np.cumsum(self.ends, out=self.ends)

    def draw(
        self, size: int, medoids: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """One row from each of `size` equal parts of the line, and the medoids."""
        part = self.ends[-1] / max(size, 1)
        spots = (np.arange(size) + rng.random(size)) * part
        drawn = np.searchsorted(
            self.ends, np.minimum(spots, np.nextafter(self.ends[-1], 0)), "right"
        )
        stretch = self.ends[drawn] - np.where(drawn > 0, self.ends[drawn - 1], 0)
        sample, at = np.unique(np.r_[drawn, medoids], return_inverse=True)
        stands_for = np.bincount(at[:size], self.weights[drawn] * part / stretch, len(sample))
        return sample, np.where(stands_for > 0, stands_for, self.weights[sample])
