from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.distances cimport Formula


cdef enum:
    MOST_ROWS = 64  # in a tile


cdef struct Strips:
    # Points packed as in `distances.pxd`; the last strip is whole.
    double* values
    double* sizes  # their squared lengths
    index_t count
    const Rows* rows  # the C-ordered floats that they were packed from, or NULL
    index_t first  # their first row there


cdef void choose_origin(const Rows* X, double* origin) noexcept nogil
cdef void pack_centred(const Strips* points, const double* origin) noexcept nogil
cdef void measure_strips(const Strips* points, index_t n_features) noexcept nogil

# Each is for a formula of SQUARES. A tile's `out` has room for whole strips of both sides.
cdef double pair_distance(
    const Formula* f, const Rows* A, index_t i, const Rows* B, index_t k
) noexcept nogil
cdef void difference_tile(
    const Formula* f, const Strips* a, const Strips* b, double* out, index_t out_step
) noexcept nogil
# A pair whose square is below `least_share` of its squared lengths is summed again from `rows`.
# Where there are none, that makes the result False, with nothing of use in `out`.
cdef bint product_tile(
    const Formula* f, const Strips* a, const Strips* b, double least_share, double* out,
    index_t out_step
) noexcept nogil
