"""Nearest centres in the Euclidean or Manhattan norm, filtered by the rows' int16 sketch.

The codes settle a row when their nearest centre leads by more than their error. The few other rows
are decided in float64, among the centres that the codes cannot rule out.

Where the centres are few beside the rows, a gap loses only the moves of centres nearby. Let u bound
the distance to the row's centre and l that to any other. A centre more than u + l from the row's
own is more than l from the row, however it has moved. If l always falls by at least what u rises,
u + l never grows; so each row notes its *ring*, that sum rounded up, and losses are tabled by
centre and ring.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport round_up
from fastcluster_vn._search.nearest_base cimport is_too_far, rounded_up, time_by_codes
from fastcluster_vn._search.table cimport own_buffer
from fastcluster_vn._simd.code_tiles cimport at_least, panel_nearest, panel_within, score_limit
from fastcluster_vn._simd.codes cimport FAR, PANEL, Panel
from fastcluster_vn._simd.distances cimport AS_IS, SQUARE_ROOT, STRIP, Formula, distance_rows
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.row_ops cimport IN_ORDER, row_cost
from fastcluster_vn._simd.vector cimport lowest_bit, prefetch

cdef enum:
    RINGS = 64
    RUN = 256  # centres

NARROW = 32  # columns; beyond them rings do not pay, and `WideSearch` does


cdef inline int32_t ring_of(float distance) noexcept nogil:
    """Four rings to each doubling, from 4 up; the last has no end."""
    cdef uint32_t bits
    memcpy(&bits, &distance, 4)
    return min(max(<int32_t>(bits >> 21) - 4 * 129, 0), RINGS - 1)


cdef int loss_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    cdef index_t c
    for c in range(start, stop):
        (<SketchSearch>job).set_ring_losses(c)
    return 0


cdef class SketchSearch(CenterSearch):
    def __init__(
        self, X, double order, index_t n_centers, Run run, Sketch sketch not None, bint rings=True
    ):
        super().__init__(X, order, n_centers, run)
        self.sketch, self.scale = sketch, sketch.frame.scale
        self.scan_cost = time_by_codes(self.X.n_features, n_centers)
        sketch.make_room(n_centers, &self.codes, &self.heads)
        self.doubts = <Doubts*>self.arena.empty(run.n_threads, sizeof(Doubts))
        self.hits = <Hit*>self.arena.empty(run.n_threads * (n_centers + 8), sizeof(Hit))
        self.has_rings = (
            rings and sketch.is_stored and self.X.n_features <= NARROW and n_centers > 4
            and self.X.n_samples >= 100 * (n_centers + 16)
        )
        if self.has_rings:
            self.slot = <int32_t*>self.arena.empty(self.X.n_samples, sizeof(int32_t))
            self.loss = <float*>self.arena.empty(n_centers * RINGS, sizeof(float))
            self.strips = <double*>self.arena.empty(
                round_up(n_centers, STRIP) * self.X.n_features, sizeof(double)
            )

    cdef int set_losses(self) except -1:
        if not self.has_rings:
            return CenterSearch.set_losses(self)
        with nogil:
            pack_rows(&self.center_rows, NULL, 0, self.n_centers, NULL, self.strips)
            parallel_for(
                self.run, loss_block, <void*>self, self.n_centers, 8,
                self.n_centers * (1.5 + 0.1 * self.X.n_features),
            )
        return 0

    cdef void set_ring_losses(self, index_t own) noexcept nogil:
        cdef double fastest[RINGS]
        cdef const double* center = self.center + own * self.X.n_features
        cdef double distances[RUN]
        cdef int32_t rings[RUN]
        cdef double move = self.move[own], scale = self.scale * 0.99999
        cdef Formula formula = self.formula
        cdef index_t first, count, c
        cdef int ring
        formula.finish = SQUARE_ROOT if self.order == 2 else AS_IS
        for ring in range(RINGS):
            fastest[ring] = 0
        for first from 0 <= first < self.n_centers by RUN:
            count = min(<index_t>RUN, self.n_centers - first)
            distance_rows(&formula, &center, 1, self.strips, first, first + count, distances, 0)
            for c in range(count):
                rings[c] = ring_of(<float>min(distances[c] * scale, 1e30))
            for c in range(count):
                fastest[rings[c]] = max(fastest[rings[c]], self.move[first + c])
        for ring in range(RINGS):
            move = max(move, fastest[ring])
            self.loss[own * RINGS + ring] = rounded_up((self.move[own] + move) * self.scale)

    cdef int prepare(self) except -1:
        return self.sketch.encode(&self.center_rows, &self.codes, &self.heads)

    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil:
        cdef int32_t labels[PANEL]
        cdef float upper[PANEL]
        cdef float lower[PANEL]
        cdef Panel* panel = &self.sketch.benches[thread].panel
        cdef Doubts* doubts = self.doubts + thread
        cdef index_t first
        cdef int size
        doubts.count = 0
        for first from 0 <= first < count by PANEL:
            size = <int>min(<index_t>PANEL, count - first)
            self.sketch.load(rows + first, size, thread)
            panel_nearest(
                panel, size, &self.codes, self.n_centers, labels, upper, lower, NULL, NULL
            )
            self.record(rows + first, size, labels, upper, lower, doubts)
        self.decide(thread)
        return 0

    cdef void record(
        self, const index_t* rows, int count, const int32_t* labels, const float* upper,
        const float* lower, Doubts* doubts,
    ) noexcept nogil:
        cdef int32_t* label = self.label
        cdef float* gap = self.gap
        cdef int32_t* slot = self.slot
        cdef int32_t slots[PANEL]
        cdef float gaps[PANEL]
        cdef bint has_rings = self.has_rings, has_doubts = False
        cdef index_t i
        cdef int r
        for r in range(count):
            slots[r] = labels[r] * RINGS + ring_of(upper[r] + lower[r]) if has_rings else labels[r]
            gaps[r] = lower[r] - upper[r]
            has_doubts |= not gaps[r] > 0
        for r in range(count):
            i = rows[r]
            label[i], slot[i], gap[i] = labels[r], slots[r], gaps[r]
        for r in range(count if has_doubts else 0):
            i = rows[r]
            if not gaps[r] > 0:
                doubts.rows[doubts.count], doubts.reach[doubts.count] = i, upper[r]
                doubts.count += 1
                prefetch(self.X.rows.data + i * self.X.rows.row_step)

    cdef void decide(self, int thread) noexcept nogil:
        """Label the thread's doubtful rows."""
        cdef int32_t limits[PANEL]
        cdef double others[PANEL]
        cdef const Doubts* doubts = self.doubts + thread
        cdef Hit* hits = self.hits + thread * (self.n_centers + 8)
        cdef index_t first, n_hits
        cdef uint32_t chosen
        cdef int r, count
        for first from 0 <= first < doubts.count by PANEL:
            count = <int>min(<index_t>PANEL, doubts.count - first)
            self.sketch.load(doubts.rows + first, count, thread)
            for r in range(count):
                limits[r] = score_limit(&self.codes, doubts.reach[first + r])
            n_hits = self.rivals(first, count, limits, hits, others, thread)
            chosen = <uint32_t>0xFFFFFFFF >> (PANEL - count)
            self.settle(doubts.rows + first, chosen, hits, n_hits, others, thread)

    cdef index_t rivals(
        self, index_t first, int count, const int32_t* limits, Hit* hits, double* others, int thread
    ) noexcept nogil:
        """List the centres within the limits of the panel's rows, the doubts from `first` on."""
        cdef int32_t beyond[PANEL]
        cdef Panel* panel = &self.sketch.benches[thread].panel
        cdef int r
        cdef index_t n_hits = panel_within(
            panel, count, &self.codes, 0, self.n_centers, limits, hits, beyond
        )
        for r in range(count):
            others[r] = at_least(&self.codes, beyond[r]) if beyond[r] < FAR else INFINITY
        return n_hits

    cdef void settle(
        self, const index_t* rows, uint32_t chosen, const Hit* hits, index_t n_hits,
        const double* others, int thread,
    ) noexcept nogil:
        """Measure the `chosen` rows from their hits; other centres are at least `others` away."""
        cdef double nearest[PANEL]
        cdef double second[PANEL]
        cdef double distance
        cdef index_t h
        cdef uint32_t mask
        cdef int r
        for r in range(PANEL):
            nearest[r] = second[r] = INFINITY
        for h in range(n_hits):
            mask = hits[h].mask & chosen
            while mask:
                r = lowest_bit(mask)
                mask &= mask - 1
                self.measure(rows[r], hits[h].other, nearest + r, second + r, thread)
        while chosen:
            r = lowest_bit(chosen)
            chosen &= chosen - 1
            distance = max(others[r], 0.0) / self.scale
            distance = min(second[r], distance if self.order == 1 else distance * distance)
            self.gap[rows[r]] = self.gap_between(nearest[r], distance)
            if self.has_rings:
                distance = min((self.root(nearest[r]) + self.root(distance)) * self.scale, 1e30)
                self.slot[rows[r]] = self.label[rows[r]] * RINGS + ring_of(<float>distance)
            if is_too_far(nearest[r], self.order):
                self.met_non_finite = True

    cdef void measure(
        self, index_t i, index_t c, double* nearest, double* second, int thread
    ) noexcept nogil:
        """Offer a row the next centre. Only a near tie needs the slow sum in column order."""
        cdef index_t n_features = self.X.n_features
        cdef double cost = row_cost(
            &self.X.rows, i, self.center + c * n_features, self.order == 1,
            own_buffer(&self.X, self.buffers, thread),
        )
        if n_features >= IN_ORDER and fabs(cost - nearest[0]) <= 1e-15 * n_features * cost:
            cost = self.exact_cost(i, c, thread)
            nearest[0] = self.exact_cost(i, self.label[i], thread)
        second[0] = min(second[0], max(nearest[0], cost))
        if cost < nearest[0] or (cost == nearest[0] and c < self.label[i]):
            self.label[i], nearest[0] = <int32_t>c, cost
