"""STING's region queries: a walk down the hierarchy that keeps only the relevant cells."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._cells import connect, key_coordinates
from .cells import Cells
from .levels import Hierarchy, share_bounds, statistics

_ROUNDING = 1 - 1e-9  # a cell or a region exactly at a limit meets it


@dataclass(frozen=True)
class Region:
    """Connected cells that answer a `STING.query`.

    Attributes
    ----------
    cells : ndarray of shape (n_cells, n_features)
        Each cell's place along each axis, counted from the root's low corner.
    boxes : ndarray of shape (n_cells, 2, n_features)
        Each cell's low and high corner.
    area : float
        A length with one spatial column, and a volume with three.
    count : int
    density : float
        Rows per unit of area.
    share : (float, float)
        Bounds on the share of the rows that meet the query's conditions.
    mean, std, min, max : dict
        Each attribute's statistics over the region's rows, by name.
    """

    cells: np.ndarray = field(repr=False)
    boxes: np.ndarray = field(repr=False)
    area: float
    count: int
    density: float
    share: tuple[float, float]
    mean: dict[Any, float]
    std: dict[Any, float]
    min: dict[Any, float]
    max: dict[Any, float]


@dataclass(frozen=True)
class Query:
    """A checked question. Each pair is an inclusive (low, high)."""

    density: tuple[float, float]
    area: tuple[float, float]
    conditions: dict[int, tuple[float, float]]  # by the attribute's position
    share: float
    z: float
    within: np.ndarray | None
    level: int


def find_regions(hierarchy: Hierarchy, query: Query, names: list) -> list[Region]:
    """The regions that answer the query, largest first."""
    lattice, cell_area = hierarchy.lattice, hierarchy.lattice.cell_area(query.level)
    if not 0 < cell_area < np.inf:
        raise ValueError("The scale of X is too extreme for a cell to have an area; rescale it.")
    cells, shares = _relevant_cells(hierarchy, query, cell_area)
    labels = connect(cells.keys, lattice.n_axes, query.level)
    totals, sizes = cells.grouped(labels), np.bincount(labels)
    shares = [np.bincount(labels, bound * cells.counts) / totals.counts for bound in shares]
    coordinates = key_coordinates(cells.keys[np.argsort(labels, kind="stable")], lattice.n_axes)
    boxes, ends, areas = lattice.boxes(coordinates, query.level), sizes.cumsum(), sizes * cell_area
    chosen = np.flatnonzero(_between(areas, *query.area))
    described = np.stack(statistics(totals), axis=1)
    regions = []
    for i in chosen[np.argsort(-sizes[chosen], kind="stable")].tolist():
        own, area, count = slice(ends[i] - sizes[i], ends[i]), areas.item(i), totals.counts.item(i)
        share = shares[0].item(i), shares[1].item(i)
        by_name = (dict(zip(names, row, strict=True)) for row in described[i].tolist())
        regions.append(
            Region(coordinates[own], boxes[own], area, count, count / area, share, *by_name)
        )
    return regions


def _relevant_cells(hierarchy: Hierarchy, query: Query, cell_area: float) -> tuple[Cells, Any]:
    """The relevant cells of the query's level, and bounds on their share of matching rows."""
    lattice = hierarchy.lattice
    fewest = max(query.density[0] * cell_area * _ROUNDING, 1)
    chosen = np.zeros(1, np.intp)
    for level in range(query.level + 1):
        if level:
            chosen = hierarchy.children(level - 1, chosen)
        chosen = chosen[hierarchy.cells[level].counts[chosen] >= fewest]
        if query.within is not None:
            keys = hierarchy.cells[level].keys[chosen]
            boxes = lattice.boxes(key_coordinates(keys, lattice.n_axes), level)
            overlap = (boxes[:, 0] < query.within[1]) & (boxes[:, 1] > query.within[0])
            chosen = chosen[overlap.all(axis=1)]
        cells = hierarchy.cells[level][chosen]
        shares = _joint_share(cells, hierarchy.types[level][chosen], query)
        # A parent is relevant if it may hold the matching rows of just one cell at the bottom.
        needed = query.share * _ROUNDING * (cells.counts if level == query.level else fewest)
        relevant = shares[1] * cells.counts >= needed
        chosen = chosen[relevant]
    relevant &= _between(cells.counts / cell_area, *query.density)
    return cells[relevant], shares[:, relevant]


def _joint_share(cells: Cells, types: np.ndarray, query: Query) -> np.ndarray:
    """Fréchet's bounds for all conditions at once, which assume nothing of their dependence."""
    joint = np.ones((2, len(cells.keys)))
    for value, (low, high) in query.conditions.items():
        least, most = share_bounds(cells, types, value, low, high, query.z)
        joint = np.stack([np.maximum(joint[0] + least - 1, 0), np.minimum(joint[1], most)])
    return joint


def _between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return (values >= low * _ROUNDING) & (values * _ROUNDING <= high)
