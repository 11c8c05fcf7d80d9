"""What scaling needs to know of a column, in two passes."""

from libc.math cimport sqrt

from .._core.types cimport index_t

cdef enum:
    LANES = 4  # independent sums, so that none waits for the last addition


def moments(const double[::1] values):
    """The least and greatest value, then the mean, deviation and kurtosis when those are 0 and 1.

    There must be two different values, and no NaN.
    """
    cdef index_t i, j, n = values.shape[0], whole = n - n % LANES
    cdef double[LANES] lows, highs, sums, squares, fourths
    cdef double first = values[0], low, high, mean, factor, offset, variance
    with nogil:
        for j in range(LANES):
            lows[j] = highs[j] = first
            sums[j] = squares[j] = fourths[j] = 0
        for i in range(0, whole, 4):
            for j in range(LANES):
                tally(values[i + j], first, &lows[j], &highs[j], &sums[j])
        for i in range(whole, n):
            tally(values[i], first, &lows[0], &highs[0], &sums[0])
        low = min(lows[0], lows[1], lows[2], lows[3])
        high = max(highs[0], highs[1], highs[2], highs[3])
        offset, factor = total(sums) / n, 1 / (high - low)
        for i in range(0, whole, 4):
            for j in range(LANES):
                add_powers((values[i + j] - first - offset) * factor, &squares[j], &fourths[j])
        for i in range(whole, n):
            add_powers((values[i] - first - offset) * factor, &squares[0], &fourths[0])
        mean, variance = (first - low + offset) * factor, total(squares) / n
    return low, high, mean, sqrt(variance), total(fourths) / n / (variance * variance)


cdef inline void tally(
    double value, double first, double* low, double* high, double* offsets
) noexcept nogil:
    low[0], high[0] = min(value, low[0]), max(value, high[0])
    offsets[0] += value - first


cdef inline void add_powers(double value, double* squares, double* fourths) noexcept nogil:
    value *= value
    squares[0] += value
    fourths[0] += value * value


cdef inline double total(const double* parts) noexcept nogil:
    return (parts[0] + parts[1]) + (parts[2] + parts[3])
