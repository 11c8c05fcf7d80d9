"""The grid of a self-organising map: where its nodes lie and how strongly they pull each other."""

import math

import numpy as np

from .._core.checks import check_bool, check_choice, check_int
from .._core.parallel import Run
from .._search.product import product

TOPOLOGIES = ("rectangular", "hexagonal")
NEIGHBORHOODS = ("gaussian", "bubble")
MAX_NODES = 2**24
_LONG_ROW = 8  # shorter ones are joined, to fill the vectors of a product
_LOG_NO_PULL = -150.0  # two such factors and a sum of the smallest scale do not underflow


class Lattice:
    """Nodes numbered row by row, 1 from their nearest; odd hexagonal rows lie half a step right."""

    def __init__(
        self, n_rows: int, n_cols: int, topology: str, toroidal: bool, neighborhood: str
    ) -> None:
        self.n_rows = check_int("n_rows", n_rows, 1, MAX_NODES)
        self.n_cols = check_int("n_cols", n_cols, 1, MAX_NODES // n_rows)
        self.hexagonal = check_choice("topology", topology, TOPOLOGIES) == "hexagonal"
        self.toroidal = check_bool("toroidal", toroidal)
        self.neighborhood = check_choice("neighborhood", neighborhood, NEIGHBORHOODS)
        if self.hexagonal and toroidal and n_rows % 2 and n_rows > 1:
            raise ValueError(f"A hexagonal map is toroidal only if n_rows is even, got {n_rows}.")
        # Squared gaps by the difference of rows; and of columns, for each difference of parities.
        self.sq_row_gaps = self._sq_gaps(n_rows, np.zeros(1))[0] * (0.75 if self.hexagonal else 1)
        self.sq_col_gaps = self._sq_gaps(n_cols, np.array([-0.5, 0, 0.5]) * self.hexagonal)

    def _sq_gaps(self, length: int, shifts: np.ndarray) -> np.ndarray:
        gaps = np.abs(np.arange(1 - length, length) + shifts[:, None])
        return (np.minimum(gaps, length - gaps) if self.toroidal else gaps) ** 2

    def patches(self) -> np.ndarray:
        """Each node's square of the map; there are about as many squares as nodes in one."""
        side = min(max(round(0.9 * (self.n_rows * self.n_cols) ** 0.25), 2), 16)
        down, across = (np.arange(n) * math.ceil(n / side) // n for n in (self.n_rows, self.n_cols))
        return (down[:, None] * (across[-1] + 1) + across).ravel()

    def positions(self) -> np.ndarray:
        """Each node's (x, y) in the plane, of shape (n_rows, n_cols, 2)."""
        y, x = np.indices((self.n_rows, self.n_cols), dtype=np.float64)
        if self.hexagonal:
            x, y = x + y % 2 / 2, y * math.sqrt(0.75)
        return np.stack([x, y], axis=-1)

    def sq_distances(self, nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Between pairs of nodes, the short way round on a torus."""
        (row, col), (other_row, other_col) = divmod(nodes, self.n_cols), divmod(others, self.n_cols)
        along = self.sq_col_gaps[row % 2 - other_row % 2 + 1, col - other_col + self.n_cols - 1]
        return along + self.sq_row_gaps[row - other_row + self.n_rows - 1]

    def adjacent(self, nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
        """A node has six neighbours on a hexagonal map; eight, with the diagonals, otherwise."""
        return (self.sq_distances(nodes, others) <= 2) & (nodes != others)

    def adjacent_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """(nodes, their neighbours), each pair once in each order."""
        nodes = np.arange(self.n_rows * self.n_cols)[:, None]
        down, right = np.indices((3, 3)).reshape(2, -1) - 1
        others = (nodes // self.n_cols + down) % self.n_rows * self.n_cols
        others += (nodes + right) % self.n_cols
        return divmod(
            np.unique((nodes * len(nodes) + others)[self.adjacent(nodes, others)]), len(nodes)
        )

    def smooth(self, values: np.ndarray, sigma: float, run: Run) -> np.ndarray:
        """Each node's sum of all nodes' rows of `values`, weighted by the neighbourhood."""
        grid = values.reshape(self.n_rows, self.n_cols, -1)
        if self.neighborhood == "bubble":
            return self._sum_within(grid, sigma, run).reshape(values.shape)
        across = _by_difference(_bell(self.sq_row_gaps, sigma))
        along = _by_difference(_bell(self.sq_col_gaps, sigma))
        if not self.hexagonal:
            return _mix_rows(across, _mix_columns(along[1], grid, run), run).reshape(values.shape)
        out = np.zeros(grid.shape)
        for source in (0, 1):
            mixed = _mix_rows(across[:, source::2], grid[source::2], run)
            for target in (0, 1):
                out[target::2] += _mix_columns(along[target - source + 1], mixed[target::2], run)
        return out.reshape(values.shape)

    def _sum_within(self, grid: np.ndarray, radius: float, run: Run) -> np.ndarray:
        out = np.zeros(grid.shape)
        rows = np.arange(self.n_rows)
        for at in np.flatnonzero(self.sq_row_gaps <= radius * radius):
            inside = _by_difference(
                1.0 * (self.sq_row_gaps[at] + self.sq_col_gaps <= radius * radius)
            )
            sources = rows - (at - self.n_rows + 1)
            for parity in (0, 1):
                targets = rows[(sources >= 0) & (sources < self.n_rows) & (rows % 2 == parity)]
                kind = parity - sources[parity] % 2 + 1 if len(targets) else 1
                out[targets] += _mix_columns(inside[kind], grid[sources[targets]], run)
        return out


def _bell(sq_gaps: np.ndarray, sigma: float) -> np.ndarray:
    exponents = sq_gaps * (-0.5 / sigma**2)
    return np.exp(np.maximum(exponents, _LOG_NO_PULL)) * (exponents > _LOG_NO_PULL)


def _by_difference(table: np.ndarray) -> np.ndarray:
    """A view whose item [a, b] is the table's item for the difference a - b."""
    side, step = (table.shape[-1] + 1) // 2, table.itemsize
    shape, strides = (*table.shape[:-1], side, side), (*table.strides, -step)
    return np.ndarray(shape, table.dtype, table, (side - 1) * step, strides)


def _mix_rows(shares: np.ndarray, grid: np.ndarray, run: Run) -> np.ndarray:
    n_rows, n_cols, n_features = grid.shape
    mixed = product(shares, grid.reshape(n_rows, n_cols * n_features), run)
    return mixed.reshape(len(shares), n_cols, n_features)


def _mix_columns(shares: np.ndarray, grid: np.ndarray, run: Run) -> np.ndarray:
    if grid.shape[2] >= _LONG_ROW:
        return product(shares, grid, run)
    return _mix_rows(shares, grid.swapaxes(0, 1), run).swapaxes(0, 1)
