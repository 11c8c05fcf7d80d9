"""Distances between int16 codes: a panel of rows, across the lanes, against other codes.

Integer sums are exact, so a score is the same on every instruction set, and 16-bit products run
at twice the rate of float32 ones. Both metrics have the form `half(a) + half(b) - shared(a, b)`:
Euclidean shares the dot product, Manhattan the sum of the lesser coordinates.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from fastcluster_vn._core.types cimport ceil_div, index_t
from fastcluster_vn._simd.codes cimport FAR, PANEL, Codes, Hit, Panel
from fastcluster_vn._simd.vector cimport (
    F_LANES,
    vf,
    vf_from_vi,
    vf_gather,
    vf_le,
    vf_load,
    vf_max,
    vf_splat,
    vf_sqrt,
    vf_store,
    vi,
    vi_bits,
    vi_dot_pairs,
    vi_load,
    vi_lt,
    vi_max,
    vi_min,
    vi_min_pairs,
    vi_select,
    vi_splat,
    vi_store,
    vi_sum,
)

cdef enum:
    STRIP = 2 * F_LANES
    GROUP = 4  # others in one tile: 8 sums, 2 rows, 2 temporaries and 4 results fill 16 registers
    CHUNK = 256  # others whose index fits in the low bits of a score


cdef inline vi shared(vi a, vi b, bint manhattan, vi weights) noexcept nogil:
    return vi_dot_pairs(vi_min_pairs(a, b), weights) if manhattan else vi_dot_pairs(a, b)


cdef inline void tile(
    const int32_t* strip, const Codes* others, index_t first, int size,
    index_t n_words, bint manhattan, vi* sums,
) noexcept nogil:
    """sums[2 * g + v]: the score of vector v against other `first + g`, less the rows' halves."""
    cdef const int32_t* words = others.words + first * n_words
    cdef vi left, right, word, weights = vi_splat(others.weight * 0x10001)
    cdef index_t j
    cdef int g
    for g in range(size):
        sums[2 * g] = sums[2 * g + 1] = vi_splat(others.halves[first + g])
    for j in range(n_words):
        left, right = vi_load(strip + j * STRIP), vi_load(strip + j * STRIP + F_LANES)
        for g in range(size):
            word = vi_splat(words[g * n_words + j])
            sums[2 * g] = sums[2 * g] - shared(left, word, manhattan, weights)
            sums[2 * g + 1] = sums[2 * g + 1] - shared(right, word, manhattan, weights)


cdef inline void store_scores(
    const Panel* panel, int r, const Codes* others, index_t first, int size, bint manhattan,
    int32_t* out,
) noexcept nogil:
    cdef vi sums[2 * GROUP]
    cdef int g, v
    tile(panel.words + r * others.n_words, others, first, size, others.n_words, manhattan, sums)
    for g in range(size):
        for v in range(2):
            vi_store(
                out + g * PANEL + r + v * F_LANES,
                sums[2 * g + v] + vi_load(panel.halves + r + v * F_LANES),
            )


cdef void panel_scores(
    const Panel* panel, int count, const Codes* others, index_t start, index_t stop, int32_t* out
) noexcept nogil:
    """out[(j - start) * PANEL + r] is the score of row r against other j."""
    cdef index_t j
    cdef int r, size
    cdef int32_t* target
    for r from 0 <= r < count by STRIP:
        j = start
        while j < stop:
            size, target = GROUP if j + GROUP <= stop else 1, out + (j - start) * PANEL
            if others.weight and size == GROUP:
                store_scores(panel, r, others, j, GROUP, True, target)
            elif others.weight:
                store_scores(panel, r, others, j, 1, True, target)
            elif size == GROUP:
                store_scores(panel, r, others, j, GROUP, False, target)
            else:
                store_scores(panel, r, others, j, 1, False, target)
            j += size


cdef inline void mark_within(
    const Panel* panel, int r, const Codes* others, index_t first, int size, bint manhattan,
    const int32_t* limits, uint32_t* masks, vi* least,
) noexcept nogil:
    cdef vi sums[2 * GROUP]
    cdef vi score, far
    cdef uint32_t mask
    cdef int g, v
    tile(panel.words + r * others.n_words, others, first, size, others.n_words, manhattan, sums)
    for g in range(size):
        mask = 0
        for v in range(2):
            score = sums[2 * g + v] + vi_load(panel.halves + r + v * F_LANES)
            far = vi_lt(vi_load(limits + r + v * F_LANES), score)
            mask |= <uint32_t>vi_bits(far) << (v * F_LANES)
            least[v] = vi_min(least[v], vi_select(far, score, vi_splat(FAR)))
        masks[g] &= ~(mask << r)


cdef inline void strip_within(
    const Panel* panel, int r, const Codes* others, index_t first, index_t size, bint manhattan,
    const int32_t* limits, uint32_t* masks, int32_t* beyond,
) noexcept nogil:
    cdef vi least[2]
    cdef index_t j
    least[0], least[1] = vi_load(beyond + r), vi_load(beyond + r + F_LANES)
    for j from 0 <= j < size - GROUP + 1 by GROUP:
        mark_within(panel, r, others, first + j, GROUP, manhattan, limits, masks + j, least)
    for j in range(size - size % GROUP, size):
        mark_within(panel, r, others, first + j, 1, manhattan, limits, masks + j, least)
    vi_store(beyond + r, least[0])
    vi_store(beyond + r + F_LANES, least[1])


cdef index_t panel_within(
    const Panel* panel, int count, const Codes* others, index_t start, index_t stop,
    const int32_t* limits, Hit* hits, int32_t* beyond,
) noexcept nogil:
    """List, in order, the others whose score against some row r is at most limits[r].

    Returns their number. `limits` and `beyond` have PANEL items; beyond[r] becomes the least
    score above the limit, or FAR.
    """
    cdef uint32_t masks[64]
    cdef index_t first, j, size, n_hits = 0
    cdef int r
    for r in range(PANEL):
        beyond[r] = FAR
    for first in range(start, stop, 64):
        size = min(64, stop - first)
        for j in range(64):
            masks[j] = 0xFFFFFFFFU >> (PANEL - count)
        for r from 0 <= r < count by STRIP:
            if others.weight:
                strip_within(panel, r, others, first, size, True, limits, masks, beyond)
            else:
                strip_within(panel, r, others, first, size, False, limits, masks, beyond)
        for j in range(size):
            hits[n_hits].other, hits[n_hits].mask = first + j, masks[j]
            n_hits += masks[j] != 0
    return n_hits


cdef inline void keep_two(
    const int32_t* strip, const Codes* others, index_t first, int size, index_t n_words,
    bint manhattan, const int32_t* places, vi* best, vi* second, int32_t* kept,
) noexcept nogil:
    cdef vi sums[2 * GROUP]
    cdef vi key
    cdef int g, v
    tile(strip, others, first, size, n_words, manhattan, sums)
    for g in range(size):
        for v in range(2):
            if kept != NULL:
                vi_store(kept + (first + g) * PANEL + v * F_LANES, sums[2 * g + v])
            key = (sums[2 * g + v] | vi_splat(CHUNK - 1)) - vi_splat(places[g])
            second[v] = vi_min(second[v], vi_max(best[v], key))
            best[v] = vi_min(best[v], key)


cdef int32_t PLACES[CHUNK]
PLACES[:] = range(CHUNK)


cdef inline vf distance_of(vi key, vi half, float margin, const Codes* others) noexcept nogil:
    """Adds in float32, since the key of a missing second is FAR; `margin` covers that too."""
    cdef vf score = vf_from_vi(key) * vf_splat(others.shrink) + vf_from_vi(half)
    score = vf_max(score + vf_splat(margin), vf_splat(0))
    return score * vf_splat(2.0 / others.weight) if others.weight else vf_sqrt(score + score)


cdef inline void strip_nearest(
    const Panel* panel, int r, const Codes* others, index_t n_others, index_t n_words,
    bint manhattan, int group, vi* labels, vi* best, vi* second, int32_t* kept, Tour* tour,
) noexcept nogil:
    cdef const int32_t* strip = panel.words + r * n_words
    cdef const Balls* balls = NULL
    cdef vi chunk_best[2]
    cdef vi chunk_second[2]
    cdef vi sums[2]
    cdef vf reach[2]
    cdef vf room[2]  # for rounding, less the row's half
    cdef vf far
    cdef vi label, near
    cdef index_t first, j, size, chunk = 0, n_chunks = ceil_div(n_others, CHUNK)
    cdef uint64_t entered = 0
    cdef int32_t weight = others.weight if manhattan else 0
    cdef int v
    for v in range(2):
        best[v] = second[v] = vi_splat(FAR)
        labels[v], reach[v] = vi_splat(0), vf_splat(INFINITY)
        room[v] = vf_splat(3 * CHUNK) - vf_from_vi(vi_load(panel.halves + r + v * F_LANES))
    if tour != NULL:
        balls = tour.balls
        chunk, n_chunks = tour.firsts[r], balls.count
    for _ in range(n_chunks):
        first, size = chunk * CHUNK, min(<index_t>CHUNK, n_others - chunk * CHUNK)
        if balls != NULL:
            first, size = balls.starts[chunk], balls.starts[chunk + 1] - balls.starts[chunk]
            tile(strip, &balls.middles, chunk, 1, n_words, manhattan, sums)
            near = vi_splat(0)
            for v in range(2):
                far = reach[v] + vf_splat(balls.radii[chunk])
                far = far * (vf_splat(0.5 * weight) if manhattan else far * vf_splat(0.5))
                near = near | vf_le(vf_from_vi(sums[v]), far + room[v])
            size = size if vi_bits(near) else 0
            entered |= <uint64_t>(size > 0) << (chunk & 63)
        chunk = chunk + 1 if chunk + 1 < n_chunks else 0
        if size == 0:
            continue
        for v in range(2):
            chunk_best[v] = chunk_second[v] = vi_splat(FAR)
        for j from 0 <= j < size - group + 1 by group:
            keep_two(
                strip, others, first + j, group, n_words, manhattan, PLACES + j,
                chunk_best, chunk_second, kept,
            )
        for j in range(size - size % group, size):
            keep_two(
                strip, others, first + j, 1, n_words, manhattan, PLACES + j,
                chunk_best, chunk_second, kept,
            )
        for v in range(2):
            label = vi_splat(<int32_t>first) + (~chunk_best[v] & vi_splat(CHUNK - 1))
            labels[v] = vi_select(vi_lt(chunk_best[v], best[v]), label, labels[v])
            second[v] = vi_min(vi_min(second[v], chunk_second[v]), vi_max(best[v], chunk_best[v]))
            best[v] = vi_min(best[v], chunk_best[v])
        for v in range(0 if balls == NULL else 2):
            reach[v] = vf_splat(1.000002) * (
                distance_of(second[v], vi_load(panel.halves + r + v * F_LANES), 3 * CHUNK, others)
                + vf_load(panel.excess + r + v * F_LANES)
            )
    for v in range(0 if balls == NULL else STRIP):
        tour.entered[r + v] = entered


cdef void panel_nearest(
    const Panel* panel, int count, const Codes* others, index_t n_others,
    int32_t* labels, float* upper, float* lower, int32_t* kept, Tour* tour,
) noexcept nogil:
    """For each row a near other, at most `upper` away; all the rest are at least `lower` away.

    Each output has PANEL items. Rows of over six words may have their scores `kept`, as
    `panel_scores` gives them but less the rows' halves; otherwise a `tour` may spare some.
    """
    cdef vi label[2]
    cdef vi best[2]
    cdef vi second[2]
    cdef vi half
    cdef vf slack = vf_splat(others.slack), near, far
    cdef int32_t* own
    cdef index_t k = n_others, n_words = others.n_words
    cdef int r, v, at
    for r from 0 <= r < count by STRIP:
        own = NULL if kept == NULL else kept + r
        # Narrow rows stay in registers, and meet the others one at a time.
        if others.weight:
            strip_nearest(panel, r, others, k, n_words, True, GROUP, label, best, second, own, tour)
        elif n_words == 1:
            strip_nearest(panel, r, others, k, 1, False, 1, label, best, second, NULL, tour)
        elif n_words == 2:
            strip_nearest(panel, r, others, k, 2, False, 1, label, best, second, NULL, tour)
        elif n_words == 3:
            strip_nearest(panel, r, others, k, 3, False, 1, label, best, second, NULL, tour)
        elif n_words == 4:
            strip_nearest(panel, r, others, k, 4, False, 1, label, best, second, NULL, tour)
        elif n_words == 5:
            strip_nearest(panel, r, others, k, 5, False, 1, label, best, second, NULL, tour)
        elif n_words == 6:
            strip_nearest(panel, r, others, k, 6, False, 1, label, best, second, NULL, tour)
        else:
            strip_nearest(
                panel, r, others, k, n_words, False, GROUP, label, best, second, own, tour
            )
        for v in range(2):
            at = r + v * F_LANES
            half = vi_load(panel.halves + at)
            vi_store(labels + at, label[v])
            near = distance_of(best[v], half, 3 * CHUNK, others) + slack
            near = near + vf_load(panel.excess + at) + vf_gather(others.excess, labels + at)
            far = distance_of(second[v], half, -3 * CHUNK, others) - slack
            vf_store(upper + at, near * vf_splat(1.000001))
            vf_store(lower + at, far * vf_splat(0.999999))


cdef inline int32_t sum_shared(
    const int32_t* a, const int32_t* b, index_t n_words, int32_t weight
) noexcept nogil:
    cdef vi even = vi_splat(0), odd = vi_splat(0), weights = vi_splat(weight * 0x10001)
    cdef index_t j = 0
    while j + STRIP <= n_words:
        even = even + shared(vi_load(a + j), vi_load(b + j), weight, weights)
        odd = odd + shared(vi_load(a + j + F_LANES), vi_load(b + j + F_LANES), weight, weights)
        j += STRIP
    while j < n_words:  # reads past the row, into the next or into the arena's spare line
        even = even + (
            shared(vi_load(a + j), vi_load(b + j), weight, weights)
            & vi_lt(vi_load(PLACES), vi_splat(<int32_t>(n_words - j)))
        )
        j += F_LANES
    return vi_sum(even + odd)


cdef int32_t pair_score(const Codes* a, index_t i, const Codes* b, index_t j) noexcept nogil:
    """The score of one pair, as the tiles give it; about three times their cost per pair."""
    cdef const int32_t* x = a.words + i * a.n_words
    cdef const int32_t* y = b.words + j * a.n_words
    if a.weight:
        return b.halves[j] - sum_shared(x, y, a.n_words, a.weight) + a.halves[i]
    return b.halves[j] - sum_shared(x, y, a.n_words, 0) + a.halves[i]
