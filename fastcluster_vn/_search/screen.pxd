# Which pairs of a panel of rows and a run of others may be within their limits, by their codes.
# Both sides are consecutive and may have limits, which fall as scores come in. `strips` serves
# chosen rows and fixed radii instead, and needs no scores.
from libc.stdint cimport int32_t, uint64_t

from fastcluster_vn._core.arrays cimport Arena
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.sketch cimport Bench
from fastcluster_vn._simd.code_tiles cimport at_most, pair_score, panel_scores, score_limit
from fastcluster_vn._simd.codes cimport FAR, PANEL, Codes, Hit
from fastcluster_vn._simd.leaves cimport pop_bit
from fastcluster_vn._simd.panels cimport pack_run
from fastcluster_vn._simd.sieve cimport sieve_scores


cdef enum:
    RUN = 64  # others at a time
    NONE = -2147483647  # a limit that no score meets
    REST = 8  # runs for which heads are not tried after they let too much pass


cdef struct Side:
    const Codes* codes
    const Codes* heads  # or NULL
    int32_t* limits  # the highest score of interest for each point, or NULL
    int32_t* head_limits


cdef struct Pair:
    int32_t row  # counted from the panel's first
    int32_t score
    index_t other


cdef struct Screen:
    const Side* rows
    const Side* others
    Bench* bench
    index_t first
    int count
    bint packed  # the panel of whole codes is made only when it is needed
    int resting
    Pair pairs[RUN * PANEL]


cdef inline Side side_of(const Codes* codes, const Codes* heads, bint has_heads) noexcept:
    cdef Side side
    side.codes, side.heads = codes, heads if has_heads else NULL
    side.limits = side.head_limits = NULL
    return side


cdef inline void add_limits(Side* side, index_t count, Arena arena) except *:
    """At first every score is of interest."""
    cdef index_t i
    side.limits = <int32_t*>arena.empty(2 * (count + PANEL), sizeof(int32_t))
    side.head_limits = side.limits + count + PANEL
    for i in range(2 * (count + PANEL)):
        side.limits[i] = FAR


cdef inline void set_limit(const Side* side, index_t i, int32_t score) noexcept nogil:
    side.limits[i] = score
    if side.heads != NULL:  # so wide that heads drop no pair that codes would keep
        side.head_limits[i] = (
            NONE if score == NONE else score_limit(side.heads, at_most(side.codes, max(score, 0)))
        )


cdef inline bint heads_suffice(index_t n_passed, index_t n_others) noexcept nogil:
    """Whether to score the pairs that passed one by one; each costs about four in a tile."""
    return 4 * n_passed <= PANEL * n_others


cdef inline void open_screen(
    Screen* screen, const Side* rows, index_t first, index_t count, const Side* others, Bench* bench
) noexcept nogil:
    screen.rows, screen.others, screen.bench = rows, others, bench
    screen.first, screen.count, screen.packed, screen.resting = first, count, False, 0
    if rows.heads != NULL:
        pack_run(rows.heads, first, screen.count, &bench.head_panel)


cdef inline index_t screen_run(Screen* screen, index_t start, index_t stop) noexcept nogil:
    """Fill `pairs` for up to RUN others, in their order, and return how many there are."""
    cdef const Side* rows = screen.rows
    cdef const Side* others = screen.others
    cdef int32_t scores[RUN * PANEL]
    cdef Hit hits[RUN + 1]
    cdef index_t h, r, j, n_hits = 0, n_pairs = 0
    cdef bint by_heads = rows.heads != NULL and screen.resting == 0, mutual = others.limits != NULL
    cdef int32_t score, other_limit
    cdef uint64_t mask
    screen.resting = max(screen.resting - 1, 0)
    if by_heads:
        panel_scores(&screen.bench.head_panel, screen.count, others.heads, start, stop, scores)
        n_hits = sieve_scores(
            scores, screen.count, stop - start, rows.head_limits + screen.first,
            others.head_limits + start if mutual else NULL, hits, &n_pairs,
        )
        if not heads_suffice(n_pairs, stop - start):
            by_heads, screen.resting = False, REST
    if not by_heads:
        if not screen.packed:
            pack_run(rows.codes, screen.first, screen.count, &screen.bench.panel)
            screen.packed = True
        panel_scores(&screen.bench.panel, screen.count, others.codes, start, stop, scores)
        n_hits = sieve_scores(
            scores, screen.count, stop - start, rows.limits + screen.first,
            others.limits + start if mutual else NULL, hits, &n_pairs,
        )
    n_pairs = 0
    for h in range(n_hits):
        mask, j = hits[h].mask, start + hits[h].other
        other_limit = others.limits[j] if mutual else NONE
        while mask:
            r = pop_bit(&mask)
            if by_heads:
                score = pair_score(rows.codes, screen.first + r, others.codes, j)
            else:
                score = scores[hits[h].other * PANEL + r]
            screen.pairs[n_pairs] = Pair(r, score, j)
            n_pairs += score <= max(rows.limits[screen.first + r], other_limit)
    return n_pairs
