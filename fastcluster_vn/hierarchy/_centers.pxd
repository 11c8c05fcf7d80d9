from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.moving cimport MovingPoints
from fastcluster_vn.hierarchy._merging cimport Clusters


cdef struct Blend:  # how a method sums up a merged cluster
    bint halves
    bint by_size
    bint with_spread


cdef inline double part_of(
    Blend blend, const double* sizes, index_t kept, index_t absorbed
) noexcept nogil:
    """How much the absorbed cluster counts in the merged one."""
    return 0.5 if blend.halves else sizes[absorbed] / (sizes[kept] + sizes[absorbed])


cdef class Located(Clusters):
    cdef MovingPoints search
    cdef double work  # what the last search spent on refining


cdef class Centers(Located):
    cdef Blend blend
