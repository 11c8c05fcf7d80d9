"""CLIQUE's passes over the rows, which it keeps as bit planes of their interval numbers.

Planes have the shape (n_blocks, n_features, n_planes, n_words): a block of rows stays in cache
while every unit is counted in it. A unit is a sorted row of items, and an item is
`feature << ITEM_BITS | interval`.
"""

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastcluster_vn._core.arrays cimport (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Arena,
    Rows,
    address,
    copy_row,
    new_vector,
    rows_of,
)
from fastcluster_vn._core.parallel cimport Run, share_out
from fastcluster_vn._core.types cimport ceil_div, index_t
from fastcluster_vn._simd.bitsets cimport (
    count_intersections,
    interval_planes,
    label_bits,
    select_code,
)

import numpy as np

cpdef enum:
    ITEM_BITS = 8

cdef enum:
    BLOCK_WORDS = 128


cdef struct Binning:
    Rows X
    const double* edges
    int n_intervals
    int n_planes
    index_t n_words
    uint64_t* planes
    double* tiles  # per thread, 64 rows of integer input


cdef int bin_words(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Binning* job = <Binning*>data
    cdef index_t word, i, j, count, step, column_step, n_features = job.X.n_features
    cdef index_t per_feature = job.n_planes * job.n_words
    cdef double* tile = job.tiles + thread * 64 * n_features
    cdef const char* first
    cdef const char* ahead
    cdef index_t ahead_step
    cdef uint64_t* out
    for word in range(start, stop):
        count = max(0, min(64, job.X.n_samples - 64 * word))
        first, step = job.X.data + 64 * word * job.X.row_step, job.X.row_step
        column_step = job.X.column_step
        if job.X.item != FLOAT32 and job.X.item != FLOAT64:
            for i in range(count):
                copy_row(&job.X, 64 * word + i, tile + i * n_features)
            first, step, column_step = <const char*>tile, 8 * n_features, 8
        # The tile is read down its columns, so the processor cannot foresee the next one.
        ahead, ahead_step = first + 64 * step, column_step * (64 if job.X.packed else 1)
        out = job.planes + word // job.n_words * n_features * per_feature + word % job.n_words
        for j in range(n_features):
            interval_planes(
                first + j * column_step,
                job.X.item == FLOAT32,
                step,
                count,
                job.edges + j * (job.n_intervals + 1),
                job.n_intervals,
                job.n_planes,
                job.n_words,
                out + j * per_feature,
                ahead + j * ahead_step,
            )
    return 0


def bit_planes(X, edges, Run run):
    """The planes of these rows; `edges` has a row of nearly even, rising edges per feature."""
    cdef Arena arena = Arena()
    cdef Binning job
    job.X = rows_of(X)
    cdef index_t j, n_features = job.X.n_features, n_words = ceil_div(job.X.n_samples, 64)
    job.n_intervals = edges.shape[1] - 1
    job.n_planes = job.n_intervals.bit_length()
    job.n_words = max(1, min(n_words, <index_t>BLOCK_WORDS))
    cdef double* half_open = <double*>arena.keep(np.array(edges, np.float64, order="C"))
    cdef double* last
    job.edges = half_open
    for j in range(n_features):  # the last interval includes its upper edge
        last = half_open + j * (job.n_intervals + 1) + job.n_intervals
        last[0] = nextafter(last[0], INFINITY)
    cdef index_t n_blocks = ceil_div(n_words, job.n_words)
    planes = np.empty((n_blocks, n_features, job.n_planes, job.n_words), np.uint64)
    job.planes = <uint64_t*>address(planes)
    job.tiles = <double*>arena.empty(run.n_threads * 64 * n_features, sizeof(double))
    share_out(run, bin_words, &job, n_blocks * job.n_words, 32, 100 * n_features)
    return planes


cdef struct Sets:
    # The sets of rows of some items, made for one block at a time.
    const uint64_t* planes
    index_t n_features
    int n_planes
    index_t n_words
    const int32_t* items
    index_t n_items
    index_t n_spare
    uint64_t* scratch  # per thread, the items' sets and then `n_spare` more


cdef int prepare(Sets* sets, planes, items, index_t n_spare, Arena arena, Run run) except -1:
    sets.planes = <const uint64_t*>address(planes)
    _, sets.n_features, sets.n_planes, sets.n_words = planes.shape
    sets.items, sets.n_items, sets.n_spare = <const int32_t*>arena.keep(items), len(items), n_spare
    sets.scratch = <uint64_t*>arena.empty(
        run.n_threads * (sets.n_items + n_spare) * sets.n_words, sizeof(uint64_t)
    )
    return 0


cdef uint64_t* expand(const Sets* sets, index_t block, int thread) noexcept nogil:
    cdef uint64_t* own = sets.scratch + thread * (sets.n_items + sets.n_spare) * sets.n_words
    cdef index_t i, feature
    for i in range(sets.n_items):
        feature = block * sets.n_features + (sets.items[i] >> ITEM_BITS)
        select_code(
            sets.planes + feature * sets.n_planes * sets.n_words,
            sets.n_planes,
            sets.n_words,
            sets.items[i] & (1 << ITEM_BITS) - 1,
            own + i * sets.n_words,
        )
    return own


def distinct_items(units):
    """(items, members): the items that occur, and the units as positions among them."""
    members = np.array(units, np.int32, order="C")
    cdef int32_t* own = <int32_t*>address(members)
    cdef index_t i, n_members = members.size, n_items = 0, n_places = 0
    for i in range(n_members):
        n_places = max(n_places, own[i] + 1)
    cdef Arena arena = Arena()
    cdef int32_t* places = <int32_t*>arena.zeros(n_places, sizeof(int32_t))
    for i in range(n_members):
        n_items += not places[own[i]]
        places[own[i]] = True
    items = new_vector(n_items, INT32)
    cdef int32_t* item = <int32_t*>address(items)
    n_items = 0
    for i in range(n_places):
        if places[i]:
            item[n_items], places[i] = <int32_t>i, <int32_t>n_items
            n_items += 1
    for i in range(n_members):
        own[i] = places[own[i]]
    return items, members


cdef enum:
    UNITS_PER_TASK = 1 << 15


cdef struct Counting:
    Sets sets
    const int32_t* members
    index_t n_units
    index_t size
    index_t n_parts
    int64_t* counts  # per thread


cdef int count_task(void* data, index_t task, index_t end, int thread) except -1 nogil:
    cdef Counting* job = <Counting*>data
    cdef index_t first = task % job.n_parts * UNITS_PER_TASK
    cdef uint64_t* sets = expand(&job.sets, task // job.n_parts, thread)
    count_intersections(
        sets,
        job.sets.n_words,
        job.members + first * job.size,
        min(<index_t>UNITS_PER_TASK, job.n_units - first),
        job.size,
        sets + job.sets.n_items * job.sets.n_words,
        job.counts + thread * job.n_units + first,
    )
    return 0


def count_sets(planes, units, Run run):
    """The number of rows in each unit, by intersecting its items' sets."""
    cdef Arena arena = Arena()
    cdef Counting job
    items, members = distinct_items(units)
    job.n_units, job.size = units.shape
    prepare(&job.sets, planes, items, job.size, arena, run)
    job.members = <const int32_t*>address(members)
    job.counts = <int64_t*>arena.zeros(run.n_threads * job.n_units, sizeof(int64_t))
    job.n_parts = ceil_div(job.n_units, UNITS_PER_TASK)
    cdef index_t n_tasks = len(planes) * job.n_parts
    cdef double cost = min(job.n_units, <index_t>UNITS_PER_TASK) * (5 + 0.3 * job.sets.n_words)
    share_out(run, count_task, &job, n_tasks, 1, cost)
    counts = new_vector(job.n_units, INT64)
    cdef int64_t* total = <int64_t*>memcpy(address(counts), job.counts, 8 * job.n_units)
    cdef index_t thread, unit
    for thread in range(1, run.n_threads):
        for unit in range(job.n_units):
            total[unit] += job.counts[thread * job.n_units + unit]
    return counts


cdef struct Assigning:
    Sets sets
    const int32_t* program
    index_t n_clusters
    index_t n_samples
    int64_t* labels
    uint64_t* members  # NULL, or each cluster's set of rows
    index_t members_step


def compile_clusters(clusters):
    """(items, program) for `assign`."""
    cdef Arena arena = Arena()
    program = np.empty(sum([2 + cluster.units.size for cluster in clusters]), np.int32)
    cdef int32_t* out = <int32_t*>address(program)
    cdef const int32_t* intervals
    cdef index_t i, j, size
    cdef int32_t feature, place
    items = {}  # each one's position
    for cluster in clusters:
        intervals = <const int32_t*>arena.keep(np.ascontiguousarray(cluster.units, np.int32))
        out[0], out[1] = cluster.units.shape
        size = out[1]
        for j in range(size):
            feature = cluster.features[j]
            for i in range(out[0]):
                place = items.setdefault(feature << ITEM_BITS | intervals[i * size + j], len(items))
                out[2 + i * size + j] = place
        out += 2 + out[0] * size
    return np.array(list(items), np.int32), program


cdef const int32_t* cluster_rows(
    const int32_t* program, const uint64_t* sets, index_t n_words, uint64_t* inside, uint64_t* unit
) noexcept nogil:
    """Read one cluster (its units' number, their size, their members) and return what follows."""
    cdef index_t _, j, w, n_units = program[0], size = program[1]
    cdef const uint64_t* rows
    program += 2
    memset(inside, 0, 8 * n_words)
    for _ in range(n_units):
        memcpy(unit, sets + program[0] * n_words, 8 * n_words)
        for j in range(1, size):
            rows = sets + program[j] * n_words
            for w in range(n_words):
                unit[w] &= rows[w]
        for w in range(n_words):
            inside[w] |= unit[w]
        program += size
    return program


cdef int assign_block(void* data, index_t block, index_t end, int thread) except -1 nogil:
    cdef Assigning* job = <Assigning*>data
    cdef index_t cluster, w, i, n_words = job.sets.n_words
    cdef uint64_t* sets = expand(&job.sets, block, thread)
    cdef uint64_t* taken = sets + job.sets.n_items * n_words
    cdef uint64_t* inside = taken + n_words
    cdef int64_t* labels = job.labels + 64 * block * n_words
    cdef const int32_t* program = job.program
    cdef uint64_t fresh
    memset(taken, 0, 8 * n_words)
    cdef index_t n_rows = min(64 * n_words, job.n_samples - 64 * block * n_words)
    for i in range(n_rows):
        labels[i] = -1
    for cluster in range(job.n_clusters):
        program = cluster_rows(program, sets, n_words, inside, inside + n_words)
        if job.members != NULL:
            memcpy(job.members + cluster * job.members_step + block * n_words, inside, 8 * n_words)
        for w in range(n_words):
            fresh = inside[w] & ~taken[w]
            taken[w] |= fresh
            if fresh:
                label_bits(fresh, cluster, labels + 64 * w, n_rows - 64 * w)
    return 0


def used_labels(labels, index_t n_clusters):
    """Whether each cluster has a row."""
    is_used = np.zeros(n_clusters + 1, bool)
    cdef char* marks = <char*>address(is_used) + 1
    cdef const int64_t* label = <const int64_t*>address(labels)
    cdef index_t i, first, n_samples = len(labels), n_used = 0  # all before it are
    for first from 0 <= first < n_samples by 256:
        for i in range(first, min(first + 256, n_samples)):
            marks[label[i]] = True
        while n_used < n_clusters and marks[n_used]:
            n_used += 1
        if n_used == n_clusters:
            break
    return is_used[1:]


def assign(planes, items, program, index_t n_clusters, index_t n_samples, members, Run run):
    """The first cluster of `program` that holds each row, or -1.

    `members`, unless None, is (n_clusters, n_blocks * n_words) and gets each cluster's rows.
    """
    cdef Arena arena = Arena()
    cdef Assigning job
    prepare(&job.sets, planes, items, 3, arena, run)
    labels = new_vector(n_samples, INT64)
    cdef index_t n_blocks = len(planes)
    job.program, job.labels = <const int32_t*>address(program), <int64_t*>address(labels)
    job.members, job.members_step = <uint64_t*>address(members), n_blocks * job.sets.n_words
    job.n_clusters, job.n_samples = n_clusters, n_samples
    cdef double cost = job.sets.n_words * (64 + 0.3 * len(program))
    share_out(run, assign_block, &job, n_blocks, 1, cost)
    return labels
