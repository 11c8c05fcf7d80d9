"""Sums along one row. They run in 16 fixed lanes, so every instruction set gives the same bits."""

from libc.math cimport fabs
from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport FLOAT32, Rows, get_row
from fastcluster_vn._core.types cimport floating, index_t
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    vd,
    vd_abs,
    vd_load,
    vd_splat,
    vd_store,
    vd_widen,
)

cdef enum Term:
    SQUARE, ABSOLUTE, PRODUCT


cdef inline bint has_floats(const Rows* X) noexcept nogil:
    return X.item == FLOAT32 and X.packed


cdef inline const float* floats(const Rows* X, index_t i) noexcept nogil:
    return <const float*>(X.data + i * X.row_step)


cdef inline double total_of(
    const floating* x, const double* y, index_t count, Term term
) noexcept nogil:
    cdef vd sums[IN_ORDER]
    cdef double lanes[IN_ORDER]
    cdef vd a, b
    cdef double total = 0, step
    cdef index_t j = 0
    cdef int v
    if count >= IN_ORDER:
        for v in range(IN_ORDER // D_LANES):
            sums[v] = vd_splat(0)
        while j + IN_ORDER <= count:
            for v in range(IN_ORDER // D_LANES):
                a, b = vd_widen(x + j + v * D_LANES), vd_load(y + j + v * D_LANES)
                a = a * b if term == PRODUCT else a - b
                sums[v] += a * a if term == SQUARE else vd_abs(a) if term == ABSOLUTE else a
            j += IN_ORDER
        for v in range(8 // D_LANES):
            vd_store(lanes + v * D_LANES, sums[v] + sums[v + 8 // D_LANES])
        total = (lanes[0] + lanes[4]) + (lanes[1] + lanes[5])
        total += (lanes[2] + lanes[6]) + (lanes[3] + lanes[7])
    while j < count:
        step = x[j] * y[j] if term == PRODUCT else x[j] - y[j]
        total += step * step if term == SQUARE else fabs(step) if term == ABSOLUTE else step
        j += 1
    return total


cdef inline double row_total(
    const Rows* X, index_t i, const double* y, Term term, double* buffer
) noexcept nogil:
    if has_floats(X):
        return total_of(floats(X, i), y, X.n_features, term)
    return total_of(get_row(X, i, buffer), y, X.n_features, term)


cdef double row_cost(
    const Rows* X, index_t i, const double* center, bint manhattan, double* buffer
) noexcept nogil:
    """The squared Euclidean distance, or the Manhattan one."""
    if manhattan:
        return row_total(X, i, center, ABSOLUTE, buffer)
    return row_total(X, i, center, SQUARE, buffer)


cdef void row_costs(
    const Rows* X, index_t start, index_t stop, const double* centers, const int32_t* labels,
    bint manhattan, double* buffer, double* out,
) noexcept nogil:
    """`row_cost` of each row against its own centre, or the first if `labels` is NULL."""
    cdef Rows rows = X[0]
    cdef const double* center = centers
    cdef index_t i
    for i in range(start, stop):
        if labels != NULL:
            center = centers + labels[i] * rows.n_features
        if manhattan:
            out[i] = row_total(&rows, i, center, ABSOLUTE, buffer)
        else:
            out[i] = row_total(&rows, i, center, SQUARE, buffer)


cdef double row_dot(const Rows* X, index_t i, const double* vector, double* buffer) noexcept nogil:
    return row_total(X, i, vector, PRODUCT, buffer)


cdef inline void accumulate(
    const floating* x, index_t count, double weight, double* sums, double* errors
) noexcept nogil:
    cdef vd value, before, after, taken, lost
    cdef index_t j = 0
    while j + D_LANES <= count:
        value, before = vd_widen(x + j) * vd_splat(weight), vd_load(sums + j)
        after = before + value
        vd_store(sums + j, after)
        if errors != NULL:
            taken = after - before
            lost = (before - (after - taken)) + (value - taken)
            vd_store(errors + j, vd_load(errors + j) + lost)
        j += D_LANES
    while j < count:
        if errors != NULL:
            add_exactly(x[j] * weight, sums + j, errors + j)
        else:
            sums[j] += x[j] * weight
        j += 1


cdef void row_add(
    const Rows* X, index_t i, double weight, double* sums, double* buffer
) noexcept nogil:
    if has_floats(X):
        accumulate(floats(X, i), X.n_features, weight, sums, NULL)
    else:
        accumulate(get_row(X, i, buffer), X.n_features, weight, sums, NULL)


cdef void row_add_exactly(
    const Rows* X, index_t i, double weight, double* sums, double* errors, double* buffer
) noexcept nogil:
    if has_floats(X):
        accumulate(floats(X, i), X.n_features, weight, sums, errors)
    else:
        accumulate(get_row(X, i, buffer), X.n_features, weight, sums, errors)


cdef inline double upper_half(double value) noexcept nogil:
    """The leading 26 bits (Dekker 1971), whose products are exact."""
    cdef double scaled = 134217729.0 * value
    return scaled - (scaled - value)


cdef void divide_exactly(
    const double* sums, const double* errors, double weight, index_t count, double* out
) noexcept nogil:
    """(sums + errors) / weight, rounded once, so that the mean of equal rows is that row."""
    cdef double w_high = upper_half(weight), w_low = weight - w_high, inverse = 1 / weight
    cdef double mean, high, low, rest
    cdef index_t j
    for j in range(count):
        mean = (sums[j] + errors[j]) * inverse
        high = upper_half(mean)
        low = mean - high
        rest = (((sums[j] - high * w_high) - high * w_low) - low * w_high) - low * w_low
        out[j] = mean + (rest + errors[j]) * inverse
