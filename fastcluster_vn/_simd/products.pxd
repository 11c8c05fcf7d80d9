from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.distances cimport STRIP, Formula


cdef enum:
    MOST_ROWS = 64  # in a tile


cdef struct Centred:
    # Rows `first` to `first + count` of a C-ordered float array, and their strips.
    const Rows* rows
    index_t first
    index_t count
    double* strips


cdef inline index_t strip_size(index_t n_features) noexcept nogil:
    """The columns, and then each point's squared length."""
    return STRIP * (n_features + 1)


cdef void choose_origin(const Rows* X, double* origin) noexcept nogil
cdef void fill_strips(const Centred* points, const double* origin) noexcept nogil
# The distances from `a` to `b`, for a formula of SQUARES. `out` has room for whole strips of both.
cdef void product_tile(
    const Formula* f, const Centred* a, const Centred* b, double* out, index_t out_step
) noexcept nogil
