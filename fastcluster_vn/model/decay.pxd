# A value that falls geometrically as a schedule's progress goes from 0 to 1, and then stays.
from libc.math cimport exp, log


cdef struct Decay:
    double first
    double last
    double log_ratio


cdef inline Decay decay_of(ends) except *:
    return Decay(ends[0], ends[1], log(ends[1] / ends[0]))


cdef inline double decayed(const Decay* decay, double progress) noexcept nogil:
    return decay.first * exp(decay.log_ratio * progress) if progress < 1 else decay.last
