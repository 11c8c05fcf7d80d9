"""Rows against a network's units, through k-means' nearest-centre search."""

from collections.abc import Callable

import numpy as np

from .._search.nearest import center_search
from .._search.sums import ClusterSums
from ..partition.space import Space


def as_shown(rows: np.ndarray, space: Space) -> np.ndarray:
    """A float64 copy of a few rows as training sees them: with the cosine, at length 1."""
    return np.array(space.inside(rows)[:, : rows.shape[1]], order="C")


def distinct_rows(rows: np.ndarray) -> np.ndarray:
    """Of a C-ordered array; as bytes, wide rows sort far faster than by `np.unique`'s `axis`."""
    as_bytes = rows.view(np.dtype((np.void, rows[0].nbytes)))
    return np.unique(as_bytes).view(rows.dtype).reshape(-1, rows.shape[1])


class Matcher:
    """Finds the best-matching units of some rows, about `passes` times as the units move."""

    def __init__(
        self,
        X: np.ndarray,
        weights: np.ndarray | None,
        space: Space,
        n_units: int,
        passes: int = 1,
        patches: Callable[[], np.ndarray] | None = None,
    ) -> None:
        self.weights, self.space = weights, space
        self.n_features = X.shape[1]
        self.rows = space.rows(X)
        self.search = center_search(self.rows, space.order, n_units, space.run, passes, patches)
        self._sums: ClusterSums | None = None

    def winners(self, units: np.ndarray) -> np.ndarray:
        """Each row's unit, in an array that the next call overwrites. Ties go to the lowest."""
        centers = self.space.inside(units)
        return self.space.settle_ties(self.rows, centers, self.search.assign(centers))

    def distances(self) -> np.ndarray:
        """From each row to the unit that `winners` found."""
        costs = self.space.cleaned(self.search.costs())
        if self.space.metric.name == "euclidean":
            return np.sqrt(costs, out=costs)
        return costs / 2 if self.space.metric.name == "cosine" else costs

    def sums(self, units: np.ndarray) -> np.ndarray:
        """For each unit, the weighted sum of the rows that it wins, then their weight.

        Those of chunks add. With the cosine, rows count at length 1.
        """
        if self._sums is None:
            self._sums = ClusterSums(self.rows, self.weights, len(units), self.space.run)
        self._sums.update(self.winners(units))
        sums = self._sums.sums(self.n_features + 1)
        sums[:, -1] = self._sums.weights  # in place of the cosine's count of zero rows, if any
        return sums


def means_of(sums: np.ndarray, units: np.ndarray) -> np.ndarray:
    """From an array like that of `Matcher.sums`. A unit with no weight stays where it is."""
    is_empty = ~(sums[:, -1] > 0)
    means = sums[:, :-1] / (sums[:, -1] + is_empty)[:, None]
    means[is_empty] = units[is_empty]
    return means
