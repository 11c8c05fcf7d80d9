"""What k-means and its mini-batch form share: starts, and everything after the fit."""

from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)

from .._core.checks import check_choice, check_int
from .._core.inputs import check_weights
from .._core.parallel import Run
from .._core.state import check_fitted
from .._search.metric import Metric
from .._search.nearest import center_search, heads_pay
from .._search.pairwise import distance_matrix
from .lloyd import Lloyd, LloydInNorm
from .seeding import INITS, Seeder
from .space import Space


class CentroidClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """A fitted model is `cluster_centers_` and `_metric`."""

    cluster_centers_: np.ndarray
    _metric: Metric
    init: Any
    n_init: Any
    n_jobs: int | None
    random_state: Any

    def _n_starts(self, when_random: int) -> int:
        """Checks `init` and `n_init`. A start that is not random is made once."""
        n_init = None if self.n_init == "auto" else check_int("n_init", self.n_init)
        if callable(self.init):
            return n_init or when_random
        if not isinstance(self.init, str) or check_choice("init", self.init, INITS) == "strided":
            return 1
        return n_init or (1 if self.init == "k-means++" else when_random)

    def _set_up(
        self,
        X: Any,
        rows: Any,
        weights: np.ndarray | None,
        n_clusters: int,
        space: Space,
        n_starts: int,
        rng: np.random.Generator,
    ) -> tuple[Lloyd, list[np.ndarray]]:
        """The iterations over `rows`, which are X in the space's coordinates, and their starts."""
        # k-means++ borrows the search's heads. Without heads it copies the rows, and that copy is
        # gone before the search makes its own.
        search: Any = None
        if heads_pay(rows, space.order, n_clusters):
            search = center_search(rows, space.order, n_clusters, space.run)
        if isinstance(self.init, str):
            sketch = getattr(search, "sketch", None)
            seeder = Seeder(rows, weights, n_clusters, rng, space.run, space.order, sketch)
            starts = [space.start_at(seeder.centers(self.init)) for _ in range(n_starts)]
            del seeder
        else:
            starts = [self._given_start(X, n_clusters, space, rng) for _ in range(n_starts)]
        search = search or center_search(rows, space.order, n_clusters, space.run)
        return (Lloyd if space.order == 2 else LloydInNorm)(rows, weights, space, search), starts

    def _given_start(
        self, X: Any, n_clusters: int, space: Space, rng: np.random.Generator
    ) -> np.ndarray:
        """The centres of an array or callable `init`, in the space's coordinates."""
        init = self.init
        if callable(init):
            init = init(X, n_clusters, random_state=np.random.RandomState(rng.integers(2**32)))
        init = init.toarray() if hasattr(init, "toarray") else init
        if np.ndim(init) != 2:
            raise ValueError(f"init must be a name, a callable or rows of centres, got {init!r}.")
        centers = space.metric.check(init, space.run, reset=False, name="init")
        if centers.shape != (n_clusters, X.shape[1]):
            raise ValueError(
                f"The shape of the initial centers {centers.shape} does not match "
                f"(n_clusters, n_features) = {(n_clusters, X.shape[1])}; see init."
            )
        return space.inside(centers)

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre of each row; ties go to the lowest index."""
        check_fitted(self, "cluster_centers_")
        space = Space(self._metric, Run(self.n_jobs))
        return space.nearest(space.read(X, self, sparse=True), self.cluster_centers_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the cost of these rows at their nearest centres; see `inertia_`."""
        check_fitted(self, "cluster_centers_")
        space, centers = Space(self._metric, Run(self.n_jobs)), self.cluster_centers_
        rows = space.rows(self._metric.check(X, space.run, self, reset=False, sparse=True))
        search = center_search(rows, space.order, len(centers), space.run, passes=1)
        search.assign(space.inside(centers))
        return -space.inertia(search.costs(), check_weights(sample_weight, rows.shape[0]))

    def transform(self, X: Any) -> np.ndarray:
        """The distance of each row to each centre, of shape (n_samples, n_clusters)."""
        check_fitted(self, "cluster_centers_")
        run = Run(self.n_jobs)
        X = self._metric.check(X, run, self, reset=False, sparse=True)
        metric = Metric(self._metric.name, self._metric.p, sparse=not isinstance(X, np.ndarray))
        rows, centers = metric.points(X, run), metric.points(self.cluster_centers_, run)
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        return distance_matrix(rows, centers, run, dtype, "Transform the rows in parts.")

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
