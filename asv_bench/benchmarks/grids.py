"""STING and CLIQUE, beside what one would write in NumPy."""

import itertools
from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

import fastcluster_vn as fc

from .common import OURS, Comparison, blobs
from .corners import Corner, Sweep


def numpy_sting(X, n_levels, min_count):
    X = np.asarray(X)
    shape, lows = (2 ** (n_levels - 1),) * X.shape[1], X.min(axis=0)
    places = ((X - lows) * (shape[0] / (X.max(axis=0) - lows))).astype(np.intp)
    cells = np.ravel_multi_index(places.T, shape, mode="clip")
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    return ndimage.label(counts >= min_count)[0].ravel()[cells] - 1


class STINGFit(Comparison):
    inputs = {
        "1,000 x 2": lambda: (blobs(1000, 2, 5, 0.4), 6, 2),
        "10,000,000 x 2": lambda: (blobs(10_000_000, 2, 30, 0.4), 10, 20),
        "1,000,000 x 3, float32": lambda: (blobs(1_000_000, 3, 30, 0.4, np.float32), 8, 10),
    }
    libraries = (OURS, "numpy")

    def job(self, data, library):
        X, n_levels, min_count = data
        if library == OURS:
            return partial(fc.STING(n_levels=n_levels, min_count=min_count).fit_predict, X)
        return partial(numpy_sting, X, n_levels, min_count)

    def quality(self, data, labels):
        return np.mean(labels >= 0)


class STINGQuery(Comparison):
    """The time must not grow with the rows."""

    inputs = {
        f"{n:,} rows": lambda n=n: np.random.default_rng(0).uniform(0, 16, (n, 2))
        for n in (500_000, 8_000_000)
    }

    def job(self, X, library):
        price = np.random.default_rng(1).normal(np.where(X.sum(axis=1) < 8, 5e5, 2e5), 5e4)
        grid = fc.STING(n_levels=7).fit(X, values={"price": price})
        grid.cells()
        return partial(
            grid.query, min_density=len(X) / 512, where={"price": (4e5, None)}, share=0.7
        )

    def quality(self, X, regions):
        return regions[0].area


def planted(n_samples):
    """Five boxes, each in 5 of 50 columns, and 10% noise, as in CLIQUE's paper."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (n_samples, 50))
    truth = rng.choice(6, n_samples, p=[0.18] * 5 + [0.1])
    for label in range(5):
        own = np.ix_(truth == label, rng.choice(50, 5, replace=False))
        X[own] = 10 * rng.integers(10, size=5) + X[own] / 10
    return X


def numpy_apriori(X, density, n_intervals=10, max_features=np.inf):
    """The subspaces with a dense unit: a histogram for each that has a candidate."""
    lows = X.min(axis=0)
    places = ((X - lows) * (n_intervals / (X.max(axis=0) - lows))).astype(np.uint8)
    columns = np.minimum(places, n_intervals - 1).T.copy()
    found, candidates = [], [(j,) for j in range(len(columns))]
    while candidates and len(candidates[0]) <= max_features:
        dense = {}
        for features in candidates:
            shape = (n_intervals,) * len(features)
            units = columns[features[0]].astype(np.int32)
            for j in features[1:]:
                units = units * n_intervals + columns[j]
            counts = np.bincount(units, minlength=np.prod(shape)).reshape(shape)
            if counts.max() > density * len(X):
                dense[features] = counts > density * len(X)
        found += dense
        joined = [a + b[-1:] for a, b in itertools.combinations(dense, 2) if a[:-1] == b[:-1]]
        candidates = [features for features in joined if has_candidate(features, dense)]
    return found


def has_candidate(features, dense):
    possible = True
    for j in range(len(features)):
        if (projection := dense.get(features[:j] + features[j + 1 :])) is None:
            return False
        possible = possible & np.expand_dims(projection, j)
    return possible.any()


class CLIQUEFit(Comparison):
    """The time must be linear in the rows. At this density nearly every interval is dense."""

    inputs = {f"{n:,} x 50": partial(planted, n) for n in (10_000, 100_000, 1_000_000)}
    libraries = (OURS, "numpy")

    def job(self, X, library):
        if library != OURS:
            return partial(numpy_apriori, X, 0.05)
        model = fc.CLIQUE(density=0.05, keep_projections=True)
        return lambda: {cluster.features for cluster in model.fit(X).clusters_}

    def quality(self, X, subspaces):
        return len(subspaces)


class CLIQUEDefaults(Comparison):
    inputs = CLIQUEFit.inputs

    def job(self, X, library):
        return partial(fc.CLIQUE().fit, X)

    def quality(self, X, model):
        return sum(len(cluster.features) == 5 for cluster in model.clusters_)


class STINGSweep(Sweep):
    usual = Corner(n_samples=100_000, n_features=2, n_clusters=10)
    without = ("100 columns", "1,000 columns")
    libraries = STINGFit.libraries

    def model(self, corner, library):
        settings = {"n_levels": corner.n_samples.bit_length() // 2, "min_count": 3}
        if library == OURS:
            return fc.STING(**settings)
        return SimpleNamespace(fit=partial(numpy_sting, **settings))


class CLIQUESweep(Sweep):
    """Clusters fill all columns here, so the search stops at pairs of them."""

    without = ("1,000 columns",)
    libraries = CLIQUEFit.libraries

    def model(self, corner, library):
        settings = {"n_intervals": 10, "density": 0.08, "max_features": 2}
        if library == OURS:
            return fc.CLIQUE(**settings)
        return SimpleNamespace(fit=lambda X: numpy_apriori(np.asarray(X), **settings))
