from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._search.points cimport Points


cdef enum:
    # Columns from which inexact sums run along the rows, which must then be C-ordered floats.
    LONG = 16


cpdef object distance_matrix(Points a, Points b, Run run, dtype=*, str advice=*, bint exact=*)
