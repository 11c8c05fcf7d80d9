"""Precomputed distances: the rows of a condensed matrix, and how symmetric a square one is."""

from libc.math cimport fabs

from fastcluster_vn._core.arrays cimport FLOAT32, address, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport ceil_div, floating
from fastcluster_vn._simd.tiles cimport Tile, store_transposed

import numpy as np

cdef enum:
    SIDE = 64  # of a block that is transposed in the cache


cdef struct Job:
    Rows D
    index_t n_samples
    double* out
    bint squared


cdef inline void read_run(
    const Rows* D, const char* first, index_t step, index_t count, double* out
) noexcept nogil:
    cdef index_t j
    if D.item == FLOAT32:
        for j in range(count):
            out[j] = (<const float*>(first + j * step))[0]
    else:
        for j in range(count):
            out[j] = (<const double*>(first + j * step))[0]


cdef inline void read_column(
    const floating* first, index_t step, index_t n_samples, index_t count, double* out
) noexcept nogil:
    """Each item misses the cache, so the loop is kept short enough for many to be under way."""
    cdef const char* at = <const char*>first
    cdef index_t j, jump = (n_samples - 2) * step
    for j in range(count):
        out[j] = (<const floating*>at)[0]
        at += jump
        jump -= step


cdef const double* right_of_diagonal(
    const Rows* D, index_t n_samples, index_t i, double* buffer
) noexcept nogil:
    cdef const char* row = D.data + condensed_start(n_samples, i) * D.row_step
    if D.item != FLOAT32 and D.row_step == sizeof(double):
        return <const double*>row
    read_run(D, row + (i + 1) * D.row_step, D.row_step, n_samples - i - 1, buffer + i + 1)
    return buffer


cdef void expand_row(const Rows* D, index_t n_samples, index_t i, double* out) noexcept nogil:
    cdef index_t step = D.row_step
    if D.item == FLOAT32:
        read_column(<const float*>(D.data + (i - 1) * step), step, n_samples, i, out)
    else:
        read_column(<const double*>(D.data + (i - 1) * step), step, n_samples, i, out)
    out[i] = 0
    read_run(
        D, D.data + (condensed_start(n_samples, i) + i + 1) * step, step, n_samples - i - 1,
        out + i + 1,
    )


cdef inline void square(double* values, index_t count) noexcept nogil:
    cdef index_t j
    for j in range(count):
        values[j] *= values[j]


cdef int expand_rows(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <Job*>data
    cdef const Rows* D = &job.D
    cdef index_t i, j, left, n = job.n_samples, step = D.row_step
    cdef double[SIDE * (SIDE + 8)] block
    cdef Tile tile
    for i in range(start, stop):
        read_run(
            D, D.data + (condensed_start(n, i) + i + 1) * step, step, n - i - 1,
            job.out + i * n + i + 1,
        )
        if job.squared:
            square(job.out + i * n + i + 1, n - i - 1)
        for j in range(start, i):
            job.out[i * n + j] = job.out[j * n + i]
        job.out[i * n + i] = 0
    for left from 0 <= left < start by SIDE:
        for j in range(SIDE):
            read_run(
                D, D.data + (condensed_start(n, left + j) + start) * step, step, stop - start,
                &block[j * (SIDE + 8)],
            )
            if job.squared:
                square(&block[j * (SIDE + 8)], stop - start)
        tile = Tile(&block[0], SIDE + 8, SIDE, stop - start)
        store_transposed(&tile, <char*>(job.out + start * n + left), n, False)
    return 0


cdef inline void read_block(
    const Rows* D, index_t top, index_t height, index_t left, index_t width, double* out
) noexcept nogil:
    cdef const char* corner = D.data + top * D.row_step + left * D.column_step
    cdef index_t i
    for i in range(height):
        read_run(D, corner + i * D.row_step, D.column_step, width, out + i * SIDE)


cdef int compare_band(void* data, index_t turn, index_t _, int thread) except -1 nogil:
    cdef const Job* job = <Job*>data
    # Long and short bands take turns, so that each thread's share is as large.
    cdef index_t band = turn // 2 if turn % 2 else (job.n_samples - 1) // SIDE - turn // 2
    cdef index_t top = SIDE * band, height = min(SIDE, job.n_samples - top)
    cdef index_t i, j, width, left = 0
    cdef double[SIDE * SIDE] below, above
    cdef double[SIDE] largest, worst
    for j in range(SIDE):
        largest[j] = worst[j] = 0
    while left <= top:
        width = min(SIDE, job.n_samples - left)
        read_block(&job.D, top, height, left, width, below)
        read_block(&job.D, left, width, top, height, above)
        for i in range(height):
            for j in range(width):
                largest[j] = max(largest[j], below[i * SIDE + j])
                worst[j] = max(worst[j], fabs(below[i * SIDE + j] - above[j * SIDE + i]))
        left += SIDE
    for j in range(SIDE):
        job.out[2 * turn] = max(job.out[2 * turn], largest[j])
        job.out[2 * turn + 1] = max(job.out[2 * turn + 1], worst[j])
    return 0


def expand(D, index_t n_samples, Run run, bint squared=False):
    """The square float64 matrix of a condensed one, which is given as one column of floats."""
    out = np.empty((n_samples, n_samples))
    cdef Job job = Job(rows_of(D), n_samples, <double*>address(out), squared)
    with nogil:
        parallel_for(run, expand_rows, &job, n_samples, SIDE, n_samples)
    return out


def asymmetry(D, Run run):
    """(largest distance, largest |D[i, j] - D[j, i]|) of a square matrix of floats."""
    cdef index_t n_samples = len(D), n_bands = ceil_div(n_samples, SIDE)
    extremes = np.zeros((n_bands, 2))
    cdef Job job = Job(rows_of(D), n_samples, <double*>address(extremes), False)
    with nogil:
        parallel_for(run, compare_band, &job, n_bands, 1, SIDE * n_samples)
    return tuple(extremes.max(axis=0))
