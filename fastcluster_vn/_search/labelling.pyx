"""The nearest centre of rows that are labelled once, as by `predict`.

A search takes tens of microseconds to set up, so a small job tries every pair instead.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from fastcluster_vn._core.arrays cimport (
    INT32,
    INT64,
    ON_STACK,
    Rows,
    address,
    get_row,
    new_vector,
    read_rows,
    rows_of,
    scratch,
)
from fastcluster_vn._core.inputs cimport as_rows, check_values
from fastcluster_vn._core.parallel cimport Run, share_out
from fastcluster_vn._core.types cimport index_t, round_up
from fastcluster_vn._simd.distances cimport STRIP, Formula, norm_formula, reduced_rows
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.tiles cimport Tile, lower_least

import numpy as np

from fastcluster_vn._search.nearest import center_search

cdef enum:
    BLOCK = 256  # rows
    HEIGHT = 8  # rows in a tile
    WIDEST = 64  # centres in a tile


cdef struct Job:
    Rows X
    Rows centers
    Formula formula
    void* labels
    bint narrow


cdef int label_block(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    cdef index_t left, top, r, d = job.X.n_features, k = job.centers.n_samples
    cdef index_t width = min(round_up(min(k, 1024 // d + 1), STRIP), WIDEST)
    cdef index_t nearest[BLOCK]
    cdef double least[BLOCK]
    cdef double costs[HEIGHT * WIDEST]
    cdef double on_stack[ON_STACK]
    cdef const double* group[HEIGHT]
    cdef double* strips = scratch((width + min(stop - start, HEIGHT)) * d, on_stack)
    cdef Tile tile = Tile(&costs[0], width, 0, 0)
    for r in range(stop - start):
        nearest[r], least[r] = 0, INFINITY
    for left from 0 <= left < k by width:
        tile.n_columns = min(width, k - left)
        pack_rows(&job.centers, NULL, left, tile.n_columns, NULL, strips)
        for top from 0 <= top < stop - start by HEIGHT:
            tile.n_rows = min(<index_t>HEIGHT, stop - start - top)
            for r in range(tile.n_rows):
                group[r] = get_row(&job.X, start + top + r, strips + (width + r) * d)
            reduced_rows(
                &job.formula, group, tile.n_rows, strips, 0, round_up(tile.n_columns, STRIP),
                costs, width,
            )
            lower_least(&tile, left, nearest + top, least + top)
    if strips != on_stack:
        free(strips)
    for r in range(stop - start):
        if job.narrow:
            (<int32_t*>job.labels)[start + r] = <int32_t>nearest[r]
        else:
            (<index_t*>job.labels)[start + r] = nearest[r]
    return 0


cdef inline double row_time(const Job* job) noexcept:
    """In nanoseconds."""
    return 4 + 0.13 * round_up(job.centers.n_samples, STRIP) * (job.X.n_features + 1)


cdef index_t block_of(const Job* job) noexcept:
    return <index_t>max(HEIGHT, min(BLOCK, 2e6 / row_time(job)))


cdef bint search_pays(const Job* job, double order) noexcept:
    cdef double d = job.X.n_features, k = job.centers.n_samples
    cdef double saved = row_time(job) - (6 + 0.3 * d + 0.01 * k * (d + 8))
    return (order == 1 or order == 2) and job.X.n_samples * saved > 15_000 + 50 * d + k * d


cpdef object nearest_centers(X, centers, Run run, double order=2, bint narrow=False):
    """For the result of `as_rows`, whose values are checked here. Ties go to the lowest index.

    Labels are int32 if `narrow`, and otherwise intp.
    """
    cdef Job job
    centers = as_rows(centers, None, True, False, True, 1, "the centres")
    job.centers, job.narrow = rows_of(centers), narrow
    cdef bint dense = read_rows(X, &job.X)
    if dense and job.X.n_features == job.centers.n_features and not search_pays(&job, order):
        check_values(X, run, False)
        job.formula = norm_formula(order, job.X.n_features)
        labels = new_vector(job.X.n_samples, INT32 if narrow else INT64)
        job.labels = address(labels)
        share_out(run, label_block, &job, job.X.n_samples, block_of(&job), row_time(&job))
        return labels
    search = center_search(X, order, job.centers.n_samples, run, 1)
    if not dense:
        check_values(X, run, False)
    labels = search.assign(centers)
    if search.met_non_finite:  # which saves a pass over dense rows
        check_values(X, run, False)
    return labels if narrow else labels.astype(np.intp)


def predict_nearest(estimator, X, centers, bint sparse=False):
    """A whole Euclidean `predict`; for one row, each call from Python is a tenth of its time."""
    X = as_rows(X, estimator, False, sparse, True)
    return nearest_centers(X, centers, Run(estimator.n_jobs))
