"""Rows at length 1. Squares are added in column order, so every build gives the same bits."""

from libc.math cimport fabs, sqrt

from fastcluster_vn._core.arrays cimport copy_row, get_row
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    flip_square,
    vd,
    vd_load,
    vd_lt,
    vd_splat,
    vd_sqrt,
    vd_store,
    vl_bits,
)

# Outside these, squares may have left float64's range.
cdef double LEAST = 1e-280, MOST = 1e300


cdef inline void divide(const double* row, index_t count, double by, double* out) noexcept nogil:
    cdef index_t j = 0
    while j + D_LANES <= count:
        vd_store(out + j, vd_load(row + j) / vd_splat(by))
        j += D_LANES
    for j in range(j, count):
        out[j] = row[j] / by


cdef bint normalize(double* row, index_t count) noexcept nogil:
    cdef index_t j
    cdef double total = 0, largest = 0
    for j in range(count):
        total += row[j] * row[j]
    if LEAST < total < MOST or total != total:
        divide(row, count, sqrt(total), row)
        return True
    for j in range(count):
        largest = max(largest, fabs(row[j]))
    if largest == 0:
        return False
    divide(row, count, largest, row)
    return normalize(row, count)


cdef void centre(double* row, index_t count) noexcept nogil:
    """Measured from the first value, so that a constant row becomes exactly zero."""
    cdef index_t j
    cdef double first = row[0], mean = 0
    for j in range(count):
        row[j] -= first
        mean += row[j]
    mean /= count
    for j in range(count):
        row[j] -= mean


cdef inline vd sq_lengths(const double** rows, index_t count) noexcept nogil:
    """A row for each lane."""
    cdef vd square[D_LANES]
    cdef double lanes[D_LANES]
    cdef vd totals = vd_splat(0)
    cdef index_t r, j = 0
    while j + D_LANES <= count:
        for r in range(D_LANES):
            square[r] = vd_load(rows[r] + j)
        flip_square(square)
        for r in range(D_LANES):
            totals = totals + square[r] * square[r]
        j += D_LANES
    for j in range(j, count):
        for r in range(D_LANES):
            lanes[r] = rows[r][j]
        totals = totals + vd_load(lanes) * vd_load(lanes)
    return totals


cdef void write_directions(
    const Rows* shared, index_t start, index_t stop, bint centred, double* out
) noexcept nogil:
    cdef Rows X = shared[0]
    cdef index_t top, r, last, d = X.n_features
    cdef const double* rows[D_LANES]
    cdef double lengths[D_LANES]
    cdef unsigned ordinary
    cdef vd totals
    for top from start <= top < stop by D_LANES:
        last = min(<index_t>D_LANES, stop - top) - 1
        for r in range(D_LANES):
            if r > last:
                rows[r] = rows[last]
            elif centred:
                rows[r] = out + r * (d + 1)
                copy_row(&X, top + r, out + r * (d + 1))
                centre(out + r * (d + 1), d)
            else:
                rows[r] = get_row(&X, top + r, out + r * (d + 1))
        totals = sq_lengths(rows, d)
        ordinary = vl_bits(vd_lt(vd_splat(LEAST), totals) & vd_lt(totals, vd_splat(MOST)))
        vd_store(lengths, vd_sqrt(totals))
        for r in range(last + 1):
            divide(rows[r], d, lengths[r] if ordinary >> r & 1 else 1, out)
            out[d] = not (ordinary >> r & 1 or normalize(out, d))
            out += d + 1
