"""From a list of merges to SciPy's linkage matrix."""

from fastcluster_vn._core.arrays cimport FLOAT64, Arena, address, new_matrix
from fastcluster_vn._core.types cimport index_t

import numpy as np

cdef extern from "<vector.h>" nogil:
    void prefetch(const void* p)

cdef enum:
    AHEAD = 16


cdef struct Set:
    index_t parent  # minus the size, at a root
    index_t cluster  # at a root, its number in the matrix


cdef inline index_t root_of(Set* sets, index_t item) noexcept nogil:
    """Sets are joined by size, so paths stay short without being rewritten."""
    for _ in range(3):  # most paths end within these, and a step without a branch cannot miss
        item ^= (item ^ sets[item].parent) & ~(sets[item].parent >> 63)
    while sets[item].parent >= 0:
        item = sets[item].parent
    return item


def linkage_matrix(sources, targets, heights):
    """Merge, in the order given, the clusters that hold rows sources[i] and targets[i].

    The pairs must form a spanning tree of len(heights) + 1 rows.
    """
    cdef Arena arena = Arena()
    cdef index_t i, a, b, swap, n_samples = len(heights) + 1
    cdef const index_t* these = <const index_t*>arena.keep(np.ascontiguousarray(sources, np.intp))
    cdef const index_t* those = <const index_t*>arena.keep(np.ascontiguousarray(targets, np.intp))
    cdef const double* at = <const double*>arena.keep(np.ascontiguousarray(heights, np.float64))
    cdef Set* sets = <Set*>arena.empty(n_samples, sizeof(Set))
    Z = new_matrix(n_samples - 1, 4, FLOAT64)
    cdef double* row = <double*>address(Z)
    with nogil:
        for i in range(n_samples):
            sets[i] = Set(-1, i)
        for i in range(n_samples - 1):
            if i + AHEAD < n_samples - 1:
                prefetch(sets + these[i + AHEAD])
                prefetch(sets + those[i + AHEAD])
            a, b = root_of(sets, these[i]), root_of(sets, those[i])
            if a == b:
                raise ValueError("The merges do not form a tree.")
            swap = (a ^ b) & -<index_t>(sets[a].parent > sets[b].parent)
            a, b = a ^ swap, b ^ swap
            row[0] = min(sets[a].cluster, sets[b].cluster)
            row[1] = max(sets[a].cluster, sets[b].cluster)
            sets[a] = Set(sets[a].parent + sets[b].parent, n_samples + i)
            sets[b].parent = a
            row[2], row[3] = at[i], -sets[a].parent
            row += 4
    return Z
