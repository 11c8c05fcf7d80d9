from fastcluster_vn._core.arrays cimport Arena
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t


cdef struct Stamps:
    # Times on the clock of `Clusters`.
    index_t changed  # GONE once the cluster is absorbed or discarded
    index_t asked  # when its nearest cluster was last found


cdef enum:
    GONE = 0x7FFFFFFF


cdef class Clusters:
    cdef Run run
    cdef Arena arena
    cdef readonly index_t n_samples
    cdef readonly index_t n_live
    cdef index_t n_wanted  # merging stops here; `find_nearest` may raise it
    cdef index_t n_merges
    cdef index_t batch  # so many searches together cost little more than one
    cdef index_t clock
    cdef Stamps* stamps
    cdef double* sizes
    cdef const index_t* ranks
    cdef index_t* nearest
    cdef double* distances
    cdef index_t* kept  # by merge, as are the next two
    cdef index_t* absorbed
    cdef double* heights

    cdef int find_nearest(self, const index_t* clusters, index_t count) except -1 nogil
    cdef void combine(self, index_t kept, index_t absorbed, double distance) noexcept nogil
    cdef object starting_order(self)

    cdef index_t merge(self, index_t a, index_t b, double distance) noexcept nogil
    cdef void retire(self, index_t cluster) noexcept nogil
    cdef int refresh(self, const index_t* clusters, index_t count) except -1 nogil
    cpdef int merge_twins(self, object points) except -1
