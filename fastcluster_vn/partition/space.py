"""The coordinates in which k-means works for each metric, and the way back from them."""

from typing import Any

import numpy as np

from .._core.inputs import as_rows
from .._core.parallel import Run
from .._core.vectors import weighted_sum
from .._search.labelling import nearest_centers
from .._search.metric import ON_SPHERE, Metric
from .._search.points import Points

MEAN_METRICS = ("euclidean", "cosine", *ON_SPHERE)
METRICS = (*MEAN_METRICS, "manhattan", "minkowski")
ROUNDING = 1e-29  # the squared chord between a unit vector and itself normalised again


class Space:
    """Norms use the rows as they are; cosine and places use unit vectors, with the chord."""

    def __init__(self, metric: Metric, run: Run) -> None:
        self.metric, self.run, self.order = metric, run, metric.p
        self.on_sphere = metric.name == "cosine" or metric.name in ON_SPHERE

    def rows(self, X: Any) -> Any:
        """For a checked X. It keeps its kind, dense or CSR, whichever kind was fitted."""
        if not self.on_sphere:
            return X
        return Metric(self.metric.name, sparse=not isinstance(X, np.ndarray)).embed(X, self.run)

    def inside(self, centers: np.ndarray) -> np.ndarray:
        """The users' centres in these coordinates."""
        return self.rows(np.asarray(centers, np.float64))

    def outside(self, centers: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Centres as users get them. As in scikit-learn, Euclidean float32 rows give float32."""
        if self.metric.name == "cosine":
            return centers[:, :-1].copy()
        if self.on_sphere:
            x, y, z = centers.T
            angles = np.c_[np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]
            return angles / ON_SPHERE[self.metric.name]
        return centers.astype(np.float32 if self.order == 2 and dtype == np.float32 else np.float64)

    def project(self, means: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """The best centres for clusters with these means, which are overwritten."""
        if not self.on_sphere:
            return means
        directions = means[:, :-1] if self.metric.name == "cosine" else means
        lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions))
        if self.metric.name == "cosine":
            # The last column is the share of zero rows, whose best centre is the zero row.
            is_zero = means[:, -1] > lengths
            directions[is_zero], means[:, -1], lengths[is_zero] = 0, is_zero, 1
        balanced = lengths < 1e-12  # then every centre is as good
        means *= (1 / np.where(balanced, 1, lengths))[:, None]
        means[balanced] = fallback[balanced]
        return means

    def start_at(self, means: np.ndarray) -> np.ndarray:
        """`project`, with the first axis for a mean that has no direction."""
        if not self.on_sphere:
            return means
        return self.project(means, np.eye(1, means.shape[1]).repeat(len(means), axis=0))

    def read(self, X: Any, estimator: Any, sparse: bool = False) -> Any:
        """New rows for `nearest`, which itself checks the values of those that it can."""
        if self.metric.name in ("euclidean", "manhattan"):
            return as_rows(X, estimator, reset=False, sparse=sparse, in_place=True)
        return self.metric.check(X, self.run, estimator, reset=False, sparse=sparse)

    def nearest(self, X: Any, centers: np.ndarray) -> np.ndarray:
        """Each row's nearest among the users' centres, in int32."""
        if not self.on_sphere:
            return nearest_centers(X, centers, self.run, self.order, narrow=True)
        rows, centers = self.rows(X), self.inside(centers)
        return self.settle_ties(
            rows, centers, nearest_centers(rows, centers, self.run, narrow=True)
        )

    def settle_ties(self, rows: Any, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A zero row is equally far from all directions, however their lengths have rounded."""
        if self.metric.name == "cosine":
            last = np.zeros(rows.shape[1])
            last[-1] = 1
            is_zero = (rows[:, -1] if isinstance(rows, np.ndarray) else rows @ last) > 0
            labels[is_zero] = centers[:, -1].argmax()
        return labels

    def cleaned(self, costs: np.ndarray) -> np.ndarray:
        if self.on_sphere:
            costs[costs < ROUNDING] = 0
        return costs

    def inertia(self, costs: np.ndarray, sample_weight: np.ndarray | None) -> float:
        """The users' cost: of cosine distances, of squared arcs, or of distances to the power p."""
        if self.on_sphere:
            costs = Points(Metric(self.metric.name), np.empty((0, 3))).to_distances(
                self.cleaned(costs)
            )
            costs = costs if self.metric.name == "cosine" else costs**2
        return weighted_sum(costs, sample_weight)
