"""Validity scores, and choosing k and eps. The quality is the score or the choice."""

from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
from scipy import sparse as sp
from sklearn.metrics import pairwise_distances_argmin

from .common import OURS, Comparison, blobs, embeddings, noise
from .corners import Corner, Sweep


def labelled(X, n_clusters=20, **options):
    return X, pairwise_distances_argmin(X, X[:n_clusters]), options


def words():
    return sp.random(6000, 20_000, 0.003, format="csr", random_state=np.random.default_rng(0))


def scoring(name, data, library):
    X, labels, options = data
    module = import_module("fastcluster_vn.metrics" if library == OURS else "sklearn.metrics")
    score = getattr(module, name)
    return lambda: score(X, labels, **options)


class Silhouette(Comparison):
    inputs = {
        "150x4": lambda: labelled(blobs(150, 4, 3), 3),
        "15000x16": lambda: labelled(blobs(15_000, 16, 20)),
        "8000x384": lambda: labelled(embeddings(8000, 384)),
        "8000x384 cosine": lambda: labelled(embeddings(8000, 384), metric="cosine"),
        "8000x16 manhattan": lambda: labelled(blobs(8000, 16, 20), metric="manhattan"),
        "6000 sparse": lambda: labelled(words()),
    }
    libraries = (OURS, "scikit-learn")

    def job(self, data, library):
        return scoring("silhouette_score", data, library)

    def quality(self, data, score):
        return score


class DaviesBouldin(Silhouette):
    inputs = {
        "150x4": lambda: labelled(blobs(150, 4, 3), 3),
        "1000000x10": lambda: labelled(blobs(1_000_000, 10, 20)),
    }

    def job(self, data, library):
        return scoring("davies_bouldin_score", data, library)


class CalinskiHarabasz(DaviesBouldin):
    def job(self, data, library):
        return scoring("calinski_harabasz_score", data, library)


class ScoresSweep(Sweep):
    usual = Corner(n_samples=1000, n_features=8, n_clusters=10)
    calls = ("silhouette", "davies_bouldin", "calinski_harabasz")
    libraries = Silhouette.libraries

    def model(self, corner, library):
        module = import_module("fastcluster_vn.metrics" if library == OURS else "sklearn.metrics")
        labels = labelled(corner.values(), corner.n_clusters)[1]
        return SimpleNamespace(
            **{c: partial(getattr(module, f"{c}_score"), labels=labels) for c in self.calls}
        )


class Dunn(Silhouette):
    inputs = {"20000x8": lambda: labelled(blobs(20_000, 8, 20))}
    libraries = (OURS,)

    def job(self, data, library):
        return scoring("dunn_score", data, library)


class DBCV(Silhouette):
    inputs = {"5000x4": lambda: labelled(blobs(5000, 4, 6), 6)}
    libraries = (OURS, "hdbscan")

    def job(self, data, library):
        if library == OURS:
            return scoring("dbcv_score", data, library)
        from hdbscan.validity import validity_index

        return lambda: validity_index(*data[:2])


class ChooseK(Comparison):
    inputs = {
        "300x2": lambda: blobs(300, 2, 3, spread=0.5),
        "100000x10": lambda: blobs(100_000, 10, 12),
        "5000x200": lambda: blobs(5000, 200, 12),
        "5000x5 no clusters": lambda: noise(5000, 5),
    }

    def job(self, X, library):
        from fastcluster_vn import choose_k

        return lambda: choose_k(X)

    def quality(self, X, choice):
        return float(choice.n_clusters)


class ChooseEps(Comparison):
    inputs = {
        "1000000x2": lambda: blobs(1_000_000, 2, 20),
        "20000x64": lambda: blobs(20_000, 64, 20),
    }

    def job(self, X, library):
        from fastcluster_vn import choose_eps

        return lambda: choose_eps(X)

    def quality(self, X, choice):
        return choice.eps


class Hopkins(Comparison):
    inputs = {
        "1000000x10": lambda: blobs(1_000_000, 10, 8),
        "5000x384": lambda: embeddings(5000, 384),
    }

    def job(self, X, library):
        from fastcluster_vn.metrics import hopkins

        return lambda: hopkins(X)

    def quality(self, X, result):
        return result.statistic
