"""The search for a good start of k-prototypes."""

import math

import numpy as np

from .._core.memory import require_memory
from .._core.parallel import Run
from .._core.vectors import rows_at
from ._kprototypes import Iterations, MixedRows
from .mixed import MixedColumn, numbers_first

TRIAL_ROWS = 50_000  # starts are compared on a sample of at least this many
TRIAL_TOL = 1e-4


class Search:
    """The rows of one fit, or a sample of them, and the starts that are tried on them."""

    def __init__(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        columns: list[MixedColumn],
        gamma: float,
        n_clusters: int,
        run: Run,
    ) -> None:
        self.values, self.weights, self.columns, self.gamma = values, weights, columns, gamma
        self.n_clusters, self.run = n_clusters, run
        n_levels = [len(column.levels or ()) for column in columns if column.is_category]
        require_memory(
            8.0 * n_clusters * sum(n_levels),
            f"Counting {sum(n_levels):,} categories in {n_clusters:,} clusters",
            "Leave out identifiers and free text.",
        )
        self.fills = np.array([columns[at].fill for at in numbers_first(columns)])
        self.rows = MixedRows(values, len(columns) - len(n_levels), gamma, run)
        self.iterations = Iterations(self.rows, weights, n_levels, self.fills, n_clusters)

    def best_start(
        self, n_init: int, max_iter: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        """The best prototypes after a loose fit from each start, and the iterations they took."""
        usable, size = np.flatnonzero(self.weights), max(TRIAL_ROWS, 200 * self.n_clusters)
        trial = self
        if len(usable) > 2 * size:
            rows = np.sort(rng.choice(usable, size, replace=False))
            sample = self.values.take(rows, axis=1), self.weights[rows]
            trial = Search(*sample, self.columns, self.gamma, self.n_clusters, self.run)
        best, best_cost, best_n_iter = np.empty((0, len(self.fills))), np.inf, 0
        self.run.begin("Trying starts", n_init)
        for attempt in range(n_init):
            is_fresh = 2 * attempt < n_init
            kept = best[:0] if is_fresh else np.delete(best, rng.integers(len(best)), axis=0)
            prototypes = trial.completed(kept, rng)
            _, cost, n_iter = trial.iterations.run(prototypes, max_iter, TRIAL_TOL)
            if cost < best_cost or not attempt:
                best, best_cost, best_n_iter = prototypes, cost, n_iter
            self.run.step()
        return best, best_n_iter

    def completed(self, prototypes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """These prototypes and as many rows as are lacking, chosen by greedy k-means++."""
        chosen = [*prototypes] or [self._drawn(self.weights, 1, rng)[0]]
        closest = self.rows.nearest(np.array(chosen))[1]
        while len(chosen) < self.n_clusters:
            shares = closest * self.weights
            count = 2 + int(math.log(self.n_clusters))
            rows = self._drawn(shares if shares.any() else self.weights, count, rng)
            trials = [np.minimum(closest, self.rows.nearest(row[None])[1]) for row in rows]
            winner = int(np.argmin([np.einsum("i,i", trial, self.weights) for trial in trials]))
            chosen.append(rows[winner])
            closest = trials[winner]
        return np.array(chosen)

    def _drawn(self, shares: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = self.values.take(rows_at(shares, rng.random(count).tolist()), axis=1).T
        return np.ascontiguousarray(np.where(np.isnan(rows), self.fills, rows))
