"""Self-organising maps."""

import math
from typing import Any, Self

import numpy as np

from .._core.checks import check_bool, check_choice, check_int, check_n_clusters
from .._core.inputs import check_rows, check_weights
from .._core.memory import require_memory
from .._core.parallel import Run
from .._core.state import keeping_state
from .._search.neighbors import NeighborSearch
from ..partition.kmeans import KMeans
from ..partition.seeding import Seeder
from ..partition.space import Space
from .codebook import Matcher, as_shown
from .fitted import as_fitted
from .lattice import MAX_NODES, Lattice
from .network import STEPS_PER_UNIT, Network, checked_reaches
from .online import Schedule, count_rows, rounds, train
from .replay import shared_out
from .som_batch import train_batch
from .som_start import Plane
from .starts import checked_start

_BATCH_EPOCHS = 20
_REPLAY_EPOCHS = 12
_MANY_ROWS = 30_000  # from here on, trials on a sample are a small part of a fit


class SOM(Network):
    """Kohonen's self-organising map: a grid of nodes whose neighbours stand for similar rows.

    An epoch takes O(n_samples * n_nodes * n_features) time at worst, and memory is
    O(n_samples + n_nodes * n_features) beside a compact copy of the rows. Nodes are numbered row
    by row; the lowest wins a tie.

    Parameters
    ----------
    n_rows, n_cols : int, optional
        The sides of the map. By default it has about 5 sqrt(n_samples) nodes, in the proportions
        of the data's two leading principal axes.
    n_epochs : int, optional
        Passes over the rows. By default 20 in batch; online, at least 2, and enough to show 200
        rows for each node.
    sigma : float, optional
        The neighbourhood's first radius, in steps on the map; by default half the longer side,
        or a quarter on a torus.
    final_sigma : float, default=0.8
        The last radius. It falls geometrically, by the epoch in batch and by the row online.
    learning_rate, final_learning_rate : float, default=0.5 and 0.01
        The share of the way to a row that its winner moves, first and last. Online only.
    algorithm : {"batch", "online"}, default="batch"
    topology : {"rectangular", "hexagonal"}, default="rectangular"
    toroidal : bool, default=False
        Join the opposite edges.
    neighborhood : {"gaussian", "bubble"}, default="gaussian"
        A node at distance d from the winner is pulled by exp(-d²/2σ²), or by 1 if d <= σ.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        What picks the winner. With the cosine, rows count at length 1.
    init : {"pca", "random"} or array-like of shape (n_rows, n_cols, n_features), default="pca"
        Start flat along the leading principal axes, on random rows, or as given.
    n_init : int or "auto", default="auto"
        Train this many starts briefly on a sample, and go on from the one of least distortion.
        "pca" starts are turned in their plane. "auto" is 3 in batch from 30,000 rows on, else 1.
    n_clusters : int, optional
        Group the nodes by `KMeans`, weighted by hits, so that labels are groups and not nodes.
    shuffle : bool, default=True
        Show the rows of each online epoch in a new random order.
    decay_rows : int, optional
        Rows over which `partial_fit` lowers the radius and the rate; by default 200 for each node.
    replay : bool, default=True
        Let `partial_fit` keep a sample of the stream, and learn from that while the latest rows
        are unlike the earlier ones, as in a sorted stream. If False, the nodes follow the latest.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Number of threads; None for every usable core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    weights_ : ndarray of shape (n_rows, n_cols, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's node, `row * n_cols + col`, or with `n_clusters` that node's group.
    cluster_centers_ : ndarray of shape (n_nodes or n_clusters, n_features)
        What each label stands for.
    node_labels_ : ndarray of shape (n_rows, n_cols)
        Each node's label.
    hits_ : ndarray of shape (n_rows, n_cols)
        The weight of the training rows that each node wins.
    positions_ : ndarray of shape (n_rows, n_cols, 2)
        Each node's (x, y) on the map; neighbours are 1 apart.
    n_steps_ : int
        Rows shown so far, counting each epoch.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    Examples
    --------
    >>> import numpy as np
    >>> from fastcluster_vn import SOM
    >>> X = np.random.default_rng(0).random((2000, 2))
    >>> som = SOM(10, 10).fit(X)
    >>> som.weights_.shape, som.topographic_error(X) < 0.02
    ((10, 10, 2), True)
    >>> SOM(n_clusters=2, random_state=0).fit_predict([[0], [1], [2], [10], [11], [12]])
    array([0, 0, 0, 1, 1, 1])
    """

    _DEFINING = ("n_rows", "n_cols", "topology", "toroidal", "neighborhood", "metric")
    weights_: np.ndarray
    hits_: np.ndarray
    node_labels_: np.ndarray

    def __init__(
        self,
        n_rows: int | None = None,
        n_cols: int | None = None,
        *,
        n_epochs: int | None = None,
        sigma: float | None = None,
        final_sigma: float = 0.8,
        learning_rate: float = 0.5,
        final_learning_rate: float = 0.01,
        algorithm: str = "batch",
        topology: str = "rectangular",
        toroidal: bool = False,
        neighborhood: str = "gaussian",
        metric: str = "euclidean",
        init: Any = "pca",
        n_init: int | str = "auto",
        n_clusters: int | None = None,
        shuffle: bool = True,
        decay_rows: int | None = None,
        replay: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_rows = n_rows
        self.n_cols = n_cols
        self.n_epochs = n_epochs
        self.sigma = sigma
        self.final_sigma = final_sigma
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.algorithm = algorithm
        self.topology = topology
        self.toroidal = toroidal
        self.neighborhood = neighborhood
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.n_clusters = n_clusters
        self.shuffle = shuffle
        self.decay_rows = decay_rows
        self.replay = replay
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new map; `y` is ignored."""
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = check_rows(X, run, self, in_place=True)
            weights, (space, rng) = check_weights(sample_weight, len(X)), self._begin(run)
            online = check_choice("algorithm", self.algorithm, ("batch", "online")) == "online"
            shuffle, n_rows = check_bool("shuffle", self.shuffle), count_rows(X, weights)
            if self.n_clusters is not None:
                check_n_clusters(self.n_clusters, n_rows)
            lattice, nodes = self._start(X, weights, space, rng)
            n_epochs = max(2, math.ceil(STEPS_PER_UNIT * len(nodes) / n_rows))
            n_epochs = self._checked_epochs(n_epochs if online else _BATCH_EPOCHS)
            schedule = Schedule(self._checked_rates(), self._sigmas(lattice), n_epochs * n_rows)
            passes = 1 if online else n_epochs + 1
            matcher = Matcher(X, weights, space, len(nodes), passes, lattice.patches)
            if online:
                run.begin("Online map", max(schedule.n_steps, 1))
                for order in rounds(X, weights, n_epochs, shuffle, rng):
                    nodes, _ = train(X, order, nodes, lattice, schedule, matcher)
                    schedule.n_done += len(order)
            else:
                nodes = train_batch(
                    matcher.sums, nodes, lattice, self._sigmas(lattice), n_epochs, run
                )
            winners = matcher.winners(nodes)
            self._store(lattice, nodes, np.bincount(winners, weights, len(nodes)), run)
            self.labels_ = self.node_labels_.take(winners)
            self.n_steps_, self._n_decay_rows = schedule.n_steps, 0
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Show the map one chunk, online and in the order given; `labels_` are the chunk's.

        The first chunk sets the size and the start. After `fit`, the final radius and rate apply.
        """
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X, weights = self._read_chunk(X, sample_weight, run)
            if X is None:
                return self
            if hasattr(self, "weights_"):
                space, hits = self._space(run), self.hits_.ravel()
                lattice, nodes = self._lattice(), self._units()
            else:
                space, rng = self._begin(run)
                lattice, nodes = self._start(X, weights, space, rng)
                hits = np.zeros(len(nodes), np.intp)
                self.weights_ = nodes.reshape(lattice.n_rows, lattice.n_cols, -1)
            sigmas = self._sigmas(lattice)
            matcher = Matcher(X, weights, space, len(nodes))
            nodes, _, replayed = self._learn_chunk(X, matcher, nodes, lattice, sigmas)
            winners = matcher.winners(nodes)
            hits = hits + np.bincount(winners, weights, len(nodes))
            if replayed is not None:
                hits = shared_out(hits.sum(), replayed, hits)
            self._store(lattice, nodes, hits, run)
            self.labels_ = self.node_labels_.take(winners)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row's best-matching node."""
        winners = self._winners(X)
        return self.node_labels_.take(winners)

    def best_matching_units(self, X: Any) -> np.ndarray:
        """The (row, column) on the map of each row's nearest node, of shape (n_samples, 2)."""
        return np.column_stack(divmod(self._winners(X).astype(np.intp), self.weights_.shape[1]))

    def hits(self, X: Any, sample_weight: Any = None) -> np.ndarray:
        """How many of the rows, or how much of their weight, each node wins."""
        winners = self._winners(X)
        weights = check_weights(sample_weight, len(winners))
        return np.bincount(winners, weights, self.hits_.size).reshape(self.hits_.shape)

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of rows whose two nearest nodes are not neighbours; diagonal nodes are."""
        lattice, run = self._lattice(), Run(self.n_jobs)
        metric = self._space(run).metric
        X = check_rows(X, run, self, reset=False, in_place=True)
        weights, nodes = check_weights(sample_weight, len(X)), self._units()
        if len(nodes) == 1:
            return 0.0
        search = NeighborSearch(metric.points(nodes, run), run)
        nearest, second = search.nearest(2, run, metric.points(X, run))[1].T
        return float(np.average(~lattice.adjacent(nearest, second), weights=weights))

    def u_matrix(self) -> np.ndarray:
        """Each node's mean distance to its neighbours, of shape (n_rows, n_cols)."""
        (nodes, others), run = self._lattice().adjacent_pairs(), Run(1)
        points = self._space(run).metric.points(self._units(), run)
        distances = [points.distance(a, points, b) for a, b in zip(nodes, others, strict=True)]
        counts = np.maximum(np.bincount(nodes, minlength=len(points)), 1)
        return (np.bincount(nodes, distances, len(points)) / counts).reshape(self.hits_.shape)

    def component_planes(self) -> np.ndarray:
        """Each feature's values over the map, of shape (n_features, n_rows, n_cols)."""
        self._require_fitted()
        return np.moveaxis(self.weights_, 2, 0).copy()

    def grid_distances(self) -> np.ndarray:
        """The distances on the map between all nodes, of shape (n_nodes, n_nodes)."""
        lattice, nodes = self._lattice(), np.arange(self.hits_.size)
        require_memory(32.0 * len(nodes) ** 2, "The table of grid distances", "Use positions_.")
        return np.sqrt(lattice.sq_distances(nodes[:, None], nodes))

    def _units(self) -> np.ndarray:
        return self.weights_.reshape(-1, self.weights_.shape[2])

    def _lattice(self, shape: tuple[int, ...] | None = None) -> Lattice:
        if shape is None:
            self._require_fitted()
            shape = self.weights_.shape
        kind = (as_fitted(self, name) for name in ("topology", "toroidal", "neighborhood"))
        return Lattice(shape[0], shape[1], *kind)

    def _replayed(self, sample: np.ndarray, units: np.ndarray, space: Space) -> np.ndarray:
        lattice = self._lattice(self.weights_.shape)
        matcher = Matcher(sample, None, space, len(units), _REPLAY_EPOCHS, lattice.patches)
        nodes, sigmas = Plane(sample, None, space).nodes(lattice), self._sigmas(lattice)
        return train_batch(matcher.sums, nodes, lattice, sigmas, _REPLAY_EPOCHS, space.run)

    def _sigmas(self, lattice: Lattice) -> tuple[float, float]:
        half_side = max(lattice.n_rows, lattice.n_cols) / (4 if lattice.toroidal else 2)
        return checked_reaches("sigma", self.sigma, self.final_sigma, half_side)

    def _start(
        self, X: np.ndarray, weights: np.ndarray | None, space: Space, rng: np.random.Generator
    ) -> tuple[Lattice, np.ndarray]:
        sides = [
            None if side is None else check_int(name, side, 1, MAX_NODES)
            for name, side in (("n_rows", self.n_rows), ("n_cols", self.n_cols))
        ]
        n_clusters = 1 if self.n_clusters is None else check_int("n_clusters", self.n_clusters)
        init = (
            check_choice("init", self.init, ("pca", "random")) if isinstance(self.init, str) else ""
        )
        if not init and np.ndim(self.init) == 3:
            sides = [side or given for side, given in zip(sides, np.shape(self.init), strict=False)]
        n_init = self._n_starts(count_rows(X, weights))
        if init == "pca" or n_init > 1 or None in sides:
            plane = Plane(X, weights, space)
        n_rows, n_cols = sides
        if n_rows is None or n_cols is None:
            n_rows, n_cols = plane.shape(n_rows, n_cols, n_clusters)
        lattice, n_nodes = self._lattice((n_rows, n_cols)), n_rows * n_cols
        if n_clusters > n_nodes:
            raise ValueError(f"n_clusters={n_clusters} is more than the map's {n_nodes} nodes.")
        require_memory(96.0 * n_nodes * (X.shape[1] + 4), "This map", "Use fewer nodes.")
        if not init:
            given = checked_start("init", self.init, (n_rows, n_cols, X.shape[1]))
            return lattice, as_shown(given.reshape(n_nodes, -1), space)
        seeder = Seeder(X, weights, n_nodes, rng, space.run)
        starts = (
            plane.nodes(lattice, trial / n_init)
            if init == "pca"
            else as_shown(seeder.centers(init), space)
            for trial in range(n_init)
        )
        if n_init == 1:
            return lattice, next(starts)
        return lattice, plane.best_trial(starts, lattice, self._sigmas(lattice))

    def _n_starts(self, n_rows: int) -> int:
        if self.n_init != "auto":
            return check_int("n_init", self.n_init)
        worth_it = self.algorithm == "batch" and self.n_epochs != 0 and n_rows >= _MANY_ROWS
        return 3 if worth_it else 1

    def _store(self, lattice: Lattice, nodes: np.ndarray, hits: np.ndarray, run: Run) -> None:
        shape = lattice.n_rows, lattice.n_cols
        self.weights_ = np.ascontiguousarray(nodes).reshape(*shape, -1)
        self.hits_, self.positions_ = hits.reshape(shape), lattice.positions()
        if self.n_clusters is None:
            labels, self.cluster_centers_ = np.arange(len(nodes)), self._units()
        else:
            labels, self.cluster_centers_ = self._group(nodes, hits, self.n_clusters, run)
        self.node_labels_ = labels.reshape(shape)

    def _group(
        self, nodes: np.ndarray, hits: np.ndarray, n_groups: int, run: Run
    ) -> tuple[np.ndarray, np.ndarray]:
        """(labels, centres), numbered by first node so that a stream's labels seldom swap."""
        shares = hits / hits.max()
        if np.count_nonzero(hits) < n_groups:
            shares += 1e-9
        groups = KMeans(
            n_groups, metric=self.metric, random_state=self._seed, n_jobs=run.n_threads
        ).fit(nodes, sample_weight=shares)
        firsts = np.full(n_groups, len(nodes))
        np.minimum.at(firsts, groups.labels_, np.arange(len(nodes)))
        order = np.argsort(firsts, kind="stable")
        return np.argsort(order)[groups.labels_], groups.cluster_centers_[order]
