from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._search.points cimport Points


cpdef object distance_matrix(Points a, Points b, Run run, dtype=*, str advice=*, bint exact=*)
