"""`pairwise_distances` in each metric. Quality is the mean distance."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy import sparse as sp
from scipy.spatial.distance import cdist
from sklearn import metrics as sklearn_metrics

from fastcluster_vn.metrics import pairwise_distances

from .common import OURS, Comparison, noise
from .corners import Corner, Sweep

PLAIN = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")


def two_sets(metric, n_samples, n_features, convert=np.asarray, **options):
    X, Y = (convert(noise(n_samples, n_features, seed=seed)) for seed in (0, 1))
    return X, Y, metric, options


def documents(metric):
    rng = np.random.default_rng(0)
    words = (rng.pareto(0.25, 4000 * 80) * 50 % 30_000).astype(np.int32)
    X = sp.csr_matrix((rng.random(len(words)), words, np.arange(4001) * 80), (4000, 30_000))
    X.sum_duplicates()
    return X[:2000], X[2000:], metric, {}


class PairwiseDistances(Comparison):
    inputs = {
        **{
            f"{metric} {n}x{d}": partial(two_sets, metric, n, d)
            for metric in PLAIN
            for n, d in ((100, 8), (3000, 3), (2000, 32), (1000, 500))
        },
        "minkowski p=3": partial(two_sets, "minkowski", 1000, 32, p=3),
        "minkowski p=2.7": partial(two_sets, "minkowski", 1000, 32, p=2.7),
        "hamming": partial(two_sets, "hamming", 2000, 32, np.round),
        "jaccard": partial(two_sets, "jaccard", 2000, 100, np.signbit),
        "haversine": partial(two_sets, "haversine", 2000, 2, np.tanh),
        **{f"{m} sparse": partial(documents, m) for m in ("euclidean", "cosine", "cityblock")},
    }
    libraries = (OURS, "SciPy", "scikit-learn")

    def job(self, data, library):
        X, Y, metric, options = data
        if library == "SciPy" and (metric == "haversine" or sp.issparse(X)):
            raise NotImplementedError
        functions = {OURS: pairwise_distances, "SciPy": cdist}
        function = functions.get(library, sklearn_metrics.pairwise_distances)
        return lambda: function(X, Y, metric=metric, **options)

    def quality(self, data, result):
        return result.mean()


class PairwiseSweep(Sweep):
    usual = Corner(n_samples=400, n_features=8, n_clusters=10)
    calls = ("square", "to_ten", "one-row to_all")
    metrics = ("cityblock", "cosine", "chebyshev")
    without = ("many clusters", "sorted")
    libraries = PairwiseDistances.libraries

    def model(self, corner, library):
        functions = {OURS: pairwise_distances, "SciPy": cdist}
        function = partial(
            functions.get(library, sklearn_metrics.pairwise_distances), metric=corner.metric
        )
        Y = corner.table()
        ten = Y[:10]
        return SimpleNamespace(
            square=lambda X: function(X, X),
            to_ten=lambda X: function(X, ten),
            to_all=lambda X: function(X, Y),
        )
