"""What the estimators that train units have in common: measures, checks and streams."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from .._core.checks import check_bool, check_int, check_real, seed_from
from .._core.inputs import check_rows, check_values, check_weights
from .._core.parallel import Run
from .._core.state import check_fitted
from .._search.metric import Metric
from ..partition.space import Space
from . import _online
from .codebook import Matcher
from .fitted import as_fitted, note_parameters, require_unchanged
from .lattice import Lattice
from .online import Schedule, rounds, train
from .replay import Memory

# Rows that a stream's schedule spans for each unit, unless `decay_rows` says otherwise.
STEPS_PER_UNIT = 200


class Network(ClusterMixin, BaseEstimator):
    """Units that compete for rows."""

    _DEFINING: ClassVar[tuple[str, ...]]  # the parameters that a stream cannot change
    metric: Any
    init: Any
    learning_rate: float
    final_learning_rate: float
    n_epochs: int | None
    decay_rows: int | None
    replay: bool
    random_state: Any
    n_jobs: int | None
    n_steps_: int
    _n_decay_rows: int | None  # None for the default; 0 once `fit` has run a whole schedule
    _memory: dict[str, Any] | None  # a stream's `Memory`

    def _units(self) -> np.ndarray:
        """The fitted units, of shape (n_units, n_features)."""
        raise NotImplementedError

    def _replayed(self, sample: np.ndarray, units: np.ndarray, space: Space) -> np.ndarray:
        """New units for a sample of the stream."""
        raise NotImplementedError

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance from a row to its best-matching unit."""
        self._require_fitted()
        run, units = Run(self.n_jobs), self._units()
        X = check_rows(X, run, self, reset=False, in_place=True)
        matcher = Matcher(X, None, self._space(run), len(units))
        matcher.winners(units)
        distances = matcher.distances()
        return float(np.average(distances, weights=check_weights(sample_weight, len(distances))))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of `quantization_error`, so that higher is better."""
        return -self.quantization_error(X, sample_weight)

    def _require_fitted(self) -> None:
        check_fitted(self, "cluster_centers_")

    def _space(self, run: Run) -> Space:
        return Space(Metric.of(as_fitted(self, "metric"), allowed=tuple(_online.MEASURES)), run)

    def _checked_rates(self) -> tuple[float, float]:
        return (
            check_real("learning_rate", self.learning_rate, 1e-100, 1, "[]"),
            check_real("final_learning_rate", self.final_learning_rate, 1e-100, 1, "[]"),
        )

    def _checked_epochs(self, default: int) -> int:
        return default if self.n_epochs is None else check_int("n_epochs", self.n_epochs, 0, 2**31)

    def _begin(self, run: Run) -> tuple[Space, np.random.Generator]:
        """Begin a new fit or stream."""
        note_parameters(self, self._DEFINING)
        check_bool("replay", self.replay)
        self._seed, self.n_steps_, self._memory = seed_from(self.random_state), 0, None
        self._n_decay_rows = (
            None if self.decay_rows is None else check_int("decay_rows", self.decay_rows)
        )
        return self._space(run), np.random.default_rng(self._seed)

    def _winners(self, X: Any) -> np.ndarray:
        self._require_fitted()
        space = self._space(Run(self.n_jobs))
        return space.nearest(space.read(X, self), self._units())

    def _read_chunk(self, X: Any, sample_weight: Any, run: Run) -> tuple[Any, np.ndarray | None]:
        """(rows, weights) for `partial_fit`; rows are None if there is nothing to learn from."""
        started = hasattr(self, "cluster_centers_")
        if np.shape(X)[:1] == (0,):
            return None, None
        if started:
            require_unchanged(self, "partial_fit")
        X = check_rows(X, run, self, reset=not started, in_place=True)
        return X, check_weights(sample_weight, len(X))

    def _learn_chunk(
        self,
        X: np.ndarray,
        matcher: Matcher,
        units: np.ndarray,
        lattice: Lattice | None,
        reach: tuple[float, float] | None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Go on with the stream's schedule.

        Returns (new units, their wins, the winners of the sample if they were made from that).
        """
        n_before, weights, space = self.n_steps_, matcher.weights, matcher.space
        n_steps = STEPS_PER_UNIT * len(units) if self._n_decay_rows is None else self._n_decay_rows
        schedule = Schedule(self._checked_rates(), reach, n_steps, n_before)
        if weights is None:
            order = np.arange(len(X))
        else:
            rng = np.random.default_rng([self._seed, n_before])
            order = next(rounds(X, weights, 1, False, rng))
        self.n_steps_ += len(order)
        memory = self._remembering(n_before, len(units))
        if memory and memory.drifting:
            won = matcher.winners(units)[order]
            units, wins = units.copy(), np.bincount(won, minlength=len(units))
        else:
            space.run.begin("Online training", len(order))
            units, wins = train(X, order, units, lattice, schedule, matcher)
        winners = None
        if memory:
            memory.add(X, order, n_before)
            if memory.is_due(self.n_steps_):
                units, winners = self._reviewed(memory, units, space)
        self._memory = vars(memory) if memory else None
        return units, wins, winners

    def _remembering(self, n_before: int, n_units: int) -> Memory | None:
        """None unless the memory covers all that the units have learnt."""
        if not check_bool("replay", self.replay):
            return None
        if n_before == 0 and self._n_decay_rows != 0:
            is_planned = self._n_decay_rows is not None or not isinstance(self.init, str)
            return Memory(n_units, [], [], 0 if is_planned else STEPS_PER_UNIT * n_units)
        fields = vars(self).get("_memory")
        return Memory(**fields) if fields else None

    def _reviewed(
        self, memory: Memory, units: np.ndarray, space: Space
    ) -> tuple[np.ndarray, np.ndarray | None]:
        fits = [_fit_of(*part, units, space) for part in memory.parts(self.n_steps_)]
        winners, distances = map(np.concatenate, zip(*fits, strict=True))
        if not memory.review(winners, distances, self.n_steps_):
            return units, None
        sample = memory.sample(self.n_steps_)
        units, self._n_decay_rows = self._replayed(sample, units, space), 0
        matcher = Matcher(sample, None, space, len(units))
        winners = matcher.winners(units)
        memory.note_replay(matcher.distances(), self.n_steps_)
        return units, winners


def _fit_of(
    rows: np.ndarray, chosen: np.ndarray | slice, units: np.ndarray, space: Space
) -> tuple[np.ndarray, np.ndarray]:
    """(winners, distances) of some remembered rows."""
    matcher = Matcher(rows, None, space, len(units))
    winners = matcher.winners(units)
    # They may come from a file, and unit vectors hide a row's scale from the search.
    if matcher.search.met_non_finite or space.on_sphere:
        check_values(rows, space.run, fitting=False)
    return winners[chosen], matcher.distances()[chosen]


def checked_reaches(name: str, first: Any, last: Any, default: float) -> tuple[float, float]:
    """The parameters `name` and `final_<name>`. A first of None is `default`, or `last` if more."""
    last = check_real(f"final_{name}", last, 1e-100, 1e100, "[]")
    first = max(default, last) if first is None else check_real(name, first, 1e-100, 1e100, "[]")
    return first, last
