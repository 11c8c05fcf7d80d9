"""A sparse row against dense centres, which lie across the lanes."""

from libc.stdint cimport int32_t

from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.power cimport any_power
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    prefetch,
    vd,
    vd_abs,
    vd_load,
    vd_splat,
    vd_store,
)

cdef enum:
    AHEAD = 8  # entries; each reads a line of its own, far from the last one's


cdef struct Entries:
    const int32_t* columns
    const double* values
    index_t count
    const double* by_column
    index_t width
    double p


cdef inline int add_up(Entries row, int size, int order, double* out) noexcept nogil:
    cdef vd sums[8]
    cdef vd x, c
    cdef const double* line
    cdef index_t at
    cdef int v
    for v in range(size):
        sums[v] = vd_splat(0)
    for at in range(row.count):
        line = row.by_column + row.columns[min(at + AHEAD, row.count - 1)] * row.width
        for v in range((size * D_LANES + 7) // 8):
            prefetch(line + 8 * v)
        x, line = vd_splat(row.values[at]), row.by_column + row.columns[at] * row.width
        for v in range(size):
            c = vd_load(line + v * D_LANES)
            if order == 2:
                sums[v] += x * c
            elif order == 1:
                sums[v] += vd_abs(x - c) - vd_abs(c)
            else:
                sums[v] += any_power(vd_abs(x - c), row.p) - any_power(vd_abs(c), row.p)
    for v in range(size):
        vd_store(out + v * D_LANES, sums[v] * vd_splat(-2 if order == 2 else 1))
    return size


cdef inline int add_most(Entries row, index_t n_vectors, int order, double* out) noexcept nogil:
    """As many vectors of centres as one pass over the row can hold; returns their number."""
    if n_vectors >= 8:
        return add_up(row, 8, order, out)
    if n_vectors == 7:
        return add_up(row, 7, order, out)
    if n_vectors == 6:
        return add_up(row, 6, order, out)
    if n_vectors == 5:
        return add_up(row, 5, order, out)
    if n_vectors == 4:
        return add_up(row, 4, order, out)
    if n_vectors == 3:
        return add_up(row, 3, order, out)
    return add_up(row, 2, order, out) if n_vectors == 2 else add_up(row, 1, order, out)


cdef void sparse_scores(
    const int32_t* columns, const double* values, index_t count, const double* by_column,
    index_t width, double p, double* out,
) noexcept nogil:
    """out[c]: what the row's entries add to centre c's own sum of |value|^p; for p = 2, less the
    row's own. by_column[j * width + c] is column j of centre c, and `width` a multiple of 8."""
    cdef Entries row = Entries(columns, values, count, by_column, width, p)
    cdef index_t c = 0
    while c < width:
        row.by_column = by_column + c
        if p == 2:
            c += D_LANES * add_most(row, (width - c) // D_LANES, 2, out + c)
        elif p == 1:
            c += D_LANES * add_most(row, (width - c) // D_LANES, 1, out + c)
        else:
            c += D_LANES * add_up(row, 1, 0, out + c)
