# Dense or CSR rows behind the few operations that centre-based methods need.
from fastcluster_vn._core.arrays cimport Arena, Rows, read_rows
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.sparse_rows cimport SparseRows, sparse_rows_of
from fastcluster_vn._simd.row_ops cimport add_exactly, row_add, row_add_exactly, row_dot


cdef struct Table:
    index_t n_samples
    index_t n_features
    double n_stored  # in an average row
    bint is_sparse
    Rows rows
    SparseRows sparse


cdef inline int read_table(object X, Arena arena, Table* table) except -1:
    arena.arrays.append(X)
    table.is_sparse = not read_rows(X, &table.rows)
    if table.is_sparse:
        table.n_samples, table.n_features = X.shape
        table.n_stored = X.nnz / max(1.0, <double>table.n_samples)
        table.sparse = sparse_rows_of(X, arena)
    else:
        table.n_samples, table.n_features = table.rows.n_samples, table.rows.n_features
        table.n_stored = table.n_features
    return 0


cdef inline double* new_buffers(const Table* X, Arena arena, int n_threads) except NULL:
    return <double*>arena.empty(n_threads * (X.n_features + 16), sizeof(double))


cdef inline double* own_buffer(const Table* X, double* buffers, int thread) noexcept nogil:
    """A thread's room for one row, on cache lines of its own."""
    return buffers + thread * (X.n_features + 16)


cdef inline double table_dot(
    const Table* X, index_t i, const double* vector, double* buffer
) noexcept nogil:
    if not X.is_sparse:
        return row_dot(&X.rows, i, vector, buffer)
    cdef double total = 0
    cdef index_t at
    for at in range(X.sparse.starts[i], X.sparse.starts[i + 1]):
        total += X.sparse.values[at] * vector[X.sparse.columns[at]]
    return total


cdef inline void table_add(
    const Table* X, index_t i, double weight, double* sums, double* errors, double* buffer
) noexcept nogil:
    """sums += weight * row. Rounding errors are kept in `errors`, unless it is NULL."""
    cdef index_t at, j
    if X.is_sparse:
        for at in range(X.sparse.starts[i], X.sparse.starts[i + 1]):
            j = X.sparse.columns[at]
            if errors == NULL:
                sums[j] += weight * X.sparse.values[at]
            else:
                add_exactly(weight * X.sparse.values[at], sums + j, errors + j)
    elif errors == NULL:
        row_add(&X.rows, i, weight, sums, buffer)
    else:
        row_add_exactly(&X.rows, i, weight, sums, errors, buffer)
