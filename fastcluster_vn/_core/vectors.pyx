"""Sums over a float64 vector, in one pass and without NumPy's microseconds for each call."""

from fastcluster_vn._core.arrays cimport address
from fastcluster_vn._core.types cimport index_t

import numpy as np

cdef enum:
    LANES = 8
    RUN = 256


cdef inline double run_sum(
    const double* values, const double* weights, index_t count, bint squared
) noexcept nogil:
    cdef double sums[LANES]
    cdef double terms[RUN + LANES]
    cdef index_t i, j
    for i in range(count):
        terms[i] = values[i] * values[i] if squared else values[i]
    for i in range(0 if weights == NULL else count):
        terms[i] *= weights[i]
    for j in range(LANES):
        sums[j] = terms[count + j] = 0
    for i from 0 <= i < count by LANES:
        for j in range(LANES):
            sums[j] += terms[i + j]
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


cdef double sum_by_halves(
    const double* values, const double* weights, index_t count, bint squared
) noexcept nogil:
    if count <= RUN:
        return run_sum(values, weights, count, squared)
    cdef index_t half = count // (2 * LANES) * LANES
    cdef double first = sum_by_halves(values, weights, half, squared)
    if weights != NULL:
        weights += half
    return first + sum_by_halves(values + half, weights, count - half, squared)


def weighted_sum(values, weights=None, bint squared=False):
    """Of the values or their squares, added pairwise. No weights are ones."""
    values = np.ascontiguousarray(values, np.float64)
    cdef index_t count = values.size
    if weights is not None and len(weights := np.ascontiguousarray(weights, np.float64)) != count:
        raise ValueError(f"Expected {count} weights, got {len(weights)}.")
    return sum_by_halves(<double*>address(values), <double*>address(weights), count, squared)


def rows_at(weights, shares):
    """The rows at these shares, each below 1, of the running sum of `weights`."""
    weights = np.ascontiguousarray(weights, np.float64)
    cdef const double* weight = <const double*>address(weights)
    cdef index_t i, count = len(weights)
    cdef double target, total = 0, running = 0
    for i in range(count):
        total += weight[i]
    rows, i = [0] * len(shares), 0
    for share, place in sorted(zip(shares, range(len(shares)), strict=True)):
        target = share * (total * (1 - 1e-15))
        while i < count - 1 and running + weight[i] <= target:
            running += weight[i]
            i += 1
        rows[place] = i
    return rows
