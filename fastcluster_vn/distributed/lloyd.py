"""Lloyd's iterations over chunks. Only centres go out, and only sums for each cluster come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.parallel import Run
from .._search.metric import Metric
from .._search.nearest import center_search
from .._search.sums import ClusterSums
from ..partition.lloyd import Iterations, Lloyd
from ..partition.seeding import dense_rows
from ..partition.space import Space
from .chunks import Chunk, Chunks
from .parts import Parts
from .sampling import Rows, leaders, most_marked, uniforms

_SPLIT_ROWS = 256  # that stand for a cluster when its split is estimated


@dataclass
class Tally:
    """The clusters of some rows, with the reading methods of `ClusterSums`.

    Means merge in place of sums, so that the mean of equal rows is exactly that row.
    """

    averages: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    cost: float

    @classmethod
    def of(cls, lloyd: Lloyd) -> "Tally":
        sums = lloyd.sums
        return cls(
            sums.means(np.zeros_like(lloyd.centers)), sums.weights, sums.counts, lloyd.cost()
        )

    @classmethod
    def merged(cls, parts: list["Tally"]) -> "Tally":
        averages, weights, counts, costs = zip(*(vars(p).values() for p in parts), strict=True)
        k = len(counts[0])
        sums = ClusterSums(np.concatenate(averages), np.concatenate(weights), k, Run(1))
        sums.update(np.tile(np.arange(k, dtype=np.int32), len(parts)))
        return cls(sums.means(averages[0]), sums.weights, np.sum(counts, axis=0), sum(costs))

    def has_empty(self) -> bool:
        return not self.counts.all()

    def sums(self) -> np.ndarray:
        return self.averages * self.weights[:, None]

    def means(self, fallback: np.ndarray) -> np.ndarray:
        return np.where(self.counts[:, None] > 0, self.averages, fallback)


class ChunkedLloyd(Iterations):
    """Each method is one pass. Its tasks are told the centres, so any of them can be run again."""

    def __init__(self, chunks: Chunks, space: Space, seed: int) -> None:
        self.chunks, self.space, self.seed = chunks, space, seed
        self.centers, self.sums, self._is_assigned = np.zeros(1), None, False

    def _map(self, function: Any, *arguments: Any) -> Parts:
        # Centres in the graph are copied for each task; as a value of their own, for each worker.
        centers = Parts.holding([self.centers]) if self.centers.size > 1 << 14 else self.centers
        return self.chunks.parts.map(_assigned, self.space.metric, centers, function, *arguments)

    def assign(self, centers: np.ndarray, afresh: bool = False) -> int:
        self.moves = np.linalg.norm(centers - self.centers, axis=1)
        if self._is_assigned and np.array_equal(centers, self.centers):
            return 0
        before, self.centers, self._is_assigned = self.sums, np.array(centers), True
        self.sums = self._map(_tally).merged(Tally.merged)
        # No labels come back, but if the means are the same, the centres will move no more.
        return int(before is None or not np.array_equal(before.averages, self.sums.averages))

    def cost(self) -> float:
        return self.sums.cost

    def inertia(self) -> float:
        return self._map(_inertia).sum() if self.space.on_sphere else self.cost()

    def labels(self) -> None:
        return None

    def worths(self) -> tuple[np.ndarray, np.ndarray]:
        errors, utilities = self._map(_worths).sum()
        return errors, utilities

    def splits(self, clusters: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a sample of each cluster, drawn by equal parts of weight and of cost."""
        gains, halves = np.zeros(len(clusters)), np.empty((len(clusters), 2, self.centers.shape[1]))
        rates = np.zeros((3, len(errors)))
        rates[0, clusters] = self.sums.counts[clusters] <= _SPLIT_ROWS
        rates[1:, clusters] = _SPLIT_ROWS / 2 / np.array([self.sums.weights, errors])[:, clusters]
        rows = self._map(_members, rates, self.seed).merged(Rows.joined)
        search = center_search(rows.X, 2, len(errors), self.space.run, passes=1)
        sample = Lloyd(rows.X, rows.weights / rows.marks, self.space, search)
        sample.assign(self.centers)
        drawn = np.bincount(search.labels, sample.costs(), len(errors))[clusters] > 0
        gains[drawn], halves[drawn] = sample.splits(clusters[drawn], errors)
        return gains, halves

    def sq_error_about(self, point: np.ndarray) -> float:
        """From the tally, by the parallel-axis theorem. It is asked after an iteration, when the
        cost is no more than about the result, so little cancels."""
        means = self.sums.means(self.centers)
        gains = ((means - point) ** 2 - (means - self.centers) ** 2).sum(axis=1)
        return max(0.0, self.cost() + float(self.sums.weights @ gains))

    def spare_rows(self) -> tuple[np.ndarray, np.ndarray]:
        self._spare = rows = self._map(_farthest).merged(most_marked(len(self.centers)))
        if not len(rows):
            return np.zeros(1), np.zeros(1, np.int32)
        search = center_search(rows.X, 2, len(self.centers), self.space.run, passes=1)
        return rows.marks.copy(), search.assign(self.centers)

    def relabel(self, donors: list[tuple[int, int]]) -> None:
        moved = [(cluster, int(self._spare.indices[row])) for cluster, row in donors]
        self.sums, self._is_assigned = self._map(_tally, moved).merged(Tally.merged), False

    def rows_at(self, rows: Any) -> np.ndarray:
        return dense_rows(self._spare.X, rows)


def in_space(chunk: Chunk, metric: Metric) -> Any:
    """The chunk's rows in k-means' coordinates."""
    return chunk.cached("rows", lambda: Space(metric, chunk.run).rows(chunk.X))


def new_lloyd(chunk: Chunk, metric: Metric, n_centers: int, n_passes: int) -> Lloyd:
    rows, space = in_space(chunk, metric), Space(metric, chunk.run)
    return Lloyd(rows, chunk.weights, space, center_search(rows, 2, n_centers, space.run, n_passes))


def _assigned(chunk: Chunk, metric: Metric, centers: np.ndarray, function: Any, *more: Any) -> Any:
    lloyd = chunk.cached("lloyd", lambda: new_lloyd(chunk, metric, len(centers), chunk.n_passes))
    lloyd.assign(centers)
    return function(chunk, lloyd, *more)


def _tally(chunk: Chunk, lloyd: Lloyd, donors: Sequence[tuple[int, int]] = ()) -> Tally:
    if own := [(c, row - chunk.start) for c, row in donors if 0 <= row - chunk.start < len(chunk)]:
        lloyd.relabel(own)
    return Tally.of(lloyd)


def _inertia(chunk: Chunk, lloyd: Lloyd) -> float:
    return lloyd.inertia()


def _worths(chunk: Chunk, lloyd: Lloyd) -> np.ndarray:
    return np.array(lloyd.worths())


def _members(chunk: Chunk, lloyd: Lloyd, rates: np.ndarray, seed: int) -> Rows:
    is_small, per_weight, per_cost = rates.take(lloyd.search.labels, axis=1)
    weights = chunk.weights_or_ones()
    chances = weights * (per_weight + per_cost * lloyd.costs()) + is_small * (weights > 0)
    at = np.flatnonzero(uniforms(chunk, seed) <= chances)
    return Rows.of(chunk, at, np.minimum(chances[at], 1), lloyd.X)


def _farthest(chunk: Chunk, lloyd: Lloyd) -> Rows:
    return leaders(chunk, lloyd.spare_rows()[0], len(lloyd.centers), lloyd.X)
