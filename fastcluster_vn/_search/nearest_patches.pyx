"""Nearest centres that lie in tight patches, as a map's nodes do, so that most are passed by.

Each patch is within a ball. Rows that had neighbouring centres need the same few balls, so they go
through the tiles together.
"""

cimport cython
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport Rows, rows_of
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.nearest_base cimport MAX_BLOCK
from fastcluster_vn._search.nearest_sketch cimport Doubts, SketchSearch
from fastcluster_vn._search.sketch cimport Sketch
from fastcluster_vn._simd.code_tiles cimport (
    Balls,
    Tour,
    at_most,
    pair_score,
    panel_nearest,
    panel_within,
)
from fastcluster_vn._simd.codes cimport PANEL, Codes, Hit, Panel

import numpy as np


@cython.final
cdef class PatchSearch(SketchSearch):
    """`patch_of` numbers each centre's patch, from 0 and without gaps; a patch has at most 256.

    Any patches give the same labels.
    """

    cdef object by_patch  # the centres' numbers
    cdef object sizes
    cdef Codes patched  # the centres' codes in that order
    cdef Balls balls
    cdef const index_t* center_at
    cdef const index_t* position_of
    cdef const index_t* patch_of
    cdef index_t* scratch  # for each thread, a block's rows in order, then counts
    cdef uint64_t* entered  # for each thread, the patches of each doubtful row

    def __init__(self, X, double order, patch_of, Run run, Sketch sketch not None):
        super().__init__(X, order, len(patch_of), run, sketch, rings=False)  # nodes all move alike
        cdef Codes no_heads
        self.by_patch, self.sizes = np.argsort(patch_of, kind="stable"), np.bincount(patch_of)
        self.center_at = <const index_t*>self.arena.keep(self.by_patch)
        self.position_of = <const index_t*>self.arena.keep(np.argsort(self.by_patch))
        self.patch_of = <const index_t*>self.arena.keep(np.array(patch_of, np.intp))
        self.balls.count = len(self.sizes)
        self.balls.starts = <index_t*>self.arena.keep(np.append(0, self.sizes.cumsum()))
        self.balls.radii = <float*>self.arena.empty(self.balls.count, sizeof(float))
        sketch.make_room(self.n_centers, &self.patched, &no_heads)
        sketch.make_room(self.balls.count, &self.balls.middles, &no_heads)
        self.scratch = <index_t*>self.arena.empty(
            run.n_threads * (MAX_BLOCK + self.n_centers + 16), sizeof(index_t)
        )
        self.entered = <uint64_t*>self.arena.empty(run.n_threads * (MAX_BLOCK + 16), 8)

    cdef int prepare(self) except -1:
        if not self.has_labels:
            return SketchSearch.prepare(self)
        ordered = self.centers[self.by_patch]
        middles = np.add.reduceat(ordered, self.sizes.cumsum() - self.sizes) / self.sizes[:, None]
        cdef Rows rows = rows_of(ordered)
        self.sketch.encode(&rows, &self.patched, NULL)
        rows = rows_of(middles)
        self.sketch.encode(&rows, &self.balls.middles, NULL)
        cdef double excess = 0
        cdef index_t patch, at
        cdef int32_t farthest
        for at in range(self.n_centers):
            excess = max(excess, self.patched.excess[at])
        for patch in range(self.balls.count):
            farthest = 0
            for at in range(self.balls.starts[patch], self.balls.starts[patch + 1]):
                farthest = max(farthest, pair_score(&self.patched, at, &self.balls.middles, patch))
            self.balls.radii[patch] = <float>(
                1.000002 * (at_most(&self.patched, farthest) + self.patched.slack + excess)
            )
        return 0

    cdef const index_t* in_order(
        self, const index_t* rows, index_t count, int thread
    ) noexcept nogil:
        """The rows by the position of their last centre."""
        cdef index_t* ordered = self.scratch + thread * (MAX_BLOCK + self.n_centers + 16)
        cdef index_t* starts = ordered + MAX_BLOCK
        cdef const index_t* position_of = self.position_of
        cdef const int32_t* label = self.label
        cdef index_t t, at
        memset(starts, 0, (self.n_centers + 1) * sizeof(index_t))
        for t in range(count):
            starts[position_of[label[rows[t]]] + 1] += 1
        for at in range(self.n_centers):
            starts[at + 1] += starts[at]
        for t in range(count):
            at = position_of[label[rows[t]]]
            ordered[starts[at]] = rows[t]
            starts[at] += 1
        return ordered

    cdef index_t block_size(self, index_t n_rows) noexcept:
        return min(<index_t>MAX_BLOCK, 2 * SketchSearch.block_size(self, n_rows))

    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil:
        if not self.has_labels:
            return SketchSearch.scan(self, rows, count, thread)
        cdef int32_t labels[PANEL]
        cdef float upper[PANEL]
        cdef float lower[PANEL]
        cdef Panel* panel = &self.sketch.benches[thread].panel
        cdef Doubts* doubts = self.doubts + thread
        cdef uint64_t* entered = self.entered + thread * (MAX_BLOCK + 16)
        cdef Tour tour
        cdef index_t first, n_doubts = 0
        cdef int r, size
        rows, doubts.count, tour.balls = self.in_order(rows, count, thread), 0, &self.balls
        for first from 0 <= first < count by PANEL:
            size = <int>min(<index_t>PANEL, count - first)
            for r in range(size):
                tour.firsts[r] = self.patch_of[self.label[rows[first + r]]]
            self.sketch.load(rows + first, size, thread)
            panel_nearest(
                panel, size, &self.patched, self.n_centers, labels, upper, lower, NULL, &tour
            )
            for r in range(size):
                labels[r], entered[n_doubts] = <int32_t>self.center_at[labels[r]], tour.entered[r]
                n_doubts += not lower[r] - upper[r] > 0
            self.record(rows + first, size, labels, upper, lower, doubts)
        self.decide(thread)
        return 0

    cdef index_t rivals(
        self, index_t first, int count, const int32_t* limits, Hit* hits, double* others, int thread
    ) noexcept nogil:
        """Only within the patches that these rows have entered."""
        if not self.has_labels:
            return SketchSearch.rivals(self, first, count, limits, hits, others, thread)
        cdef int32_t beyond[PANEL]
        cdef Panel* panel = &self.sketch.benches[thread].panel
        cdef index_t patch, h, run = 0, n_hits = 0
        cdef uint64_t wanted = 0
        cdef int r
        for r in range(count):
            others[r] = self.doubts[thread].reach[first + r]
            wanted |= self.entered[thread * (MAX_BLOCK + 16) + first + r]
        for patch in range(self.balls.count + 1):
            if patch == self.balls.count or not wanted >> (patch & 63) & 1:
                if run < patch:
                    n_hits += panel_within(
                        panel, count, &self.patched, self.balls.starts[run],
                        self.balls.starts[patch], limits, hits + n_hits, beyond,
                    )
                run = patch + 1
        for h in range(n_hits):
            hits[h].other = self.center_at[hits[h].other]
        return n_hits
