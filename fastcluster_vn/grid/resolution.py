"""STING's bottom level, its dense cells and their clusters, chosen where the user leaves them."""

import math
from typing import NamedTuple

import numpy as np

from ._cells import connect
from ._moments import merge_runs
from ._valleys import Landscape
from .cells import in_grid_order
from .lattice import Lattice

_FINER = 0.02  # of the rows: what a coarser level must win back from the noise
_NEARLY = 0.85  # of the best excess mass; among such levels, the fewest clusters win
_LEAST_EXCESS = 0.01  # of the rows; with less, there is only one cluster to find
_LEAST_STEPS = 8  # fewer values on an axis are groups, not a rounded scale
_MOST_ROUNDED_CELLS = 2**16  # a fuller bottom level is not worth sorting to look for steps


class Bottom(NamedTuple):
    """The bottom level, and the cells that are in clusters."""

    depth: int
    min_count: int
    keys: np.ndarray
    labels: np.ndarray


class _Level(NamedTuple):
    depth: int
    keys: np.ndarray
    counts: np.ndarray
    typical: int  # the count of the median row's cell
    is_plain: bool  # whether it is coarse enough to keep one group of rows in one piece


def find_clusters(
    keys: np.ndarray, counts: np.ndarray, lattice: Lattice, fixed: bool, min_count: int | None
) -> Bottom:
    """The clusters of the counted cells. `fixed` keeps the lattice's depth."""
    n_axes, depth = lattice.n_axes, lattice.depth
    if not min_count:
        if fixed:
            return _best_hills([_Level(depth, keys, counts, _typical_count(counts), True)], n_axes)
        return _best_hills(_levels(keys, counts, lattice, 0), n_axes)
    if not fixed:
        depth, keys, counts = _best_level(
            _levels(keys, counts, lattice, min_count), n_axes, min_count
        )[:3]
    dense = keys[counts >= min_count]
    return Bottom(depth, min_count, dense, connect(dense, n_axes, depth))


def _levels(keys: np.ndarray, counts: np.ndarray, lattice: Lattice, min_count: int) -> list[_Level]:
    """The levels whose cells are full enough, finest first. The last is the root."""
    n_samples = int(counts.sum())
    # Emptier cells break clusters up, most easily on a line, where one gap is enough.
    enough = max(2, 0.4 * n_samples**0.25) * (12 if lattice.n_axes == 1 else 1)
    enough = max(min(enough, n_samples / 3), min_count)
    deepest, levels = _deepest_without_gaps(keys, lattice), []
    for depth in range(lattice.depth, -1, -1):
        if not depth or (depth <= deepest and 2 * counts[counts >= enough].sum() > n_samples):
            typical = _typical_count(counts)
            levels.append(_Level(depth, keys, counts, typical, not depth or typical >= 8 * enough))
        keys, counts, _ = merge_runs(keys, counts, None, lattice.n_axes)
    return levels


def _best_hills(levels: list[_Level], n_axes: int) -> Bottom:
    """The level and count that show the most peaks, and then leave the least noise.

    If none parts the rows, the result is a coarse level that keeps them in one piece.
    """
    best, most = None, 0.0
    for level in levels:
        coordinates, order = in_grid_order(level.keys, n_axes, level.depth)
        landscape = Landscape(coordinates, level.counts[order], level.depth)
        # A lower count lets in more noise, so it must bring a further peak.
        steps = sorted({math.ceil(level.typical / part) for part in (10, 40, 160, 640)})[::-1]
        tried = ((*landscape.hills(min_count), min_count) for min_count in steps)
        labels, n_clusters, n_peaks, share, min_count = max(tried, key=lambda found: found[2])
        score = n_peaks + share if n_clusters > 1 and share > 0.5 else 0
        if score > most + _FINER or (best is None and level.is_plain):
            best, most = (level, order, labels, min_count), score
        if best and len(labels) <= max(most, 2):  # no coarser level can win
            break
    assert best is not None
    level, order, labels, min_count = best
    by_key = np.empty_like(labels)
    by_key[order] = labels
    return Bottom(level.depth, min_count, level.keys[by_key >= 0], by_key[by_key >= 0])


def _best_level(levels: list[_Level], n_axes: int, min_count: int) -> _Level:
    """The level with nearly the most excess mass outside the largest cluster, or a plain one."""
    scores = [_score(level, n_axes, min_count) for level in levels]
    most = max(excess for excess, _ in scores)
    if most <= _LEAST_EXCESS * levels[-1].typical:
        return next(level for level in levels if level.is_plain)
    good = [i for i, (excess, _) in enumerate(scores) if excess >= _NEARLY * most]
    return levels[min(good, key=lambda i: scores[i][1])]


def _deepest_without_gaps(keys: np.ndarray, lattice: Lattice) -> int:
    """The last level whose cells are as wide as the steps of rounded values, such as ages.

    Below it, empty cells lie between neighbouring values and would make each a cluster.
    """
    if len(keys) > _MOST_ROUNDED_CELLS:
        return lattice.depth
    widest = 1.0
    for axis in in_grid_order(keys, lattice.n_axes, lattice.depth)[0].T:
        gaps = np.diff(np.unique(axis))
        steps = gaps[gaps <= gaps.min() + 1] if len(gaps) >= _LEAST_STEPS else gaps[:0]
        if 2 * len(steps) > len(gaps) and steps.min() > 1:
            widest = max(widest, steps.mean())
    return lattice.depth - math.ceil(math.log2(widest))


def _typical_count(counts: np.ndarray) -> int:
    ordered = np.sort(counts)
    rows = ordered.cumsum()
    return int(ordered[rows.searchsorted(rows[-1] / 2, "right")])


def _score(level: _Level, n_axes: int, min_count: int) -> tuple[float, int]:
    """(excess mass, number of clusters).

    The mass is the rows well above the threshold, less three standard errors, in each cluster
    but the largest.
    """
    dense = level.counts >= min_count
    labels = connect(level.keys[dense], n_axes, level.depth)
    rows = np.bincount(labels, level.counts[dense])
    if len(rows) < 2:
        return 0, len(rows)
    floor = (3 if n_axes == 1 else 1.5) * (min_count - 1)
    excess = (rows - floor * np.bincount(labels) - 3 * np.sqrt(rows)).clip(0)
    return excess.sum() - excess.max(), len(rows)
