"""Centres that follow a stream of batches: each is the mean of all rows that it ever won."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.vectors import rows_at, weighted_sum
from .._search.metric import Metric
from .._search.nearest import center_search, sq_errors
from .._search.nearest_base import CenterSearch
from .._search.pairwise import distance_matrix
from .._search.sums import ClusterSums
from .seeding import dense_rows
from .space import Space


@dataclass
class Stream:
    """Mini-batch k-means (Sculley 2010). `centers` are float64, in the space's coordinates."""

    centers: np.ndarray
    counts: np.ndarray
    seed: int
    n_steps: int = 0

    def step(
        self,
        batch: Any,
        weights: np.ndarray | None,
        space: Space,
        reassignment_ratio: float,
        search: CenterSearch | None = None,
    ) -> tuple["Stream", float]:
        """The stream after this batch, and the batch's mean squared error before it.

        A `search` over the batch is left with its labels for the old centres.
        """
        centers, counts, run = self.centers, self.counts, space.run
        search = search or center_search(batch, 2, len(centers), run, passes=1)
        sums = ClusterSums(batch, weights, len(centers), run)
        sums.update(labels := search.assign(centers))
        costs = search.costs() if weights is None else search.costs() * weights
        error = weighted_sum(costs) / (len(costs) if weights is None else weighted_sum(weights))
        if reassignment_ratio > 0 and len(centers) > 1:
            centers, counts = self._reassign(
                batch, weights, labels, costs, sums, space, reassignment_ratio
            )
        won = sums.weights
        counts = counts + won
        means = sums.means(centers)
        means -= centers
        means *= (won / np.where(counts > 0, counts, 1))[:, None]
        means += centers
        return Stream(space.project(means, centers), counts, self.seed, self.n_steps + 1), error

    def _reassign(
        self,
        batch: Any,
        weights: np.ndarray | None,
        labels: np.ndarray,
        costs: np.ndarray,
        sums: ClusterSums,
        space: Space,
        ratio: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Merge two centres and put one on a row of the batch, while that lowers the error of all
        rows seen. This is how centres reach a region that the stream shows late. `costs` and
        `sums` are updated.

        What a merge costs is known exactly (Ward 1963). What the new centre saves is known for the
        batch alone; for a centre lighter than `ratio` times the heaviest, the batch is taken to
        stand for all rows seen.
        """
        centers, counts, run = self.centers.copy(), self.counts.copy(), space.run
        rng = None
        for _ in range(len(centers)):
            won = sums.weights
            sizes = counts + won
            points = Metric("sqeuclidean").points(centers, run)
            prices = distance_matrix(points, None, run, advice="Set reassignment_ratio=0.")
            prices *= np.outer(sizes, sizes) / np.maximum(np.add.outer(sizes, sizes), 1e-300)
            prices[sizes < ratio * sizes.max()] *= won.sum() / sizes.sum()
            np.fill_diagonal(prices, np.inf)
            freed, kept = divmod(int(prices.argmin()), len(centers))
            if costs.sum() <= prices[freed, kept]:
                break
            rng = rng or np.random.default_rng([self.seed, self.n_steps])
            new = dense_rows(batch, rows_at(costs, [rng.random()]))
            new_costs = sq_errors(batch, new, 0, run) * (1 if weights is None else weights)
            if np.maximum(costs - new_costs, 0).sum() <= prices[freed, kept]:
                break
            if counts[freed] > 0:
                counts[kept] += counts[freed]
                centers[kept] += (centers[freed] - centers[kept]) * (counts[freed] / counts[kept])
            centers[freed], counts[freed] = new[0], 0
            labels = np.where(new_costs < costs, freed, np.where(labels == freed, kept, labels))
            sums.update(labels)
            np.minimum(costs, new_costs, out=costs)
        return centers, counts
