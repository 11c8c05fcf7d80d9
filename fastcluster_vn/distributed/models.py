"""Gaussian mixtures and batch maps over chunks."""

from typing import Any, Self

import dask
import numpy as np

from .._core.checks import check_bool, check_choice, check_int, check_n_clusters, seed_from
from .._search.metric import Metric
from ..model import mixture, som
from ..model.codebook import Matcher
from ..model.em import Moments, chunk_moments
from ..model.gaussians import Terms
from ..model.som_batch import train_batch
from ..partition.space import Space
from .chunks import Chunk
from .estimator import OnChunks
from .sampling import start_sample


class GaussianMixture(OnChunks, mixture.GaussianMixture):
    """`fastcluster_vn.GaussianMixture` for Dask arrays and frames: exact, from merged moments.

    It has the same parameters and attributes. `labels_` and the results for each row of a Dask
    array or frame are lazy. A start that is not given is drawn from a sample of the rows.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastcluster_vn.distributed import GaussianMixture
    >>> X = da.from_array([[0], [1], [2], [10], [11], [12]], chunks=2)
    >>> GaussianMixture(2, means_init=[[0], [9]]).fit(X).means_.round(6).tolist()
    [[1.0], [11.0]]
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture. An iteration is one task for each chunk."""
        with self._fitting(X, sample_weight, reset=not self._goes_on()) as (chunks, run):
            k = check_n_clusters(self.n_components, chunks.n_usable, "n_components")
            sample: Any = None
            weights = None
            if self.means_init is None and not self._goes_on():
                sample, weights = start_sample(chunks, k, seed_from(self.random_state))

            def gather(terms: Terms, origins: np.ndarray, n_axes: int) -> Moments:
                return chunks.parts.map(_moments, terms, origins, n_axes).sum()

            self._store(self._best_fit(gather, tuple(chunks.corners), sample, weights, run))
        self._warn_unless_converged()
        return self

    def predict_proba(self, X: Any) -> Any:
        """Each component's probability for each row."""
        return self._per_row("predict_proba", X, np.float64, lambda: len(self.means_))

    def score_samples(self, X: Any) -> Any:
        """The log of the mixture's density at each row."""
        return self._per_row("score_samples", X, np.float64)

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        if not dask.is_dask_collection(X):
            return super()._log_likelihood(X, sample_weight)
        return self._sum_and_weight("score", X, sample_weight, is_mean=True)


class SOM(OnChunks, som.SOM):
    """`fastcluster_vn.SOM` in batch, for Dask arrays and frames: exact, from each chunk's sums.

    It has the same parameters and attributes. `labels_` and the results for each row of a Dask
    array or frame are lazy. A start or a size that is not given is chosen from a sample.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastcluster_vn.distributed import SOM
    >>> X = da.random.default_rng(0).random((2000, 2), chunks=(500, 2))
    >>> int(SOM(5, 5).fit(X).hits_.sum())
    2000
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new map. An epoch is one task for each chunk."""
        if check_choice("algorithm", self.algorithm, ("batch", "online")) == "online":
            raise ValueError(
                "algorithm='online' sees one row at a time, which workers cannot share. Use "
                "'batch', or give the chunks in turn to fastcluster_vn.SOM's partial_fit."
            )
        check_bool("shuffle", self.shuffle)
        self._checked_rates()
        n_epochs = self._checked_epochs(som._BATCH_EPOCHS)
        n_nodes = check_int("n_rows", self.n_rows or 1) * check_int("n_cols", self.n_cols or 1)
        with self._fitting(X, sample_weight) as (chunks, run):
            if self.n_clusters is not None:
                check_n_clusters(self.n_clusters, chunks.n_usable)
            space, rng = self._begin(run)
            sample = start_sample(chunks, n_nodes // 10, seed_from(self.random_state))
            lattice, nodes = self._start(*sample, space, rng)

            def gather(nodes: np.ndarray) -> np.ndarray:
                return chunks.parts.map(_node_sums, space.metric, nodes).sum()

            nodes = train_batch(gather, nodes, lattice, self._sigmas(lattice), n_epochs, run)
            hits = gather(nodes)[:, -1].astype(np.float64 if chunks.is_weighted else np.intp)
            self._store(lattice, nodes, hits, run)
            self.n_steps_, self._n_decay_rows = n_epochs * chunks.n_usable, 0
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Show the map some rows that are at hand, online."""
        if dask.is_dask_collection(X):
            raise TypeError("partial_fit trains online, on one computed chunk at a time.")
        return super().partial_fit(X, y, sample_weight)

    def best_matching_units(self, X: Any) -> Any:
        """The (row, column) on the map of each row's nearest node."""
        return self._per_row("best_matching_units", X, np.intp, lambda: 2)

    def hits(self, X: Any, sample_weight: Any = None) -> np.ndarray:
        """How many of the rows, or how much of their weight, each node wins."""
        return self._total("hits", X, sample_weight)

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance from a row to its best-matching node."""
        return self._total("quantization_error", X, sample_weight, is_mean=True)

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of rows whose two nearest nodes are not neighbours."""
        return self._total("topographic_error", X, sample_weight, is_mean=True)


def _moments(chunk: Chunk, terms: Terms, origins: np.ndarray, n_axes: int) -> Moments:
    return chunk_moments(chunk.X, chunk.weights, terms, origins, n_axes, chunk.run)


def _node_sums(chunk: Chunk, metric: Metric, nodes: np.ndarray) -> np.ndarray:
    def build() -> Matcher:
        space = Space(metric, chunk.run)
        return Matcher(chunk.X, chunk.weights, space, len(nodes), chunk.n_passes)

    return chunk.cached("matcher", build).sums(nodes)
