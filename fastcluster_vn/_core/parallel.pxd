cimport cython

from fastcluster_vn._core.types cimport index_t

# Handles the items from `start` to `stop`; `thread` (below `run.n_threads`) picks its scratch.
# It may raise MemoryError. Anything else it may raise only in a run of one thread.
ctypedef int (*block_function)(void* job, index_t start, index_t stop, int thread) except -1 nogil


@cython.final
cdef class Run:
    cdef readonly int n_threads
    cdef bint verbose
    cdef bint follows_blocks
    cdef double done
    cdef double total
    cdef double last_poll
    cdef object bar
    cpdef int begin(self, str label, double total=*) except -1
    cdef int advance(self, double amount) except -1 nogil
    cdef int poll(self) except -1 nogil
    cdef int report(self) except -1


cdef int parallel_for(
    Run run, block_function function, void* job, index_t n_items, index_t block, double item_cost
) except -1 nogil
cdef int share_out(
    Run run, block_function function, void* job, index_t n_items, index_t block, double item_cost
) except -1
