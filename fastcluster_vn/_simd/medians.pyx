"""Weighted medians of columns, afresh or from a band of the values near the last one."""

from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport uint64_t

from fastcluster_vn._core.random cimport random_below
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    lowest_bit,
    vd,
    vd_abs,
    vd_eq,
    vd_le,
    vd_load,
    vd_lowest,
    vd_lt,
    vd_max,
    vd_min,
    vd_select,
    vd_splat,
    vd_store,
    vd_sum,
    vd_where,
    vl_bits,
)

cdef enum:
    FEW = 40  # values; weighing each against all is then quicker than mispredicted branches


cdef inline unsigned in_band(vd x, vd low, vd anchor, vd high) noexcept nogil:
    return vl_bits(vd_lt(low, x) & vd_lt(x, high) & ~vd_eq(x, anchor))


cdef inline void enter(Bands* bands, index_t j, double value, double weight) noexcept nogil:
    cdef index_t at = j * (bands.room + SPARE) + min(bands.counts[j], bands.room)
    bands.values[at], bands.weights[at] = value, weight
    bands.counts[j] += 1
    bands.sides[2 * j + (value > bands.anchors[j])] += weight


cdef void sift_row(
    const double* row, double weight, index_t n_features, Bands* bands
) noexcept nogil:
    """Count a row in, or out with a negative weight. It is read to the next multiple of 8."""
    cdef Bands own = bands[0]
    cdef vd x, anchor, full = vd_splat(weight)
    cdef uint64_t near
    cdef index_t first, j
    for first from 0 <= first < n_features by 64:
        near = 0
        for j from first <= j < min(first + 64, n_features) by D_LANES:
            x, anchor = vd_load(row + j), vd_load(own.anchors + j)
            vd_store(own.below + j, vd_load(own.below + j) + vd_where(vd_lt(x, anchor), full))
            vd_store(own.up_to + j, vd_load(own.up_to + j) + vd_where(vd_le(x, anchor), full))
            near |= <uint64_t>in_band(
                x, vd_load(own.lows + j), anchor, vd_load(own.highs + j)
            ) << (j - first)
        while near:
            j = first + lowest_bit(near)
            near &= near - 1
            enter(&own, j, row[j], weight)


cdef inline void pad(double* values, double* weights, index_t count) noexcept nogil:
    cdef int v
    for v in range(2):
        vd_store(values + count + v * D_LANES, vd_splat(NAN))  # which fails every comparison
        vd_store(weights + count + v * D_LANES, vd_splat(0))


cdef inline void weigh(
    const double* values, const double* weights, index_t count, double pivot, double* sums
) noexcept nogil:
    """The weight below the pivot, and up to it."""
    cdef vd x, y, u, w, at = vd_splat(pivot), below = vd_splat(0), up_to = vd_splat(0)
    cdef index_t t
    for t from 0 <= t < count by 2 * D_LANES:
        x, u = vd_load(values + t), vd_load(weights + t)
        y, w = vd_load(values + t + D_LANES), vd_load(weights + t + D_LANES)
        below += vd_where(vd_lt(x, at), u) + vd_where(vd_lt(y, at), w)
        up_to += vd_where(vd_le(x, at), u) + vd_where(vd_le(y, at), w)
    sums[0], sums[1] = vd_sum(below), vd_sum(up_to)


cdef inline double first_past(
    const double* values, index_t count, double start, double sign
) noexcept nogil:
    """The nearest value past `start`, upward or downward by `sign`, or else an infinity."""
    cdef vd x, none = vd_splat(INFINITY), least = none
    cdef index_t t
    for t from 0 <= t < count by D_LANES:
        x = vd_load(values + t) * vd_splat(sign)
        least = vd_min(least, vd_select(vd_lt(vd_splat(start * sign), x), x, none))
    return vd_lowest(least) * sign


cdef double next_value(
    const double* values, const double* weights, index_t count, double start, double sign
) noexcept nogil:
    """`first_past`, among the values that have a weight left; `start` if there is none."""
    cdef double sums[2]
    cdef double found = start
    while True:
        found = first_past(values, count, found, sign)
        if fabs(found) == INFINITY:
            return start
        weigh(values, weights, count, found, sums)
        if sums[1] > sums[0]:
            return found


cdef inline index_t keep_between(
    const double* values, const double* weights, index_t count, double low, double high,
    double* kept_values, double* kept_weights,
) noexcept nogil:
    cdef index_t first, t, kept = 0
    cdef uint64_t inside
    cdef vd x
    for first from 0 <= first < count by 64:
        inside = 0
        for t from first <= t < min(first + 64, count) by D_LANES:
            x = vd_load(values + t)
            inside |= <uint64_t>vl_bits(
                vd_lt(vd_splat(low), x) & vd_lt(x, vd_splat(high))
            ) << (t - first)
        while inside:
            t = first + lowest_bit(inside)
            inside &= inside - 1
            kept_values[kept], kept_weights[kept] = values[t], weights[t]
            kept += 1
    pad(kept_values, kept_weights, kept)
    return kept


cdef inline double select_among_few(
    const double* values, const double* weights, index_t count, double target, double fallback
) noexcept nogil:
    cdef vd candidates[2]
    cdef vd up_to[2]
    cdef vd goal = vd_splat(target), none = vd_splat(INFINITY), reaching = none, passing = none
    cdef index_t first, t
    cdef int v
    for first from 0 <= first < count by 2 * D_LANES:
        for v in range(2):
            candidates[v], up_to[v] = vd_load(values + first + v * D_LANES), vd_splat(0)
        for t in range(count):
            for v in range(2):
                up_to[v] += vd_where(
                    vd_le(vd_splat(values[t]), candidates[v]), vd_splat(weights[t])
                )
        for v in range(2):
            reaching = vd_min(vd_select(vd_le(goal, up_to[v]), candidates[v], none), reaching)
            passing = vd_min(vd_select(vd_lt(goal, up_to[v]), candidates[v], none), passing)
    cdef double low = vd_lowest(reaching), high = vd_lowest(passing)
    if high == INFINITY:  # by rounding alone
        return fallback if low == INFINITY else low
    return 0.5 * (low + high)


cdef double weighted_select(
    double* values, double* weights, index_t count, double target, double guess, double* scratch
) noexcept nogil:
    """The value at which the running weight passes `target`; if it stops exactly there, the middle
    of the gap to the next.

    Weighing is cheap and moving values is not, so pivots close in from `guess`, each aimed a little
    past the target, before the values between two of them are kept (after Floyd and Rivest 1975).
    Equal values' weights add up to 0 or more. `scratch` holds 2 * (count + SPARE) items.
    """
    cdef double* kept_weights = scratch + count + SPARE
    cdef double sums[2]
    cdef double a, b, value, sign, pivot = guess, unit = fabs(weights[0]) + 1e-300
    cdef double low = -INFINITY, high = INFINITY, up_to_low = 0, below_high = count * unit
    cdef uint64_t state = 0
    cdef index_t size
    pad(values, weights, count)
    while count > FEW:
        weigh(values, weights, count, pivot, sums)
        if target == sums[0] or target == sums[1]:
            a = next_value(values, weights, count, pivot, -1) if target == sums[0] else pivot
            b = next_value(values, weights, count, pivot, 1) if target == sums[1] else pivot
            return 0.5 * (a + b)
        if sums[0] < target < sums[1]:
            return pivot
        if target > sums[1]:
            sign, low, up_to_low = 1, pivot, sums[1]
        else:
            sign, high, below_high = -1, pivot, sums[0]
        if 4 * (below_high - up_to_low) > count * unit:
            # The nearest of m values lies about count / m places on.
            size = 1 + <index_t>min(0.6 * count * unit / fabs(target - sums[sign > 0]), count - 1.0)
            value = first_past(values + random_below(&state, count - size + 1), size, pivot, sign)
            if low < value < high:
                pivot = value
                continue
        count = keep_between(values, weights, count, low, high, scratch, kept_weights)
        values, weights, target = scratch, kept_weights, target - up_to_low
        up_to_low, below_high = 0, count * unit
        pivot = values[random_below(&state, count)] if count else pivot
    return select_among_few(values, weights, count, target, pivot)


cdef double select_near(
    double* values, double* weights, index_t count, double target, double guess, double unit,
    double spacing, double* scratch,
) noexcept nogil:
    """`weighted_select` for values that weigh about `unit` and lie about `spacing` apart.

    Newton's steps take the guess to within a few places, and then only those few values are kept.
    """
    cdef double* kept_weights = scratch + count + SPARE
    cdef double sums[2]
    cdef double near[2]
    cdef double places, reach, low, high, rest
    cdef index_t t, n_kept
    pad(values, weights, count)
    for _ in range(4 if count > FEW else 0):
        weigh(values, weights, count, guess, sums)
        if sums[0] < target < sums[1]:
            return guess
        places = (max(target - sums[1], 0.0) - max(sums[0] - target, 0.0)) / unit
        if fabs(places) > 10 + 0.01 * count:
            guess += places * spacing
            continue
        reach = (fabs(places) + 2 * sqrt(fabs(places) + 1) + 3) * spacing
        low = guess - reach * (1 if sums[0] >= target else 1e-3)
        high = guess + reach * (1 if sums[1] <= target else 1e-3)
        n_kept = keep_between(values, weights, count, low, high, scratch, kept_weights)
        near[0] = near[1] = 0
        for t in range(n_kept):
            near[0] += kept_weights[t] * (scratch[t] < guess)
            near[1] += kept_weights[t]
        rest = target - (sums[0] - near[0])
        if low < guess < high and 0 < rest < near[1]:
            return weighted_select(scratch, kept_weights, n_kept, rest, guess, scratch)
        spacing *= 3
    return weighted_select(values, weights, count, target, guess, scratch)


cdef double median_in_band(
    Bands* bands, index_t j, double half, double guess, double* scratch
) noexcept nogil:
    """The value at which column j's running weight reaches `half`, or NaN if the band lacks it."""
    cdef double anchor = bands.anchors[j], at_anchor = bands.up_to[j] - bands.below[j]
    if bands.below[j] < half < bands.up_to[j]:
        return anchor
    cdef index_t count = bands.counts[j]
    cdef double whole = bands.sides[2 * j] + at_anchor + bands.sides[2 * j + 1]
    half -= bands.below[j] - bands.sides[2 * j]
    if count > bands.room or not 0 < half < whole:
        return NAN
    cdef double* values = bands.values + j * (bands.room + SPARE)
    cdef double* weights = bands.weights + j * (bands.room + SPARE)
    cdef double spacing = (bands.highs[j] - bands.lows[j]) * bands.unit / whole
    values[count], weights[count] = anchor, at_anchor
    return select_near(values, weights, count + 1, half, guess, bands.unit, spacing, scratch)


cdef double column_median(
    double* values, double* weights, index_t count, double half, double guess, Bands* bands,
    index_t j, double* scratch,
) noexcept nogil:
    """The median of a whole column. If there are bands, its own starts anew, a third full."""
    cdef Bands own = bands[0]
    cdef double sums[2]
    cdef double lead, low, high
    cdef vd spread = vd_splat(0)
    cdef uint64_t near
    cdef index_t first, t
    pad(values, weights, count)
    for t from 0 <= t < count by D_LANES:
        spread += vd_max(vd_abs(vd_load(values + t) - vd_splat(guess)), vd_splat(0))
    # So far apart are the middle values of a normal column with this mean deviation.
    cdef double spacing = 3 * vd_sum(spread) / count / count, width = 0.16 * own.room * spacing
    cdef double anchor = select_near(
        values, weights, count, half, guess, own.unit, spacing, scratch
    )
    if own.anchors == NULL:
        return anchor
    weigh(values, weights, count, anchor, sums)
    own.anchors[j], own.below[j], own.up_to[j] = anchor, sums[0], sums[1]
    while True:
        # A median tends to go on the way it went, so the band reaches further that way.
        lead = min(max(2 * (anchor - guess), -0.75 * width), 0.75 * width)
        low, high = anchor + lead - width, anchor + lead + width
        own.lows[j], own.highs[j] = low, high
        own.counts[j], own.sides[2 * j], own.sides[2 * j + 1] = 0, 0, 0
        for first from 0 <= first < count by 64:
            near = 0
            for t from first <= t < min(first + 64, count) by D_LANES:
                near |= <uint64_t>in_band(
                    vd_load(values + t), vd_splat(low), vd_splat(anchor), vd_splat(high)
                ) << (t - first)
            while near:
                t = first + lowest_bit(near)
                near &= near - 1
                enter(&own, j, values[t], weights[t])
        if 4 * own.counts[j] <= 3 * own.room:
            return anchor
        width *= 0.4 * own.room / own.counts[j]
