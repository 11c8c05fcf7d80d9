"""STING's passes over rows and cells.

A cell's key interleaves the bits of its coordinates (Morton order), so a parent's key is its
child's shifted right, and siblings are adjacent in a sorted array.
"""

from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fastcluster_vn._core.arrays cimport FLOAT32, Arena, Rows, address, copy_row, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport floating, index_t

import numpy as np

cpdef enum:
    MAX_AXES = 3

cpdef enum:  # an attribute's statistics; M2 to M4 are sums of powers of distances to the mean
    MEAN, M2, M3, M4, MIN, MAX, N_MOMENTS

cdef enum:
    BLOCK = 1 << 14
    TILE = 256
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


cdef struct Axis:
    double low
    double high
    double scale
    int64_t last  # the cell that holds `high`, counted from `low`
    int64_t offset
    int64_t side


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


def count_cells(X, lattice, Run run):
    """(keys, counts) of the occupied cells, sorted by key; rows outside the root have none."""
    cdef Job job
    describe(&job, X, lattice)
    cdef index_t n_samples = job.X.n_samples
    job.n_counters = 1 << lattice.key_bits
    # A counter for each cell is used only where that takes less memory than a key for each row.
    if job.n_counters <= 2 * n_samples // run.n_threads and n_samples >> 32 == 0:
        counters = np.zeros((run.n_threads, job.n_counters), np.uint32)
        job.counters = <uint32_t*>address(counters)
        with nogil:
            parallel_for(run, count_keys, &job, n_samples, BLOCK, 4)
        totals = counters.sum(axis=0, dtype=np.uint32)
        keys = np.flatnonzero(totals != 0)
        return keys, totals[keys].astype(np.int64)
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
    if key_bits <= min(max(bits + 3, 14), 30):
        direct = np.full(1 << key_bits, -1, np.int32)
        direct[np.asarray(keys)] = values
        return direct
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
    job.out, job.shift, job.direct = <int64_t*>address(found), shift, NULL
    if table.ndim == 1:
        job.direct = <const int32_t*>address(table)
    else:
        job.hashed, job.hash_bits = <const int64_t*>address(table), len(table).bit_length() - 1
    with nogil:
        parallel_for(run, write_values, &job, job.X.n_samples, BLOCK, 5)
    return found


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


def key_coordinates(const int64_t[::1] keys, int n_axes):
    """The (n_keys, n_axes) coordinates that these keys interleave."""
    coordinates = np.zeros((keys.shape[0], n_axes), np.int64)
    cdef int64_t* out = <int64_t*>address(coordinates)
    cdef index_t i
    cdef int j, place
    cdef int64_t key, value
    for i in range(keys.shape[0]):
        for j in range(n_axes):
            key, value, place = keys[i] >> (n_axes - 1 - j), 0, 0
            while key:
                value |= (key & 1) << place
                key >>= n_axes
                place += 1
            out[i * n_axes + j] = value
    return coordinates
