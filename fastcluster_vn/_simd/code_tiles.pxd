from libc.math cimport ceil, sqrt
from libc.stdint cimport int32_t, uint64_t

from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.codes cimport FAR, PANEL, Codes, Hit, Panel


cdef struct Balls:
    # Runs of up to 256 codes, each within a ball. A radius also covers twice the slack and any
    # code's excess, so nothing in a ball that a row passes by is within that row's `upper`.
    index_t count
    index_t* starts  # and the last one's end
    Codes middles
    float* radii


cdef struct Tour:
    # A panel's way through the balls.
    const Balls* balls
    index_t firsts[PANEL]  # for each row, the ball to begin with
    uint64_t entered[PANEL]  # bit (ball % 64) is set for each that the row did not pass by


cdef void panel_scores(
    const Panel* panel, int count, const Codes* others, index_t start, index_t stop, int32_t* out
) noexcept nogil
cdef index_t panel_within(
    const Panel* panel, int count, const Codes* others, index_t start, index_t stop,
    const int32_t* limits, Hit* hits, int32_t* beyond,
) noexcept nogil
cdef void panel_nearest(
    const Panel* panel, int count, const Codes* others, index_t n_others,
    int32_t* labels, float* upper, float* lower, int32_t* kept, Tour* tour,
) noexcept nogil
cdef int32_t pair_score(const Codes* a, index_t i, const Codes* b, index_t j) noexcept nogil


# A Euclidean score is half the codes' squared distance, less up to 1 for rounding.
cdef inline double at_least(const Codes* codes, int32_t score) noexcept nogil:
    """A lower bound on the scaled distance of two rows with this score, or a higher one."""
    if codes.weight:
        return 2.0 * score / codes.weight - codes.slack
    return sqrt(2.0 * max(score, 0)) - codes.slack


cdef inline double at_most(const Codes* codes, int32_t score) noexcept nogil:
    """An upper bound on it, once both rows' excess is added."""
    if codes.weight:
        return 2.0 * (score + 1.0) / codes.weight + codes.slack
    return sqrt(2.0 * (score + 1.0)) + codes.slack


cdef inline int32_t score_limit(const Codes* codes, double distance) noexcept nogil:
    """No two rows within this scaled distance have a higher score."""
    cdef double reach = distance + codes.slack
    cdef double score = ceil(0.5 * reach * (codes.weight if codes.weight else reach))
    return <int32_t>score if score < FAR else FAR
