"""Gaussian mixtures, fitted by EM."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning

from .._core.checks import (
    check_bool,
    check_choice,
    check_int,
    check_n_clusters,
    check_real,
    seed_from,
)
from .._core.inputs import as_rows, check_rows, check_weights, checked_ranges
from .._core.parallel import Run
from .._core.state import check_fitted, keeping_state
from . import _mixture
from .em import EM, Fit, chunk_moments
from .fitted import as_fitted, note_parameters, require_unchanged
from .gaussians import COVARIANCE_TYPES, Mixture, covariance_shape, mixture_terms
from .mixture_start import INIT_PARAMS, drawn_start, given_start
from .online import count_rows


class GaussianMixture(DensityMixin, BaseEstimator):
    """A mixture of Gaussians, fitted by expectation-maximisation.

    An iteration takes O(n_samples * n_components * n_features²) time with full covariances and
    O(n_samples * n_components * n_features) otherwise. Beyond the labels, memory does not grow
    with the rows. All arithmetic is in float64.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        Each component has its own matrix, all share one, or each has its own diagonal or variance.
    tol : float, default=1e-3
        Stop when the mean log likelihood changes by less.
    reg_covar : float, default=1e-6
        Added to every variance. Data whose whole spread it would drown is refused.
    max_iter : int, default=100
    n_init : int, default=1
        Number of starts; the most likely result is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        Start from `KMeans`' clusters, from its seeds, from random responsibilities or from random
        rows.
    weights_init : array-like of shape (n_components,), optional
    means_init : array-like of shape (n_components, n_features), optional
        Weights and precisions that are not given are those of the rows nearest to each mean.
    precisions_init : array-like, optional
        Inverse covariances, in the shape of `covariances_`.
    random_state : int, RandomState or Generator, optional
    warm_start : bool, default=False
        Let `fit` go on from the last fit's parameters.
    verbose : int, default=0
        Show a progress bar.
    verbose_interval : int, default=10
        Accepted as in scikit-learn; the bar does not use it.
    n_jobs : int, optional
        Number of threads; None for every usable core.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (n_components, n_features, n_features), (n_features, n_features),
        (n_components, n_features) or (n_components,), in the order of the types above.
    labels_ : ndarray of shape (n_samples,)
        Each row's most probable component.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
        The mean log likelihood at the last E step.
    lower_bounds_ : list of float
        The same at each iteration.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    Examples
    --------
    >>> from fastcluster_vn import GaussianMixture
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> model = GaussianMixture(2, random_state=0).fit(X)
    >>> sorted(model.means_.ravel().round(6).tolist())
    [1.0, 11.0]
    >>> model.predict_proba([[6]]).round(2)
    array([[0.5, 0.5]])
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture. A row of weight 2 counts as two rows; `y` is ignored."""
        with keeping_state(self), Run(self.n_jobs, self.verbose) as run:
            X = as_rows(X, self, reset=not self._goes_on(), in_place=True)
            weights = check_weights(sample_weight, len(X))
            check_n_clusters(self.n_components, count_rows(X, weights), "n_components")
            gather = partial(chunk_moments, X, weights, run=run)
            fit = self._best_fit(gather, checked_ranges(X, run), X, weights, run)
            self.labels_ = _mixture.evaluate(X, fit.mixture.terms(), "labels", run)
            self._store(fit)
        self._warn_unless_converged()
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable component; the lowest, if several tie."""
        return self._evaluate(X, "labels")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each component's probability for each row, of shape (n_samples, n_components)."""
        return self._evaluate(X, "shares")

    def score_samples(self, X: Any) -> np.ndarray:
        """The log of the mixture's density at each row."""
        return self._evaluate(X, "scores")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log likelihood of the rows."""
        total, count = self._log_likelihood(X, sample_weight)
        return total / count

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on `X`; lower is better."""
        total, count = self._log_likelihood(X, sample_weight)
        return -2 * total + self._n_parameters() * math.log(count)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion on `X`; lower is better."""
        return -2 * self._log_likelihood(X, sample_weight)[0] + 2 * self._n_parameters()

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """(rows, their components): draws from the mixture, ordered by component."""
        check_fitted(self, "means_")
        rng = np.random.default_rng(seed_from(self.random_state))
        counts = rng.multinomial(check_int("n_samples", n_samples), self.weights_)
        X = rng.standard_normal((n_samples, self.means_.shape[1]))
        is_tied = as_fitted(self, "covariance_type") == "tied"
        for c, rows in enumerate(np.split(X, counts.cumsum()[:-1])):
            covariance = self.covariances_[... if is_tied else c]
            if covariance.ndim == 2:
                root = self.precisions_cholesky_[... if is_tied else c]
                rows[:] = rows @ np.linalg.inv(root)
            else:
                rows *= np.sqrt(covariance)
            rows += self.means_[c]
        return X, np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def precisions_(self) -> np.ndarray:
        """The inverse covariances. Nothing here needs them, so they are made on first use."""
        roots, kind = self.precisions_cholesky_, as_fitted(self, "covariance_type")
        return roots @ roots.swapaxes(-1, -2) if kind in ("full", "tied") else roots**2

    def _goes_on(self) -> bool:
        return check_bool("warm_start", self.warm_start) and hasattr(self, "converged_")

    def _best_fit(
        self,
        gather: Callable,
        ranges: tuple[np.ndarray, np.ndarray],
        X: np.ndarray,
        weights: np.ndarray | None,
        run: Run,
    ) -> Fit:
        """Run EM on all that `gather` covers (see `EM`). Starts are drawn from `X`, or a sample."""
        kind = check_choice("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        method = check_choice("init_params", self.init_params, INIT_PARAMS)
        tol, max_iter = check_real("tol", self.tol), check_int("max_iter", self.max_iter, 0)
        n_init = check_int("n_init", self.n_init)
        check_int("verbose_interval", self.verbose_interval)
        seed = seed_from(self.random_state)
        lows, highs = ranges
        em = EM(gather, kind, self._checked_reg_covar(highs - lows), np.maximum(-lows, highs), run)
        k, d = self.n_components, len(lows)
        given = given_start(
            kind, k, d, self.weights_init, self.means_init, self.precisions_init, run
        )

        if self._goes_on():
            return em.iterate(self._last_mixture(), max_iter, tol, self.lower_bound_)
        if {"weights", "means", "roots"} <= given.keys():
            return em.iterate(Mixture(kind, **given), max_iter, tol)
        if "means" in given:
            return em.iterate(replace(em.from_centers(given["means"]), **given), max_iter, tol)
        rng = np.random.default_rng(seed)
        starts = (drawn_start(method, k, em, X, weights, rng, run) for _ in range(n_init))
        fits = (em.iterate(replace(start, **given), max_iter, tol) for start in starts)
        return max(fits, key=lambda fit: fit.lower_bounds[-1:])

    def _checked_reg_covar(self, spreads: np.ndarray) -> float:
        reg_covar, spread = check_real("reg_covar", self.reg_covar, 0, 1e290), spreads.max()
        if self.n_components > 1 and 0 < spread <= 2 * math.sqrt(reg_covar):
            raise ValueError(
                f"reg_covar={reg_covar:g} drowns data of this scale, whose values differ by at "
                f"most {spread:.3g}: all components would be alike. Rescale X or lower reg_covar."
            )
        return reg_covar

    def _last_mixture(self) -> Mixture:
        require_unchanged(self, "warm_start")
        shape = covariance_shape(self.covariance_type, self.n_components, self.n_features_in_)
        if len(self.means_) != self.n_components or self.covariances_.shape != shape:
            raise ValueError(
                "warm_start cannot go on after n_components or covariance_type has changed."
            )
        parts = self.weights_, self.means_, self.covariances_, self.precisions_cholesky_
        return Mixture(self.covariance_type, *parts)

    def _store(self, fit: Fit) -> None:
        note_parameters(self, ("n_components", "covariance_type"))
        self.__dict__.pop("precisions_", None)
        self.precisions_cholesky_ = fit.mixture.roots
        self.covariances_ = fit.mixture.covariances
        self.weights_, self.means_ = fit.mixture.weights, fit.mixture.means
        self.lower_bounds_, self.n_iter_ = fit.lower_bounds, len(fit.lower_bounds)
        self.lower_bound_ = fit.lower_bounds[-1] if fit.lower_bounds else -math.inf
        self.converged_ = fit.converged

    def _warn_unless_converged(self) -> None:
        if self.n_iter_ and not self.converged_:
            warnings.warn(
                f"EM did not converge in max_iter={self.max_iter} iterations; raise it, or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _evaluate(self, X: Any, what: Literal["labels", "scores", "shares"]) -> np.ndarray:
        check_fitted(self, "means_")
        run = Run(self.n_jobs)
        X = check_rows(X, run, self, reset=False, in_place=True)
        kind = as_fitted(self, "covariance_type")
        parts = kind, self.weights_, self.means_, self.precisions_cholesky_
        # A term under e^-40 of its weight does not change a sum that is at least 1.
        terms = mixture_terms(*parts, -40.0) if what == "scores" else mixture_terms(*parts)
        return _mixture.evaluate(X, terms, what, run)

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """The weighted sum over the rows, and the sum of their weights."""
        scores = self.score_samples(X)
        weights = check_weights(sample_weight, len(scores))
        if weights is None:
            return float(scores.sum()), len(scores)
        return float((scores * weights).sum()), float(weights.sum())

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        triangle = d * (d + 1) // 2
        spread = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return spread[as_fitted(self, "covariance_type")] + k * d + k - 1
