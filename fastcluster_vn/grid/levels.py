"""STING's hierarchy: each level's statistics and distribution types, from the level below."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ._cells import key_coordinates
from ._moments import M2, M3, M4, MAX, MEAN, MIN
from .cells import Cells
from .lattice import Lattice

DISTRIBUTIONS = ("none", "normal", "uniform", "exponential")
NONE, NORMAL, UNIFORM, EXPONENTIAL = range(4)
_MIN_TESTED = 30  # fewer rows say too little of a distribution's shape
_CHI_SQUARED_LIMIT = 9.21  # two degrees of freedom, at the 1% level
_MAX_CONFLICT = 0.05  # the paper's threshold t


@dataclass(frozen=True)
class Level:
    """The occupied cells of one level of a `STING` grid.

    Attributes
    ----------
    coordinates : ndarray of shape (n_cells, n_features)
        Each cell's place along each axis, counted from the root's low corner.
    boxes : ndarray of shape (n_cells, 2, n_features)
        Each cell's low and high corner.
    count : ndarray of shape (n_cells,)
    mean, std, min, max : ndarray of shape (n_cells, n_values)
        `std` divides by the count.
    distribution : ndarray of str, of shape (n_cells, n_values)
        "normal", "uniform", "exponential" or "none".
    """

    coordinates: np.ndarray
    boxes: np.ndarray
    count: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    min: np.ndarray
    max: np.ndarray
    distribution: np.ndarray


def statistics(cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """(mean, std, min, max), each of shape (n_cells, n_values)."""
    moments = cells.moments
    std = np.sqrt(moments[..., M2] / cells.counts[:, None])
    return moments[..., MEAN], std, moments[..., MIN], moments[..., MAX]


class Hierarchy:
    """Every level from the root (0) to the bottom, with each cell's range of children."""

    def __init__(self, bottom: Cells, n_levels: int, lattice: Lattice, distribution: str) -> None:
        self.lattice = lattice
        self.cells = [bottom]
        self.first_child: list[np.ndarray] = []
        if distribution == "auto":
            self.types = [_tested_types(bottom)]
        else:
            self.types = [np.full(bottom.moments.shape[:2], DISTRIBUTIONS.index(distribution))]
        for _ in range(n_levels - 1):
            children = self.cells[0]
            parents = children.coarsened(lattice.n_axes)
            first = np.flatnonzero(np.diff(children.keys >> lattice.n_axes, prepend=-1, append=-1))
            self.types.insert(0, _inherited_types(parents, children, self.types[0], first))
            self.cells.insert(0, parents)
            self.first_child.insert(0, first)

    def children(self, level: int, chosen: np.ndarray) -> np.ndarray:
        """The places, one level down, of the children of the chosen cells."""
        first = self.first_child[level]
        sizes = first[chosen + 1] - first[chosen]
        return np.repeat(first[chosen + 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum())

    def level(self, level: int) -> Level:
        cells = self.cells[level]
        coordinates = key_coordinates(cells.keys, self.lattice.n_axes)
        mean, std, lowest, highest = (column.copy() for column in statistics(cells))
        names = np.array(DISTRIBUTIONS)[self.types[level]]
        boxes = self.lattice.boxes(coordinates, level)
        return Level(coordinates, boxes, cells.counts.copy(), mean, std, lowest, highest, names)


def _tested_types(cells: Cells) -> np.ndarray:
    """The type that fits best by a chi-squared test on moments, which merge as bins would not.

    Each term is a squared departure from the type's value over its large-sample variance.
    """
    mean, std, lowest, _ = statistics(cells)
    n = cells.counts[:, None]
    with np.errstate(all="ignore"):  # a constant attribute gives NaN, and so no type
        variance = std * std
        skewness = cells.moments[..., M3] / (n * variance * std)
        kurtosis = cells.moments[..., M4] / (n * variance * variance)
        misfits = {
            NORMAL: n * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24),
            UNIFORM: n * (skewness**2 / 2.057 + (kurtosis - 1.8) ** 2 / 1.317),
            EXPONENTIAL: n * ((skewness - 2) ** 2 / 72 + (std / (mean - lowest) - 1) ** 2),
        }
    types = np.full(mean.shape, NONE)
    best = np.where(n >= _MIN_TESTED, _CHI_SQUARED_LIMIT, -1.0)
    for kind, misfit in misfits.items():
        types[misfit < best] = kind
        best = np.fmin(best, misfit)
    return types


def _inherited_types(
    parents: Cells, children: Cells, types: np.ndarray, first: np.ndarray
) -> np.ndarray:
    """The paper's rule: the type of most rows, unless too many conflict or a child stands out."""
    n = children.counts[:, None]
    rows = np.stack([np.add.reduceat(n * (types == kind), first[:-1]) for kind in range(4)])
    mean, std = (np.repeat(column, np.diff(first), axis=0) for column in statistics(parents)[:2])
    child_mean, child_std = statistics(children)[:2]
    apart = np.maximum(abs(child_mean - mean), abs(child_std - std)) > std * (0.1 + 3 / np.sqrt(n))
    agree = rows.max(axis=0) >= (1 - _MAX_CONFLICT) * parents.counts[:, None]
    return np.where(agree & ~np.logical_or.reduceat(apart, first[:-1]), rows.argmax(axis=0), NONE)


def share_bounds(
    cells: Cells, types: np.ndarray, value: int, low: float, high: float, z: float
) -> np.ndarray:
    """(2, n_cells): bounds on the share of each cell's rows with low <= value <= high.

    With a type they are Wilson's interval, `z` standard errors wide, around the type's share.
    Without one they are certain, from the mean, the deviation and the extremes.
    """
    mean, std, lowest, highest = (column[:, value] for column in statistics(cells))
    kind, n = types[:, value], cells.counts
    with np.errstate(all="ignore"):
        below, above = mean - low, high - mean
        most = np.minimum(_tail(-below, std, mean - lowest), _tail(-above, std, highest - mean)) * (
            (low <= highest) & (high >= lowest)
        )
        least = 1 - (
            _tail(below, std, highest - mean) * (low > lowest)
            + _tail(above, std, mean - lowest) * (high < highest)
        )
        bounds = np.stack([np.maximum(least, 0), most])
        typed = np.flatnonzero((kind != NONE) & (bounds[0] < bounds[1]))
        kind, n, std = kind[typed], n[typed], std[typed]
        share = _cdf(kind, above[typed] / std) - _cdf(kind, -below[typed] / std)
        margin = z * np.sqrt(share * (1 - share) / n + (z / (2 * n)) ** 2)
        interval = (share + z * z / (2 * n) + [[-1], [1]] * margin) / (1 + z * z / n)
    bounds[:, typed] = np.clip(interval, *bounds[:, typed])
    return bounds


def _tail(gap: np.ndarray, std: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The most that can lie `gap` or more beyond the mean, if nothing lies `room` behind it.

    These are Cantelli's one-sided form of Chebyshev's inequality, and Markov's.
    """
    return np.where(gap > 0, np.minimum(1 / (1 + (gap / std) ** 2), room / (room + gap)), 1.0)


def _cdf(kind: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Each type's distribution function, at mean 0 and deviation 1."""
    uniform = np.clip(0.5 + score / np.sqrt(12), 0, 1)
    exponential = -np.expm1(-np.maximum(score + 1, 0))
    return np.choose(kind - NORMAL, [ndtr(score), uniform, exponential])
