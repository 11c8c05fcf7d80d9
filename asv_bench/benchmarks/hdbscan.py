"""HDBSCAN: few and many columns, awkward data, other metrics, and new rows."""

from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np

from .common import OURS, Comparison, blobs, embeddings, noise
from .corners import Corner, Sweep

SIZE = 15


def copies(n_samples):
    return noise(n_samples // 100, 2)[
        np.random.default_rng(0).integers(n_samples // 100, size=n_samples)
    ]


def estimator(library, **params):
    if library in ("hdbscan", "fast_hdbscan"):  # they do not count the row itself
        return import_module(library).HDBSCAN(min_cluster_size=SIZE, min_samples=SIZE - 1, **params)
    module = {OURS: "fastcluster_vn", "scikit-learn": "sklearn.cluster"}.get(library, library)
    return import_module(module).HDBSCAN(min_cluster_size=SIZE, **params)


class HDBSCANFit(Comparison):
    """Quality is the share of noise."""

    inputs = {
        "1k x 2": lambda: blobs(1000, 2, 5),
        "200k x 2": lambda: blobs(200_000, 2, 30),
        "50k x 10": lambda: blobs(50_000, 10, 30, spread=2),
        "5k x 256": lambda: embeddings(5000, 256).astype(np.float64),
    }
    libraries = (OURS, "scikit-learn", "hdbscan", "fast_hdbscan", "hdbscan_rs")

    def job(self, X, library):
        if library == "scikit-learn" and len(X) > 10_000:
            raise NotImplementedError("quadratic in the rows")
        model = estimator(library)
        model.fit_predict(X[:200])  # fast_hdbscan compiles on first use
        return lambda: model.fit_predict(X)

    def quality(self, X, labels):
        return np.mean(np.asarray(labels) < 0)


class HDBSCANGrowth(HDBSCANFit):
    """Ten times the rows should cost at most 15 times the time."""

    inputs = {
        f"{name}, {n_samples:,}": lambda make=make, n_samples=n_samples: make(n_samples)
        for name, make in {
            "blobs": lambda n: blobs(n, 2, 30),
            "copies": copies,
            "far outlier": lambda n: np.r_[blobs(n, 2, 30), [[1e12, 1e12]]],
        }.items()
        for n_samples in (200_000, 2_000_000)
    }
    libraries = (OURS,)


class HDBSCANMetrics(HDBSCANFit):
    """Each input is (metric, rows)."""

    inputs = {
        "haversine": lambda: ("haversine", blobs(10_000, 2, 30) / 20),
        "manhattan": lambda: ("manhattan", blobs(5000, 50, 30, spread=4)),
        "cosine": lambda: ("cosine", embeddings(5000, 256)),
    }
    libraries = (OURS, "scikit-learn")

    def job(self, data, library):
        model = estimator(library, metric=data[0])
        return lambda: model.fit_predict(data[1])


class HDBSCANPredict(HDBSCANFit):
    inputs = {
        "1 row": lambda: blobs(1, 2, 30) + 0.1,
        "20k rows": lambda: blobs(20_000, 2, 30) + 0.1,
        "1 row of 256": lambda: blobs(1, 256, 30) + 0.1,
    }
    libraries = (OURS, "hdbscan")

    def job(self, X, library):
        fitted = blobs(50_000 if X.shape[1] == 2 else 3000, X.shape[1], 30)
        if library == OURS:
            model = estimator(OURS).fit(fitted)
            model.predict(X)  # builds the index
            return lambda: model.predict(X)
        model = estimator(library, prediction_data=True).fit(fitted)
        return lambda: import_module(library).approximate_predict(model, X)[0]


class HDBSCANSweep(Sweep):
    """Only hdbscan can predict, and its fit includes the data for that."""

    usual = Corner(n_samples=2000, n_features=8, n_clusters=10)
    metrics = ("manhattan", "cosine")
    libraries = (OURS, "hdbscan", "hdbscan_rs")

    def model(self, corner, library):
        if library == OURS:
            return estimator(library, metric=corner.metric)
        if library == "hdbscan_rs":
            model = estimator(library, metric=corner.metric)
            return SimpleNamespace(fit=lambda X: model.fit_predict(np.asarray(X, float, "C")))
        if corner.metric == "cosine":
            raise NotImplementedError("its trees have no cosine")
        # Its worker processes would outlive a job that is stopped.
        model = estimator(library, metric=corner.metric, prediction_data=True, core_dist_n_jobs=1)
        model.predict = partial(import_module(library).approximate_predict, model)
        return model
