from libc.stdint cimport int64_t

from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.types cimport index_t


cdef enum:
    TILE = 256


cdef struct Axis:
    double low
    double high
    double scale
    int64_t last  # the cell that holds `high`, counted from `low`
    int64_t offset
    int64_t side


cdef void short_keys(
    const Rows* X, const Axis* axes, index_t start, index_t count, int64_t* keys
) noexcept nogil
