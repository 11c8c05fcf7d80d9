"""Distances between CSR rows, at a cost that follows the columns that two rows share.

A sum of terms is both rows' own sums, less what their shared columns save. Where that cancels,
the pair is added again from its differences, in column order, as dense rows are.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastcluster_vn._simd.distances cimport ABSOLUTES, BITS, LARGEST, POWERS, SQUARES, power_of

import numpy as np

cdef double CANCELLED = 0.125  # of the rows' own sums: at most three bits are lost above it


cdef union Number:
    double value
    int64_t bits


cdef SparseRows sparse_rows_of(object X, Arena arena) except *:
    if X.shape[1] >= 2**31:
        raise ValueError(f"Sparse X has {X.shape[1]:,} columns; the limit is {2**31 - 1:,}.")
    cdef SparseRows rows
    rows.starts = <const index_t*>arena.keep(np.ascontiguousarray(X.indptr, np.intp))
    rows.columns = <const int32_t*>arena.keep(np.ascontiguousarray(X.indices, np.int32))
    rows.values = <const double*>arena.keep(np.ascontiguousarray(X.data, np.float64))
    rows.sizes = NULL
    return rows


cdef inline double term(int kind, double p, double gap) noexcept nogil:
    if kind == SQUARES:
        return gap * gap
    if kind == ABSOLUTES or kind == LARGEST:
        return fabs(gap)
    if kind == POWERS:
        return power_of(fabs(gap), p)
    return gap != 0


cdef inline double saving(int kind, double p, double x, double y) noexcept nogil:
    if kind == SQUARES:
        return 2 * x * y
    return term(kind, p, x) + term(kind, p, y) - term(kind, p, x - y)


cdef const double* row_sizes(
    const Formula* f, const SparseRows* X, index_t n_samples, Arena arena
) except NULL:
    cdef double* sizes = <double*>arena.empty(n_samples, sizeof(double))
    cdef index_t i, at
    cdef double size
    for i in range(n_samples):
        size = 0
        for at in range(X.starts[i], X.starts[i + 1]):
            size += term(f.term, f.p, X.values[at])
        sizes[i] = size
    return sizes


cdef index_t first_from(const SparseRows* X, index_t i, index_t column) noexcept nogil:
    """Where row `i` stores `column` or the first one after it."""
    cdef index_t middle, low = X.starts[i], high = X.starts[i + 1]
    while low < high and column > 0:
        middle = (low + high) >> 1
        if X.columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low


cdef double from_differences(
    const Formula* f, const SparseRows* a, index_t i, const SparseRows* b, index_t j
) noexcept nogil:
    cdef index_t s = a.starts[i], t = b.starts[j], s_end = a.starts[i + 1], t_end = b.starts[j + 1]
    cdef double value, total = 0
    cdef bint in_a, in_b
    while s < s_end or t < t_end:
        in_a = t == t_end or (s < s_end and a.columns[s] <= b.columns[t])
        in_b = s == s_end or (t < t_end and b.columns[t] <= a.columns[s])
        value = term(f.term, f.p, (a.values[s] if in_a else 0) - (b.values[t] if in_b else 0))
        total = max(total, value) if f.term == LARGEST else total + value
        s += in_a
        t += in_b
    return total


cdef inline double from_saving(
    const Formula* f, const SparseRows* a, index_t i, const SparseRows* b, index_t j, double saved
) noexcept nogil:
    cdef double both = a.sizes[i] + b.sizes[j]
    if f.term == BITS:
        return (both - saved) / max(both - saved / 2, 1.0)
    if both - saved < CANCELLED * both:
        return from_differences(f, a, i, b, j)
    return both - saved


cdef double sparse_pair(
    const Formula* f, const SparseRows* a, index_t i, const SparseRows* b, index_t j
) noexcept nogil:
    if f.term == LARGEST:
        return from_differences(f, a, i, b, j)
    cdef index_t s = a.starts[i], t = b.starts[j], s_end = a.starts[i + 1], t_end = b.starts[j + 1]
    cdef int32_t left, right
    cdef double saved = 0
    while s < s_end and t < t_end:
        left, right = a.columns[s], b.columns[t]
        if left == right:
            saved += saving(f.term, f.p, a.values[s], b.values[t])
        s += left <= right
        t += right <= left
    return from_saving(f, a, i, b, j, saved)


cdef inline void add_savings(
    int kind, double p, const SparseRows* a, index_t i, const SparseRows* by_column, index_t start,
    index_t stop, double* out
) noexcept nogil:
    cdef index_t s, t, end, column
    cdef double x
    cdef const int32_t* slots = by_column.columns
    cdef const double* values = by_column.values
    for s in range(a.starts[i], a.starts[i + 1]):
        x, column = a.values[s], a.columns[s]
        end = by_column.starts[column + 1]
        if end > 0 and slots[end - 1] >= stop:
            end = first_from(by_column, column, stop)
        for t in range(first_from(by_column, column, start), end):
            out[slots[t] - start] += saving(kind, p, x, values[t])


cdef bint take_from_sizes(
    double size, const double* sizes, index_t count, double* savings
) noexcept nogil:
    """Turn savings into sums, and say whether any cancelled. It has no branch, and vectorises."""
    cdef Number margin
    cdef int64_t signs = 0
    cdef index_t j
    for j in range(count):
        savings[j] = (size + sizes[j]) - savings[j]
        margin.value = savings[j] - CANCELLED * (size + sizes[j])
        signs |= margin.bits
    return signs < 0


cdef void sparse_sweep(
    const Formula* f, const SparseRows* a, index_t i, const SparseRows* b, const index_t* ids,
    const SparseRows* by_column, index_t start, index_t stop, double* out
) noexcept nogil:
    """Row `i` of `a` against rows `ids[start:stop]` of `b`; `by_column` is `b[ids]` transposed.

    Its `sizes` are those of `b[ids]`.
    """
    cdef index_t slot
    if f.term == LARGEST or by_column.starts == NULL:
        for slot in range(start, stop):
            out[slot - start] = sparse_pair(f, a, i, b, ids[slot])
        return
    memset(out, 0, (stop - start) * sizeof(double))
    if f.term == SQUARES:
        add_savings(SQUARES, 2, a, i, by_column, start, stop, out)
    elif f.term == ABSOLUTES:
        add_savings(ABSOLUTES, 1, a, i, by_column, start, stop, out)
    else:
        add_savings(f.term, f.p, a, i, by_column, start, stop, out)
    if f.term == BITS:
        for slot in range(start, stop):
            out[slot - start] = from_saving(f, a, i, b, ids[slot], out[slot - start])
    elif take_from_sizes(a.sizes[i], by_column.sizes + start, stop - start, out):
        for slot in range(start, stop):
            if out[slot - start] < CANCELLED * (a.sizes[i] + by_column.sizes[slot]):
                out[slot - start] = from_differences(f, a, i, b, ids[slot])
