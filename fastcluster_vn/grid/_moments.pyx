"""The counts and moments of STING's cells: from rows, and from other cells."""

from libc.stdint cimport int64_t

from fastcluster_vn._core.arrays cimport Arena, Rows, address, copy_row, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t

import numpy as np

cpdef enum:  # an attribute's statistics; M2 to M4 are sums of powers of distances to the mean
    MEAN, M2, M3, M4, MIN, MAX, N_MOMENTS

cdef enum:
    TILE = 256


cdef inline void merge_moments(double* a, double n_a, const double* b, double n_b) noexcept nogil:
    """Add group b to group a, which may be all zeros, by Pébay's (2008) pairwise formulas."""
    cdef int i
    if n_a == 0:
        for i in range(<int>N_MOMENTS):
            a[i] = b[i]
        return
    cdef double n = n_a + n_b, step = (b[<int>MEAN] - a[<int>MEAN]) / n
    cdef double gain = step * step * n * n_a * n_b
    a[<int>M4] += (
        b[<int>M4]
        + gain * step * step * (n_a * n_a - n_a * n_b + n_b * n_b)
        + 6 * step * step * (n_a * n_a * b[<int>M2] + n_b * n_b * a[<int>M2])
        + 4 * step * (n_a * b[<int>M3] - n_b * a[<int>M3])
    )
    a[<int>M3] += (
        b[<int>M3] + gain * step * (n_a - n_b) + 3 * step * (n_a * b[<int>M2] - n_b * a[<int>M2])
    )
    a[<int>M2] += b[<int>M2] + gain
    a[<int>MEAN] += step * n_b
    a[<int>MIN] = min(a[<int>MIN], b[<int>MIN])
    a[<int>MAX] = max(a[<int>MAX], b[<int>MAX])


cdef struct MomentsJob:
    Rows values
    const int64_t* cells
    index_t n_cells
    index_t start  # the rows of this round
    index_t stop
    index_t n_parts
    double* seen
    double* moments
    double* rows  # per thread


cdef int add_rows(void* data, index_t part, index_t end, int thread) except -1 nogil:
    """Each part owns a range of cells, so a cell meets its rows in order on any thread count."""
    cdef MomentsJob* job = <MomentsJob*>data
    cdef index_t i, j, cell, count, start = job.start, n_values = job.values.n_features
    cdef index_t first = job.n_cells * part // job.n_parts, last = job.n_cells * end // job.n_parts
    cdef double* row = job.rows + thread * (n_values + 16)
    cdef double single[<int>N_MOMENTS]
    cdef index_t own[TILE + 1]
    single[<int>M2] = single[<int>M3] = single[<int>M4] = 0
    while start < job.stop:
        count = 0
        for i in range(start, min(start + TILE, job.stop)):
            own[count] = i
            count += <size_t>(job.cells[i] - first) < <size_t>(last - first)
        for i in range(count):
            cell = job.cells[own[i]]
            copy_row(&job.values, own[i], row)
            for j in range(n_values):
                single[<int>MEAN] = single[<int>MIN] = single[<int>MAX] = row[j]
                merge_moments(
                    job.moments + (cell * n_values + j) * N_MOMENTS, job.seen[cell], single, 1
                )
            job.seen[cell] += 1
        start += TILE
    return 0


def cell_moments(values, cells, index_t n_cells, Run run):
    """(n_cells, n_values, N_MOMENTS) from each row's values and the number of its cell."""
    cdef Arena arena = Arena()
    cdef MomentsJob job
    job.values = rows_of(values)
    cdef index_t n_values = job.values.n_features, per_round = 1 + (1 << 21) // n_values
    moments = np.zeros((n_cells, n_values, N_MOMENTS))
    job.cells, job.moments = <const int64_t*>address(cells), <double*>address(moments)
    job.seen = <double*>arena.zeros(n_cells, sizeof(double))
    job.rows = <double*>arena.empty(run.n_threads * (n_values + 16), sizeof(double))
    job.n_cells, job.n_parts, job.stop = n_cells, run.n_threads, 0
    with nogil:
        while job.stop < job.values.n_samples:
            job.start, job.stop = job.stop, min(job.stop + per_round, job.values.n_samples)
            parallel_for(run, add_rows, &job, job.n_parts, 1, (job.stop - job.start) * n_values)
    return moments


def merge_runs(const int64_t[::1] keys, counts, moments, int shift):
    """Merge the neighbours whose `key >> shift` is equal: (keys, counts, moments).

    No counts means one each, and no moments means no attributes.
    """
    cdef index_t i, j, n_keys = keys.shape[0], last = -1, n_runs = n_keys > 0
    cdef index_t width = 0 if moments is None else moments.shape[1] * N_MOMENTS
    for i in range(1, n_keys):
        n_runs += keys[i] >> shift != keys[i - 1] >> shift
    merged = (
        np.empty(n_runs, np.int64),
        np.zeros(n_runs, np.int64),
        np.empty((n_runs, width // N_MOMENTS, N_MOMENTS)),
    )
    cdef const int64_t* count_of = <const int64_t*>address(counts)
    cdef const double* source = <const double*>address(moments)
    cdef int64_t* new_keys = <int64_t*>address(merged[0])
    cdef int64_t* new_counts = <int64_t*>address(merged[1])
    cdef double* target = <double*>address(merged[2])
    cdef int64_t count, total = 0, previous = -1
    cdef bint fresh
    with nogil:
        for i in range(n_keys):
            fresh = keys[i] >> shift != previous
            last += fresh
            total *= not fresh
            count = 1 if count_of == NULL else count_of[i]
            j = 0
            while j < width:
                merge_moments(target + last * width + j, total, source + i * width + j, count)
                j += N_MOMENTS
            total += count
            previous = new_keys[last] = keys[i] >> shift
            new_counts[last] = total
    return merged
