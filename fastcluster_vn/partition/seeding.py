"""Where k-means starts."""

import math
from typing import Any

import numpy as np

from .._core.parallel import Run
from .._core.vectors import rows_at
from .._search.nearest import is_too_big_to_copy
from .._search.sketch import Sketch
from .._search.sums import ClusterSums
from ._seeding import DensePool

INITS = ("k-means++", "random", "random-partition", "strided")
MAX_MAPPED_ITEMS = 1 << 24  # of a map too big to copy, that k-means++ samples


def dense_rows(X: Any, rows: Any) -> np.ndarray:
    """These rows of an array or CSR matrix, in float64."""
    taken = X[np.asarray(rows)]
    return np.asarray(taken if isinstance(taken, np.ndarray) else taken.toarray(), np.float64)


class SparsePool:
    """`DensePool` for CSR. Trying a row touches only the rows that share a column with it."""

    def __init__(self, X: Any, sample_weight: np.ndarray | None) -> None:
        self._X = X
        self._by_column = X.astype(np.float64, copy=False).tocsc()
        self._weights = np.ones(X.shape[0]) if sample_weight is None else sample_weight
        self._sq_norms = np.asarray(self._by_column.power(2).sum(axis=1)).ravel()

    def _costs(self, i: int) -> np.ndarray:
        entries = slice(*self._X.indptr[i : i + 2])
        dots = self._by_column[:, self._X.indices[entries]] @ self._X.data[entries]
        return np.maximum(self._sq_norms + self._sq_norms[i] - 2 * dots, 0) * self._weights

    def start(self, first: int) -> None:
        self._closest = self._costs(first)

    def take_best(self, candidates: list[int]) -> int:
        trials = [np.minimum(self._closest, self._costs(i)) for i in candidates]
        best = int(np.argmin([trial.sum() for trial in trials]))
        self._closest = trials[best]
        return candidates[best]

    def draw(self, shares: list[float]) -> list[int]:
        return rows_at(self._closest, shares) if self._closest.any() else []


class Seeder:
    """Draws starts for the rows of X. A row of weight 0 is never a centre.

    With a `sketch` that has heads, k-means++ measures distances between those.
    """

    def __init__(
        self,
        X: Any,
        sample_weight: np.ndarray | None,
        n_clusters: int,
        rng: np.random.Generator,
        run: Run,
        order: float = 2,
        sketch: Sketch | None = None,
    ) -> None:
        self._X, self._weights, self._n_clusters = X, sample_weight, n_clusters
        self._rng, self._run, self._order, self._sketch = rng, run, order, sketch
        self._pool: DensePool | SparsePool | None = None

    def centers(self, init: str) -> np.ndarray:
        """Float64 centres by one of INITS."""
        if init == "random-partition":
            return self._random_partition()
        draw = {"k-means++": self.plusplus, "random": self._random, "strided": self._strided}[init]
        return dense_rows(self._X, draw())

    def _usable(self) -> np.ndarray:
        return np.arange(self._X.shape[0]) if self._weights is None else self._weights.nonzero()[0]

    def _by_weight(self) -> int:
        if self._weights is None:
            return int(self._rng.random() * self._X.shape[0])
        return rows_at(self._weights, [self._rng.random()])[0]

    def _strided(self) -> np.ndarray:
        usable = self._usable()
        return usable[np.arange(self._n_clusters) * len(usable) // self._n_clusters]

    def _random(self, count: int | None = None) -> np.ndarray:
        usable, count = self._usable(), count or self._n_clusters
        shares = None if self._weights is None else self._weights[usable] / self._weights.sum()
        drawn = self._rng.choice(usable, min(count, len(usable)), replace=False, p=shares)
        return np.resize(drawn, count)

    def _random_partition(self) -> np.ndarray:
        founders = self._random()
        labels = self._rng.integers(self._n_clusters, size=self._X.shape[0], dtype=np.int32)
        labels[founders] = np.arange(self._n_clusters)
        sums = ClusterSums(self._X, self._weights, self._n_clusters, self._run)
        sums.update(labels)
        return sums.means(dense_rows(self._X, founders))

    def _new_pool(self) -> DensePool | SparsePool:
        if not isinstance(self._X, np.ndarray):
            return SparsePool(self._X, self._weights)
        X = self._X
        if self._sketch is not None:
            X = self._sketch.head_rows() * self._sketch.stretches().astype(np.float32)[:, None]
        return DensePool(X, self._weights, self._order < 1.5, self._run)

    def plusplus(self) -> np.ndarray:
        """Rows chosen by greedy k-means++ (Arthur and Vassilvitskii 2007).

        Each is the best of 2 + ln k rows, drawn in proportion to their cost so far.
        """
        k, rng = self._n_clusters, self._rng
        if is_too_big_to_copy(self._X):
            count = min(self._X.shape[0], max(3 * k, MAX_MAPPED_ITEMS // self._X.shape[1]))
            rows = np.sort(self._random(count))
            return rows[Seeder(self._X[rows], None, k, rng, self._run, self._order).plusplus()]
        pool = self._pool = self._pool or self._new_pool()
        self._run.begin("Seeding", k)
        chosen = [self._by_weight()]
        pool.start(chosen[0])
        for shares in rng.random((k - 1, 2 + int(math.log(k)))).tolist():
            chosen.append(pool.take_best(pool.draw(shares) or [self._by_weight()]))
            self._run.step()
        return np.array(chosen)
