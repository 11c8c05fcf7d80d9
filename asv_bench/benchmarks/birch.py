"""Birch. scikit-learn's needs a threshold, and gets the one that ours arrives at."""

from functools import partial
from types import SimpleNamespace

import numpy as np

import fastcluster_vn as fc

from .common import OURS, Comparison, blobs
from .corners import Corner, Sweep


class BirchFit(Comparison):
    inputs = {
        "500 x 4": lambda: (blobs(500, 4, 5), 5),
        "100,000 x 2": lambda: (blobs(100_000, 2, 100, 0.3), 100),
        "100,000 x 10": lambda: (blobs(100_000, 10, 30, 3), 30),
        "20,000 x 100": lambda: (blobs(20_000, 100, 20, 4), 20),
    }
    libraries = (OURS, "scikit-learn", "betula")

    def job(self, data, library):
        X, k = data
        model = fc.Birch(n_clusters=k, random_state=0)
        if library == "scikit-learn":
            from sklearn.cluster import Birch

            model = Birch(n_clusters=k, threshold=model.fit(X).threshold_ or 0.5)
        elif library == "betula":
            from betula_cluster import Betula

            model = Betula(k, feature="spherical", method="kmeans", max_leaves=2000)
        return partial(model.fit_predict, X)

    def quality(self, data, labels):
        groups = (data[0][np.asarray(labels) == label] for label in np.unique(labels))
        return sum(len(rows) * rows.var(axis=0).sum() for rows in groups)


class BirchStream(Comparison):
    """The peak of memory must not grow with the stream."""

    inputs = {f"{n} chunks of 20,000 x 4": partial(range, n) for n in (10, 200)}

    def job(self, seeds, library):
        def stream():
            model = fc.Birch(n_clusters=None, compute_labels=False)
            for seed in seeds:
                model.partial_fit(blobs(20_000, 4, 10, seed=seed))
            return model

        return stream

    def quality(self, seeds, model):
        return len(model.subcluster_centers_)


class BirchSweep(Sweep):
    """scikit-learn's is always far behind betula's, and is left out."""

    usual = Corner(n_samples=10_000, n_features=8, n_clusters=10)
    calls = ("fit_predict", "predict", "one-row predict")
    libraries = (OURS, "betula")

    def model(self, corner, library):
        if library == OURS:
            return fc.Birch(n_clusters=corner.n_clusters, random_state=0)
        from betula_cluster import Betula

        model = Betula(corner.n_clusters, feature="spherical", method="kmeans", max_leaves=2000)
        floats = partial(np.asarray, dtype=np.float32 if corner.form == "float32" else np.float64)
        return SimpleNamespace(
            fit_predict=lambda X: model.fit_predict(floats(X)),
            predict=lambda X: model.predict(floats(X)),
        )
