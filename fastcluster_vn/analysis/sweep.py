"""One estimator on one set of rows, at any number of clusters, and the scores of its fits."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp
from sklearn.exceptions import ConvergenceWarning

from .._core.parallel import Run
from .._search.metric import Metric
from .._search.pairwise import distance_matrix
from .._search.points import Points
from ..metrics.labels import Groups, group_labels
from ..metrics.scatter import scatter
from ..metrics.scoring import read_points
from ..metrics.silhouette import SQUARED, mean_silhouette

WIDE = 40  # with more columns, distances are faster looked up than computed for each k


def count_parameter(estimator: Any) -> str:
    """The name of the estimator's parameter for the number of clusters."""
    parameters = estimator.get_params(deep=False)
    for name in ("n_clusters", "n_components"):
        if name in parameters:
            return name
    raise ValueError(
        f"estimator {type(estimator).__name__} has no n_clusters or n_components to choose."
    )


def metric_of(estimator: Any) -> Metric:
    """The distance by which the estimator's clusters should be judged."""
    own = estimator.get_params(deep=False)
    if "categorical" in own:  # k-prototypes
        return Metric.of("gower", metric_params={"categorical": own["categorical"]})
    return Metric.of(own.get("metric") or "euclidean", own.get("p"), own.get("metric_params"))


class Sweep:
    """`estimator` is ours to refit."""

    def __init__(self, estimator: Any, X: Any, run: Run) -> None:
        self.estimator, self.X, self.run = estimator, X, run
        self.metric, self._parameter = metric_of(estimator), count_parameter(estimator)
        self.points = read_points(X, self.metric, run)
        self._groups: dict[int, Groups] = {}
        self._costs: dict[int, float] = {}
        self._silhouettes: dict[int, float] = {}
        self._bics: dict[int, float] = {}

    def groups(self, k: int, with_bic: bool = False) -> Groups:
        if k in self._groups:
            return self._groups[k]
        model = self.estimator
        if self._groups and hasattr(model, "linkage_") and hasattr(model, "cut"):
            labels = model.cut(n_clusters=k)
        else:
            with warnings.catch_warnings():  # a sweep is bound to try a k that does not suit
                warnings.simplefilter("ignore", ConvergenceWarning)
                labels = model.set_params(**{self._parameter: k}).fit_predict(self.X)
            if hasattr(model, "inertia_"):
                self._costs[k] = float(model.inertia_)
            if with_bic:
                self._bics[k] = float(model.bic(self.X))
        self._groups[k] = group_labels(labels, len(self.points))
        return self._groups[k]

    def is_perfect(self, k: int) -> bool:
        """Whether k clusters can each hold copies of one row, so that a higher k is pointless."""
        return k >= self._n_distinct

    @cached_property
    def _n_distinct(self) -> int:
        data = self.points.data
        if sp.issparse(data):
            ends = zip(data.indptr, data.indptr[1:], strict=False)
            return len({(data.indices[a:b].tobytes(), data.data[a:b].tobytes()) for a, b in ends})
        return len({hash(row.tobytes()) for row in data})

    def silhouette(self, k: int) -> float:
        groups = self.groups(k)
        if k not in self._silhouettes and groups.can_be_scored:
            points = self._looked_up if self._silhouettes else self.points
            self._silhouettes[k] = mean_silhouette(points, groups, self.run)
        return self._silhouettes.get(k, np.nan)

    @cached_property
    def _looked_up(self) -> Points:
        """The points for every silhouette after the first."""
        name, (n_samples, n_features) = self.metric.name, self.points.data.shape
        costly = name in ("callable", "gower", "minkowski") or n_features > WIDE
        if not costly or n_samples > 5000 or name in (*SQUARED, "precomputed"):
            return self.points
        return Points(Metric("precomputed"), distance_matrix(self.points, None, self.run, "f4"))

    def cost(self, k: int) -> float:
        """The estimator's `inertia_`, or else the squared error around the clusters' means."""
        self.groups(k)
        return self._costs[k] if k in self._costs else self._squared_error(k)

    def _squared_error(self, k: int) -> float:
        if self.metric.name in ("precomputed", "gower"):
            raise ValueError(
                f"This criterion needs the clusters' means, which metric={self.metric.name!r} "
                "does not have. Use criterion='silhouette'."
            )
        return float(scatter(self.points.source, self.groups(k), self.run)[1].sum())

    def bic(self, k: int) -> float:
        """The estimator's own, or else that of equal spherical normals, one for each cluster."""
        if hasattr(self.estimator, "bic"):
            self.groups(k, with_bic=True)
            return self._bics[k]
        sizes = self.groups(k).sizes
        n_samples, n_features = sizes.sum(), self.points.source.shape[1]
        n_values = n_features * max(n_samples - len(sizes), 1)
        variance = max(self._squared_error(k) / n_values, 1e-300)
        misfit = n_samples * n_features * np.log(2 * np.pi * variance) + n_values
        misfit -= 2 * sizes @ np.log(sizes / n_samples)
        return float(misfit + len(sizes) * (n_features + 1) * np.log(n_samples))
