import numpy as np
import polars as pl
import pytest
from mixed_tables import customers
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse as sp
from scipy.spatial.distance import cdist
from sklearn import cluster as theirs
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.pipeline import make_pipeline

import fastcluster_vn as fc
from fastcluster_vn import choose_eps, choose_k

from support import P, column

CRITERIA = ("silhouette", "gap", "elbow", "bic")
FEW = range(1, 9)


def squares(n_samples=200, n_centers=4, seed=0):
    """(X, labels): equal, well separated groups on a square grid."""
    labels, side = np.arange(n_samples) % n_centers, np.ceil(np.sqrt(n_centers))
    centers = 12 * np.c_[labels // side, labels % side]
    return centers + np.random.default_rng(seed).standard_normal((n_samples, 2)), labels


@pytest.mark.parametrize(
    ("name", "k"),
    [
        *((f"s{i}", 15) for i in range(1, 5)),
        *(("a1", 20), ("r15", 15), ("d31", 31), ("hepta", 7), ("tetra", 4), ("unbalance", 8)),
    ],
)
def test_true_k_of_public_sets(data_dir, name, k):
    assert choose_k(np.load(data_dir / f"labelled/{name}.npz")["X"]).n_clusters == k


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_finds_clusters_or_none(criterion):
    choice = choose_k(squares()[0], criterion=criterion, k_values=FEW)
    assert (int(choice), choice.best_split, choice.criterion) == (4, 4, criterion)
    assert choice.k_values.tolist() == list(FEW[criterion == "silhouette" :])
    assert choice.scores.shape == choice.k_values.shape
    cloud = np.random.default_rng(0).normal(size=(200, 2))
    choice = choose_k(cloud, criterion=criterion, k_values=FEW)
    assert choice.n_clusters == 1 < choice.best_split


@pytest.mark.parametrize("shape", [(40, 2), (400, 1), (1000, 2), (400, 15)])
@pytest.mark.parametrize("kind", ["uniform", "normal", "lognormal"])
def test_no_clusters(kind, shape):
    assert choose_k(getattr(np.random.default_rng(1), kind)(size=shape)).n_clusters == 1


def test_no_clusters_in_a_slanted_box():
    X = np.random.default_rng(0).random((800, 2)) @ [[1, 1], [-1, 0.7]]
    assert choose_k(X).n_clusters == 1


def test_reaches_many_clusters():
    choice = choose_k(squares(900, 45)[0])
    assert (choice.n_clusters, choice.k_values[-1]) == (45, 50)


@pytest.mark.parametrize("n_features", [2, 60])
def test_the_curves_are_the_scores_of_the_fits(n_features):
    X, model = np.tile(squares()[0], n_features // 2), fc.KMeans(random_state=1)
    fits = [fc.KMeans(k, random_state=1).fit(X) for k in (2, 3, 6)]
    choice = choose_k(X, model, k_values=[6, 2, 3])
    assert_allclose(choice.scores, [silhouette_score(X, fit.labels_) for fit in fits], rtol=1e-6)
    choice = choose_k(X, model, criterion="elbow", k_values=[6, 2, 3])
    assert_allclose(choice.scores, [fit.inertia_ for fit in fits])
    assert not hasattr(model, "labels_") and model.n_clusters == 8


def test_a_mixture_uses_its_own_bic():
    X = squares()[0]
    choice = choose_k(X, fc.GaussianMixture(random_state=0), criterion="bic", k_values=[4])
    assert_allclose(choice.scores, fc.GaussianMixture(4, random_state=0).fit(X).bic(X))


@pytest.mark.parametrize(
    "name",
    [
        *("KMeans", "MiniBatchKMeans", "KPrototypes", "PAM", "CLARA", "CLARANS", "DIANA", "Birch"),
        *("AgglomerativeClustering", "CURE", "GaussianMixture", "SOM", "CompetitiveLearning"),
    ],
)
def test_any_estimator(name):
    assert choose_k(squares(120)[0], getattr(fc, name)(), k_values=range(1, 7)).n_clusters == 4


@pytest.mark.parametrize("criterion", ["silhouette", "elbow", "bic"])
def test_an_estimator_of_another_library(criterion):
    model = theirs.AgglomerativeClustering()
    assert choose_k(squares()[0], model, criterion=criterion, k_values=FEW).n_clusters == 4


def test_precomputed_and_callable_metrics():
    X = squares(48)[0]
    choice = choose_k(cdist(X, X), fc.PAM(metric="precomputed"), sample_size=40)
    assert (choice.n_clusters, choice.n_samples) == (4, 40)
    model = fc.PAM(metric=lambda x, y: abs(x[0] - y[0]))
    assert choose_k(X, model, k_values=[2, 3, 4]).n_clusters == 2


def test_tables():
    table = customers(150)[0][["age", "plan", "joined"]]
    for frame, model in [
        (table, make_pipeline(fc.Prepare(), fc.KMeans())),
        (table, fc.PAM(metric="gower")),
        (pl.from_pandas(table), fc.KPrototypes(n_init=2)),
        (table[["age", "plan"]].to_numpy().tolist(), fc.KPrototypes(n_init=2)),
    ]:
        assert choose_k(frame, model, k_values=range(1, 6)).n_clusters == 3


def test_sparse_rows():
    assert choose_k(sp.csr_array(squares()[0]), k_values=FEW).n_clusters == 4
    words = [sp.random(50, 100, 0.2, random_state=topic) for topic in range(3)]
    model = fc.KMeans(metric="cosine")
    assert choose_k(sp.block_diag(words, "csr"), model, k_values=FEW).n_clusters == 3
    assert choose_k(sp.random(150, 300, 0.1, random_state=0), model, k_values=FEW).n_clusters == 1


def test_samples_only_above_5000_rows_and_repeats_itself():
    X = squares(5001)[0]
    first, second = (choose_k(X, criterion="elbow", k_values=[2, 3], n_jobs=n) for n in (1, 2))
    assert first.n_samples == 5000
    assert_array_equal(first.scores, second.scores)
    assert choose_k(X, criterion="elbow", k_values=[2], sample_size=None).n_samples == 5001


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("criterion", ["silhouette", "elbow"])
def test_tiny_and_repeated_rows(criterion):
    assert choose_k(column([0] * 10 + [9] * 10), criterion=criterion).n_clusters == 2
    assert choose_k(np.ones((20, 2)), criterion=criterion).n_clusters == 1
    assert choose_k([[1.0]], criterion=criterion).n_clusters == 1
    assert choose_k(P, criterion=criterion).best_split == 2


def test_choose_k_names_bad_input():
    for options, cause in [
        ({"criterion": "best"}, "criterion"),
        ({"k_values": 5}, "k_values"),
        ({"k_values": [0, 2]}, "k_values"),
        ({"k_values": [7]}, "k_values"),
        ({"sample_size": 0}, "sample_size"),
        ({"estimator": fc.DBSCAN()}, "DBSCAN has no n_clusters"),
        ({"estimator": fc.KMeans}, "estimator"),
        ({"X": P * np.nan}, "NaN"),
        ({"X": customers()[0]}, "Prepare"),
        ({"X": cdist(P, P), "estimator": fc.PAM(metric="precomputed"), "criterion": "gap"}, "gap"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            choose_k(**{"X": P} | options)


def test_progress(capsys):
    choose_k(P, fc.KMeans(verbose=True))
    assert capsys.readouterr() == ("", "")
    choose_k(P, verbose=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_eps_comes_with_the_curve_of_neighbour_distances(metric):
    X = squares()[0]
    choice = choose_eps(X, 6, metric=metric)
    expected = np.sort(np.sort(cdist(X, X, metric))[:, 5])
    assert_allclose(choice.distances, expected, atol=1e-12)
    assert choice.distances[100] <= float(choice) <= 2 * choice.distances[-1]
    for same in (
        choose_eps(sp.csr_array(X), 6, metric=metric),
        choose_eps(cdist(X, X, metric), 6, metric="precomputed"),
    ):
        assert same.eps == pytest.approx(choice.eps)


@pytest.mark.parametrize("n_samples", [800, 40_000])
def test_eps_parts_clusters_from_noise(n_samples):
    X, labels = squares(n_samples)
    noise = np.random.default_rng(0).uniform(-30, 42, (n_samples // 10, 2))
    X, labels = np.r_[X, noise, [[1e6, 0]]], np.r_[labels, np.full(len(noise) + 1, -1)]
    found = fc.DBSCAN(choose_eps(X, 8).eps, min_samples=8).fit_predict(X)
    assert adjusted_rand_score(labels, found) > 0.9


@pytest.mark.parametrize("n_samples", [1000, 25_000])
def test_eps_keeps_thin_rings_whole(n_samples):
    X, labels = make_circles(n_samples, noise=0.01, factor=0.5, random_state=0)
    assert adjusted_rand_score(labels, fc.DBSCAN(choose_eps(X).eps).fit_predict(X)) > 0.95


@pytest.mark.parametrize(
    ("name", "least"), [("flame", 0.7), ("chainlink", 0.99), ("atom", 0.95), ("spiral", 0.99)]
)
def test_eps_on_labelled_sets(data_dir, name, least):
    X, labels = np.load(data_dir / "labelled" / f"{name}.npz").values()
    assert adjusted_rand_score(labels, fc.DBSCAN(choose_eps(X).eps).fit_predict(X)) > least


@pytest.mark.parametrize("seed", range(3))
def test_eps_does_not_shatter_evenly_spread_rows(seed):
    X = np.random.default_rng(seed).random((2000, 3))
    assert np.bincount(fc.DBSCAN(choose_eps(X).eps).fit_predict(X) + 1)[1:].max() > 1500


def test_eps_is_in_metres_for_places():
    X = squares()[0]
    on_the_equator = choose_eps(X / 111_195.08, metric="geo")
    assert on_the_equator.eps == pytest.approx(choose_eps(X).eps, rel=1e-4)


def test_eps_of_repeated_and_evenly_spaced_rows():
    assert choose_eps(column([0] * 10 + [9] * 10)).eps == 4.5
    assert choose_eps(np.ones((9, 2))).eps > 0
    assert choose_eps(column(range(500)), 3).eps == 1


def test_choose_eps_names_bad_input():
    with pytest.raises(ValueError, match="min_samples"):
        choose_eps(P, 7)
    with pytest.raises(ValueError, match="metric"):
        choose_eps(P, metric="near")


@pytest.mark.parametrize("criterion", ["silhouette", "gap", "elbow"])
def test_equal_rows_cannot_be_divided(criterion):
    with pytest.raises(ValueError, match="cannot be divided"):
        choose_k(np.ones((65, 2)), criterion=criterion, k_values=[2])
