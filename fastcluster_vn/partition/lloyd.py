"""Lloyd's iterations (1982), for dense or CSR rows in any of k-means' metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._core.vectors import weighted_sum
from .._search.nearest import sq_errors
from .._search.nearest_base import CenterSearch
from .._search.sums import ClusterSums
from ._minimizers import Minimizers
from ._refine import errors_and_utilities, split_clusters
from .seeding import dense_rows
from .space import Space


class Iterations(ABC):
    """The rows' labels and their clusters' sums, as the centres move. A subclass has the rows.

    All three always agree: `centers` is where the labels were last assigned.
    """

    space: Space
    centers: np.ndarray
    moves: np.ndarray  # how far the last `assign` took each centre
    sums: Any  # with the reading methods of `ClusterSums`

    @abstractmethod
    def assign(self, centers: np.ndarray, afresh: bool = False) -> int:
        """Label the rows for these centres; returns 0 if none changed cluster."""

    @abstractmethod
    def cost(self) -> float:
        """The weighted sum of the rows' distances to the power of the space's order."""

    @abstractmethod
    def inertia(self) -> float:
        """The cost in the users' units."""

    @abstractmethod
    def labels(self) -> Any:
        """The rows' labels, to keep; None if the rows are elsewhere."""

    @abstractmethod
    def worths(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's cost, and how much the cost would rise without its centre."""

    @abstractmethod
    def splits(self, clusters: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What splitting each of these clusters would save, and its two new centres."""

    @abstractmethod
    def sq_error_about(self, point: np.ndarray) -> float:
        """The weighted sum of the rows' squared distances to one point."""

    @abstractmethod
    def spare_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """(costs, labels) of the `len(centers)` farthest rows or more, in order; weight 0 costs 0.

        `relabel` and `rows_at` take positions in these arrays.
        """

    @abstractmethod
    def relabel(self, donors: list[tuple[int, int]]) -> None:
        """Put each (cluster, row) together until the next `assign`."""

    @abstractmethod
    def rows_at(self, rows: Any) -> np.ndarray:
        """Their coordinates."""

    def sq_cost(self) -> float:
        """The weighted sum of the rows' squared distances."""
        return self.cost()

    def column_sums(self) -> np.ndarray:
        """Weighted, as one row."""
        return self.sums.sums().sum(axis=0, keepdims=True)

    def best_centers(self) -> np.ndarray:
        """The centres that cost least for the present labels."""
        return self.space.project(self.sums.means(self.centers), self.centers)

    def iterate(self, max_iter: int, is_settled: Callable[[], bool]) -> int:
        """Move the centres until no label changes or `is_settled()`; returns the iterations.

        They are counted as scikit-learn does, with the one that would change nothing.
        """
        for n_iter in range(1, max_iter + 1):
            if self.sums.has_empty() and (donors := self._donors()):
                self.relabel(donors)
            n_changed = self.assign(self.best_centers())
            self.space.run.step()
            if is_settled():
                break
            if n_changed == 0:
                return min(n_iter + 1, max_iter)
        return n_iter

    def _donors(self) -> list[tuple[int, int]]:
        """For each empty cluster, the farthest row that another can spare, while there is one."""
        costs, labels = self.spare_rows()
        counts, donors = self.sums.counts.copy(), []
        for cluster in np.flatnonzero(counts == 0):
            while costs[row := int(costs.argmax())] > 0:
                costs[row] = 0
                if counts[labels[row]] > 1:
                    counts[labels[row]] -= 1
                    donors.append((int(cluster), row))
                    break
            else:
                break
        return donors

    @cached_property
    def variance(self) -> float:
        """The columns' mean variance."""
        weight = self.sums.weights.sum()
        mean = self.column_sums() / weight
        return self.sq_error_about(mean) / weight / mean.size

    def moved_little(self, tol: float) -> bool:
        """scikit-learn's rule: the squared moves add up to at most `tol` times the variance."""
        moved = weighted_sum(self.moves, squared=True)
        return moved == 0 or bool(moved <= (tol and tol * self.variance))

    def finish(self, dtype: np.dtype) -> np.ndarray:
        """The centres as users get them, with the labels theirs and no cluster needlessly empty."""
        centers, cost = self.centers, np.inf
        while True:
            given = self.space.outside(centers, dtype)
            if (centers := self.space.inside(given)).tobytes() != self.centers.tobytes():
                self.assign(centers)
            if not self.sums.has_empty() or self.cost() >= cost or not (donors := self._donors()):
                return given
            clusters, rows = zip(*donors, strict=True)
            centers, cost = centers.copy(), self.cost()
            centers[list(clusters)] = self.rows_at(rows)


class Lloyd(Iterations):
    """Over rows that are at hand, in the space's coordinates, for squared Euclidean costs."""

    def __init__(
        self, X: Any, sample_weight: np.ndarray | None, space: Space, search: CenterSearch
    ) -> None:
        self.X, self.sample_weight, self.space, self.search = X, sample_weight, space, search
        self.sums = ClusterSums(self._summed(), sample_weight, search.n_centers, space.run)
        self.centers, self.moves = search.centers, search.moves
        self._costs: np.ndarray | None = None

    def _summed(self) -> Any:
        return self.X

    def assign(self, centers: np.ndarray, afresh: bool = False) -> int:
        self._costs = None
        return self.sums.update(self.search.assign(centers, afresh))

    def costs(self) -> np.ndarray:
        if self._costs is None:
            self._costs = self.space.cleaned(self.search.costs())
        return self._costs

    def cost(self) -> float:
        return weighted_sum(self.costs(), self.sample_weight)

    def inertia(self) -> float:
        return self.space.inertia(self.costs(), self.sample_weight)

    def labels(self) -> np.ndarray:
        return self.space.settle_ties(self.X, self.centers, self.search.labels.copy())

    def worths(self) -> tuple[np.ndarray, np.ndarray]:
        self.assign(self.centers, afresh=True)
        return errors_and_utilities(self.search, self.costs(), self.sample_weight)

    def splits(self, clusters: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return split_clusters(self.search, self.costs(), self.sample_weight, clusters)

    def sq_error_about(self, point: np.ndarray) -> float:
        return weighted_sum(sq_errors(self.X, point, 0, self.space.run), self.sample_weight)

    def spare_rows(self) -> tuple[np.ndarray, np.ndarray]:
        usable = True if self.sample_weight is None else self.sample_weight > 0
        return self.costs() * usable, self.search.labels

    def relabel(self, donors: list[tuple[int, int]]) -> None:
        for cluster, row in donors:
            self.search.relabel(row, cluster)
        self.sums.update(self.search.labels)

    def rows_at(self, rows: Any) -> np.ndarray:
        return dense_rows(self.X, rows)


class LloydInNorm(Lloyd):
    """For the Manhattan and Minkowski costs, whose best centres are not means."""

    def _summed(self) -> Any:
        return np.broadcast_to(0.0, (self.X.shape[0], 1))  # only counts and weights are needed

    @cached_property
    def _minimizers(self) -> Minimizers:
        space = self.space
        return Minimizers(self.X, self.sample_weight, len(self.centers), space.order, space.run)

    def best_centers(self) -> np.ndarray:
        return self._minimizers.centers(self.search.labels, self.centers)

    def column_sums(self) -> np.ndarray:
        sums = ClusterSums(self.X, self.sample_weight, 1, self.space.run)
        sums.update(np.zeros(self.X.shape[0], np.int32))
        return sums.sums()

    def sq_cost(self) -> float:
        return weighted_sum(self.costs() ** (2 / self.space.order), self.sample_weight)

    def splits(self, clusters: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, weights = self.search.labels, self.sample_weight
        gains, halves = super().splits(clusters, errors)
        # A split that saves a share of the squared error shrinks all distances by its root.
        squares = sq_errors(self.X, self.centers, labels, self.space.run)
        squares = np.bincount(
            labels, squares if weights is None else squares * weights, len(errors)
        )
        left = np.clip(1 - gains / np.maximum(squares[clusters], 1e-300), 0, 1)
        return errors[clusters] * (1 - left ** (self.space.order / 2)), halves
