"""Each way into a method: a usual input, and inputs that differ from it in one respect."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
from threadpoolctl import threadpool_limits

from .common import OURS, blobs

FORMS = {
    "float64": np.asarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: X.round().astype(np.int64),
    "Fortran order": np.asfortranarray,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "Polars": lambda X: pl.DataFrame(X, orient="row"),
}
SCALE = 10  # so that rounding to integers leaves the clusters as they are


@dataclass(frozen=True)
class Corner:
    n_samples: int
    n_features: int
    n_clusters: int
    kind: str = "clustered"
    form: str = "float64"
    metric: str = "euclidean"
    n_threads: int | None = None

    def values(self):
        """float64 rows; clusters have a spread of 20 about centres within ±100."""
        rng = np.random.default_rng(7)
        if self.kind == "uniform":
            return rng.uniform(-10 * SCALE, 10 * SCALE, (self.n_samples, self.n_features))
        X = blobs(self.n_samples, self.n_features, self.n_clusters, spread=2, seed=7) * SCALE
        if self.kind == "duplicated":
            return X[rng.integers(max(len(X) // 50, 2 * self.n_clusters), size=len(X))]
        return X[np.argsort(X[:, 0])] if self.kind == "sorted" else X

    def table(self):
        return FORMS[self.form](self.values())


class Sweep(ABC):
    """One method's calls in every corner, as each library does them.

    `calls` are method names; "one-row predict" and the like pass the first row alone. A library
    that is not installed is skipped, as is a job that raises NotImplementedError.
    """

    usual = Corner(n_samples=20_000, n_features=8, n_clusters=10)
    calls = ("fit", "predict", "one-row predict")
    metrics = ()
    without = ()  # corners that mean nothing to the method
    libraries = (OURS,)
    param_names = ("corner", "call", "library")
    timeout = 300

    def __init_subclass__(cls):
        cls.params = (list(cls.corners()), list(cls.calls), list(cls.libraries))

    @classmethod
    @cache
    def corners(cls):
        rows, clusters = cls.usual.n_samples, cls.usual.n_clusters
        changes = {
            "usual": {},
            **{form: {"form": form} for form in FORMS if form != cls.usual.form},
            "100 rows": {"n_samples": 100, "n_clusters": min(clusters, 4)},
            "10 times the rows": {"n_samples": 10 * rows},
            "1 column": {"n_features": 1},
            "100 columns": {"n_features": 100, "n_samples": rows // 2},
            "1,000 columns": {"n_features": 1000, "n_samples": max(rows // 10, 200)},
            "2 clusters": {"n_clusters": 2},
            "many clusters": {"n_clusters": min(20 * clusters, rows // 10)},
            **{kind: {"kind": kind} for kind in ("uniform", "duplicated", "sorted")},
            **{metric: {"metric": metric} for metric in cls.metrics},
            "one thread": {"n_threads": 1},
        }
        return {
            name: replace(cls.usual, **change)
            for name, change in changes.items()
            if name not in cls.without
        }

    @abstractmethod
    def model(self, corner, library):
        """An unfitted estimator, or for a function any object whose `calls` take the table."""

    def jobs(self, name, library):
        """Yield each call's name and what to measure, which must have run before the next."""
        corner = self.corners()[name]
        X = corner.table()
        with warnings.catch_warnings(), threadpool_limits(corner.n_threads):
            warnings.simplefilter("ignore")
            model = self.model(corner, library)
            for call in self.calls:
                rows = X[:1] if call.startswith("one-row ") else X
                if method := getattr(model, call.removeprefix("one-row "), None):
                    yield call, lambda method=method, rows=rows: method(rows)

    def setup(self, name, call, library):
        self.remaining = self.jobs(name, library)
        try:
            for reached, job in self.remaining:
                if reached == call:
                    self.call = job
                    return
                job()
        except ImportError as error:
            raise NotImplementedError(f"{library} is not installed") from error
        raise NotImplementedError(f"{library} has no {call}")

    def teardown(self, name, call, library):
        self.remaining.close()

    def time_job(self, name, call, library):
        self.call()
