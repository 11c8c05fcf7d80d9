"""Rows at length 1. Squares are added in column order, so every build gives the same bits."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from fastcluster_vn._core.arrays cimport copy_row, get_row
from fastcluster_vn._core.types cimport round_up
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    flip_square,
    vd,
    vd_load,
    vd_lt,
    vd_select,
    vd_splat,
    vd_sqrt,
    vd_store,
    vl,
    vl_bits,
)

cdef enum:
    RUN = 64  # rows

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


cdef inline void write_run(
    const Rows* X, index_t first, index_t count, bint centred, double* out
) noexcept nogil:
    """Each step takes all the rows, so that none waits for its own root and quotients."""
    cdef const double* rows[RUN]
    cdef double lengths[RUN]
    cdef index_t r, d = X.n_features, whole = round_up(count, D_LANES)
    cdef uint64_t odd = 0
    cdef vd totals
    cdef vl ordinary
    for r in range(count):
        if centred:
            rows[r] = out + r * (d + 1)
            copy_row(X, first + r, out + r * (d + 1))
            centre(out + r * (d + 1), d)
        else:
            rows[r] = get_row(X, first + r, out + r * (d + 1))
    for r in range(count, whole):
        rows[r] = rows[count - 1]
    for r from 0 <= r < whole by D_LANES:
        totals = sq_lengths(rows + r, d)
        ordinary = vd_lt(vd_splat(LEAST), totals) & vd_lt(totals, vd_splat(MOST))
        vd_store(lengths + r, vd_select(ordinary, vd_sqrt(totals), vd_splat(1)))
        odd |= <uint64_t>vl_bits(~ordinary) << r
    for r in range(count):
        divide(rows[r], d, lengths[r], out + r * (d + 1))
        out[r * (d + 1) + d] = 0
    for r in range(count if odd else 0):
        if odd >> r & 1:
            out[r * (d + 1) + d] = not normalize(out + r * (d + 1), d)


cdef void write_directions(
    const Rows* shared, index_t start, index_t stop, bint centred, double* out
) noexcept nogil:
    cdef Rows X = shared[0]
    cdef index_t top, d = X.n_features, size = min(round_up(1 + 1024 // d, D_LANES), <index_t>RUN)
    for top from start <= top < stop by size:
        write_run(&X, top, min(size, stop - top), centred, out + (top - start) * (d + 1))
