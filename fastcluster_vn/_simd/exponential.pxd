# For vector kernels only.
from fastcluster_vn._simd.vector cimport *


cdef inline vd vd_decay(vd x, double rate, vd limit) noexcept nogil:
    """exp(-rate * x), or 0 where x is above `limit`; rate * limit is at most 708.

    It is good to 2e-14 and the rounding of the exponent, and exactly 1 at 0.
    """
    # Adding 1.5 * 2^52 rounds to an integer n and leaves it in the low bits; e^y = 2^n * 2^r.
    cdef vd slope = vd_splat(-1.4426950408889634 * rate), rounder = vd_splat(6755399441055744.0)
    cdef vd shifted = vd_fma(x, slope, rounder)
    cdef vd r = vd_fma(x, slope, rounder - shifted)
    # The minimax ratio p(r) / p(-r) of degree 4. A division runs beside the other operations.
    cdef vd r2 = r * r
    cdef vd even = vd_fma(r2 + vd_splat(375.0210309864105), r2, vd_splat(7285.7206277684645))
    cdef vd odd = vd_fma(r2, vd_splat(28.875527821687058), vd_splat(2525.038355741854))
    cdef vd ratio = vd_fma(r, odd, even) / vd_fma(-r, odd, even)
    cdef vl power = vd_as_vl(ratio) + (vd_as_vl(shifted) << vl_splat(52))
    return vl_as_vd(vd_le(x, limit) & power)
