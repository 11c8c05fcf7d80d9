"""PAM, CLARA and CLARANS. Quality is the sum of distances to the nearest medoid."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

from fastcluster_vn import CLARA, CLARANS, PAM

from .common import OURS, Comparison, blobs
from .corners import Corner, Sweep


def rows(n_samples, n_features, k):
    return lambda: (blobs(n_samples, n_features, 30, spread=4.0), k)


def matrix(n_samples, k, dtype=np.float32):
    def make():
        X = blobs(n_samples, 16, 30, spread=4.0)
        return cdist(X, X).astype(dtype), k

    return make


def cost_of_rows(data, medoids):
    return pairwise_distances_argmin_min(data[0], data[0][medoids])[1].sum()


class PAMFromMatrix(Comparison):
    inputs = {
        "500, k=10": matrix(500, 10, np.float64),
        "8000, k=10": matrix(8000, 10),
        "8000, k=200": matrix(8000, 200),
    }
    libraries = (OURS, "kmedoids")

    def job(self, data, library):
        D, k = data
        if library == OURS:
            return lambda: PAM(k, metric="precomputed", random_state=0).fit(D).medoid_indices_
        from kmedoids import fasterpam

        return lambda: fasterpam(D.T, k, random_state=0, n_cpu=1).medoids  # its fastest way

    def quality(self, data, result):
        return data[0][:, result].min(axis=1).sum(dtype=np.float64)


class ClassicPAM(PAMFromMatrix):
    inputs = {"500, k=10": matrix(500, 10, np.float64), "3000, k=50": matrix(3000, 50, np.float64)}

    def job(self, data, library):
        D, k = data
        if library == OURS:
            return lambda: PAM(k, metric="precomputed", algorithm="classic").fit(D).medoid_indices_
        from kmedoids import fastpam1

        return lambda: fastpam1(D.T, k, init="build").medoids


class PAMFromRows(Comparison):
    inputs = {"150x4, k=3": rows(150, 4, 3), "6000x20, k=50": rows(6000, 20, 50)}
    libraries = (OURS, "kmedoids")

    def job(self, data, library):
        X, k = data
        if library == OURS:
            return lambda: PAM(k, random_state=0).fit(X).medoid_indices_
        from kmedoids import fasterpam

        single = X.astype(np.float32)
        return lambda: fasterpam(pairwise_distances(single).T, k, random_state=0).medoids

    def quality(self, data, result):
        return cost_of_rows(data, result)


class Clara(Comparison):
    inputs = {"3000x2, k=3": rows(3000, 2, 3), "300000x10, k=20": rows(300_000, 10, 20)}

    def job(self, data, library):
        return lambda: CLARA(data[1], random_state=0).fit(data[0]).medoid_indices_

    def quality(self, data, result):
        return cost_of_rows(data, result)


class Clarans(Comparison):
    inputs = {"500x4, k=5": rows(500, 4, 5), "10000x16, k=20": rows(10_000, 16, 20)}
    libraries = (OURS, "scikit-clarans")

    def job(self, data, library):
        X, k = data
        estimator = CLARANS
        if library != OURS:
            from clarans import FastCLARANS as estimator
        return lambda: estimator(n_clusters=k, random_state=0).fit(X).medoid_indices_

    def quality(self, data, result):
        return cost_of_rows(data, result)


class PAMSweep(Sweep):
    usual = Corner(n_samples=600, n_features=8, n_clusters=10)
    calls = ("fit", "predict", "one-row predict", "transform")
    metrics = ("manhattan", "cosine")
    libraries = (OURS, "kmedoids")

    def model(self, corner, library):
        if library == OURS:
            return PAM(corner.n_clusters, metric=corner.metric, random_state=0)
        from kmedoids import KMedoids

        model = KMedoids(corner.n_clusters, metric=corner.metric, random_state=0)
        return SimpleNamespace(  # it takes no frames, and its transform fails
            fit=lambda X: model.fit(np.asarray(X)), predict=lambda X: model.predict(np.asarray(X))
        )


class ClaraSweep(Sweep):
    metrics = PAMSweep.metrics

    def model(self, corner, library):
        return CLARA(corner.n_clusters, metric=corner.metric, random_state=0)


class ClaransSweep(Sweep):
    usual = Corner(n_samples=1000, n_features=8, n_clusters=10)
    metrics = PAMSweep.metrics
    libraries = Clarans.libraries

    def model(self, corner, library):
        estimator = CLARANS
        if library != OURS:
            from clarans import FastCLARANS as estimator
        return estimator(n_clusters=corner.n_clusters, metric=corner.metric, random_state=0)


class MedoidMemory:
    """What a fit allocates beyond its input."""

    timeout = 600

    @staticmethod
    def peak(model, X):
        tracemalloc.start()
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    def track_pam_megabytes_on_100_000_rows(self):
        return self.peak(PAM(20, random_state=0), blobs(100_000, 4, 20)) / 1e6

    def track_clara_bytes_a_row_on_10_million(self):
        return self.peak(CLARA(20, random_state=0), blobs(10_000_000, 8, 20)) / 1e7
