"""The nearest centre of rows that are labelled once, as by `predict`.

A search takes tens of microseconds to set up and has to code each row, so a small job, or one with
few centres, tries every pair instead.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from fastcluster_vn._core.arrays cimport (
    FLOAT64,
    INT32,
    INT64,
    ON_STACK,
    Rows,
    address,
    get_row,
    is_c_ordered,
    new_vector,
    read_rows,
    rows_of,
    scratch,
)
from fastcluster_vn._core.inputs cimport as_rows, check_values, widened
from fastcluster_vn._core.parallel cimport Run, share_out
from fastcluster_vn._core.ranges cimport is_plainly_within
from fastcluster_vn._core.types cimport index_t, round_up
from fastcluster_vn._search.nearest_base cimport is_too_far, time_by_codes, time_by_tiles
from fastcluster_vn._simd.distances cimport STRIP, Formula, norm_formula, reduced_rows
from fastcluster_vn._simd.leaders cimport Leaders, find_leaders, rows_led
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.tiles cimport Tile, lower_least

import numpy as np

from fastcluster_vn._core.inputs import LARGEST
from fastcluster_vn._search.nearest import center_search

cdef enum:
    FEW = 3  # rows, for which the centres are laid across the lanes instead
    WIDEST = 64  # centres in a tile

cdef double SAFE = LARGEST / 2


cdef struct Job:
    Rows X
    Rows centers
    Formula formula
    void* labels
    bint narrow
    bint met_non_finite


cdef inline void put_label(const Job* job, index_t i, index_t label) noexcept nogil:
    if job.narrow:
        (<int32_t*>job.labels)[i] = <int32_t>label
    else:
        (<index_t*>job.labels)[i] = label


cdef int label_few(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job* job = <Job*>data
    cdef index_t left, r, d = job.X.n_features, k = job.centers.n_samples
    cdef index_t width = min(round_up(min(k, 1024 // d + 1), STRIP), WIDEST)
    cdef index_t nearest[FEW]
    cdef double least[FEW]
    cdef double costs[FEW * WIDEST]
    cdef double on_stack[ON_STACK]
    cdef const double* rows[FEW]
    cdef Tile tile = Tile(&costs[0], width, stop - start, 0)
    cdef double* strips = scratch((width + tile.n_rows) * d, on_stack)
    for r in range(tile.n_rows):
        nearest[r], least[r] = 0, INFINITY
        rows[r] = get_row(&job.X, start + r, strips + (width + r) * d)
    for left from 0 <= left < k by width:
        tile.n_columns = min(width, k - left)
        pack_rows(&job.centers, NULL, left, tile.n_columns, NULL, strips)
        reduced_rows(
            &job.formula, rows, tile.n_rows, strips, 0, round_up(tile.n_columns, STRIP), costs,
            width,
        )
        lower_least(&tile, left, nearest, least)
    if strips != on_stack:
        free(strips)
    for r in range(tile.n_rows):
        put_label(job, start + r, nearest[r])
        job.met_non_finite |= is_too_far(least[r], job.formula.p)
    return 0


cdef int label_block(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    """For centres in C-ordered float64."""
    cdef Job job = (<Job*>data)[0]
    cdef index_t first, count, r, height = rows_led(job.X.n_features)
    cdef double on_stack[ON_STACK]
    cdef double* strips = scratch(height * job.X.n_features, on_stack)
    cdef Leaders found
    for first from start <= first < stop by height:
        count = min(height, stop - first)
        find_leaders(
            &job.formula, &job.X, NULL, first, count, <const double*>job.centers.data,
            job.centers.n_samples, strips, &found,
        )
        if is_too_far(found.farthest, job.formula.p):
            (<Job*>data).met_non_finite = True
        for r in range(count):
            put_label(&job, first + r, found.labels[r])
    if strips != on_stack:
        free(strips)
    return 0


cdef bint search_pays(const Job* job, double order) noexcept:
    cdef double d = job.X.n_features, k = job.centers.n_samples
    cdef double saved = time_by_tiles(d, k, order) - time_by_codes(d, k)
    return (order == 1 or order == 2) and job.X.n_samples * saved > 15_000 + 50 * d + k * d


cdef object try_all(Job* job, centers, double order, Run run):
    cdef index_t n = job.X.n_samples
    cdef double row_time = time_by_tiles(job.X.n_features, job.centers.n_samples, order)
    job.formula, job.met_non_finite = norm_formula(order, job.X.n_features), False
    labels = new_vector(n, INT32 if job.narrow else INT64)
    job.labels = address(labels)
    if n <= FEW:
        share_out(run, label_few, job, n, FEW, row_time)
        return labels
    if job.centers.item != FLOAT64 or not is_c_ordered(&job.centers):
        centers = widened(centers)
        job.centers = rows_of(centers)
    cdef index_t block = round_up(1 + <index_t>min(2e4 / row_time, n / 4.0), STRIP)
    share_out(run, label_block, job, n, block, row_time)
    return labels


cpdef object nearest_centers(X, centers, Run run, double order=2, bint narrow=False):
    """For the result of `as_rows`, whose values are checked here. Ties go to the lowest index.

    Labels are int32 if `narrow`, and otherwise intp.
    """
    cdef Job job
    centers = as_rows(centers, None, True, False, True, 1, "the centres")
    job.centers, job.narrow = rows_of(centers), narrow
    cdef bint dense = read_rows(X, &job.X)
    if dense and job.X.n_features == job.centers.n_features and not search_pays(&job, order):
        labels = try_all(&job, centers, order, run)
    else:
        search = center_search(X, order, job.centers.n_samples, run, 1)
        if not dense:
            check_values(X, run, False)
        labels = search.assign(centers)
        labels = labels if narrow else labels.astype(np.intp)
        job.met_non_finite = search.met_non_finite
    # Rows near centres of a safe size are within the limit, which saves a pass over many rows.
    cdef Rows fewer = rows_of(X if dense and job.X.n_samples < job.centers.n_samples else centers)
    if job.met_non_finite or order not in (1, 2) or not is_plainly_within(&fewer, run, 0, SAFE):
        check_values(X, run, False)
    return labels


def predict_nearest(estimator, X, centers, bint sparse=False):
    """A whole Euclidean `predict`; for one row, each call from Python is a tenth of its time."""
    X = as_rows(X, estimator, False, sparse, True)
    return nearest_centers(X, centers, Run(estimator.n_jobs))
