"""k-means and its mini-batch form."""

import tracemalloc
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
from scipy import sparse
from sklearn.datasets import load_iris, load_sample_image
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import normalize

from .common import OURS, Comparison, blobs, embeddings, noise
from .corners import Corner, Sweep

MODULES = {OURS: "fastcluster_vn", "scikit-learn": "sklearn.cluster", "oneDAL": "sklearnex.cluster"}


def estimator(library, name="KMeans"):
    return getattr(import_module(MODULES[library]), name)


def colours():
    return load_sample_image("flower.jpg").reshape(-1, 3).astype(np.float32)


def documents(n_samples, n_words, n_topics):
    """Unit rows of 80 words: half from the document's topic, half from all, by Zipf's law."""
    rng = np.random.default_rng(0)
    words = (n_words ** rng.random((n_samples, 80))).astype(np.int32)
    words[:, :40] += rng.integers(n_topics, size=(n_samples, 1)) * (n_words // n_topics)
    rows = np.arange(n_samples + 1, dtype=np.int32) * 80
    X = sparse.csr_matrix(
        (np.ones(words.size), words.ravel() % n_words, rows), (n_samples, n_words)
    )
    X.sum_duplicates()
    return normalize(X.log1p())


def some_rows(X, count):
    rows = X[np.random.default_rng(1).choice(X.shape[0], 4 * count, replace=False)]
    rows = np.unique(rows.toarray() if sparse.issparse(rows) else rows, axis=0)
    return np.random.default_rng(2).permutation(rows)[:count]


class SquaredError(Comparison):
    """An input is (X, k), and a result the centres."""

    libraries = tuple(MODULES)

    def quality(self, data, centers):
        distances = pairwise_distances_argmin_min(data[0], centers)[1]
        return np.sum(distances.astype(float) ** 2)


class Lloyd(SquaredError):
    """20 iterations from the same start."""

    inputs = {
        "colours": lambda: (colours(), 256),
        "blobs-12": lambda: (blobs(300_000, 12, 60, spread=4), 40),
        "few-clusters": lambda: (blobs(1_000_000, 6, 5, spread=4), 4),
        "noise-32": lambda: (noise(100_000, 32, np.float32), 200),
        "embeddings-384": lambda: (embeddings(40_000, 384), 300),
        "noise-384, few-clusters": lambda: (noise(20_000, 384, np.float32), 5),
        "noise-384": lambda: (noise(20_000, 384, np.float32), 300),
        "text": lambda: (documents(50_000, 40_000, 30), 20),
    }

    def job(self, data, library):
        X, k = data
        model = estimator(library)(k, init=some_rows(X, k), n_init=1, max_iter=20, tol=0)
        return lambda: model.fit(X).cluster_centers_


class KMeansDefaults(SquaredError):
    inputs = {
        "iris": lambda: (load_iris().data, 3),
        "small": lambda: (blobs(3000, 20, 25, spread=4), 20),
        "heavy-tails": lambda: (np.random.default_rng(0).standard_t(2, (40_000, 30)), 8),
        "many-clusters": lambda: (blobs(100_000, 2, 200, spread=0.2), 200),
        "blobs-12": lambda: (blobs(300_000, 12, 60, spread=4), 40),
        "embeddings-384": lambda: (embeddings(40_000, 384), 100),
        "text": lambda: (documents(50_000, 40_000, 30), 20),
    }
    name = "KMeans"

    def job(self, data, library):
        model = estimator(library, self.name)(data[1], random_state=0)
        return lambda: model.fit(data[0]).cluster_centers_


class MiniBatch(KMeansDefaults):
    inputs = {name: KMeansDefaults.inputs[name] for name in ("blobs-12", "embeddings-384", "text")}
    libraries = (OURS, "scikit-learn")
    name = "MiniBatchKMeans"


class MiniBatchStream(SquaredError):
    inputs = {"chunks-of-1000": lambda: (blobs(200_000, 12, 60, spread=4), 40)}
    libraries = MiniBatch.libraries

    def job(self, data, library):
        kind = estimator(library, "MiniBatchKMeans")

        def stream():
            model = kind(data[1], random_state=0)
            for chunk in np.split(data[0], 200):
                model.partial_fit(chunk)
            return model.cluster_centers_

        return stream


class KMeansPredict(Comparison):
    inputs = {
        "one-row": lambda: (blobs(2000, 20, 30), 1, 50),
        "100-rows": lambda: (blobs(2000, 20, 30), 100, 50),
        "few-clusters": lambda: (blobs(500_000, 3, 5, spread=4), None, 4),
        "blobs-12": lambda: (blobs(500_000, 12, 60, spread=4), None, 50),
        "embeddings-384": lambda: (embeddings(40_000, 384), None, 50),
    }
    libraries = tuple(MODULES)

    def job(self, data, library):
        X, count, k = data
        start = some_rows(X, k)
        model = estimator(library)(k, init=start, n_init=1, max_iter=1).fit(np.tile(start, (4, 1)))
        return lambda: model.predict(X[:count])

    def quality(self, data, labels):
        return labels.mean()


class KMeansSweep(Sweep):
    calls = ("fit", "predict", "one-row predict", "transform")
    metrics = ("manhattan", "cosine")
    libraries = tuple(MODULES)

    def model(self, corner, library):
        if corner.metric == "euclidean":
            return estimator(library)(corner.n_clusters, random_state=0)
        if library != OURS:
            raise NotImplementedError
        return estimator(OURS)(corner.n_clusters, metric=corner.metric, random_state=0)


class MiniBatchKMeansSweep(Sweep):
    calls = ("fit", "partial_fit")
    libraries = MiniBatch.libraries

    def model(self, corner, library):
        return estimator(library, "MiniBatchKMeans")(corner.n_clusters, random_state=0)


class KPrototypesSweep(Sweep):
    """Our twenty starts against a single one of kmodes. The last column is a category."""

    usual = Corner(n_samples=1000, n_features=8, n_clusters=5, form="integers")
    without = ("float64", "float32", "Fortran order", "pandas", "Polars", "1 column")
    libraries = (OURS, "kmodes")

    def model(self, corner, library):
        last = [corner.n_features - 1]
        if library == OURS:
            return estimator(OURS, "KPrototypes")(
                corner.n_clusters, categorical=last, random_state=0
            )
        from kmodes.kprototypes import KPrototypes

        model = KPrototypes(corner.n_clusters, n_init=1, random_state=0)
        return SimpleNamespace(
            fit=partial(model.fit, categorical=last),
            predict=partial(model.predict, categorical=last),
        )


class Metrics:
    """20 iterations in each metric."""

    params = (["euclidean", "manhattan", "cosine", "minkowski"], [10, 64])
    param_names = ("metric", "n_features")

    def setup(self, metric, n_features):
        self.X = blobs(2_000_000 // n_features, n_features, 80, spread=8)
        start = some_rows(self.X, 50)
        self.model = estimator(OURS)(50, metric=metric, p=3, init=start, max_iter=20, tol=0)

    def time_iterations(self, metric, n_features):
        self.model.fit(self.X)


class Memory:
    params = ([2, 20, 400], ["C", "F"])
    param_names = ("n_features", "layout")

    def track_share_of_budget(self, n_features, layout):
        """A default fit's peak beyond X, over one float32 copy of X plus 64 bytes a row."""
        X = np.asarray(blobs(8_000_000 // (n_features + 16), n_features, 30), order=layout)
        model = estimator(OURS)(20, random_state=0)
        tracemalloc.start()
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / (4 * X.size + 64 * len(X))
