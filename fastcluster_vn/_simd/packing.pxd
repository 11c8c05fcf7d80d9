from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.types cimport index_t


# Slot s gets row `ids[first + s]` (`first + s` if `ids` is NULL), less `origin` unless that is
# NULL. The last row fills the spare slots of the last strip.
cdef void pack_rows(
    const Rows* X, const index_t* ids, index_t first, index_t count, const double* origin,
    double* strips,
) noexcept nogil
