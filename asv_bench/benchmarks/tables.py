"""Tables of numbers and categories: preparing, clustering and explaining them."""

import os
from pathlib import Path

import numpy as np

from .common import OURS, Comparison, blobs
from .corners import Sweep


def mixed(n_samples, n_numbers, n_categories, seed=0):
    """A standardised frame with 8 overlapping groups; a category is its group's 60% of the time."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    groups = rng.integers(8, size=n_samples)
    table = {}
    for j in range(n_numbers):
        table[f"number{j}"] = rng.normal(0, 1.5, 8)[groups] + rng.standard_normal(n_samples)
    for j in range(n_categories):
        usual, any_other = rng.integers(6, size=8)[groups], rng.integers(6, size=n_samples)
        codes = np.where(rng.random(n_samples) < 0.6, usual, any_other)
        table[f"category{j}"] = np.array(list("abcdef"))[codes]
    return standardised(pd.DataFrame(table))


def adult():
    """The UCI Adult table, from the folder that FASTCLUSTER_VN_DATA names."""
    import pandas as pd

    if "FASTCLUSTER_VN_DATA" not in os.environ:
        raise NotImplementedError("FASTCLUSTER_VN_DATA is not set")
    path = Path(os.environ["FASTCLUSTER_VN_DATA"], "mixed", "adult.data")
    return standardised(pd.read_csv(path, header=None, skipinitialspace=True).add_prefix("c"))


def standardised(table):
    numbers = table.select_dtypes("number")
    return table.assign(**(numbers - numbers.mean()) / numbers.std(ddof=0))


class KPrototypesFit(Comparison):
    """Our default of twenty starts against a single one of kmodes; the quality is the cost."""

    inputs = {
        "500x8": lambda: mixed(500, 4, 4),
        "4000x12": lambda: mixed(4000, 6, 6),
        "adult": adult,
    }
    libraries = (OURS, "kmodes")

    def job(self, table, library):
        if library == OURS:
            from fastcluster_vn import KPrototypes

            return lambda: KPrototypes(5, gamma=0.5, random_state=0).fit(table).inertia_
        from kmodes.kprototypes import KPrototypes

        rows = table.to_numpy(object)
        text = [at for at, dtype in enumerate(table.dtypes) if dtype.kind != "f"]
        model = KPrototypes(5, gamma=0.5, n_init=1, random_state=0)
        return lambda: model.fit(rows, categorical=text).cost_

    def quality(self, table, cost):
        return cost


class KPrototypesLarge(KPrototypesFit):
    inputs = {"1000000x10": lambda: mixed(1_000_000, 5, 5)}
    libraries = (OURS,)


class PrepareTable(Comparison):
    """The quality is the number of features."""

    inputs = {
        "200x8": lambda: mixed(200, 4, 4),
        "1000000x10 numbers": lambda: mixed(1_000_000, 10, 0),
        "300000x10 mixed": lambda: mixed(300_000, 5, 5),
    }
    libraries = (OURS, "scikit-learn")

    def job(self, table, library):
        if library == OURS:
            from fastcluster_vn import Prepare

            return lambda: Prepare().fit_transform(table)
        from sklearn.compose import make_column_transformer
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        numbers = list(table.select_dtypes("number"))
        steps = make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
            remainder=OneHotEncoder(sparse_output=False),
        )
        return lambda: steps.fit_transform(table)

    def quality(self, table, features):
        return features.shape[1]


class PrepareSweep(Sweep):
    calls = ("fit_transform", "transform", "one-row transform")
    without = ("2 clusters", "many clusters")
    libraries = (OURS, "scikit-learn")

    def model(self, corner, library):
        if library == OURS:
            from fastcluster_vn import Prepare

            return Prepare()
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        return make_pipeline(SimpleImputer(), StandardScaler())


class Explain(Comparison):
    """The quality is the rules' mean precision."""

    inputs = {
        "300x5": lambda: blobs(300, 5, 8, spread=3),
        "1000000x10": lambda: blobs(1_000_000, 10, 8, spread=3),
        "5000x500": lambda: blobs(5000, 500, 8, spread=3),
    }

    def job(self, X, library):
        from fastcluster_vn import KMeans, explain

        labels = KMeans(8, random_state=0).fit_predict(X)
        return lambda: explain(X, labels)

    def quality(self, X, explanation):
        return np.mean([cluster.rule.precision for cluster in explanation])
