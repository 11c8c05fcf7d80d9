cimport cython

from fastcluster_vn._core.arrays cimport Arena, Rows
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.codes cimport Codes, Frame, Panel


cdef struct Bench:
    # One thread's room for coding and packing.
    Panel panel
    Panel head_panel
    double* scratch


@cython.final
cdef class Sketch:
    cdef Arena arena
    cdef Run run
    cdef Rows X
    cdef Frame frame
    cdef Codes codes  # of the rows of X, once `store` was called
    cdef Codes heads  # likewise, if `has_heads`
    cdef Codes axes
    cdef double axis_scale
    cdef Bench* benches  # one for each thread
    cdef readonly bint is_stored
    cdef readonly bint has_heads
    cdef readonly object origin
    cdef int make_room(self, index_t count, Codes* codes, Codes* heads) except -1
    cdef int encode(self, const Rows* Y, Codes* codes, Codes* heads) except -1
    cdef double zoom_in(self, const Rows* Y, const Codes* codes, Codes* finer) except -1
    cdef void load(self, const index_t* rows, int count, int thread) noexcept nogil
