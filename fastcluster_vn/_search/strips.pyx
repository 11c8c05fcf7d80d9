"""Pairs within a limit, by tiles: on the int16 sketch where there is one, and else exact.

The sketch's tiles only list candidates. A caller confirms those that it still cares about, which
in dense data is few of them.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._search.points cimport reduced_between, reduced_tile
from fastcluster_vn._search.points cimport Panel as PackedPoints
from fastcluster_vn._search.screen cimport heads_suffice
from fastcluster_vn._simd.code_tiles cimport (
    at_least,
    at_most,
    pair_score,
    panel_within,
    score_limit,
)
from fastcluster_vn._simd.leaves cimport count_bits
from fastcluster_vn._simd.panels cimport pack_panel

import numpy as np

from fastcluster_vn._search.neighbors import sketch_of, suits_codes


cdef int room_for_strip(const Codes* source, Codes* codes, Arena arena) except -1:
    codes[0] = source[0]
    codes.words = <int32_t*>arena.empty(MAX_STRIP, 4 * source.n_words)
    codes.halves = <int32_t*>arena.empty(MAX_STRIP, sizeof(int32_t))
    codes.excess = <float*>arena.empty(MAX_STRIP, sizeof(float))
    return 0


cdef void gather(const Codes* source, const Strip* strip, Codes* codes) noexcept nogil:
    cdef index_t slot, row, n_words = source.n_words
    for slot in range(strip.size):
        row = strip.rows[slot]
        memcpy(codes.words + slot * n_words, source.words + row * n_words, 4 * n_words)
        codes.halves[slot], codes.excess[slot] = source.halves[row], source.excess[row]


@cython.final
cdef class StripSearch:
    """Searches for `queries` among up to MAX_STRIP of `targets` at a time. For one run only."""

    def __init__(self, Points queries, Points targets, Run run):
        self.queries, self.targets, self.arena = queries, targets, Arena()
        cdef Strip* strip = &self.strip
        cdef Sweep* sweep
        cdef int thread
        strip.queries, strip.targets = &queries.view, &targets.view
        if suits_codes(targets, queries):
            self.sketch = sketch_of(targets, run)
            strip.scale = self.sketch.frame.scale
            strip.query_codes, strip.query_heads = self.sketch.codes, self.sketch.heads
            if queries is not targets:
                self.sketch.make_room(len(queries), &strip.query_codes, &strip.query_heads)
                self.sketch.encode(&queries.view.rows, &strip.query_codes, &strip.query_heads)
            room_for_strip(&self.sketch.codes, &strip.codes, self.arena)
            room_for_strip(&self.sketch.heads, &strip.heads, self.arena)
        self.sweeps = <Sweep*>self.arena.empty(run.n_threads, sizeof(Sweep))
        for thread in range(run.n_threads):
            sweep = &self.sweeps[thread]
            sweep.strip, sweep.hits = strip, <Hit*>self.arena.empty(MAX_STRIP + 1, sizeof(Hit))
            if self.sketch is None:
                sweep.tile = <double*>self.arena.empty(PANEL * MAX_STRIP, sizeof(double))
            else:
                sweep.panel.words = <int32_t*>self.arena.zeros(PANEL, 4 * strip.codes.n_words)

    @property
    def is_sketched(self):
        return self.sketch is not None

    cdef int aim(self, object rows) except -1:
        """Make these targets the strip."""
        if self.sketch is None:
            return self.aim_packed(PackedPoints(self.targets, rows), 0, len(rows))
        cdef Strip* strip = &self.strip
        cdef Arena holder = Arena()
        strip.rows = <const index_t*>holder.keep(np.array(rows, np.intp))
        strip.size, strip.packed, self.aimed_at = len(rows), NULL, holder
        strip.cost = (0.2 + 0.02 * min(strip.codes.n_words, 64)) * strip.size
        gather(&self.sketch.codes, strip, &strip.codes)
        if self.sketch.has_heads:
            gather(&self.sketch.heads, strip, &strip.heads)
        return 0

    cdef int aim_packed(self, object panel, index_t start, index_t stop) except -1:
        """Make some slots of a `points.Panel` the strip. Not for a search with a sketch."""
        cdef Strip* strip = &self.strip
        self.aimed_at = panel
        strip.packed, strip.offset = &(<PackedPoints?>panel).view, start
        strip.rows, strip.size = strip.packed.ids + start, stop - start
        strip.cost = strip.targets.cost * strip.size
        return 0


cdef void set_limit(Sweep* sweep, int r, double limit) noexcept nogil:
    sweep.limits[r] = limit
    sweep.radii[r] = sweep.strip.scale * (limit if sweep.strip.codes.weight else sqrt(limit))


cdef index_t exact_candidates(Sweep* sweep, int count) except -1 nogil:
    cdef const Strip* strip = sweep.strip
    cdef uint32_t masks[MAX_STRIP]
    cdef const double* line
    cdef index_t slot, n_hits = 0, size = strip.size
    cdef double limit
    cdef int r
    reduced_tile(
        strip.queries, sweep.rows, 0, count, strip.packed, strip.offset, strip.offset + size,
        sweep.tile, size,
    )
    memset(masks, 0, size * sizeof(uint32_t))
    for r in range(count):
        line, limit = sweep.tile + r * size, sweep.limits[r]
        for slot in range(size):
            masks[slot] |= 1U << r if line[slot] <= limit else 0
    for slot in range(size):
        sweep.hits[n_hits].other, sweep.hits[n_hits].mask = slot, masks[slot]
        n_hits += masks[slot] != 0
    return n_hits


cdef index_t coded_candidates(
    Sweep* sweep, int count, const Codes* queries, const Codes* slots
) noexcept nogil:
    cdef int32_t limits[PANEL]
    cdef int32_t beyond[PANEL]
    cdef int r
    for r in range(PANEL):
        limits[r] = score_limit(slots, sweep.radii[min(r, count - 1)])
    pack_panel(queries, sweep.rows, count, &sweep.panel)
    return panel_within(&sweep.panel, count, slots, 0, sweep.strip.size, limits, sweep.hits, beyond)


cdef index_t find_candidates(Sweep* sweep, const index_t* rows, int count) except -1 nogil:
    cdef const Strip* strip = sweep.strip
    cdef index_t i, n_hits, n_pairs = 0
    sweep.rows = rows
    if strip.packed != NULL:
        return exact_candidates(sweep, count)
    if strip.query_heads.words != NULL:
        n_hits = coded_candidates(sweep, count, &strip.query_heads, &strip.heads)
        for i in range(n_hits):
            n_pairs += count_bits(sweep.hits[i].mask)
        if heads_suffice(n_pairs, strip.size):
            return n_hits
    return coded_candidates(sweep, count, &strip.query_codes, &strip.codes)


cdef inline int32_t score_of(const Sweep* sweep, int r, index_t slot) noexcept nogil:
    return pair_score(&sweep.strip.query_codes, sweep.rows[r], &sweep.strip.codes, slot)


cdef inline double exact(const Sweep* sweep, int r, index_t slot) except -1 nogil:
    cdef const Strip* strip = sweep.strip
    return reduced_between(strip.queries, sweep.rows[r], strip.targets, strip.rows[slot])


cdef int is_within(const Sweep* sweep, int r, index_t slot) except -1 nogil:
    cdef const Strip* strip = sweep.strip
    if strip.packed != NULL:
        return True
    cdef int32_t score = score_of(sweep, r, slot)
    if at_least(&strip.codes, score) > sweep.radii[r]:
        return False
    cdef double excess = strip.query_codes.excess[sweep.rows[r]] + strip.codes.excess[slot]
    if at_most(&strip.codes, score) + excess < sweep.radii[r]:
        return True
    return exact(sweep, r, slot) <= sweep.limits[r]


cdef double reduced_within(const Sweep* sweep, int r, index_t slot) except -1 nogil:
    if sweep.strip.packed != NULL:
        return sweep.tile[r * sweep.strip.size + slot]
    if at_least(&sweep.strip.codes, score_of(sweep, r, slot)) > sweep.radii[r]:
        return INFINITY
    return exact(sweep, r, slot)
