"""Passes of a Gaussian mixture over rows, a tile at a time: no array has rows times components."""

cimport cython
from libc.math cimport fabs, log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastcluster_vn._core.arrays cimport (
    FLOAT64,
    Arena,
    Rows,
    address,
    copy_row,
    new_floats,
    rows_of,
)
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport ceil_div, index_t, round_up
from fastcluster_vn._simd.gaussians cimport (
    DIAGONAL,
    FULL,
    NARROW,
    NONE,
    SPHERICAL,
    TILE_STEP,
    Components,
    Tile,
    exponentiate,
    largest_tile,
    log_densities,
    most_likely,
    padded_width,
    scratch_width,
    set_scales,
    write_shares,
)
from fastcluster_vn._simd.moments cimport Sums, add_moments

import numpy as np

from fastcluster_vn._core.memory import ALWAYS_FITS, require_memory

cdef enum:
    TILE_ITEMS = 1 << 15  # doubles of a tile, so that it stays in the second-level cache
    MAX_SLOTS = 64
    SLOT_ITEMS = 1 << 23  # doubles of all slots, unless that leaves fewer than four

# Rows are rounded at their distance from the origin, which may be this many standard deviations.
cdef double WIDEST_SHIFT = 1e4
cdef double always_fits = ALWAYS_FITS


cdef struct Job:
    Rows X
    Components model
    Tile* tiles  # one per thread
    # For `moments`. Block b adds to slot b % n_slots, whichever thread runs it.
    const double* weights
    Sums sums  # its shape and origins
    double* slots  # each: log likelihood, counts, firsts, seconds
    index_t slot_size
    index_t block
    index_t first_block  # of this round
    # For `evaluate`; each may be NULL.
    index_t* labels
    double* scores
    double* shares


@cython.final
cdef class Pass:
    """A mixture, rows, and each thread's tile."""

    cdef Job job
    cdef Arena arena
    cdef double row_cost

    def __init__(self, X, terms, Run run):
        self.arena = Arena()
        self.job.X = rows_of(X)
        self.describe(terms)
        cdef Components* model = &self.job.model
        cdef index_t d = model.n_features, k = model.n_components
        self.row_cost = 5 + k * (1 + 0.05 * d * (d if model.shape == FULL else 2))
        if model.whitener != NULL:
            self.row_cost += 0.03 * d * d
        cdef index_t capacity = max(
            TILE_ITEMS // (k + 2 * d), <index_t>(4 if model.shape == FULL else 1) * TILE_STEP
        )
        capacity = round_up(max(1, min(capacity, largest_tile(), len(X))), TILE_STEP)
        self.job.block = capacity * <index_t>max(1.0, min(6.0, 1e6 / (self.row_cost * capacity)))
        self.make_tiles(capacity, 1 if self.job.X.n_samples <= capacity else run.n_threads)

    cdef int describe(self, terms) except -1:
        cdef Components* model = &self.job.model
        cdef index_t c, d = self.job.X.n_features, k = len(terms.means)
        if k == 0:
            raise ValueError("The mixture has no components.")
        model.n_components, model.n_features = k, d
        cdef const double* offsets = self.arena.floats(terms.offsets, 1, k, 0)
        cdef double* at_means = <double*>self.arena.empty(k, sizeof(double))
        for c in range(k):
            at_means[c] = -2 * offsets[c]
        model.at_means = at_means
        model.cutoffs = self.arena.floats(terms.cutoffs, 1, k, 0)
        cdef int ndim = terms.factors.ndim
        cdef bint shared = ndim != 2 and len(terms.factors) == 1
        model.shape = FULL if ndim == 3 else DIAGONAL if ndim == 2 else SPHERICAL
        model.factors = self.arena.floats(terms.factors, min(ndim, 3), 1 if shared else k, d)
        model.factor_step = 0 if shared else terms.factors.size // k
        if terms.whitener is not None:
            model.whitener = self.arena.floats(terms.whitener, 2, d, d)
            model.origins = self.arena.floats(terms.origin, 1, d, 0)
        return self.place(self.arena.floats(terms.means, 2, k, d))

    cdef int place(self, const double* means) except -1:
        """Set the shifts: about the first mean, if rounding does no harm from there."""
        cdef Components* model = &self.job.model
        cdef index_t c, i, j, d = model.n_features, k = model.n_components
        cdef double* shifts = <double*>self.arena.zeros(k * d, sizeof(double))
        cdef const double* factor
        cdef index_t row_step = d * (model.shape == FULL), step = model.shape != SPHERICAL
        cdef double term, shift, widest = 0
        for c in range(k):
            factor = model.factors + c * model.factor_step
            for i in range(d):
                shift = 0
                for j in range(0 if model.shape == FULL else i, i + 1):
                    term = factor[i * row_step + j * step] * (means[j] - means[c * d + j])
                    shift, widest = shift + term, max(widest, fabs(term))
                shifts[c * d + i] = shift
        model.shifts = shifts
        if model.whitener == NULL:
            model.origins, model.apart = means, widest > WIDEST_SHIFT
        if model.apart:
            memset(shifts, 0, k * d * sizeof(double))
        return 0

    cdef int make_tiles(self, index_t capacity, int n_tiles) except -1:
        cdef index_t k = self.job.model.n_components, width = padded_width(self.job.X.n_features)
        cdef index_t spare = scratch_width(self.job.X.n_features)
        cdef index_t size = round_up(capacity * (2 * width + spare + 3 + k) + k, 16)
        cdef double* memory = <double*>self.arena.empty(n_tiles * size, sizeof(double))
        cdef Tile* tile
        cdef int thread
        self.job.tiles = <Tile*>self.arena.empty(n_tiles, sizeof(Tile))
        for thread in range(n_tiles):
            tile = &self.job.tiles[thread]
            tile.capacity, tile.width = capacity, width
            tile.rows = memory + thread * size
            memset(tile.rows, 0, capacity * width * sizeof(double))
            tile.columns = tile.rows + capacity * width
            tile.scratch = tile.columns + capacity * width
            tile.lowest = tile.scratch + capacity * spare
            tile.totals = tile.lowest + capacity
            tile.scales = tile.totals + capacity
            tile.densities = tile.scales + capacity
            tile.live = <uint64_t*>(tile.densities + k * capacity)
        return 0


cdef inline void take_rows(const Job* job, Tile* tile, index_t start, index_t stop) noexcept nogil:
    cdef index_t t
    cdef bint needs_padding = job.slots != NULL and NARROW < job.X.n_features < tile.width
    tile.count = min(tile.capacity, stop - start)
    if job.X.item == FLOAT64 and job.X.packed and not needs_padding:
        tile.source = <const double*>(job.X.data + start * job.X.row_step)
        tile.source_step = job.X.row_step // <index_t>sizeof(double)
    else:
        tile.source, tile.source_step = tile.rows, tile.width
        for t in range(tile.count):
            copy_row(&job.X, start + t, tile.rows + t * tile.width)
    log_densities(&job.model, tile)


cdef double log_likelihood(const Tile* tile, const double* weights) noexcept nogil:
    cdef double total = 0, product = 1
    cdef index_t t
    if weights:
        for t in range(tile.count):
            total += weights[t] * (log(tile.totals[t]) - 0.5 * tile.lowest[t])
        return total
    for t in range(tile.count):
        # Each factor is between 1 and the number of components, so one logarithm serves many.
        total -= 0.5 * tile.lowest[t]
        product *= tile.totals[t]
        if product > 1e280:
            total, product = total + log(product), 1
    return total + log(product)


cdef int add_block(void* data, index_t slot, index_t _, int thread) except -1 nogil:
    cdef Job* job = <Job*>data
    cdef Tile tile = job.tiles[thread]
    cdef index_t start = (job.first_block + slot) * job.block
    cdef index_t stop = min(start + job.block, job.X.n_samples)
    cdef double* own = job.slots + slot * job.slot_size
    cdef const double* weights
    cdef Sums sums = job.sums
    sums.counts = own + 8
    sums.firsts = sums.counts + round_up(job.model.n_components, 8)
    sums.seconds = sums.firsts + job.model.n_components * tile.width
    if job.first_block == 0:
        memset(own, 0, job.slot_size * sizeof(double))
    while start < stop:
        weights = job.weights + start if job.weights else NULL
        take_rows(job, &tile, start, stop)
        exponentiate(&job.model, &tile)
        set_scales(&tile, weights)
        own[0] += log_likelihood(&tile, weights)
        add_moments(&job.model, &tile, &sums)
        start += tile.count
    return 0


def moments(X, weights, terms, origins, int n_axes, Run run):
    """One E step and the sums for the M step: (log likelihood, counts, firsts, seconds).

    Moments are about each component's row of `origins`, or all about its only row. `n_axes` is
    that of one component's second moments: 2 for a matrix, 1 for its diagonal, 0 for none.
    """
    cdef Pass rows = Pass(X, terms, run)
    cdef Job* job = &rows.job
    cdef index_t k = job.model.n_components, d = job.X.n_features, width = padded_width(d)
    cdef index_t firsts_at = 8 + round_up(k, 8), seconds_at = firsts_at + k * width
    cdef index_t n_seconds = k * width * (width if n_axes == 2 else n_axes)
    cdef index_t slot, i, j, c
    job.sums.shared = len(origins) == 1
    cdef const double* given = rows.arena.floats(origins, 2, 1 if job.sums.shared else k, d)
    cdef double* own = <double*>rows.arena.zeros(k * width, sizeof(double))
    for c in range(k):
        memcpy(own + c * width, given + (0 if job.sums.shared else c * d), d * sizeof(double))
    job.sums.origins = own
    job.sums.shape = FULL if n_axes == 2 else DIAGONAL if n_axes == 1 else NONE
    if weights is not None:
        job.weights = rows.arena.floats(weights, 1, job.X.n_samples, 0)

    job.slot_size = round_up(seconds_at + n_seconds, 16)
    cdef index_t n_blocks = max(1, ceil_div(job.X.n_samples, job.block))
    cdef index_t n_slots = min(n_blocks, <index_t>MAX_SLOTS, max(4, SLOT_ITEMS // job.slot_size))
    cdef double n_bytes = 8.0 * (n_slots + 5) * job.slot_size
    if n_bytes > always_fits:
        require_memory(
            n_bytes,
            "EM with this many components and features",
            'Use covariance_type="diag", or fewer components.',
        )
    job.slots = <double*>rows.arena.empty(n_slots * job.slot_size, sizeof(double))
    cdef double* merged = job.slots
    with nogil:
        while job.first_block < n_blocks:
            parallel_for(
                run, add_block, job, min(n_slots, n_blocks - job.first_block), 1,
                rows.row_cost * job.block,
            )
            job.first_block += n_slots
        for slot in range(1, n_slots):
            for i in range(job.slot_size):
                merged[i] += job.slots[slot * job.slot_size + i]

    counts, firsts = new_floats(1, k, 0), new_floats(2, k, d)
    seconds = new_floats(1 + n_axes, k if n_axes else 0, d)
    memcpy(address(counts), merged + 8, k * sizeof(double))
    cdef double* first = <double*>address(firsts)
    cdef double* second = <double*>address(seconds)
    for c in range(k):
        memcpy(first + c * d, merged + firsts_at + c * width, d * sizeof(double))
        if n_axes == 1:
            memcpy(second + c * d, merged + seconds_at + c * width, d * sizeof(double))
        for i in range(d if n_axes == 2 else 0):
            own = merged + seconds_at + (c * width + i) * width
            for j in range(i + 1):
                second[(c * d + i) * d + j] = second[(c * d + j) * d + i] = own[j]
    return merged[0], counts, firsts, seconds


cdef int evaluate_block(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Job* job = <Job*>data
    cdef Tile tile = job.tiles[thread]
    cdef index_t t
    while start < stop:
        take_rows(job, &tile, start, stop)
        if job.labels:
            most_likely(&job.model, &tile, job.labels + start)
        else:
            exponentiate(&job.model, &tile)
        if job.scores:
            for t in range(tile.count):
                job.scores[start + t] = log(tile.totals[t]) - 0.5 * tile.lowest[t]
        if job.shares:
            set_scales(&tile, NULL)
            write_shares(&job.model, &tile, job.shares + start * job.model.n_components)
        start += tile.count
    return 0


def evaluate(X, terms, str what, Run run):
    """Each row's "labels", "scores" (log densities) or "shares" (responsibilities)."""
    cdef Pass rows = Pass(X, terms, run)
    cdef Job* job = &rows.job
    if what == "labels":
        out = np.empty(job.X.n_samples, np.intp)
        job.labels = <index_t*>address(out)
    elif what == "scores":
        out = np.empty(job.X.n_samples)
        job.scores = <double*>address(out)
    else:
        require_memory(
            8.0 * job.X.n_samples * job.model.n_components,
            "The table of probabilities",
            "Ask for fewer rows at a time, or use predict.",
        )
        out = np.zeros((job.X.n_samples, job.model.n_components))
        job.shares = <double*>address(out)
    with nogil:
        parallel_for(run, evaluate_block, job, job.X.n_samples, job.block, rows.row_cost)
    return out
