"""The k nearest neighbours from all pairs: exact tiles, tiles of codes, or a sparse graph.

Each function returns (reduced distances, indices), nearest first, with ties to the lowest index.
Among a set's own points each pair is met once and offered to both its ends.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint64_t

from fastcluster_vn._core.arrays cimport Arena, address, get_row
from fastcluster_vn._core.heap cimport HeapEntry
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport ceil_div, index_t, round_up
from fastcluster_vn._search.points cimport (
    DENSE,
    MATRIX,
    Packed,
    Panel,
    Points,
    PointSet,
    reduced_tile,
)
from fastcluster_vn._search.screen cimport (
    RUN,
    Pair,
    Screen,
    Side,
    add_limits,
    open_screen,
    screen_run,
    set_limit,
    side_of,
)
from fastcluster_vn._search.shortlist cimport (
    bits_of,
    clear_list,
    distance_of,
    offer,
    write_list,
)
from fastcluster_vn._search.sketch cimport Bench, Sketch
from fastcluster_vn._simd.code_tiles cimport at_least
from fastcluster_vn._simd.codes cimport PANEL, Codes
from fastcluster_vn._simd.distances cimport STRIP, reduced_rows
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.sieve cimport insert_sorted, sieve

import numpy as np

cdef enum:
    TILE = 8192  # distances that a thread holds at a time
    # A score and a point are packed in the bits of one float64, which this keeps normal.
    SCORE_OFFSET = 1 << 20


cdef struct Meeting:
    # The queries from `start` to `stop` meet the targets from `left` to `right`. Targets below
    # `mutual` are also offered those queries.
    index_t start
    index_t stop
    index_t left
    index_t right
    index_t mutual


ctypedef int (*sweep_function)(void* job, Meeting meeting, int thread) except -1 nogil


cdef struct Job:
    const PointSet* queries
    const PointSet* targets
    const index_t* rows  # of `queries`, or NULL for all
    bint own  # the queries are the targets
    index_t k
    HeapEntry* lists
    double* strips  # for each thread, a strip of targets and a query
    double* reduced
    index_t* indices
    # The schedule:
    sweep_function sweep
    index_t height  # of a meeting
    index_t group_size
    index_t n_groups
    index_t turn
    # Exact tiles:
    const Packed* panel
    double* bounds
    double* tiles
    # Codes:
    Side near
    Side far
    Bench* benches
    double scale
    index_t length  # of a list of scores
    double* scores


cdef int meet_all(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    return job.sweep(data, Meeting(start, stop, 0, job.targets.n_samples, 0), thread)


cdef int meet_groups(void* data, index_t match, index_t end, int thread) except -1 nogil:
    """One match of a round-robin: no group plays twice in a round, so lists need no locks.

    In the first round, -1, each group meets itself.
    """
    cdef const Job* job = <const Job*>data
    cdef index_t a = match, b = match, circle = job.n_groups - 1, n = job.targets.n_samples
    if job.turn >= 0:
        a = (job.turn + match) % circle
        b = (job.turn + circle - match) % circle if match else circle
    cdef index_t start, stop, last = min((a + 1) * job.group_size, n)
    cdef index_t left = b * job.group_size, right = min(left + job.group_size, n)
    for start from a * job.group_size <= start < last by job.height:
        stop = min(start + job.height, last)
        if a == b:
            job.sweep(data, Meeting(start, stop, left, stop, start), thread)
        elif left < right:
            job.sweep(data, Meeting(start, stop, left, right, right), thread)
    return 0


cdef int meet(Job* job, index_t count, bint mutual, double pair_cost, Run run) except -1 nogil:
    cdef double row_cost = job.targets.n_samples * pair_cost + 100.0 * job.k
    if not mutual:
        job.height = min(job.height, 8) if row_cost > 2e6 else job.height
        return parallel_for(run, meet_all, job, count, job.height, row_cost)
    # Enough matches for the threads, and each over in about 20 ms.
    cdef index_t turn, wanted = max(4 * run.n_threads, <index_t>(count * sqrt(pair_cost / 2e7)))
    job.n_groups = round_up(wanted, 2 * run.n_threads)
    job.group_size = round_up(ceil_div(count, job.n_groups), max(job.height, 8))
    cdef double cost = row_cost * job.group_size / job.n_groups
    with gil:
        run.begin("Nearest neighbours", job.n_groups)
    for turn in range(-1, job.n_groups - 1):
        job.turn = turn
        parallel_for(run, meet_groups, job, job.n_groups // (1 if job.turn < 0 else 2), 1, cost)
        run.advance(1)
    return 0


cdef inline void enlist(const Job* job, index_t i, double reduced, index_t j) noexcept nogil:
    if reduced <= job.bounds[i]:
        offer(job.lists + i * job.k, job.k, reduced, j)
        job.bounds[i] = job.lists[i * job.k].key


cdef int sweep_tiles(void* data, Meeting m, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    cdef index_t i, j, h, own, left, right, width = min(TILE // (m.stop - m.start), 4096) // 8 * 8
    cdef double* tile = job.tiles + thread * TILE
    cdef double* line
    cdef const double* bounds
    cdef int32_t passed[4096 + 8]
    for left from m.left <= left < m.right by width:
        right = min(left + width, m.right)
        bounds = job.bounds + left if left < m.mutual else NULL
        reduced_tile(
            job.queries, job.rows, m.start, m.stop - m.start, job.panel, left, right, tile, width
        )
        for i in range(m.start, m.stop):
            line, own = tile + (i - m.start) * width, i if job.rows == NULL else job.rows[i]
            if job.own and left <= own < right:
                line[own - left] = 0
            for h in range(sieve(line, right - left, job.bounds[i], bounds, passed)):
                j = left + passed[h]
                enlist(job, i, line[j - left], j)
                if j < m.mutual:
                    enlist(job, j, line[j - left], i)
    return 0


cdef int write_lists(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    cdef index_t i, k = job.k
    for i in range(start, stop):
        write_list(job.lists + i * k, k, job.reduced + i * k, job.indices + i * k)
    return 0


cdef tuple prepare(Job* job, Points targets, Points queries, rows, index_t k, Arena arena):
    job.own, job.k, job.rows = queries is None, k, <const index_t*>arena.keep(rows)
    job.targets, job.queries = &targets.view, &targets.view if job.own else &queries.view
    cdef index_t count = job.queries.n_samples if rows is None else len(rows)
    reduced, indices = np.empty((count, k)), np.empty((count, k), np.intp)
    job.reduced, job.indices = <double*>address(reduced), <index_t*>address(indices)
    return reduced, indices


cdef HeapEntry* new_lists(index_t count, index_t k, Arena arena) except NULL:
    cdef HeapEntry* lists = <HeapEntry*>arena.empty(count * k, sizeof(HeapEntry))
    clear_list(lists, count * k)
    return lists


def tile_neighbors(Panel panel, Points queries, rows, index_t k, Run run):
    """For `queries` (None: the panel's points), or only for their `rows`, in any metric."""
    cdef Arena arena = Arena()
    cdef Job job
    reduced, indices = prepare(&job, panel.points, queries, rows, k, arena)
    cdef index_t count = len(reduced)
    cdef bint mutual = job.own and rows is None and job.targets.storage != MATRIX
    job.sweep, job.height = sweep_tiles, PANEL if job.queries.storage == DENSE else 1
    job.panel, job.lists = &panel.view, new_lists(count, k, arena)
    job.bounds = <double*>arena.keep(np.full(count + 8, np.inf))
    job.tiles = <double*>arena.empty(run.n_threads * TILE, sizeof(double))
    with nogil:
        meet(&job, count, mutual, job.queries.cost, run)
        parallel_for(run, write_lists, &job, count, 1024, 2.0 * k)
    return reduced, indices


cdef inline double* scores_of(const Job* job, index_t i) noexcept nogil:
    return job.scores + i * (job.length + 1) + 1


cdef inline int32_t score_in(double entry) noexcept nogil:
    return <int32_t>(bits_of(entry) >> 32) - SCORE_OFFSET


cdef inline void enlist_score(const Job* job, index_t i, int32_t score, index_t j) noexcept nogil:
    cdef double* entries = scores_of(job, i)
    if score <= job.near.limits[i]:
        insert_sorted(entries, job.length, distance_of(<uint64_t>(score + SCORE_OFFSET) << 32 | j))
        set_limit(&job.near, i, score_in(entries[job.length - 1]))


cdef int sweep_codes(void* data, Meeting m, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    cdef index_t h, right = m.right
    cdef Screen screen
    cdef Pair pair
    open_screen(&screen, &job.near, m.start, m.stop - m.start, &job.far, job.benches + thread)
    while right > m.left:  # backward, so that in sorted data the near ones come first
        for h in range(screen_run(&screen, max(right - RUN, m.left), right)):
            pair = screen.pairs[h]
            enlist_score(job, m.start + pair.row, pair.score, pair.other)
            if pair.other < m.mutual:
                enlist_score(job, pair.other, pair.score, m.start + pair.row)
        right -= RUN
    return 0


cdef int confirm(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    """Measure the listed points exactly, until the codes show that the rest are too far."""
    cdef const Job* job = <const Job*>data
    cdef HeapEntry* best = job.lists + thread * (job.k + 4)
    cdef index_t i, j, place, count, k = job.k, n_targets = job.targets.n_samples
    cdef index_t n_listed = min(job.length, n_targets), d = job.targets.rows.n_features
    cdef index_t ids[STRIP]
    cdef double reduced[STRIP]
    cdef double* strip = job.strips + thread * (STRIP + 2) * (d + 8)
    cdef const double* row
    cdef double entry, floor
    cdef bint sure
    for i in range(start, stop):
        sure = job.length >= n_targets
        clear_list(best, k)
        row = get_row(&job.queries.rows, i, strip + STRIP * d)
        for place in range(n_listed):
            entry = scores_of(job, i)[place]
            floor = max(at_least(job.far.codes, score_in(entry)), 0.0) / job.scale
            floor *= 1 if job.far.codes.weight else floor
            # Copies of a point share a score, so they come in the order of their rows.
            if floor > best[0].key or best[0].key == 0:
                sure = True
                break
            if place % STRIP == 0:  # a strip costs about as much as three lone pairs
                count = min(n_listed - place, STRIP)
                for j in range(count):
                    ids[j] = bits_of(scores_of(job, i)[place + j]) & 0xFFFFFFFFULL
                pack_rows(&job.targets.rows, ids, 0, count, NULL, strip)
                reduced_rows(&job.queries.formula, &row, 1, strip, 0, STRIP, reduced, 0)
            offer(best, k, reduced[place % STRIP], ids[place % STRIP])
        write_list(best, k, job.reduced + i * k, job.indices + i * k)
        if not sure:
            job.indices[i * k] = -1
    return 0


def coded_neighbors(Sketch sketch, Points targets, Points queries, index_t k, Run run):
    """For `queries` (None: the targets), from a stored sketch of fewer than 2 ** 32 targets.

    Where the codes are too coarse to decide, a row's first index is -1 and the rest is void.
    """
    cdef Arena arena = Arena()
    cdef Job job
    cdef Codes codes, heads
    reduced, indices = prepare(&job, targets, queries, None, k, arena)
    cdef index_t count = len(reduced), n_features = targets.view.rows.n_features
    job.near = job.far = side_of(&sketch.codes, &sketch.heads, sketch.has_heads)
    if queries is not None:
        sketch.make_room(count, &codes, &heads)
        sketch.encode(&queries.view.rows, &codes, &heads)
        job.near = side_of(&codes, &heads, sketch.has_heads)
    add_limits(&job.near, count, arena)
    if job.own:
        job.far = job.near
    job.sweep, job.height = sweep_codes, PANEL
    job.benches, job.scale = sketch.benches, sketch.frame.scale
    # The more columns, the coarser the codes are against the gaps between neighbours.
    job.length = round_up(k + 4 + k * min(n_features, 256) // 512, 8)
    scores = np.full((count, job.length + 1), np.inf)
    scores[:, 0] = 0
    job.scores, job.lists = <double*>arena.keep(scores), new_lists(run.n_threads, k + 4, arena)
    job.strips = <double*>arena.empty(run.n_threads * (STRIP + 2), 8 * (n_features + 8))
    with nogil:
        meet(&job, count, job.own, 0.1 + 0.01 * n_features, run)
        parallel_for(run, confirm, &job, count, 64, <double>k * n_features)
    return reduced, indices


cdef int sweep_graph(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Job* job = <const Job*>data
    cdef index_t i, row, at
    for i in range(start, stop):
        row = i if job.rows == NULL else job.rows[i]
        if job.own:
            offer(job.lists + i * job.k, job.k, 0, row)
        for at in range(job.queries.sparse.starts[row], job.queries.sparse.starts[row + 1]):
            if not job.own or job.queries.sparse.columns[at] != row:
                offer(
                    job.lists + i * job.k, job.k,
                    job.queries.sparse.values[at], job.queries.sparse.columns[at],
                )
    return write_lists(data, start, stop, thread)


def graph_neighbors(Points targets, Points queries, rows, index_t k, Run run):
    """From each row's stored entries. Missing neighbours are infinitely far, with the index -1."""
    cdef Arena arena = Arena()
    cdef Job job
    reduced, indices = prepare(&job, targets, queries, rows, k, arena)
    cdef index_t count = len(reduced)
    job.lists = new_lists(count, k, arena)
    with nogil:
        parallel_for(run, sweep_graph, &job, count, 256, 20.0 * k)
    return reduced, indices
