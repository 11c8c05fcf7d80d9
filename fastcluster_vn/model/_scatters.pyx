"""The M step's arithmetic, which on a small mixture costs less than NumPy's calls for it would.

A component's scatter has `n_axes` axes: 2 for a matrix and 1 for its diagonal. With 0, one matrix
serves all.
"""

from libc.math cimport sqrt

from fastcluster_vn._core.arrays cimport Arena, address, new_floats
from fastcluster_vn._core.types cimport index_t

import numpy as np


def centre(counts, firsts, seconds, double least_count):
    """(counts, mean firsts, mean seconds about those), from the fields of `Moments`."""
    cdef Arena arena = Arena()
    cdef index_t c, i, j, k = len(counts), d = firsts.shape[1]
    cdef int n_axes = seconds.ndim - 1
    cdef index_t size = d * (d if n_axes == 2 else n_axes)
    new_counts, shifts = new_floats(1, k, 0), new_floats(2, k, d)
    scatters = new_floats(1 + n_axes, k, d) if n_axes else seconds
    cdef const double* given = arena.floats(counts, 1, k, 0)
    cdef const double* first = arena.floats(firsts, 2, k, d)
    cdef const double* second = arena.floats(seconds, 1 + n_axes, k if n_axes else 0, d)
    cdef double* count = <double*>address(new_counts)
    cdef double* shift = <double*>address(shifts)
    cdef double* scatter = <double*>address(scatters)
    cdef double weight
    for c in range(k):
        weight = count[c] = max(given[c], least_count)
        for j in range(d):
            shift[j] = first[j] / weight
        for j in range(d if n_axes == 1 else 0):
            scatter[j] = second[j] / weight - shift[j] * shift[j]
        for i in range(d if n_axes == 2 else 0):
            for j in range(d):
                scatter[i * d + j] = second[i * d + j] / weight - shift[i] * shift[j]
        first, shift, second, scatter = first + d, shift + d, second + size, scatter + size
    return new_counts, shifts, scatters


def shifts_exceed(shifts, scatters, int n_axes, floors, double factor):
    """Whether any squared shift is over `factor` times its variance, and its column's floor."""
    cdef Arena arena = Arena()
    cdef index_t c, j, k = len(shifts), d = len(floors)
    cdef index_t step = 1 if n_axes == 1 else d + 1, size = d * (d if n_axes == 2 else n_axes)
    cdef const double* shift = arena.floats(shifts, 2, k, d)
    cdef const double* scatter = arena.floats(scatters, 1 + (n_axes or 1), k if n_axes else d, d)
    cdef const double* floor = arena.floats(floors, 1, d, 0)
    for c in range(k):
        for j in range(d):
            if shift[j] * shift[j] > factor * max(scatter[c * size + j * step], floor[j]):
                return True
        shift += d
    return False


def regularise(scatters, int n_axes, double ridge, floors):
    """Add `ridge` to each variance and raise it to its column's floor, in place in float64."""
    cdef Arena arena = Arena()
    cdef index_t c, j, d = len(floors)
    cdef index_t step = 1 if n_axes == 1 else d + 1, size = d if n_axes == 1 else d * d
    cdef index_t k = scatters.size // size
    cdef double* scatter = <double*>address(scatters)
    cdef const double* floor = arena.floats(floors, 1, d, 0)
    for c in range(k):
        for j in range(d):
            scatter[c * size + j * step] = max(scatter[c * size + j * step] + ridge, floor[j])


def less_scatter_of_means(overall, counts, means):
    """A new matrix: `overall` less the covariance of the means, weighted by their counts."""
    cdef Arena arena = Arena()
    cdef index_t c, i, j, k = len(counts), d = len(overall)
    cdef const double* count = arena.floats(counts, 1, k, 0)
    cdef const double* mean = arena.floats(means, 2, k, d)
    cdef double* middle = <double*>arena.zeros(2 * d, sizeof(double))
    cdef double* gap = middle + d
    within = np.array(overall, np.float64, order="C")
    cdef double* out = <double*>address(within)
    cdef double root, own, total = 0
    for c in range(k):
        total += count[c]
    for c in range(k):
        for j in range(d):
            middle[j] += count[c] / total * mean[c * d + j]
    for c in range(k):
        root = sqrt(count[c] / total)
        for j in range(d):
            gap[j] = (mean[c * d + j] - middle[j]) * root
        for i in range(d):
            own = gap[i]
            for j in range(d):
                out[i * d + j] -= own * gap[j]
    return within
