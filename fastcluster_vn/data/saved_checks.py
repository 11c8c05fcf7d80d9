"""What a loaded model must satisfy before a kernel may read it.

Kernels trust their arrays, and checksums do not stop a file that was edited. So whatever reaches
a kernel is checked here for its type, its shape and, if it is an index, its range. What only
Python reads can at worst raise an exception.
"""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse as sp

from .._core.arrays import DTYPES
from .._core.inputs import FLOATS
from .._search.metric import NAMES, ON_SPHERE, Metric

_LARGEST = 1e150  # its square is finite
_F8, _I4, _I8 = (np.float64,), (np.int32,), (np.int64,)
_ON_UNIT_SPHERE = ("cosine", "correlation", *ON_SPHERE)  # their points have one more column
_SOME = -1  # in a shape: any length but 0


class _State:
    """Checks of one object's attributes. Each returns the value that it checked."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def require(self, name: str, holds: Any, fault: str = "does not fit the rest") -> None:
        if not holds:
            raise ValueError(f"{type(self.owner).__name__}.{name} {fault}")

    def get(self, name: str) -> Any:
        self.require(name, name in vars(self.owner), "is missing")
        return vars(self.owner)[name]

    def part(self, name: str, kind: str) -> Any:
        self.require(name, type(self.get(name)).__name__ == kind, f"is not a {kind}")
        return self.get(name)

    def integer(self, name: str, low: int = 0, high: int = 2**62) -> int:
        value = self.get(name)
        self.require(name, isinstance(value, int | np.integer) and low <= value <= high)
        return int(value)

    def real(self, name: str, low: float = 0, high: float = math.inf) -> float:
        value = self.get(name)
        self.require(name, isinstance(value, int | float) and low <= value <= high)
        return value

    def array(
        self,
        name: str,
        dtypes: tuple,
        shape: tuple[int | None, ...],
        within: tuple[float, float] | None = (-_LARGEST, _LARGEST),
        sparse: bool = False,
    ) -> Any:
        """None in `shape` is any length. `within` has inclusive ends, and rules out NaN."""
        value = self.get(name)
        is_usable = sp.issparse(value) and value.has_canonical_format
        self.require(name, is_usable if sparse else isinstance(value, np.ndarray), "is no array")
        self.require(name, value.dtype in dtypes, f"holds {value.dtype}")
        fits = value.ndim == len(shape) and all(
            wanted in (None, length) or (wanted == _SOME and length)
            for length, wanted in zip(value.shape, shape, strict=True)
        )
        self.require(name, fits, f"has the shape {value.shape}, which does not fit the rest")
        values = value.data if sparse else value
        if within and values.size:
            inside = within[0] <= values.min().item() and values.max().item() <= within[1]
            self.require(name, inside, "has values out of range")
        return value

    @property
    def n_features(self) -> int:
        return self.integer("n_features_in_", 1)

    def centers(self, name: str) -> int:
        return len(self.array(name, FLOATS, (_SOME, self.n_features)))

    def labels(self, n_samples: int = _SOME) -> np.ndarray:
        labels = self.array("labels_", _I8, (n_samples,))
        return self.array("labels_", _I8, (n_samples,), (-1, len(labels) - 1))

    def metric(self) -> Metric:
        metric = self.part("_metric", "Metric")
        self.require("_metric", metric.name not in ON_SPHERE or self.n_features == 2)
        self.require("_metric", not metric.gower or len(metric.gower.kinds) == self.n_features)
        return metric

    def points(self, name: str) -> int:
        """Checks what `Points.stored` gave, and returns the number of points."""
        metric, width = self.metric(), self.n_features
        if metric.name == "precomputed":
            return len(self.array(name, _I8, (_SOME,), (0, width - 1)))
        if metric.name in _ON_UNIT_SPHERE:
            width += 1
        elif metric.name == "jaccard" and not metric.sparse:
            return len(self.array(name, _F8, (_SOME, -(-width // 64)), None))
        within = None if metric.name == "gower" else (-_LARGEST, _LARGEST)
        return self.array(name, FLOATS, (_SOME, width), within, metric.sparse).shape[0]


def _metric(state: _State) -> None:
    name, p = state.part("name", "str"), state.real("p", 1)
    state.require("name", name in NAMES and name != "callable" and not state.get("function"))
    usual = Metric.of(name, p)
    state.require("p", (usual.name, usual.p) == (name, p))
    state.part("params", "dict")
    state.part("gower", "Gower" if name == "gower" else "NoneType")
    dense_only = name in ("correlation", "gower", *ON_SPHERE)
    state.require("sparse", not (state.part("sparse", "bool") and dense_only))


def _gower(state: _State) -> None:
    kinds = state.part("kinds", "list")
    state.require("kinds", all(isinstance(kind, str) for kind in kinds))
    state.array("weights", _F8, (len(kinds),), (0, math.inf))
    for name in ("lows", "highs"):
        state.array(name, _F8, (len(kinds),), (-math.inf, math.inf))


def _centroids(state: _State) -> None:
    state.require("_metric", state.metric().order is not None)
    state.centers("cluster_centers_")


def _minibatch(state: _State) -> None:
    _centroids(state)
    k, width = state.get("cluster_centers_").shape
    stream = _State(state.part("_stream", "Stream"))
    stream.array("centers", _F8, (k, width + (state.metric().name in _ON_UNIT_SPHERE)))
    stream.array("counts", _F8, (k,), (0, math.inf))


def _prototypes(state: _State) -> None:
    columns = state.part("_columns", "list")
    state.require("_columns", all(type(column).__name__ == "MixedColumn" for column in columns))
    state.require("_columns", len(columns) == state.n_features)
    state.centers("_prototypes")
    state.array("_prototypes", _F8, (None, None))
    state.real("gamma_", 0, 1e300)


def _medoids(state: _State) -> None:
    state.points("_medoids")


def _labelled_rows(state: _State) -> int:
    return len(state.labels(state.points("_rows")))


def _merge_tree(state: _State) -> None:
    from ..hierarchy.tree import cut_tree

    n_samples = _labelled_rows(state)
    cut_tree(state.array("linkage_", _F8, (n_samples - 1, 4), (0, math.inf)), 1)


def _hdbscan(state: _State) -> None:
    _merge_tree(state)
    labels = state.get("labels_")
    state.integer("_min_samples", 1, len(labels))
    state.array("_reaches", _F8, (labels.max() + 1,), (0, math.inf))


def _optics(state: _State) -> None:
    n_samples = _labelled_rows(state)
    state.integer("_min_samples", 1, n_samples)
    order = state.array("ordering_", _I8, (n_samples,), (0, n_samples - 1))
    state.require("ordering_", np.bincount(order).max() == 1)
    state.array("predecessor_", _I8, (n_samples,), (-1, n_samples - 1))
    state.array("reachability_", _F8, (n_samples,), (0, math.inf))
    state.array("_radii", _F8, (state.get("labels_").max() + 1,), (0, math.inf))


def _dbscan(state: _State) -> None:
    labels, metric = state.labels(), state.metric()
    cores = state.array("core_sample_indices_", _I8, (None,), (0, len(labels) - 1))
    state.require("labels_", (labels[cores] >= 0).all())
    state.real("_limit")
    if metric.name == "precomputed":
        state.labels(state.n_features)
    else:
        within = None if metric.name == "gower" else (-_LARGEST, _LARGEST)
        shape = len(cores), state.n_features
        state.array("components_", DTYPES, shape, within, metric.sparse)


def _cure(state: _State) -> None:
    state.array("representative_labels_", _I8, (state.centers("representatives_"),))


def _birch(state: _State) -> None:
    state.require("_tree", state.part("_tree", "CFTree").means.shape[1] == state.n_features)
    state.array(
        "cluster_centers_", _F8, (_SOME if state.get("_by_center") else None, state.n_features)
    )
    state.array("subcluster_labels_", _I4 + _I8, (state.centers("subcluster_centers_"),))


def _subclusters(state: _State) -> None:
    count = len(state.array("means", _F8, (None, None)))
    for name, least in (("weights", 1e-320), ("errors", 0)):
        state.array(name, _F8, (count,), (least, math.inf))


def _cf_tree(state: _State) -> None:
    from ..hierarchy._birch import LONG_ROW

    branching = state.integer("branching_factor", 2, 2**24)
    width = (branching + 8) // 8 * 8
    means = state.array("means", _F8, (_SOME, _SOME, width), (-_LARGEST, math.inf))
    room, n_features, _ = means.shape
    weights = state.array("weights", _F8, (room, width), (0, _LARGEST))
    state.array("errors", _F8, (room, width), (0, math.inf))
    state.require("set_aside", state.part("set_aside", "Subclusters").means.shape[1] == n_features)
    state.integer("max_entries", 1)
    state.real("outlier_share", 0, 1)
    state.real("sq_threshold", 0, 1e308)
    n_nodes = state.integer("n_nodes", 1, room)
    children = state.array("children", _I4, (room, width))
    used = np.arange(width) < state.array("sizes", _I4, (room,), (0, width - 1))[:, None]
    level = np.array([state.integer("root", 0, n_nodes - 1)])
    seen = [level]
    for _ in range(state.integer("height", 0, min(n_nodes, 48))):
        state.require("sizes", used[level, 0].all() and not used[level, max(branching, 3)].any())
        level = children[level][used[level]]
        state.require("children", 0 <= level.min() <= level.max() < n_nodes >= len(level))
        seen.append(level)
    state.require("children", np.array_equal(np.sort(np.concatenate(seen)), np.arange(n_nodes)))
    state.require("sizes", used[level, 0].all() and not used[level, branching].any())
    state.require("children", (children[level][used[level]] < 0).all())
    # A vacant place lies at infinity, so that it is never the nearest.
    by_feature = means.reshape(room, width, -1).swapaxes(1, 2) if n_features >= LONG_ROW else means
    farthest = by_feature[:n_nodes].max(axis=1)
    state.require("means", np.where(used[:n_nodes], farthest <= _LARGEST, farthest == np.inf).all())
    state.require("weights", (weights[:n_nodes][used[:n_nodes]] > 0).all())
    state.require("n_entries", state.integer("n_entries") == used[level].sum())


def _lattice(state: _State) -> None:
    from ..grid.lattice import max_depth

    n_axes = len(state.part("lows", "tuple"))
    state.require("lows", 1 <= n_axes <= 3)
    depth = state.integer("depth", state.integer("first_depth"), max_depth(n_axes))
    for name, low, high in (
        ("lows", -1e300, 1e300),
        ("highs", -1e300, 1e300),
        ("scales", 1e-320, 1e308),
        ("offsets", 0, 2**depth - 1),
    ):
        values = state.part(name, "tuple")
        state.require(name, len(values) == n_axes and all(low <= v <= high for v in values))


def _cells(state: _State) -> None:
    from ..grid._moments import N_MOMENTS

    keys = state.array("keys", _I8, (_SOME,), (0, 2**62))
    state.require("keys", (keys[1:] > keys[:-1]).all())
    state.array("counts", _I8, keys.shape, (1, 2**53))
    state.array("moments", _F8, (len(keys), None, N_MOMENTS), None)


def _sting(state: _State) -> None:
    lattice, cells = state.part("_lattice", "Lattice"), state.part("_cells", "Cells")
    state.require("_lattice", lattice.n_axes == state.n_features)
    state.require("_cells", cells.keys[-1] < 2**lattice.key_bits)
    state.require("_cells", cells.moments.shape[1] == len(state.part("value_names_", "list")))
    key_bits = (state.integer("n_levels_", 1, lattice.depth + 1) - 1) * lattice.n_axes
    keys = state.array("_dense_keys", _I8, (None,), (0, 2**key_bits - 1))
    state.array("_dense_labels", _I8, keys.shape, (0, len(keys)))


def _clique(state: _State) -> None:
    edges = state.array("edges_", _F8, (state.n_features, _SOME))
    n_intervals = edges.shape[1] - 1
    state.require("edges_", 2 <= n_intervals <= 255)
    even, widths = np.linspace(edges[:, 0], edges[:, -1], n_intervals + 1, retstep=True)
    state.require("edges_", (abs(edges.T - even) < widths / 4 - 1e-305).all(), "are not even")
    for cluster in state.part("clusters_", "list"):
        state.require("clusters_", type(cluster).__name__ == "SubspaceCluster")
        own = _State(cluster)
        features = own.part("features", "tuple")
        own.require("features", all(type(j) is int and 0 <= j < len(edges) for j in features))
        own.array("units", _I4 + _I8, (_SOME, len(features) or _SOME), (0, n_intervals - 1))
        own.require("features", features)


def _mixture(state: _State) -> None:
    from ..model.fitted import as_fitted
    from ..model.gaussians import COVARIANCE_TYPES, covariance_shape

    kind, k = as_fitted(state.owner, "covariance_type"), state.centers("means_")
    state.require("covariance_type", kind in COVARIANCE_TYPES)
    state.array("weights_", FLOATS, (k,), (0, 1 + 1e-6))
    for name in ("covariances_", "precisions_cholesky_"):
        state.array(name, FLOATS, covariance_shape(kind, k, state.n_features), (-1e308, 1e308))


def _som(state: _State) -> None:
    shape = state.array("weights_", _F8, (_SOME, _SOME, state.n_features)).shape[:2]
    state.array("node_labels_", _I8, shape, (0, state.centers("cluster_centers_") - 1))
    state.array("hits_", _I8 + _F8, shape, (0, math.inf))


def _network(state: _State) -> None:
    state.array("wins_", _I8, (state.centers("cluster_centers_"),))


def _prepare(state: _State) -> None:
    encodings = state.part("encodings_", "list")
    state.require("encodings_", all(type(e).__name__.endswith("Encoding") for e in encodings))
    state.require("kept_", [e.name for e in encodings] == state.get("kept_") != [])


_ESTIMATORS = {
    "KMeans": _centroids,
    "MiniBatchKMeans": _minibatch,
    "KPrototypes": _prototypes,
    "PAM": _medoids,
    "CLARA": _medoids,
    "CLARANS": _medoids,
    "AgglomerativeClustering": _merge_tree,
    "DIANA": _merge_tree,
    "Birch": _birch,
    "CURE": _cure,
    "DBSCAN": _dbscan,
    "OPTICS": _optics,
    "HDBSCAN": _hdbscan,
    "STING": _sting,
    "CLIQUE": _clique,
    "GaussianMixture": _mixture,
    "SOM": _som,
    "CompetitiveLearning": _network,
    "Prepare": _prepare,
}
_PARTS = {
    "Metric": _metric,
    "Gower": _gower,
    "Subclusters": _subclusters,
    "CFTree": _cf_tree,
    "Lattice": _lattice,
    "Cells": _cells,
}


def check_state(value: Any, attributes: Collection[str]) -> None:
    """Raise ValueError unless the object is sound; its parts have been checked already.

    `attributes` are those beyond its parameters. An estimator that is another's parameter has none.
    """
    name, state = type(value).__name__, _State(value)
    if name in _PARTS:
        _PARTS[name](state)
    elif name in _ESTIMATORS and set(attributes) - {"_sklearn_output_config"}:
        if hasattr(value, "feature_names_in_"):
            state.array("feature_names_in_", (object,), (state.n_features,), None)
        _ESTIMATORS[name](state)
