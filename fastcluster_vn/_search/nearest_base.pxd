from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport Arena, Rows
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.table cimport Table
from fastcluster_vn._simd.distances cimport Formula

cdef enum:
    MAX_BLOCK = 4096  # the most rows that `scan` gets at a time


cdef class CenterSearch:
    cdef Arena arena
    cdef Run run
    cdef Table X
    cdef Formula formula
    cdef readonly index_t n_centers
    cdef readonly double order
    cdef readonly double scale  # gaps are distances times this
    cdef readonly object centers
    cdef readonly object labels
    cdef readonly object gaps
    cdef readonly object moves
    cdef readonly bint met_non_finite
    cdef double scan_cost  # of one row, in nanoseconds
    cdef bint has_labels
    cdef Rows center_rows
    cdef double* center
    cdef double* move
    cdef int32_t* label
    cdef float* gap
    cdef int32_t* slot  # each row's place in `loss`: its label, unless a subclass knows better
    cdef float* loss
    cdef index_t* listed  # MAX_BLOCK rows for each thread
    cdef double* buffers
    cdef const double* given
    cdef double* cost

    cdef int move_centers(self, object centers) except -1
    cdef int set_losses(self) except -1
    cdef int prepare(self) except -1
    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil
    cdef double exact_cost(self, index_t i, index_t c, int thread) noexcept nogil
    cdef double root(self, double cost) noexcept nogil
    cdef float gap_between(self, double nearest, double second) noexcept nogil
    cdef index_t block_size(self, index_t n_rows) noexcept


cdef inline float rounded_up(double loss) noexcept nogil:
    return <float>(loss * 1.000001 + 1e-30) if loss < 1e37 else INFINITY


cdef inline bint is_too_far(double cost, double order) noexcept nogil:
    """Whether a row's least cost is not finite, or is that of half the limit of scale or more."""
    return not cost < (0.5e140 if order == 1 else 0.25e280)


# Nanoseconds to scan a row of d columns against k centres.
cdef inline double time_by_tiles(double d, double k, double order) noexcept:
    return 0.6 + 0.3 * d + k * (0.17 + (0.05 if order == 1 or order == 2 else 1) * d)


cdef inline double time_by_codes(double d, double k) noexcept:
    return 4.2 + 0.3 * d + 0.01 * k * (d + 8)
