from fastcluster_vn._core.parallel cimport Run


cpdef object unit_rows(X, bint centred, Run run)
