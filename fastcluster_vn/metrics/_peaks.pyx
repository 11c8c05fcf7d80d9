"""The distribution with one peak that is nearest to a column's (Grenander 1956), and draws."""

from libc.math cimport M_SQRT1_2, erfc, fabs

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.parallel cimport Run, share_out
from fastcluster_vn._core.types cimport index_t

import numpy as np

cdef enum:
    N_PEAKS = 9  # places tried


cdef struct Hull:
    # The concave hull of sign * values[i * step], for i from 0 on. Its slopes are the isotonic
    # regression of the gaps.
    const double* values
    index_t step
    double sign
    index_t* corners
    index_t count


cdef void extend(Hull* shared, index_t last) noexcept nogil:
    cdef Hull h = shared[0]
    cdef index_t i, a, b
    cdef double rise, before
    for i in range(h.corners[h.count - 1] + 1 if h.count else 0, last + 1):
        while h.count > 1:
            a, b = h.corners[h.count - 2], h.corners[h.count - 1]
            rise = h.values[i * h.step] - h.values[b * h.step]
            before = h.values[b * h.step] - h.values[a * h.step]
            if h.sign * (rise * (b - a) - before * (i - b)) < 0:
                break
            h.count -= 1
        h.corners[h.count] = i
        h.count += 1
    shared.count = h.count


cdef double trace(const Hull* h, double* out) noexcept nogil:
    """Write the hull, at the values' own step, and return how far it lies from them in all."""
    cdef index_t i, t, a, b = 0, step = h.step
    cdef double slope, fit, error = 0
    for t in range(h.count - 1):
        a, b = h.corners[t], h.corners[t + 1]
        slope = (h.values[b * step] - h.values[a * step]) / (b - a)
        for i in range(a, b):
            fit = out[i * step] = h.values[a * step] + slope * (i - a)
            error += fabs(fit - h.values[i * step])
    out[b * step] = h.values[b * step]
    return error


cdef struct Job:
    const double* ordered
    index_t n
    double* out
    index_t* corners  # n for each thread
    const char* is_smooth
    index_t n_draws


cdef inline index_t peak_at(index_t t, index_t n) noexcept nogil:
    return 1 + t * (n - 3) // (N_PEAKS - 1)


cdef int fit_lines(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    cdef index_t line, t, best, n = job.n
    cdef index_t* corners = job.corners + thread * n
    cdef double errors[N_PEAKS]
    cdef double* out
    cdef Hull left, right
    for line in range(start, stop):
        out = job.out + line * n
        left = Hull(job.ordered + line * n, 1, 1, corners, 0)
        right = Hull(left.values + n - 1, -1, -1, corners, 0)
        for t in range(N_PEAKS):
            extend(&left, peak_at(t, n))
            errors[t] = trace(&left, out)
        best = N_PEAKS - 1
        for t in range(N_PEAKS - 1, -1, -1):
            extend(&right, n - 1 - peak_at(t, n))
            errors[t] += trace(&right, out + n - 1)
            best = t if errors[t] <= errors[best] else best
        left.count = right.count = 0
        extend(&left, peak_at(best, n))
        trace(&left, out)
        extend(&right, n - 1 - peak_at(best, n))
        trace(&right, out + n - 1)
    return 0


def one_peak(ordered, Run run not None):
    """Lines of at least three sorted values, each moved so that its gaps shrink and then grow."""
    cdef Arena arena = Arena()
    cdef Job job
    job.ordered = <const double*>arena.keep(np.ascontiguousarray(ordered, np.float64))
    best = np.empty(ordered.shape)
    job.n, job.out = ordered.shape[1], <double*>address(best)
    job.corners = <index_t*>arena.empty(run.n_threads * job.n, sizeof(index_t))
    share_out(run, fit_lines, &job, len(best), 1 + 4096 // (job.n + 1), 40 * job.n)
    return best


cdef int draw_lines(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    cdef const double* quantiles
    cdef index_t line, i, below, smooth
    cdef double place
    for line in range(start, stop):
        quantiles, smooth = job.ordered + line * job.n, job.is_smooth[line]
        for i in range(line * job.n_draws, (line + 1) * job.n_draws):
            place = 0.5 * erfc(-M_SQRT1_2 * job.out[i]) * (job.n - smooth)
            below = min(<index_t>place, job.n - 1 - smooth)
            job.out[i] = quantiles[below] + (place - below) * (
                quantiles[below + smooth] - quantiles[below]
            )
    return 0


def to_quantiles(scores, ordered, is_smooth, Run run not None):
    """Replace each line of finite normal scores by the same quantiles of a line of `ordered`.

    They lie between its values where that line `is_smooth`, and otherwise on them.
    """
    cdef Job job
    job.ordered, job.n = <const double*>address(ordered), ordered.shape[1]
    job.out, job.n_draws = <double*>address(scores), scores.shape[1]
    job.is_smooth = <const char*>address(is_smooth)
    share_out(run, draw_lines, &job, len(scores), 1 + 4096 // (job.n_draws + 1), 25 * job.n_draws)
