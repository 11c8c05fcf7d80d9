"""STING: a statistical information grid (Wang, Yang and Muntz 1997)."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClusterMixin

from .._core.cache import derived
from .._core.checks import check_choice, check_int, check_real
from .._core.inputs import FLOATS, as_rows, check_rows, checked_ranges
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from ._cells import MAX_AXES, look_up, make_table
from .cells import Cells
from .extent import Extent
from .lattice import Lattice, max_depth
from .levels import DISTRIBUTIONS, Hierarchy, Level
from .regions import Query, Region, find_regions
from .resolution import find_clusters

# Without `n_levels`, rows are counted this deep, by number of axes. The bottom level is chosen
# afterwards from the counts, so that it does not depend on how the rows were cut into chunks.
_COUNTING_DEPTH = {1: 16, 2: 10, 3: 7}
_OUTLYING = 0.1  # of the rows, at either end of an axis, may lie far outside the first root


class STING(ClusterMixin, BaseEstimator):
    """A hierarchy of grid cells over one to three spatial columns, for clusters and queries.

    A bottom cell with at least `min_count` rows is dense, dense cells that share a face form a
    cluster, and all other rows are noise. Each cell also keeps statistics of further attributes,
    from which `query` answers without the rows.

    Parameters
    ----------
    n_levels : int, optional
        The bottom level has ``2 ** (n_levels - 1)`` cells per axis.
    min_count : int, optional
        Rows that make a bottom cell dense. Whichever of the two is None is chosen from the
        counts. Without `min_count`, clusters are hills of dense cells: they also join at corners,
        are parted along clear valleys, and are noise if they hold few rows and have no peak.
    bounds : array-like of shape (2, n_features), optional
        The root's low and high corner; by default the range of the first rows given, and without
        `n_levels` that of all but far outliers. The root doubles, and gains a level, until it
        holds every row.
    distribution : {"auto", "normal", "uniform", "exponential", "none"}, default="auto"
        The attributes' type of distribution within a bottom cell; "auto" tests each cell.
    n_jobs : int, optional
        Threads; None is every usable core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row of the last call; noise is -1.
    n_clusters_, n_levels_, min_count_ : int
    bounds_ : ndarray of shape (2, n_features)
        The root's corners.
    value_names_ : list
        The attributes' names, or their positions if they had none.

    Notes
    -----
    A fit reads the rows three times, and sorts their cells if the grid has more cells than there
    are rows. The model's size, and a query's time, grow only with the occupied cells.

    Examples
    --------
    >>> import numpy as np
    >>> from fastcluster_vn import STING
    >>> rng = np.random.default_rng(0)
    >>> houses = rng.uniform(0, 16, (50_000, 2))
    >>> price = rng.normal(np.where((houses < 4).all(axis=1), 5e5, 2e5), 5e4)
    >>> grid = STING(n_levels=5, bounds=[[0, 0], [16, 16]]).fit(houses, values={"price": price})
    >>> (region,) = grid.query(
    ...     min_density=100, where={"price": (400_000, None)}, share=0.7, min_area=10
    ... )
    >>> region.area, round(region.mean["price"], -4)
    (16.0, 500000.0)
    """

    value_names_: list
    _lattice: Lattice
    _cells: Cells

    def __init__(
        self,
        *,
        n_levels: int | None = None,
        min_count: int | None = None,
        bounds: Any = None,
        distribution: str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_levels = n_levels
        self.min_count = min_count
        self.bounds = bounds
        self.distribution = distribution
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, *, values: Any = None) -> Self:
        """Build the grid and find its clusters.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            One to three spatial columns.
        y : ignored
        values : array-like, frame or dict of columns, optional
            Further attributes of each row, for `query` and `cells`.
        """
        return self._add(X, values, first=True, min_rows=1)

    def partial_fit(self, X: Any, y: None = None, *, values: Any = None) -> Self:
        """Add rows to the grid, and find its clusters again. Takes what `fit` takes."""
        return self._add(X, values, first=not hasattr(self, "labels_"), min_rows=0)

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row's cell; -1 if that is not dense, or lies outside the root."""
        self._require_fit()
        with Run(self.n_jobs) as run:
            return self._label(as_floats(check_rows(X, run, self, reset=False, in_place=True)), run)

    def cells(self, level: int | None = None) -> Level:
        """The occupied cells of a level and their statistics; 0 is the root, None the bottom."""
        return self._hierarchy().level(self._checked_level(level))

    def query(
        self,
        *,
        min_density: float = 0,
        max_density: float = math.inf,
        where: Mapping[Any, tuple[float | None, float | None]] | None = None,
        share: float = 0.5,
        min_area: float = 0,
        max_area: float = math.inf,
        within: Any = None,
        confidence: float = 0.95,
        level: int | None = None,
    ) -> list[Region]:
        """The regions of connected, occupied cells that meet every limit, largest first.

        Parameters
        ----------
        min_density, max_density : float
            Rows per unit of area, in each cell.
        where : dict, optional
            An inclusive ``(low, high)`` for attributes, by name; None leaves an end open.
        share : float, default=0.5
            The least share of a cell's rows that must meet all of `where`.
        min_area, max_area : float
            Limits on a whole region.
        within : array-like of shape (2, n_features), optional
            Keep only cells that overlap the box with these corners.
        confidence : float, default=0.95
            A cell is dropped only if it misses `share` with this confidence.
        level : int, optional
            The level whose cells make up the regions; by default the bottom.

        Returns
        -------
        list of Region
        """
        hierarchy = self._hierarchy()
        query = Query(
            density=_limits("density", min_density, max_density),
            area=_limits("area", min_area, max_area),
            conditions=_conditions(where, self.value_names_),
            share=check_real("share", share, 0, 1, "[]"),
            z=float(ndtri(0.5 + check_real("confidence", confidence, 0, 1) / 2)),
            within=None if within is None else _box("within", within, self.n_features_in_),
            level=self._checked_level(level),
        )
        return find_regions(hierarchy, query, self.value_names_)

    def _add(self, X: Any, values: Any, first: bool, min_rows: int) -> Self:
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = as_floats(as_rows(X, self, reset=first, in_place=True, min_rows=min_rows))
            if not len(X):
                return self
            extent = Extent.of(X, checked_ranges(X, run, fitting=first), run)
            values, names = checked_values(values, len(X), run)
            self._absorb(
                lambda lattice: Cells.of(X, values, lattice, run), extent, names, first, run
            )
            run.begin("Labelling rows")
            self.labels_ = self._label(X, run)
        return self

    def _absorb(
        self, count: Callable[[Lattice], Cells], extent: Extent, names: list, first: bool, run: Run
    ) -> None:
        """Set all but `labels_`. `count` gives the cells of the new rows."""
        if not first and names != self.value_names_:
            raise ValueError(f"values has columns {names}, but had {self.value_names_} before.")
        if first:
            lattice, self._has_fixed_depth = self._first_lattice(extent), self.n_levels is not None
        else:
            self._check_same_grid()
            lattice = self._lattice.covering(*extent.corners)
        run.begin("Counting rows")
        cells = count(lattice)
        if not first:
            keys = self._cells.keys + self._lattice.key_in(lattice)
            cells = Cells.merged([replace(self._cells, keys=keys), cells])
        self._finish(lattice, cells, names)

    def _first_lattice(self, extent: Extent) -> Lattice:
        lows, highs = extent.corners[0], extent.corners[1]
        n_axes = len(lows)
        if n_axes > MAX_AXES:
            raise ValueError(
                f"STING takes 1 to {MAX_AXES} spatial columns, but X has {n_axes} features. Pass "
                "the others as values=, or use CLIQUE to find clusters among many columns."
            )
        depth = _COUNTING_DEPTH[n_axes]
        if self.n_levels is not None:
            depth = check_int("n_levels", self.n_levels, 1, max_depth(n_axes) + 1) - 1
        elif self.bounds is None:
            bulk = extent.bulk(_OUTLYING)
            lattice = Lattice.over(bulk[0], bulk[1], depth)
            held = extent.within(lattice.reach())
            if held is not extent.corners:
                warnings.warn(
                    f"X reaches from {lows.tolist()} to {highs.tolist()}, too far for cells that "
                    "suit most rows. The farthest rows are noise and in no cell; set bounds or "
                    "n_levels to keep them.",
                    stacklevel=5,
                )
            return lattice.covering(*held)
        if self.bounds is None:
            return Lattice.over(lows, highs, depth)
        box = _box("bounds", self.bounds, n_axes)
        return Lattice.over(box[0], box[1], depth).covering(lows, highs)

    def _check_same_grid(self) -> None:
        """The rows are gone, so their cells cannot follow new settings."""
        lattice = self._lattice
        # A saved model may lack this attribute.
        fixed = self.__dict__.setdefault("_has_fixed_depth", self.n_levels is not None)
        is_same = self.n_levels == (lattice.first_depth + 1 if fixed else None)
        if self.bounds is not None:
            box = _box("bounds", self.bounds, lattice.n_axes)
            is_same &= np.array_equal(box, [lattice.lows, lattice.highs])
        if not is_same:
            warnings.warn(
                "n_levels or bounds has changed since the grid was laid, and partial_fit keeps "
                "that grid. Call fit to lay a new one.",
                stacklevel=5,
            )

    def _finish(self, lattice: Lattice, cells: Cells, names: list) -> None:
        """Set all but `labels_` from the cells of all rows."""
        self._distribution = check_choice(
            "distribution", self.distribution, ("auto", *DISTRIBUTIONS)
        )
        min_count = None if self.min_count is None else check_int("min_count", self.min_count)
        depth, self.min_count_, self._dense_keys, self._dense_labels = find_clusters(
            cells.keys, cells.counts, lattice, self._has_fixed_depth, min_count
        )
        self._lattice, self._cells, self.value_names_ = lattice, cells, names
        self.n_levels_ = depth + 1
        self.n_clusters_ = int(self._dense_labels.max(initial=-1)) + 1
        self.bounds_ = lattice.root()

    def _unused_bits(self) -> int:
        """The bits of a counted cell's key that lie below the bottom level."""
        return (self._lattice.depth + 1 - self.n_levels_) * self._lattice.n_axes

    def _label(self, X: np.ndarray, run: Run) -> np.ndarray:
        shift, keys, labels = self._unused_bits(), self._dense_keys, self._dense_labels
        key_bits = self._lattice.key_bits - shift
        table = self._derived("table", lambda: make_table(keys, labels, key_bits))
        return look_up(X, self._lattice, shift, table, run)

    def _hierarchy(self) -> Hierarchy:
        def build() -> Hierarchy:
            bottom = self._cells.coarsened(self._unused_bits())
            return Hierarchy(bottom, self.n_levels_, self._lattice, self._distribution)

        self._require_fit()
        return self._derived("hierarchy", build)

    def _derived(self, name: str, build: Any) -> Any:
        built: dict[str, Any] = derived(self, self._dense_keys, dict)
        if name not in built:
            built[name] = build()
        return built[name]

    def _checked_level(self, level: int | None) -> int:
        bottom = self.n_levels_ - 1
        return bottom if level is None else check_int("level", level, 0, bottom)

    def _require_fit(self) -> None:
        check_fitted(self, "n_levels_")


def as_floats(X: np.ndarray) -> np.ndarray:
    return X if X.dtype in FLOATS else X.astype(np.float64)


def checked_values(values: Any, n_samples: int, run: Run) -> tuple[np.ndarray | None, list]:
    """The attributes as a table, and their names."""
    if values is None:
        return None, []
    if hasattr(values, "to_frame") and not hasattr(values, "columns"):
        values = values.to_frame()
    names = list(getattr(values, "columns", ()))
    if isinstance(values, Mapping):
        names, shapes = list(values), {np.shape(column) for column in values.values()}
        if shapes != {(n_samples,)}:
            raise ValueError(f"values needs columns of {n_samples} rows, got shapes {shapes}.")
        values = np.stack([np.asarray(column) for column in values.values()]).T
    elif not names and np.ndim(values) == 1:
        values = np.asanyarray(values)[:, None]
    values = check_rows(values, run, reset=False, in_place=True, name="values")
    if len(values) != n_samples:
        raise ValueError(f"values has {len(values)} rows, but X has {n_samples}.")
    return values, names or list(range(values.shape[1]))


def _box(name: str, corners: Any, n_axes: int) -> np.ndarray:
    try:
        box = np.array(corners, np.float64)
    except (TypeError, ValueError):
        box = np.empty(0)
    if box.shape == (2,):
        box = np.repeat(box[:, None], n_axes, axis=1)
    if box.shape != (2, n_axes) or not (abs(box) < 1e300).all() or (box[0] > box[1]).any():
        raise ValueError(
            f"{name} must be a low and a high corner, of shape (2, {n_axes}), finite and in that "
            f"order, got {corners!r}."
        )
    return box


def _limits(name: str, low: Any, high: Any) -> tuple[float, float]:
    least = check_real(f"min_{name}", low)
    return least, check_real(f"max_{name}", high, least, math.inf, "[]")


def _conditions(where: Any, names: list) -> dict[int, tuple[float, float]]:
    if not isinstance(where, Mapping | None):
        raise ValueError(f"where must map attributes to (low, high), got {where!r}.")
    conditions = {}
    for name, ends in (where or {}).items():
        if name not in names:
            raise ValueError(f"where names {name!r}, but the values given to fit are {names}.")
        if np.shape(ends) != (2,):
            raise ValueError(f"where[{name!r}] must be (low, high), got {ends!r}.")
        low = -math.inf if ends[0] is None else ends[0]
        high = math.inf if ends[1] is None else ends[1]
        low = check_real(f"The low end of where[{name!r}]", low, -math.inf)
        high = check_real(f"The high end of where[{name!r}]", high, low, math.inf, "[]")
        conditions[names.index(name)] = (low, high)
    return conditions
