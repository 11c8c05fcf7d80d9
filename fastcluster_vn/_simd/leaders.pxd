from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.distances cimport STRIP, Formula


cdef enum:
    MOST_LED = 128  # rows


cdef struct Leaders:
    # For each row: the first centre of least reduced distance, that distance, and the next least.
    int32_t labels[MOST_LED]
    double nearest[MOST_LED]
    double second[MOST_LED]
    double farthest  # the greatest of `nearest`, where NaN counts as infinity


cdef inline index_t rows_led(index_t n_features) noexcept nogil:
    """How many to take at a time, so that they stay in the first cache."""
    return max(<index_t>STRIP, min(<index_t>MOST_LED, 2048 // n_features & -STRIP))


# For `count` rows, chosen and put in `strips` as by `pack_rows`.
cdef void find_leaders(
    const Formula* f, const Rows* X, const index_t* ids, index_t first, index_t count,
    const double* centers, index_t n_centers, double* strips, Leaders* out,
) noexcept nogil
