"""k-prototypes: numbers and categories clustered together."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from .._core.cache import derived
from .._core.checks import (
    check_bool,
    check_choice,
    check_int,
    check_n_clusters,
    check_real,
    seed_from,
    warn_of_few_rows,
)
from .._core.columns import positions_of
from .._core.inputs import check_weights
from .._core.parallel import Run
from .._core.state import check_fitted
from .._core.tables import (
    check_table,
    checked_columns,
    plain_names,
    record_columns,
)
from .._core.vectors import weighted_sum
from ._kprototypes import MixedRows
from .mixed import Encoder, MixedColumn, numbers_first
from .mixed_search import Search


class KPrototypes(ClusterMixin, BaseEstimator):
    """Cluster a table of numbers and categories, with missing values (Huang 1998).

    A row's cost is its squared Euclidean distance to the prototype over the numbers, plus `gamma`
    for each category that differs; a missing value adds nothing. A prototype has its cluster's
    means and modes. With only categories, this is k-modes.

    Parameters
    ----------
    n_clusters : int, default=8
    categorical : list of names or positions, or a mask, default=()
        Columns of numbers to read as categories. Text, categories and booleans always are;
        dates count as numbers, and so do the ranks of ordered categories.
    gamma : float, optional
        The cost of a mismatch. By default half the numbers' mean variance, or 1 without numbers.
    scale : bool, default=True
        Measure each number in its standard deviations, so that units do not matter.
    init : "k-means++" or table of shape (n_clusters, n_features), default="k-means++"
    n_init : int, default=20
        Starts to try; each after the first half is the best so far with one prototype drawn
        anew.
    max_iter : int, default=300
    tol : float, default=0
        Stop when an iteration lowers the cost by no more than this share of it.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads; None for every usable core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The prototypes in the table's own units and categories; of objects, unless all are numbers.
    inertia_ : float
        The weighted sum of the rows' costs.
    gamma_ : float
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if the columns are named by strings.

    Notes
    -----
    An iteration takes O(n_samples * n_clusters * n_features) time. Memory is two float64 copies of
    the table. Ties go to the lowest cluster, and to the category that sorts first.

    Examples
    --------
    >>> from fastcluster_vn import KPrototypes
    >>> X = [[21, "free"], [23, "free"], [None, "free"], [60, "team"], [64, None]]
    >>> model = KPrototypes(2, random_state=0).fit(X)
    >>> sorted((round(age), plan) for age, plan in model.cluster_centers_)
    [(22, 'free'), (62, 'team')]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        categorical: Any = (),
        gamma: float | None = None,
        scale: bool = True,
        init: Any = "k-means++",
        n_init: int = 20,
        max_iter: int = 300,
        tol: float = 0.0,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.categorical = categorical
        self.gamma = gamma
        self.scale = scale
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster a pandas or Polars frame, a 2-D array or a list of rows."""
        n_init, max_iter = check_int("n_init", self.n_init), check_int("max_iter", self.max_iter)
        tol, scale = check_real("tol", self.tol), check_bool("scale", self.scale)
        rng = np.random.default_rng(seed_from(self.random_state))
        table = check_table(X)
        names, n_samples = plain_names(table), table.shape[0]
        n_clusters = check_n_clusters(self.n_clusters, n_samples)
        weights = check_weights(sample_weight, n_samples)
        weights = np.ones(n_samples) if weights is None else weights

        columns = list(checked_columns(table))
        for at in positions_of(self.categorical, names, "categorical"):
            columns[at] = columns[at].as_categories()
        if all(np.isnan(column.values).all() for column in columns):
            raise ValueError("X has only missing values (NaN).")
        fitted = [MixedColumn.of(column, weights, scale) for column in columns]
        encoder = Encoder(fitted)
        values = encoder.of_fit(columns)
        del columns
        gamma = self._gamma(fitted)

        with Run(self.n_jobs, self.verbose) as run:
            search = Search(values, weights, fitted, gamma, n_clusters, run)
            if isinstance(self.init, str):
                check_choice("init", self.init, ("k-means++",))
                prototypes, n_iter = search.best_start(n_init, max_iter, rng)
            else:
                prototypes, n_iter = self._given_start(encoder, search.fills), 0
            run.begin("Iterating", 1)
            labels, cost, n_more = search.iterations.run(prototypes, max_iter, tol)

        warn_of_few_rows(int(np.count_nonzero(np.bincount(labels))), n_clusters)
        record_columns(self, names)
        self._columns, self._prototypes, self.gamma_ = fitted, prototypes, gamma
        self.labels_, self.inertia_, self.n_iter_ = labels, cost, min(n_iter + n_more, max_iter)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest prototype of each row. A category that is new differs from all."""
        return self._nearest(X)[0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The opposite of these rows' cost."""
        costs = self._nearest(X)[1]
        return -weighted_sum(costs, check_weights(sample_weight, len(costs)))

    @property
    def cluster_centers_(self) -> np.ndarray:
        lines = dict(zip(numbers_first(self._columns), self._prototypes.T, strict=True))
        return np.column_stack([c.decode(lines[at]) for at, c in enumerate(self._columns)])

    def _gamma(self, fitted: list[MixedColumn]) -> float:
        if self.gamma is not None:
            return check_real("gamma", self.gamma, 0, 1e280, "[]")
        variances = [column.variance for column in fitted if column.variance > 0]
        return 0.5 * sum(variances) / len(variances) if variances else 1.0

    def _given_start(self, encoder: Encoder, fills: np.ndarray) -> np.ndarray:
        table, expected = check_table(self.init, "init"), (self.n_clusters, len(fills))
        if table.shape != expected:
            raise ValueError(f"init has shape {table.shape}, expected {expected}.")
        start = encoder.of_new(table, self).T
        return np.ascontiguousarray(np.where(np.isnan(start), fills, start))

    def _nearest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_fitted(self, "labels_")
        encoder = derived(self, self._columns, lambda: Encoder(self._columns))
        rows = MixedRows(encoder.of_new(X, self), encoder.n_numbers, self.gamma_, Run(self.n_jobs))
        return rows.nearest(self._prototypes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
