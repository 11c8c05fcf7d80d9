"""The online loop of self-organising maps (Kohonen 1982), winner-take-all networks and neural gas
(Martinetz and Schulten 1991). They differ only in how a row's winner sets each unit's pull.

One pass over the units applies a row's update and searches for the next row's winner. Writing the
weights back costs as much as all the arithmetic, so a Euclidean pass may serve two rows. A
map moves all its nodes for every row anyway, and saves a third more by holding them as differences
from the latest row, for as long as the rounding of those is far below what tells winners apart.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport Arena, Rows, address, copy_row, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport ceil_div, index_t, round_up
from fastcluster_vn._simd.units cimport (
    ABSOLUTES,
    ANGLES,
    CARRIED,
    PAIRED,
    RUN,
    SQUARES,
    Lattice,
    Sweep,
    Units,
    measure_onward,
    move_and_measure,
    nearest_unit,
    pull_by_rank,
    pull_neighbours,
    unit_lanes,
)
from fastcluster_vn._simd.vector cimport prefetch
from fastcluster_vn.model.decay cimport Decay, decay_of, decayed

import numpy as np

MEASURES = {"euclidean": SQUARES, "manhattan": ABSOLUTES, "cosine": ANGLES}

cdef enum:
    BLOCK_ITEMS = 1 << 14  # weights that one thread takes at a time
    LEAST_PAIRED_FEATURES = 8  # with fewer, a pair's own bookkeeping costs more than it saves
    BATCH_ITEMS = 1 << 8  # values of rows that are fetched together, so that cache misses overlap


# A distance found from the last row's is kept only if it is not lost in the step between the rows.
cdef double LEAST_SQ_SHARE = 1e-5
# Units are carried while no squared distance is this many times that of a recent winner.
cdef double WIDEST_CARRIED = 1e8


cdef struct Network:
    Units units
    Sweep sweep
    index_t n_vectors
    index_t block
    Lattice lattice  # of no rows, if there is none
    bint by_rank
    Decay rates
    Decay reaches
    double n_done
    double last_step
    index_t* wins
    index_t pulled[2]  # the last lone winner in each array of pulls
    double closest  # the least distance of a winner in the last batch
    double* stride


cdef int sweep_block(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    move_and_measure(&(<Network*>data).units, &(<Network*>data).sweep, start, stop)
    return 0


cdef inline int sweep_units(Network* net, Run run) except -1 nogil:
    cdef const double* row = net.sweep.row
    cdef const double* goal = net.sweep.goal
    cdef double* stride = net.stride
    cdef index_t j
    for j in range(net.units.n_features if net.units.measure == CARRIED else 0):
        stride[j] = row[j] - goal[j]
    net.sweep.backwards = not net.sweep.backwards
    if net.n_vectors <= net.block:
        return sweep_block(net, 0, net.n_vectors, 0)
    return parallel_for(run, sweep_block, net, net.n_vectors, net.block, net.units.n_features)


cdef inline void set_pulls(Network* net, index_t winner, double* pulls) noexcept nogil:
    """Take one step of the schedule."""
    cdef double progress = net.n_done / net.last_step, rate = decayed(&net.rates, progress)
    net.n_done += 1
    net.wins[winner] += 1
    net.closest = min(net.closest, net.units.distances[winner])
    if net.lattice.n_rows:
        pull_neighbours(&net.lattice, winner, rate, decayed(&net.reaches, progress), pulls)
    elif net.by_rank:
        pull_by_rank(&net.units, rate, decayed(&net.reaches, progress), pulls)
    else:
        pulls[net.pulled[pulls != net.sweep.pulls]] = 0
        pulls[winner], net.pulled[pulls != net.sweep.pulls] = rate, winner


cdef void set_carried(Network* net, bint carried) noexcept nogil:
    cdef Units* units = &net.units
    cdef index_t u, j, lanes = unit_lanes()
    cdef double* weight
    if carried == (units.measure == CARRIED):
        return
    units.measure = CARRIED if carried else PAIRED
    for u in range(units.n_units):
        weight = units.weights + u // lanes * lanes * units.n_features + u % lanes
        for j in range(units.n_features):
            weight[j * lanes] = net.sweep.goal[j] - weight[j * lanes]


cdef bint may_carry(const Network* net, const double* rows, index_t count) noexcept nogil:
    """Whether the units and the coming rows are all near enough to the last row."""
    cdef index_t i, j, d = net.units.n_features
    cdef double gap, limit = WIDEST_CARRIED * net.closest
    cdef int n_far = 0
    for i in range(net.units.n_units):
        n_far += net.units.distances[i] >= limit
    for i in range(count):
        for j in range(d):
            gap = rows[i * d + j] - net.sweep.goal[j]
            n_far += gap * gap >= limit
    return n_far == 0


cdef int learn_rows(
    Network* net, const double* row, index_t count, double* onwards, Run run
) except -1 nogil:
    """The last update is left in the sweep. `onwards` has room for `count` rows."""
    cdef index_t j, winner, d = net.units.n_features
    cdef Sweep* sweep = &net.sweep
    cdef double sq_onward
    cdef bint paired, pairs = net.units.measure in (PAIRED, CARRIED)
    if pairs and net.lattice.n_rows:
        set_carried(net, may_carry(net, row, count))
    net.closest = INFINITY
    while count:
        paired, sq_onward = pairs and count > 1, 0
        for j in range(d if paired else 0):
            onwards[j] = row[d + j] - row[j]
            sq_onward += onwards[j] * onwards[j]
        sweep.row, sweep.onward = row, onwards
        sweep_units(net, run)
        set_pulls(net, nearest_unit(&net.units), sweep.pulls)
        if paired:
            measure_onward(&net.units, sweep.pulls, sq_onward)
            winner = nearest_unit(&net.units)
            paired = net.units.distances[winner] >= LEAST_SQ_SHARE * sq_onward
        if paired:
            set_pulls(net, winner, sweep.drift_pulls)
        elif pairs:
            memset(sweep.drift_pulls, 0, net.units.n_units * sizeof(double))
        sweep.goal, sweep.drift = row, onwards
        row, onwards, count = row + (1 + paired) * d, onwards + d, count - 1 - paired
    return 0


cdef void fetch_rows(
    const Rows* X, const index_t* order, index_t count, bint normalise, double* out
) noexcept nogil:
    cdef index_t i, j
    cdef double sq_norm
    for i in range(count):
        copy_row(X, order[i], out)
        if normalise:
            sq_norm = 0
            for j in range(X.n_features):
                sq_norm += out[j] * out[j]
            for j in range(X.n_features if sq_norm > 0 else 0):
                out[j] /= sqrt(sq_norm)
        out += X.n_features


cdef void prefetch_rows(const Rows* X, const index_t* order, index_t count) noexcept nogil:
    cdef index_t i, at
    for i in range(count if X.packed else 0):
        for at from 0 <= at < min(X.n_features * X.column_step + 56, 256) by 64:
            prefetch(X.data + order[i] * X.row_step + at)


cdef Lattice lattice_of(lattice, Arena arena) except *:
    cdef Lattice out
    out.n_rows, out.n_cols = lattice.n_rows, lattice.n_cols
    out.hexagonal, out.bubble = lattice.hexagonal, lattice.neighborhood == "bubble"
    gaps = np.concatenate([lattice.sq_row_gaps, lattice.sq_col_gaps.ravel(), np.zeros(8)])
    out.sq_row_gaps = <const double*>arena.keep(gaps)
    out.sq_col_gaps = out.sq_row_gaps + 2 * out.n_rows - 1
    out.scratch = <double*>arena.empty(out.n_rows + 2 * out.n_cols + 24, sizeof(double))
    return out


def train(X, const index_t[::1] order, weights, str metric, lattice, schedule, Run run):
    """Show the rows `order` to the units `weights`; returns (new weights, each unit's wins).

    With a `lattice` the winner pulls its neighbours there. Otherwise units are pulled by rank if
    the schedule has a reach, and only the winner is if it has none.
    """
    cdef Rows rows = rows_of(X)
    cdef index_t k = len(weights), d = rows.n_features, lanes = unit_lanes()
    if k == 0 or weights.shape != (k, d) or lattice and lattice.n_rows * lattice.n_cols != k:
        raise ValueError(f"Weights of shape {weights.shape} do not suit the network or the rows.")
    trained, wins = np.array(weights, np.float64, order="C"), np.zeros(k, np.intp)
    cdef double* plain = <double*>address(trained)

    cdef Arena arena = Arena()
    cdef Network net
    cdef Units* units = &net.units
    cdef index_t padded = round_up(k, RUN * lanes) + RUN * lanes
    net.n_vectors, net.block = ceil_div(k, lanes), round_up(ceil_div(BLOCK_ITEMS, d * lanes), 4)
    net.lattice.n_rows, net.by_rank = 0, schedule.reach is not None
    if lattice:
        net.lattice = lattice_of(lattice, arena)
    net.rates, net.reaches = decay_of(schedule.rate), decay_of(schedule.reach or (1, 1))
    net.n_done, net.last_step = schedule.n_done, max(schedule.n_steps - 1, 1)
    net.pulled[0] = net.pulled[1] = 0
    net.wins = <index_t*>address(wins)
    units.n_units, units.n_features, units.measure = k, d, MEASURES[metric]
    if units.measure == SQUARES and d >= LEAST_PAIRED_FEATURES:
        units.measure = PAIRED
    units.weights = <double*>arena.zeros(net.n_vectors * lanes * d, sizeof(double))
    units.distances = <double*>arena.zeros(5 * padded, sizeof(double))
    units.scratch = <double*>arena.zeros(3 * padded, sizeof(double))
    units.slopes, units.padding = units.distances + padded, units.distances + 2 * padded
    net.sweep.pulls, net.sweep.drift_pulls = units.slopes + 2 * padded, units.slopes + 3 * padded

    cdef index_t t, u, j, count, n_rows = order.shape[0], batch = 2 * ceil_div(BATCH_ITEMS, d)
    # Rows and the steps between them, twice over: a row is the goal while the next is measured.
    cdef double* batches = <double*>arena.zeros(4 * batch * d, sizeof(double))
    cdef double* fetched
    net.sweep.goal = net.sweep.drift = net.sweep.row = net.sweep.onward = batches
    net.sweep.stride = net.stride = <double*>arena.empty(d, sizeof(double))
    net.sweep.backwards, net.closest = False, 0
    with nogil:
        for u in range(k, padded):
            units.distances[u] = units.distances[2 * padded + u] = INFINITY
        for u in range(k):
            for j in range(d):
                units.weights[(u // lanes * d + j) * lanes + u % lanes] = plain[u * d + j]
        for t in range(ceil_div(n_rows, batch)):
            fetched, count = batches + t % 2 * 2 * batch * d, min(batch, n_rows - t * batch)
            fetch_rows(&rows, &order[t * batch], count, units.measure == ANGLES, fetched)
            prefetch_rows(&rows, &order[t * batch] + count, min(batch, n_rows - t * batch - count))
            learn_rows(&net, fetched, count, fetched + batch * d, run)
            run.advance(count)
        set_carried(&net, False)
        sweep_units(&net, run)
        for u in range(k):
            for j in range(d):
                plain[u * d + j] = units.weights[(u // lanes * d + j) * lanes + u % lanes]
    return trained, wins
