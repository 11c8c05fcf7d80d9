# x ** p and asin(x) in each lane, with nothing fused, so every instruction set gives the same bits.
from libc.math cimport INFINITY

from fastcluster_vn._simd.vector cimport (
    vd,
    vd_as_vl,
    vd_lt,
    vd_max,
    vd_min,
    vd_select,
    vd_splat,
    vd_sqrt,
    vl,
    vl_as_vd,
    vl_splat,
)


cdef inline bint is_by_halves(double p) noexcept nogil:
    return p <= 64 and <int>(2 * p) == 2 * p


cdef inline vd power_by_halves(vd x, int halves) noexcept nogil:
    """x ** (halves / 2), by repeated squaring."""
    cdef vd result = vd_sqrt(x) if halves & 1 else vd_splat(1)
    if halves & 2:
        result = result * x
    while halves > 3:
        halves >>= 1
        x = x * x
        if halves & 2:
            result = result * x
    return result


cdef inline vd _line(vd x, double constant, double slope) noexcept nogil:
    return vd_splat(constant) + vd_splat(slope) * x


cdef inline vd _log2_near_one(vd m) noexcept nogil:
    """For m within a factor of sqrt(2) of 1, by the series of atanh((m - 1) / (m + 1))."""
    cdef vd s = (m - vd_splat(1)) / (m + vd_splat(1))
    cdef vd z = s * s
    cdef vd z2 = z * z
    cdef vd z4 = z2 * z2
    cdef vd low = _line(z, 1, 1.0 / 3) + z2 * _line(z, 1.0 / 5, 1.0 / 7)
    cdef vd high = _line(z, 1.0 / 9, 1.0 / 11) + z2 * _line(z, 1.0 / 13, 1.0 / 15)
    high = high + z4 * _line(z, 1.0 / 17, 1.0 / 19)
    return s * vd_splat(2.8853900817779268) * (low + z4 * high)


cdef inline vd _exp2_near_zero(vd t) noexcept nogil:
    """For t within 1/2 of 0, by Taylor's series."""
    cdef vd z = t * vd_splat(0.6931471805599453)
    cdef vd z2 = z * z
    cdef vd z4 = z2 * z2
    cdef vd low = _line(z, 1, 1.0 / 2) + z2 * _line(z, 1.0 / 6, 1.0 / 24)
    cdef vd middle = _line(z, 1.0 / 120, 1.0 / 720) + z2 * _line(z, 1.0 / 5040, 1.0 / 40320)
    cdef vd high = _line(z, 1.0 / 362880, 1.0 / 3628800)
    high = high + z2 * _line(z, 1.0 / 39916800, 1.0 / 479001600)
    return vd_splat(1) + z * (low + z4 * (middle + z4 * high))


cdef inline vd any_power(vd x, double p) noexcept nogil:
    """For x >= 0 and p > 0, to a few times p units in the last place; 0 where it underflows."""
    cdef vd rounder = vd_splat(6755399441055744.0)  # adding it rounds, into the low bits
    cdef vl bits = vd_as_vl(x)
    cdef vl shifted = (bits - vd_as_vl(vd_splat(0.7071067811865476))) + vd_as_vl(vd_splat(1))
    cdef vl field = shifted & vd_as_vl(vd_splat(INFINITY))
    cdef vd mantissa = vl_as_vd(bits - field + vd_as_vl(vd_splat(1)))
    cdef vd exponent = vl_as_vd((field >> vl_splat(52)) + vd_as_vl(rounder))
    exponent = exponent - (rounder + vd_splat(1023))
    # p's leading bits times the exponent is exact, so a large exponent costs no precision.
    cdef double leading = <double><float>p
    cdef vd big = exponent * vd_splat(leading)
    cdef vd small = exponent * vd_splat(p - leading) + vd_splat(p) * _log2_near_one(mantissa)
    cdef vd whole = vd_min(vd_max(big + small, vd_splat(-1023)), vd_splat(1024)) + rounder
    cdef vd scale = vl_as_vd((vd_as_vl(whole) - vd_as_vl(rounder) + vl_splat(1023)) << vl_splat(52))
    cdef vd rest = vd_min(vd_max(big - (whole - rounder) + small, vd_splat(-1)), vd_splat(1))
    return vd_select(vd_lt(vd_splat(0), x), scale * _exp2_near_zero(rest), vd_splat(0))


cdef inline vd power(vd x, double p) noexcept nogil:
    return power_by_halves(x, <int>(2 * p)) if is_by_halves(p) else any_power(x, p)


cdef inline vd arcsine(vd x) noexcept nogil:
    """For x from 0 to 1, to about one unit in the last place.

    The polynomial interpolates (asin(x) / x - 1) / x² at Chebyshev's points for x² up to 1/4.
    """
    cdef vl steep = vd_lt(vd_splat(0.5), x)
    cdef vd total, z = vd_select(steep, _line(x, 0.5, -0.5), x * x)
    cdef vd z2 = z * z
    x = vd_select(steep, vd_sqrt(z), x)
    total = _line(z, -0.010749050339697811, 0.028169218060881417)
    total = _line(z, 0.007802949477353317, 0.016035514349148825) + z2 * total
    total = _line(z, 0.013929652902326633, 0.011875494382636924) + z2 * total
    total = _line(z, 0.02237204763174451, 0.017355259955786323) + z2 * total
    total = _line(z, 0.044642857103423646, 0.03038194736709848) + z2 * total
    total = _line(z, 0.1666666666666665, 0.07500000000020764) + z2 * total
    x = x + x * z * total
    return vd_select(steep, _line(x, 1.5707963267948966, -2), x)
