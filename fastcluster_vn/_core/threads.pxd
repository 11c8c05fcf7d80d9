cdef int thread_count(object n_jobs) except -1
