"""A thousand fits leave no Python object and no allocation behind."""

import ctypes
import gc
import platform
import sys

import numpy as np
import pytest

import fastcluster_vn

from support import blobs, in_forked_child

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="asks glibc's allocator")

ESTIMATORS = [name for name in fastcluster_vn.__all__ if name[0].isupper() and name != "Prepare"]
OTHER_PATHS = [
    ("KMeans", {"n_clusters": 2, "metric": "manhattan"}),
    ("KMeans", {"n_clusters": 2, "metric": "minkowski", "p": 3}),
    ("AgglomerativeClustering", {"linkage": "average"}),
]
QUICKER = {"KPrototypes": {"n_init": 2}}
N_ROUNDS, N_CALLS = 4, 250


class Allocations(ctypes.Structure):
    _fields_ = [("counters", ctypes.c_size_t * 10)]


def held():
    """(Python's blocks, malloc's bytes in use, mapped or not)."""
    report = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("glibc is before 2.33")
    report.restype = Allocations
    counters = report().counters
    return sys.getallocatedblocks(), counters[4] + counters[7] or pytest.skip("malloc is replaced")


def leaks(call):
    """A leak shows in every round; a cache that fills does not."""

    def growth():
        gc.freeze()  # so that collecting need not visit what other tests have left
        gc.collect()  # which also empties the free lists
        levels = [held()]
        for _ in range(N_ROUNDS):
            for _ in range(N_CALLS):
                call()
            gc.collect()
            levels.append(held())
        return np.diff(levels, axis=0).min(axis=0) / N_CALLS

    held()
    blocks, n_bytes = in_forked_child(growth, timeout=300)  # where no other test's threads run
    return blocks > 0.5 or n_bytes > 16


@pytest.mark.parametrize(
    ("name", "options"), [(name, QUICKER.get(name, {})) for name in ESTIMATORS] + OTHER_PATHS
)
def test_fits_leak_nothing(name, options):
    X = blobs(200, 2, 3)[0]
    assert not leaks(lambda: getattr(fastcluster_vn, name)(**options).fit(X).predict(X))


def test_the_smallest_leaks_would_show():
    kept = []
    assert leaks(lambda: kept.append(object()))
    assert leaks(lambda: ctypes.pythonapi.PyMem_RawMalloc(ctypes.c_size_t(1)))
