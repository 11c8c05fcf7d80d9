"""CLIQUE's units of two features, by histograms: faster than sets when most of them are wanted.

Where its table fits in the cache, a histogram takes a group of four features, so that one
increment counts a row for six pairs. Groups are chosen to share few pairs.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.bitsets cimport count_cells, plane_digits, sum_margins

import numpy as np

from fastcluster_vn.grid._planes import ITEM_BITS, count_sets, distinct_items

cdef enum:
    ROUND_WORDS = 4096  # of rows whose digits are held at once


cdef struct Job:
    const uint64_t* planes  # of this round's blocks
    index_t n_blocks
    index_t n_features
    int n_planes
    index_t n_words
    const int64_t* features
    index_t radix  # its last digit stands for all intervals that no unit has
    uint8_t* digits  # (feature, row)
    index_t digits_step
    const int64_t* groups
    index_t group_size
    uint32_t* tables  # per thread
    index_t table_size
    int64_t* joint  # (group, pair, digit, digit)


cdef int find_digits(void* data, index_t own, index_t end, int thread) except -1 nogil:
    cdef Job job = (<Job*>data)[0]
    cdef index_t block, feature
    for block in range(job.n_blocks):
        feature = block * job.n_features + job.features[own]
        plane_digits(
            job.planes + feature * job.n_planes * job.n_words,
            job.n_planes,
            job.n_words,
            <uint8_t>(job.radix - 1),
            job.digits + own * job.digits_step + 64 * block * job.n_words,
        )
    return 0


cdef uint32_t* pairs_of_four(uint32_t* table, index_t radix) noexcept nogil:
    """The tables of ab, ac, ad, bc, bd and cd, made in the zeros that follow that of abcd."""
    cdef index_t i, j, square = radix * radix
    cdef uint32_t* acd = table + square * square
    cdef uint32_t* bcd = acd + radix * square
    cdef uint32_t* pairs = bcd + radix * square
    cdef uint32_t* out
    for i in range(radix):
        sum_margins(table + i * radix * square, radix, square, pairs + i * radix, acd + i * square)
        for j in range(radix * square):
            bcd[j] += table[i * radix * square + j]
        for j in range(square):
            pairs[5 * square + j] += acd[i * square + j]
    for i in range(2 * radix):
        out = pairs + (1 if i < radix else 3) * square + i % radix * radix
        sum_margins(acd + i * square, radix, radix, out, out + square)
    return pairs


cdef int count_group(void* data, index_t group, index_t end, int thread) except -1 nogil:
    cdef Job job = (<Job*>data)[0]
    cdef uint32_t* table = job.tables + thread * job.table_size
    cdef const uint8_t* digits[4]
    cdef index_t i, size = job.radix * job.radix * (6 if job.group_size == 4 else 1)
    for i in range(job.group_size):
        digits[i] = job.digits + job.groups[group * job.group_size + i] * job.digits_step
    memset(table, 0, job.table_size * sizeof(uint32_t))
    count_cells(digits, job.group_size, job.n_blocks * job.n_words, job.radix, table)
    if job.group_size == 4:
        table = pairs_of_four(table, job.radix)
    for i in range(size):
        job.joint[group * size + i] += table[i]
    return 0


cdef object covering_groups(wanted, index_t size):
    """Sorted groups of features that hold each pair marked in a symmetric matrix, greedily."""
    cdef uint8_t[:, ::1] left = wanted.astype(np.uint8)
    cdef index_t a, b, c, i, j, n_groups = 0, n = len(wanted)
    groups = np.empty((np.count_nonzero(wanted), size), np.int64)
    cdef int64_t[:, ::1] out = groups
    cdef int gain, most
    for a in range(n):
        for b in range(a + 1, n):
            if not left[a, b]:
                continue
            out[n_groups, 0], out[n_groups, 1] = a, b
            for i in range(1, size):
                most = -1
                for c in range(n if i > 1 else 0):
                    gain = 0
                    for j in range(i):
                        gain += left[out[n_groups, j], c]
                    if gain > most:
                        out[n_groups, i], most = c, gain
                for j in range(i):
                    left[out[n_groups, i], out[n_groups, j]] = 0
                    left[out[n_groups, j], out[n_groups, i]] = 0
            n_groups += 1
    return np.sort(groups[:n_groups])


def count_units(planes, units, Run run):
    """The number of rows in each unit, by the cheaper method. Counts of chunks add up."""
    if units.shape[1] != 2 or len(units) * planes[:, 0, 0].size < 200_000:
        return count_sets(planes, units, run)
    cdef Arena arena = Arena()
    cdef Job job
    cdef index_t block, n_blocks
    n_blocks, job.n_features, job.n_planes, job.n_words = planes.shape
    items, members = distinct_items(units)
    features, columns = np.unique((items >> ITEM_BITS).astype(np.int64), return_inverse=True)
    intervals = items & (1 << ITEM_BITS) - 1
    radix, n = int(intervals.max()) + 2, len(features)
    job.radix, job.group_size = radix, 4 if radix <= 16 else 2
    job.table_size = radix**4 + 2 * radix**3 + 6 * radix**2 if job.group_size == 4 else radix**2
    pairs = (columns * n).take(members[:, 0]) + columns.take(members[:, 1])
    wanted = np.zeros((n, n), bool)
    wanted.ravel()[pairs] = True
    # Measured in nanoseconds: a group, and then a unit, over all rows.
    cdef double n_words = n_blocks * job.n_words
    cdef double cost = 24 * n_words + 0.5 * job.table_size * (1 + n_words / ROUND_WORDS)
    n_tables = n / 2 + np.count_nonzero(wanted) / (5 if job.group_size == 4 else 1)
    if cost * n_tables > len(units) * (0.25 * n_words + 5):
        return count_sets(planes, units, run)

    groups = covering_groups(wanted | wanted.T, job.group_size)
    firsts, seconds = np.triu_indices(job.group_size, 1)
    joint = np.zeros((len(groups) * len(firsts), radix, radix), np.int64)
    starts = np.empty(n * n, np.intp)  # of a pair's table in `joint`
    starts[(groups[:, firsts] * n + groups[:, seconds]).ravel()] = np.arange(len(joint)) * radix**2
    cdef index_t n_used = n, n_groups = len(groups), per_round = ROUND_WORDS // job.n_words
    job.features, job.groups = <const int64_t*>address(features), <const int64_t*>address(groups)
    job.joint = <int64_t*>address(joint)
    job.digits_step = 64 * (min(per_round, n_blocks) * job.n_words + 1)
    job.digits = <uint8_t*>arena.empty(n_used, job.digits_step)
    job.tables = <uint32_t*>arena.empty(run.n_threads * job.table_size, sizeof(uint32_t))
    for block in range(0, n_blocks, per_round):
        job.planes = <const uint64_t*>address(planes[block:])
        job.n_blocks = min(per_round, n_blocks - block)
        with nogil:
            parallel_for(run, find_digits, &job, n_used, 1, 20 * job.n_blocks * job.n_words)
            parallel_for(run, count_group, &job, n_groups, 1, 30 * job.n_blocks * job.n_words)
    cells = (intervals * radix).take(members[:, 0]) + intervals.take(members[:, 1])
    return joint.take(starts.take(pairs) + cells)
