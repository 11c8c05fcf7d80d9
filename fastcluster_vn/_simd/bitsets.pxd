from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fastcluster_vn._core.types cimport index_t


cdef void interval_planes(
    const char* column,
    bint single,
    index_t step,
    index_t count,
    const double* edges,
    int n_intervals,
    int n_planes,
    index_t n_words,
    uint64_t* out,
    const char* ahead,
) noexcept nogil
cdef void select_code(
    const uint64_t* planes, int n_planes, index_t n_words, int code, uint64_t* out
) noexcept nogil
cdef void count_intersections(
    const uint64_t* sets,
    index_t n_words,
    const int32_t* members,
    index_t n_groups,
    index_t size,
    uint64_t* prefixes,
    int64_t* counts,
) noexcept nogil
cdef void label_bits(uint64_t rows, int64_t label, int64_t* labels, index_t room) noexcept nogil
cdef void plane_digits(
    const uint64_t* planes, int n_planes, index_t n_words, uint8_t last, uint8_t* out
) noexcept nogil
cdef void count_cells(
    const uint8_t** digits, index_t n_axes, index_t n_words, index_t radix, uint32_t* table
) noexcept nogil
cdef void sum_margins(
    const uint32_t* table, index_t height, index_t width, uint32_t* by_row, uint32_t* by_column
) noexcept nogil
