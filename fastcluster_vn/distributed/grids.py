"""STING and CLIQUE over chunks, from counts that add."""

from collections.abc import Mapping
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from .._core.parallel import Run
from ..grid import clique, sting
from ..grid._fences import fenced_corners
from ..grid._pairs import count_units
from ..grid._planes import bit_planes, used_labels
from ..grid.cells import Cells
from ..grid.extent import Extent
from ..grid.lattice import Lattice
from ..grid.subspaces import Labeller
from .chunks import Chunk, Chunks, from_row, has_no_rows
from .estimator import OnChunks
from .parts import Parts
from .sampling import take


class STING(OnChunks, sting.STING):
    """`fastcluster_vn.STING` for Dask arrays and frames: exact, from each chunk's cells.

    It has the same parameters, attributes and queries; `labels_` is a lazy Dask array. `values` may
    be a Dask array, frame or series, or a dict of columns, in any chunks. A fit is two to five
    passes.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastcluster_vn.distributed import STING
    >>> X = da.from_array([[0], [1], [2], [10], [11], [12]], chunks=2)
    >>> STING(n_levels=3, min_count=2).fit_predict(X).compute().tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def _add(self, X: Any, values: Any, first: bool, min_rows: int) -> Self:
        if not min_rows and has_no_rows(X):
            return self
        with self._fitting(X, reset=first) as (chunks, run):
            columns, names = _aligned_values(values, chunks)

            def count(lattice: Lattice) -> Cells:
                return chunks.parts.map(_cells, lattice, *columns).merged(Cells.merged)

            self._absorb(count, _extent(chunks), names, first, run)
        return self


class CLIQUE(OnChunks, clique.CLIQUE):
    """`fastcluster_vn.CLIQUE` for Dask arrays and frames: exact, from each chunk's counts.

    It has the same parameters and attributes; `labels_` is a lazy Dask array. The clusters have
    their `rule` and `n_rows`, but no list of `rows`. Each size of subspace takes a pass or two.

    Examples
    --------
    >>> import dask.array as da
    >>> import numpy as np
    >>> from fastcluster_vn.distributed import CLIQUE
    >>> X = np.random.default_rng(0).integers(0, 101, (5000, 3))
    >>> X[:1500, 0], X[:1500, 2] = 30 + X[:1500, 0] % 20, 70 + X[:1500, 2] % 10
    >>> CLIQUE().fit(da.from_array(X, chunks=1000)).clusters_[0].rule
    '30 <= x0 < 50 and 70 <= x2 < 80'
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the clusters of X."""
        with self._fitting(X) as (chunks, run):
            search = self._search(chunks.n_samples)
            varies = self._cut(_extent(chunks), search)
            edges = self.edges_

            def count(units: np.ndarray) -> np.ndarray:
                return chunks.parts.map(_count_units, edges, Parts.holding([units])).sum()

            clusters = self._find_clusters(search, count, varies, chunks.n_samples, run)
            labeller = Parts.holding([Labeller(clusters)])
            self._store(clusters, chunks.parts.map(_used_clusters, edges, labeller).sum())
        return self


def _extent(chunks: Chunks) -> Extent:
    def fenced(fences: np.ndarray) -> np.ndarray:
        corners = np.array(chunks.parts.map(_fenced_corners, fences).compute())
        return np.array([corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)])

    return Extent(chunks.corners, chunks.n_samples, lambda at: take(chunks, at).X, fenced)


def _fenced_corners(chunk: Chunk, fences: np.ndarray) -> np.ndarray:
    return fenced_corners(chunk.X, fences, chunk.run)


def _aligned_values(values: Any, chunks: Chunks) -> tuple[list[Parts], list]:
    """STING's attributes as tables of one or more columns, and all their names."""
    if values is None:
        return [], []
    if isinstance(values, Mapping):
        return [chunks.aligned(column, "values", (1,)) for column in values.values()], list(values)
    if not dask.is_dask_collection(values):
        values, names = sting.checked_values(values, chunks.n_samples, Run(1))
    elif isinstance(values, da.Array):
        names = list(range(values.shape[1] if values.ndim > 1 else 1))
    else:
        names = sting.checked_values(values._meta_nonempty.fillna(0), 2, Run(1))[1]
    return [chunks.aligned(values, "values")], names


def _cells(chunk: Chunk, lattice: Lattice, *columns: np.ndarray) -> Cells:
    with from_row(chunk.start):
        table = np.column_stack(columns) if columns else None
        values = sting.checked_values(table, len(chunk), chunk.run)[0]
    return Cells.of(sting.as_floats(chunk.X), values, lattice, chunk.run)


def _planes(chunk: Chunk, edges: np.ndarray) -> np.ndarray:
    return chunk.cached("planes", lambda: bit_planes(chunk.X, edges, chunk.run))


def _count_units(chunk: Chunk, edges: np.ndarray, units: np.ndarray) -> np.ndarray:
    return count_units(_planes(chunk, edges), units, chunk.run)


def _used_clusters(chunk: Chunk, edges: np.ndarray, labeller: Labeller) -> np.ndarray:
    labels = labeller.labels(_planes(chunk, edges), len(chunk), chunk.run)
    return used_labels(labels, labeller.n_clusters)
