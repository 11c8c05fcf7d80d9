"""Whole runs of the command in a new process, imports included, and the readers alone."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .common import OURS, Comparison, blobs
from .tables import mixed

COMMAND = (sys.executable, "-m", "fastcluster_vn.cli")
BY_HAND = """
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pd.read_csv("in.csv")
table["cluster"] = KMeans(8, random_state=0).fit_predict(StandardScaler().fit_transform(table))
table.to_csv("out.csv", index=False)
"""


def table(n_samples):
    import polars as pl

    folder = tempfile.TemporaryDirectory()
    pl.DataFrame(blobs(n_samples, 10, 8, spread=3).round(4)).write_csv(Path(folder.name, "in.csv"))
    return folder


def run(folder, *arguments):
    return subprocess.run(arguments, cwd=folder.name, check=True, capture_output=True)


def mixed_table(n_samples):
    folder = tempfile.TemporaryDirectory()
    mixed(n_samples, 5, 5).round(4).to_csv(Path(folder.name, "in.csv"), index=False)
    return folder


NUMBERS = {"1000": lambda: table(1000), "1000000": lambda: table(1_000_000)}


class ReadTable(Comparison):
    """The quality is the sum of the numbers' sizes."""

    inputs = NUMBERS | {
        "1000 mixed": lambda: mixed_table(1000),
        "300000 mixed": lambda: mixed_table(300_000),
    }
    libraries = (OURS, "pandas")

    def job(self, data, library):
        if library == OURS:
            from fastcluster_vn.data import read_table as read
        else:
            from pandas import read_csv as read
        return lambda: read(Path(data.name, "in.csv"))

    def quality(self, data, result):
        columns = (result[name].to_numpy() for name in result.columns)
        return sum(np.abs(column).sum() for column in columns if column.dtype.kind == "f")


class ClusterFile(Comparison):
    """Read, scale, fit and write. The command also scores and explains."""

    inputs = NUMBERS
    libraries = (OURS, "scikit-learn")
    peakmem_job = None  # it would measure this process, and not the child

    def job(self, data, library):
        if library == OURS:
            import fastcluster_vn

            compileall.compile_dir(fastcluster_vn.__path__[0], quiet=1)  # as installing does
            return lambda: run(data, *COMMAND, "cluster", "in.csv", "-k", "8", "--out", "out.csv")
        import pandas  # noqa: F401

        return lambda: run(data, sys.executable, "-c", BY_HAND)

    def quality(self, data, result):
        """The share of the variance that is left within the clusters."""
        rows = np.loadtxt(Path(data.name, "out.csv"), delimiter=",", skiprows=1)
        X, labels = rows[:, :-1] / rows[:, :-1].std(axis=0), rows[:, -1]
        return sum(X[labels == k].var(axis=0).mean() * np.mean(labels == k) for k in range(8))


class Report:
    timeout = 120

    def setup(self):
        self.folder = table(1_000_000)

    def track_megabytes(self):
        run(self.folder, *COMMAND, "cluster", "in.csv", "-k", "8", "--report", "report.html")
        return Path(self.folder.name, "report.html").stat().st_size / 1e6


class MovieLens:
    """Generated ratings of the size of the 1M edition, beside the import that any run pays for."""

    def setup(self):
        from fastcluster_vn.data import GENRES

        self.folder, rng = tempfile.TemporaryDirectory(), np.random.default_rng(0)
        films = (f"{at}::Film {at}::{'|'.join(rng.choice(GENRES, 2))}\n" for at in range(1, 3884))
        ratings = rng.integers(1, [6041, 3884, 6], (1_000_000, 3)).tolist()
        lines = (f"{user}::{film}::{stars}::978300760\n" for user, film, stars in ratings)
        Path(self.folder.name, "movies.dat").write_text("".join(films))
        Path(self.folder.name, "ratings.dat").write_text("".join(lines))

    def time_command(self):
        run(self.folder, *COMMAND, "movielens", ".")

    def time_import_of_sklearn(self):
        run(self.folder, sys.executable, "-c", "import sklearn.cluster")

    def time_help(self):
        run(self.folder, *COMMAND, "--help")
