from libc.stdint cimport int32_t, uint32_t

from fastcluster_vn._core.arrays cimport Rows
from fastcluster_vn._core.types cimport index_t

cdef enum:
    PANEL = 32  # rows that go through a tile together
    FAR = 0x7FFFFFFF


cdef struct Frame:
    # A row's code is (row - origin) * scale, drawn in to `radius` and rounded to int16.
    const double* origin
    double scale
    double radius
    int32_t weight  # 0 for Euclidean; for Manhattan, the score of a distance of 2


cdef struct Codes:
    # The distance between two codes is at most `slack` above the rows' scaled distance, and at
    # most `slack` plus both rows' `excess` below it. Tiles give it as an integer score.
    int32_t* words  # n_words for each row, two coordinates in each
    int32_t* halves  # each row's own share of a score
    float* excess  # how far a row was drawn in: 0 for nearly all, infinite if it is not finite
    index_t n_words
    int32_t weight
    float slack
    float shrink  # 1, or less for codes on a finer scale, which only `panel_nearest` takes


cdef struct Panel:
    int32_t* words  # PANEL * n_words, in an order that suits the instruction set
    int32_t halves[PANEL]
    float excess[PANEL]


cdef struct Hit:
    index_t other
    uint32_t mask  # bit r stands for row r of the panel


# `scratch` holds 10 * (n_features + 1) doubles.
cdef void encode_panel(
    const Rows* X, const index_t* rows, int count, const Frame* frame, Panel* panel, double* scratch
) noexcept nogil
cdef void encode_rows(
    const Rows* X, index_t first, int count, const Frame* frame, Codes* codes, Panel* panel,
    double* scratch,
) noexcept nogil
