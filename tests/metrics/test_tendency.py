import numpy as np
import pytest
from scipy import sparse as sp
from scipy.optimize import isotonic_regression
from scipy.special import ndtr
from scipy.stats import spearmanr
from sklearn.decomposition import FastICA

from fastcluster_vn._core.parallel import Run
from fastcluster_vn.metrics import hopkins
from fastcluster_vn.metrics._peaks import one_peak, to_quantiles
from fastcluster_vn.metrics.reference import Reference, _unmixing

from support import blobs


def correlated(rng, n_samples, n_features):
    return rng.normal(size=(n_samples, n_features)) @ rng.normal(size=(n_features, n_features))


WITHOUT_CLUSTERS = {
    "correlated": lambda rng, n: correlated(rng, n, 3),
    "slanted box": lambda rng, n: rng.random((n, 3)) @ rng.normal(size=(3, 3)),
    "narrow band": lambda rng, n: rng.random((n, 1)) + 0.05 * rng.random((n, 2)),
    "skewed": lambda rng, n: np.exp(correlated(rng, n, 3) / 2),
    "lattice": lambda rng, n: rng.integers(30, size=(n, 2)),
    "ratings": lambda rng, n: np.round(correlated(rng, n, 4)),
    "flags": lambda rng, n: correlated(rng, n, 6) > 0,
    "one-hot": lambda rng, n: np.c_[rng.normal(size=(n, 2)), np.eye(4)[rng.integers(4, size=n)]],
    "wide": lambda rng, n: rng.normal(size=(40, 100)),
}


def test_rarely_rejects_uniform_rows():
    rng = np.random.default_rng(0)
    results = [hopkins(rng.random((100, 1 + i % 4)), random_state=i) for i in range(200)]
    assert np.mean([result.pvalue < 0.05 for result in results]) <= 0.1
    assert np.mean([result.statistic for result in results]) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("kind", WITHOUT_CLUSTERS)
def test_is_not_fooled(kind):
    rng = np.random.default_rng(0)
    pvalues = [hopkins(WITHOUT_CLUSTERS[kind](rng, n)).pvalue for n in (150, 150, 150, 1000, 1000)]
    assert min(pvalues) > 0.05


@pytest.mark.parametrize(("n_samples", "n_features"), [(60, 2), (300, 1), (300, 20), (50_000, 3)])
def test_finds_clusters(n_samples, n_features):
    X = blobs(n_samples, n_features, 3, spread=0.4)[0]
    result = hopkins(X)
    assert result.pvalue < 0.01 and float(result) > 0.7
    assert hopkins(np.round(4 * X)).pvalue < 0.01
    assert hopkins(np.c_[X, np.arange(n_samples) % 2]).pvalue < 0.01


def test_form_of_input_does_not_matter():
    X = blobs(200, 14, 3)[0]
    expected = hopkins(X, n_jobs=1)
    assert hopkins(X, n_jobs=4) == expected != hopkins(X, random_state=1)
    for same in (sp.csr_array(X), X * 1e100, X * 1e-100, X + 1e6, np.c_[X, np.ones(200)]):
        assert hopkins(same).statistic == pytest.approx(expected.statistic, abs=0.02)


@pytest.mark.filterwarnings("error")
def test_degenerate_and_bad_input():
    assert hopkins(np.ones((9, 2))).pvalue == hopkins(sp.csr_array((9, 2))).pvalue == 1
    assert hopkins(np.linspace(0, 1, 50)[:, None] * [1, 2]).pvalue > 0.5
    with pytest.raises(ValueError, match="minimum of 5"):
        hopkins(np.eye(4))
    with pytest.raises(ValueError, match="NaN"):
        hopkins(np.full((9, 2), np.nan))


def test_the_reference_keeps_all_but_the_dips():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3000, 3)) @ [[1, 1, 1], [0, 1, 0], [0, 0, 0.5]]
    X = np.c_[z[:, 0] + 12 * (z[:, 0] > 0), np.round(5 * z[:, 1]), z[:, 2] > 1]
    drawn = Reference(X, Run()).draw(3000, rng)
    assert np.mean((drawn[:, 0] > 1) & (drawn[:, 0] < 11)) > 0.25
    assert np.isin(drawn[:, 1], X[:, 1]).mean() > 0.99
    assert drawn[:, 2].mean() == pytest.approx(X[:, 2].mean(), abs=0.03)
    np.testing.assert_allclose(spearmanr(drawn).statistic, spearmanr(X).statistic, atol=0.05)


def test_the_independent_axes_are_those_of_fastica():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 4)) @ rng.normal(size=(4, 4))
    white = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0] * np.sqrt(len(X))
    expected = FastICA(whiten=False, fun="cube", w_init=np.eye(4)).fit(white).components_
    np.testing.assert_allclose(_unmixing(white, Run()), expected, atol=1e-9)


@pytest.mark.parametrize("n", [3, 13, 200])
def test_one_peak_is_the_best_pair_of_isotonic_fits(n):
    rng = np.random.default_rng(n)
    lines = np.sort([rng.normal(size=n), rng.exponential(size=n), rng.normal(size=n) ** 3 + 1e6])
    for line, found in zip(lines, one_peak(lines, Run()), strict=True):
        gaps, fits = np.diff(line), []
        for peak in np.linspace(1, n - 2, 9).astype(int):
            shrinking = isotonic_regression(gaps[:peak], increasing=False).x
            fits.append(line[0] + np.r_[0, shrinking, isotonic_regression(gaps[peak:]).x].cumsum())
        expected = min(fits, key=lambda fit: np.abs(fit - line).sum())
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def test_normal_scores_become_quantiles():
    rng = np.random.default_rng(0)
    ordered, scores = np.sort(rng.normal(size=(2, 30))), rng.normal(size=(2, 500))
    scores[:, :2] = -40, 40
    shares = ndtr(scores)
    to_quantiles(scores, ordered, np.array([True, False]), Run())
    np.testing.assert_allclose(scores[0], np.quantile(ordered[0], shares[0]), atol=1e-13)
    assert (scores[1] == np.quantile(ordered[1], shares[1], method="inverted_cdf")).all()
