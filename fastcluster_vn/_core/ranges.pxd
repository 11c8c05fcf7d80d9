from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.parallel cimport Run


cdef bint is_plainly_within(
    const Rows* X, Run run, double least_spread, double largest, bint negative=*
) except -1
