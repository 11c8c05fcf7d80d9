"""Each row's mean distance to its own cluster and to the nearest other, in linear memory.

Rows are sorted by cluster, and each meets the others in that order, so it needs only one running
sum, which is settled at the end of each cluster. A band of rows is swept against itself and all
later rows: a tile's lines serve the band, and its columns serve the later rows, so that each
distance is computed once.
"""

from libc.math cimport INFINITY

from fastcluster_vn._core.arrays cimport FLOAT64, Arena, Rows, address
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport ceil_div, floating, index_t, round_up
from fastcluster_vn._search.points cimport DENSE, MATRIX, Points
from fastcluster_vn._simd.distances cimport Formula
from fastcluster_vn._simd.folds cimport add_lines, total_of
from fastcluster_vn._simd.fused cimport Strips, difference_tile, measure_strips, product_tile
from fastcluster_vn.metrics._sorted cimport (
    HEIGHT,
    Sorted,
    distances,
    rows_per_block,
    sorted_by_cluster,
    tile_of,
)

import numpy as np

cdef enum:
    BAND = 256
    MOST_STRETCHES = 64
    FEWEST_FOR_PRODUCTS = 32  # columns

cdef double LEAST_SHARE = 1e-3  # products then lose at most 3 of their 16 digits


cdef struct Part:
    # What one row found in one stretch of slots.
    double head  # the sum up to the first end of a cluster
    double tail  # the sum since the last end, or over the whole stretch if it has none
    double nearest  # among the clusters that lie within the stretch


cdef struct Job:
    Sorted view
    bint is_euclidean  # and dense
    double* sq_norms  # of the slots, if there are columns enough for products to pay
    double* running
    double* own
    double* nearest
    index_t top  # the band
    index_t bottom
    index_t stretch  # slots
    Part* parts  # BAND for each stretch
    const index_t* ids  # in a stored matrix: each slot's row
    const index_t* places  # and its column, in items from the start of a row
    const index_t* slots  # in the order of their rows


cdef inline void settle(
    const Job* job, index_t i, index_t cluster, double total, double* nearest
) noexcept nogil:
    cdef index_t size = job.view.starts[cluster + 1] - job.view.starts[cluster]
    if cluster == job.view.clusters[i]:
        job.own[i] = total / max(size - 1, 1)
    else:
        nearest[0] = min(nearest[0], total / size)


cdef inline void take_line(
    const Job* job, index_t i, const double* line, index_t left, index_t right, index_t first,
    Part* part,
) noexcept nogil:
    """Row i's distances to slots `left` to `right`, in a stretch that begins in cluster `first`."""
    cdef index_t end, at = left, cluster = job.view.clusters[left]
    while at < right:
        end = job.view.starts[cluster + 1]
        part.tail += total_of(line + at - left, min(end, right) - at)
        if end <= right:
            if cluster == first:
                part.head = part.tail
            else:
                settle(job, i, cluster, part.tail, &part.nearest)
            part.tail = 0
        at = end
        cluster += 1


cdef inline void take_columns(
    const Job* job, const double* tile, index_t top, index_t bottom, index_t left, index_t right
) noexcept nogil:
    cdef index_t j, end, at = top, cluster = job.view.clusters[top], step = job.view.width
    while at < bottom:
        end = job.view.starts[cluster + 1]
        add_lines(
            tile + (at - top) * step, step, min(end, bottom) - at, right - left, job.running + left
        )
        if end <= bottom:
            for j in range(left, right):
                settle(job, j, cluster, job.running[j], job.nearest + j)
                job.running[j] = 0
        at = end
        cluster += 1


cdef inline Strips slots(const Job* job, index_t start, index_t stop) noexcept nogil:
    cdef double* values = job.view.panel.strips + start * job.view.points.rows.n_features
    cdef Strips points = Strips(values, job.sq_norms, stop - start, NULL, 0)
    if points.sizes != NULL:
        points.sizes += start
    return points


cdef inline int fill_tile(
    const Job* job, index_t top, index_t bottom, index_t left, index_t right, bint tries_products,
    int thread,
) except -1 nogil:
    """Returns whether products served; where they once fail, they are likely to again."""
    cdef const Sorted* view = &job.view
    cdef const Formula* f = &view.points.formula
    cdef double* tile = tile_of(view, thread)
    cdef Strips these, those
    if job.is_euclidean:
        these, those = slots(job, top, bottom), slots(job, left, right)
        if tries_products and product_tile(f, &these, &those, LEAST_SHARE, tile, view.width):
            return True
        difference_tile(f, &these, &those, tile, view.width)
    else:
        distances(view, top, bottom, left, right, thread)
    return False


cdef int sweep_stretch(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    cdef Part* parts = job.parts + start // job.stretch * BAND
    cdef index_t i, top, bottom, right, later, left = job.top + start
    cdef index_t first = job.view.clusters[left]
    cdef double* tile = tile_of(&job.view, thread)
    cdef bint tries_products
    for i in range(job.bottom - job.top):
        parts[i] = Part(0, 0, INFINITY)
    while left < job.top + stop:
        right, top = min(left + job.view.width, job.top + stop), job.top
        later, tries_products = max(left, job.bottom), job.sq_norms != NULL
        while top < job.bottom:
            bottom = min(top + HEIGHT, job.bottom)
            tries_products = fill_tile(job, top, bottom, left, right, tries_products, thread)
            for i in range(top, bottom):
                take_line(
                    job, i, tile + (i - top) * job.view.width, left, right, first,
                    parts + i - job.top,
                )
            if later < right:
                take_columns(job, tile + later - left, top, bottom, later, right)
            top = bottom
        left = right
    return 0


cdef void join_parts(const Job* job) noexcept nogil:
    cdef index_t i, cluster, left = job.top
    cdef const Part* parts = job.parts
    cdef const Part* part
    while left < job.view.n_samples:
        cluster = job.view.clusters[left]
        left += job.stretch
        for i in range(job.top, job.bottom):
            part = parts + i - job.top
            if job.view.starts[cluster + 1] <= left:
                settle(job, i, cluster, job.running[i] + part.head, job.nearest + i)
                job.running[i] = 0
            job.running[i] += part.tail
            job.nearest[i] = min(job.nearest[i], part.nearest)
        parts += BAND


cdef inline double gathered_total(
    const floating* row, const index_t* places, index_t count
) noexcept nogil:
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef index_t j
    for j from 0 <= j < count - 3 by 4:
        a += row[places[j]]
        b += row[places[j + 1]]
        c += row[places[j + 2]]
        d += row[places[j + 3]]
    for j in range(count - count % 4, count):
        a += row[places[j]]
    return (a + b) + (c + d)


cdef int read_matrix(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    """A stored matrix is read a whole row at a time, so it need not be symmetric."""
    cdef const Job* job = <const Job*>shared
    cdef const Rows* D = &job.view.points.rows
    cdef const index_t* starts = job.view.starts
    cdef const char* row
    cdef index_t at, i, cluster, count
    cdef double total
    for at in range(start, stop):
        i = job.slots[at]
        row = D.data + job.ids[i] * D.row_step
        for cluster in range(job.view.clusters[job.view.n_samples - 1] + 1):
            count = starts[cluster + 1] - starts[cluster]
            if D.item == FLOAT64:
                total = gathered_total(<const double*>row, job.places + starts[cluster], count)
            else:
                total = gathered_total(<const float*>row, job.places + starts[cluster], count)
            settle(job, i, cluster, total, job.nearest + i)
    return 0


def mean_distances(Points points not None, order, sizes, Run run not None):
    """(to its own cluster, to the nearest other) for each row in `order`, which is by cluster."""
    cdef Arena arena = Arena()
    cdef Job job
    cdef Strips every
    job.view = sorted_by_cluster(points, order, sizes, arena, run)
    cdef index_t n = job.view.n_samples, n_later, width = job.view.width
    cdef double cost = points.view.cost
    own, nearest = np.zeros(n), np.full(n, np.inf)
    job.own, job.nearest = <double*>address(own), <double*>address(nearest)
    if points.view.storage == MATRIX:
        ids = points.stored(order)
        job.ids, job.slots = <index_t*>arena.keep(ids), <index_t*>arena.keep(np.argsort(ids))
        job.places = <index_t*>arena.keep(ids * (points.data.strides[1] // points.data.itemsize))
        run.begin("Silhouette")
        with nogil:
            parallel_for(run, read_matrix, &job, n, rows_per_block(&job.view), n * cost)
        return own, nearest

    # A band of costly distances is lower, so that Ctrl-C is heard and fewer are computed twice.
    cdef index_t band = HEIGHT if cost > 1000 else BAND if n > 4000 else BAND // 4
    cdef index_t longest = width * max(1, <index_t>(2e7 / (cost * band * width)))
    cdef index_t n_stretches = max(<index_t>MOST_STRETCHES, ceil_div(n, longest))
    job.running = <double*>arena.zeros(n, sizeof(double))
    job.parts = <Part*>arena.empty(n_stretches * BAND, sizeof(Part))
    job.top = 0
    job.is_euclidean = points.view.storage == DENSE and points.metric.name == "euclidean"
    job.sq_norms = NULL
    if job.is_euclidean and points.view.rows.n_features >= FEWEST_FOR_PRODUCTS:
        job.sq_norms = <double*>arena.empty(round_up(n, HEIGHT), sizeof(double))
        every = slots(&job, 0, n)
        measure_strips(&every, points.view.rows.n_features)
    run.begin("Silhouette", 0.5 * n * (n + band))
    with nogil:
        while job.top < n:
            job.bottom, n_later = min(job.top + band, n), n - job.top
            job.stretch = min(longest, width * ceil_div(n_later, MOST_STRETCHES * width))
            parallel_for(run, sweep_stretch, &job, n_later, job.stretch, band * cost)
            join_parts(&job)
            run.advance(band * n_later)
            job.top = job.bottom
    return own, nearest
