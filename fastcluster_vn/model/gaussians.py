"""A Gaussian mixture's parameters, and the form in which the kernels take them."""

from dataclasses import dataclass

import numpy as np

from .._core.parallel import Run
from ._factors import LOG_UNDERFLOW, inverse_factors, log_terms

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")
# Whitened rows are rounded at their distance from the mixture's middle, in standard deviations.
_WIDEST_WHITENED = 1e6


@dataclass
class Terms:
    """Component c's weighted log density is offsets[c] - |factors[c] @ (x - means[c])|² / 2.

    `factors` holds lower triangles, diagonals or numbers; a single triangle or number serves all.
    With a `whitener`, x is `whitener @ (row - origin)`, and the first mean is 0. A component is
    left out for a row where its log density is more than `-cutoffs[c]` below the highest.
    """

    means: np.ndarray
    factors: np.ndarray
    offsets: np.ndarray
    cutoffs: np.ndarray
    whitener: np.ndarray | None = None
    origin: np.ndarray | None = None


def nearest_terms(centers: np.ndarray) -> Terms:
    """Terms that give each row wholly to its nearest centre; ties share it."""
    return Terms(centers, np.ones(1), np.zeros(len(centers)), np.zeros(len(centers)))


def mixture_terms(
    covariance_type: str,
    weights: np.ndarray,
    means: np.ndarray,
    roots: np.ndarray,
    log_negligible: float = LOG_UNDERFLOW,
) -> Terms:
    """`roots` is `precisions_cholesky_`. Responsibilities below negligible * weight are dropped."""
    if covariance_type in ("full", "tied"):
        diagonals = roots.diagonal(0, -2, -1).reshape(-1, roots.shape[-1])
    else:
        diagonals = roots.reshape(len(roots), -1)
    offsets, cutoffs = log_terms(weights, diagonals, means.shape[1], log_negligible)
    if covariance_type == "full":
        return Terms(means, roots.transpose(0, 2, 1), offsets, cutoffs)
    if covariance_type != "tied":
        return Terms(means, roots, offsets, cutoffs)
    whitened = np.einsum("ci,ij->cj", means - means[0], roots)
    if np.count_nonzero(np.abs(whitened) > _WIDEST_WHITENED):
        return Terms(means, roots.T[None], offsets, cutoffs)
    return Terms(whitened, np.ones(1), offsets, cutoffs, roots.T, means[0])


def precision_roots(covariance_type: str, covariances: np.ndarray, run: Run) -> np.ndarray:
    """Upper triangles U with U @ U.T the precisions, or square roots of precisions.

    A matrix that rounding has left singular has its diagonal raised, in place, until it is not.
    """
    if covariance_type in ("diag", "spherical"):
        return 1 / np.sqrt(covariances)
    matrices = covariances.reshape(-1, *covariances.shape[-2:])
    factors, failed = inverse_factors(matrices, run)
    ridge = 1e-14
    while failed:
        if ridge > 1e6:
            raise ValueError("A covariance cannot be inverted; rescale X or raise reg_covar.")
        np.einsum("cii->ci", matrices)[failed] *= 1 + ridge
        factors[failed], again = inverse_factors(matrices[failed], run)
        failed, ridge = [failed[at] for at in again], 100 * ridge
    return factors.reshape(covariances.shape).swapaxes(-1, -2)


def covariance_shape(covariance_type: str, n_components: int, n_features: int) -> tuple[int, ...]:
    return {
        "full": (n_components, n_features, n_features),
        "tied": (n_features, n_features),
        "diag": (n_components, n_features),
        "spherical": (n_components,),
    }[covariance_type]


@dataclass
class Mixture:
    """Parameters in the shapes of `GaussianMixture`'s attributes."""

    covariance_type: str
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    roots: np.ndarray  # precisions_cholesky_

    def terms(self, log_negligible: float = LOG_UNDERFLOW) -> Terms:
        return mixture_terms(
            self.covariance_type, self.weights, self.means, self.roots, log_negligible
        )
