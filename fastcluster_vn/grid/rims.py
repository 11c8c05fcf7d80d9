"""Growing CLIQUE's clusters to their rims, when it chooses dense units by itself.

The bottom-up search reaches a unit only through its projections, and the rim of a cluster rarely
stands out in one column alone. In the cluster's own subspace it does.
"""

import numpy as np
from scipy.special import xlogy

from ._planes import ITEM_BITS, distinct_items
from .significance import least_g
from .units import Count, DenseUnits


def with_rims(
    levels: list[DenseUnits],
    count: Count,
    n_intervals: int,
    n_samples: int,
    max_candidates: int,
) -> list[DenseUnits]:
    """The levels, with each cluster of several features grown, unless it is a projection."""
    grown: list[DenseUnits] = []
    added = None
    for level in reversed(levels):
        if added is not None and len(added):
            shadows = _among(level.units, _projections(added))
            level = DenseUnits(level.units, level.counts, level.extended | shadows)
        groups, _, own = level.clusters()
        units, counts, edge = level.units, level.counts, level.units[own[groups]]
        size = units.shape[1]
        while size > 1 and 0 < 2 * size * len(edge) <= max_candidates:
            edge = _neighbours(edge, n_intervals)
            edge = edge[~_among(edge, units)]
            edge, edge_counts = _crowded(edge, count, n_intervals, n_samples)
            units, counts = np.concatenate([units, edge]), np.concatenate([counts, edge_counts])
        added, order = units[len(level.units) :], np.argsort(_keys(units), kind="stable")
        extended = np.concatenate([level.extended, np.zeros(len(added), bool)])
        grown.append(DenseUnits(units[order], counts[order], extended[order]))
    return grown


def _keys(units: np.ndarray) -> np.ndarray:
    """One item for each unit, which sorts as the units do."""
    return np.ascontiguousarray(units, ">i4").view(f"S{4 * units.shape[1]}").ravel()


def _among(units: np.ndarray, others: np.ndarray) -> np.ndarray:
    keys, known = _keys(units), np.sort(_keys(others), kind="stable")  # quick on sorted runs
    return known.take(known.searchsorted(keys), mode="clip") == keys


def _projections(units: np.ndarray) -> np.ndarray:
    return np.concatenate([np.delete(units, j, axis=1) for j in range(units.shape[1])])


def _neighbours(units: np.ndarray, n_intervals: int) -> np.ndarray:
    steps = np.eye(units.shape[1], dtype=np.int32)
    around = (units[:, None] + np.concatenate([steps, -steps])).reshape(-1, units.shape[1])
    around = around[(around % (1 << ITEM_BITS) < n_intervals).all(axis=1)]
    return around[np.unique(_keys(around), return_index=True)[1]]


def _crowded(
    units: np.ndarray, count: Count, n_intervals: int, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """The units, and their counts, with far more rows than independent columns would give.

    Each must also exceed an even share of all its projections. That leaves out the rows of a
    cluster of fewer features, which spread evenly along the others. A cluster that holds most rows
    makes its columns look independent, so twice that even share is also enough.
    """
    if not len(units):
        return units, np.empty(0, np.int64)
    items, places = distinct_items(units)
    counts, shares = count(units), (count(items[:, None]) / n)[places]

    def exceed(expected: np.ndarray) -> np.ndarray:
        expected = np.maximum(expected, 1)
        g = 2 * (xlogy(counts, counts / expected) - counts + expected)
        return (counts > 2 * expected) & (g >= least_g(len(units), n))

    dependent = exceed(n * shares.prod(axis=1))
    crowded = exceed(n * np.minimum(shares, 1 / n_intervals).prod(axis=1))
    even = np.full(len(units), np.inf)
    if crowded.any():
        projected = count(_projections(units[crowded])).reshape(units.shape[1], -1)
        even[crowded] = projected.max(axis=0) / n_intervals
    kept = (dependent & (counts > even + np.sqrt(even))) | (counts > 2 * even)
    return units[kept], counts[kept]
