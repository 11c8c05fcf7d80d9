from fastcluster_vn._core.types cimport index_t


# Both arrays have 8 items beyond `count`, which are overwritten.
cdef double power_middle(
    double* values, double* weights, index_t count, double p, double guess
) noexcept nogil
