"""Choosing parameters, explaining clusters and saving models, in every corner."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from .common import OURS
from .corners import Corner, Sweep


class ChooseKSweep(Sweep):
    """The rival is the usual loop of fits and silhouettes, without a test for no clusters."""

    usual = Corner(n_samples=1000, n_features=8, n_clusters=5)
    calls = ("choose",)
    without = ("many clusters",)
    libraries = (OURS, "scikit-learn")

    def model(self, corner, library):
        if library == OURS:
            from fastcluster_vn import choose_k

            return SimpleNamespace(choose=lambda X: choose_k(X, k_values=range(1, 11)))
        from sklearn.cluster import KMeans
        from sklearn.metrics import silhouette_score

        def choose(X):
            return max(range(2, 11), key=lambda k: silhouette_score(X, KMeans(k).fit_predict(X)))

        return SimpleNamespace(choose=choose)


class ChooseEpsSweep(Sweep):
    """The rival only draws the curve of neighbour distances."""

    usual = Corner(n_samples=10_000, n_features=8, n_clusters=10)
    calls = ("choose",)
    metrics = ("manhattan", "cosine")
    libraries = (OURS, "scikit-learn")

    def model(self, corner, library):
        if library == OURS:
            from fastcluster_vn import choose_eps

            return SimpleNamespace(choose=lambda X: choose_eps(X, metric=corner.metric))
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(metric=corner.metric, n_jobs=corner.n_threads or -1)
        return SimpleNamespace(choose=lambda X: np.sort(search.fit(X).kneighbors(X)[0][:, -1]))


class ExplainSweep(Sweep):
    calls = ("explain",)

    def model(self, corner, library):
        from fastcluster_vn import KMeans, explain

        labels = KMeans(corner.n_clusters, random_state=0).fit_predict(corner.values())
        return SimpleNamespace(explain=lambda X: explain(X, labels))


class SavingSweep(Sweep):
    """A fitted KMeans."""

    calls = ("save", "load")
    without = ("integers", "Fortran order", "Polars", "uniform", "duplicated", "sorted")

    def model(self, corner, library):
        from fastcluster_vn import KMeans, load, save

        model = KMeans(corner.n_clusters, random_state=0).fit(corner.table())
        folder = tempfile.TemporaryDirectory()
        return SimpleNamespace(
            save=lambda X: save(model, Path(folder.name, "model")),
            load=lambda X: load(Path(folder.name, "model")),
        )
