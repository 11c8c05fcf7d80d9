"""The box that a default grid spans: the rows' range, without the values that lie far outside."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.parallel import Run
from ._fences import fenced_corners

_SAMPLE = np.sort(np.random.default_rng(0).random(1024))  # rows, as shares of their number
_FEWEST_ROWS = 10  # among fewer, none is an outlier
_FAR = 2  # times the spread of the middle values


@dataclass(frozen=True)
class Extent:
    """How far some rows reach. They may be at hand or in chunks."""

    corners: np.ndarray  # the columns' lows and highs
    n_samples: int
    take: Callable[[np.ndarray], np.ndarray]  # the rows at some rising positions
    fenced: Callable[[np.ndarray], np.ndarray]  # as `fenced_corners`

    @classmethod
    def of(cls, X: np.ndarray, ranges: tuple[np.ndarray, np.ndarray], run: Run) -> "Extent":
        return cls(np.array(ranges), len(X), X.__getitem__, lambda at: fenced_corners(X, at, run))

    def bulk(self, tail: float) -> np.ndarray:
        """The corners without far values, of which either end of a column may have this share."""
        n = self.n_samples
        if n < _FEWEST_ROWS:
            return self.corners
        sample = self.take(np.arange(n) if n <= len(_SAMPLE) else (_SAMPLE * n).astype(np.intp))
        cut = 1 + int(tail * len(sample))
        middle = np.sort(sample.T.copy())[:, [cut, -1 - cut]].T.astype(np.float64)
        spread = middle[1] - middle[0]
        # Among few rows the middle says less of how far the tails go.
        reach = np.where(spread > 1e-140, (_FAR + 100 / n) * spread, np.inf)
        return self.within(np.array([middle[0] - reach, middle[1] + reach]))

    def within(self, fences: np.ndarray) -> np.ndarray:
        """The corners of the values between these, which takes a pass only if some are not."""
        if (fences[0] <= self.corners[0]).all() and (fences[1] >= self.corners[1]).all():
            return self.corners
        return self.fenced(fences)
