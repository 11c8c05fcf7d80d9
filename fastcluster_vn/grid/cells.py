"""The statistics of STING's occupied cells: from a chunk of rows, merged, and coarsened."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._core.parallel import Run
from ._cells import count_cells, key_coordinates, look_up, make_table
from ._moments import N_MOMENTS, cell_moments, merge_runs
from .lattice import Lattice


@dataclass(frozen=True)
class Cells:
    """The occupied cells of one level, sorted by key."""

    keys: np.ndarray
    counts: np.ndarray
    moments: np.ndarray  # (n_cells, n_values, N_MOMENTS)

    @classmethod
    def of(cls, X: np.ndarray, values: np.ndarray | None, lattice: Lattice, run: Run) -> "Cells":
        """The bottom cells of those float rows that lie in the lattice's root."""
        keys, counts = count_cells(X, lattice, run)
        if values is None:
            return cls(keys, counts, np.empty((len(keys), 0, N_MOMENTS)))
        table = make_table(keys, np.arange(len(keys)), lattice.key_bits)
        cells = look_up(X, lattice, 0, table, run)
        return cls(keys, counts, cell_moments(values, cells, len(keys), run))

    @classmethod
    def merged(cls, parts: Sequence["Cells"]) -> "Cells":
        """The cells of several chunks on one lattice."""
        whole = cls(
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.moments for part in parts]),
        )
        return whole.grouped(whole.keys)

    def grouped(self, groups: np.ndarray) -> "Cells":
        """One cell for each distinct number in `groups`, which becomes its key."""
        order = np.argsort(groups, kind="stable")
        return Cells(*merge_runs(groups[order], self.counts[order], self.moments[order], 0))

    def coarsened(self, bits: int) -> "Cells":
        """The ancestors that are left when keys lose so many bits."""
        return Cells(*merge_runs(self.keys, self.counts, self.moments, bits)) if bits else self

    def __getitem__(self, chosen: np.ndarray) -> "Cells":
        return Cells(self.keys[chosen], self.counts[chosen], self.moments[chosen])


def in_grid_order(keys: np.ndarray, n_axes: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells' coordinates in lexicographic order, and the positions that they came from."""
    coordinates = key_coordinates(keys, n_axes)
    order = np.argsort(coordinates @ (1 << depth * np.arange(n_axes)[::-1]))
    return coordinates.take(order, axis=0), order
