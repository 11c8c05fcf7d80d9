"""The inverse Cholesky factors of many covariance matrices, and the logarithms that follow."""

from libc.math cimport M_PI, log

from fastcluster_vn._core.arrays cimport Arena, Rows, address, copy_row, new_floats, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.cholesky cimport factor_rows

import numpy as np

cdef enum:
    ROUND_ITEMS = 1 << 26  # rows are factored in rounds of about this many products, for Ctrl-C

LOG_UNDERFLOW = -708.0


cdef struct Job:
    index_t size
    index_t start  # the rows of this round
    index_t stop
    const double* matrices
    double* lowers
    double* inverses
    char* failed


cdef int factor_block(void* data, index_t first, index_t last, int thread) except -1 nogil:
    cdef Job* job = <Job*>data
    cdef index_t c, at
    for c in range(first, last):
        at = c * job.size * job.size
        job.failed[c] = job.failed[c] or not factor_rows(
            job.matrices + at, job.size, job.start, job.stop, job.lowers + at, job.inverses + at
        )
    return 0


def inverse_factors(matrices, Run run not None):
    """(lower triangles F with F'F each matrix's inverse, the positions of those that have none)."""
    cdef Arena arena = Arena()
    cdef Job job
    cdef index_t c, count
    count, job.size, _ = matrices.shape
    inverses = np.zeros((count, job.size, job.size))
    job.matrices = arena.floats(matrices, 3, count, job.size)
    job.lowers = <double*>arena.empty(count * job.size * job.size, sizeof(double))
    job.inverses = <double*>address(inverses)
    job.failed = <char*>arena.zeros(count, 1)
    cdef index_t n_items = job.size * job.size, step = 4 * (1 + ROUND_ITEMS // (4 * n_items))
    job.stop = 0
    with nogil:
        while job.stop < job.size:
            job.start, job.stop = job.stop, min(job.stop + step, job.size)
            parallel_for(
                run, factor_block, &job, count, 1 + 256 // n_items,
                n_items * (2 + 0.05 * (job.stop - job.start)),
            )
    return inverses, [c for c in range(count) if job.failed[c]]


def log_terms(weights, diagonals, index_t n_features, double log_negligible):
    """The `offsets` and `cutoffs` of `Terms`, from the diagonals of the precisions' factors.

    One row of `diagonals` may serve all components, and one column all features.
    """
    cdef Arena arena = Arena()
    cdef Rows rows = rows_of(diagonals)
    cdef index_t c, j, k = len(weights)
    if rows.n_samples not in (1, k) or rows.n_features not in (1, n_features):
        raise ValueError("The mixture's arrays disagree about its components or features.")
    cdef const double* weight = arena.floats(weights, 1, k, 0)
    cdef double* row = <double*>arena.empty(rows.n_features, sizeof(double))
    offsets, cutoffs = new_floats(1, k, 0), new_floats(1, k, 0)
    cdef double* offset = <double*>address(offsets)
    cdef double* cutoff = <double*>address(cutoffs)
    cdef double product, log_weight, log_root = 0, lowest = LOG_UNDERFLOW
    for c in range(k):
        if c < rows.n_samples:
            copy_row(&rows, c, row)
            product, log_root = 1, 0
            for j in range(rows.n_features):  # one logarithm serves many factors
                product *= row[j]
                if not 1e-100 < product < 1e100:
                    product, log_root = 1, log_root + log(product)
            log_root = (log_root + log(product)) * (n_features // rows.n_features)
        log_weight = log(max(weight[c], 1e-300))
        offset[c] = log_weight + (log_root - 0.5 * n_features * log(2 * M_PI))
        cutoff[c] = max(log_weight + log_negligible, lowest)
    return offsets, cutoffs
