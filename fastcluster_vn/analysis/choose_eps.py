"""Choosing DBSCAN's radius."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.checks import check_int
from .._core.sampling import sample_rows
from .._search.merges import linkage_matrix
from .._search.metric import Metric
from .._search.neighbors import NeighborSearch, is_graph
from .._search.points import Points
from .._search.spanning import SpanningTree, spanning_tree
from ..hierarchy._tree import labels_after
from .knee import knee

MOST_QUERIES = 20_000
OUTLIERS = 0.01  # the share of the farthest rows, which would pull the knee up to themselves
FACTORS = 2.0 ** (np.arange(-12, 25) / 12)  # of the knee: the radii that are tried
# To move off the knee, clusters must be this clear, and this many times as clear as at the knee.
LEAST_CLARITY, GAIN = 0.15, 1.2
LEAST_HEART = 20  # core rows; evenly spread rows fall into many smaller pieces by chance


@dataclass(frozen=True, eq=False)
class EpsChoice:
    """The result of `choose_eps`; `float()` of it is `eps`.

    Attributes
    ----------
    eps : float
        In the metric's unit: metres for "geo".
    distances : ndarray
        The curve: for each row, or for 20,000 of them, the radius at which it is a core row.
        Sorted.
    min_samples : int
    """

    eps: float
    distances: np.ndarray
    min_samples: int

    def __float__(self) -> float:
        return self.eps


def choose_eps(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict | None = None,
    n_jobs: int | None = None,
    verbose: int = False,
) -> EpsChoice:
    """The radius for `DBSCAN`, from the knee of the sorted neighbour distances (Ester et al. 1996).

    Radii from about half the knee to 3.5 times it are tried on one spanning tree. The knee gives
    way to one whose clusters are clearly more distinct and stable, since by itself it breaks up
    thin clusters and joins those that touch.

    Parameters
    ----------
    X : array-like, frame or CSR matrix of shape (n_samples, n_features)
    min_samples : int, default=5
        As for `DBSCAN`: a row counts itself. With 1, the curve is that of 2.
    metric, p, metric_params
        As for `DBSCAN`.
    n_jobs : int, optional
        Threads; None for every usable core.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    EpsChoice

    Notes
    -----
    At most 20,000 rows are searched for, among all the rows, so the knee suits the whole of X. The
    tree is of those rows alone, and costs what `HDBSCAN` does on them.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastcluster_vn import DBSCAN, choose_eps
    >>> X, _ = make_blobs(600, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    >>> eps = choose_eps(X, min_samples=10).eps
    >>> int(DBSCAN(eps, min_samples=10).fit_predict(X).max()) + 1
    3
    """
    k = max(check_int("min_samples", min_samples), 2)
    distance = Metric.of(metric, p, metric_params)
    with distance.run(n_jobs, verbose) as run:
        points = distance.read(X, run, sparse=True)
        if len(points) < k:
            raise ValueError(f"X has {len(points)} sample(s), but min_samples needs {k}.")
        # A query's cost grows with `min_samples`, so the sample shrinks.
        n_queries = min(MOST_QUERIES, max(10**7 // k, 100))
        if len(points) > n_queries:
            tree, queries = None, _sample(points, n_queries)
            distances = np.sort(NeighborSearch(points, run).kth_distances(k, run, queries))
        else:
            tree = spanning_tree(points, run, k)
            distances = np.sort(tree.core_distances)
        if (radius := _knee_radius(distances)) is None:
            if distances[-1] > 0:
                raise ValueError(f"No row of the sparse matrix has {k - 1} stored distances.")
            gaps = (tree or spanning_tree(queries, run)).weights  # every row has enough copies
            least = min(gaps[(gaps > 0) & (gaps < np.inf)][:1], default=1.0)
            return EpsChoice(float(least) / 2, distances, min_samples)
        if tree is None and is_graph(points):  # a sample of it would lack the neighbours
            tree = spanning_tree(points, run, k)
        elif tree is None:
            tree = spanning_tree(queries, run, max(k * n_queries // len(points), min(k, 5)))
    return EpsChoice(radius * _best_factor(tree), distances, min_samples)


def _sample(points: Points, size: int) -> Points:
    return points.take(np.arange(len(points))[sample_rows(len(points), size)])


def _knee_radius(distances: np.ndarray) -> float | None:
    """The knee of the upper half of the sorted radii, or their end if there is none."""
    usable = distances[(distances > 0) & (distances < np.inf)]
    if not len(usable):
        return None
    upper = usable[: len(usable) - int(OUTLIERS * len(usable))]
    upper = upper[len(upper) // 2 :]
    return float(upper[knee(np.arange(len(upper)), upper) or -1])


def _best_factor(tree: SpanningTree) -> float:
    """The multiple of the tree's own knee at which its clusters are clearest."""
    radius = _knee_radius(np.sort(tree.core_distances))
    if radius is None or len(tree.core_distances) < 2 * LEAST_HEART:
        return 1.0
    Z = linkage_matrix(tree.sources, tree.targets, tree.weights)
    # Nothing changes between radii that have the same number of merges below them.
    n_merges = tree.weights.searchsorted(radius * FACTORS, "right").tolist()
    cuts = {count: labels_after(Z, np.arange(len(Z)) < count) for count in set(n_merges)}
    spans = list(zip(n_merges, n_merges[3:], strict=False))  # from a step below to two above
    clarities = {span: _clarity(cuts[span[0]], cuts[span[1]]) for span in set(spans)}
    scores = np.array([clarities[span] for span in spans])
    factors = FACTORS[1:-2]
    is_clearer = scores.max() > max(LEAST_CLARITY, GAIN * scores[factors == 1][0])
    return float(factors[scores.argmax()]) if is_clearer else 1.0


def _clarity(finer: np.ndarray, coarser: np.ndarray) -> float:
    """The chance that one row is in the heart of a cluster, and another in a different cluster.

    A cluster of `coarser` has its largest part in `finer` as its heart. This is low if there is one
    cluster, if most rows are noise, or if the clusters are fragments that are about to merge.
    """
    parts, sizes = np.bincount(finer), np.bincount(coarser)
    owners, hearts = np.empty_like(parts), np.zeros_like(sizes)
    owners[finer] = coarser
    np.maximum.at(hearts, owners, parts)
    real = hearts >= LEAST_HEART
    n_clustered = max(sizes[sizes > 1].sum(), 1)  # a row on its own is noise
    return float(hearts[real] @ (1 - sizes[real] / n_clustered) / len(finer))
