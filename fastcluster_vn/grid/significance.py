"""Which units CLIQUE calls dense when it is given no `density`: G-tests on their counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, xlogy

_FALSE_ALARMS = 0.001  # the chance that a pass calls any unit of structureless rows dense
# Small tables cannot meet that. For them a G statistic of this much per row is enough, as long as
# chance would let only one unit through.
_STRONG = 0.04
_GAP = 0.1  # of an even share
_PEAK = 2  # times the lowest count on the way to a dense interval


def least_g(n_tests: int, n: int) -> float:
    """The G statistic that a unit needs, as one of `n_tests` among `n` rows."""
    strict, lenient = ndtri([_FALSE_ALARMS / n_tests, 1 / (n_tests + 1)]) ** 2
    return float(min(strict, max(lenient, _STRONG * n)))


def dense_intervals(counts: np.ndarray, n: int) -> np.ndarray:
    """The intervals of each column that are above an even share, or are a peak of their own."""
    share, least = 1 / counts.shape[1], least_g(counts.size, n)
    significant = _g_of_share(counts, n, share) >= least
    # A column with a clear gap is surely not even, so there any excess counts. Otherwise a
    # group that an edge cuts in two is lost beside larger ones.
    gaps = (significant & (counts < _GAP * share * n)).any(axis=1, keepdims=True)
    dense = (counts > share * n) & (significant | gaps)
    passes = np.maximum(
        _lowest_since(counts, dense), _lowest_since(counts[:, ::-1], dense[:, ::-1])[:, ::-1]
    )
    peaks = _above_share(counts, counts + passes, _PEAK / (1 + _PEAK), least)
    return dense | (peaks & dense.any(axis=1, keepdims=True))


def _lowest_since(counts: np.ndarray, dense: np.ndarray) -> np.ndarray:
    """Along each row, the lowest count since the last dense interval; 0 before the first."""
    n_passed = dense.cumsum(axis=1)
    drop = n_passed * (counts.max() + 1)  # starts the running minimum afresh
    return (np.minimum.accumulate(counts - drop, axis=1) + drop) * (n_passed > 0)


@dataclass(frozen=True)
class Intervals:
    """What the first pass found, by item. A faint interval is not dense, but its units may be."""

    counts: np.ndarray
    is_faint: np.ndarray
    n_intervals: int
    n_samples: int

    def dense_among(
        self, units: np.ndarray, counts: np.ndarray, parents: np.ndarray, parent_counts: np.ndarray
    ) -> np.ndarray:
        """The units in which each interval is commoner among the rest than overall.

        Beside a large cluster that holds for most of the background too. So a faint interval must
        also have clearly more than an even share of the rest.
        """
        n, chosen = self.n_samples, np.arange(len(units))
        n_plain = int(np.count_nonzero(~self.is_faint.take(units.T).any(axis=0)))
        least, strict = least_g(max(n_plain, 1), n), least_g(len(units), n)
        for j in range(units.shape[1]):
            both, items = counts.take(chosen), units[:, j].take(chosen)
            rest = parent_counts.take(parents[:, j].take(chosen))
            passed = _associated(both, rest, self.counts.take(items), n, least)
            if len(faint := np.flatnonzero(passed & self.is_faint.take(items))):
                passed[faint] = _above_share(both[faint], rest[faint], 1 / self.n_intervals, strict)
            chosen = chosen[passed]
        return chosen


def _g_of_share(part: np.ndarray, whole: Any, share: float) -> np.ndarray:
    """The G statistic of so many rows of the whole, where that share was expected."""
    rest, whole = whole - part, np.maximum(whole, 1)
    return 2 * (xlogy(part, part / (whole * share)) + xlogy(rest, rest / (whole * (1 - share))))


def _above_share(part: np.ndarray, whole: np.ndarray, share: float, least: float) -> np.ndarray:
    return (part > whole * share) & (_g_of_share(part, whole, share) >= least)


def _associated(both: np.ndarray, a: np.ndarray, b: np.ndarray, n: int, least: float) -> np.ndarray:
    """Whether sets of `a` and `b` rows of `n` share significantly more than chance would give."""
    chance = a * b / n
    square = np.maximum(both - chance, 0) ** 2
    passed = square > least * both  # a lower bound on G, and twice chi-squared is an upper one
    unsure = np.flatnonzero(~passed & (2 * square > least * chance * (1 - a / n) * (1 - b / n)))
    both, a, b = both.take(unsure), a.take(unsure), b.take(unsure)
    table = np.stack([both, a - both, b - both, n - a - b + both])
    expected = np.stack([a * b, a * (n - b), (n - a) * b, (n - a) * (n - b)]) / n
    passed[unsure] = 2 * xlogy(table, table / expected).sum(axis=0) >= least
    return passed
