"""The k nearest neighbours in any metric, by whichever index suits the points."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._core.cache import derived
from .._core.memory import require_memory
from .._core.parallel import Run
from .kdtree import KDTree
from .metric import Metric
from .points import Panel, Points
from .sketch import Sketch
from .tile_neighbors import coded_neighbors, graph_neighbors, tile_neighbors
from .tree_neighbors import scanned_share, tree_neighbors

# Up to the first width a tree always wins, and past the second it is not tried.
TREE_FEATURES = (7, 128)
# Codes pay for their making from this many columns, queries, and terms of all their distances.
CODED_FEATURES, CODED_QUERIES, CODED_TERMS = 8, 100, 2e6
LONG_LIST = 64  # with more neighbours than this, rows are taken in chunks to bound the memory


def is_graph(points: Points) -> bool:
    return points.metric.name == "precomputed" and sp.issparse(points.data)


def suits_codes(points: Points, queries: Points | None = None) -> bool:
    """Whether tiles from the queries (by default the points) should run on int16 codes."""
    rows, n_queries = points.data, len(points if queries is None else queries)
    return (
        points.metric.order in (1, 2)
        and isinstance(rows, np.ndarray)
        and (queries is None or isinstance(queries.data, np.ndarray))
        and rows.shape[1] >= CODED_FEATURES
        and min(n_queries, len(rows)) >= CODED_QUERIES
        and n_queries * rows.size >= CODED_TERMS
        and len(rows) < 2**32
    )


def sketch_of(points: Points, run: Run) -> Sketch:
    return Sketch(points.data, run, points.metric.order == 1).store(heads=len(points) >= 3000)


def _new_tree(points: Points, run: Run) -> KDTree | None:
    order, rows = points.metric.order, points.data
    if order is None or not isinstance(rows, np.ndarray) or rows.shape[1] > TREE_FEATURES[1]:
        return None
    return KDTree(rows, run, order, leaf_size=min(64, 16 * max(2, rows.shape[1])))


def _tree_for(points: Points, run: Run) -> KDTree | None:
    """A kd-tree, if a trial search shows that it prunes enough to beat tiles."""
    if (tree := _new_tree(points, run)) is None:
        return None
    n_samples, n_features = points.data.shape
    # The share of all pairs that a tree can scan in the time that tiles take, as measured. Tiles
    # start slowly, since at first every pair enters a list.
    enough = (0.15 if suits_codes(points) else 0.4) + 6000 / (n_samples * n_features)
    is_sure = n_features <= TREE_FEATURES[0] or enough >= 1
    return tree if is_sure or scanned_share(tree, 10, 32, enough) <= enough else None


class NeighborSearch:
    """An index over `points`. A point is its own neighbour, and ties go to the lowest index.

    It may be kept, and used by several threads at once. `tree` is its kd-tree, if it has one.
    """

    def __init__(self, points: Points, run: Run) -> None:
        self.points = points
        self.tree = _tree_for(points, run)
        self.codes_are_coarse = False  # set once they have failed to tell most rows' neighbours

    def nearest(
        self, k: int, run: Run, queries: Points | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(distances, indices) of the k nearest points of each query, nearest first.

        The queries are the points themselves by default. Neighbours that a sparse graph lacks
        are infinitely far, and have the index -1.
        """
        count = len(self.points if queries is None else queries)
        require_memory(40.0 * count * k, f"A list of {k:,} neighbours for each row", "Use fewer.")
        _, reduced, indices = self.reduced(k, k, run, queries)
        return self.points.to_distances(reduced), indices

    def kth_distances(self, k: int, run: Run, queries: Points | None = None) -> np.ndarray:
        """The distance to each query's k-th nearest point, in memory linear in the rows."""
        return self.points.to_distances(self.reduced(k, 0, run, queries)[0])

    def reduced(
        self, k: int, n_kept: int, run: Run, queries: Points | None = None, by_row: bool = True
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(k-th distances, distances, indices of the `n_kept` nearest), in reduced distances.

        If not `by_row`, `tree`, if there is one, numbers points by position and breaks ties freely.
        """
        if not 1 <= k <= len(self.points):
            raise ValueError(f"Cannot find {k} neighbours among n_samples={len(self.points)}.")
        tree, count = self.tree, len(self.points if queries is None else queries)
        # Long lists can cost tiles more than all their distances; the tree's pools cost little.
        is_long = k > LONG_LIST and 8 * k * (k + 300) > self.points.data.size
        if tree is None and is_long and count >= CODED_QUERIES:
            tree, by_row = _new_tree(self.points, run), True
        if tree is not None:
            rows = None if queries is None else queries.data
            return tree_neighbors(tree, rows, k, n_kept, run, by_row)
        step = max(256, max(count * LONG_LIST, 1 << 22) // k)
        kth, reduced = np.empty(count), np.empty((count, n_kept))
        indices = np.empty((count, n_kept), np.intp)
        for start in range(0, count, step):
            part = slice(start, min(start + step, count))
            rows = None if step >= count else np.arange(part.start, part.stop)
            distances, points = self._lists(k, run, queries, rows)
            kth[part] = distances[:, -1]
            reduced[part], indices[part] = distances[:, :n_kept], points[:, :n_kept]
        return kth, reduced, indices

    @cached_property
    def _panel(self) -> Panel:
        return Panel(self.points)

    def _lists(
        self, k: int, run: Run, queries: Points | None, rows: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        source = self.points if queries is None else queries
        if is_graph(source):
            return graph_neighbors(self.points, queries, rows, k, run)
        if not suits_codes(self.points, queries):
            return tile_neighbors(self._panel, queries, rows, k, run)
        if rows is not None:
            queries = source.take(rows)
        reduced, indices = coded_neighbors(
            sketch_of(self.points, run), self.points, queries, k, run
        )
        unsure = np.flatnonzero(indices[:, 0] < 0)
        if 2 * len(unsure) > len(indices):
            self.codes_are_coarse = True
            return tile_neighbors(self._panel, queries, None, k, run)
        if len(unsure):
            reduced[unsure], indices[unsure] = tile_neighbors(self._panel, queries, unsure, k, run)
        return reduced, indices


def fitted_search(estimator: object, metric: Metric, rows: Any, run: Run) -> NeighborSearch:
    """The index over the rows that a fit stored, built for the first `predict` and then kept."""
    return derived(estimator, rows, lambda: NeighborSearch(metric.restore(rows), run))
