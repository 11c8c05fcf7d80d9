"""Gaussian mixtures, self-organising maps, competitive learning and model files."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from .common import OURS, Comparison, blobs, embeddings, noise
from .corners import Corner, Sweep

ESTIMATOR_LIBRARIES = (OURS, "scikit-learn")
KINDS = ("full", "tied", "diag", "spherical")
# name -> (rows, features, components, the groups' spread)
MIXTURES = {
    "300x4": (300, 4, 3, 2.0),
    "50000x2": (50_000, 2, 30, 1.0),
    "20000x16": (20_000, 16, 20, 6.0),
    "5000x100": (5000, 100, 10, 8.0),
}


def mixture_class(library):
    if library == OURS:
        from fastcluster_vn import GaussianMixture
    else:
        from sklearn.mixture import GaussianMixture
    return GaussianMixture


def mixture(data, library, max_iter):
    """An estimator that starts alike in each library and runs exactly `max_iter` iterations."""
    X, k, kind = data
    precisions = np.tile(1 / X.var(axis=0), (k, 1))
    matrices = precisions[:, :, None] * np.eye(X.shape[1])
    by_kind = dict(zip(KINDS, (matrices, matrices[0], precisions, precisions[:, 0]), strict=True))
    return mixture_class(library)(
        k,
        covariance_type=kind,
        tol=0,
        max_iter=max_iter,
        init_params="random_from_data",
        weights_init=np.full(k, 1 / k),
        means_init=X[:k],
        precisions_init=by_kind[kind],
    )


class MixtureFit(Comparison):
    """Ten iterations from one start; quality is the mean log likelihood."""

    inputs = {
        f"{name} {kind}": lambda n=n, d=d, k=k, s=s, kind=kind: (blobs(n, d, k, s), k, kind)
        for name, (n, d, k, s) in MIXTURES.items()
        for kind in KINDS
    }
    libraries = (*ESTIMATOR_LIBRARIES, "oneDAL")

    def job(self, data, library):
        X, k, kind = data
        if library != "oneDAL":
            return partial(mixture(data, library, 10).fit, X)
        if kind != "full":
            raise NotImplementedError("oneDAL is compared on full covariances")
        from daal4py import em_gmm

        start = np.full((1, k), 1 / k), X[:k], [np.diag(X.var(axis=0))] * k
        em = partial(em_gmm, k, maxIterations=10, accuracyThreshold=0.0, regularizationFactor=1e-6)
        return lambda: em().compute(X, *start)

    def quality(self, data, result):
        X = data[0]
        if hasattr(result, "score"):
            return result.score(X)
        parts = zip(result.weights[0], result.means, result.covariances, strict=True)
        logs = [np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts]
        return logsumexp(logs, axis=0).mean()


class MixtureProbabilities(Comparison):
    """`predict_proba`; quality is the mean of each row's highest probability."""

    inputs = MixtureFit.inputs
    libraries = ESTIMATOR_LIBRARIES

    def job(self, data, library):
        model = mixture(data, library, 2).fit(data[0])
        return lambda: model.predict_proba(data[0])

    def quality(self, data, result):
        return result.max(axis=1).mean()


class MixtureMemory(MixtureFit):
    """A table of rows by components would take 160 MB here."""

    inputs = {"100000x2 k=200": lambda: (blobs(100_000, 2, 200), 200, "diag")}

    def job(self, data, library):
        model = mixture(data, library, 2)
        return lambda: model.fit(data[0])


def batch_map(side, library):
    if library == OURS:
        from fastcluster_vn import SOM

        return SOM(side, side, n_epochs=10, sigma=side / 2, final_sigma=1, random_state=0)
    from fastersom import SOM

    return SOM(side, side, 10, side / 2, 1.0, random_state=0, device="cpu")


class BatchMap(Comparison):
    """Ten epochs; quality is the mean squared distance to the winner's neighbourhood."""

    inputs = {
        "1000x4": lambda: (blobs(1000, 4, 5, 2.0), 8),
        "100000x10": lambda: (blobs(100_000, 10, 30, 3.0, np.float32), 20),
        "10000x256": lambda: (embeddings(10_000, 256), 15),
        "20000x100 noise": lambda: (noise(20_000, 100, np.float32), 14),
    }
    libraries = (OURS, "fastersom")

    def job(self, data, library):
        X, side = data
        som = batch_map(side, library)
        return lambda: som.fit(X).weights_

    def quality(self, data, result):
        X, side = data
        grid = np.indices((side, side)).reshape(2, -1).T
        near = np.exp(-cdist(grid, grid, "sqeuclidean") / 2)
        squares = cdist(X[:5000], np.reshape(result, (side * side, -1)), "sqeuclidean")
        return np.average(squares, axis=1, weights=near[squares.argmin(axis=1)]).mean()


class OnlineMap(BatchMap):
    """One epoch, a row at a time."""

    inputs = {
        "5000x3": lambda: (noise(5000, 3), 10),
        "20000x16": lambda: (blobs(20_000, 16, 30, 6.0), 20),
        "3000x256": lambda: (embeddings(3000, 256), 15),
    }
    libraries = (OURS, "MiniSom")

    def job(self, data, library):
        X, side = data
        if library == OURS:
            from fastcluster_vn import SOM

            settings = {"sigma": 3, "final_sigma": 1, "final_learning_rate": 0.17}
            som = SOM(side, side, n_epochs=1, algorithm="online", random_state=0, **settings)
            return lambda: som.fit(X).weights_
        from minisom import MiniSom

        def train():
            som = MiniSom(side, side, X.shape[1], sigma=3.0, random_seed=0)
            som.train(X, len(X), random_order=True)
            return som.get_weights()

        return train


class Competitive(Comparison):
    """A fit with defaults; quality is the squared error."""

    inputs = {
        f"{n}x{d} k={k} {algorithm}": lambda n=n, d=d, k=k, a=algorithm: (blobs(n, d, k), k, a)
        for n, d, k in ((300, 4, 3), (100_000, 10, 100))
        for algorithm in ("winner-take-all", "neural-gas")
    }

    def job(self, data, library):
        from fastcluster_vn import CompetitiveLearning

        X, k, algorithm = data
        return lambda: CompetitiveLearning(k, algorithm=algorithm, random_state=0).fit(X)

    def quality(self, data, result):
        return result.inertia_


class MixtureSweep(Sweep):
    """The default start and five iterations."""

    usual = Corner(n_samples=4000, n_features=8, n_clusters=5)
    calls = ("fit", "predict", "one-row predict", "predict_proba", "score_samples")
    libraries = ESTIMATOR_LIBRARIES

    def model(self, corner, library):
        kind = "diag" if corner.n_features > 100 else "full"
        settings = {"covariance_type": kind, "max_iter": 5, "tol": 0, "random_state": 0}
        return mixture_class(library)(corner.n_clusters, **settings)


class MapSweep(Sweep):
    """Ten batch epochs, with about ten nodes for each cluster."""

    usual = Corner(n_samples=10_000, n_features=8, n_clusters=10)
    metrics = ("manhattan", "cosine")
    libraries = BatchMap.libraries

    def model(self, corner, library):
        if library != OURS and corner.metric != "euclidean":
            raise NotImplementedError(f"{library} has no {corner.metric} metric")
        som = batch_map(round((10 * corner.n_clusters) ** 0.5), library)
        return som.set_params(metric=corner.metric) if library == OURS else som


class CompetitiveSweep(Sweep):
    """Beside scikit-learn's nearest method, `MiniBatchKMeans`."""

    usual = MapSweep.usual
    calls = ("partial_fit", "fit", "predict", "one-row predict")
    libraries = ESTIMATOR_LIBRARIES

    def model(self, corner, library):
        if library == OURS:
            from fastcluster_vn import CompetitiveLearning as Network
        else:
            from sklearn.cluster import MiniBatchKMeans as Network
        return Network(corner.n_clusters, random_state=0)


class ModelFile(Comparison):
    """Saving and loading a model that keeps its rows; quality is the file's size in MB."""

    inputs = {"1000x3": lambda: blobs(1000, 3, 5), "500000x3": lambda: blobs(500_000, 3, 30)}
    libraries = (OURS, "pickle")

    def job(self, data, library):
        from fastcluster_vn import DBSCAN, load, save

        model = DBSCAN(0.5).fit(data)

        def round_trip():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "model"
                if library == OURS:
                    save(model, path)
                    load(path)
                else:
                    path.write_bytes(pickle.dumps(model))
                    pickle.loads(path.read_bytes())
                return path.stat().st_size

        return round_trip

    def quality(self, data, result):
        return result / 1e6
