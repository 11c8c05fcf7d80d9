"""Checks of a precomputed matrix of distances, in one pass along its memory."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from fastcluster_vn._core.arrays cimport Arena, Rows, address, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.random cimport random_bits
from fastcluster_vn._core.ranges cimport is_plainly_within
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.fingerprint cimport fingerprint

import sys

import numpy as np

from fastcluster_vn._core.inputs import FLOATS, LARGEST, checked_ranges

# Floats that are not negative rise with their leading 32 bits, and NaN lies above them all.
TOO_LARGE = {4: np.float32(np.inf).view(np.int32), 8: np.float64(LARGEST).view(np.int64) >> 32}


cdef struct Finding:
    uint32_t imbalance  # the hash of a row's upper part less that of its lower part
    int32_t span[2]


cdef struct Job:
    const int32_t* words
    index_t n_words  # in a row
    index_t item_words
    const int32_t* keys
    Finding* findings


cdef int scan_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    """An item is hashed with the sum of its row's and its column's keys, as its mirror image is."""
    cdef const Job* job = <const Job*>shared
    cdef index_t i, at, after
    cdef const int32_t* row
    cdef int32_t salt
    cdef Finding* found
    for i in range(start, stop):
        row, found = job.words + i * job.n_words, job.findings + i
        at, after = i * job.item_words, (i + 1) * job.item_words
        salt = job.keys[at] & ~1
        found.imbalance -= fingerprint(row, job.keys, at, salt, found.span)
        fingerprint(row + at, job.keys + at, job.item_words, salt, found.span)
        found.imbalance += fingerprint(
            row + after, job.keys + after, job.n_words - after, salt, found.span
        )
    return 0


cdef tuple scan(D, Run run):
    """Of a square, C-ordered matrix: whether it is surely valid, and whether it is symmetric.

    An asymmetric one passes for symmetric with a chance of about one in 2^32.
    """
    cdef Arena arena = Arena()
    cdef Job job
    cdef index_t i, word, n = D.shape[0]
    job.words, job.item_words = <const int32_t*>address(D), D.itemsize // 4
    job.n_words = n * job.item_words
    job.findings = <Finding*>arena.zeros(n, sizeof(Finding))
    cdef int32_t* keys = <int32_t*>arena.empty(job.n_words, sizeof(int32_t))
    cdef index_t leading = job.item_words - 1 if sys.byteorder == "little" else 0
    cdef uint64_t bits, random = 0
    for i in range(n):
        bits = random_bits(&random) << 1
        for word in range(job.item_words):
            keys[i * job.item_words + word] = <int32_t>(bits | (word == leading))
    job.keys = keys
    with nogil:
        parallel_for(run, scan_block, &job, n, 1 + 65536 // n, 0.3 * job.n_words)
    cdef int32_t low = 0, high = 0
    cdef uint32_t imbalance = 0
    for i in range(n):
        low, high = min(low, job.findings[i].span[0]), max(high, job.findings[i].span[1])
        imbalance += job.findings[i].imbalance
    return low == 0 and high < TOO_LARGE[D.itemsize], imbalance == 0


def check_matrix(D, Run run not None, bint square, str name):
    """D, copied only if it holds integers, after refusing what is no matrix of distances."""
    return read_matrix(D, run, square, name)[0]


def read_matrix(D, Run run not None, bint square, str name):
    """(D, whether it is known to be symmetric), after refusing what is no matrix of distances.

    Only integers are copied. A symmetric matrix comes back with its rows along its memory.
    """
    if square and D.shape[0] != D.shape[1]:
        raise ValueError(
            f"metric='precomputed' needs a square matrix of distances, but {name} has shape "
            f"{D.shape}."
        )
    if D.dtype not in FLOATS:
        D = D.astype(np.float64)
    cdef Rows rows
    valid = symmetric = False
    if square and D.size and isinstance(D, np.ndarray) and D.flags.forc:
        along = D if D.flags.c_contiguous else D.T
        valid, symmetric = scan(along, run)
    elif isinstance(D, np.ndarray):
        rows = rows_of(D)
        valid = is_plainly_within(&rows, run, 0, LARGEST, False)
    if not valid and D.size:
        lowest = checked_ranges(D, run, fitting=False, name=name)[0].min()
        if lowest < 0:
            raise ValueError(
                f"Negative values in data: the precomputed distances in {name} reach {lowest:g}."
            )
    return along if symmetric else D, symmetric
