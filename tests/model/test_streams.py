import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcluster_vn import SOM, CompetitiveLearning, load, save
from fastcluster_vn.model import replay

from support import blobs

NETWORKS = {
    "map": lambda **options: SOM(6, 6, random_state=0, **options),
    "units": lambda **options: CompetitiveLearning(8, random_state=0, **options),
    "gas": lambda **options: CompetitiveLearning(
        8, algorithm="neural-gas", random_state=0, **options
    ),
}
each_network = pytest.mark.parametrize("make", NETWORKS.values(), ids=NETWORKS)


def by_cluster(n_samples):
    X, truth = blobs(n_samples, 4, 8)
    return X[np.argsort(truth, kind="stable")]


def streamed(model, X, chunk_size):
    for start in range(0, len(X), chunk_size):
        model.partial_fit(X[start : start + chunk_size])
    return model


def excess(model, make, X, **options):
    return model.quantization_error(X) / make(**options).fit(X).quantization_error(X)


@each_network
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(("n_samples", "chunk_size"), [(800, 10), (20_000, 500), (9000, 9000)])
def test_a_sorted_stream_is_learnt_as_well_as_all_its_rows(make, metric, n_samples, chunk_size):
    X = by_cluster(n_samples)
    model = streamed(make(metric=metric), X, chunk_size)
    assert excess(model, make, X, metric=metric) < 1.2
    assert_array_equal(model.labels_, model.predict(X[-chunk_size:]))
    assert (model.hits_ if isinstance(model, SOM) else model.wins_).sum() == len(X)


@each_network
def test_without_replay_the_units_follow_the_latest_rows(make):
    X = by_cluster(20_000)
    assert excess(streamed(make(replay=False), X, 500), make, X) > 1.5


@each_network
def test_a_short_stream_is_learnt_too(make):
    X = blobs(600, 4, 8)[0]
    assert excess(streamed(make(), X, 50), make, X) < 1.2


@each_network
def test_a_mixed_stream_keeps_to_its_schedule(make):
    X = blobs(20_000, 4, 8)[0]
    plain, watched = (streamed(make(decay_rows=5000, replay=on), X, 250) for on in (False, True))
    assert_array_equal(watched.cluster_centers_, plain.cluster_centers_)


@each_network
def test_a_sorted_stream_of_few_distinct_rows(make):
    X = np.eye(3).repeat(3000, axis=0)
    model = streamed(make(), X, 500)
    assert len(set(model.predict(np.eye(3)))) == 3
    assert model.quantization_error(X) < 1e-3


def test_groups_of_a_sorted_stream_are_its_clusters():
    X = by_cluster(8000)
    labels = streamed(SOM(10, 10, n_clusters=8, random_state=0), X, 400).predict(X)
    assert np.bincount(labels).min() > 900


@each_network
def test_a_saved_stream_goes_on_and_stays_small(make, tmp_path):
    X = by_cluster(60_000)
    model = streamed(make(), X[:40_000], 4000)
    save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < X.nbytes / 10
    twin = streamed(load(tmp_path / "model"), X[40_000:], 4000)
    assert_array_equal(twin.cluster_centers_, streamed(model, X[40_000:], 4000).cluster_centers_)


@each_network
def test_a_stream_refuses_another_metric_and_a_new_fit_takes_it(make):
    X = blobs(300, 4, 8)[0]
    model = make().partial_fit(X)
    error = model.quantization_error(X)
    assert model.set_params(metric="cosine").quantization_error(X) == error
    with pytest.raises(ValueError, match="partial_fit cannot go on after metric has changed"):
        model.partial_fit(X)
    assert_array_equal(model.fit(X).cluster_centers_, make(metric="cosine").fit(X).cluster_centers_)


@each_network
def test_a_sample_left_in_place_teaches_the_same(make, monkeypatch):
    X = np.concatenate([blobs(12_000, 4, 8)[0], by_cluster(9000) + 3])
    joined = streamed(make(), X, 300)
    monkeypatch.setattr(replay, "_LARGE", 0)
    in_place, sizes = make(), []
    for chunk in np.split(X, 70):
        sizes.append(sum(map(len, in_place.partial_fit(chunk)._memory["pieces"])))
    assert_array_equal(in_place.cluster_centers_, joined.cluster_centers_)
    assert joined._memory["replayed_at"] > 12_000
    assert 2300 < max(sizes) < 2700


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (1e200, "scale")])
def test_a_spoilt_sample_is_refused(metric, value, cause):
    X = blobs(300, 4, 8)[0]
    model = CompetitiveLearning(3, metric=metric, random_state=0).partial_fit(X)
    model._memory["pieces"][0][5, 1] = value
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(X)


def test_a_map_keeps_its_grid():
    X = blobs(300, 4, 8)[0]
    som = SOM(5, 5).fit(X)
    before = som.u_matrix(), som.grid_distances(), som.topographic_error(X)
    som.set_params(topology="hexagonal", toroidal=True, n_rows=2)
    np.testing.assert_equal(
        (som.u_matrix(), som.grid_distances(), som.topographic_error(X)), before
    )
