"""Matrix products on our own threads.

BLAS's would go on spinning against the search that follows, and its bits depend on their number.
"""

from fastcluster_vn._core.arrays cimport Rows, address, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.matrix_product cimport LEAST_COLUMNS, LEAST_ROWS, Product, multiply

import numpy as np

cdef enum:
    HEIGHT = 64  # of a block; the last ones take what is left over too
    WIDTH = 48


cdef struct Job:
    Product product
    index_t height
    index_t n_down
    index_t n_across


cdef int multiply_blocks(void* data, index_t first, index_t last, int thread) except -1 nogil:
    cdef Job* job = <Job*>data
    cdef index_t block, down, across
    for block in range(first, last):
        across, down = block // job.n_down, block % job.n_down
        multiply(
            &job.product,
            down * HEIGHT, job.height if down + 1 == job.n_down else (down + 1) * HEIGHT,
            across * WIDTH,
            job.product.width if across + 1 == job.n_across else (across + 1) * WIDTH,
        )
    return 0


def product(left, right, Run run not None):
    """`left @ right` in float64. `left` is read in place, whatever its strides."""
    if len(left) < LEAST_ROWS or right.shape[1] < LEAST_COLUMNS or len(right) == 0:
        if len(right) < right.shape[1]:
            return np.einsum("im,mj->ij", left, right, dtype=np.float64)
        left, right = np.ascontiguousarray(left), np.ascontiguousarray(right.T)
        return np.einsum("im,jm->ij", left, right, dtype=np.float64)
    if left.shape[1] != len(right):
        raise ValueError(f"Cannot multiply the shapes {left.shape} and {right.shape}.")
    left, right = np.asarray(left, np.float64), np.ascontiguousarray(right, np.float64)
    cdef Rows rows = rows_of(left)
    cdef index_t width = right.shape[1]
    out = np.empty((rows.n_samples, width))
    cdef Job job = Job(
        Product(
            <const double*>rows.data, rows.row_step // 8, rows.column_step // 8,
            <const double*>address(right), rows.n_features, width, <double*>address(out),
        ),
        rows.n_samples, max(1, rows.n_samples // HEIGHT), max(1, width // WIDTH),
    )
    cdef index_t n_blocks = job.n_down * job.n_across
    cdef double cost = 0.05 * job.height * width * (rows.n_features + 8) / n_blocks
    with nogil:
        parallel_for(run, multiply_blocks, &job, n_blocks, 1 + <index_t>(2e4 / cost), cost)
    return out
