"""The OPTICS ordering (Ankerst, Breunig, Kriegel and Sander 1999), with lazy updates.

A row that is taken *offers* each waiting row the larger of its own core distance and their
distance. The waiting row with the best offer is taken next. Most offers are too poor to matter, so
a row makes only its near ones at once, and *defers* the rest under a lower bound; it is woken when
the best offer anywhere has risen to that bound. The result is that of making all offers at once.

All distances here are reduced.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint64_t

from fastcluster_vn._core.arrays cimport Arena
from fastcluster_vn._core.heap cimport heap_pop, heap_set, new_heap, precedes
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.graph cimport column_at, distance_at, row_length
from fastcluster_vn._search.points cimport Points, PointSet
from fastcluster_vn._search.strips cimport (
    MAX_STRIP,
    StripSearch,
    Sweep,
    find_candidates,
    reduced_within,
    set_limit,
)
from fastcluster_vn._simd.codes cimport PANEL
from fastcluster_vn._simd.leaves cimport pop_bit

import numpy as np

cdef enum:
    MIN_STRIP = 128


cdef class Ordering:
    """The main loop. A subclass finds whom to make offers to."""

    def __init__(self, core_distances, double limit, Run run):
        cdef index_t i
        self.arena, self.run, self.limit, self.n_samples = Arena(), run, limit, len(core_distances)
        self.core_distances = <const double*>self.arena.keep(core_distances)
        self.offers = <Offer*>self.arena.empty(self.n_samples, sizeof(Offer))
        self.waiting = new_heap(self.arena, self.n_samples)
        self.deferred = new_heap(self.arena, self.n_samples)
        for i in range(self.n_samples):
            self.offers[i] = offer_of(INFINITY, -1)

    cdef Offer take(self, index_t row) noexcept nogil:
        """Close a row to offers, and return its best."""
        cdef Offer best = self.offers[row]
        self.offers[row].key = TAKEN
        return best

    cdef void offer_near(self, index_t rank) noexcept nogil:
        """Make a core row's first offers, and defer the rest."""

    cdef int wake(self) except -1 nogil:
        """Make more offers, from the first deferred row at least."""
        return 0

    def compute(self):
        """(the rows in order, each row's reachability, each row's predecessor)."""
        ordering, reachability = np.empty(self.n_samples, np.intp), np.empty(self.n_samples)
        predecessors = np.full(self.n_samples, -2, np.intp)
        self.rows = <index_t*>self.arena.keep(ordering)
        cdef double* reach = <double*>self.arena.keep(reachability)
        cdef index_t* predecessor = <index_t*>self.arena.keep(predecessors)
        cdef index_t rank, row, seed = 0
        cdef Offer best
        self.run.begin("Ordering", self.n_samples)
        with nogil:
            for rank in range(self.n_samples):
                while self.deferred.size and (
                    lowest_key(&self.deferred) <= lowest_key(&self.waiting)
                ):
                    self.wake()
                while predecessor[seed] != -2:
                    seed += 1
                row = heap_pop(&self.waiting).item if self.waiting.size else seed
                best = self.take(row)
                self.rows[rank], reach[row] = row, best.key
                predecessor[row] = self.rows[best.item] if best.item >= 0 else -1
                if self.core_distances[row] < INFINITY:
                    self.offer_near(rank)
                self.run.advance(1)
        return ordering, reachability, predecessors


cdef inline void propose(Ordering o, index_t row, double distance, index_t rank) noexcept nogil:
    cdef Offer offer = offer_of(max(distance, o.core_distances[o.rows[rank]]), rank)
    if precedes(offer, o.offers[row]) and distance <= o.limit:
        o.offers[row] = offer
        heap_set(&o.waiting, row, offer.key)


@cython.final
cdef class GraphOrdering(Ordering):
    """For precomputed distances, where a row is read once and defers nothing."""

    cdef Points points

    def __init__(self, Points points, core_distances, double limit, Run run):
        super().__init__(core_distances, limit, run)
        self.points = points

    cdef void offer_near(self, index_t rank) noexcept nogil:
        cdef PointSet points = self.points.view
        cdef index_t at, column, row = self.rows[rank]
        cdef double distance
        for at in range(row_length(&points, row)):
            column, distance = column_at(&points, row, at), distance_at(&points, row, at)
            if distance < self.offers[column].key:
                propose(self, column, distance, rank)


@cython.final
cdef class StripOrdering(Ordering):
    """A row first offers to its listed neighbours. Woken rows meet all waiting rows together."""

    cdef StripSearch search
    cdef index_t n_listed
    cdef const double* distances
    cdef const index_t* neighbors
    cdef index_t* open_rows  # the rows that were not taken at the last waking
    cdef index_t n_open
    cdef uint8_t* improved  # for each of them
    cdef index_t ranks[MAX_STRIP]

    def __init__(self, Points points, core_distances, distances, neighbors, double limit, Run run):
        super().__init__(core_distances, limit, run)
        self.search, self.n_listed = StripSearch(points, points, run), neighbors.shape[1]
        self.distances = <const double*>self.arena.keep(distances)
        self.neighbors = <const index_t*>self.arena.keep(neighbors)
        self.open_rows = <index_t*>self.arena.keep(np.arange(self.n_samples))
        self.improved = <uint8_t*>self.arena.zeros(self.n_samples, 1)
        self.n_open = self.n_samples

    cdef void offer_near(self, index_t rank) noexcept nogil:
        cdef index_t at, row = self.rows[rank]
        cdef double bound = self.core_distances[row]
        for at in range(row * self.n_listed, (row + 1) * self.n_listed):
            propose(self, self.neighbors[at], self.distances[at], rank)
            bound = max(bound, self.distances[at])
        if bound <= self.limit and self.n_listed < self.n_samples:
            heap_set(&self.deferred, rank, bound)

    cdef int wake(self) except -1 nogil:
        cdef index_t i, row, size = 0, n_open = 0
        cdef index_t rows[MAX_STRIP]
        cdef index_t most = MIN_STRIP if self.search.strip.targets.cost > 500 else MAX_STRIP
        while self.deferred.size and size < most:
            if size >= MIN_STRIP and self.deferred.entries[0].key > lowest_key(&self.waiting):
                break
            self.ranks[size] = heap_pop(&self.deferred).item
            rows[size] = self.rows[self.ranks[size]]
            size += 1
        for i in range(self.n_open):
            self.open_rows[n_open] = self.open_rows[i]
            n_open += self.offers[self.open_rows[i]].key != TAKEN
        self.n_open = n_open
        with gil:
            self.search.aim([rows[i] for i in range(size)])
        parallel_for(self.run, offer_to_panel, <void*>self, n_open, PANEL, self.search.strip.cost)
        for i in range(n_open):
            if self.improved[i]:
                row, self.improved[i] = self.open_rows[i], False
                heap_set(&self.waiting, row, self.offers[row].key)
        return 0

    cdef int offer_to(self, index_t start, int count, Sweep* sweep) except -1 nogil:
        cdef const index_t* rows = self.open_rows + start
        cdef index_t i, slot, n_hits
        cdef uint64_t mask
        cdef double core, distance
        cdef Offer offer
        cdef int r
        for r in range(count):
            set_limit(sweep, r, min(self.offers[rows[r]].key, self.limit))
        n_hits = find_candidates(sweep, rows, count)
        for i in range(n_hits):
            slot, mask = sweep.hits[i].other, sweep.hits[i].mask
            core = self.core_distances[sweep.strip.rows[slot]]
            while mask:
                r = <int>pop_bit(&mask)
                if not precedes(offer_of(core, self.ranks[slot]), self.offers[rows[r]]):
                    continue
                distance = reduced_within(sweep, r, slot)
                offer = offer_of(max(distance, core), self.ranks[slot])
                if distance <= self.limit and precedes(offer, self.offers[rows[r]]):
                    self.offers[rows[r]], self.improved[start + r] = offer, True
                    set_limit(sweep, r, offer.key)
        return 0


cdef int offer_to_panel(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    return (<StripOrdering>data).offer_to(
        start, <int>(stop - start), &(<StripOrdering>data).search.sweeps[thread]
    )
