"""A block of the product of two float64 matrices."""

from fastcluster_vn._simd.product_tile cimport DEPTH, PANEL, STRIP, product_tile
from fastcluster_vn._simd.vector cimport D_LANES


cdef inline void fill_strip(
    Product p, index_t top, index_t bottom, index_t at, int size
) noexcept nogil:
    cdef index_t row, i
    for row from top <= row < bottom by PANEL:
        i = min(row, bottom - PANEL)
        product_tile(
            p.left + i * p.row_step, p.row_step, p.step, p.right + at, p.count, p.width, size,
            False, p.out + i * p.width + at,
        )


cdef void multiply(
    const Product* product, index_t top, index_t bottom, index_t start, index_t stop
) noexcept nogil:
    """Fill the rows from `top` to `bottom`, in the columns from `start` to `stop`."""
    cdef index_t at = start
    while at < stop:
        if stop - start >= STRIP:
            fill_strip(product[0], top, bottom, min(at, stop - STRIP), DEPTH)
            at += STRIP
        elif stop - start >= 2 * D_LANES:
            fill_strip(product[0], top, bottom, min(at, stop - 2 * D_LANES), 2)
            at += 2 * D_LANES
        else:
            fill_strip(product[0], top, bottom, min(at, stop - D_LANES), 1)
            at += D_LANES
