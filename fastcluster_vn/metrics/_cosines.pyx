"""Cosines between a few directions and many rows, which are read once and never copied."""

from libc.math cimport NAN, sqrt

from fastcluster_vn._core.arrays cimport Arena, Rows, address, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.row_ops cimport row_cost, row_dot

import numpy as np


cdef struct Job:
    Rows X
    Rows units
    const double* zeros
    double* buffers
    double* out


cdef int rows_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job job = (<Job*>shared)[0]
    cdef double* buffer = job.buffers + thread * (job.X.n_features + 16)
    cdef const double* unit
    cdef double sq_length, factor
    cdef index_t i, u
    for i in range(start, stop):
        sq_length = row_cost(&job.X, i, job.zeros, False, buffer)
        factor = 1 / sqrt(sq_length) if 1e-280 < sq_length < 1e280 else NAN
        for u in range(job.units.n_samples):
            unit = <const double*>(job.units.data + u * job.units.row_step)
            job.out[u * job.X.n_samples + i] = 1 - row_dot(&job.X, i, unit, buffer) * factor
    return 0


def rough_cosine_distances(units, X, Run run not None):
    """1 - cos from each of `unit_rows`' result to each row of X, which need not be checked.

    That cancels near 0. It is NaN for a row of zeros, of extreme scale, or not finite.
    """
    cdef Arena arena = Arena()
    cdef Job job
    job.X, job.units = rows_of(X), rows_of(units)
    cdef index_t d = job.X.n_features
    out = np.empty((job.units.n_samples, job.X.n_samples))
    job.out, job.zeros = <double*>address(out), <const double*>arena.zeros(d, sizeof(double))
    job.buffers = <double*>arena.empty(run.n_threads * (d + 16), sizeof(double))
    with nogil:
        parallel_for(
            run, rows_block, &job, job.X.n_samples, 1 + 16384 // d,
            (1 + job.units.n_samples) * (3 + 0.15 * d),
        )
    return out
