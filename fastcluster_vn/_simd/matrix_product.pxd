from fastcluster_vn._core.types cimport index_t


cdef enum:
    LEAST_ROWS = 4  # of a product, since tiles at its edges are moved inward
    LEAST_COLUMNS = 8


cdef struct Product:
    # out = left @ right. Only `left` may have any strides, which count items.
    const double* left
    index_t row_step
    index_t step
    const double* right  # [count][width]
    index_t count
    index_t width
    double* out


cdef void multiply(
    const Product* product, index_t top, index_t bottom, index_t start, index_t stop
) noexcept nogil
