"""Every distance between two sets of points, in any metric: kept, or only the least of each row."""

from libc.math cimport INFINITY
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport FLOAT32, FLOAT64, Arena, address, new_matrix
from fastcluster_vn._core.parallel cimport Run, parallel_for, share_out
from fastcluster_vn._core.types cimport ceil_div, index_t, round_up
from fastcluster_vn._search.points cimport (
    CALLABLE,
    DENSE,
    MATRIX,
    SPARSE,
    Packed,
    Panel,
    Points,
    PointSet,
    distance_tile,
    reduced_tile,
)
from fastcluster_vn._simd.distances cimport SQUARES, STRIP, finish_all
from fastcluster_vn._simd.fused cimport (
    MOST_ROWS,
    Strips,
    choose_origin,
    pack_centred,
    pair_distance,
    product_tile,
)
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.tiles cimport Tile, lower_least, store_row, store_transposed

import numpy as np

from fastcluster_vn._core.memory import ALWAYS_FITS, require_memory

cdef enum:
    TILE = 17408  # distances that a thread holds at a time
    WIDTH = 256  # of a dense tile
    IN_CACHE = 32768  # packed values that stay in the second-level cache
    FEW = 32  # points, against which it does not pay to keep many others packed
    N_SINGLE = 4  # points, too few to fill a strip
    WIDE = 64  # columns, from which products pay

cdef double LEAST_SHARE = 0.125  # products then lose at most three bits
cdef double always_fits = ALWAYS_FITS
cdef object float64 = np.float64

cdef enum Shape:
    FULL
    FLIPPED  # from each of `b` to each of `a`
    MIRRORED  # the upper triangle is computed, and copied to the lower


cdef struct Job:
    const PointSet* a
    const PointSet* b
    const Packed* panel  # all of `b`, for exact tiles
    Strips centred  # all of `b`, for products
    double* origin
    index_t width  # of a tile
    index_t step  # between its rows: never a power of two, which would thrash the cache
    double* scratch  # for each thread, a tile and then the points that it packs itself
    index_t tile_size
    index_t scratch_size
    Shape shape
    bint single  # `out` is float32
    void* out
    index_t* nearest


cdef int reserve(
    Job* job, index_t height, index_t width, index_t n_packed, Arena arena, Run run
) except -1:
    job.width, job.step = width, round_up(width, 8) | 8
    job.tile_size = height * job.step
    job.scratch_size = job.tile_size + round_up(n_packed, 8) + 16
    job.scratch = <double*>arena.empty(run.n_threads * job.scratch_size, sizeof(double))
    return 0


cdef index_t plan(Job* job, Points b, Arena arena, Run run) except -1:
    """Pack `b` and fill in the tiles' shape and memory; returns the rows in a block."""
    cdef Panel panel = Panel(b)
    arena.arrays.append(panel)
    job.panel = &panel.view
    cdef index_t count = max(job.b.n_samples, 1)
    cdef index_t width = min(count, 2048 if job.a.storage == SPARSE else WIDTH)
    cdef index_t height = min(
        TILE // (round_up(width, 8) | 8), <index_t>(2e7 / (count * job.a.cost)), 256
    )
    height = min(height, 8 + job.a.n_samples // 16)  # enough blocks to share a triangle evenly
    height = height - height % 8 if height >= 8 else 8 if job.a.storage == DENSE else 1
    if job.a.storage == CALLABLE:
        height = 1  # so that no pair is asked for twice
    reserve(job, min(height, job.a.n_samples), width, 0, arena, run)
    return height


cdef inline char* item(const Job* job, index_t at) noexcept nogil:
    return <char*>job.out + at * (sizeof(float) if job.single else sizeof(double))


cdef void store(const Job* job, Tile tile, index_t top, index_t left) noexcept nogil:
    """Write a tile whose corner is the pair (top, left)."""
    cdef index_t i, skipped, n = job.b.n_samples
    if job.shape == FLIPPED:
        n = job.a.n_samples
        store_transposed(&tile, item(job, left * n + top), n, job.single)
        return
    for i in range(tile.n_rows):
        store_row(
            tile.values + i * tile.step, tile.n_columns, item(job, (top + i) * n + left), job.single
        )
    if job.shape == MIRRORED:
        skipped = max(0, top + tile.n_rows - left)
        tile.values += skipped
        tile.n_columns -= skipped
        store_transposed(&tile, item(job, (left + skipped) * n + top), n, job.single)


cdef int exact_part(
    const Job* job, const Packed* panel, index_t slot, index_t top, index_t left, Tile tile
) except -1 nogil:
    """Compute and write a tile. Point `left` of `b` is in `slot` of the panel."""
    cdef index_t n = job.b.n_samples
    cdef bint direct = job.shape == FULL and not job.single
    distance_tile(
        job.a, NULL, top, tile.n_rows, panel, slot, slot + tile.n_columns,
        <double*>job.out + top * n + left if direct else <double*>tile.values,
        n if direct else tile.step,
    )
    if not direct:
        store(job, tile, top, left)
    return 0


cdef int rows_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    cdef index_t n = job.b.n_samples, left = 0 if job.shape == FULL else start
    cdef double* values = job.scratch + thread * job.scratch_size
    while left < n:
        exact_part(
            job, job.panel, left, start, left,
            Tile(values, job.step, stop - start, min(job.width, n - left)),
        )
        left += job.width
    return 0


cdef int by_rows(Job* job, Points b, Arena arena, Run run) except -1:
    cdef index_t height = plan(job, b, arena, run)
    share_out(run, rows_block, job, job.a.n_samples, height, job.b.n_samples * job.a.cost)
    return 0


cdef int columns_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    cdef double* values = job.scratch + thread * job.scratch_size
    cdef Packed panel
    cdef index_t left, count
    panel.strips = values + job.tile_size
    for left from start <= left < stop by job.width:
        count = min(job.width, stop - left)
        pack_rows(&job.b.rows, NULL, left, count, NULL, panel.strips)
        exact_part(job, &panel, 0, 0, left, Tile(values, job.step, job.a.n_samples, count))
    return 0


cdef int by_columns(Job* job, Arena arena, Run run) except -1:
    """A few dense points against many, which are packed as they come and stay in the cache."""
    cdef index_t d = job.b.rows.n_features
    cdef index_t width = round_up(min(ceil_div(2048, d), job.b.n_samples, WIDTH), STRIP)
    reserve(job, job.a.n_samples, width, width * d, arena, run)
    share_out(
        run, columns_block, job, job.b.n_samples, 8 * width, (1 + job.a.n_samples) * job.a.cost
    )
    return 0


cdef inline Strips part_of_b(const Job* job, index_t start, index_t stop) noexcept nogil:
    cdef double* values = job.centred.values + start * job.b.rows.n_features
    return Strips(values, job.centred.sizes + start, stop - start, &job.b.rows, start)


cdef int centre_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    cdef Strips points = part_of_b(job, start, stop)
    pack_centred(&points, job.origin)
    return 0


cdef int products_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    cdef double* values = job.scratch + thread * job.scratch_size
    cdef index_t left, first = 0, n = job.b.n_samples
    cdef double sizes[MOST_ROWS]
    cdef Strips these = Strips(values + job.tile_size, &sizes[0], stop - start, &job.a.rows, start)
    cdef Strips those
    if job.shape == MIRRORED:
        these, first = part_of_b(job, start, stop), start
    else:
        pack_centred(&these, job.origin)
    for left from first <= left < n by job.width:
        those = part_of_b(job, left, min(left + job.width, n))
        product_tile(&job.a.formula, &these, &those, LEAST_SHARE, values, job.step)
        store(job, Tile(values, job.step, these.count, those.count), start, left)
    return 0


cdef int by_products(Job* job, Arena arena, Run run) except -1:
    cdef index_t n = job.b.n_samples, d = job.b.rows.n_features
    cdef index_t n_strips = min(IN_CACHE // (STRIP * d), ceil_div(job.a.n_samples, 8 * STRIP))
    cdef index_t height = min(STRIP * max(n_strips, 2), MOST_ROWS)
    reserve(job, height, min(n, WIDTH), height * d, arena, run)
    job.centred.values = <double*>arena.empty(round_up(n, STRIP) * d, sizeof(double))
    job.centred.sizes = <double*>arena.empty(round_up(n, STRIP), sizeof(double))
    job.origin = <double*>arena.empty(d, sizeof(double))
    with nogil:
        choose_origin(&job.b.rows, job.origin)
        parallel_for(run, centre_block, job, n, 4 * STRIP, 0.5 * d)
        parallel_for(run, products_block, job, job.a.n_samples, height, 0.5 * n * job.a.cost)
    return 0


cdef int pairs_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    cdef double values[N_SINGLE * WIDTH]
    cdef index_t i, j
    for j in range(start, stop):
        for i in range(job.a.n_samples):
            values[i * WIDTH + j - start] = pair_distance(
                &job.a.formula, &job.a.rows, i, &job.b.rows, j
            )
    store(job, Tile(&values[0], WIDTH, job.a.n_samples, stop - start), 0, start)
    return 0


cdef int by_pairs(Job* job, Run run) except -1:
    """Too few points to pay for packing the others: each pair is summed along its rows."""
    cdef index_t block = min(ceil_div(IN_CACHE, job.b.rows.n_features), WIDTH)
    share_out(run, pairs_block, job, job.b.n_samples, block, job.a.n_samples * job.a.cost)
    return 0


cdef object new_result(Job* job, Points a, Points b, Shape shape, dtype, str advice):
    job.a, job.b, job.shape = &a.view, &b.view, shape
    cdef index_t n = job.a.n_samples, m = job.b.n_samples
    job.single = dtype is not float64 and np.dtype(dtype) == np.float32
    cdef double n_bytes = <double>n * m * (4 if job.single else 8)
    if n_bytes > always_fits:
        require_memory(n_bytes, f"A matrix of distances between {n:,} and {m:,} rows", advice)
    out = new_matrix(n, m, FLOAT32 if job.single else FLOAT64)
    job.out = address(out)
    return out


cdef void flip(Job* job) noexcept:
    job.a, job.b, job.shape = job.b, job.a, FLIPPED


cpdef object distance_matrix(
    Points a, Points b, Run run, dtype=np.float64, str advice="", bint exact=True
):
    """From each of `a` to each of `b`, or of `a` itself for None, in float64 or float32.

    `advice` ends the MemoryError for a matrix that would not fit. Without `exact`, sums of squares
    of wide rows need not have the bits that searches see (`_simd/fused.pyx`).
    """
    cdef Job job
    cdef Arena arena = Arena()
    cdef Points others = a if b is None else b
    cdef bint dense = a.view.storage == DENSE
    cdef index_t i, n = a.view.n_samples, m = others.view.n_samples
    cdef index_t d = a.view.formula.n_features
    cdef bint fused = not exact and dense and a.view.formula.term == SQUARES
    # With few columns, computing a distance again is faster than copying it across the diagonal.
    cdef bint mirrored = b is None and a.view.cost > 2 and a.view.storage != MATRIX
    out = new_result(&job, a, others, MIRRORED if mirrored else FULL, dtype, advice)
    if fused and d >= WIDE and min(n, m) > FEW:
        if m > 2 * n:
            flip(&job)
        by_products(&job, arena, run)
    elif dense and b is not None and (0 < n <= min(FEW, m // 4) or 0 < m <= min(N_SINGLE, n // 4)):
        if m < n:
            flip(&job)
        if fused and d >= LONG and min(n, m) <= N_SINGLE:
            by_pairs(&job, run)
        else:
            by_columns(&job, arena, run)
    else:
        by_rows(&job, others, arena, run)
    if b is None:
        for i in range(n):
            memset(item(&job, i * (n + 1)), 0, sizeof(float) if job.single else sizeof(double))
    return out


cdef int nearest_block(void* shared, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>shared
    cdef index_t i, right, left = 0
    cdef double* tile = job.scratch + thread * job.scratch_size
    cdef double* out = <double*>job.out
    cdef Tile part
    for i in range(start, stop):
        job.nearest[i], out[i] = -1, INFINITY
    while left < job.b.n_samples:
        right = min(left + job.width, job.b.n_samples)
        reduced_tile(job.a, NULL, start, stop - start, job.panel, left, right, tile, job.step)
        part = Tile(tile, job.step, stop - start, right - left)
        lower_least(&part, left, job.nearest + start, out + start)
        left = right
    finish_all(&job.a.formula, out + start, stop - start)
    return 0


def nearest_of(Points a not None, Points b not None, Run run not None):
    """(index, distance) of the nearest of `b` for each of `a`, by trying them all.

    Ties go to the lowest index. Where none is at a finite distance, the index is -1.
    """
    nearest, distances = np.empty(len(a), np.intp), np.empty(len(a))
    cdef Arena arena = Arena()
    cdef Job job
    job.a, job.b = &a.view, &b.view
    cdef index_t height = plan(&job, b, arena, run)
    job.nearest, job.out = <index_t*>address(nearest), address(distances)
    share_out(run, nearest_block, &job, job.a.n_samples, height, 5 + job.b.n_samples * job.a.cost)
    return nearest, distances
