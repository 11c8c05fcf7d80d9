"""Laying rows across the lanes, in the strips that `distances.pxd` describes."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from fastcluster_vn._core.arrays cimport FLOAT32, FLOAT64, INT32, INT64, stored
from fastcluster_vn._core.types cimport floating
from fastcluster_vn._simd.distances cimport STRIP
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    flip_square,
    vd,
    vd_load,
    vd_store,
    vd_widen,
)


cdef inline void one_by_one(
    const stored** rows, index_t step, index_t d, const double* origin, double* strip
) noexcept nogil:
    cdef index_t r, j
    for j in range(d):
        for r in range(STRIP):
            strip[j * STRIP + r] = (<const stored*>(<const char*>rows[r] + j * step))[0]
    if origin != NULL:  # inside the loop, this test becomes a masked load from NULL, which traps
        for j in range(d):
            for r in range(STRIP):
                strip[j * STRIP + r] -= origin[j]


cdef inline void interleave(
    const floating** rows, index_t d, const double* origin, double* strip
) noexcept nogil:
    cdef vd square[D_LANES]
    cdef index_t left, top, r, j
    for left from 0 <= left < d by D_LANES:
        j = min(left, d - D_LANES)  # the last square overlaps the one before it
        for top from 0 <= top < STRIP by D_LANES:
            for r in range(D_LANES):
                square[r] = vd_widen(rows[top + r] + j)
                if origin != NULL:
                    square[r] = square[r] - vd_load(origin + j)
            flip_square(square)
            for r in range(D_LANES):
                vd_store(strip + (j + r) * STRIP + top, square[r])


cdef inline void by_columns(
    const stored* top, index_t step, index_t d, double* strip
) noexcept nogil:
    """For rows that are adjacent in each column."""
    cdef index_t r, j
    cdef double values[STRIP]
    for j in range(d):
        for r in range(STRIP):
            values[r] = (<const stored*>(<const char*>top + j * step))[r]
        for r in range(STRIP):
            strip[j * STRIP + r] = values[r]


cdef inline void pack_as(
    const stored* data, Rows X, const index_t* ids, index_t first, index_t count,
    const double* origin, double* strips,
) noexcept nogil:
    cdef const stored* rows[STRIP]
    cdef index_t top, r, i, d = X.n_features
    cdef bint are_adjacent = X.row_step == sizeof(stored) and ids == NULL and origin == NULL
    for top from 0 <= top < count by STRIP:
        if are_adjacent and top + STRIP <= count:
            by_columns(data + first + top, X.column_step, d, strips + top * d)
            continue
        for r in range(STRIP):
            i = first + min(top + r, count - 1)
            rows[r] = <const stored*>(X.data + (i if ids == NULL else ids[i]) * X.row_step)
        if stored is double or stored is float:
            if X.packed and d >= D_LANES:
                if origin == NULL:
                    interleave(rows, d, NULL, strips + top * d)
                else:
                    interleave(rows, d, origin, strips + top * d)
                continue
        one_by_one(rows, X.column_step, d, origin, strips + top * d)


cdef void pack_rows(
    const Rows* X, const index_t* ids, index_t first, index_t count, const double* origin,
    double* strips,
) noexcept nogil:
    if X.item == FLOAT64:
        pack_as(<const double*>X.data, X[0], ids, first, count, origin, strips)
    elif X.item == FLOAT32:
        pack_as(<const float*>X.data, X[0], ids, first, count, origin, strips)
    elif X.item == INT64:
        pack_as(<const int64_t*>X.data, X[0], ids, first, count, origin, strips)
    elif X.item == INT32:
        pack_as(<const int32_t*>X.data, X[0], ids, first, count, origin, strips)
    else:
        pack_as(<const uint8_t*>X.data, X[0], ids, first, count, origin, strips)
