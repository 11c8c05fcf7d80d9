"""A set of medoids, and each row's nearest few of them, kept true as medoids come and go."""

cimport cython
from libc.math cimport INFINITY

from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.parallel cimport parallel_for
from fastcluster_vn._core.types cimport ceil_div
from fastcluster_vn._search.points cimport (
    MATRIX,
    Packed,
    PointSet,
    distance_tile,
    matrix_item,
    put_point,
)

import numpy as np


cdef enum:
    BLOCK = 1024  # rows


cdef struct Move:
    const Packed* candidates
    const Packed* chosen
    index_t n_chosen
    int32_t slot
    bint symmetric
    const double* weights
    Near* near
    Change* changes  # each block writes from its first row's place
    Tally* tallies
    double* spare  # for each thread, a distance to each medoid


cdef inline void forget_all(Near* near) noexcept nogil:
    cdef int at
    for at in range(KEPT):
        near.distances[at], near.slots[at] = INFINITY, -1


cdef inline void forget(Near* near, int32_t slot) noexcept nogil:
    cdef int at
    cdef bint found = False
    for at in range(KEPT - 1):
        found |= near.slots[at] == slot
        near.distances[at], near.slots[at] = near.distances[at + found], near.slots[at + found]
    near.slots[KEPT - 1] |= -<int32_t>(found | (near.slots[KEPT - 1] == slot))


cdef inline void offer(Near* near, int32_t slot, double distance) noexcept nogil:
    """Without a branch, since the place cannot be foreseen."""
    cdef int at
    cdef int32_t here, before = -<int32_t>(distance < near.distances[KEPT - 1])
    for at in range(KEPT - 1, 0, -1):
        here, before = before, -<int32_t>(distance < near.distances[at - 1])
        near.slots[at] ^= (here & (near.slots[at] ^ slot)) ^ (before & (near.slots[at - 1] ^ slot))
        near.distances[at] = min(near.distances[at], max(near.distances[at - 1], distance))
    near.slots[0] ^= before & (near.slots[0] ^ slot)
    near.distances[0] = min(near.distances[0], distance)


cdef int fetch_column(const Move* move, index_t start, index_t stop, double* out) except -1 nogil:
    """Some rows' distances to the medoid that came."""
    cdef const PointSet* points = move.candidates.points
    cdef index_t i, medoid = move.chosen.ids[move.slot]
    if points.storage != MATRIX:
        return distance_tile(points, NULL, medoid, 1, move.candidates, start, stop, out, 0)
    cdef Rows D = points.rows
    if move.symmetric:
        D.row_step, D.column_step = D.column_step, D.row_step
    for i in range(start, stop):
        out[i - start] = matrix_item(&D, i, medoid)
    return 0


cdef int to_medoids(const Packed* chosen, index_t count, index_t row, double* out) except -1 nogil:
    return distance_tile(chosen.points, NULL, row, 1, chosen, 0, count, out, 0)


cdef int refill(const Move* move, index_t row, double* spare) except -1 nogil:
    cdef index_t slot
    to_medoids(move.chosen, move.n_chosen, row, spare)
    forget_all(move.near + row)
    for slot in range(move.n_chosen):
        if slot < 4 * KEPT or spare[slot] < move.near[row].distances[KEPT - 1]:
            offer(move.near + row, slot, spare[slot])
    return 0


cdef int move_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Move* move = <const Move*>shared
    cdef double column[BLOCK]
    cdef index_t touched[BLOCK]
    cdef index_t i, t, n_touched = 0, n_changed = 0
    cdef int32_t slot = move.slot
    cdef Near* near
    cdef Change was
    cdef int at
    cdef bint concerned
    fetch_column(move, start, stop, column)
    for i in range(start, stop):
        near = move.near + i
        concerned = column[i - start] < near.distances[KEPT - 1]
        for at in range(KEPT):
            concerned |= near.slots[at] == slot
        touched[n_touched] = i
        n_touched += concerned
    for t in range(n_touched):
        i = touched[t]
        near = move.near + i
        was = Change(i, near.slots[0], near.distances[0], near.distances[1])
        forget(near, slot)
        offer(near, slot, column[i - start])
        if near.slots[1] < 0 and near.distances[1] < INFINITY:
            refill(move, i, move.spare + thread * (move.n_chosen + 16))
        move.changes[start + n_changed] = was
        n_changed += (
            (near.slots[0] != was.slot)
            | (near.distances[0] != was.nearest)
            | (near.distances[1] != was.second)
        )
    move.tallies[start // BLOCK] = Tally(
        weighted_cost(move.near + start, move.weights + start, stop - start), n_touched, n_changed
    )
    return 0


@cython.final
cdef class Assignment:
    """A precomputed matrix must be whole, not a `take`; if `symmetric`, it is read along its rows.

    `order` is that in which its rows are tried as medoids. Other points are tried in their own.
    """

    def __init__(self, Points points, weights, index_t n_clusters, order, bint symmetric, Run run):
        cdef index_t n = len(points)
        cdef Arena arena = Arena()
        self.run, self.points, self.arena, self.symmetric = run, points, arena, symmetric
        self.n_samples, self.n_clusters, self.in_order = n, n_clusters, order is None
        self.candidates = Panel(points, order)
        self.chosen = Panel(points, np.zeros(n_clusters, np.intp))
        self.medoids = self.chosen.view.ids
        weights = np.ones(n) if weights is None else weights
        self.weights = <const double*>arena.keep(weights)
        enough = np.count_nonzero(weights) >= n_clusters
        self.barred = <uint8_t*>arena.keep((weights == 0) & enough)
        self.near = <Near*>arena.empty(n, sizeof(Near))
        self.spare = <double*>arena.empty(run.n_threads * (n_clusters + 16), sizeof(double))
        self.changes = <Change*>arena.empty(n, sizeof(Change))
        self.tallies = <Tally*>arena.empty(ceil_div(n, BLOCK), sizeof(Tally))
        self.log_mask = (1 << (<object>n).bit_length()) - 1
        self.log = <Change*>arena.empty(self.log_mask + 1, sizeof(Change))
        self.clear()

    def indices(self):
        """The medoids' rows, by slot."""
        return np.array([self.medoids[slot] for slot in range(self.n_chosen)], np.intp)

    def assigned(self):
        """The medoids in rising order, and each row's nearest among them and its distance."""
        medoids = self.indices()
        cdef const index_t[::1] ranks = np.argsort(np.argsort(medoids))
        labels, distances = np.empty(self.n_samples, np.intp), np.empty(self.n_samples)
        cdef index_t[::1] label = labels
        cdef double[::1] distance = distances
        cdef index_t i, at
        cdef const Near* near
        with nogil:
            for i in range(self.n_samples):
                near = self.near + i
                label[i], distance[i] = ranks[near.slots[0]], near.distances[0]
                if near.distances[KEPT - 1] > distance[i]:  # the list holds all that are tied
                    for at in range(1, KEPT):
                        if near.distances[at] == distance[i]:
                            label[i] = min(label[i], ranks[near.slots[at]])
                    continue
                to_medoids(&self.chosen.view, self.n_chosen, i, self.spare)
                for at in range(self.n_chosen):
                    if self.spare[at] == distance[i]:
                        label[i] = min(label[i], ranks[at])
        return np.sort(medoids), labels, distances

    def start(self, const index_t[::1] medoids):
        cdef index_t slot
        with nogil:
            self.clear()
            for slot in range(medoids.shape[0]):
                self.place(slot, medoids[slot])

    cdef void clear(self) noexcept nogil:
        cdef index_t i
        for i in range(self.n_chosen):
            self.barred[self.medoids[i]] = False
        for i in range(self.n_samples):
            forget_all(self.near + i)
        self.n_chosen, self.cost = 0, INFINITY
        self.n_changes += self.log_mask + 2  # which no reader of the log can follow

    cdef int place(self, index_t slot, index_t row) except -1 nogil:
        """Make `row` the medoid in `slot`, which is a filled one or the next."""
        if slot < self.n_chosen:
            self.barred[self.medoids[slot]] = False
        else:
            self.n_chosen += 1
        self.barred[row] = True
        put_point(&self.chosen.view, slot, row)
        cdef Move move = Move(
            &self.candidates.view, &self.chosen.view, self.n_chosen, slot, self.symmetric,
            self.weights, self.near, self.changes, self.tallies, self.spare,
        )
        parallel_for(self.run, move_block, &move, self.n_samples, BLOCK, 4 + self.points.view.cost)
        cdef index_t block, i
        self.cost = 0
        for block in range(ceil_div(self.n_samples, BLOCK)):
            self.cost += self.tallies[block].cost
            self.work += 40.0 * self.tallies[block].n_touched
            for i in range(self.tallies[block].n_changed):
                self.log[self.n_changes & self.log_mask] = self.changes[block * BLOCK + i]
                self.n_changes += 1
        self.work += 10.0 * self.n_samples
        return 0


cdef double weighted_cost(const Near* near, const double* weights, index_t count) noexcept nogil:
    cdef double even = weights[count - 1] * near[count - 1].distances[0] if count & 1 else 0
    cdef double odd = 0
    cdef index_t i
    for i in range(count >> 1):
        even += weights[2 * i] * near[2 * i].distances[0]
        odd += weights[2 * i + 1] * near[2 * i + 1].distances[0]
    return even + odd
