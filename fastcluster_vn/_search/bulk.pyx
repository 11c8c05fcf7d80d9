"""Where most of the rows lie, judged from a sample."""

from libc.math cimport sqrt
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport (
    FLOAT64,
    Rows,
    address,
    copy_row,
    new_matrix,
    new_vector,
    rows_of,
)
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.row_ops cimport row_add, row_costs

import numpy as np


def spread_sample(X, index_t count):
    """Up to `count` rows from all over X, in float64, at uneven steps that no period fools."""
    cdef Rows rows = rows_of(X)
    count = min(count, rows.n_samples)
    sample = new_matrix(count, rows.n_features, FLOAT64)
    cdef double* out = <double*>address(sample)
    cdef index_t i, start, stop
    for i in range(count):
        start, stop = i * rows.n_samples // count, (i + 1) * rows.n_samples // count
        copy_row(&rows, start + (i * i * 7919) % (stop - start), out + i * rows.n_features)
    return sample


def bulk_of(X, bint manhattan=False):
    """(middle, radius) of a ball (for Manhattan, a cube) that holds all rows but the far out."""
    sample = spread_sample(X, max(64, min(1024, X.shape[0] // 32, 200_000 // X.shape[1])))
    cdef const double* values = <const double*>address(sample)
    cdef Rows rows = rows_of(sample)
    cdef index_t i, j, count = rows.n_samples, n_features = rows.n_features, n_kept
    origin, sizes = new_vector(n_features, FLOAT64), np.zeros(count)
    cdef double* middle = <double*>address(origin)
    cdef double* size = <double*>address(sizes)
    cdef const double* ordered
    cdef double step, cut = 0
    for _ in range(2):  # the second mean leaves out what is far from the first
        memset(middle, 0, n_features * sizeof(double))
        n_kept = 0
        for i in range(count):
            if size[i] <= cut:
                n_kept += 1
                row_add(&rows, i, 1, middle, NULL)
        for j in range(n_features):
            middle[j] /= max(n_kept, 1)
        if manhattan:
            for i in range(count):
                size[i] = 0
                for j in range(n_features):
                    step = values[i * n_features + j] - middle[j]
                    size[i] = max(size[i], step * step)
        else:
            row_costs(&rows, 0, count, middle, NULL, False, NULL, size)
        in_order = sizes.copy()
        in_order.sort()
        ordered = <const double*>address(in_order)
        cut = ordered[count - 1 - count // 50]
    cdef double usual = sqrt(ordered[count // 2]), largest = sqrt(ordered[count - 1])
    cdef double radius = 1.01 * largest + 0.5 * (largest - usual)
    cdef double tail = sqrt(ordered[count - 1 - count // 256])
    if cut > 0:  # a heavy tail's last rows are not worth coarser codes
        radius = min(radius, 8 * sqrt(cut), max(1.75 * sqrt(cut), 1.1 * tail))
    return origin, radius if 1e-150 < radius < 1e150 else 1.0
