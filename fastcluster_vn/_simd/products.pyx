"""Euclidean distances between wide rows, from inner products of centred rows.

|x - y|^2 = |x|^2 + |y|^2 - 2 x.y takes one fused operation a column, where an exact difference
takes three. Rounding moves it by at most (270 + n_features / 64) * 2^-53 * (|x|^2 + |y|^2), so a
pair whose result is a small part of its squared lengths is summed again from its differences.
Every step treats x and y alike, and none rounds whole numbers.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from fastcluster_vn._core.arrays cimport FLOAT32
from fastcluster_vn._core.types cimport floating
from fastcluster_vn._simd.distances cimport SQUARE_ROOT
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

cdef double CANCELLED = 0.125  # of the squared lengths: at most three bits are lost above it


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


cdef inline void interleave(
    const floating* first, index_t count, index_t d, const double* origin, double* strip
) noexcept nogil:
    """Places past `count` repeat the last row."""
    cdef const floating* rows[STRIP]
    cdef index_t r, j
    for r in range(STRIP):
        rows[r] = first + min(r, count - 1) * d
    for j in range(d):
        for r in range(STRIP):
            strip[j * STRIP + r] = rows[r][j] - origin[j]


cdef void measure_strip(double* strip, index_t d) noexcept nogil:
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
        vd_store(strip + d * STRIP + v * D_LANES, sizes[v])


cdef void fill_strips(const Centred* points, const double* origin) noexcept nogil:
    cdef index_t top, d = points.rows.n_features
    cdef const char* first
    cdef double* strip = points.strips
    for top from 0 <= top < points.count by STRIP:
        first = row_at(points.rows, points.first + top)
        if points.rows.item == FLOAT32:
            interleave(<const float*>first, points.count - top, d, origin, strip)
        else:
            interleave(<const double*>first, points.count - top, d, origin, strip)
        measure_strip(strip, d)
        strip += strip_size(d)


cdef inline vd values_at(const char* row, bint single, index_t j) noexcept nogil:
    return vd_load_floats(<const float*>row + j) if single else vd_load(<const double*>row + j)


cdef double from_differences(const Rows* A, index_t i, const Rows* B, index_t k) noexcept nogil:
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
    cdef double last_gap, total = vd_sum((totals[0] + totals[1]) + (totals[2] + totals[3]))
    for j in range(j, d):
        last_gap = item_at(A, i, j) - item_at(B, k, j)
        total += last_gap * last_gap
    return total


cdef inline void multiply(
    const double* rows, const double* strip, index_t n_columns, vd* totals
) noexcept nogil:
    """The products of D_LANES points of one strip with all of another."""
    cdef int r, v, width = STRIP // D_LANES
    cdef index_t j
    for v in range(STRIP):
        totals[v] = vd_splat(0)
    for j in range(n_columns):
        for r in range(D_LANES):
            for v in range(width):
                totals[r * width + v] = vd_fma(
                    vd_splat(rows[j * STRIP + r]), vd_load(strip + j * STRIP + v * D_LANES),
                    totals[r * width + v],
                )


cdef inline uint64_t finish(
    const vd* totals, const double* row_sizes, const double* strip_sizes, double factor,
    bint rooted, double* out, index_t out_step
) noexcept nogil:
    """Store the distances. Bit r * STRIP + k of the result is set where pair (r, k) cancelled."""
    cdef int r, v, at, width = STRIP // D_LANES
    cdef uint64_t hits, cancelled = 0
    cdef vd sizes, value
    for r in range(D_LANES):
        for v in range(width):
            at = v * D_LANES
            sizes = vd_splat(row_sizes[r]) + vd_load(strip_sizes + at)
            value = vd_fma(totals[r * width + v], vd_splat(-2), sizes)
            hits = vl_bits(vd_lt(value, sizes * vd_splat(CANCELLED)))
            cancelled |= hits << (r * STRIP + at)
            value = vd_sqrt(value) if rooted else value * vd_splat(factor)
            vd_store(out + r * out_step + at, value)
    return cancelled


cdef void product_tile(
    const Formula* f, const Centred* a, const Centred* b, double* out, index_t out_step
) noexcept nogil:
    cdef index_t n_columns = f.n_features, size = strip_size(f.n_features)
    cdef index_t left, slab, top, v, i, k, end = n_columns * STRIP
    cdef bint rooted = f.finish == SQUARE_ROOT
    cdef double value, factor = 1 / f.scale
    cdef const double* rows
    cdef const double* strip = b.strips
    cdef uint64_t cancelled
    cdef vd totals[STRIP]
    cdef double earlier[MOST_ROWS * STRIP]  # the sums of the slabs so far
    for left from 0 <= left < b.count by STRIP:
        for slab from 0 <= slab < n_columns by SLAB:
            for top from 0 <= top < a.count by D_LANES:
                rows = a.strips + top // STRIP * size + top % STRIP
                for v in range(2 * D_LANES):  # a line of the next slab for each
                    prefetch(strip + (min(slab + SLAB, n_columns) + 2 * top + v) * STRIP)
                multiply(
                    rows + slab * STRIP, strip + slab * STRIP, min(SLAB, n_columns - slab), totals
                )
                if slab:
                    for v in range(STRIP):
                        totals[v] = totals[v] + vd_load(earlier + top * STRIP + v * D_LANES)
                if slab + SLAB < n_columns:
                    for v in range(STRIP):
                        vd_store(earlier + top * STRIP + v * D_LANES, totals[v])
                    continue
                cancelled = finish(
                    totals, rows + end, strip + end, factor, rooted, out + top * out_step + left,
                    out_step,
                )
                while cancelled:
                    v = lowest_bit(cancelled)
                    i, k = top + v // STRIP, left + v % STRIP
                    cancelled &= cancelled - 1
                    if i < a.count and k < b.count:
                        value = from_differences(a.rows, a.first + i, b.rows, b.first + k)
                        out[i * out_step + k] = sqrt(value) if rooted else value * factor
        strip += size
