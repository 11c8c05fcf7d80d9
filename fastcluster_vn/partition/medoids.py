"""What PAM, CLARA and CLARANS share: the fitted model, and PAM's search on a set of points."""

from typing import Any, Self

import numpy as np
from scipy import sparse as sp
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)

from .._core.checks import check_n_clusters, seed_from, warn_of_few_rows
from .._core.columns import as_table, is_frame
from .._core.inputs import check_weights
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from .._core.vectors import weighted_sum
from .._search.metric import ALWAYS_DENSE, Metric
from .._search.pairwise import distance_matrix, nearest_of
from .._search.points import Points
from .._search.tags import metric_tags


class MedoidModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """An estimator whose clusters are the rows nearest to each of k chosen rows."""

    n_clusters: int
    metric: Any
    p: float | None
    metric_params: dict | None
    random_state: Any
    n_jobs: int | None
    verbose: int

    def _search(
        self,
        metric: Metric,
        rows: Any,
        weights: np.ndarray | None,
        rng: np.random.Generator,
        run: Run,
    ) -> tuple[np.ndarray, ...]:
        """The medoids' rows in rising order, and each row's label and distance."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the medoids.

        Parameters
        ----------
        X : array, frame or CSR matrix of shape (n_samples, n_features)
            With `metric="precomputed"`, a dense square matrix: `X[i, j]` is the cost of giving
            row i to medoid j.
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            A row of weight 0 is labelled, but is not chosen while there are others.
        """
        metric = Metric.of(self.metric, self.p, self.metric_params)
        rng = np.random.default_rng(seed_from(self.random_state))
        with keeping_state(self), metric.run(self.n_jobs, self.verbose) as run:
            rows = metric.check(X, run, self, sparse=metric.name != "precomputed")
            check_n_clusters(self.n_clusters, rows.shape[0])
            weights = check_weights(sample_weight, rows.shape[0])
            medoids, self.labels_, distances = self._search(metric, rows, weights, rng, run)
            self._store(
                metric,
                points_at(metric, rows, medoids, run).stored(),
                medoids,
                _centers(metric, X, rows, medoids),
                weighted_sum(distances, weights),
                len(set(self.labels_[medoids].tolist())),
            )
        return self

    def _store(
        self,
        metric: Metric,
        stored: Any,
        indices: np.ndarray,
        centers: Any,
        inertia: float,
        n_found: int,
    ) -> None:
        """Set all of the fitted state but `labels_`."""
        self._metric, self._medoids, self._n_features_out = metric, stored, len(indices)
        self.medoid_indices_, self.cluster_centers_, self.inertia_ = indices, centers, inertia
        warn_of_few_rows(n_found, len(indices))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest medoid; ties go to the lowest label.

        With `metric="precomputed"`, X holds the distances from new rows to all fitted rows.
        """
        return self._against_medoids(nearest_of, X)[0]

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each medoid, in float64."""
        return self._against_medoids(distance_matrix, X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of distances to the nearest medoid."""
        distances = self._against_medoids(nearest_of, X)[1]
        return -weighted_sum(distances, check_weights(sample_weight, len(distances)))

    def _against_medoids(self, measure: Any, X: Any) -> Any:
        check_fitted(self, "labels_")
        metric = self._metric
        with metric.run(self.n_jobs) as run:
            points = metric.read(X, run, self, reset=False, sparse=metric.name != "precomputed")
            return measure(points, metric.restore(self._medoids), run)

    def __sklearn_tags__(self) -> Any:
        sparse = not callable(self.metric) and self.metric not in ("precomputed", *ALWAYS_DENSE)
        tags = metric_tags(super().__sklearn_tags__(), self.metric, sparse=sparse)
        tags.input_tags.string = self.metric == "gower"
        return tags


def points_at(metric: Metric, rows: Any, indices: Any, run: Run) -> Points:
    """Points for some of the checked rows, without preparing the others."""
    if metric.name == "precomputed":
        return metric.points(rows, run).take(indices)
    return metric.points(rows[indices], run)


def reordered(points: Points, weights: Any, order: np.ndarray) -> tuple[Points, Any]:
    return points.take(order), None if weights is None else weights[order]


def assigned(points: Points, medoids: np.ndarray, run: Run) -> tuple[np.ndarray, ...]:
    """The medoids in rising order, and each point's label and distance."""
    medoids = np.sort(medoids)
    return medoids, *nearest_of(points, points.take(medoids), run)


def _centers(metric: Metric, X: Any, rows: Any, medoids: np.ndarray) -> Any:
    if metric.name == "precomputed":
        return None
    if metric.name == "gower":  # its checked rows are scaled and coded
        table = as_table(X)
        if hasattr(table, "iloc"):
            return table.iloc[medoids].to_numpy()
        if is_frame(table) and not all(dtype.is_numeric() for dtype in table.dtypes):
            return np.array(table[medoids].rows(), dtype=object)
        return np.asarray(table[medoids])
    centers = rows[medoids].toarray() if sp.issparse(rows) else rows[medoids]
    return centers if centers.dtype.kind == "f" else centers.astype(np.float64)
