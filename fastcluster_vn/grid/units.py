"""CLIQUE's search for dense units, bottom-up through the subspaces. It sees only counts."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from .._core.parallel import Run
from ._apriori import join_units
from ._faces import face_components
from ._planes import ITEM_BITS
from .significance import Intervals, dense_intervals

_FEWEST = 5  # rows in a faint interval
_MOST_WITH_FAINT = 300_000  # candidates in one pass

Count = Callable[[np.ndarray], np.ndarray]  # the number of rows in each unit


class _ExplosionError(ValueError):
    """A pass would count more than `max_candidates` units."""


@dataclass(frozen=True)
class DenseUnits:
    """The dense units of one dimensionality, in lexicographic order."""

    units: np.ndarray
    counts: np.ndarray
    extended: np.ndarray  # whether a unit is the projection of a dense unit

    def clusters(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each unit's cluster; each cluster's rows, and whether it is more than a projection."""
        groups = face_components(self.units)  # no interval is next to another feature's
        n_rows = np.bincount(groups, self.counts)
        return groups, n_rows, 2 * np.bincount(groups, self.counts * self.extended) < n_rows


@dataclass(frozen=True)
class Search:
    """CLIQUE's checked settings."""

    n_intervals: int
    density: float | None
    mdl_pruning: bool
    max_features: int | None
    max_candidates: int

    def dense_units(self, count: Count, features: np.ndarray, n: int, run: Run) -> list[DenseUnits]:
        """Search these features of `n` rows; `count` gives the number of rows in each unit."""
        items = (features[:, None] << ITEM_BITS | np.arange(self.n_intervals)).astype(np.int32)
        if not len(items):
            return []
        run.begin("Counting intervals")
        counts = count(items.reshape(-1, 1)).reshape(items.shape)
        if self.density is not None:
            dense = counts / n > self.density
            return list(self._climb(count, items[dense], counts[dense], n, None, run))
        dense = dense_intervals(counts, n)
        faint = ~dense & (counts >= _FEWEST) & dense.any(axis=1, keepdims=True)
        n_items = items[-1, -1] + 1
        intervals = Intervals(np.zeros(n_items), np.zeros(n_items, bool), self.n_intervals, n)
        intervals.counts[items], intervals.is_faint[items] = counts, faint
        if faint.any():
            # Small clusters are worth a wider search, but not one that explodes.
            wide = replace(self, max_candidates=min(self.max_candidates, _MOST_WITH_FAINT))
            with suppress(_ExplosionError):
                tried = dense | faint
                first, *rest = wide._climb(count, items[tried], counts[tried], n, intervals, run)
                own = dense[tried]
                return [DenseUnits(first.units[own], first.counts[own], first.extended[own]), *rest]
        return list(self._climb(count, items[dense], counts[dense], n, intervals, run))

    def _climb(
        self,
        count: Count,
        items: np.ndarray,
        counts: np.ndarray,
        n: int,
        intervals: Intervals | None,
        run: Run,
    ) -> Iterator[DenseUnits]:
        """Units are tested against `intervals`, or without those, against the density."""
        units = items[:, None]
        while len(units):
            extended = np.zeros(len(units), bool)
            parents = self._candidates(units, run)
            wider, wider_counts = units[:0], counts[:0]
            if len(parents):
                run.begin(f"Counting units of {parents.shape[1]} features")
                wider = np.column_stack(
                    [units.take(parents[:, -1], axis=0), units[:, -1].take(parents[:, -2])]
                )
                wider_counts = count(wider)
                if intervals is not None:
                    dense = intervals.dense_among(wider, wider_counts, parents, counts)
                else:
                    dense = np.flatnonzero(wider_counts / n > self.density)
                if self.mdl_pruning and len(dense):
                    dense = dense[_kept_by_mdl(wider[dense], wider_counts[dense], run)]
                extended[parents[dense]] = True
                wider, wider_counts = wider[dense], wider_counts[dense]
            yield DenseUnits(units, counts, extended)
            units, counts = wider, wider_counts

    def _candidates(self, units: np.ndarray, run: Run) -> np.ndarray:
        size = units.shape[1]
        if size == self.max_features:
            return np.empty((0, size + 1), np.int32)
        parents = join_units(units, ITEM_BITS, self.max_candidates, run)
        if parents is None:
            raise _ExplosionError(
                f"CLIQUE stopped: {len(units):,} dense units of {size} feature(s) give more than "
                f"max_candidates={self.max_candidates:,} candidates of {size + 1}. Set a higher "
                f"density (units of rows spread evenly hold {self.n_intervals**-size:.3g}), set "
                f"max_features={size} or mdl_pruning=True, drop columns that move together, or "
                "raise max_candidates."
            )
        return parents


def _kept_by_mdl(units: np.ndarray, counts: np.ndarray, run: Run) -> np.ndarray:
    """Cut the subspaces, sorted by the rows they cover, where the paper's code is shortest."""
    subspaces = np.unique(units >> ITEM_BITS, axis=0, return_inverse=True)[1].ravel()
    coverage = np.bincount(subspaces, counts)
    values, repeats = np.unique(coverage, return_counts=True)

    def code_length(part: slice) -> float:
        if not len(values[part]):
            return 0
        mean = math.ceil(np.dot(values[part], repeats[part]) / repeats[part].sum())
        run.step(0)
        bits = np.log2(np.maximum(abs(values[part] - mean), 1))
        return math.log2(mean) + float((bits * repeats[part]).sum())

    cut = min(range(len(values)), key=lambda i: code_length(np.s_[:i]) + code_length(np.s_[i:]))
    return coverage[subspaces] >= values[cut]
