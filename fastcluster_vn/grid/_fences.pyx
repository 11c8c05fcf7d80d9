"""Where a grid lies: each column's range between fences, and CLIQUE's edges in that range."""

from libc.math cimport INFINITY, fabs, floor, log10, nextafter, pow, rint

from fastcluster_vn._core.arrays cimport (
    FLOAT64,
    Arena,
    Rows,
    address,
    get_row,
    new_matrix,
    rows_of,
)
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport ceil_div, index_t

import numpy as np


cdef struct Job:
    Rows X
    const double* fences
    double* scratch  # per thread: lows, highs and a row
    index_t step


cdef int cover_rows(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job job = (<Job*>data)[0]
    cdef index_t i, j, n_features = job.X.n_features
    cdef double* lows = job.scratch + 3 * job.step * thread
    cdef double* highs = lows + job.step
    cdef const double* row
    for i in range(start, stop):
        row = get_row(&job.X, i, highs + job.step)
        for j in range(n_features):
            if job.fences[j] <= row[j] < lows[j]:
                lows[j] = row[j]
            if highs[j] < row[j] <= job.fences[n_features + j]:
                highs[j] = row[j]
    return 0


def fenced_corners(X, fences, Run run):
    """The lowest value from `fences[0]` up and the highest from `fences[1]` down, or infinity."""
    cdef Arena arena = Arena()
    cdef Job job
    job.X = rows_of(X)
    cdef index_t n_features = job.X.n_features
    job.fences = <const double*>arena.keep(np.ascontiguousarray(fences, np.float64))
    job.step = n_features + 8
    scratch = np.empty((run.n_threads, 3, job.step))
    scratch[:, 0], scratch[:, 1] = np.inf, -np.inf
    job.scratch = <double*>address(scratch)
    with nogil:
        parallel_for(
            run, cover_rows, &job, job.X.n_samples, ceil_div(1 << 16, n_features), n_features
        )
    return np.array([scratch[:, 0].min(axis=0), scratch[:, 1].max(axis=0)])[:, :n_features]


cdef void cut_evenly(double low, double high, index_t n_intervals, double* edges) noexcept nogil:
    cdef double size = max(-low, high, 1e-280), finest = 64 * (nextafter(size, INFINITY) - size)
    cdef double width = max((high - low if high > low else 1) / n_intervals, finest)
    cdef double digits = 3 - floor(log10(width))
    cdef double step, up = pow(10, max(digits, 0.0)), down = pow(10, max(-digits, 0.0))
    cdef bint rounds = max(fabs(low), fabs(low + width * n_intervals)) * up / down < 1e15
    cdef index_t i
    for i in range(n_intervals + 1):
        edges[i] = low + width * i
        if rounds:
            step = rint(edges[i] * up / down)
            step -= i == 0 and step * down / up > low
            step += i == n_intervals and step * down / up < high
            edges[i] = step * down / up
    edges[0], edges[n_intervals] = min(edges[0], low), max(edges[n_intervals], high)


def interval_edges(corners, index_t n_intervals):
    """(n_features, n_intervals + 1) even edges, rounded so that a rule is both short and exact.

    An edge moves by at most a thousandth of an interval.
    """
    corners = np.ascontiguousarray(corners, np.float64)
    cdef const double* lows = <const double*>address(corners)
    cdef index_t j, n_features = corners.shape[1]
    edges = new_matrix(n_features, n_intervals + 1, FLOAT64)
    cdef double* out = <double*>address(edges)
    for j in range(n_features):
        cut_evenly(lows[j], lows[n_features + j], n_intervals, out + j * (n_intervals + 1))
    return edges
