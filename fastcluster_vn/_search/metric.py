"""The `metric=` vocabulary: its names and parameters, and reading a user's X for one of them."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._core.checks import check_real
from .._core.inputs import as_rows, c_ordered_floats, check_values, checked_ranges
from .._core.parallel import Run
from .embedding import on_sphere, unit_rows, unit_sparse_rows
from .gower import Gower
from .points import FORMULAS, Points
from .precomputed import read_matrix

NAMES = tuple(FORMULAS)
ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
ON_SPHERE = {"haversine": 1.0, "geo": math.pi / 180}  # radians in a unit of the input
# Their reduced distance is the squared Euclidean distance between rows of `Points.data`.
EUCLIDEAN_FAMILY = ("euclidean", "sqeuclidean", "cosine", "correlation", *ON_SPHERE)
_ORDERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}
ALWAYS_DENSE = ("correlation", "gower", "callable", *ON_SPHERE)
_PARAMETERS = {"minkowski": ("p", "w"), "gower": ("weights", "categorical", "asymmetric")}


@dataclass
class Metric:
    """A distance, with what it learns from the rows of a fit. Make one with `Metric.of`."""

    name: str = "euclidean"
    p: float = 2.0
    params: dict[str, Any] = field(default_factory=dict)
    function: Callable[..., float] | None = None
    sparse: bool = False  # the fitted rows were CSR, so new rows are made CSR too
    symmetric: bool = False  # the fitted matrix of "precomputed" is known to be
    gower: Gower | None = None

    @classmethod
    def of(
        cls,
        metric: Any = "euclidean",
        p: Any = None,
        metric_params: Any = None,
        allowed: Collection[str] = NAMES,
    ) -> "Metric":
        """Check an estimator's parameters. `allowed` holds names from NAMES.

        Aliases are resolved, and Minkowski's p of 1, 2 or infinity gives the metric's own name.
        """
        if metric_params is not None and not isinstance(metric_params, (dict, Mapping)):
            raise ValueError(f"metric_params must be a dict or None, got {metric_params!r}.")
        params = dict(metric_params) if metric_params else {}
        p = 2.0 if p is None else check_real("p", p, 1, math.inf, "[]")
        if callable(metric) and "callable" in allowed:
            return cls("callable", params=params, function=metric)
        name = ALIASES.get(metric, metric) if isinstance(metric, str) else ""
        if name not in allowed or name == "callable":
            choices = ", ".join("a callable" if n == "callable" else repr(n) for n in allowed)
            raise ValueError(f"metric must be one of {choices}, got {metric!r}.")
        if params and (unknown := params.keys() - _PARAMETERS.get(name, ())):
            raise ValueError(
                f"metric_params has {', '.join(sorted(map(repr, unknown)))}, but metric={name!r} "
                f"takes {', '.join(map(repr, _PARAMETERS.get(name, ()))) or 'none'}."
            )
        if name != "minkowski":
            return cls(name, _ORDERS.get(name, 2.0), params)
        p = check_real("p", params.pop("p", p), 1, math.inf, "[]")
        name = next((n for n, order in _ORDERS.items() if order == p), name)
        if name not in allowed:
            raise ValueError(f"p={p:g} makes metric={name!r}, which this method does not take.")
        return cls(name, p, params)

    @property
    def order(self) -> float | None:
        """The p of a norm on dense `Points.data` that ranks pairs as this metric does, if any.

        The reduced distance is then the sum of |difference|^p, or for infinity, the largest.
        """
        known = self.name in EUCLIDEAN_FAMILY or self.name in _ORDERS or self.name == "minkowski"
        return self.p if known else None

    def run(self, n_jobs: int | None = None, verbose: int = False) -> Run:
        """The run for this metric's kernels; a callable gets one thread."""
        run = Run(n_jobs, verbose)
        return run if self.function is None else Run(1, verbose)

    def read(
        self,
        X: Any,
        run: Run,
        estimator: Any = None,
        *,
        reset: bool = True,
        sparse: bool = False,
        min_rows: int = 1,
    ) -> Points:
        """`check`, then `points`: what `fit` (with `reset`) and `predict` start with."""
        rows = self.check(X, run, estimator, reset=reset, sparse=sparse, min_rows=min_rows)
        return self.points(rows, run)

    def check(
        self,
        X: Any,
        run: Run,
        estimator: Any = None,
        *,
        reset: bool = True,
        sparse: bool = False,
        min_rows: int = 1,
        name: str = "X",
    ) -> Any:
        """X as an array of any layout, or CSR if `sparse` admits it, that suits the metric.

        With `reset`, these are the rows to fit, and the metric and `estimator` learn from them.
        """
        if self.name in ALWAYS_DENSE and is_sparse(X):
            raise TypeError(f"metric={self.name!r} needs dense rows, but {name} is sparse.")
        if self.name == "gower":
            if reset:
                self.gower = Gower.of(X, **self.params)
            assert self.gower is not None
            return self.gower.encode(X, estimator, reset, min_rows, name)
        X = as_rows(
            X, estimator, reset=reset, sparse=sparse, in_place=True, min_rows=min_rows, name=name
        )
        if self.name == "precomputed":
            X, symmetric = read_matrix(X, run, reset, name)
            if reset:
                self.symmetric = symmetric
            return X
        if reset:
            self.sparse = not isinstance(X, np.ndarray)
        if self.name in ON_SPHERE:
            self._check_places(*checked_ranges(X, run, fitting=reset, name=name), name)
        elif self.name == "minkowski" and X.size:
            self._check_powers(*checked_ranges(X, run, fitting=reset, name=name), reset, name)
        else:
            check_values(X, run, reset, name)
        return X

    def learn_together(self, X: Any, Y: Any) -> None:
        """In place of a fit, for two tables of equal standing; `check` each without `reset`."""
        self.sparse = is_sparse(X) or is_sparse(Y)
        if self.name == "gower" and not self.sparse:
            self.gower = Gower.of(X, **self.params)
            self.gower.widen(Y)

    def points(self, rows: Any, run: Run) -> Points:
        """Points for the result of `check`, or for some of its rows."""
        points = Points(self, self.embed(rows, run))
        points.source = rows
        return points

    def restore(self, stored: Any) -> Points:
        """Points from the result of `Points.stored`."""
        if self.name == "precomputed":
            return Points(self, np.empty((0, 0)), np.ascontiguousarray(stored, np.intp))
        return Points(self, stored)

    def embed(self, rows: Any, run: Run) -> Any:
        """The coordinates that kernels read: C-ordered floats or CSR, copied only if need be.

        Cosine and correlation get unit vectors with one more column, which marks rows of zeros;
        haversine and geo get (x, y, z) on the unit sphere; Jaccard gets 64 flags to an item.
        """
        if self.name == "precomputed":
            return rows
        if self.sparse == isinstance(rows, np.ndarray):
            rows = sp.csr_array(rows, dtype=np.float64) if self.sparse else rows.toarray()
        if self.name in ON_SPHERE:
            return on_sphere(rows, ON_SPHERE[self.name], run)
        if self.name in ("cosine", "correlation"):
            centred = self.name == "correlation"
            return unit_sparse_rows(rows) if self.sparse else unit_rows(rows, centred, run)
        if self.name == "jaccard":
            return (rows != 0).astype(np.float64) if self.sparse else _flags(rows)
        if self.params and self.function is None and self.params.get("w") is not None:
            factors = self._column_factors(rows.shape[1])
            rows = rows.multiply(factors).tocsr() if self.sparse else rows * factors
        if self.sparse:
            return rows
        rows = c_ordered_floats(rows)
        if self.function is not None:
            rows = rows.view()
            rows.flags.writeable = False
        return rows

    def call(self, x: np.ndarray, y: np.ndarray) -> float:
        """The callable's distance. Rounding may take a formula such as 1 - cos just below 0."""
        assert self.function is not None
        distance = float(self.function(x, y, **self.params))
        if not -1e-6 <= distance < math.inf:
            raise ValueError(f"metric returned {distance}; distances are finite and not negative.")
        return max(0.0, distance)

    def _column_factors(self, n_features: int) -> np.ndarray:
        w = np.asarray(self.params["w"], dtype=np.float64)
        if w.shape != (n_features,) or not (np.isfinite(w) & (w >= 0)).all():
            raise ValueError(
                f"metric_params['w'] must hold {n_features} finite weights, none negative."
            )
        return np.where(w > 0, w ** (1 / self.p), 0)

    def _check_places(self, lows: np.ndarray, highs: np.ndarray, name: str) -> None:
        if len(lows) != 2:
            raise ValueError(
                f"metric={self.name!r} needs 2 features, latitude and longitude, but {name} has "
                f"{len(lows)}."
            )
        latitude, longitude = np.where(lows > highs, 0, np.where(-lows > highs, lows, highs))
        pole = math.pi / 2 / ON_SPHERE[self.name]
        slack = 1 + 1e-7  # float32 rounds pi / 2 up
        hint = "" if self.name == "geo" else " For degrees, use metric='geo'."
        if abs(latitude) > pole * slack:
            raise ValueError(
                f"{name} has a latitude of {latitude:g}, past {pole:g}. The columns may be "
                f"swapped: metric={self.name!r} takes latitude, then longitude.{hint}"
            )
        if abs(longitude) > 4 * pole * slack:
            raise ValueError(f"{name} has a longitude of {longitude:g}, past {4 * pole:g}.{hint}")

    def _check_powers(self, lows: np.ndarray, highs: np.ndarray, reset: bool, name: str) -> None:
        size = max(-lows.min(), highs.max())
        spread = (highs - lows).max() if reset and not self.sparse else size
        digits = self.p * math.log10(spread) if spread else 0
        if digits > 302 or (reset and digits < -302):
            raise ValueError(
                f"The scale of {name} is too extreme for p={self.p:g}: {spread:.3g} to that power "
                "leaves float64's range. Rescale it, or use metric='chebyshev'."
            )


def is_sparse(X: Any) -> bool:
    """SciPy's test takes several times as long on an array."""
    return type(X) is not np.ndarray and sp.issparse(X)


def _flags(rows: np.ndarray) -> np.ndarray:
    words = np.zeros((len(rows), -(-rows.shape[1] // 64)))
    packed = np.packbits(rows != 0, axis=1)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words
