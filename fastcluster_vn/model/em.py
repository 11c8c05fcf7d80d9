"""Expectation-maximisation (Dempster, Laird and Rubin 1977) from moments that add over chunks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.parallel import Run
from . import _mixture, _scatters
from .gaussians import Mixture, Terms, nearest_terms, precision_roots

_EPS = 2.0**-52
# The responsibilities left out add up to less than 1e-13 of a component's former weight.
_LOG_NEGLIGIBLE = -30.0
# A variance found as a difference of terms this many times larger still has ten good digits.
_MOST_CANCELLED = 1e6
# Narrow rows' moments are quicker about one origin, which may cancel this much of a variance.
_MOST_CANCELLED_BY_SHARING = 1e3
_MOST_SHARING_FEATURES = 4
_LEAST_SHARING_COMPONENTS = 8
_MAX_PASSES = 8  # each gains about 15 digits on the distance from an origin to its mean


@dataclass
class Moments:
    """Weighted sums over some rows, about one origin per component. Those of chunks add."""

    log_likelihood: float
    counts: np.ndarray
    firsts: np.ndarray
    seconds: np.ndarray  # matrices, their diagonals, or empty

    @property
    def total(self) -> float:
        return sum(self.counts.tolist())

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.log_likelihood + other.log_likelihood,
            self.counts + other.counts,
            self.firsts + other.firsts,
            self.seconds + other.seconds,
        )


def chunk_moments(
    X: np.ndarray,
    weights: np.ndarray | None,
    terms: Terms,
    origins: np.ndarray,
    n_axes: int,
    run: Run,
) -> Moments:
    """The E step on one chunk, which may be empty; `n_axes` is that of a component's `seconds`."""
    return Moments(*_mixture.moments(X, weights, terms, origins, n_axes, run))


@dataclass
class Fit:
    mixture: Mixture
    lower_bounds: list[float]  # the mean log likelihood before each M step
    converged: bool


class EM:
    """EM on data that it sees only through `gather`.

    `gather(terms, origins, n_axes)` returns the sum of `chunk_moments` over all chunks. `sizes`
    is each column's largest absolute value.
    """

    def __init__(
        self,
        gather: Callable[[Terms, np.ndarray, int], Moments],
        covariance_type: str,
        reg_covar: float,
        sizes: np.ndarray,
        run: Run,
    ) -> None:
        self.gather, self.run = gather, run
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar
        # No variance is below the spacing of its column's numbers, whatever reg_covar is.
        sizes = np.where(sizes > 0, sizes, sizes.max() or 1)
        self.floors = np.maximum((_EPS * sizes) ** 2, max(reg_covar, 1e-300))
        self.n_axes = {"full": 2, "tied": 0}.get(covariance_type, 1)
        # The covariance of all rows and their standard deviations, once those are needed.
        self._overall = self._spreads = np.empty((0, 0))

    def iterate(
        self, mixture: Mixture, max_iter: int, tol: float, last_bound: float = -np.inf
    ) -> Fit:
        bounds: list[float] = []
        self.run.begin("EM", max(max_iter, 1))
        for _ in range(max_iter):
            mixture, bound = self.step(mixture)
            bounds.append(bound)
            if abs(bound - last_bound) < tol:
                return Fit(mixture, bounds, True)
            last_bound = bound
            self.run.step()
        return Fit(mixture, bounds, False)

    def step(self, mixture: Mixture) -> tuple[Mixture, float]:
        """The next mixture, and this one's mean log likelihood."""
        terms = mixture.terms(_LOG_NEGLIGIBLE)
        origins = _origins(mixture)
        moments = self.gather(terms, origins, self.n_axes)
        total = moments.total
        if min(moments.counts.tolist()) < 1e-3 * total and np.count_nonzero(
            moments.counts + _EPS * total < mixture.weights * (1e-3 * total)
        ):
            # What was negligible beside a component's old weight is not beside its new one.
            terms, origins = mixture.terms(), mixture.means
            moments = self.gather(terms, origins, self.n_axes)
        return self._maximise(terms, origins, moments), float(moments.log_likelihood / total)

    def from_centers(self, centers: np.ndarray) -> Mixture:
        """The mixture whose components are fitted to the rows nearest to each centre."""
        terms = nearest_terms(centers)
        return self._maximise(terms, centers, self.gather(terms, centers, self.n_axes))

    def _maximise(self, terms: Terms, origins: np.ndarray, moments: Moments) -> Mixture:
        """The M step. Where rounding would spoil a covariance, it gathers the moments again."""
        for _ in range(_MAX_PASSES):
            counts, shifts, scatters = centred(moments)
            means = origins + shifts
            if self.n_axes == 0:
                scatters = self._pooled_scatter(counts, means)
            if self.n_axes == 0 and self._is_cancelled(self._spreads, scatters):
                self.n_axes = 2  # pool each component's own scatter from now on
            elif not self._is_cancelled(shifts, scatters):
                break
            origins = means
            moments = self.gather(terms, origins, self.n_axes)
        return self.mixture_of(counts, means, scatters)

    def _is_cancelled(self, shifts: np.ndarray, scatters: np.ndarray) -> bool:
        return _scatters.shifts_exceed(shifts, scatters, self.n_axes, self.floors, _MOST_CANCELLED)

    def _pooled_scatter(self, counts: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The scatter within components: that of all rows, found once, less that of the means."""
        if not self._overall.size:
            middle = np.einsum("c,cj->j", counts / np.add.reduce(counts), means)
            moments = self.gather(nearest_terms(middle[None]), middle[None], 2)
            self._overall = centred(moments)[2][0]
            self._spreads = np.sqrt(np.abs(self._overall.diagonal()))[None]
        return _scatters.less_scatter_of_means(self._overall, counts, means)

    def mixture_of(self, counts: np.ndarray, means: np.ndarray, scatters: np.ndarray) -> Mixture:
        """Regularise `scatters`, in place, and bring them to the form of the covariance type."""
        weights = counts / sum(counts.tolist())
        is_tied = self.covariance_type == "tied"
        if is_tied and scatters.ndim == 3:
            scatters = np.einsum("c,cij->ij", weights, scatters)
        _scatters.regularise(scatters, 0 if is_tied else self.n_axes, self.reg_covar, self.floors)
        if self.covariance_type == "spherical":
            scatters = np.add.reduce(scatters, 1) / scatters.shape[1]
        roots = precision_roots(self.covariance_type, scatters, self.run)
        return Mixture(self.covariance_type, weights, means, scatters, roots)


def _origins(mixture: Mixture) -> np.ndarray:
    """What to take moments about: each mean, or their middle if that is near enough to all."""
    means = mixture.means
    k, d = means.shape
    if d > _MOST_SHARING_FEATURES or k < _LEAST_SHARING_COMPONENTS:
        return means
    middle = np.add.reduce(means, 0, keepdims=True) / k
    sizes = np.abs(mixture.roots)
    if mixture.covariance_type in ("full", "tied"):
        sizes = np.add.reduce(sizes, -1)
    elif mixture.covariance_type == "spherical":
        sizes = sizes[:, None]
    farthest = (np.abs(means - middle) * sizes).max()
    return middle if farthest < _MOST_CANCELLED_BY_SHARING**0.5 else means


def centred(moments: Moments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(positive counts, each mean less its origin, mean squares or products about the means)."""
    least_count = 1e-6 * _EPS * moments.total
    return _scatters.centre(moments.counts, moments.firsts, moments.seconds, least_count)
