from fastcluster_vn._simd.gaussians cimport Components, Shape, Tile


cdef struct Sums:
    # Moments of each component's rows about its origin; rows of these arrays are `width` long.
    Shape shape
    bint shared  # all origins are the same
    const double* origins
    double* counts
    double* firsts
    double* seconds  # per component one row, or `width` rows of which the lower triangle counts


cdef void add_moments(const Components* model, const Tile* tile, Sums* sums) noexcept nogil
