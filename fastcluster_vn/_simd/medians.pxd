# An array of `count` values or weights has SPARE more items, which may be overwritten.
from fastcluster_vn._core.types cimport index_t

cdef enum:
    SPARE = 17


cdef struct Bands:
    # For each column of one cluster: an anchor near its median, and the other values near that.
    # The arrays of one item a column are padded to a multiple of 8, with zeros.
    double* anchors
    double* lows  # a band holds the values strictly between these two
    double* highs
    double* below  # the weight of the values below the anchor
    double* up_to  # and of those not above it
    double* sides  # two a column: the weight of the entries below the anchor, and above it
    index_t* counts  # of entries; past `room` they are lost
    index_t room
    double unit  # the rows' mean weight
    double* values  # room + SPARE for each column
    double* weights  # negative for a value that has left


cdef void sift_row(
    const double* row, double weight, index_t n_features, Bands* bands
) noexcept nogil
cdef double column_median(
    double* values, double* weights, index_t count, double half, double guess, Bands* bands,
    index_t j, double* scratch,
) noexcept nogil
cdef double median_in_band(
    Bands* bands, index_t j, double half, double guess, double* scratch
) noexcept nogil
cdef double weighted_select(
    double* values, double* weights, index_t count, double target, double guess, double* scratch
) noexcept nogil
