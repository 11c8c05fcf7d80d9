"""What every estimator promises. Each estimator's tests subclass `EstimatorContract`."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from support import (
    SPLIT,
    P,
    Q,
    assert_interruptible,
    assert_same_partition,
    blobs,
    in_forked_child,
)

# A random start is drawn differently for a weight of 2 and for a row given twice.
RANDOM_START = {
    f"check_sample_weight_equivalence_on_{kind}_data": "the start is random"
    for kind in ("dense", "sparse")
}


def fitted_numbers(model):
    return {
        name: value
        for name, value in vars(model).items()
        if name.endswith("_") and isinstance(value, np.ndarray | float | int)
    }


def assert_same_fit(actual, expected):
    np.testing.assert_equal(fitted_numbers(actual), fitted_numbers(expected))


class EstimatorContract:
    n_features = 8
    expected_failures = {}

    def make(self):
        """A seeded estimator that suits a few thousand rows of `blobs` with 4 centres."""
        raise NotImplementedError

    def make_for_checks(self):
        """The estimator that scikit-learn's checks get."""
        return type(self.make())()

    def make_for_split(self, scale=1.0):
        """A seeded estimator that splits `P * scale` in two."""
        return self.make().set_params(n_clusters=2)

    def long_fit(self):
        """A call that would take a minute or more and little memory, with its data made."""
        raise NotImplementedError

    def rows(self, n_samples=300):
        return blobs(n_samples, self.n_features, 4)[0]

    @pytest.mark.filterwarnings("ignore")
    def test_passes_scikit_learn_checks(self):
        results = check_estimator(
            self.make_for_checks(), expected_failed_checks=self.expected_failures, on_fail=None
        )
        failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
        assert results and not failed

    def test_threads_do_not_change_the_result(self):
        X = np.r_[self.rows(2500), np.random.default_rng(0).normal(size=(2500, self.n_features))]
        first = self.make().set_params(n_jobs=1).fit(X)
        for n_jobs in (2, 4, 4):
            assert_same_fit(self.make().set_params(n_jobs=n_jobs).fit(X), first)

    def test_fits_from_several_python_threads(self):
        X = self.rows(2000)
        expected = self.make().fit(X)
        with ThreadPoolExecutor(3) as threads:
            for model in threads.map(lambda _: self.make().fit(X), range(4)):
                assert_same_fit(model, expected)

    def test_fits_again_after_fork(self):
        X = self.rows(3000)
        model = self.make().set_params(n_jobs=2)
        labels = model.fit_predict(X)
        assert_array_equal(in_forked_child(lambda: model.fit_predict(X)), labels)

    def test_stops_at_ctrl_c(self):
        assert_interruptible(self.long_fit(), lambda: self.make().fit(self.rows()))

    def test_an_offset_does_no_harm(self):
        for X in (P, Q, P + 1.7e9):
            model = self.make_for_split().fit(X)
            assert_same_partition(model.labels_, SPLIT)
            assert_array_equal(model.predict(X), model.labels_)

    @pytest.mark.parametrize("scale", [1e-200, 1e-100, 1e-30, 1e30, 1e90, 1e200])
    def test_extreme_scales_work_or_are_refused(self, scale):
        try:
            labels = self.make_for_split(scale).fit_predict(P * scale)
        except ValueError as error:
            assert "scale" in str(error) and not 1e-100 <= scale <= 1e90
        else:
            assert_same_partition(labels, SPLIT)

    def test_read_only_map_and_input_unchanged(self, tmp_path):
        X = self.rows()
        np.save(tmp_path / "X.npy", X)
        mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
        assert_same_fit(self.make().fit(mapped), self.make().fit(X))
        assert_array_equal(X, mapped)

    @pytest.mark.parametrize(
        "convert",
        [
            np.asfortranarray,
            lambda X: np.repeat(X, 2, axis=1)[:, ::2],
            lambda X: X[::-1].copy()[::-1],
            lambda X: X.astype(">f8"),
            np.ndarray.tolist,
            pd.DataFrame,
            pl.DataFrame,
            *(lambda X, dtype=dtype: X.astype(dtype) for dtype in ("i8", "i4", "i2", "u1", "f2")),
        ],
    )
    def test_any_layout_and_dtype(self, convert):
        X = np.round(self.rows() + 20)
        expected = self.make().fit(X)
        model = self.make().fit(convert(X))
        assert_array_equal(model.labels_, expected.labels_)
        assert_array_equal(model.predict(convert(X)), expected.predict(X))

    @pytest.mark.parametrize(
        ("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity"), ("many", "text")]
    )
    def test_bad_values_are_named(self, value, cause):
        X = self.rows().tolist()
        model = self.make().fit(X)
        X[217][-1] = value
        for call in (model.predict, self.make().fit):
            with pytest.raises(ValueError, match=cause):
                call(np.array(X))

    def test_bad_shapes_are_named(self):
        with pytest.raises(ValueError, match="0 sample"):
            self.make().fit(self.rows()[:0])
        with pytest.raises(ValueError, match="features"):
            self.make().fit(self.rows()).predict(self.rows()[:, 1:])
        with pytest.raises(NotFittedError):
            self.make().predict(self.rows())

    def test_bad_parameters_are_named(self):
        for name in self.make().get_params(deep=False).keys() - {"verbose"}:
            with pytest.raises((ValueError, TypeError), match=name):
                self.make().set_params(**{name: "nonsense"}).fit(self.rows())

    def test_parameters_set_after_the_fit_do_not_change_predict(self):
        X = self.rows()
        model = self.make().fit(X)
        labels = model.predict(X + 0.25)
        names = model.get_params(deep=False).keys() - {"n_jobs", "verbose"}
        assert_array_equal(
            model.set_params(**dict.fromkeys(names, "nonsense")).predict(X + 0.25), labels
        )

    def test_a_failed_fit_leaves_the_model_as_it_was(self):
        X = self.rows()
        model = self.make().fit(X)
        labels = model.predict(X)
        with pytest.raises(ValueError, match="NaN"):
            model.fit(X[:, 1:] * np.nan)
        assert_array_equal(model.predict(X), labels)

    def test_copies_predict_alike(self):
        X = self.rows()
        model = self.make().fit(X)
        labels = model.predict(X + 0.25)
        for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
            assert_array_equal(twin.predict(X + 0.25), labels)
        assert_array_equal([model.predict(X[[i]] + 0.25)[0] for i in range(9)], labels[:9])

    def test_progress_goes_to_standard_error(self, capsys):
        self.make().fit(self.rows())
        assert capsys.readouterr() == ("", "")
        self.make().set_params(verbose=True).fit(self.rows())
        out, err = capsys.readouterr()
        assert out == "" and "100%" in err


class StreamContract:
    """For estimators with `partial_fit`; goes beside `EstimatorContract`."""

    def test_empty_chunks_change_nothing(self):
        plain, padded = self.make_for_split(), self.make_for_split()
        for chunk in (P[:4], P[4:]):
            plain.partial_fit(chunk)
            padded.partial_fit(P[:0]).partial_fit(chunk)
        assert_same_fit(padded.partial_fit(P[:0]), plain)

    def test_a_bad_chunk_loses_nothing(self):
        X = self.rows()
        plain, troubled = self.make().partial_fit(X[:200]), self.make().partial_fit(X[:200])
        with pytest.raises(ValueError, match="NaN"):
            troubled.partial_fit(np.r_[X[200:], X[:1] * np.nan])
        assert_same_fit(troubled.partial_fit(X[200:]), plain.partial_fit(X[200:]))
