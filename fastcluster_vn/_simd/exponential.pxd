# For vector kernels only.
from fastcluster_vn._simd.vector cimport *


cdef inline vd _step(vd value, vd x, double constant) noexcept nogil:
    return vd_fma(value, x, vd_splat(constant))


cdef inline vd vd_decay(vd x, double rate, vd limit) noexcept nogil:
    """exp(-rate * x), or 0 where x is above `limit`; rate * limit is at most 708.

    It is good to 2e-14 and the rounding of the exponent, and exactly 1 at 0.
    """
    # Adding 1.5 * 2^52 rounds to an integer n and leaves it in the low bits; e^y = 2^n * 2^r.
    cdef vd slope = vd_splat(-1.4426950408889634 * rate), rounder = vd_splat(6755399441055744.0)
    cdef vd shifted = vd_fma(x, slope, rounder)
    cdef vd r = vd_fma(x, slope, rounder - shifted)
    # The minimax polynomial of degree 9; its even and odd terms are chains of their own.
    cdef vd r2 = r * r
    cdef vd odd = _step(vd_splat(1.0148340795477259e-07), r2, 1.5252990014551008e-05)
    cdef vd even = _step(vd_splat(1.3258335420127675e-06), r2, 0.00015403440884382305)
    odd, even = _step(odd, r2, 0.0013333557625472396), _step(even, r2, 0.009618129181164031)
    odd, even = _step(odd, r2, 0.05550410866841573), _step(even, r2, 0.2402265069572282)
    odd, even = _step(odd, r2, 0.6931471805598851), _step(even, r2, 1)
    cdef vl power = vd_as_vl(vd_fma(odd, r, even)) + (vd_as_vl(shifted) << vl_splat(52))
    return vl_as_vd(vd_le(x, limit) & power)
