from libc.math cimport INFINITY

from fastcluster_vn._core.arrays cimport Arena
from fastcluster_vn._core.heap cimport Heap, HeapEntry
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t


cdef enum:
    TAKEN = -1  # in place of an offer's distance; no offer is better

# `key` is the distance and `item` the rank of the row that made it, so the earlier wins a tie.
ctypedef HeapEntry Offer


cdef inline Offer offer_of(double distance, index_t rank) noexcept nogil:
    cdef Offer offer
    offer.key, offer.item = distance, rank
    return offer


cdef inline double lowest_key(const Heap* heap) noexcept nogil:
    return heap.entries[0].key if heap.size else INFINITY


cdef class Ordering:
    cdef Arena arena
    cdef Run run
    cdef index_t n_samples
    cdef double limit
    cdef const double* core_distances
    cdef Offer* offers  # the best that each row has had, in the subclass's order of rows
    cdef Heap waiting  # the rows that have had an offer
    cdef Heap deferred  # of ranks
    cdef index_t* rows  # by rank
    cdef Offer take(self, index_t row) noexcept nogil
    cdef void offer_near(self, index_t rank) noexcept nogil
    cdef int wake(self) except -1 nogil
