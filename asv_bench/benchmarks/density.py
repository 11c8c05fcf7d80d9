"""DBSCAN and OPTICS. DBSCAN's quality is the share of noise; OPTICS's, the total reachability."""

from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
from scipy import sparse as sp
from scipy.spatial.distance import cdist

from .common import OURS, Comparison, blobs, embeddings, noise
from .corners import Corner, Sweep

MODULES = {OURS: "fastcluster_vn", "scikit-learn": "sklearn.cluster", "oneDAL": "sklearnex.cluster"}
WANG = "dbscan (Wang et al.)"


def estimator(name, library, **options):
    return getattr(import_module(MODULES[library]), name)(min_samples=10, n_jobs=-1, **options)


def square(n_samples):
    return np.random.default_rng(0).random((n_samples, 2))


def mostly_copies(n_samples):
    X = square(n_samples)
    X[np.arange(n_samples) % 10 > 0] = 0.5
    return X


def with_far_outlier(n_samples):
    X = square(n_samples)
    X[0] = 1e12
    return X


def documents():
    return sp.csr_array(sp.random(5000, 20_000, 0.002, random_state=np.random.default_rng(0)))


class DBSCANFit(Comparison):
    """Each input is (rows, eps)."""

    inputs = {
        "200 x 2": lambda: (blobs(200, 2, 3), 0.7),
        "200k x 2": lambda: (blobs(200_000, 2, 30), 0.04),
        "300k x 3": lambda: (blobs(300_000, 3, 30), 0.2),
        "30k x 10": lambda: (blobs(30_000, 10, 30), 2.4),
        "10k x 64, no structure": lambda: (noise(10_000, 64), 8.5),
        "10k x 512": lambda: (embeddings(10_000, 512), 14.5),
    }
    libraries = (OURS, "scikit-learn", "oneDAL", WANG)

    def job(self, data, library):
        X, eps = data
        if library == WANG:
            if X.shape[1] > 20:
                raise NotImplementedError("at most 20 columns")
            function = import_module("dbscan").DBSCAN
            return lambda: function(X, eps=eps, min_samples=10)[0]
        if library == "oneDAL" and len(X) > 50_000:
            raise NotImplementedError("quadratic in the rows")
        model = estimator("DBSCAN", library, eps=eps)
        return lambda: model.fit_predict(X)

    def quality(self, data, labels):
        return np.mean(labels < 0)


class DBSCANGrowth(DBSCANFit):
    """Ten times the rows should cost at most 15 times the time, and 20 million rows at most 2 GB
    beyond the input, for any eps."""

    inputs = {
        f"{name}, {n:,}": lambda make=make, n=n, per_cell=per_cell: (make(n), (per_cell / n) ** 0.5)
        for name, (make, per_cell) in {
            "uniform": (square, 3),
            "all within eps": (square, 1e8),
            "copies": (mostly_copies, 30),
            "far outlier": (with_far_outlier, 3),
        }.items()
        for n in (2_000_000, 20_000_000)
    }
    libraries = (OURS,)


class DBSCANMetrics(DBSCANFit):
    """Each input is (rows, eps, metric). The first two should take about as long as each other."""

    inputs = {
        "euclidean": lambda: (blobs(50_000, 2, 30) / 100, 1e-3, "euclidean"),
        "haversine": lambda: (blobs(50_000, 2, 30) / 100, 1e-3, "haversine"),
        "manhattan": lambda: (blobs(5000, 30, 20), 24.0, "manhattan"),
        "cosine": lambda: (embeddings(10_000, 256), 0.25, "cosine"),
        "cosine, sparse": lambda: (documents(), 0.93, "cosine"),
        "precomputed": lambda: (cdist(*[blobs(4000, 2, 30)] * 2), 0.3, "precomputed"),
    }
    libraries = (OURS, "scikit-learn")

    def job(self, data, library):
        model = estimator("DBSCAN", library, eps=data[1], metric=data[2])
        return lambda: model.fit_predict(data[0])


class Predict(DBSCANFit):
    """Each input is (estimator, its options, new rows)."""

    inputs = {
        f"{name}, {n:,}": lambda name=name, options=options, n=n: (name, options, blobs(n, 2, 30))
        for name, options in {"DBSCAN": {"eps": 0.12}, "OPTICS": {}}.items()
        for n in (1, 200_000)
    }
    libraries = (OURS,)

    def job(self, data, library):
        name, options, X = data
        model = estimator(name, library, **options).fit(blobs(100_000, 2, 30))
        model.predict(X)  # builds the index
        return lambda: model.predict(X)


class OPTICSFit(Comparison):
    inputs = {
        "1k x 2": lambda: blobs(1000, 2, 5),
        "1k x 100": lambda: embeddings(1000, 100),
        "200k x 2": lambda: blobs(200_000, 2, 30),
        "20k x 10": lambda: blobs(20_000, 10, 30),
        "10k x 512": lambda: embeddings(10_000, 512),
    }
    libraries = (OURS, "scikit-learn")

    def job(self, X, library):
        if library != OURS and len(X) > 2000:
            raise NotImplementedError("takes minutes")
        model = estimator("OPTICS", library)
        if library != OURS:
            model.set_params(n_jobs=1)  # its threads, started for each row, slow it tenfold
        return lambda: model.fit(X).reachability_

    def quality(self, X, reachability):
        return reachability[np.isfinite(reachability)].sum()


class DBSCANSweep(Sweep):
    """The radius makes about three rows in four core."""

    usual = Corner(n_samples=4000, n_features=4, n_clusters=10)
    metrics = ("manhattan", "cosine")
    libraries = DBSCANFit.libraries

    def model(self, corner, library):
        X, metric = corner.values(), corner.metric.replace("manhattan", "cityblock")
        tenth = np.partition(cdist(X[:: len(X) // 20], X, metric), 9)[:, 9]
        eps = max(np.quantile(tenth, 0.75), 1e-6)
        if library != WANG:
            return estimator("DBSCAN", library, eps=eps, metric=corner.metric)
        if not 2 <= corner.n_features <= 20 or metric != "euclidean":
            raise NotImplementedError("Euclidean, in 2 to 20 columns")
        function = partial(import_module("dbscan").DBSCAN, eps=eps, min_samples=10)
        return SimpleNamespace(fit=lambda X: function(np.ascontiguousarray(X, np.float64)))


class OPTICSSweep(Sweep):
    usual = Corner(n_samples=400, n_features=4, n_clusters=10)
    metrics = ("manhattan", "cosine")
    libraries = OPTICSFit.libraries

    def model(self, corner, library):
        model = estimator("OPTICS", library, metric=corner.metric)
        return model if library == OURS else model.set_params(n_jobs=1)
