"""Connected groups of CLIQUE's units."""

from libc.stdint cimport int64_t

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._core.union_find cimport new_sets, unite

import numpy as np


cdef inline int64_t compare(
    const int64_t* other, const int64_t* cell, index_t n_axes, index_t axis
) noexcept nogil:
    """Orders `other` against the neighbour of `cell` that is one step up `axis`."""
    cdef index_t j
    for j in range(n_axes):
        if other[j] != cell[j] + (j == axis):
            return other[j] - cell[j] - (j == axis)
    return 0


def face_components(coordinates):
    """Number the groups of cells that share faces, in the order of their first cells.

    The rows of `coordinates` are distinct and in lexicographic order. A step along an axis keeps
    that order, so one merge per axis finds all neighbours.
    """
    cdef Arena arena = Arena()
    cdef const int64_t* cells = <const int64_t*>arena.keep(
        np.ascontiguousarray(coordinates, np.int64)
    )
    cdef index_t n_cells = coordinates.shape[0], n_axes = coordinates.shape[1]
    cdef index_t i, other, axis, n_groups = 0
    cdef index_t* parents = new_sets(arena, n_cells)
    cdef int64_t order
    groups = np.empty(n_cells, np.int64)
    cdef int64_t* labels = <int64_t*>address(groups)
    with nogil:
        for axis in range(n_axes):
            i = other = 0
            while other < n_cells:
                order = compare(cells + other * n_axes, cells + i * n_axes, n_axes, axis)
                if order == 0:
                    unite(parents, i, other)
                other += order <= 0
                i += order >= 0
        for i in range(n_cells):  # a parent comes before its child
            labels[i] = n_groups if parents[i] == i else labels[parents[i]]
            n_groups += parents[i] == i
    return groups
