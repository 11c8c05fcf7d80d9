from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t


cpdef object as_rows(
    X, estimator=*, bint reset=*, bint sparse=*, bint in_place=*, index_t min_rows=*, str name=*
)
cdef object widened(X)
cpdef object c_ordered_floats(X)
cpdef int check_values(X, Run run, bint fitting=*, str name=*) except -1
