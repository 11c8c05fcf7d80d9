from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.types cimport index_t


# Scale to length 1, unless the row is all zeros; says whether it did.
cdef bint normalize(double* row, index_t count) noexcept nogil
# Each row at length 1, less its mean if `centred`, and then 1 if that left only zeros, else 0.
cdef void write_directions(
    const Rows* X, index_t start, index_t stop, bint centred, double* out
) noexcept nogil
