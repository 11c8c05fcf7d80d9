"""Bottom-up merge trees: `linkage`, and the choice of a way to compute each method."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._core.checks import check_choice
from .._core.inputs import SMALLEST
from .._core.memory import available_memory, require_memory
from .._core.parallel import Run
from .._core.sorting import argsort
from .._search.kdtree import KDTree
from .._search.matrix_prim import matrix_tree
from .._search.merges import linkage_matrix
from .._search.metric import Metric
from .._search.pairwise import distance_matrix
from .._search.points import Points
from .._search.spanning import spanning_tree
from ._centers import Centers, FewCenters, near_origin
from ._matrix import Matrix, matrix_bytes
from ._members import Members
from ._merging import Clusters, merge_closest, merge_reciprocal, never_falling
from ._single import condensed_tree
from ._triangle import expand
from .inputs import fits, is_cheap, read_points

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
_BY_CENTERS = ("ward", "centroid", "median")
_MAY_FALL = ("centroid", "median")  # a merge can be lower than the one before it
_SQUARED_METRICS = ("sqeuclidean", "cosine", "correlation")
_ADVICE = (
    "From rows, 'single', 'ward', 'centroid' and 'median' linkage need no matrix, nor does "
    "'average' with metric='cosine'; nor do Birch, CURE and HDBSCAN."
)
_MAX_FEATURES = 32  # up to here, merging from the rows first is faster than the whole matrix
# Up to so many rows, the whole matrix is the fastest way, or with few features all the centres.
_FEW_ROWS, _FEW_FEATURES = 600, 12
_WHOLE_BYTES = 1 << 31  # a larger square matrix is not made only to speed up chains
_BEYOND_CACHE = 20_000  # from so many rows on, it pays to store near ones together
_WORTH_HASHING = 128  # rows, to merge the equal ones before making a matrix
_EUCLIDEAN = Metric()

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]


def linkage(
    X: Any,
    method: str = "single",
    metric: str | Callable[..., float] = "euclidean",
    *,
    p: float | None = None,
    metric_params: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """The merge tree of agglomerative clustering, as SciPy's linkage matrix.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), (n_samples, n_samples) or (n_pairs,)
        Rows; or a square matrix of distances, with ``metric="precomputed"``; or, if it has one
        dimension, a condensed matrix such as ``pdist`` returns. It is never changed.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median"}
        The distance between clusters, as SciPy defines it. The last three need Euclidean
        distances.
    metric : str or callable, default="euclidean"
        Any of the package's metrics.
    p : float, optional
        The power for ``metric="minkowski"``.
    metric_params : dict, optional
        More arguments of the metric.
    n_jobs : int, optional
        Threads; None is every usable core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Z : ndarray of shape (n_samples - 1, 4)
        Row i merges clusters ``Z[i, 0]`` and ``Z[i, 1]`` at height ``Z[i, 2]`` into cluster
        ``n_samples + i``, which has ``Z[i, 3]`` rows.

    Notes
    -----
    From rows, single, Ward, centroid and median linkage take O(n_samples) memory, and from about
    O(n_samples log n_samples) time with few features to O(n_samples^2) with many. So do average
    and weighted linkage with the cosine, correlation or squared Euclidean metric. The rest takes
    O(n_samples^2) time and up to 8 n_samples^2 bytes; what cannot fit raises MemoryError at once.

    Examples
    --------
    >>> linkage([[0], [1], [5], [7]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 2. , 2. ],
           [4. , 5. , 5.5, 4. ]])
    """
    check_choice("method", method, METHODS)
    measure = Metric.of(metric, p, metric_params)
    X = X if hasattr(X, "shape") else np.asarray(X, object if measure.name == "gower" else None)
    if len(X.shape) == 1:
        measure = Metric.of("precomputed")
    with measure.run(n_jobs, verbose) as run:
        points, Z = agglomerate(X, method, measure, run)
    if measure.name != "precomputed" and _looks_like_distances(points.source):
        warnings.warn(
            "X looks like a square matrix of distances, but was read as rows. If it is one, pass "
            "metric='precomputed'.",
            stacklevel=2,
        )
    return Z


def agglomerate(
    X: Any, method: str, metric: Metric, run: Run, estimator: Any = None
) -> tuple[Points, np.ndarray]:
    """(the points that X was read as, their linkage matrix)."""
    if method in _BY_CENTERS and metric.name not in ("euclidean", "precomputed"):
        raise ValueError(f"{method!r} linkage needs metric='euclidean', got {metric.name!r}.")
    points, condensed = read_points(X, metric, run, estimator)
    if len(points) == 1:
        return points, np.empty((0, 4))
    if method == "single":
        return points, linkage_matrix(*_spanning_edges(points, condensed, run))
    if metric.name == "precomputed":
        edges = _from_matrix(points if condensed is None else condensed, len(points), method, run)
        given = points.data if condensed is None else condensed
        if method in _BY_CENTERS and edges[2].max() < SMALLEST and 0 < given.max() < SMALLEST:
            raise ValueError(
                f"The scale of X is too extreme to square: its distances reach only "
                f"{given.max():.3g}. Rescale them to above {SMALLEST:g}."
            )
    else:
        edges = _from_rows(points, method, run)
    return points, linkage_matrix(*edges) if method in _MAY_FALL else by_height(edges, run)


def by_height(edges: Edges, run: Run) -> np.ndarray:
    """The linkage matrix of merges that are listed with parts before wholes."""
    never_falling(*edges)
    order = argsort(edges[2], run)
    return linkage_matrix(edges[0][order], edges[1][order], edges[2][order])


def _spanning_edges(points: Points, condensed: np.ndarray | None, run: Run) -> Edges:
    if condensed is not None:
        run.begin("Spanning tree")
        sources, targets, lengths = condensed_tree(condensed, len(points), run)
    elif points.metric.name != "precomputed" and len(points) <= _few_for_prim(points):
        sources, targets, lengths = matrix_tree(distance_matrix(points, None, run), None, run)
    else:
        return spanning_tree(points, run)[:3]
    order = argsort(lengths, run)
    return sources[order], targets[order], lengths[order]


def _few_for_prim(points: Points) -> int:
    """The rows up to which a matrix is faster than a search; the search slows with the features."""
    return min(max(150, 50 * points.data.shape[1]), 800)


def _from_rows(points: Points, method: str, run: Run) -> Edges:
    name, (n_samples, n_features) = points.metric.name, points.data.shape
    has_centers = method in _BY_CENTERS or (name in _SQUARED_METRICS and method != "complete")
    # On such wide rows a matrix is faster, above all with many ties, and about as large as they.
    is_wide = n_features > _FEW_FEATURES and n_samples <= max(_FEW_ROWS, 4 * n_features)
    if has_centers and not is_wide:
        kept, absorbed, reduced = _from_centers(points.data, method, run)
        return kept, absorbed, points.to_distances(reduced)
    if n_samples > _FEW_ROWS and n_features <= _MAX_FEATURES:
        if name == "euclidean":
            return _from_members(points, method, run)
        if method == "complete" and points.metric.order == 2:  # it needs only the distances' order
            embedded = _EUCLIDEAN.points(points.data, run)
            kept, absorbed, heights = _from_members(embedded, method, run)
            return kept, absorbed, points.to_distances(heights**2)
    if points.metric.order is not None and n_samples >= _WORTH_HASHING:
        _require_matrix(matrix_bytes(n_samples), n_samples)
        twins = Clusters(n_samples, run)
        twins.merge_twins(np.asarray(points.data, np.float64))
        if twins.n_live < n_samples:
            return _finished(twins, twins.edges(), points.take(twins.live()), method, run)
    return _from_matrix(points, n_samples, method, run)


def _from_centers(X: np.ndarray, method: str, run: Run) -> Edges:
    """The heights are squared."""
    run.begin("Merging", len(X))
    if len(X) <= _FEW_ROWS and X.shape[1] <= _FEW_FEATURES:
        return _merged(FewCenters(Points(_EUCLIDEAN, near_origin(X)[0]), method, run), method)
    if len(X) < _BEYOND_CACHE or X.shape[1] > _MAX_FEATURES:
        return _merged(Centers(near_origin(X)[0], method, run), method)
    order = KDTree(X, run, leaf_size=64).order
    centers = near_origin(X.take(order, axis=0))[0]
    clusters = Centers(centers, method, run, order)
    kept, absorbed, sq_heights = _merged(clusters, method)
    return order[kept], order[absorbed], sq_heights


def _from_members(points: Points, method: str, run: Run) -> Edges:
    # Merging from the rows can always get down to a quarter of them in reasonable time.
    n_samples = len(points)
    _require_matrix(n_samples**2 / 2, n_samples)
    most = max(n_samples // 4, math.isqrt(available_memory() // 10) if n_samples > 4000 else 4000)
    run.begin("Merging rows", n_samples)
    clusters = Members(near_origin(points.data)[0], method, run, most)
    kept, absorbed, sq_heights = _merged(clusters, method)
    run.begin("Distances")
    condensed = clusters.matrix(points)[:, None]
    return _finished(clusters, (kept, absorbed, np.sqrt(sq_heights)), condensed, method, run)


def _finished(
    clusters: Clusters, edges: Edges, live: Points | np.ndarray, method: str, run: Run
) -> Edges:
    """The merges so far, and those of the `live` clusters' points or condensed matrix."""
    if clusters.n_live == 1:
        return edges
    later = _from_matrix(live, clusters.n_live, method, run, clusters.live_sizes())
    names = clusters.live()
    return (
        np.concatenate([edges[0], names[later[0]]]),
        np.concatenate([edges[1], names[later[1]]]),
        np.concatenate([edges[2], later[2]]),
    )


def _from_matrix(
    source: Points | np.ndarray,
    n_samples: int,
    method: str,
    run: Run,
    sizes: np.ndarray | None = None,
) -> Edges:
    _require_matrix(matrix_bytes(n_samples), n_samples)
    n_bytes, squared = 8.0 * n_samples**2, method in _BY_CENTERS
    has_room = fits(n_bytes)
    # The closest pair is known only once every row has been read, so each is needed twice.
    keeps_all = method in _MAY_FALL and has_room
    run.begin("Distances")
    if not isinstance(source, Points):
        if keeps_all or (has_room and n_bytes <= _WHOLE_BYTES):
            source = expand(source, n_samples, run, squared)
    elif n_samples <= _FEW_ROWS or (has_room and not is_cheap(source)):
        source = distance_matrix(source, None, run)
        if squared:
            source *= source
    run.begin("Merging", n_samples)
    clusters = Matrix(source, n_samples, method, run, sizes, keeps_all)
    kept, absorbed, heights = _merged(clusters, method)
    return kept, absorbed, np.sqrt(np.maximum(heights, 0)) if method in _BY_CENTERS else heights


def _require_matrix(n_bytes: float, n_samples: int) -> None:
    require_memory(n_bytes, f"The matrix of distances for {n_samples:,} rows", _ADVICE)


def _merged(clusters: Clusters, method: str) -> Edges:
    if method in _MAY_FALL:
        merge_closest(clusters)
    else:
        merge_reciprocal(clusters)
    return clusters.edges()


def _looks_like_distances(X: np.ndarray) -> bool:
    is_hollow = X.shape[0] == X.shape[1] > 2 and not X.diagonal().any()
    return bool(is_hollow and X.any() and X.min() >= 0 and np.allclose(X, X.T))
