"""Matrix products on our own threads.

BLAS's would go on spinning against the search that follows, and its bits depend on their number.
"""

from fastcluster_vn._core.arrays cimport Rows, address, rows_of
from fastcluster_vn._core.parallel cimport Run, share_out
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.matrix_product cimport LEAST_COLUMNS, LEAST_ROWS, Product, multiply

import math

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
    cdef index_t block, layer, down, across
    cdef Product product = job.product
    for block in range(first, last):
        across, down = block // job.n_down % job.n_across, block % job.n_down
        layer = block // (job.n_down * job.n_across)
        product.right = job.product.right + layer * product.count * product.width
        product.out = job.product.out + layer * job.height * product.width
        multiply(
            &product,
            down * HEIGHT, job.height if down + 1 == job.n_down else (down + 1) * HEIGHT,
            across * WIDTH,
            job.product.width if across + 1 == job.n_across else (across + 1) * WIDTH,
        )
    return 0


def product(left, right, Run run not None):
    """`left @ right` in float64, for a matrix or a stack of them on the right.

    `left` is read in place, whatever its strides.
    """
    cdef index_t count, width
    *stack, count, width = right.shape
    if left.shape[1] != count:
        raise ValueError(f"Cannot multiply the shapes {left.shape} and {right.shape}.")
    if len(left) < LEAST_ROWS or width < LEAST_COLUMNS or count == 0:
        if count < width:
            return np.einsum("im,...mj->...ij", left, right, dtype=np.float64)
        left, right = np.ascontiguousarray(left), np.ascontiguousarray(right.swapaxes(-1, -2))
        return np.einsum("im,...jm->...ij", left, right, dtype=np.float64)
    left, right = np.asarray(left, np.float64), np.ascontiguousarray(right, np.float64)
    cdef Rows rows = rows_of(left)
    out = np.empty((*stack, rows.n_samples, width))
    cdef Job job = Job(
        Product(
            <const double*>rows.data, rows.row_step // 8, rows.column_step // 8,
            <const double*>address(right), count, width, <double*>address(out),
        ),
        rows.n_samples, max(1, rows.n_samples // HEIGHT), max(1, width // WIDTH),
    )
    cdef index_t n_blocks = job.n_down * job.n_across
    cdef double cost = 0.05 * job.height * width * (count + 8) / n_blocks
    n_blocks *= math.prod(stack)
    share_out(run, multiply_blocks, &job, n_blocks, 1 + <index_t>(2e4 / cost), cost)
    return out
