from libc.stdint cimport int32_t, uint32_t

from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.nearest_base cimport MAX_BLOCK, CenterSearch
from fastcluster_vn._search.sketch cimport Sketch
from fastcluster_vn._simd.codes cimport Codes, Hit


cdef struct Doubts:
    # Rows that the codes have not settled, and a distance within which each has a centre.
    index_t count
    index_t rows[MAX_BLOCK + 1]
    float reach[MAX_BLOCK + 1]


cdef class SketchSearch(CenterSearch):
    cdef readonly Sketch sketch
    cdef Codes codes  # of the centres
    cdef Codes heads
    cdef Doubts* doubts  # for each thread
    cdef Hit* hits  # n_centers + 8 for each thread
    cdef bint has_rings
    cdef double* strips  # the centres, for the distances between them

    cdef void set_ring_losses(self, index_t own) noexcept nogil
    cdef void record(
        self, const index_t* rows, int count, const int32_t* labels, const float* upper,
        const float* lower, Doubts* doubts,
    ) noexcept nogil
    cdef void decide(self, int thread) noexcept nogil
    cdef index_t rivals(
        self, index_t first, int count, const int32_t* limits, Hit* hits, double* others, int thread
    ) noexcept nogil
    cdef void settle(
        self, const index_t* rows, uint32_t chosen, const Hit* hits, index_t n_hits,
        const double* others, int thread,
    ) noexcept nogil
    cdef void measure(
        self, index_t i, index_t c, double* nearest, double* second, int thread
    ) noexcept nogil
