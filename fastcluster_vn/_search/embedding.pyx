"""Unit vectors whose Euclidean distances rank pairs as an angular metric does."""

from libc.math cimport M_PI, fabs
from libc.string cimport memcpy

from fastcluster_vn._core.arrays cimport (
    FLOAT64,
    Arena,
    Rows,
    address,
    copy_row,
    new_matrix,
    rows_of,
)
from fastcluster_vn._core.parallel cimport Run, parallel_for, share_out
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.sparse_rows cimport SparseRows, sparse_rows_of
from fastcluster_vn._simd.directions cimport normalize, write_directions

import numpy as np
from scipy.sparse import csr_array

cdef enum:
    ANGLES = 64


cdef struct Job:
    Rows X
    double* out
    bint centred
    double to_radians


cdef int unit_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    write_directions(&job.X, start, stop, job.centred, job.out + start * (job.X.n_features + 1))
    return 0


cpdef object unit_rows(X, bint centred, Run run):
    """Rows of length 1, with one more column: it is 1 for a row of zeros and otherwise 0.

    That puts a row without a direction at a right angle to all that have one.
    """
    cdef Job job
    job.X, job.centred = rows_of(X), centred
    cdef index_t d = job.X.n_features
    out = new_matrix(job.X.n_samples, d + 1, FLOAT64)
    job.out = <double*>address(out)
    share_out(run, unit_block, &job, job.X.n_samples, 8 * (1 + 1024 // d), 3 + 0.6 * d)
    return out


def unit_sparse_rows(X):
    """`unit_rows` for CSR."""
    cdef Arena arena = Arena()
    cdef SparseRows rows = sparse_rows_of(X, arena)
    cdef index_t i, count, at = 0, n_samples = X.shape[0], d = X.shape[1]
    starts = np.zeros(n_samples + 1, np.intp)
    columns, values = np.empty(X.nnz + n_samples, np.int32), np.empty(X.nnz + n_samples)
    cdef index_t* new_starts = <index_t*>address(starts)
    cdef int* new_columns = <int*>address(columns)
    cdef double* new_values = <double*>address(values)
    with nogil:
        for i in range(n_samples):
            count = rows.starts[i + 1] - rows.starts[i]
            memcpy(new_columns + at, rows.columns + rows.starts[i], count * sizeof(int))
            memcpy(new_values + at, rows.values + rows.starts[i], count * sizeof(double))
            if not normalize(new_values + at, count):
                new_columns[at], new_values[at], count = d, 1, 1
            at += count
            new_starts[i + 1] = at
    if at < 2**31:
        starts = starts.astype(np.int32)  # or SciPy would widen the columns
    return csr_array((values[:at], columns[:at], starts), shape=(n_samples, d + 1))


cdef double WHOLE = 6755399441055744.0  # adding and subtracting 1.5 * 2^52 rounds to an integer
# pi / 2 in two parts; the first is short, so that its small multiples are exact.
cdef double QUARTER = 1.5707963267341256, QUARTER_REST = 6.077100506506192e-11


cdef inline void sines_and_cosines(double* sines, double* cosines) noexcept nogil:
    """Replace ANGLES angles of a few turns at most. Taylor's series, which vectorises.

    It is several times faster than the C library, and differs from it by about 1e-16.
    """
    cdef double quarters, halves, odd, sign, x, z, s, c
    cdef int i
    for i in range(ANGLES):
        quarters = (sines[i] * (2 / M_PI) + WHOLE) - WHOLE
        x = (sines[i] - quarters * QUARTER) - quarters * QUARTER_REST
        z = x * x
        s = 1 / 39916800.0 - z * (1 / 6227020800.0 - z * (1 / 1307674368000.0))
        s = x - x * z * (1 / 6.0 - z * (1 / 120.0 - z * (1 / 5040.0 - z * (1 / 362880.0 - z * s))))
        c = 1 / 479001600.0 - z * (1 / 87178291200.0 - z * (1 / 20922789888000.0))
        c = 1 / 720.0 - z * (1 / 40320.0 - z * (1 / 3628800.0 - z * c))
        c = 1 - z * (0.5 - z * (1 / 24.0 - z * c))
        halves = (0.5 * quarters - 0.25 + WHOLE) - WHOLE
        odd = quarters - 2 * halves
        sign = 1 - 2 * fabs(halves - 2 * ((0.5 * halves + WHOLE) - WHOLE))
        sines[i] = sign * ((1 - odd) * s + odd * c)
        cosines[i] = sign * ((1 - odd) * c - odd * s)


cdef int sphere_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job* job = <Job*>shared
    cdef double[ANGLES] sines, cosines  # of a latitude, then of its longitude
    cdef index_t i, count
    cdef double* row
    while start < stop:
        count = min(stop - start, ANGLES // 2)
        for i in range(count):
            copy_row(&job.X, start + i, sines + 2 * i)
        for i in range(ANGLES):
            sines[i] = sines[i] * job.to_radians if i < 2 * count else 0
        sines_and_cosines(sines, cosines)
        for i in range(count):
            row = job.out + 3 * (start + i)
            row[0] = cosines[2 * i] * cosines[2 * i + 1]
            row[1] = cosines[2 * i] * sines[2 * i + 1]
            row[2] = sines[2 * i]
        start += count
    return 0


def on_sphere(X, double to_radians, Run run not None):
    """(x, y, z) on the unit sphere for each (latitude, longitude)."""
    out = np.empty((X.shape[0], 3))
    cdef Job job
    job.X, job.out, job.to_radians = rows_of(X), <double*>address(out), to_radians
    with nogil:
        parallel_for(run, sphere_block, &job, job.X.n_samples, 1024, 12)
    return out
