"""Nearest centres of wide rows, whose scores are dear: heads spare most, and none is made twice.

In noisy data the centres lie close together near the middle, and a row's lead is less than the
codes' error. Such centres are coded on a finer scale. The row's own rounding then matters little,
since it shifts all its distances alike: the difference of those to a and b changes by at most
2 |a - b| / (their sum) for each unit that the row moves (the Dunkl-Williams inequality).
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.nearest_sketch cimport SketchSearch
from fastcluster_vn._search.screen cimport heads_suffice
from fastcluster_vn._search.sketch cimport Sketch
from fastcluster_vn._simd.code_tiles cimport (
    at_least,
    at_most,
    pair_score,
    panel_nearest,
    panel_within,
    score_limit,
)
from fastcluster_vn._simd.codes cimport FAR, PANEL, Codes, Hit, Panel
from fastcluster_vn._simd.panels cimport pack_panel
from fastcluster_vn._simd.sieve cimport sieve_scores
from fastcluster_vn._simd.vector cimport count_bits, lowest_bit, prefetch


@cython.final
cdef class WideSearch(SketchSearch):
    """For rows of more than NARROW columns."""

    cdef int32_t* scores  # a panel's, for each thread
    cdef Codes finer  # the centres' codes, if `zoom` is above 1
    cdef readonly double zoom

    def __init__(self, X, double order, index_t n_centers, Run run, Sketch sketch not None):
        super().__init__(X, order, n_centers, run, sketch)
        self.scores = <int32_t*>self.arena.empty(run.n_threads * PANEL * (n_centers + 1), 4)
        cdef Codes unused
        sketch.make_room(n_centers, &self.finer, &unused)
        self.zoom = 1

    cdef int prepare(self) except -1:
        SketchSearch.prepare(self)
        if self.X.n_samples >= 4 * self.n_centers:
            self.zoom = self.sketch.zoom_in(&self.center_rows, &self.codes, &self.finer)
        return 0

    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil:
        cdef bint by_heads = self.sketch.has_heads
        cdef index_t first
        cdef int size, n_failures = 0
        for first from 0 <= first < count by PANEL:
            size = <int>min(<index_t>PANEL, count - first)
            if by_heads and self.scan_heads(rows + first, size, thread):
                n_failures = 0
                continue
            n_failures += 1
            by_heads &= n_failures < 3  # where heads rule out too little, stop paying for them
            self.scan_codes(rows + first, size, thread)
        return 0

    cdef void scan_codes(self, const index_t* rows, int count, int thread) noexcept nogil:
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
        cdef const Codes* codes = &self.finer if self.zoom > 1 else &self.codes
        cdef double limit, reach
        cdef int32_t score
        cdef int r
        self.sketch.load(rows, count, thread)
        panel_nearest(panel, count, codes, self.n_centers, labels, upper, lower, scores, NULL)
        for r in range(PANEL):
            limits[r] = -FAR
        for r in range(count):
            reach = self.finer_reach(upper[r], panel.excess[r]) if self.zoom > 1 else upper[r]
            self.label[rows[r]], self.gap[rows[r]] = labels[r], (lower[r] - reach) * 0.999999
            if lower[r] > reach:
                continue
            doubtful |= <uint32_t>1 << r
            score = score_limit(codes, reach)
            limit = (<double>score - panel.halves[r]) * self.zoom + 2 if score < FAR else FAR
            limits[r] = <int32_t>limit if limit < FAR else FAR
            others[r] = reach + codes.slack - self.codes.slack if limit < FAR else INFINITY
        if doubtful:
            n_hits = sieve_scores(scores, count, self.n_centers, limits, NULL, hits, &n_pairs)
            self.settle(rows, doubtful, hits, n_hits, others, thread)

    cdef inline double finer_reach(self, double upper, double excess) noexcept nogil:
        """From the bound on a row's least distance by finer codes: a centre whose distance by them
        is above the result is truly farther than that one, by at least as much."""
        cdef double rounding = 0.5 * self.codes.slack, nearest = upper - excess
        cdef double width = 2 * (self.sketch.frame.radius + rounding) / self.zoom
        # No centre is nearer than this, even with what the bound adds for its own rounding.
        cdef double least = nearest - 2e-6 * upper - 60 - rounding
        cdef double slope = width / least if 2 * least > width else 2
        return nearest + slope * (rounding + excess) + 2 * rounding / self.zoom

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
            panel_nearest(
                panel, count, &self.heads, self.n_centers, tried, upper, lower, NULL, NULL
            )
        for r in range(count):
            tried[r] = self.label[rows[r]] if self.has_labels else tried[r]
            for h from 0 <= h < min(own.n_words, 512) by 16:
                prefetch(own.words + rows[min(r + 1, count - 1)] * own.n_words + h)
            best[r], second[r] = pair_score(own, rows[r], &self.codes, tried[r]), FAR
            limits[r] = score_limit(&self.heads, self.reach_of(rows[r], tried[r], best[r]))
        n_hits = panel_within(panel, count, &self.heads, 0, self.n_centers, limits, hits, beyond)
        for h in range(n_hits):
            n_pairs += count_bits(hits[h].mask)
        if not heads_suffice(n_pairs - count, self.n_centers):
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
