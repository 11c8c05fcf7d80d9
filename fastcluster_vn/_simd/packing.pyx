"""Laying rows across the lanes, in the strips that `distances.pxd` describes."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from fastcluster_vn._core.arrays cimport FLOAT32, FLOAT64, INT32, INT64, stored
from fastcluster_vn._core.types cimport floating
from fastcluster_vn._simd.distances cimport STRIP
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    vd,
    vd_load,
    vd_load_floats,
    vd_store,
    vd_transpose,
)


cdef inline void one_by_one(
    const stored** rows, index_t step, index_t first, index_t d, const double* origin, double* strip
) noexcept nogil:
    cdef index_t r, j
    for j in range(first, d):
        for r in range(STRIP):
            strip[j * STRIP + r] = (<const stored*>(<const char*>rows[r] + j * step))[0]
    if origin != NULL:  # inside the loop, this test becomes a masked load from NULL, which traps
        for j in range(first, d):
            for r in range(STRIP):
                strip[j * STRIP + r] -= origin[j]


cdef inline void interleave(
    const floating** rows, index_t d, const double* origin, double* strip
) noexcept nogil:
    cdef vd square[D_LANES]
    cdef index_t top, r, j = 0
    while j + D_LANES <= d:
        for top from 0 <= top < STRIP by D_LANES:
            for r in range(D_LANES):
                if floating is float:
                    square[r] = vd_load_floats(rows[top + r] + j)
                else:
                    square[r] = vd_load(rows[top + r] + j)
                if origin != NULL:
                    square[r] = square[r] - vd_load(origin + j)
            vd_transpose(square)
            for r in range(D_LANES):
                vd_store(strip + (j + r) * STRIP + top, square[r])
        j += D_LANES
    one_by_one(rows, sizeof(floating), j, d, origin, strip)


cdef void pack_rows(
    const Rows* X, const index_t* ids, index_t first, index_t count, const double* origin,
    double* strips,
) noexcept nogil:
    cdef const char* rows[STRIP]
    cdef index_t top, r, i, d = X.n_features, step = X.column_step
    cdef const double* column
    cdef double* strip
    cdef bint by_column = (
        X.item == FLOAT64 and X.row_step == sizeof(double) and ids == NULL and origin == NULL
    )
    for top from 0 <= top < count by STRIP:
        strip = strips + top * d
        if by_column and top + STRIP <= count:
            for i in range(d):
                column = <const double*>(X.data + i * step) + first + top
                for r from 0 <= r < STRIP by D_LANES:
                    vd_store(strip + i * STRIP + r, vd_load(column + r))
            continue
        for r in range(STRIP):
            i = first + min(top + r, count - 1)
            rows[r] = X.data + (i if ids == NULL else ids[i]) * X.row_step
        if X.item == FLOAT64 and X.packed and origin == NULL:
            interleave(<const double**>rows, d, NULL, strip)
        elif X.item == FLOAT64 and X.packed:
            interleave(<const double**>rows, d, origin, strip)
        elif X.item == FLOAT64:
            one_by_one(<const double**>rows, step, 0, d, origin, strip)
        elif X.item == FLOAT32 and X.packed:
            interleave(<const float**>rows, d, origin, strip)
        elif X.item == FLOAT32:
            one_by_one(<const float**>rows, step, 0, d, origin, strip)
        elif X.item == INT64:
            one_by_one(<const int64_t**>rows, step, 0, d, origin, strip)
        elif X.item == INT32:
            one_by_one(<const int32_t**>rows, step, 0, d, origin, strip)
        else:
            one_by_one(<const uint8_t**>rows, step, 0, d, origin, strip)
