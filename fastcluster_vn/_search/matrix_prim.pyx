"""Prim's method on a symmetric matrix of distances, which it reads once, along its rows."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastcluster_vn._core.arrays cimport Arena, Rows, address, copy_row, rows_of
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t, round_up
from fastcluster_vn._simd.sieve cimport relax_row

import numpy as np


def matrix_tree(D, core_distances, Run run):
    """(sources, targets, weights), in the order found.

    An edge weighs at least its ends' `core_distances`, which are float64, or None for zeros.
    """
    cdef Arena arena = Arena()
    cdef Rows rows = rows_of(D)
    cdef index_t edge, point, n = rows.n_samples, padded = round_up(n, 8)
    edges = np.empty(n - 1, np.intp), np.empty(n - 1, np.intp), np.empty(n - 1)
    cdef index_t* sources = <index_t*>address(edges[0])
    cdef index_t* targets = <index_t*>address(edges[1])
    cdef double* weights = <double*>address(edges[2])
    # A point inside has an infinite core, so no edge to it is ever the lightest.
    cdef double* cores = <double*>arena.empty(padded, sizeof(double))
    cdef double* lightest = <double*>arena.empty(padded, sizeof(double))
    cdef const double* given = <const double*>address(core_distances)
    for point in range(padded):
        cores[point] = INFINITY if point >= n else 0 if given == NULL else given[point]
        lightest[point] = INFINITY
    cdef int64_t* nearest = <int64_t*>arena.zeros(padded, sizeof(int64_t))
    cdef double* row = <double*>arena.zeros(padded, sizeof(double))
    cdef double core
    run.begin("Spanning tree", n)
    with nogil:
        point = 0
        for edge in range(n - 1):
            core, cores[point], lightest[point] = cores[point], INFINITY, INFINITY
            copy_row(&rows, point, row)
            point = relax_row(row, cores, core, point, padded, lightest, nearest)
            sources[edge], targets[edge], weights[edge] = nearest[point], point, lightest[point]
            if edge % 16 == 15:
                run.advance(16)
    return edges
