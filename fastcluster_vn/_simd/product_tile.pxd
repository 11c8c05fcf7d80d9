# For vector kernels only.
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.vector cimport *


cdef enum:
    PANEL = 4  # rows of a matrix that are worked on at once
    DEPTH = 3  # vectors that meet each of them: twelve sums leave four registers of sixteen
    STRIP = DEPTH * D_LANES


cdef inline void product_tile(
    const double* left, index_t row_step, index_t step, const double* right, index_t count,
    index_t width, int size, bint adds, double* out,
) noexcept nogil:
    """Set PANEL rows and `size` vectors of `out` to left @ right, or add that to them.

    Item (i, m) of `left` is at i * row_step + m * step, for m up to `count`. The rows of `right`
    and `out` are `width` apart.
    """
    cdef vd products[PANEL * DEPTH]
    cdef vd x[DEPTH]
    cdef index_t m
    cdef int i, v
    for i in range(PANEL):
        for v in range(size):
            products[i * DEPTH + v] = vd_splat(0)
            if adds:
                products[i * DEPTH + v] = vd_load(out + i * width + v * D_LANES)
    for m in range(count):
        for v in range(size):
            x[v] = vd_load(right + m * width + v * D_LANES)
        for i in range(PANEL):
            for v in range(size):
                products[i * DEPTH + v] = vd_fma(
                    vd_splat(left[i * row_step + m * step]), x[v], products[i * DEPTH + v]
                )
    for i in range(PANEL):
        for v in range(size):
            vd_store(out + i * width + v * D_LANES, products[i * DEPTH + v])
