"""The order in which epochs show their rows."""

from libc.stdint cimport uint64_t

from fastcluster_vn._core.random cimport random_below
from fastcluster_vn._core.types cimport index_t


def shuffle_epochs(index_t[:, ::1] epochs, uint64_t seed):
    """Each line in place, by Fisher and Yates; NumPy's takes several times as long."""
    cdef index_t epoch, i, j
    with nogil:
        for epoch in range(epochs.shape[0]):
            for i in range(1, epochs.shape[1]):
                j = random_below(&seed, i + 1)
                epochs[epoch, i], epochs[epoch, j] = epochs[epoch, j], epochs[epoch, i]
