"""A map's size and first weights, from the plane in which the data varies most."""

import math
from collections.abc import Iterable

import numpy as np

from .._core.parallel import Run
from .._search.bulk import spread_sample
from .._search.metric import Metric
from .._search.product import product
from ..partition.space import Space
from .codebook import Matcher, as_shown, distinct_rows, means_of
from .lattice import Lattice
from .som_batch import train_batch

_SAMPLE_ROWS = 4096
_TRIAL_EPOCHS = 8
_MOST_EXACT_FEATURES = 32  # past this, the axes are sought within a rough basis
_ROUGH_AXES = 8
_ROUGH_ROWS, _ROUGH_ITEMS = 256, 1 << 17  # that basis comes from the more of these
_LONGEST_SHAPE = 3  # a default map's long side over its short one


class Plane:
    """The mean and the two leading principal axes of a sample of the rows.

    `sample` holds the rows as training sees them or, if they are wide, their coordinates about
    the mean in a rough `basis` of the leading axes.
    """

    def __init__(self, X: np.ndarray, weights: np.ndarray | None, space: Space) -> None:
        if weights is None:
            self.n_rows, sample = len(X), spread_sample(X, _SAMPLE_ROWS)
            shares = np.full(len(sample), 1 / len(sample))
        else:
            rows = np.flatnonzero(weights)
            chosen = spread_sample(rows[:, None], _SAMPLE_ROWS)[:, 0].astype(np.intp)
            self.n_rows, sample = len(rows), np.ascontiguousarray(X[chosen], np.float64)
            shares = weights[chosen] / weights[chosen].sum()
        if space.on_sphere:
            sample = as_shown(sample, space)
        is_wide, first = sample.shape[1] > _MOST_EXACT_FEATURES, sample[0].copy()
        gaps = np.subtract(sample, first, out=sample if is_wide else None)
        shift = np.einsum("i,ij->j", shares, gaps)
        self.mean, self.basis, roots = first + shift, None, np.sqrt(shares)[:, None]
        if is_wide:
            step = math.ceil(len(gaps) / max(_ROUGH_ROWS, _ROUGH_ITEMS // len(first)))
            some = gaps[::step] - shift
            some *= roots[::step]
            self.basis = _rough_basis(some, space.run)
            sample = product(gaps, self.basis.T, space.run)
            sample -= np.einsum("i,ij->j", shares, sample)
            gaps, space = sample * roots, Space(Metric(), space.run)
        else:
            gaps -= shift
            gaps *= roots
        self.sample, self.shares, self.space = sample, shares, space
        self.spreads, self.axes = _leading_axes(gaps, self.basis, space.run)

    def shape(self, n_rows: int | None, n_cols: int | None, at_least: int) -> tuple[int, int]:
        """Fill in the sides that are None, for about 5 sqrt(n) nodes (Vesanto et al. 2000).

        n counts distinct rows, as far as the sample shows them.
        """
        n_distinct = self.n_rows * len(distinct_rows(self.sample)) / len(self.sample)
        n_nodes = max(5 * math.sqrt(n_distinct), at_least)
        if n_rows is None and n_cols is None:
            first, second = self.spreads
            ratio = first / second if first < _LONGEST_SHAPE * second else _LONGEST_SHAPE
            n_rows = 2 * max(1, round(math.sqrt(n_nodes / ratio) / 2))  # even, as a torus may need
        if n_rows is None:
            assert n_cols is not None
            return 2 * math.ceil(n_nodes / n_cols / 2), n_cols
        return n_rows, n_cols or math.ceil(n_nodes / n_rows)

    def nodes(self, lattice: Lattice, turn: float = 0) -> np.ndarray:
        """The map laid flat over a standard deviation each way, long side along the first axis.

        It is then turned in the plane by `turn` of a right angle.
        """
        places = lattice.positions().reshape(-1, 2)
        places -= places.mean(axis=0)
        places /= np.maximum(np.abs(places).max(axis=0), 0.5)
        if lattice.n_rows > lattice.n_cols:
            places = places[:, ::-1]
        cos, sin = math.cos(turn * math.pi / 2), math.sin(turn * math.pi / 2)
        places = np.einsum("ia,ab->ib", places, [[cos, -sin], [sin, cos]])
        spans = self.axes * self.spreads[:, None]
        if self.spreads[1] <= 1e-7 * self.spreads[0]:  # on a line, equal nodes would stay equal
            spans[1] = spans[0] / (2 * max(lattice.n_rows, lattice.n_cols))
        return self.mean + np.einsum("ia,aj->ij", places, spans)

    def best_trial(
        self, starts: Iterable[np.ndarray], lattice: Lattice, sigmas: tuple[float, float]
    ) -> np.ndarray:
        """Train each start on the sample, and return the map of least distortion."""
        n_nodes = lattice.n_rows * lattice.n_cols
        matcher = Matcher(self.sample, self.shares, self.space, n_nodes, 20, lattice.patches)
        run, basis = self.space.run, self.basis
        if basis is not None:
            starts = (product(start - self.mean, basis.T, run) for start in starts)
        maps = (
            train_batch(matcher.sums, start, lattice, sigmas, _TRIAL_EPOCHS, run)
            for start in starts
        )
        best = min(maps, key=lambda nodes: self._distortion(matcher, nodes, lattice, sigmas[1]))
        return best if basis is None else self.mean + product(best, basis, run)

    def _distortion(
        self, matcher: Matcher, nodes: np.ndarray, lattice: Lattice, sigma: float
    ) -> float:
        """The rows' mean squared distance to their winners' neighbourhoods, less a constant."""
        mean = self.mean if self.basis is None else 0
        sums, gaps = matcher.sums(nodes), nodes - mean
        hits = sums[:, -1:]
        terms = np.column_stack([gaps, (gaps * gaps).sum(axis=1), np.ones(len(gaps))])
        around = means_of(lattice.smooth(terms, sigma, self.space.run), terms[:, :-1])
        pulls = (sums[:, :-1] - hits * mean) * around[:, :-1]
        return float((hits * around[:, -1:]).sum() - 2 * pulls.sum())


def _rough_basis(gaps: np.ndarray, run: Run) -> np.ndarray:
    """Orthonormal rows that nearly span the leading axes, by subspace iteration."""
    gaps /= max(gaps.max(), -gaps.min()) or 1
    basis = np.random.default_rng(0).standard_normal((_ROUGH_AXES, gaps.shape[1]))
    for _ in range(4):
        grown = product(product(gaps, basis.T, run).T, gaps, run)
        basis = np.linalg.qr(grown.T)[0].T
    return basis


def _leading_axes(
    gaps: np.ndarray, basis: np.ndarray | None, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """(the two largest singular values, their axes), with 0 for what is missing.

    `gaps`, which is overwritten, holds coordinates in the `basis` if there is one.
    """
    spreads, axes = np.zeros(2), np.zeros((2, (gaps if basis is None else basis).shape[1]))
    scale = max(gaps.max(), -gaps.min())
    if scale < 1e-300:
        return spreads, axes
    gaps *= 1 / scale
    variances, vectors = np.linalg.eigh(product(gaps.T, gaps, run))
    values, vectors = np.sqrt(np.maximum(variances[:-3:-1], 0)), vectors.T[:-3:-1]
    if basis is not None:
        vectors = np.einsum("ab,bj->aj", vectors, basis)
    for a, (value, vector) in enumerate(zip(values, vectors, strict=True)):
        # The first large item sets the sign, so that rounding cannot.
        leading = vector[np.argmax(np.abs(vector) > 0.5 * np.abs(vector).max())]
        spreads[a], axes[a] = value * scale, vector * np.sign(leading)
    return spreads, axes
