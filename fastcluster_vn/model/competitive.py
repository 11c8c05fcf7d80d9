"""Winner-take-all networks and neural gas."""

import math
from typing import Any, Self

import numpy as np

from .._core.checks import check_bool, check_choice, check_int, check_n_clusters, warn_of_few_rows
from .._core.inputs import check_rows, check_weights
from .._core.parallel import Run
from .._core.state import keeping_state
from ..partition.kmeans import KMeans
from ..partition.seeding import INITS, Seeder
from ..partition.space import Space
from .codebook import Matcher, as_shown, distinct_rows, means_of
from .network import STEPS_PER_UNIT, Network, checked_reaches
from .online import MIN_ROUNDS, Schedule, count_rows, has_leads, rounds, train
from .replay import shared_out
from .starts import checked_start

ALGORITHMS = ("winner-take-all", "neural-gas")
_STREAM_PATIENCE = 20  # rows for each unit before one that has never won counts as dead


class CompetitiveLearning(Network):
    """A one-layer network whose units compete for each row (Rumelhart and Zipser 1985).

    The nearest unit moves towards the row. In neural gas (Martinetz and Schulten 1991) the others
    follow, by their rank in distance. A row takes O(n_clusters * n_features) time, and
    O(n_clusters²) more at worst in neural gas. The lowest unit wins a tie.

    Parameters
    ----------
    n_clusters : int, default=8
    algorithm : {"winner-take-all", "neural-gas"}, default="winner-take-all"
    n_epochs : int, optional
        Passes over the rows; by default at least 2, and enough to show 1,000 rows for each unit.
    learning_rate, final_learning_rate : float, default=0.5 and 0.002
        The share of the way to a row that its winner moves. It falls geometrically, by the row.
    reach, final_reach : float, default=1.0 and 0.01
        Neural gas pulls the unit of rank r by exp(-r / reach), which falls in the same way. A poor
        `init` needs a first reach of about `n_clusters / 4`.
    revive : bool, default=True
        Move a dead unit, one that wins no row, onto the row that is farthest from any unit.
    settle : bool, default=True
        End `fit` by moving each unit to the mean of its rows, around which training jitters.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        What picks the winner. With the cosine, rows count at length 1.
    init : str or array-like of shape (n_clusters, n_features), default="k-means++"
        The first units, or one of the ways in which `KMeans` draws them.
    shuffle : bool, default=True
        Show the rows of each epoch in a new random order.
    decay_rows : int, optional
        Rows over which `partial_fit` lowers the rate and the reach; by default 200 for each unit.
    replay : bool, default=True
        Let `partial_fit` keep a sample of the stream, and learn from that while the latest rows
        are unlike the earlier ones, as in a sorted stream. If False, the units follow the latest.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Number of threads; None for every usable core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The units' weights.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of the rows' distances to their units; squared, if they are Euclidean.
    wins_ : ndarray of shape (n_clusters,)
        Rows that each unit has won in training.
    n_steps_ : int
        Rows shown so far, counting each epoch.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    Examples
    --------
    >>> from fastcluster_vn import CompetitiveLearning
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> network = CompetitiveLearning(2, random_state=0).fit(X)
    >>> sorted(network.cluster_centers_.ravel().round(2).tolist())
    [1.0, 11.0]
    """

    _DEFINING = ("n_clusters", "metric")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        algorithm: str = "winner-take-all",
        n_epochs: int | None = None,
        learning_rate: float = 0.5,
        final_learning_rate: float = 0.002,
        reach: float = 1.0,
        final_reach: float = 0.01,
        revive: bool = True,
        settle: bool = True,
        metric: str = "euclidean",
        init: Any = "k-means++",
        shuffle: bool = True,
        decay_rows: int | None = None,
        replay: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.reach = reach
        self.final_reach = final_reach
        self.revive = revive
        self.settle = settle
        self.metric = metric
        self.init = init
        self.shuffle = shuffle
        self.decay_rows = decay_rows
        self.replay = replay
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train new units; `y` is ignored."""
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = check_rows(X, run, self, in_place=True)
            weights, (space, rng) = check_weights(sample_weight, len(X)), self._begin(run)
            shuffle, revive = check_bool("shuffle", self.shuffle), check_bool("revive", self.revive)
            settle, n_rows = check_bool("settle", self.settle), count_rows(X, weights)
            k = check_n_clusters(self.n_clusters, n_rows)
            n_epochs = self._checked_epochs(max(2, math.ceil(5 * STEPS_PER_UNIT * k / n_rows)))
            schedule = Schedule(self._checked_rates(), self._reaches(), n_epochs * n_rows)
            units = self._start(X, weights, space, rng)
            n_searches = min(n_epochs, MIN_ROUNDS) * has_leads(None, schedule.reach, space)
            matcher = Matcher(X, weights, space, k, passes=1 + settle + n_searches)
            self.wins_ = np.zeros(k, np.intp)
            run.begin("Competitive learning", max(schedule.n_steps, 1))
            for order in rounds(X, weights, n_epochs, shuffle, rng):
                units, wins = train(X, order, units, None, schedule, matcher)
                schedule.n_done += len(order)
                self.wins_ += wins
                if revive and not wins.all() and not schedule.pulls_losers():
                    _revive(units, wins == 0, matcher)
            if settle and n_epochs:
                units = means_of(matcher.sums(units), units)
            self._store(units, np.full(k, revive), matcher)
            self.n_steps_, self._n_decay_rows = schedule.n_steps, 0
        if revive:
            warn_of_few_rows(int(np.count_nonzero(np.bincount(self.labels_, weights))), k)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Show the units one chunk, in the order given; `labels_` and `inertia_` are the chunk's.

        The start is drawn from the first chunk. After `fit`, the final rate and reach apply.
        """
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X, weights = self._read_chunk(X, sample_weight, run)
            if X is None:
                return self
            if hasattr(self, "cluster_centers_"):
                space, units = self._space(run), self.cluster_centers_
            else:
                space, rng = self._begin(run)
                units = self._start(X, weights, space, rng)
                self.wins_ = np.zeros(len(units), np.intp)
            k, reaches = len(units), self._reaches()
            matcher = Matcher(X, weights, space, k, passes=1 + has_leads(None, reaches, space))
            units, wins, replayed = self._learn_chunk(X, matcher, units, None, reaches)
            self.wins_ = self.wins_ + wins
            if replayed is not None:
                self.wins_ = shared_out(self.n_steps_, replayed, wins)
            revive = check_bool("revive", self.revive) and self.n_steps_ >= _STREAM_PATIENCE * k
            self._store(units, (self.wins_ == 0) & revive, matcher)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest unit."""
        return self._winners(X)

    def _units(self) -> np.ndarray:
        return self.cluster_centers_

    def _replayed(self, sample: np.ndarray, units: np.ndarray, space: Space) -> np.ndarray:
        """k-means moves only the units that it must, so the others keep their labels."""
        distinct = distinct_rows(as_shown(sample, space))
        if len(distinct) <= len(units):
            return np.concatenate([distinct, units[len(distinct) :]])
        kmeans = KMeans(len(units), metric=self.metric, init=units, refine=True)
        kmeans.set_params(random_state=self._seed, n_jobs=space.run.n_threads)
        units = kmeans.fit(sample).cluster_centers_.astype(float)
        return means_of(Matcher(sample, None, space, len(units)).sums(units), units)

    def _reaches(self) -> tuple[float, float] | None:
        reaches = checked_reaches("reach", self.reach, self.final_reach, 1)
        is_gas = check_choice("algorithm", self.algorithm, ALGORITHMS) == "neural-gas"
        return reaches if is_gas else None

    def _start(
        self, X: np.ndarray, weights: np.ndarray | None, space: Space, rng: np.random.Generator
    ) -> np.ndarray:
        k = check_int("n_clusters", self.n_clusters)
        if not isinstance(self.init, str):
            return as_shown(checked_start("init", self.init, (k, X.shape[1])), space)
        check_n_clusters(k, count_rows(X, weights))
        seeder = Seeder(space.rows(X), weights, k, rng, space.run, space.order)
        return seeder.centers(check_choice("init", self.init, INITS))[:, : X.shape[1]].copy()

    def _store(self, units: np.ndarray, may_move: np.ndarray, matcher: Matcher) -> None:
        """Label the rows, after reviving the units that get none and `may_move`."""
        labels = matcher.winners(units)
        for _ in range(len(units) if may_move.any() else 0):
            dead = may_move & (np.bincount(labels, matcher.weights, len(units)) == 0)
            if not dead.any() or not _revive(units, dead, matcher):
                break
            labels = matcher.winners(units)
        self.cluster_centers_, self.labels_ = units, labels
        self.inertia_ = matcher.space.inertia(matcher.search.costs(), matcher.weights)


def _revive(units: np.ndarray, dead: np.ndarray, matcher: Matcher) -> bool:
    """Move dead units onto the worst-fitted distinct rows, and say if any could be moved."""
    matcher.winners(units)
    errors = matcher.distances()
    if matcher.weights is not None:
        errors *= matcher.weights > 0
    n_dead = min(np.count_nonzero(dead), np.count_nonzero(errors))
    if n_dead == 0:
        return False
    worst = np.argpartition(errors, -n_dead)[-n_dead:]
    rows = np.unique(matcher.rows[worst, : matcher.n_features], axis=0)
    units[np.flatnonzero(dead)[: len(rows)]] = rows
    return True
