"""STING's cells as keys: finding, counting, looking up and connecting them.

A cell's key interleaves the bits of its coordinates (Morton order), so a parent's key is its
child's shifted right, and siblings are adjacent in a sorted array.
"""

from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport FLOAT32, Arena, Rows, address, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.sorting cimport Keyed, sort_keyed
from fastcluster_vn._core.types cimport floating, index_t
from fastcluster_vn._core.union_find cimport new_sets, unite
from fastcluster_vn._simd.cell_keys cimport TILE, Axis, short_keys

import numpy as np

from fastcluster_vn.grid._moments import merge_runs

cpdef enum:
    MAX_AXES = 3

cdef enum:
    BLOCK = 1 << 14
    SPREAD_BITS = 11
    SPREAD_MASK = (1 << SPREAD_BITS) - 1

cdef int64_t SPREAD[MAX_AXES][1 << SPREAD_BITS]  # a number's bits, placed n_axes apart


cdef void fill_spread() noexcept:
    cdef int gap, value
    for gap in range(MAX_AXES):
        for value in range(1, 1 << SPREAD_BITS):
            SPREAD[gap][value] = SPREAD[gap][value >> 1] << (gap + 1) | value & 1


fill_spread()


cdef inline int64_t spread(int64_t value, int n_axes) noexcept nogil:
    cdef int64_t bits = SPREAD[n_axes - 1][value & SPREAD_MASK]
    cdef int place = 0
    while value > SPREAD_MASK:
        value >>= SPREAD_BITS
        place += SPREAD_BITS * n_axes
        bits |= SPREAD[n_axes - 1][value & SPREAD_MASK] << place
    return bits


cdef inline int64_t coordinate(double x, const Axis* axis) noexcept nogil:
    """The cell that holds x, or -1 outside the root. `Lattice.coordinates` is the same rule."""
    cdef double place = (x - axis.low) * axis.scale
    if axis.low <= x <= axis.high:
        return min(<int64_t>place, axis.last) + axis.offset
    place = floor(place) + axis.offset
    return <int64_t>place if 0 <= place < axis.side else -1


cdef struct Job:
    Rows X
    Axis axes[MAX_AXES]
    bint has_short_keys
    int64_t* out
    uint32_t* counters  # per thread, one for each cell of the grid
    index_t n_counters
    int shift
    const int32_t* direct  # the table of `make_table`, in one of its two forms
    const int64_t* hashed
    int hash_bits


cdef int describe(Job* job, X, lattice) except -1:
    cdef int j
    job.X = rows_of(X)
    job.has_short_keys = lattice.key_bits <= 30 and not any(lattice.offsets)
    for j in range(job.X.n_features):
        job.axes[j] = Axis(
            lattice.lows[j],
            lattice.highs[j],
            lattice.scales[j],
            (1 << lattice.first_depth) - 1,
            lattice.offsets[j],
            1 << lattice.depth,
        )
    return 0


cdef inline void add_axis(
    const floating* column, index_t step, index_t count, Axis axis, int n_axes, int64_t* keys
) noexcept nogil:
    cdef index_t i
    cdef int64_t cell
    for i in range(count):
        cell = coordinate((<const floating*>(<const char*>column + i * step))[0], &axis)
        keys[i] = -1 if cell < 0 else 2 * keys[i] | spread(cell, n_axes)


cdef void tile_keys(const Job* job, index_t start, index_t count, int64_t* keys) noexcept nogil:
    """The keys of some float rows; negative outside the root."""
    cdef int j, n_axes = <int>job.X.n_features
    cdef index_t i
    cdef const char* first
    if job.has_short_keys:
        short_keys(&job.X, job.axes, start, count, keys)
        return
    for i in range(count):
        keys[i] = 0
    for j in range(n_axes):
        first = job.X.data + start * job.X.row_step + j * job.X.column_step
        if job.X.item == FLOAT32:
            add_axis(<const float*>first, job.X.row_step, count, job.axes[j], n_axes, keys)
        else:
            add_axis(<const double*>first, job.X.row_step, count, job.axes[j], n_axes, keys)


cdef int write_keys(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job* job = <Job*>data
    while start < stop:
        tile_keys(job, start, min(<index_t>TILE, stop - start), job.out + start)
        start += TILE
    return 0


cdef int count_keys(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job* job = <Job*>data
    cdef uint32_t* counters = job.counters + thread * job.n_counters
    cdef int64_t keys[TILE]
    cdef index_t i, count
    while start < stop:
        count = min(<index_t>TILE, stop - start)
        tile_keys(job, start, count, keys)
        for i in range(count):
            if keys[i] >= 0:
                counters[keys[i]] += 1
        start += TILE
    return 0


cdef tuple occupied(uint32_t* counters, index_t n_counters, index_t n_threads):
    cdef index_t key, thread, n_occupied = 0
    for thread in range(1, n_threads):
        for key in range(n_counters):
            counters[key] += counters[thread * n_counters + key]
    for key in range(n_counters):
        n_occupied += counters[key] != 0
    found = np.empty(n_occupied, np.int64), np.empty(n_occupied, np.int64)
    cdef int64_t* keys = <int64_t*>address(found[0])
    cdef int64_t* counts = <int64_t*>address(found[1])
    cdef index_t at = 0
    key = 0
    while at < n_occupied:
        keys[at], counts[at] = key, counters[key]
        at += counters[key] != 0
        key += 1
    return found


def count_cells(X, lattice, Run run):
    """(keys, counts) of the occupied cells, sorted by key; rows outside the root have none."""
    cdef Job job
    describe(&job, X, lattice)
    cdef Arena arena = Arena()
    cdef index_t n_samples = job.X.n_samples, n_threads = run.n_threads if n_samples > BLOCK else 1
    job.n_counters = 1 << lattice.key_bits
    # A counter for each cell is used only where that takes less memory than a key for each row.
    if job.n_counters <= 2 * n_samples // n_threads and n_samples >> 32 == 0:
        job.counters = <uint32_t*>arena.zeros(n_threads * job.n_counters, sizeof(uint32_t))
        with nogil:
            parallel_for(run, count_keys, &job, n_samples, BLOCK, 4)
        return occupied(job.counters, job.n_counters, n_threads)
    keys = np.empty(n_samples, np.int64)
    job.out = <int64_t*>address(keys)
    with nogil:
        parallel_for(run, write_keys, &job, n_samples, BLOCK, 4)
    if lattice.key_bits < 32:
        keys = keys.astype(np.int32)  # sorts in half the time
    keys.sort()
    if n_samples and keys[0] < 0:
        keys = keys[np.count_nonzero(keys < 0):]
    return merge_runs(keys.astype(np.int64, copy=False), None, None, 0)[:2]


cdef inline index_t first_slot(int64_t key, int bits) noexcept nogil:
    return (<uint64_t>key * 0x9E3779B97F4A7C15ULL) >> (64 - bits)


def make_table(const int64_t[::1] keys, const int64_t[::1] values, int key_bits):
    """A map for `look_up`: a value for every key there can be, or a hash table of pairs."""
    cdef index_t i, slot, n_keys = keys.shape[0]
    cdef int bits = (4 * n_keys + 1).bit_length()
    cdef int32_t* direct
    if key_bits <= min(max(bits + 3, 14), 30):
        table = np.empty(1 << key_bits, np.int32)
        direct = <int32_t*>memset(address(table), -1, sizeof(int32_t) << key_bits)
        for i in range(n_keys):
            direct[keys[i]] = <int32_t>values[i]
        return table
    table = np.full((<index_t>1 << bits, 2), -1, np.int64)
    cdef int64_t* pairs = <int64_t*>address(table)
    for i in range(n_keys):
        slot = first_slot(keys[i], bits)
        while pairs[2 * slot] >= 0:
            slot = (slot + 1) & ((<index_t>1 << bits) - 1)
        pairs[2 * slot], pairs[2 * slot + 1] = keys[i], values[i]
    return table


cdef inline int64_t value_of(const Job* job, int64_t key) noexcept nogil:
    if job.direct != NULL:
        return job.direct[key]
    cdef index_t slot = first_slot(key, job.hash_bits)
    while job.hashed[2 * slot] != key and job.hashed[2 * slot] >= 0:
        slot = (slot + 1) & ((<index_t>1 << job.hash_bits) - 1)
    return job.hashed[2 * slot + 1]


cdef int read_table(Job* job, table) except -1:
    job.direct = NULL
    if table.ndim == 1:
        job.direct = <const int32_t*>address(table)
    else:
        job.hashed, job.hash_bits = <const int64_t*>address(table), len(table).bit_length() - 1
    return 0


cdef int write_values(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job job = (<Job*>data)[0]
    cdef int64_t keys[TILE]
    cdef index_t i, count
    while start < stop:
        count = min(<index_t>TILE, stop - start)
        tile_keys(&job, start, count, keys)
        for i in range(count):
            job.out[start + i] = -1 if keys[i] < 0 else value_of(&job, keys[i] >> job.shift)
        start += TILE
    return 0


def look_up(X, lattice, int shift, table, Run run):
    """For each row, the table's value for `key >> shift`; -1 where it has none."""
    cdef Job job
    describe(&job, X, lattice)
    found = np.empty(job.X.n_samples, np.int64)
    job.out, job.shift = <int64_t*>address(found), shift
    read_table(&job, table)
    with nogil:
        parallel_for(run, write_values, &job, job.X.n_samples, BLOCK, 5)
    return found


cdef inline int64_t coordinate_in(int64_t key, int axis, int n_axes) noexcept nogil:
    cdef int64_t value = 0
    cdef int place = 0
    key >>= n_axes - 1 - axis
    while key:
        value |= (key & 1) << place
        key >>= n_axes
        place += 1
    return value


def key_coordinates(const int64_t[::1] keys, int n_axes):
    """The (n_keys, n_axes) coordinates that these keys interleave."""
    coordinates = np.empty((keys.shape[0], n_axes), np.int64)
    cdef int64_t* out = <int64_t*>address(coordinates)
    cdef index_t i
    cdef int j
    for i in range(keys.shape[0]):
        for j in range(n_axes):
            out[i * n_axes + j] = coordinate_in(keys[i], j, n_axes)
    return coordinates


cdef inline bint is_lower(int64_t a, int64_t b, const int64_t* masks, int n_axes) noexcept nogil:
    """Compares the coordinates of two keys in order; masks[j] has the bits of axis j."""
    cdef int j = 0
    while j < n_axes - 1 and not (a ^ b) & masks[j]:
        j += 1
    return a & masks[j] < b & masks[j]


def connect(const int64_t[::1] keys, int n_axes, int depth):
    """Number the groups of cells that share faces, in the order of their lowest coordinates."""
    cdef Arena arena = Arena()
    cdef Job job
    cdef index_t i, other, n_keys = keys.shape[0], n_groups = 0
    cdef index_t* parents = new_sets(arena, n_keys)
    cdef Keyed* lowest = <Keyed*>arena.empty(2 * n_keys, sizeof(Keyed))
    cdef int64_t masks[MAX_AXES]
    cdef int64_t key
    cdef int j
    result = np.arange(n_keys, dtype=np.int64)
    cdef int64_t* labels = <int64_t*>address(result)
    table = make_table(keys, result, n_axes * depth)
    read_table(&job, table)
    with nogil:
        for j in range(n_axes):
            masks[j] = spread((<int64_t>1 << depth) - 1, n_axes) << (n_axes - 1 - j)
        for i in range(n_keys):
            for j in range(n_axes):
                if keys[i] & masks[j]:  # the cell one step down this axis
                    key = (keys[i] & masks[j]) - 1
                    other = value_of(&job, (key & masks[j]) | (keys[i] & ~masks[j]))
                    if other >= 0:
                        unite(parents, i, other)
        for i in range(n_keys):  # a parent comes before its child
            if parents[i] == i:
                lowest[n_groups], labels[i] = Keyed(keys[i], n_groups), n_groups
                n_groups += 1
            else:
                labels[i] = other = labels[parents[i]]
                if is_lower(keys[i], lowest[other].key, masks, n_axes):
                    lowest[other].key = keys[i]
        for i in range(n_groups):
            key, lowest[i].key = lowest[i].key, 0
            for j in range(n_axes):
                lowest[i].key = lowest[i].key << depth | coordinate_in(key, j, n_axes)
        sort_keyed(lowest, lowest + n_groups, n_groups)
        for i in range(n_groups):
            parents[lowest[i].item] = i
        for i in range(n_keys):
            labels[i] = parents[labels[i]]
    return result
