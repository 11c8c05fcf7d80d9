# Distances in any metric, without the GIL. `metric.Metric.read` makes the Points.
#
# A "reduced" distance is a cheaper number in the same order, such as the square of the Euclidean
# one. Only a callable metric raises anything but MemoryError, and its run has one thread.
cimport cython
from cpython.object cimport PyObject
from libc.math cimport sqrt

from fastcluster_vn._core.arrays cimport FLOAT64, Arena, Rows
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.sparse_rows cimport SparseRows
from fastcluster_vn._simd.distances cimport AS_IS, SQUARE_ROOT, Formula, finish_all


cdef enum Storage:
    DENSE  # `rows`: C-ordered float64 or float32 coordinates; exact tiles take any Rows
    SPARSE  # `sparse`
    MATRIX  # `rows`: precomputed distances, in any layout
    GRAPH  # `sparse`: precomputed distances, infinite where none is stored
    CALLABLE


cdef struct PointSet:
    Storage storage
    Formula formula
    index_t n_samples
    double cost  # of one pair in a tile, in nanoseconds: a guess for `parallel_for`
    Rows rows
    SparseRows sparse
    const index_t* ids  # MATRIX and GRAPH: each point's row and column, or NULL for 0, 1, ...
    PyObject* owner


cdef struct Packed:
    const PointSet* points
    index_t n_samples
    index_t* ids  # the point in each slot
    double* strips  # DENSE
    SparseRows by_column  # SPARSE; its `starts` are NULL once a slot has changed


@cython.final
cdef class Points:
    cdef PointSet view
    cdef readonly object metric
    cdef readonly object data
    cdef readonly object ids
    cdef public object source
    cdef Arena arena
    cdef int read_formula(self, str name) except -1


@cython.final
cdef class Panel:
    cdef Packed view
    cdef readonly Points points
    cdef Arena arena


# From point i of `a` to point j of `b`. At `predict`, `a` holds the new rows.
cdef double reduced_between(
    const PointSet* a, index_t i, const PointSet* b, index_t j
) except -1 nogil

# out[r * out_step + j - start] is from point `rows[first + r]` of `a` (`first + r` if `rows` is
# NULL) to slot j of `b`, for r < n_rows and start <= j < stop. Any shape works; the fastest have
# a multiple of 8 rows and slots, and for SPARSE, thousands of slots.
cdef int reduced_tile(
    const PointSet* a, const index_t* rows, index_t first, index_t n_rows, const Packed* b,
    index_t start, index_t stop, double* out, index_t out_step
) except -1 nogil
cdef int distance_tile(
    const PointSet* a, const index_t* rows, index_t first, index_t n_rows, const Packed* b,
    index_t start, index_t stop, double* out, index_t out_step
) except -1 nogil

# Put point `i` of the panel's own points in `slot`.
cdef void put_point(Packed* panel, index_t slot, index_t i) noexcept nogil

# The largest reduced distance whose distance is at most `distance`; too slow for inner loops.
cdef double to_reduced(const PointSet* a, double distance) noexcept nogil


cdef inline double to_distance(const PointSet* a, double reduced) noexcept nogil:
    if a.formula.finish == SQUARE_ROOT:
        return sqrt(reduced)
    if a.formula.finish != AS_IS:
        finish_all(&a.formula, &reduced, 1)
    return reduced


cdef inline double distance_between(
    const PointSet* a, index_t i, const PointSet* b, index_t j
) except -1 nogil:
    return to_distance(a, reduced_between(a, i, b, j))


cdef inline index_t id_of(const PointSet* a, index_t i) noexcept nogil:
    return i if a.ids == NULL else a.ids[i]


cdef inline double matrix_item(const Rows* D, index_t row, index_t column) noexcept nogil:
    cdef const char* item = D.data + row * D.row_step + column * D.column_step
    return (<const double*>item)[0] if D.item == FLOAT64 else (<const float*>item)[0]
