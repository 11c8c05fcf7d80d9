"""Online training: how its rate and reach fall, in which order rows come, and which loop runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._core.checks import seed_from
from ..partition.space import Space
from . import _online
from ._order import shuffle_epochs
from ._winners import follow_leads
from .codebook import Matcher
from .lattice import Lattice

MIN_ROUNDS = 8
_ROUND_ROWS = 1 << 16


@dataclass
class Schedule:
    """(first, last) values that fall geometrically over `n_steps` rows and then stay."""

    rate: tuple[float, float]
    reach: tuple[float, float] | None
    n_steps: int
    n_done: int = 0

    def pulls_losers(self) -> bool:
        """Whether a gas still reaches far enough to bring in a unit that never wins."""
        if self.reach is None:
            return False
        first, last = self.reach
        return first * (last / first) ** min(self.n_done / max(self.n_steps, 1), 1) > 0.3


def count_rows(X: np.ndarray, weights: np.ndarray | None) -> int:
    """Rows of positive weight: the steps of one epoch."""
    return len(X) if weights is None else int(np.count_nonzero(weights))


def rounds(
    X: np.ndarray,
    weights: np.ndarray | None,
    n_epochs: int,
    shuffle: bool,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """The rows to show, in rounds of whole epochs; short epochs share a round.

    Weighted rows are drawn by systematic sampling, so each comes as often as its weight says,
    to within one time an epoch.
    """
    n_rows = count_rows(X, weights)
    most = max(1, min(n_epochs // MIN_ROUNDS, _ROUND_ROWS // n_rows))
    if weights is not None:
        rows = np.flatnonzero(weights)
        ends = np.cumsum(weights[rows] * (n_rows / weights.sum()))[:-1]
    for done in range(0, n_epochs, most):
        order = np.tile(np.arange(n_rows), (min(most, n_epochs - done), 1))
        if weights is not None:
            order = rows[np.searchsorted(ends, order + rng.random((len(order), 1)), "right")]
        if shuffle:
            shuffle_epochs(order, seed_from(rng))
        yield order.ravel()


def has_leads(lattice: Lattice | None, reach: tuple[float, float] | None, space: Space) -> bool:
    """Whether training begins with a search, whose winners mostly stand: only they are moved."""
    return lattice is None and reach is None and not space.on_sphere


def train(
    X: np.ndarray,
    order: np.ndarray,
    units: np.ndarray,
    lattice: Lattice | None,
    schedule: Schedule,
    matcher: Matcher,
) -> tuple[np.ndarray, np.ndarray]:
    """Show the rows `order` of X, which are the matcher's; returns (new units, their wins)."""
    space, wins, done = matcher.space, np.zeros(len(units), np.intp), 0
    if has_leads(lattice, schedule.reach, space):
        matcher.winners(units)
        units = np.array(units, np.float64, order="C")
        done = follow_leads(matcher.search, order, units, wins, schedule)
        schedule = replace(schedule, n_done=schedule.n_done + done)
    if done < len(order):
        name = space.metric.name
        units, more = _online.train(X, order[done:], units, name, lattice, schedule, space.run)
        wins += more
    return units, wins
