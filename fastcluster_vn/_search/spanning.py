"""The minimum spanning tree of points in any metric, plain or by mutual reachability.

Each point's few nearest neighbours settle most edges. What is left is found on the kd-tree in
few dimensions, and by tiles otherwise.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse as sp
from scipy.sparse.csgraph import connected_components

from .._core.parallel import Run
from .._core.sorting import argsort
from .boruvka import finish_on_tree
from .forest import Forest, kruskal
from .matrix_prim import matrix_tree
from .metric import Metric
from .neighbors import NeighborSearch, is_graph, sketch_of, suits_codes
from .pairwise import distance_matrix
from .points import Points
from .prim import finish_by_prim

MOST_CALLED = 6000  # up to this many rows, a matrix saves calling a metric twice for a pair
MOST_WIDE, WIDE = 300, 48  # so few rows of so many columns are also faster through a matrix
LISTED_ON_TREE, LISTED_BY_TILES = 6, 12  # neighbours of a point, counting itself
NARROW = 16  # columns up to which boxes also prune the search from one far cluster to another


class SpanningTree(NamedTuple):
    """The edges, lightest first, and each row's distance to its `min_samples`-th nearest."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    core_distances: np.ndarray


def spanning_tree(
    points: Points, run: Run, min_samples: int = 1, alpha: float = 1, lonely: float = np.inf
) -> SpanningTree:
    """An edge weighs the largest of its length over `alpha` and its ends' core distances.

    A row counts among its own neighbours, so `min_samples=1` gives the plain tree. The parts of a
    sparse graph that no edge connects are joined at infinity, and its rows with too few neighbours
    have the core distance `lonely`. Among equally light trees, the same one is chosen on any
    number of threads. Memory is linear in the rows.
    """
    if is_graph(points):
        return _of_graph(points, run, min_samples, alpha, lonely)
    if points.metric.name == "precomputed" and points.ids is None:
        return _of_matrix(points.data, run, min_samples, alpha)
    if _matrix_pays(points):
        return _of_matrix(distance_matrix(points, None, run), run, min_samples, alpha)
    return _of_rows(NeighborSearch(points, run), run, min_samples, alpha)


def _matrix_pays(points: Points) -> bool:
    if points.metric.name == "callable":
        return len(points) <= MOST_CALLED
    is_plain = points.metric.order in (1, 2) and isinstance(points.data, np.ndarray)
    return is_plain and len(points) <= MOST_WIDE and points.data.shape[1] >= WIDE


def _of_rows(search: NeighborSearch, run: Run, min_samples: int, alpha: float) -> SpanningTree:
    points, tree = search.points, search.tree
    n_listed = min(LISTED_BY_TILES if tree is None else LISTED_ON_TREE, len(points))
    run.begin("Nearest neighbours")
    cores, reduced, indices = search.reduced(
        max(min_samples, n_listed), n_listed, run, by_row=False
    )
    if cores.max() == np.inf:
        raise ValueError("The scale of X is too extreme: distances overflow.")
    if min_samples < n_listed:
        cores[:] = 0 if min_samples == 1 else reduced[:, min_samples - 1]
    core_distances = cores if min_samples == 1 else points.to_distances(cores)
    if alpha != 1:
        cores = np.array([points.to_reduced(alpha * distance) for distance in core_distances])
    if tree is not None and (points.data.shape[1] <= NARROW or _hang_together(indices)):
        run.begin("Spanning tree", np.log2(len(points)) / 2 + 1)
        forest = Forest(cores, reduced, indices, run)
        finish_on_tree(forest, tree, run)
    else:
        forest = _grown_by_tiles(search, cores, reduced, indices, run)
    rows = None if tree is None else tree.order
    sources, targets, weights = forest.sorted_edges(rows, run)
    del forest, reduced, indices
    if rows is not None and min_samples > 1:
        core_distances[rows] = core_distances.copy()
    edges = SpanningTree(sources, targets, points.to_distances(weights), core_distances)
    return _unscaled(edges, alpha)


def _hang_together(neighbors: np.ndarray) -> bool:
    """Whether the lists connect nearly all points."""
    n_samples, width = neighbors.shape
    starts = np.arange(0, neighbors.size + 1, width)
    graph = sp.csr_array((np.ones(neighbors.size), neighbors.ravel(), starts), (n_samples,) * 2)
    return np.bincount(connected_components(graph, directed=False)[1]).max() > 0.9 * n_samples


def _grown_by_tiles(
    search: NeighborSearch, cores: np.ndarray, reduced: np.ndarray, indices: np.ndarray, run: Run
) -> Forest:
    points, twins = search.points, indices[:, 0].copy()
    forest = Forest(cores, reduced, indices, run)
    forest.grow_from_lists(run)
    if forest.n_components == 1:
        return forest
    order = argsort(cores, run)
    if points.metric.order in (1, 2, np.inf):  # one copy of a point stands for the later ones
        is_copy = (twins < np.arange(len(twins))) & (forest.components[twins] == forest.components)
        order = order[~is_copy[order]]
    order = order[argsort(forest.components[order], run)]
    points = points.take(order if search.tree is None else search.tree.order[order])
    is_coded = suits_codes(points) and not search.codes_are_coarse
    finish_by_prim(forest, order, points, sketch_of(points, run) if is_coded else None, run)
    return forest


def _of_matrix(D: np.ndarray, run: Run, min_samples: int, alpha: float) -> SpanningTree:
    D = D.T if D.flags.f_contiguous else D
    cores = np.zeros(len(D))
    if min_samples > 1:
        run.begin("Nearest neighbours")
        cores = NeighborSearch(Points(Metric("precomputed"), D), run).kth_distances(
            min_samples, run
        )
    sources, targets, weights = matrix_tree(D, alpha * cores, run)
    order = argsort(weights, run)
    return _unscaled(SpanningTree(sources[order], targets[order], weights[order], cores), alpha)


def _unscaled(tree: SpanningTree, alpha: float) -> SpanningTree:
    """Cores were multiplied by `alpha` instead of lengths divided; ties in them must survive."""
    if alpha == 1:
        return tree
    cores = tree.core_distances[[tree.sources, tree.targets]].max(axis=0)
    weights = np.where(tree.weights <= alpha * cores, cores, tree.weights / alpha)
    order = np.argsort(weights, kind="stable")
    return SpanningTree(
        tree.sources[order], tree.targets[order], weights[order], tree.core_distances
    )


def _of_graph(
    points: Points, run: Run, min_samples: int, alpha: float, lonely: float
) -> SpanningTree:
    """An edge may be stored in either direction. Edges at infinity from row 0 tie up the parts."""
    run.begin("Spanning tree")
    cores = NeighborSearch(points, run).kth_distances(min_samples, run)
    cores[cores == np.inf] = lonely
    n_samples, graph = len(points), points.data.tocoo()
    weights = np.maximum(cores[graph.row], cores[graph.col])
    np.maximum(weights, graph.data.astype(np.float64, copy=False) / alpha, out=weights)
    order = argsort(weights, run)
    sources = np.r_[graph.row[order], np.zeros(n_samples, np.intp)]
    targets = np.r_[graph.col[order], np.arange(n_samples)]
    weights = np.r_[weights[order], np.full(n_samples, np.inf)]
    chosen = kruskal(sources, targets, n_samples)
    return SpanningTree(sources[chosen], targets[chosen], weights[chosen], cores)
