import os
import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from fastcluster_vn import KMeans
from fastcluster_vn._core import threads
from fastcluster_vn._core.parallel import Run
from fastcluster_vn._search.sums import ClusterSums

from support import blobs


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_n_cores", 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_n_jobs(eight_cores):
    assert [Run(n).n_threads for n in (None, -1, -2, -99, 3, 12)] == [8, 8, 7, 1, 3, 12]
    with pytest.raises(ValueError, match="n_jobs"):
        Run(0)


def test_limits_from_outside(eight_cores, monkeypatch):
    with threadpool_limits(3):
        assert Run().n_threads == 3
    assert Run().n_threads == 8
    for setting, expected in (("2", 2), ("4,2", 4), ("", 8), ("0", 8), ("64", 8)):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert Run().n_threads == expected


def test_joblib_workers_share_the_cores():
    X = blobs(3000, 4, 5)[0]

    def fit():
        return Run().n_threads, KMeans(5, random_state=0).fit_predict(X)

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        results = joblib.Parallel(2)([joblib.delayed(fit)()] * 2)
    for n_threads, labels in results:
        assert n_threads == 1
        assert_array_equal(labels, fit()[1])


def test_a_failed_allocation_is_a_memory_error():
    with pytest.raises(MemoryError):
        ClusterSums(np.zeros((1, 1000)), None, 2**46, Run())


def test_an_unknown_instruction_set_is_refused():
    result = subprocess.run(
        [sys.executable, "-c", "import fastcluster_vn._simd"],
        env=os.environ | {"FASTCLUSTER_VN_ISA": "avx9000"},
        capture_output=True,
        text=True,
    )
    assert "this machine runs only" in result.stderr
