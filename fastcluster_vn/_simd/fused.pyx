"""Euclidean distances with fused operations, for results on which no search or tie hangs.

Unlike the metric layer's, they may differ in the last digits between instruction sets. A
difference takes two operations a column, not three, and |x|^2 + |y|^2 - 2 x.y takes one. Rounding
moves that by at most (270 + n_features / 64) * 2^-53 * (|x|^2 + |y|^2), so it is trusted only down
to a share of those lengths. Every step treats x and y alike, and none rounds whole numbers.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from fastcluster_vn._core.arrays cimport FLOAT32
from fastcluster_vn._simd.distances cimport SQUARE_ROOT, STRIP
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    lowest_bit,
    prefetch,
    vd,
    vd_fma,
    vd_load,
    vd_load_floats,
    vd_lt,
    vd_splat,
    vd_sqrt,
    vd_store,
    vd_sum,
    vl_bits,
)

cdef enum:
    SLAB = 128  # columns that are summed on their own; two strips of them stay in the first cache


cdef inline const char* row_at(const Rows* X, index_t i) noexcept nogil:
    return X.data + i * X.row_step


cdef inline double item_at(const Rows* X, index_t i, index_t j) noexcept nogil:
    if X.item == FLOAT32:
        return (<const float*>row_at(X, i))[j]
    return (<const double*>row_at(X, i))[j]


cdef void choose_origin(const Rows* X, double* origin) noexcept nogil:
    """Each column's median of three rows: unlike a mean, it keeps whole numbers whole."""
    cdef index_t j, n = X.n_samples
    cdef double a, b, c
    for j in range(X.n_features):
        a, b, c = item_at(X, n // 6, j), item_at(X, n // 2, j), item_at(X, 5 * n // 6, j)
        origin[j] = max(min(a, b), min(max(a, b), c))


cdef void measure_strip(const double* strip, index_t d, double* out) noexcept nogil:
    cdef index_t slab, j, v
    cdef vd x
    cdef vd sizes[STRIP]
    cdef vd parts[STRIP]
    for v in range(STRIP // D_LANES):
        sizes[v] = vd_splat(0)
    for slab from 0 <= slab < d by SLAB:
        for v in range(STRIP // D_LANES):
            parts[v] = vd_splat(0)
        for j in range(slab, min(slab + SLAB, d)):
            for v in range(STRIP // D_LANES):
                x = vd_load(strip + j * STRIP + v * D_LANES)
                parts[v] = vd_fma(x, x, parts[v])
        for v in range(STRIP // D_LANES):
            sizes[v] = sizes[v] + parts[v]
    for v in range(STRIP // D_LANES):
        vd_store(out + v * D_LANES, sizes[v])


cdef void measure_strips(const Strips* points, index_t n_features) noexcept nogil:
    cdef index_t top
    for top from 0 <= top < points.count by STRIP:
        measure_strip(points.values + top * n_features, n_features, points.sizes + top)


cdef void pack_centred(const Strips* points, const double* origin) noexcept nogil:
    cdef index_t top, d = points.rows.n_features
    cdef double* strip
    for top from 0 <= top < points.count by STRIP:
        strip = points.values + top * d
        pack_rows(
            points.rows, NULL, points.first + top, min(points.count - top, STRIP), origin, strip
        )
        measure_strip(strip, d, points.sizes + top)


cdef inline vd values_at(const char* row, bint single, index_t j) noexcept nogil:
    return vd_load_floats(<const float*>row + j) if single else vd_load(<const double*>row + j)


cdef double pair_distance(
    const Formula* f, const Rows* A, index_t i, const Rows* B, index_t k
) noexcept nogil:
    cdef const char* x = row_at(A, i)
    cdef const char* y = row_at(B, k)
    cdef bint single_x = A.item == FLOAT32, single_y = B.item == FLOAT32
    cdef index_t v, j = 0, d = A.n_features
    cdef vd gap
    cdef vd totals[4]
    for v in range(4):
        totals[v] = vd_splat(0)
    while j + 4 * D_LANES <= d:
        for v in range(4):
            gap = values_at(x, single_x, j) - values_at(y, single_y, j)
            totals[v] = vd_fma(gap, gap, totals[v])
            j += D_LANES
    while j + D_LANES <= d:
        gap = values_at(x, single_x, j) - values_at(y, single_y, j)
        totals[0] = vd_fma(gap, gap, totals[0])
        j += D_LANES
    cdef double last_gap, total = vd_sum((totals[0] + totals[1]) + (totals[2] + totals[3]))
    for j in range(j, d):
        last_gap = item_at(A, i, j) - item_at(B, k, j)
        total += last_gap * last_gap
    return sqrt(total) if f.finish == SQUARE_ROOT else total / f.scale


cdef inline void sum_columns(
    bint products, const double* rows, const double* strip, index_t n_columns, vd* totals
) noexcept nogil:
    """D_LANES points of one strip against all of another, with every sum in a register."""
    cdef int r, v, width = STRIP // D_LANES
    cdef index_t j
    cdef vd x, y
    for v in range(STRIP):
        totals[v] = vd_splat(0)
    for j in range(n_columns):
        for r in range(D_LANES):
            for v in range(width):
                x, y = vd_splat(rows[j * STRIP + r]), vd_load(strip + j * STRIP + v * D_LANES)
                if not products:
                    x = x - y
                    y = x
                totals[r * width + v] = vd_fma(x, y, totals[r * width + v])


cdef inline void store_finished(
    const vd* squares, bint rooted, double factor, double* out, index_t out_step
) noexcept nogil:
    cdef int r, v, width = STRIP // D_LANES
    cdef vd x
    for r in range(D_LANES):
        for v in range(width):
            x = squares[r * width + v]
            x = vd_sqrt(x) if rooted else x * vd_splat(factor)
            vd_store(out + r * out_step + v * D_LANES, x)


cdef void difference_tile(
    const Formula* f, const Strips* a, const Strips* b, double* out, index_t out_step
) noexcept nogil:
    cdef index_t left, top, d = f.n_features
    cdef bint rooted = f.finish == SQUARE_ROOT
    cdef double factor = 1 / f.scale
    cdef vd totals[STRIP]
    for left from 0 <= left < b.count by STRIP:
        for top from 0 <= top < a.count by D_LANES:
            sum_columns(False, lanes_at(a, top, d), b.values + left * d, d, totals)
            store_finished(totals, rooted, factor, out + top * out_step + left, out_step)


cdef inline const double* lanes_at(const Strips* points, index_t i, index_t d) noexcept nogil:
    return points.values + (i & -STRIP) * d + (i & (STRIP - 1))


cdef inline uint64_t to_squares(
    vd* products, const double* row_sizes, const double* strip_sizes, double least_share
) noexcept nogil:
    """In place. Bit r * STRIP + k of the result is set where pair (r, k) is not to be trusted."""
    cdef int r, v, width = STRIP // D_LANES
    cdef uint64_t hits, cancelled = 0
    cdef vd sizes
    for r in range(D_LANES):
        for v in range(width):
            sizes = vd_splat(row_sizes[r]) + vd_load(strip_sizes + v * D_LANES)
            products[r * width + v] = vd_fma(products[r * width + v], vd_splat(-2), sizes)
            hits = vl_bits(vd_lt(products[r * width + v], sizes * vd_splat(least_share)))
            cancelled |= hits << (r * STRIP + v * D_LANES)
    return cancelled


cdef bint product_tile(
    const Formula* f, const Strips* a, const Strips* b, double least_share, double* out,
    index_t out_step
) noexcept nogil:
    cdef index_t left, slab, top, v, i, k, d = f.n_features
    cdef bint rooted = f.finish == SQUARE_ROOT
    cdef double factor = 1 / f.scale
    cdef const double* strip
    cdef uint64_t cancelled
    cdef vd totals[STRIP]
    cdef double earlier[MOST_ROWS * STRIP]  # the sums of the slabs so far
    for left from 0 <= left < b.count by STRIP:
        strip = b.values + left * d
        for slab from 0 <= slab < d by SLAB:
            for top from 0 <= top < a.count by D_LANES:
                for v in range(2 * D_LANES):  # the rows of a tile fetch the next slab between them
                    prefetch(strip + (min(slab + SLAB, d) + 2 * top + v) * STRIP)
                sum_columns(
                    True, lanes_at(a, top, d) + slab * STRIP, strip + slab * STRIP,
                    min(SLAB, d - slab), totals,
                )
                if slab:
                    for v in range(STRIP):
                        totals[v] = totals[v] + vd_load(earlier + top * STRIP + v * D_LANES)
                if slab + SLAB < d:
                    for v in range(STRIP):
                        vd_store(earlier + top * STRIP + v * D_LANES, totals[v])
                    continue
                cancelled = to_squares(totals, a.sizes + top, b.sizes + left, least_share)
                store_finished(totals, rooted, factor, out + top * out_step + left, out_step)
                while cancelled:
                    v = lowest_bit(cancelled)
                    i, k = top + v // STRIP, left + v % STRIP
                    cancelled &= cancelled - 1
                    if i < a.count and k < b.count:
                        if a.rows == NULL:
                            return False
                        out[i * out_step + k] = pair_distance(
                            f, a.rows, a.first + i, b.rows, b.first + k
                        )
    return True
