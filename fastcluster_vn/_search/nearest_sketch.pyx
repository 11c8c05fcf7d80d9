"""Nearest centres in the Euclidean or Manhattan norm, filtered by the rows' int16 sketch.

The codes settle a row when their nearest centre leads by more than their error. The few other rows
are decided in float64, among the centres that the codes cannot rule out.

Where the centres are few beside the rows, a gap loses only the moves of centres nearby. Let u bound
the distance to the row's centre and l that to any other. A centre more than u + l from the row's
own is more than l from the row, however it has moved. If l always falls by at least what u rises,
u + l never grows; so each row notes its *ring*, that sum rounded up, and losses are tabled by
centre and ring.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.nearest_base cimport MAX_BLOCK, CenterSearch, rounded_up
from fastcluster_vn._search.sketch cimport Sketch
from fastcluster_vn._search.table cimport own_buffer
from fastcluster_vn._simd.code_tiles cimport (
    at_least,
    at_most,
    pair_score,
    panel_nearest,
    panel_within,
    score_limit,
)
from fastcluster_vn._simd.codes cimport FAR, PANEL, Codes, Hit, Panel, pack_panel
from fastcluster_vn._simd.row_ops cimport IN_ORDER, row_cost
from fastcluster_vn._simd.sieve cimport sieve_scores
from fastcluster_vn._simd.vector cimport count_bits, lowest_bit, prefetch

cdef enum:
    PAIR_COST = 4  # a lone pair's score costs about as much as this many in a tile
    RINGS = 64
    NARROW = 32  # columns


cdef struct Doubts:
    # Rows that the codes have not settled, and a distance within which each has a centre.
    index_t count
    index_t rows[MAX_BLOCK + 1]
    float reach[MAX_BLOCK + 1]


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


@cython.final
cdef class SketchSearch(CenterSearch):
    cdef readonly Sketch sketch
    cdef Codes codes  # of the centres
    cdef Codes heads
    cdef Doubts* doubts  # for each thread
    cdef Hit* hits
    cdef int32_t* scores  # for each thread, a panel's, if the rows are wide
    cdef bint has_rings

    def __init__(self, X, double order, index_t n_centers, Run run, Sketch sketch not None):
        super().__init__(X, order, n_centers, run)
        self.sketch, self.scale = sketch, sketch.frame.scale
        self.scan_cost = 6 + 0.3 * self.X.n_features + 0.01 * n_centers * (self.X.n_features + 8)
        sketch.make_room(n_centers, &self.codes, &self.heads)
        self.doubts = <Doubts*>self.arena.empty(run.n_threads, sizeof(Doubts))
        self.hits = <Hit*>self.arena.empty(run.n_threads * (n_centers + 8), sizeof(Hit))
        if self.X.n_features > NARROW:
            self.scores = <int32_t*>self.arena.empty(run.n_threads * PANEL * (n_centers + 1), 4)
        self.has_rings = (
            sketch.is_stored and n_centers > 4 and self.X.n_samples >= 100 * (n_centers + 16)
            and self.X.n_features <= NARROW
        )
        if self.has_rings:
            self.slot = <int32_t*>self.arena.empty(self.X.n_samples, sizeof(int32_t))
            self.loss = <float*>self.arena.empty(n_centers * RINGS, sizeof(float))

    cdef int set_losses(self) except -1:
        if not self.has_rings:
            return CenterSearch.set_losses(self)
        with nogil:
            parallel_for(
                self.run, loss_block, <void*>self, self.n_centers, 8,
                self.n_centers * (6.0 + 0.5 * self.X.n_features),
            )
        return 0

    cdef void set_ring_losses(self, index_t own) noexcept nogil:
        cdef double fastest[RINGS]
        cdef const double* center = self.center + own * self.X.n_features
        cdef double cost, move = self.move[own]
        cdef index_t c
        cdef int ring
        for ring in range(RINGS):
            fastest[ring] = 0
        for c in range(self.n_centers):
            if self.move[c] > move:
                cost = row_cost(&self.center_rows, c, center, self.order == 1, NULL)
                ring = ring_of(<float>min(self.root(cost) * self.scale * 0.99999, 1e30))
                fastest[ring] = max(fastest[ring], self.move[c])
        for ring in range(RINGS):
            move = max(move, fastest[ring])
            self.loss[own * RINGS + ring] = rounded_up((self.move[own] + move) * self.scale)

    cdef int prepare(self) except -1:
        return self.sketch.encode(&self.center_rows, &self.codes, &self.heads)

    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil:
        cdef Doubts* doubts = self.doubts + thread
        cdef bint by_heads = self.sketch.has_heads
        cdef index_t first
        cdef int size, n_failures = 0
        doubts.count = 0
        for first from 0 <= first < count by PANEL:
            size = <int>min(<index_t>PANEL, count - first)
            if by_heads and self.scan_heads(rows + first, size, thread):
                n_failures = 0
                continue
            n_failures += 1
            by_heads &= n_failures < 3  # where heads rule out too little, stop paying for them
            if self.scores == NULL:
                self.scan_narrow(rows + first, size, thread)
            else:
                self.scan_wide(rows + first, size, thread)
        for first from 0 <= first < doubts.count by PANEL:
            size = <int>min(<index_t>PANEL, doubts.count - first)
            self.decide(doubts.rows + first, doubts.reach + first, size, thread)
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

    cdef void scan_narrow(self, const index_t* rows, int count, int thread) noexcept nogil:
        cdef int32_t labels[PANEL]
        cdef float upper[PANEL]
        cdef float lower[PANEL]
        cdef Panel* panel = &self.sketch.benches[thread].panel
        self.sketch.load(rows, count, thread)
        panel_nearest(panel, count, &self.codes, self.n_centers, labels, upper, lower, NULL)
        self.record(rows, count, labels, upper, lower, self.doubts + thread)

    cdef void scan_wide(self, const index_t* rows, int count, int thread) noexcept nogil:
        """Scores are dear here, so they are kept to settle doubtful rows at once."""
        cdef int32_t labels[PANEL]
        cdef int32_t limits[PANEL]
        cdef float upper[PANEL]
        cdef float lower[PANEL]
        cdef double others[PANEL]
        cdef Panel* panel = &self.sketch.benches[thread].panel
        cdef Hit* hits = self.hits + thread * (self.n_centers + 8)
        cdef int32_t* scores = self.scores + thread * PANEL * (self.n_centers + 1)
        cdef index_t n_hits, n_pairs = 0
        cdef uint32_t doubtful = 0
        cdef int32_t limit
        cdef int r
        self.sketch.load(rows, count, thread)
        panel_nearest(panel, count, &self.codes, self.n_centers, labels, upper, lower, scores)
        for r in range(PANEL):
            limits[r] = -FAR
        for r in range(count):
            self.label[rows[r]], self.gap[rows[r]] = labels[r], lower[r] - upper[r]
            if not lower[r] > upper[r]:
                doubtful |= <uint32_t>1 << r
                limit = score_limit(&self.codes, upper[r])
                limits[r] = <int32_t>min(<double>limit - panel.halves[r], FAR)
                limits[r] = FAR if limit == FAR else limits[r]
                others[r] = INFINITY if limit == FAR else at_least(&self.codes, limit)
        if doubtful:
            n_hits = sieve_scores(scores, count, self.n_centers, limits, NULL, hits, &n_pairs)
            self.settle(rows, doubtful, hits, n_hits, others, thread)

    cdef float reach_of(self, index_t i, index_t c, int32_t score) noexcept nogil:
        cdef double excess = <double>self.sketch.codes.excess[i] + self.codes.excess[c]
        return <float>((at_most(&self.codes, score) + excess) * 1.000001)

    cdef bint scan_heads(self, const index_t* rows, int count, int thread) noexcept nogil:
        """Try one likely centre in full, then only those whose heads are nearer than that.

        Returns False, with nothing done, if they are so many that tiles would be faster.
        """
        cdef int32_t tried[PANEL]
        cdef int32_t best[PANEL]
        cdef int32_t second[PANEL]
        cdef int32_t limits[PANEL]
        cdef int32_t beyond[PANEL]
        cdef float upper[PANEL]
        cdef float lower[PANEL]
        cdef double others[PANEL]
        cdef const Codes* own = &self.sketch.codes
        cdef Panel* panel = &self.sketch.benches[thread].head_panel
        cdef Hit* hits = self.hits + thread * (self.n_centers + 8)
        cdef int32_t* scores = self.scores + thread * PANEL * (self.n_centers + 1)
        cdef index_t h, c, n_hits, n_pairs = 0
        cdef int32_t score
        cdef uint32_t mask, doubtful = 0
        cdef int r
        pack_panel(&self.sketch.heads, rows, count, panel)
        if not self.has_labels:
            panel_nearest(panel, count, &self.heads, self.n_centers, tried, upper, lower, NULL)
        for r in range(count):
            tried[r] = self.label[rows[r]] if self.has_labels else tried[r]
            for h from 0 <= h < min(own.n_words, 512) by 16:
                prefetch(own.words + rows[min(r + 1, count - 1)] * own.n_words + h)
            best[r], second[r] = pair_score(own, rows[r], &self.codes, tried[r]), FAR
            limits[r] = score_limit(&self.heads, self.reach_of(rows[r], tried[r], best[r]))
        n_hits = panel_within(panel, count, &self.heads, 0, self.n_centers, limits, hits, beyond)
        for h in range(n_hits):
            n_pairs += count_bits(hits[h].mask)
        if (n_pairs - count) * PAIR_COST > PANEL * self.n_centers:
            return False
        for r in range(count):
            self.label[rows[r]], scores[r] = tried[r], best[r]
        for h in range(n_hits):
            c, mask = hits[h].other, hits[h].mask
            while mask:
                r = lowest_bit(mask)
                mask &= mask - 1
                score = scores[r]
                if c != tried[r]:
                    score = pair_score(own, rows[r], &self.codes, c)
                    second[r] = min(second[r], max(best[r], score))
                    if score < best[r]:
                        self.label[rows[r]], best[r] = <int32_t>c, score
                scores[PANEL * (h + 1) + r] = score
        for r in range(count):
            upper[r] = self.reach_of(rows[r], self.label[rows[r]], best[r])
            others[r] = at_least(&self.heads, beyond[r])
            lower[r] = <float>(0.999999 * min(at_least(&self.codes, second[r]), others[r]))
            self.gap[rows[r]] = lower[r] - upper[r]
            if not lower[r] > upper[r]:
                doubtful |= <uint32_t>1 << r
                limits[r], second[r] = score_limit(&self.codes, upper[r]), FAR
                prefetch(self.X.rows.data + rows[r] * self.X.rows.row_step)
        if not doubtful:
            return True
        # The scores at hand say which centres the doubtful rows must be measured from.
        for h in range(n_hits):
            mask = hits[h].mask = hits[h].mask & doubtful
            while mask:
                r = lowest_bit(mask)
                mask &= mask - 1
                score = scores[PANEL * (h + 1) + r]
                if score > limits[r]:
                    hits[h].mask ^= <uint32_t>1 << r
                    second[r] = min(second[r], score)
        for r in range(count):
            others[r] = min(others[r], at_least(&self.codes, second[r]))
        self.settle(rows, doubtful, hits, n_hits, others, thread)
        return True

    cdef void decide(
        self, const index_t* rows, const float* reach, int count, int thread
    ) noexcept nogil:
        cdef int32_t limits[PANEL]
        cdef int32_t beyond[PANEL]
        cdef double others[PANEL]
        cdef Panel* panel = &self.sketch.benches[thread].panel
        cdef Hit* hits = self.hits + thread * (self.n_centers + 8)
        cdef index_t n_hits
        cdef int r
        self.sketch.load(rows, count, thread)
        for r in range(count):
            limits[r] = score_limit(&self.codes, reach[r])
        n_hits = panel_within(panel, count, &self.codes, 0, self.n_centers, limits, hits, beyond)
        for r in range(count):
            others[r] = at_least(&self.codes, beyond[r]) if beyond[r] < FAR else INFINITY
        self.settle(rows, <uint32_t>0xFFFFFFFF >> (PANEL - count), hits, n_hits, others, thread)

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
            if not nearest[r] < 1e280:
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
        if cost < nearest[0]:
            self.label[i], nearest[0] = <int32_t>c, cost
