"""Distances between two dense tables, in a metric that has nothing to set or to learn.

Here a call may be over in microseconds, and one query may be compared with a table that takes as
long to check as to read. A result that is small beside the table shows its bad values, so then the
result is checked instead.
"""

from libc.math cimport NAN, sqrt

from fastcluster_vn._core.arrays cimport FLOAT32, Arena, Rows, address, rows_of
from fastcluster_vn._core.inputs cimport as_rows, c_ordered_floats, check_values
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.ranges cimport is_plainly_within
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.embedding cimport unit_rows
from fastcluster_vn._search.pairwise cimport LONG, distance_matrix
from fastcluster_vn._search.points cimport Points
from fastcluster_vn._simd.row_ops cimport row_cost, row_dot

import numpy as np

from fastcluster_vn._core.inputs import LARGEST
from fastcluster_vn._search.metric import ALIASES, Metric

cdef enum:
    FEW = 16  # rows, against which it does not pay to make unit vectors of many others

ADVICE = "Pass fewer rows at a time, or dtype='float32'."
_NAMES = "euclidean", "sqeuclidean", "manhattan", "chebyshev", "hamming", "cosine", "correlation"
PLAIN = {name: Metric.of(name) for name in (*_NAMES, *ALIASES) if ALIASES.get(name, name) in _NAMES}
cdef double TRUSTED = 0.125  # from here up, 1 - cos loses at most three bits
cdef double SAFE = LARGEST / 2  # for a value, and for its distance from another
cdef object float32 = np.float32, float64 = np.float64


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


cdef object rough_cosines(units, X, Run run):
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


cdef Points points_of(X, metric, Run run):
    if metric.name == "cosine" or metric.name == "correlation":
        return Points(metric, unit_rows(X, metric.name == "correlation", run))
    return Points(metric, X if rows_of(X).n_features < LONG else c_ordered_floats(X))


cdef object matrix_of(X, Y, metric, Run run, dtype):
    cdef Points rows = points_of(X, metric, run), others = points_of(Y, metric, run)
    return distance_matrix(rows, others, run, dtype, ADVICE, False)


cdef object few_cosines(few, many, str few_name, str many_name, metric, Run run):
    check_values(few, run, False, few_name)
    matrix = rough_cosines(unit_rows(few, False, run), many, run)
    if len(again := np.flatnonzero(~(matrix >= TRUSTED).all(axis=0))):
        if np.isnan(matrix[0, again]).any():
            check_values(many, run, False, many_name)
        matrix[:, again] = matrix_of(few, many[again], metric, run, float64)
    return matrix


cdef bint is_safe(X, Run run) except -1:
    cdef Rows rows = rows_of(X)
    return is_plainly_within(&rows, run, 0, SAFE)


def dense_distances(X, Y, metric, Run run not None, dtype):
    """`pairwise_distances`, for a metric from PLAIN."""
    X = as_rows(X, None, True, False, True)
    Y = as_rows(Y, None, True, False, True, 1, "Y")
    cdef Rows a = rows_of(X), b = rows_of(Y)
    cdef double n = a.n_samples, m = b.n_samples, d = a.n_features
    if a.n_features != b.n_features:
        raise ValueError(f"X has {a.n_features} features, but Y has {b.n_features}.")
    if dtype is None:
        dtype = float32 if a.item == b.item == FLOAT32 else float64
    cdef str name = metric.name
    if name in ("euclidean", "sqeuclidean", "manhattan") and n * m <= (n + m) * d:
        matrix = matrix_of(X, Y, metric, run, dtype)
        if not (is_safe(X if n <= m else Y, run) and is_safe(matrix, run)):
            check_values(X, run, False, "X")
            check_values(Y, run, False, "Y")
        return matrix
    if name == "cosine" and min(n, m) <= FEW and d >= LONG and (n + m) * d > 4096:
        if n <= m:
            return few_cosines(X, Y, "X", "Y", metric, run).astype(dtype, copy=False)
        return np.ascontiguousarray(few_cosines(Y, X, "Y", "X", metric, run).T, dtype)
    check_values(X, run, False, "X")
    check_values(Y, run, False, "Y")
    return matrix_of(X, Y, metric, run, dtype)
