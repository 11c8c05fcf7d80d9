"""The value nearest to a column's in a Minkowski norm."""

from libc.math cimport INFINITY, copysign, fabs

from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.power cimport any_power, is_by_halves, power_by_halves
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    vd,
    vd_abs,
    vd_load,
    vd_lowest,
    vd_max,
    vd_min,
    vd_splat,
    vd_sum,
)


cdef inline void power_slope(
    const double* values, const double* weights, index_t count, double center, double scale,
    double p, double* slope, double* bend,
) noexcept nogil:
    """The first two derivatives at `center` of the weighted sum of |center - value|^p, over p, in
    units of 1 / scale. The arrays are padded with weights of 0."""
    cdef vd step, size, power, slopes = vd_splat(0), bends = vd_splat(0)
    cdef int halves = <int>(2 * p) if is_by_halves(p) else 0
    cdef index_t t
    for t from 0 <= t < count by D_LANES:
        step = (vd_splat(center) - vd_load(values + t)) * vd_splat(scale)
        size = vd_max(vd_abs(step), vd_splat(1e-100))
        if halves >= 4:
            power = power_by_halves(size, halves - 4)
        else:
            power = (power_by_halves(size, halves - 2) if halves else any_power(size, p - 1)) / size
        power *= vd_load(weights + t)
        slopes += power * step
        bends += power
    slope[0], bend[0] = vd_sum(slopes), (p - 1) * vd_sum(bends)


cdef double power_middle(
    double* values, double* weights, index_t count, double p, double guess
) noexcept nogil:
    """The minimiser of the weighted sum of |value - x|^p, for p > 1.

    Newton's steps, with bisection whenever one leaves the bracket or is not shrinking fast.
    """
    cdef vd lows = vd_splat(INFINITY), highs = vd_splat(-INFINITY)
    cdef index_t t
    for t in range(count, count + 8):
        values[t], weights[t] = values[0], 0
    for t from 0 <= t < count by D_LANES:
        lows, highs = vd_min(lows, vd_load(values + t)), vd_max(highs, vd_load(values + t))
    cdef double low = vd_lowest(lows), high = -vd_lowest(-highs), slope, bend, step
    if low == high:
        return low
    cdef double least = low, most = high, span = high - low, last_step = span, reach
    cdef double x = min(max(guess, low), high)
    for _ in range(200):
        reach = max(x - least, most - x)  # in this unit no power overflows, nor do all vanish
        power_slope(values, weights, count, x, 1 / reach, p, &slope, &bend)
        if slope > 0:
            high = x
        else:
            low = x
        step = slope / bend * reach
        if slope == 0 or (p >= 2 and fabs(slope) <= 1e-13 * bend):
            return x - step
        # Below p = 2 the curvature is huge near each value, so a tiny step proves nothing. One
        # that is just long enough to close the bracket does.
        step = copysign(max(fabs(step), 5e-14 * span), slope)
        if not (low < x - step < high and fabs(step) < 0.5 * last_step):
            step = x - 0.5 * (low + high)
        x, last_step = x - step, fabs(step)
        if high - low <= 1e-13 * span or not low < x < high:
            break
    return x
