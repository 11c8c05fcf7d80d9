"""Exact distances between dense rows: one pair at a time, or rows against packed points.

Both add the same float64 terms in column order, so they give the same bits.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t

from fastcluster_vn._simd.power cimport any_power, arcsine, is_by_halves, power, power_by_halves
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    count_bits,
    vd,
    vd_abs,
    vd_eq,
    vd_lane,
    vd_load,
    vd_lt,
    vd_max,
    vd_min,
    vd_select,
    vd_splat,
    vd_sqrt,
    vd_store,
    vd_where,
    vl,
)

cdef enum:  # cases beside those of Term
    CUBES = 100
    HALVES  # a power that needs no logarithm
    ROOTED  # SQUARES, whose square roots are taken while the next strip is summed
    HALVED  # SQUARES, divided by 2


cdef inline int case_of(const Formula* f) noexcept nogil:
    if f.term != POWERS or not is_by_halves(f.p):
        return f.term
    return CUBES if f.p == 3 else HALVES


cdef double power_of(double x, double p) noexcept nogil:
    return vd_lane(power(vd_splat(x), p), 0)


cdef inline vd ratio(vd above, vd below, double otherwise) noexcept nogil:
    return vd_select(vd_lt(vd_splat(0), below), above / below, vd_splat(otherwise))


cdef inline void add_term(
    int case, const Formula* f, index_t j, vd x, vd y, vd* total, vd* weight
) noexcept nogil:
    cdef vd gap = x - y
    cdef vl counts
    if case == SQUARES or case == ROOTED or case == HALVED:
        total[0] = total[0] + gap * gap
    elif case == ABSOLUTES:
        total[0] = total[0] + vd_abs(gap)
    elif case == LARGEST:
        total[0] = vd_max(total[0], vd_abs(gap))
    elif case == CUBES:
        total[0] = total[0] + vd_abs(gap) * (gap * gap)
    elif case == HALVES:
        total[0] = total[0] + power_by_halves(vd_abs(gap), <int>(2 * f.p))
    elif case == POWERS:
        total[0] = total[0] + any_power(vd_abs(gap), f.p)
    elif case == UNEQUAL:
        total[0] = total[0] + vd_where(~vd_eq(x, y), vd_splat(1))
    else:
        counts = vd_lt(vd_splat(f.floors[j]), x + y)  # false where either is missing
        gap = vd_min(vd_abs(gap), vd_splat(f.caps[j]))
        total[0] = total[0] + vd_where(counts, gap * vd_splat(f.weights[j]))
        weight[0] = weight[0] + vd_where(counts, vd_splat(f.weights[j]))


cdef inline double jaccard(
    const double* x, const double* y, index_t y_step, index_t n_words
) noexcept nogil:
    cdef index_t j
    cdef int64_t differ = 0, either = 0
    cdef uint64_t a, b
    for j in range(n_words):
        a, b = (<const uint64_t*>x)[j], (<const uint64_t*>y)[j * y_step]
        differ += count_bits(a ^ b)
        either += count_bits(a | b)
    return <double>differ / <double>max(either, 1)


cdef double sum_of_powers(const Formula* f, const double* x, const double* y) noexcept nogil:
    cdef index_t j, lane, first = 0
    cdef double total = 0
    cdef double terms[8]
    while first + D_LANES <= f.n_features:
        vd_store(terms, power(vd_abs(vd_load(x + first) - vd_load(y + first)), f.p))
        for lane in range(D_LANES):
            total += terms[lane]
        first += D_LANES
    for j in range(first, f.n_features):
        total += power_of(fabs(x[j] - y[j]), f.p)
    return total


cdef inline double one_pair(
    int case, const Formula* f, const double* x, const double* y
) noexcept nogil:
    cdef index_t j
    cdef vd total = vd_splat(0), weight = vd_splat(0)
    for j in range(f.n_features):
        add_term(case, f, j, vd_splat(x[j]), vd_splat(y[j]), &total, &weight)
    return vd_lane(ratio(total, weight, f.scale) if case == GOWER else total, 0)


cdef double reduced_pair(const Formula* f, const double* x, const double* y) noexcept nogil:
    if f.term == SQUARES:
        return one_pair(SQUARES, f, x, y)
    if f.term == ABSOLUTES:
        return one_pair(ABSOLUTES, f, x, y)
    if f.term == LARGEST:
        return one_pair(LARGEST, f, x, y)
    if f.term == UNEQUAL:
        return one_pair(UNEQUAL, f, x, y)
    if f.term == GOWER:
        return one_pair(GOWER, f, x, y)
    if f.term == BITS:
        return jaccard(x, y, 1, f.n_features)
    return sum_of_powers(f, x, y)


cdef inline void one_strip(
    int case, int height, const Formula* f, const double** rows, const double* strip, double* out,
    index_t out_step
) noexcept nogil:
    """`height` rows against one strip, with every sum in a register."""
    cdef int r, v, width = STRIP // D_LANES
    cdef index_t j
    cdef vd x
    cdef vd totals[STRIP]
    cdef vd weights[STRIP]
    if case == BITS:
        for v in range(STRIP):
            out[v] = jaccard(rows[0], strip + v, STRIP, f.n_features)
        return
    for v in range(height * width):
        totals[v] = weights[v] = vd_splat(0)
    for j in range(f.n_features):
        for r in range(height):
            x = vd_splat(rows[r][j])
            for v in range(width):
                add_term(
                    case, f, j, x, vd_load(strip + j * STRIP + v * D_LANES),
                    &totals[r * width + v], &weights[r * width + v],
                )
    for r in range(height):
        for v in range(width):
            x = totals[r * width + v]
            if case == GOWER:
                x = ratio(x, weights[r * width + v], f.scale)
            elif case == ROOTED:
                x = vd_sqrt(x)
            elif case == HALVED:
                x = x * vd_splat(0.5)
            vd_store(out + r * out_step + v * D_LANES, x)


cdef inline void sweep(
    int case, int height, const Formula* f, const double** rows, const double* strips,
    index_t start, index_t stop, double* out, index_t out_step
) noexcept nogil:
    cdef double edge[STRIP * STRIP]
    cdef index_t r, at, first = start - start % STRIP
    cdef bint whole
    while first < stop:
        whole = first >= start and first + STRIP <= stop
        one_strip(
            case, height, f, rows, strips + first * f.n_features,
            out + (first - start) if whole else &edge[0], out_step if whole else <index_t>STRIP,
        )
        if not whole:
            for r in range(height):
                for at in range(STRIP):
                    if start <= first + at < stop:
                        out[r * out_step + first + at - start] = edge[r * STRIP + at]
        first += STRIP


cdef inline void sweep_rows(
    int case, int height, const Formula* f, const double** rows, index_t n_rows,
    const double* strips, index_t start, index_t stop, double* out, index_t out_step
) noexcept nogil:
    cdef index_t r = 0
    while height > 1 and r + height <= n_rows:
        sweep(case, height, f, rows + r, strips, start, stop, out + r * out_step, out_step)
        r += height
    if height > 4 and r + 4 <= n_rows:
        sweep(case, 4, f, rows + r, strips, start, stop, out + r * out_step, out_step)
        r += 4
    if height > 2 and r + 2 <= n_rows:
        sweep(case, 2, f, rows + r, strips, start, stop, out + r * out_step, out_step)
        r += 2
    while r < n_rows:
        sweep(case, 1, f, rows + r, strips, start, stop, out + r * out_step, out_step)
        r += 1


cdef void reduced_rows(
    const Formula* f, const double** rows, index_t n_rows, const double* strips, index_t start,
    index_t stop, double* out, index_t out_step
) noexcept nogil:
    """out[r * out_step + j - start], for each row r and each packed point j in [start, stop)."""
    cdef int case = case_of(f)
    if case == SQUARES:
        sweep_rows(SQUARES, D_LANES, f, rows, n_rows, strips, start, stop, out, out_step)
    elif case == ABSOLUTES:
        sweep_rows(ABSOLUTES, D_LANES, f, rows, n_rows, strips, start, stop, out, out_step)
    elif case == LARGEST:
        sweep_rows(LARGEST, D_LANES, f, rows, n_rows, strips, start, stop, out, out_step)
    elif case == CUBES:
        sweep_rows(CUBES, D_LANES, f, rows, n_rows, strips, start, stop, out, out_step)
    elif case == UNEQUAL:
        sweep_rows(UNEQUAL, D_LANES, f, rows, n_rows, strips, start, stop, out, out_step)
    elif case == HALVES:
        sweep_rows(HALVES, 1, f, rows, n_rows, strips, start, stop, out, out_step)
    elif case == POWERS:
        sweep_rows(POWERS, 1, f, rows, n_rows, strips, start, stop, out, out_step)
    elif case == GOWER:
        sweep_rows(GOWER, 1, f, rows, n_rows, strips, start, stop, out, out_step)
    else:
        sweep_rows(BITS, 1, f, rows, n_rows, strips, start, stop, out, out_step)


cdef void distance_rows(
    const Formula* f, const double** rows, index_t n_rows, const double* strips, index_t start,
    index_t stop, double* out, index_t out_step
) noexcept nogil:
    """`reduced_rows`, finished."""
    cdef index_t r
    if f.finish == SQUARE_ROOT:
        sweep_rows(ROOTED, D_LANES, f, rows, n_rows, strips, start, stop, out, out_step)
        return
    if f.term == SQUARES and f.finish == DIVIDE and f.scale == 2:
        sweep_rows(HALVED, D_LANES, f, rows, n_rows, strips, start, stop, out, out_step)
        return
    reduced_rows(f, rows, n_rows, strips, start, stop, out, out_step)
    for r in range(n_rows):
        finish_all(f, out + r * out_step, stop - start)


cdef vd root(vd x, double p) noexcept nogil:
    """With one step of Newton's method, which makes whole roots of whole powers exact."""
    cdef vd guess = any_power(x, 1 / p)
    cdef vd back = power(guess, p)
    cdef vl usable = vd_lt(vd_splat(1e-300), back) & vd_lt(back, vd_splat(INFINITY))
    return guess + vd_where(usable, guess * ((x - back) / back / vd_splat(p)))


cdef inline vd finished(int finish, const Formula* f, vd x) noexcept nogil:
    if finish == HALVED:
        return x * vd_splat(0.5)
    if finish == DIVIDE:
        return x / vd_splat(f.scale)
    if finish == SQUARE_ROOT:
        return vd_sqrt(x)
    cdef vd distance
    if finish == ROOT:
        distance = root(x, f.p)
    else:
        distance = vd_splat(2 * f.scale) * arcsine(vd_min(vd_sqrt(x) * vd_splat(0.5), vd_splat(1)))
    return vd_select(vd_lt(x, vd_splat(INFINITY)), distance, x)


cdef inline void finish_each(
    int finish, const Formula* f, double* values, index_t count
) noexcept nogil:
    cdef index_t i, first = 0
    while first + D_LANES <= count:
        vd_store(values + first, finished(finish, f, vd_load(values + first)))
        first += D_LANES
    for i in range(first, count):
        values[i] = vd_lane(finished(finish, f, vd_splat(values[i])), 0)


cdef void finish_all(const Formula* f, double* values, index_t count) noexcept nogil:
    """Turn reduced distances into distances, in place. Infinity stays infinity."""
    if f.finish == SQUARE_ROOT:
        finish_each(SQUARE_ROOT, f, values, count)
    elif f.finish == ROOT:
        finish_each(ROOT, f, values, count)
    elif f.finish == DIVIDE and f.scale == 2:
        finish_each(HALVED, f, values, count)
    elif f.finish == DIVIDE:
        finish_each(DIVIDE, f, values, count)
    elif f.finish == ARC:
        finish_each(ARC, f, values, count)
