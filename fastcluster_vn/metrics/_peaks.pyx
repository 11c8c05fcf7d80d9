"""The distribution with one peak that is nearest to a column's (Grenander 1956)."""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.types cimport index_t

import numpy as np

cdef enum:
    N_PEAKS = 9  # places tried


cdef void straighten(
    const double* values, index_t first, index_t last, double sign, index_t* corners, double* out
) noexcept nogil:
    """The convex (`sign` 1) or concave hull of values[first..last]. Its slopes are the isotonic
    regression of the gaps."""
    cdef index_t i, a, b, t, count = 0
    cdef double slope
    for i in range(first, last + 1):
        while count > 1:
            a, b = corners[count - 2], corners[count - 1]
            if sign * ((values[i] - values[b]) * (b - a) - (values[b] - values[a]) * (i - b)) > 0:
                break
            count -= 1
        corners[count] = i
        count += 1
    for t in range(count - 1):
        a, b = corners[t], corners[t + 1]
        slope = (values[b] - values[a]) / (b - a)
        for i in range(a, b):
            out[i] = values[a] + slope * (i - a)
    out[last] = values[last]


def one_peak(ordered):
    """Lines of at least three sorted values, each moved so that its gaps shrink and then grow."""
    ordered = np.ascontiguousarray(ordered, np.float64)
    best = np.empty_like(ordered)
    cdef index_t line, t, i, peak, n_lines = ordered.shape[0], n = ordered.shape[1]
    cdef Arena arena = Arena()
    cdef index_t* corners = <index_t*>arena.empty(n, sizeof(index_t))
    cdef double* fit = <double*>arena.empty(n, sizeof(double))
    cdef const double* values = <const double*>address(ordered)
    cdef double* out = <double*>address(best)
    cdef double error, least
    with nogil:
        for line in range(n_lines):
            least = INFINITY
            for t in range(N_PEAKS):
                peak, error = 1 + t * (n - 3) // (N_PEAKS - 1), 0
                straighten(values, 0, peak, -1, corners, fit)
                straighten(values, peak, n - 1, 1, corners, fit)
                for i in range(n):
                    error += fabs(fit[i] - values[i])
                if error < least or t == 0:
                    least = error
                    memcpy(out + line * n, fit, n * sizeof(double))
            values += n
    return best
