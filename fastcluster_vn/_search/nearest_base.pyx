"""The nearest of k centres for every row, again and again as the centres move.

Each row keeps one bound, its *gap*: how much nearer its centre is than any other (Hamerly 2010,
with his two bounds folded into one). When centres move, a gap loses the move of the row's own
centre and the largest move of the others. Only rows whose gap is used up are scanned again; how, is
left to subclasses.
"""

from libc.math cimport pow, sqrt
from libc.string cimport memcpy

from fastcluster_vn._core.arrays cimport FLOAT32, FLOAT64, address, get_row, new_vector, rows_of
from fastcluster_vn._core.parallel cimport share_out
from fastcluster_vn._core.types cimport round_up
from fastcluster_vn._search.table cimport new_buffers, own_buffer, read_table
from fastcluster_vn._simd.distances cimport POWERS, SQUARES, norm_formula, reduced_pair
from fastcluster_vn._simd.label_ops cimport wear_gaps
from fastcluster_vn._simd.row_ops cimport row_cost, row_costs

import numpy as np

cdef enum:
    LIST = MAX_BLOCK + 16


cdef int move_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    cdef index_t c, n_features = (<CenterSearch>job).X.n_features
    cdef const Formula* formula = &(<CenterSearch>job).formula
    cdef const double* new
    cdef double* old
    cdef double cost
    for c in range(start, stop):
        new = (<CenterSearch>job).given + c * n_features
        old = (<CenterSearch>job).center + c * n_features
        if formula.term == POWERS:
            cost = reduced_pair(formula, old, new) + 1e-300  # which a power may lose
        else:
            cost = row_cost(&(<CenterSearch>job).center_rows, c, new, formula.term != SQUARES, NULL)
        (<CenterSearch>job).move[c] = (<CenterSearch>job).root(cost)
        memcpy(old, new, n_features * sizeof(double))
    return 0


cdef int assign_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    cdef index_t* rows = (<CenterSearch>job).listed + thread * LIST
    cdef index_t i, count = stop - start
    if (<CenterSearch>job).has_labels:
        count = wear_gaps(
            (<CenterSearch>job).gap, (<CenterSearch>job).slot, (<CenterSearch>job).loss,
            start, stop, rows,
        )
    else:
        for i in range(count):
            rows[i] = start + i
    return (<CenterSearch>job).scan(rows, count, thread)


cdef int cost_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Table* X = &(<CenterSearch>job).X
    cdef const int32_t* label = (<CenterSearch>job).label
    cdef double* cost = (<CenterSearch>job).cost
    cdef index_t i
    if X.is_sparse or (<CenterSearch>job).formula.term == POWERS:
        for i in range(start, stop):
            cost[i] = (<CenterSearch>job).exact_cost(i, label[i], thread)
    else:
        row_costs(
            &X.rows, start, stop, (<CenterSearch>job).center, label,
            (<CenterSearch>job).order == 1, own_buffer(X, (<CenterSearch>job).buffers, thread),
            cost,
        )
    return 0


cdef class CenterSearch:
    """Over the rows of X, in the norm of this `order`. A cost is a distance to that power.

    After `assign`: `labels`, the `centers` that they are for, how far each of those moved
    (`moves`), and `gaps`. Ties go to the lowest index.
    """

    def __init__(self, X, double order, index_t n_centers, Run run not None):
        self.arena, self.run, self.order, self.n_centers = Arena(), run, order, n_centers
        read_table(X, self.arena, &self.X)
        self.formula = norm_formula(order, self.X.n_features)
        self.scale = 1
        self.scan_cost = 5 + 0.1 * n_centers * (2 + self.X.n_stored)
        self.centers, self.moves = np.zeros((n_centers, self.X.n_features)), np.zeros(n_centers)
        self.labels = np.zeros(self.X.n_samples, np.int32)
        self.gaps = new_vector(self.X.n_samples, FLOAT32)
        self.center_rows = rows_of(self.centers)
        self.center, self.move = <double*>address(self.centers), <double*>address(self.moves)
        self.label, self.gap = <int32_t*>address(self.labels), <float*>address(self.gaps)
        self.slot = self.label
        self.loss = <float*>self.arena.empty(n_centers, sizeof(float))
        self.listed = <index_t*>self.arena.empty(run.n_threads * LIST, sizeof(index_t))
        self.buffers = new_buffers(&self.X, self.arena, run.n_threads)

    def assign(self, centers, bint afresh=False):
        """Label every row. `afresh` scans them all, which makes the gaps tight."""
        self.has_labels &= not afresh
        self.move_centers(centers)
        cdef index_t n_samples = self.X.n_samples, block = self.block_size(n_samples)
        share_out(self.run, assign_block, <void*>self, n_samples, block, self.scan_cost)
        self.has_labels = True
        return self.labels

    def impose(self, centers, labels):
        """Take these centres and labels as they are, for `costs`."""
        self.has_labels = False
        self.move_centers(centers)
        self.labels[:] = labels

    def costs(self):
        """Each row's cost at its centre."""
        costs = new_vector(self.X.n_samples, FLOAT64)
        self.cost = <double*>address(costs)
        cdef index_t block = 64 + <index_t>(16384 / (1 + self.X.n_stored))
        cdef double row_time = 1 + 0.3 * self.X.n_stored
        share_out(self.run, cost_block, <void*>self, self.X.n_samples, block, row_time)
        return costs

    def relabel(self, index_t i, int32_t label):
        """Put a row in another cluster until the next `assign`."""
        self.labels[i], self.gaps[i] = label, 0

    cdef index_t block_size(self, index_t n_rows) noexcept:
        cdef double size = min(<double>MAX_BLOCK, max(n_rows / 8.0, 256.0), 2e6 / self.scan_cost)
        return round_up(<index_t>size + (size < 1), 64)

    cdef int move_centers(self, object centers) except -1:
        centers = np.ascontiguousarray(centers, np.float64)
        cdef Rows given = rows_of(centers)
        if given.n_samples != self.n_centers or given.n_features != self.X.n_features:
            raise ValueError(f"Expected {self.centers.shape} centres, got {centers.shape}.")
        self.given = <const double*>address(centers)
        cdef index_t n_features = self.X.n_features, block = 1 + 8192 // n_features
        share_out(self.run, move_block, <void*>self, self.n_centers, block, n_features)
        if self.has_labels:
            self.set_losses()
        return self.prepare()

    cdef int set_losses(self) except -1:
        cdef index_t c, fastest = 0
        cdef double largest = 0, second = 0, loss
        for c in range(self.n_centers):
            second = max(second, min(largest, self.move[c]))
            if self.move[c] > largest:
                fastest, largest = c, self.move[c]
        for c in range(self.n_centers):
            loss = (self.move[c] + (second if c == fastest else largest)) * self.scale
            self.loss[c] = rounded_up(loss)
        return 0

    cdef int prepare(self) except -1:
        """The centres have moved."""
        return 0

    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil:
        """Set these rows' labels and gaps."""
        with gil:
            raise NotImplementedError

    cdef double exact_cost(self, index_t i, index_t c, int thread) noexcept nogil:
        cdef const double* row = get_row(&self.X.rows, i, own_buffer(&self.X, self.buffers, thread))
        return reduced_pair(&self.formula, row, self.center + c * self.X.n_features)

    cdef double root(self, double cost) noexcept nogil:
        if self.order == 2:
            return sqrt(cost)
        return cost if self.order == 1 else pow(cost, 1 / self.order)

    cdef float gap_between(self, double nearest, double second) noexcept nogil:
        """The gap for two costs, less enough that their rounding cannot turn the order."""
        cdef double gap = (self.root(second) * (1 - 1e-9) - self.root(nearest)) * self.scale
        return <float>(min(gap, 1e30) * 0.999999) if gap > 0 else 0
