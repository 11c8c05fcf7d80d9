"""Choosing the number of clusters."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._core.checks import check_choice, check_int, seed_from
from .._core.parallel import Run
from ..metrics.reference import FEW_VALUES
from ..metrics.refitting import indexable, seeded_copy, take_rows
from .chance import models_without_clusters
from .knee import knee
from .sweep import Sweep

CRITERIA = ("silhouette", "gap", "elbow", "bic")
HIGHEST_K = 50
N_GAP_REFERENCES = 5
MOST_PEAKS, PEAK_MARGIN = 3, 0.25  # lesser peaks are many, so one must stand out further
# To count as clusters, a score must pass that of rows without any by both of these: by standard
# deviations, since it was picked as the best of many, and by a share, since no model is exact.
N_DEVIATIONS, MARGIN = 3.5, 0.05
SURE_DRAWS, SURE_DEVIATIONS = 4, 20  # a lead that more draws would not take away
WEAK_SILHOUETTE = 0.25  # "no substantial structure" (Kaufman and Rousseeuw 1990)


@dataclass(frozen=True, eq=False)
class KChoice:
    """The result of `choose_k`; `int()` of it is `n_clusters`.

    Attributes
    ----------
    n_clusters : int
        The choice; 1 means that there are no clusters.
    best_split : int
        The best k above 1, for when the rows must be divided anyway; 1 if they cannot be.
    criterion : str
    k_values, scores : ndarray
        The curve: the silhouette or the gap, where higher is better, or the cost or BIC.
    n_samples : int
        The rows that were used.
    """

    n_clusters: int
    best_split: int
    criterion: str
    k_values: np.ndarray
    scores: np.ndarray
    n_samples: int

    def __int__(self) -> int:
        return self.n_clusters


def choose_k(
    X: Any,
    estimator: Any = None,
    *,
    criterion: str = "silhouette",
    k_values: Iterable[int] | None = None,
    sample_size: int | None = 5000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = False,
) -> KChoice:
    """Fit at each number of clusters, and choose the best, or 1 if there are no clusters.

    The answer is 1 unless the best k does clearly better than it does on rows that are made to
    resemble X but have no clusters.

    Parameters
    ----------
    X : array-like, frame or CSR matrix of shape (n_samples, n_features)
    estimator : clusterer or Pipeline, optional
        Anything with `n_clusters` or `n_components`; it is copied, not changed. The silhouette
        uses its `metric`. The default is `KMeans()`, or for "bic", `GaussianMixture()`.
    criterion : {"silhouette", "gap", "elbow", "bic"}, default="silhouette"
        The highest mean silhouette; the least k whose gap statistic (Tibshirani, Walther and
        Hastie 2001) is within a standard error of the highest; the knee of log cost against
        log k; or the lowest BIC.
    k_values : iterable of int, optional
        The candidates: by default 1 to 50, and at most half the rows. The answer can be 1 only
        if 1 is among them.
    sample_size : int or None, default=5000
        Use a random sample of a table with more rows; None for all of them.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the sample, the rows without clusters, and an estimator that has no seed.
    n_jobs : int, optional
        Threads; None for every usable core.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    KChoice

    Notes
    -----
    One fit for each k (for "gap", 6 or 11), and up to some dozens more to test for no clusters. A
    merge tree is built once and cut at each k.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from fastcluster_vn import choose_k
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)
    >>> choose_k(X).n_clusters
    4
    >>> choose_k(np.random.default_rng(0).normal(size=(300, 2))).n_clusters
    1
    """
    check_choice("criterion", criterion, CRITERIA)
    rng = np.random.default_rng(seed_from(random_state))
    estimator = _default(criterion) if estimator is None else estimator
    estimator = seeded_copy(estimator, seed_from(rng), n_jobs)
    X = _sampled(indexable(X), sample_size, estimator, rng)
    while isinstance(estimator, Pipeline):
        X = clone(estimator[:-1]).fit_transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]

    with Run(1 if callable(getattr(estimator, "metric", None)) else n_jobs, verbose) as run:
        sweep = Sweep(estimator, X, Run(run.n_threads))
        n_samples = len(sweep.points)
        candidates = _candidates(k_values, n_samples)
        may_be_one = candidates[0] == 1
        ks, scores = _curve(sweep, criterion, candidates, run)
        splits = (ks > 1) & ~np.isnan(scores) & (not sweep.is_perfect(1))
        if not splits.any():
            if not may_be_one:
                raise ValueError(f"X cannot be divided into any of k_values={candidates}.")
            return KChoice(1, 1, criterion, ks, scores, n_samples)

        if criterion == "gap":
            scores, errors = _gaps(sweep, ks, scores, rng, run)
            top = np.flatnonzero(splits)[scores[splits].argmax()]
            best = int(ks[splits & (scores >= scores[top] - errors[top])][0])
            noise = N_DEVIATIONS * np.hypot(errors[0], errors[top])
            is_real = scores[top] - scores[0] > max(noise, MARGIN / sweep.points.source.shape[1])
        else:
            best, is_real = _best(criterion, ks, scores, splits), True
            if criterion == "bic" and hasattr(estimator, "bic"):
                is_real = scores[splits].min() < scores[0]
            elif may_be_one:
                real = _first_beating_chance(sweep, best, ks[splits], rng, run)
                is_real = real is not None
                best = real if real and criterion == "silhouette" else best
    return KChoice(best if is_real or not may_be_one else 1, best, criterion, ks, scores, n_samples)


def _default(criterion: str) -> Any:
    if criterion == "bic":
        from ..model.mixture import GaussianMixture

        return GaussianMixture()
    from ..partition.kmeans import KMeans

    return KMeans()


def _sampled(X: Any, sample_size: Any, estimator: Any, rng: np.random.Generator) -> Any:
    if sample_size is None or len(X.shape) != 2:
        return X
    if X.shape[0] <= check_int("sample_size", sample_size, 3):
        return X
    return take_rows(X, np.sort(rng.choice(X.shape[0], sample_size, replace=False)), estimator)


def _candidates(k_values: Any, n_samples: int) -> list[int]:
    if k_values is None:
        return list(range(1, min(HIGHEST_K, max(n_samples // 2, 1)) + 1))
    if not np.iterable(k_values):
        raise ValueError(f"k_values must list integers, such as range(1, 20), got {k_values!r}.")
    candidates = sorted({check_int("each of k_values", k) for k in k_values})
    if not candidates or candidates[0] > n_samples:
        raise ValueError(f"k_values must hold a k from 1 to n_samples={n_samples}.")
    return [k for k in candidates if k <= n_samples]


def _curve(
    sweep: Sweep, criterion: str, candidates: list[int], run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """Each k with its score, or for "gap" its cost, up to the one that leaves no spread."""
    score = {"silhouette": sweep.silhouette, "bic": sweep.bic}.get(criterion, sweep.cost)
    ks, scores = [], []
    run.begin("Choosing k", len(candidates))
    for k in candidates:
        if k > 1 or criterion != "silhouette":
            ks.append(k)
            scores.append(score(k))
        if sweep.is_perfect(k):
            break
        run.step()
    return np.array(ks, dtype=np.intp), np.array(scores, dtype=np.float64)


def _best(criterion: str, ks: np.ndarray, scores: np.ndarray, splits: np.ndarray) -> int:
    if criterion == "elbow":
        at = len(ks) - 1 if scores[-1] <= 0 else knee(np.log(ks), np.log(scores))
        return int(max(ks[at], ks[splits][0]))
    return int(ks[splits][(scores[splits] * (-1 if criterion == "bic" else 1)).argmax()])


def _first_beating_chance(
    sweep: Sweep, best: int, ks: np.ndarray, rng: np.random.Generator, run: Run
) -> int | None:
    """`best`, or else a peak of the silhouette, if it is clearly higher than without clusters.

    A skewed table splits well in two whatever it holds, which must not hide a true peak further on.
    """
    if best <= FEW_VALUES and sweep.is_perfect(best):  # the models would keep a few repeated points
        return best
    if sweep.metric.name == "precomputed":
        return best if sweep.silhouette(best) > WEAK_SILHOUETTE else None
    models = models_without_clusters(sweep.X, sweep.points, rng, sweep.run)
    if _beats_chance(sweep, best, MARGIN, models, run):
        return best
    curve = np.nan_to_num([-1, *map(sweep.silhouette, ks.tolist()), -1], nan=-1)
    inner = curve[1:-1]
    is_peak = (inner > curve[:-2]) & (inner >= curve[2:]) & (ks != best)
    peaks = ks[is_peak][np.argsort(-inner[is_peak], kind="stable")[:MOST_PEAKS]].tolist()
    return next((k for k in peaks if _beats_chance(sweep, k, PEAK_MARGIN, models, run)), None)


def _beats_chance(sweep: Sweep, k: int, margin: float, models: list, run: Run) -> bool:
    score = sweep.silhouette(k)
    n_draws = 20 if len(sweep.points) < 1000 else 6  # on many rows, draws hardly differ
    run.begin("Testing for no clusters", len(models) * n_draws)
    for draw in models:
        by_chance = []
        for _ in range(n_draws):
            reference = Sweep(clone(sweep.estimator), draw(), sweep.run)
            by_chance.append(np.nan_to_num(reference.silhouette(k)))
            run.step()
            if len(by_chance) > 1:
                usual, spread = np.mean(by_chance), np.std(by_chance, ddof=1)
                if not score > usual:
                    return False
                beyond_doubt = usual + max(SURE_DEVIATIONS * spread, PEAK_MARGIN * abs(usual))
                if len(by_chance) >= SURE_DRAWS and score > beyond_doubt:
                    break
        if not score > usual + max(N_DEVIATIONS * spread, margin * abs(usual)):
            return False
    return True


def _gaps(
    sweep: Sweep, ks: np.ndarray, costs: np.ndarray, rng: np.random.Generator, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """The gap at each k and its standard error, against the model that X is nearest to."""
    if sweep.metric.name == "precomputed":
        raise ValueError("criterion='gap' needs coordinates, not metric='precomputed'.")
    floor = max(costs.max() * 1e-12, 1e-300)
    models, curves = models_without_clusters(sweep.X, sweep.points, rng, sweep.run), []
    run.begin("Gap statistic", len(models) * N_GAP_REFERENCES * len(ks))
    for draw in models:
        by_chance = np.empty((N_GAP_REFERENCES, len(ks)))
        for row in by_chance:
            reference = Sweep(clone(sweep.estimator), draw(), sweep.run)
            for at, k in enumerate(ks.tolist()):
                row[at] = np.log(reference.cost(k) + floor)
                run.step()
        errors = by_chance.std(axis=0, ddof=1) * np.sqrt(1 + 1 / N_GAP_REFERENCES)
        curves.append((by_chance.mean(axis=0) - np.log(costs + floor), errors))
    return min(curves, key=lambda curve: curve[0].max() - curve[0][0])
