"""A stream's memory: an even sample of its rows, and whether the latest are like the earlier.

Online training follows the latest rows and forgets the first, which ruins it on a stream that is
sorted, and it is unfinished on one that ends early. Both are learnt from the sample instead.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._core.vectors import weighted_sum

_LEAST_ROWS = 2048
_ROWS_PER_UNIT = 16
_LARGE = 1 << 20  # bytes, which take longer to copy than a second search takes to set up
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # its multiples are spread evenly over any run or period
_WINDOWS = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 4])  # the shares of a stream that are its latest
_CALM_GROWTH, _DRIFTING_GROWTH = 1 / 32, 1 / 256  # of a stream, from one review to the next
_STALE_GROWTH, _STALE_COST = 1.25, 1.03  # since the units were last made from the sample


@dataclass
class Memory:
    """Its fields are plain data. Lists and arrays are replaced, never changed in place."""

    n_units: int
    pieces: list[np.ndarray]  # of the sample
    steps: list[np.ndarray]  # at which their rows came
    young_until: int  # a stream this short has not trained its units yet
    drifting: bool = False
    reviewed_at: int = 0
    replayed_at: int = 0
    replayed_cost: float = 0.0

    def add(self, X: np.ndarray, order: np.ndarray, n_before: int) -> None:
        """Take the rows `order`, which follow `n_before` others."""
        drawn = self._drawn(np.arange(n_before, n_before + len(order)), n_before + len(order))
        if len(drawn):
            self.pieces = [*self.pieces, X[order[drawn]]]
            self.steps = [*self.steps, n_before + drawn]

    def sample(self, n_steps: int) -> np.ndarray:
        """The rows in the order in which they came, less those that the stream has outgrown."""
        self._join([self._drawn(steps, n_steps) for steps in self.steps], 0)
        return self.pieces[0]

    def parts(self, n_steps: int) -> list[tuple[np.ndarray, np.ndarray | slice]]:
        """`sample` as (rows, which of them count): a large first piece is slow to copy, so it
        keeps its outgrown rows while they are few."""
        kept = [self._drawn(steps, n_steps) for steps in self.steps]
        bulk = self.pieces[0]
        if bulk.nbytes < _LARGE or _STALE_GROWTH * len(kept[0]) < len(bulk):
            self._join(kept, 0)
            return [(self.pieces[0], slice(None))]
        self._join(kept, 1)
        return [(bulk, kept[0]), *((rest, slice(None)) for rest in self.pieces[1:] if len(rest))]

    def _join(self, kept: list[np.ndarray], first: int) -> None:
        if first < len(kept):
            self.pieces = [*self.pieces[:first], _joined(self.pieces[first:], kept[first:])]
            self.steps = [*self.steps[:first], _joined(self.steps[first:], kept[first:])]

    def _drawn(self, steps: np.ndarray, n_steps: int) -> np.ndarray:
        share = max(_LEAST_ROWS, _ROWS_PER_UNIT * self.n_units) / n_steps
        limit = np.uint64(min(int(share * 2.0**64), 2**64 - 1))
        return (steps.astype(np.int64, copy=False).view(np.uint64) * _GOLDEN <= limit).nonzero()[0]

    def is_due(self, n_steps: int) -> bool:
        growth = _DRIFTING_GROWTH if self.drifting else _CALM_GROWTH
        return n_steps - self.reviewed_at >= growth * n_steps

    def review(self, winners: np.ndarray, distances: np.ndarray, n_steps: int) -> bool:
        """From how the units fit the sample, say if they must be made from it again."""
        usual = np.partition(distances, len(distances) // 2)[len(distances) // 2]
        cells = 2 * winners + (distances > 2 * usual)
        was_drifting, self.drifting = self.drifting, _ends_differently(cells)
        self.reviewed_at = n_steps
        if n_steps >= _STALE_GROWTH * self.replayed_at:
            return self.drifting or was_drifting or n_steps < self.young_until
        is_worse = _cost(distances) > _STALE_COST * self.replayed_cost
        return is_worse and (self.drifting or was_drifting)

    def note_replay(self, distances: np.ndarray, n_steps: int) -> None:
        self.replayed_at, self.replayed_cost = n_steps, _cost(distances)


def shared_out(total: float, winners: np.ndarray, like: np.ndarray) -> np.ndarray:
    """`total` split among the units as `winners` are, in the length and type of `like`."""
    ends = np.bincount(winners, minlength=len(like)).cumsum() * (total / len(winners))
    return np.diff(ends if like.dtype.kind == "f" else ends.round(), prepend=0).astype(like.dtype)


def _joined(pieces: list[np.ndarray], kept: list[np.ndarray]) -> np.ndarray:
    ends = np.cumsum([len(at) for at in kept])
    joined = np.empty((ends[-1], *pieces[0].shape[1:]), np.result_type(*{p.dtype for p in pieces}))
    for piece, at, end in zip(pieces, kept, ends, strict=True):
        # "clip" spares a buffer that would guard against bad indices.
        piece.astype(joined.dtype, copy=False).take(at, 0, joined[end - len(at) : end], "clip")
    return joined


def _cost(distances: np.ndarray) -> float:
    return weighted_sum(distances, squared=True) / len(distances)


def _ends_differently(cells: np.ndarray) -> bool:
    """Whether the latest rows fall in other cells than the rest do, by a strict G-test."""
    totals = np.bincount(cells)
    sizes = np.ceil(_WINDOWS * len(cells)).astype(np.intp)
    latest = np.array([np.bincount(cells[-size:], minlength=len(totals)) for size in sizes])
    gains = _spread(totals) - _spread(latest) - _spread(totals - latest)
    n_cells = np.count_nonzero(totals)
    return bool(2 * gains.max() > 1.3 * n_cells + 6 * math.sqrt(2 * n_cells) + 10)


def _spread(counts: np.ndarray) -> np.ndarray:
    """The entropy of each row of counts, times their sum."""
    total = counts.sum(axis=-1)
    return total * np.log(np.maximum(total, 1)) - (counts * np.log(np.maximum(counts, 1))).sum(-1)
