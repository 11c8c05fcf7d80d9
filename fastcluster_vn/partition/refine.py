"""Moving centres from where they are least needed to where they would save most.

Lloyd's iterations cannot take a centre across other clusters. As in breathing k-means (Fritzke
2020) and random swap (Fränti 2018), a trial moves some centres by hand, iterates, and is kept only
if the cost has fallen. Here the moves are chosen by estimates, so that few trials are needed.
"""

import numpy as np

from .._core.vectors import weighted_sum
from .lloyd import Iterations

# Removing a centre costs less than its utility, since its neighbours then close the gap: half of
# it, for two centres that share one cluster.
WORTH_TRYING = 0.4
WORTH_GOING_ON = 0.1  # a gain, as a share of a cluster's mean cost
PATIENCE = 2
LOOSE = 1e-3


class Settling:
    """Whether the centres' mean squared move is within `tol` of the rows' mean squared distance.

    Unlike the variance, that is not raised by the distance between clusters or by an outlier.
    """

    def __init__(self, lloyd: Iterations) -> None:
        self._lloyd, self._level = lloyd, np.inf

    def __call__(self, tol: float) -> bool:
        lloyd = self._lloyd
        moved = weighted_sum(lloyd.moves, lloyd.sums.weights, squared=True)
        if moved > tol * self._level:
            return False
        self._level = lloyd.sq_cost()
        return moved <= tol * self._level


class Moves:
    """The moves that the present clusters suggest: (centre to remove, cluster to split, halves)."""

    def __init__(self, lloyd: Iterations) -> None:
        errors, utilities = lloyd.worths()
        self._centers, self._space = lloyd.centers.copy(), lloyd.space
        self._utilities = utilities.tolist()
        self._removals = sorted(range(len(errors)), key=self._utilities.__getitem__)
        self._splits = []
        # No split saves more than the cluster costs.
        least = WORTH_TRYING * self._utilities[self._removals[0]]
        if clusters := [c for c, error in enumerate(errors.tolist()) if error > least]:
            gains, halves = lloyd.splits(np.array(clusters), errors)
            splits = zip(clusters, gains.tolist(), halves, strict=True)
            self._splits = sorted((s for s in splits if s[1] > 0), key=lambda split: -split[1])

    def next_start(self) -> np.ndarray | None:
        """Centres after the best untried move and all the sure ones, or None if none promises."""
        centers, touched, n_moves = self._centers.copy(), set(), 0
        while self._splits:
            cluster, gain, halves = self._splits[0]
            if cluster in touched:
                self._splits.pop(0)
                continue
            removed = next((c for c in self._removals if c != cluster and c not in touched), None)
            if removed is None or gain <= self._utilities[removed] * (
                1 if n_moves else WORTH_TRYING
            ):
                break
            self._splits.pop(0)
            self._removals.remove(removed)
            touched |= {cluster, removed, self._neighbor(removed)}
            centers[[cluster, removed]] = self._space.project(halves, centers[[cluster, removed]])
            n_moves += 1
        return centers if n_moves else None

    def _neighbor(self, center: int) -> int:
        """It inherits the rows of a removed centre, so its own estimates no longer hold."""
        steps = self._centers - self._centers[center]
        sq_distances = np.einsum("ij,ij->i", steps, steps)
        sq_distances[center] = np.inf
        return int(sq_distances.argmin())


def refine(lloyd: Iterations, max_iter: int, tol: float) -> int:
    """Iterate from the assigned centres, refine, and iterate to `tol`; returns the iterations that
    led to the result, which `max_iter` limits for each run apart."""
    settled = Settling(lloyd)
    n_iter = lloyd.iterate(max_iter, lambda: settled(max(LOOSE, tol)))
    best, best_cost, moves, n_failures = lloyd.centers.copy(), lloyd.cost(), None, 0
    n_clusters = len(best)
    while n_failures < PATIENCE and n_clusters > 1 and best_cost > 0:
        moves = moves or Moves(lloyd)
        if (start := moves.next_start()) is None:
            break
        lloyd.assign(start)
        n_trial = lloyd.iterate(max_iter, lambda: settled(max(LOOSE, tol)))
        gain = best_cost - lloyd.cost()
        n_failures = 0 if gain > WORTH_GOING_ON * best_cost / n_clusters else n_failures + 1
        if gain > 0:
            best, best_cost, moves, n_iter = lloyd.centers.copy(), lloyd.cost(), None, n_trial
    lloyd.assign(best)
    n_iter += lloyd.iterate(max_iter, lambda: lloyd.moved_little(tol) and settled(tol / 10))
    return min(n_iter, max_iter)
