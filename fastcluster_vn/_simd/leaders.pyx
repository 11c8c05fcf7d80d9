"""The two nearest centres of some rows, by trying every pair.

The rows lie across the lanes, so few centres waste none and no minimum is taken along a vector.
"""

from libc.math cimport INFINITY

from fastcluster_vn._core.types cimport round_up
from fastcluster_vn._simd.distances cimport reduced_rows
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.vector cimport *

cdef enum:
    GROUP = 8  # centres in a tile


cdef void find_leaders(
    const Formula* f, const Rows* X, const index_t* ids, index_t first, index_t count,
    const double* centers, index_t n_centers, double* strips, Leaders* out,
) noexcept nogil:
    cdef double costs[GROUP * MOST_LED]
    cdef double labels[MOST_LED]
    cdef const double* group[GROUP]
    cdef index_t top, c, r, size, width = round_up(count, STRIP)
    cdef vd cost, label, nearest, second, worst = vd_splat(0)
    pack_rows(X, ids, first, count, NULL, strips)
    for top from 0 <= top < n_centers by GROUP:
        size = min(<index_t>GROUP, n_centers - top)
        for c in range(size):
            group[c] = centers + (top + c) * X.n_features
        reduced_rows(f, group, size, strips, 0, width, costs, width)
        for r from 0 <= r < width by D_LANES:
            label, nearest, second = vd_splat(0), vd_splat(INFINITY), vd_splat(INFINITY)
            if top:
                label = vd_load(labels + r)
                nearest, second = vd_load(out.nearest + r), vd_load(out.second + r)
            for c in range(size):
                cost = vd_load(costs + c * width + r)
                label = vd_select(vd_lt(cost, nearest), vd_splat(top + c), label)
                second = vd_min(vd_max(cost, nearest), second)
                nearest = vd_min(cost, nearest)
            vd_store(labels + r, label)
            vd_store(out.nearest + r, nearest)
            vd_store(out.second + r, second)
    for r from 0 <= r < width by D_LANES:
        vd_store_ints(out.labels + r, vd_load(labels + r))
        worst = vd_max(vd_load(out.nearest + r), worst)
    out.farthest = -vd_lowest(-worst)
