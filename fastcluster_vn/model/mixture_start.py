"""Where EM starts: parameters that the user gave, or ones drawn from the data."""

from typing import Any

import numpy as np

from .._core.parallel import Run
from .._search.product import product
from ..partition.kmeans import KMeans
from ..partition.seeding import Seeder
from ._factors import inverse_factors
from .em import EM, centred, chunk_moments
from .gaussians import Mixture, covariance_shape, nearest_terms, precision_roots
from .starts import checked_start

INIT_PARAMS = ("kmeans", "k-means++", "random", "random_from_data")


def given_start(
    covariance_type: str,
    k: int,
    n_features: int,
    weights: Any,
    means: Any,
    precisions: Any,
    run: Run,
) -> dict[str, Any]:
    """The fields of a `Mixture` that the `*_init` parameters give, checked."""
    given = {}
    if weights is not None:
        weights = checked_start("weights_init", weights, (k,))
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
            raise ValueError(
                "weights_init must be non-negative and sum to 1, but its lowest is "
                f"{weights.min():g} and its sum {weights.sum():g}."
            )
        given["weights"] = weights
    if means is not None:
        given["means"] = checked_start("means_init", means, (k, n_features))
    if precisions is not None:
        shape = covariance_shape(covariance_type, k, n_features)
        covariances = _inverse(
            covariance_type, checked_start("precisions_init", precisions, shape, 1e300), run
        )
        given["covariances"] = covariances
        given["roots"] = precision_roots(covariance_type, covariances, run)
    return given


def _inverse(covariance_type: str, precisions: np.ndarray, run: Run) -> np.ndarray:
    if covariance_type in ("diag", "spherical"):
        if precisions.min() < 1e-300:
            raise ValueError(f"precisions_init must be positive, but holds {precisions.min():g}.")
        return 1 / precisions
    factors, failed = inverse_factors(precisions.reshape(-1, *precisions.shape[-2:]), run)
    scales = np.sqrt(np.abs(precisions.diagonal(0, -2, -1)))
    skew = np.abs(precisions - precisions.swapaxes(-1, -2))
    if failed or (skew > 1e-5 * scales[..., :, None] * scales[..., None, :]).any():
        raise ValueError("precisions_init must hold symmetric, positive-definite matrices.")
    if factors.shape[1] < 16:
        return np.einsum("cji,cjk->cik", factors, factors).reshape(precisions.shape)
    return np.array([product(root.T, root, run) for root in factors]).reshape(precisions.shape)


def drawn_start(
    method: str,
    k: int,
    em: EM,
    X: np.ndarray,
    weights: np.ndarray | None,
    rng: np.random.Generator,
    run: Run,
) -> Mixture:
    if method == "kmeans":
        kmeans = KMeans(k, random_state=rng, n_jobs=run.n_threads)
        return em.from_centers(kmeans.fit(X, sample_weight=weights).cluster_centers_.astype(float))
    n_axes = em.n_axes or 2
    if method == "random":
        return em.mixture_of(*_randomly_shared(X, weights, k, n_axes, rng, run))
    means = Seeder(X, weights, k, rng, run).centers(method.removesuffix("_from_data"))
    return em.mixture_of(np.ones(k), means, np.zeros((k, *[X.shape[1]] * n_axes)))


def _randomly_shared(
    X: np.ndarray,
    weights: np.ndarray | None,
    k: int,
    n_axes: int,
    rng: np.random.Generator,
    run: Run,
) -> tuple[np.ndarray, ...]:
    """(counts, means, scatters) under random responsibilities, drawn one component at a time."""
    seeds = rng.integers(2**62, size=k)

    def draw(seed: int) -> np.ndarray:
        return 1 - np.random.default_rng(seed).random(len(X))

    scales = (1 if weights is None else weights) / sum(map(draw, seeds))
    origin = np.average(X, axis=0, weights=scales)[None]
    terms = nearest_terms(origin)
    parts = [centred(chunk_moments(X, draw(s) * scales, terms, origin, n_axes, run)) for s in seeds]
    counts, shifts, scatters = map(np.concatenate, zip(*parts, strict=True))
    return counts, origin + shifts, scatters
