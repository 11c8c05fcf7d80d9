"""Where STING's cells lie: a root box, halved `depth` times along each axis."""

import math
from dataclasses import dataclass, replace

import numpy as np


def max_depth(n_axes: int) -> int:
    """A key has 62 bits, and float64 must hold each coordinate exactly."""
    return min(62 // n_axes, 52)


@dataclass(frozen=True)
class Lattice:
    """Cells are always measured from the first root, so doubling moves no row to another cell.

    A cell includes its lower border; the first root's upper border belongs to the cell below it.
    """

    lows: tuple[float, ...]  # of the first root
    highs: tuple[float, ...]
    scales: tuple[float, ...]  # cells per unit of length
    first_depth: int
    depth: int
    offsets: tuple[int, ...]  # cells between the root's low corner and `lows`

    @classmethod
    def over(cls, lows: np.ndarray, highs: np.ndarray, depth: int) -> "Lattice":
        """A constant column gets the span of the widest one, or 1."""
        spans = (highs - lows).tolist()
        if min(filter(None, spans), default=1) < 1e-280:
            raise ValueError(f"The scale of a column is too small to divide: spans are {spans}.")
        scales = tuple(2.0**depth / (span or max(spans) or 1) for span in spans)
        return cls(
            tuple(lows.tolist()), tuple(highs.tolist()), scales, depth, depth, (0,) * len(spans)
        )

    @property
    def n_axes(self) -> int:
        return len(self.lows)

    @property
    def key_bits(self) -> int:
        return self.depth * self.n_axes

    def coordinates(self, point: np.ndarray) -> list[float]:
        """The cell that would hold a point, on a grid without end."""
        cells = []
        for j, x in enumerate(point.tolist()):
            place = min(max((x - self.lows[j]) * self.scales[j], -1e30), 1e30)
            if x <= self.highs[j]:
                place = min(place, 2**self.first_depth - 1)
            cells.append(float(math.floor(place) + self.offsets[j]))
        return cells

    def covering(self, lows: np.ndarray, highs: np.ndarray) -> "Lattice":
        """This lattice, with its root doubled toward the box until it holds it."""
        lattice = self
        while True:
            side, first = 2**lattice.depth, lattice.coordinates(lows)
            if min(first) >= 0 and max(lattice.coordinates(highs)) < side:
                return lattice
            if lattice.depth == max_depth(self.n_axes):
                raise ValueError(
                    f"Rows from {lows.tolist()} to {highs.tolist()} lie too far outside the grid: "
                    f"it would need more than {lattice.depth + 1} levels. Set bounds to cover all "
                    "the data, or use fewer n_levels."
                )
            offsets = (o + side * (c < 0) for o, c in zip(lattice.offsets, first, strict=True))
            lattice = replace(lattice, depth=lattice.depth + 1, offsets=tuple(offsets))

    def reach(self) -> np.ndarray:
        """The corners of a box around the first root that `covering` is sure to hold."""
        spans = 2.0 ** (max_depth(self.n_axes) - 2) / np.array(self.scales)
        return np.array([self.lows - spans, self.highs + spans])

    def key_in(self, doubled: "Lattice") -> int:
        """What a key gains when this lattice is doubled into that one."""
        key = 0
        for bit in reversed(range(doubled.depth)):
            for old, new in zip(self.offsets, doubled.offsets, strict=True):
                key = key << 1 | (new - old) >> bit & 1
        return key

    def boxes(self, coordinates: np.ndarray, level: int) -> np.ndarray:
        """(n_cells, 2, n_axes): the low and high corners of cells of a level; the root's is 0."""
        corners = (coordinates[:, None] + np.array([[0], [1]])) << (self.depth - level)
        return self.lows + (corners - self.offsets) / self.scales

    def root(self) -> np.ndarray:
        """Its low and high corner."""
        axes = list(zip(self.lows, self.offsets, self.scales, strict=True))
        return np.array([[x + (end - o) / s for x, o, s in axes] for end in (0, 2**self.depth)])

    def cell_area(self, level: int) -> float:
        return math.prod(2 ** (self.depth - level) / scale for scale in self.scales)
