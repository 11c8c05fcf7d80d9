"""Merge trees, bottom-up and top-down, and CURE."""

from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
from scipy.spatial.distance import pdist

from .common import OURS, Comparison, blobs, embeddings, noise
from .corners import Corner, Sweep


def linkage_of(library, method, metric, condensed=False):
    """The library's fastest function for the method."""
    name = {OURS: "fastcluster_vn", "scipy": "scipy.cluster.hierarchy"}.get(library, library)
    module, by_centers = import_module(name), method in ("ward", "centroid", "median")
    if by_centers and metric != "euclidean":
        return None
    if library == "fastcluster" and by_centers and not condensed:
        return partial(module.linkage_vector, method=method)
    return partial(module.linkage, method=method, metric=metric)


def cure_labels(X, n_clusters):
    """pyclustering's."""
    from pyclustering.cluster.cure import cure

    rows, labels = np.asarray(X, float).tolist(), np.empty(len(X), int)
    for k, members in enumerate(cure(rows, n_clusters, 10, 0.3).process().get_clusters()):
        labels[members] = k
    return labels


def condensed(n_samples, method):
    return pdist(blobs(n_samples, 10, 30)), method, "euclidean"


class _Linkage(Comparison):
    """An input is (X, method, metric); the quality is the sum of the heights."""

    def job(self, data, library):
        X, method, metric = data
        return partial(linkage_of(library, method, metric, X.ndim == 1), X)

    def quality(self, data, result):
        return result[:, 2].sum()


class Linkage(_Linkage):
    libraries = (OURS, "fastcluster", "scipy")
    inputs = {
        "ward 100x4": lambda: (blobs(100, 4, 3), "ward", "euclidean"),
        "ward 12000x2": lambda: (blobs(12_000, 2, 30), "ward", "euclidean"),
        "ward 6000x18 noise": lambda: (noise(6000, 18), "ward", "euclidean"),
        "ward 3000x384": lambda: (embeddings(3000, 384), "ward", "euclidean"),
        "centroid 8000x8": lambda: (blobs(8000, 8, 30), "centroid", "euclidean"),
        "single 12000x3": lambda: (blobs(12_000, 3, 30), "single", "euclidean"),
        "average 10000x10": lambda: (blobs(10_000, 10, 30, spread=3), "average", "euclidean"),
        "average 3000x384 cosine": lambda: (embeddings(3000, 384), "average", "cosine"),
        "complete 6000x10 manhattan": lambda: (blobs(6000, 10, 30), "complete", "cityblock"),
        **{
            f"{method} 6000 condensed": partial(condensed, 6000, method)
            for method in ("average", "single", "ward", "centroid")
        },
    }


class LargeLinkage(_Linkage):
    """Sizes that take the other libraries minutes, or more memory than there is."""

    inputs = {
        "ward 1000000x2": lambda: (blobs(1_000_000, 2, 100), "ward", "euclidean"),
        "median 300000x2": lambda: (blobs(300_000, 2, 100), "median", "euclidean"),
        "average 60000x2": lambda: (blobs(60_000, 2, 100), "average", "euclidean"),
    }


class Diana(Comparison):
    inputs = {
        "100x4": lambda: blobs(100, 4, 3),
        "2000x18": lambda: blobs(2000, 18, 10, spread=4),
        "15000x2": lambda: blobs(15_000, 2, 30),
        "3000x384": lambda: embeddings(3000, 384),
    }

    def job(self, data, library):
        from fastcluster_vn import DIANA

        return lambda: DIANA().fit(data)

    def quality(self, data, result):
        return result.divisive_coefficient_


class _Cure(Comparison):
    """The quality is the share of the variance that lies within the clusters."""

    def quality(self, data, result):
        within = sum(data[result == k].var(axis=0).sum() * (result == k).sum() for k in set(result))
        return within / (data.var(axis=0).sum() * len(data))


class CureOfAllRows(_Cure):
    libraries = (OURS, "pyclustering")
    inputs = {"200x2": lambda: blobs(200, 2, 20), "4000x2": lambda: blobs(4000, 2, 20)}

    def job(self, data, library):
        if library == OURS:
            from fastcluster_vn import CURE

            model = CURE(20, shrink=0.3, sample_size=len(data), remove_outliers=False)
            return lambda: model.fit_predict(data)

        import_module("pyclustering.cluster.cure")
        return partial(cure_labels, data, 20)


class CureOfASample(_Cure):
    inputs = {
        "3000000x2": lambda: blobs(3_000_000, 2, 20, spread=0.3),
        "200000x64": lambda: blobs(200_000, 64, 20),
    }

    def job(self, data, library):
        from fastcluster_vn import CURE

        return lambda: CURE(20, random_state=0).fit_predict(data)


class LinkageSweep(Sweep):
    usual = Corner(n_samples=400, n_features=8, n_clusters=10)
    calls = ("ward", "average", "single", "centroid")
    metrics = ("cityblock", "cosine")
    libraries = Linkage.libraries

    def model(self, corner, library):
        return SimpleNamespace(**{m: linkage_of(library, m, corner.metric) for m in self.calls})


class AgglomerativeSweep(Sweep):
    usual = Corner(n_samples=600, n_features=8, n_clusters=10)
    libraries = (OURS, "scikit-learn")

    def model(self, corner, library):
        module = import_module("fastcluster_vn" if library == OURS else "sklearn.cluster")
        return module.AgglomerativeClustering(corner.n_clusters)


class DianaSweep(Sweep):
    usual = AgglomerativeSweep.usual
    metrics = ("manhattan", "cosine")

    def model(self, corner, library):
        from fastcluster_vn import DIANA

        return DIANA(corner.n_clusters, metric=corner.metric)


class CureSweep(Sweep):
    usual = Corner(n_samples=300, n_features=4, n_clusters=10)
    libraries = CureOfAllRows.libraries

    def model(self, corner, library):
        if library != OURS:
            return SimpleNamespace(fit=partial(cure_labels, n_clusters=corner.n_clusters))
        from fastcluster_vn import CURE

        return CURE(corner.n_clusters, shrink=0.3, remove_outliers=False, random_state=0)
