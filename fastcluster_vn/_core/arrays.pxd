cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport malloc

from fastcluster_vn._core.types cimport index_t


cdef enum Item:
    FLOAT64
    FLOAT32
    INT64
    INT32
    UINT8


cdef struct Rows:
    # A 2-D array of any layout, read in place. Whoever holds this keeps the array alive.
    const char* data
    index_t n_samples
    index_t n_features
    index_t row_step  # in bytes
    index_t column_step
    Item item
    bint packed  # the items of a row are adjacent


cdef Rows rows_of(object X) except *
cdef bint read_rows(object X, Rows* rows) noexcept
cdef bint is_aligned(object array) noexcept
cdef void* address(object array) except? NULL
cdef object new_vector(index_t count, Item item)
cdef object new_matrix(index_t n_rows, index_t n_columns, Item item)
cdef object new_floats(int n_axes, index_t count, index_t width)


cdef inline index_t size_of(Item item) noexcept nogil:
    return 8 if item == FLOAT64 or item == INT64 else 1 if item == UINT8 else 4


cdef inline bint is_c_ordered(const Rows* X) noexcept nogil:
    return X.packed and (X.n_samples <= 1 or X.row_step == X.n_features * size_of(X.item))


@cython.final
cdef class Arena:
    cdef list arrays
    cdef void* empty(self, index_t count, size_t item_size) except NULL
    cdef void* zeros(self, index_t count, size_t item_size) except NULL
    cdef void* keep(self, object array) except? NULL
    cdef const double* floats(
        self, object values, int n_axes, index_t count, index_t width
    ) except NULL


cdef enum:
    ON_STACK = 2048  # float64 values


cdef inline double* scratch(index_t count, double* on_stack) except NULL nogil:
    """Room for `count` values. The caller frees it, unless it is the caller's own array."""
    cdef double* memory = on_stack if count <= ON_STACK else <double*>malloc(count * sizeof(double))
    if memory == NULL:
        with gil:
            raise MemoryError()
    return memory


ctypedef fused stored:
    double
    float
    int64_t
    int32_t
    uint8_t


cdef inline void _widen(const stored* row, const Rows* X, double* out) noexcept nogil:
    cdef index_t j, n_features = X.n_features, step = X.column_step
    if X.packed:
        for j in range(n_features):
            out[j] = <double>row[j]
    else:
        for j in range(n_features):
            out[j] = <double>(<const stored*>(<const char*>row + j * step))[0]


cdef inline void copy_row(const Rows* X, index_t i, double* out) noexcept nogil:
    """Write row `i` to `out` in float64."""
    cdef const char* row = X.data + i * X.row_step
    if X.item == FLOAT64:
        _widen(<const double*>row, X, out)
    elif X.item == FLOAT32:
        _widen(<const float*>row, X, out)
    elif X.item == INT64:
        _widen(<const int64_t*>row, X, out)
    elif X.item == INT32:
        _widen(<const int32_t*>row, X, out)
    else:
        _widen(<const uint8_t*>row, X, out)


cdef inline const double* get_row(const Rows* X, index_t i, double* buffer) noexcept nogil:
    """Row `i` in float64: in place if it is stored so, else written to `buffer`."""
    if X.item == FLOAT64 and X.packed:
        return <const double*>(X.data + i * X.row_step)
    copy_row(X, i, buffer)
    return buffer
