"""Rows like the given ones in every way but one: they have no clusters.

A uniform box, the textbook reference, makes any skewed, correlated or discrete table look
clustered. This one is a Gaussian copula: it keeps the columns' rank correlations, and gives each
column the distribution with a single peak that is nearest to its own.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from .._core.parallel import Run
from .._search.product import product
from ._peaks import one_peak, to_quantiles

MOST_SOURCES = 12  # with more columns, the edges of a slanted box are too blurred to mislead
FEW_VALUES = 12  # a column with no more than these is a code or a rating, and keeps its shares
N_TURNS = 30  # the most steps in the search for independent axes
STEP_RATIO = 2.5  # a gap this much wider than both its neighbours is not a step of rounding


class Reference:
    """The model of a dense X without clusters; X should have at most some thousands of rows."""

    def __init__(self, X: np.ndarray, run: Run) -> None:
        self.X, self.run = np.asarray(X, dtype=np.float64), run
        self.n_dimensions = self.X.shape[1]
        columns = np.ascontiguousarray(self.X.T)
        order = columns.argsort(axis=1)
        self.quantiles = np.ascontiguousarray(np.take_along_axis(columns, order, axis=1))
        n_levels = 1 + np.count_nonzero(np.diff(self.quantiles), axis=1)
        scores = np.empty_like(columns)
        np.put_along_axis(scores, order, _normal_scores(np.ones(len(self.X))), axis=1)
        self.levels = list(self.quantiles.copy())
        for j in np.flatnonzero(n_levels < len(self.X)):
            self.levels[j], counts = np.unique(self.levels[j], return_counts=True)
            scores[j, order[j]] = _normal_scores(counts).repeat(counts)
        self.is_smooth = n_levels > FEW_VALUES
        self.quantiles[self.is_smooth] = one_peak(self.quantiles[self.is_smooth], run)
        self.rounded = np.flatnonzero(self.is_smooth & (2 * n_levels <= len(self.X)))
        self.mixing = _mixing(scores, run)
        self.blocks = _one_hot_blocks(self.X, self.levels)

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        values = product(self.mixing, rng.standard_normal((self.mixing.shape[1], n_rows)), self.run)
        values = np.ascontiguousarray(values)
        to_quantiles(values, self.quantiles, self.is_smooth, self.run)
        for j in self.rounded:
            values[j] = _rounded(values[j], self.levels[j])
        rows = values.T
        for block in self.blocks:
            rows[:, block] = self.X[rng.integers(len(self.X), size=n_rows), block]
        return np.ascontiguousarray(rows)


class SlantedReference:
    """The model along independent sources, for columns that mix them, as a slanted box's do."""

    def __init__(self, X: np.ndarray, run: Run) -> None:
        self.mean, self.run = X.mean(axis=0, dtype=np.float64), run
        gaps = X - self.mean
        variances, axes = np.linalg.eigh(product(gaps.T, gaps, run) / len(X))
        kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1]
        spreads, axes, self.n_dimensions = np.sqrt(variances[kept]), axes[:, kept], len(kept)
        white = product(gaps, axes / spreads, run)
        unmixing = _unmixing(white, run)
        self.sources = Reference(product(white, unmixing.T, run), run)
        self.mixing = unmixing * spreads @ axes.T
        self.ends = X.min(axis=0), X.max(axis=0)

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        gaps = product(self.sources.draw(n_rows, rng), self.mixing, self.run)
        return np.clip(gaps + self.mean, *self.ends)


def references(X: np.ndarray, run: Run) -> list[Reference | SlantedReference]:
    """The models that X, whose rows are not all equal, must differ from to have clusters."""
    if 1 < X.shape[1] <= MOST_SOURCES:
        return [Reference(X, run), SlantedReference(X, run)]
    return [Reference(X, run)]


def _unmixing(white: np.ndarray, run: Run) -> np.ndarray:
    """The rotation to the most independent axes: FastICA (Hyvärinen 1999) on the kurtosis.

    It cannot converge on normal data, where any axes do.
    """
    axes = np.eye(white.shape[1])
    for _ in range(N_TURNS):
        sources = product(axes, white.T, run)
        step = product(sources * sources * sources, white, run) / len(white) - 3 * axes
        left, _, right = np.linalg.svd(step)
        axes, before = left @ right, axes
        if np.abs(np.einsum("ij,ij->i", axes, before)).min() > 1 - 1e-4:
            break
    return axes


def _normal_scores(counts: np.ndarray) -> np.ndarray:
    """The mean of a standard normal over each of the slices that these counts cut it into."""
    shares = counts / counts.sum()
    density = np.exp(-0.5 * ndtri(np.cumsum(shares[:-1])) ** 2) / np.sqrt(2 * np.pi)
    return -np.diff(density, prepend=0, append=0) / shares


def _mixing(scores: np.ndarray, run: Run) -> np.ndarray:
    """A matrix that turns independent normals into ones correlated as the rows of `scores`."""
    n_features, n_samples = scores.shape
    if n_features > n_samples:
        mixing = scores
    else:
        covariance = product(scores, scores.T, run) / n_samples
        # Ties hide part of a column's variance, and as large a part of each of its covariances.
        seen = np.maximum(covariance.diagonal(), 1e-12)
        correlation = np.clip(covariance / np.outer(seen, seen), -1, 1)
        np.fill_diagonal(correlation, 1)
        variances, axes = np.linalg.eigh(correlation)
        mixing = axes * np.sqrt(np.maximum(variances, 0))
    return mixing / np.maximum(np.linalg.norm(mixing, axis=1, keepdims=True), 1e-12)


def _rounded(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each value moved to the nearest level, unless it lies in a real gap between levels."""
    gaps = np.diff(levels)
    is_step = gaps <= STEP_RATIO * np.maximum(np.r_[0, gaps[:-1]], np.r_[gaps[1:], 0])
    below = np.searchsorted(levels[1:-1], values)
    nearest = levels[below + (values - levels[below] > gaps[below] / 2)]
    return np.where(is_step[below], nearest, values)


def _one_hot_blocks(X: np.ndarray, levels: list[np.ndarray]) -> list[slice]:
    """Runs of indicator columns of which at most one is set in any row: encoded categories."""
    blocks, start = [], 0
    taken: Any = False  # by row, once a column is
    for j, own in enumerate(levels):
        is_indicator = len(own) <= 3  # the third value stands for "missing"
        is_set = is_indicator and len(own) > 1 and X[:, j] == own[-1]
        if not is_indicator or np.any(taken & is_set):
            blocks.append(slice(start, j))
            start, taken = j if is_indicator else j + 1, False
        taken = taken | is_set
    blocks.append(slice(start, len(levels)))
    return [block for block in blocks if block.stop - block.start > 2]
