"""What a cluster's centre is worth, and what a second one would be."""

from libc.math cimport pow, sqrt
from libc.string cimport memcpy, memset

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.nearest_base cimport CenterSearch
from fastcluster_vn._search.table cimport Table, new_buffers, own_buffer, table_add, table_dot
from fastcluster_vn.partition.members cimport group_rows

import numpy as np

cdef enum:
    ROUNDS = 3  # of 2-means
    SAMPLE = 256  # rows that stand for a large cluster in all rounds
    REMOTE = 16  # times a cluster's mean cost: such a row may be worth a centre, with a few others


def errors_and_utilities(CenterSearch search not None, costs, sample_weight):
    """For each cluster, its cost, and how much that would rise if its rows went to their second
    centres. The search's gaps must be tight."""
    result = np.zeros(search.n_centers), np.zeros(search.n_centers)
    cdef double* errors = <double*>address(result[0])
    cdef double* utilities = <double*>address(result[1])
    cdef const double* cost = <const double*>address(costs)
    cdef const double* weights = <const double*>address(sample_weight)
    cdef double weight, gap, rise, unit = 1 / search.scale, order = search.order
    cdef index_t i
    with nogil:
        for i in range(search.X.n_samples):
            weight, gap = 1 if weights == NULL else weights[i], search.gap[i] * unit
            if order == 2:
                rise = gap * (gap + 2 * sqrt(cost[i]))
            else:
                rise = gap if order == 1 else pow(search.root(cost[i]) + gap, order) - cost[i]
            errors[search.label[i]] += weight * cost[i]
            utilities[search.label[i]] += weight * rise
    return result


cdef struct Splits:
    const Table* X
    const double* weights
    const double* costs
    const double* centers
    const index_t* clusters
    const index_t* starts
    const index_t* members
    double* buffers
    double* directions  # for each thread
    double* spare_halves  # for each thread
    double* halves  # for each of `clusters`, two centres
    double* gains


cdef inline double weight_of(const Splits* job, index_t i) noexcept nogil:
    return 1 if job.weights == NULL else job.weights[i]


cdef struct Sample:
    index_t count
    index_t farthest  # of all the cluster's rows
    bint is_remote
    index_t rows[SAMPLE + 2]
    double weights[SAMPLE + 2]


cdef void draw_sample(const Splits* job, index_t c, Sample* sample) noexcept nogil:
    """A large cluster is sampled systematically, by equal parts of weight and of cost, so that a
    few far rows are not missed."""
    cdef const index_t* members = job.members + job.starts[c]
    cdef index_t t, i, n_taken = 0, count = job.starts[c + 1] - job.starts[c]
    cdef double chance, due = 0.5, total = 0, error = 0, highest = 0
    sample.farthest = members[0]
    for t in range(count):
        i = members[t]
        total += weight_of(job, i)
        error += weight_of(job, i) * job.costs[i]
        if job.costs[i] > highest:
            sample.farthest, highest = i, job.costs[i]
    sample.is_remote = highest * total > REMOTE * error
    cdef double per_weight = 0.5 * SAMPLE / total, per_cost = 0.5 * SAMPLE / error
    for t in range(count):
        i, chance = members[t], 1
        if count > SAMPLE:
            chance = min(1.0, weight_of(job, i) * (per_weight + per_cost * job.costs[i]))
        due += chance
        if due >= n_taken + 1 and n_taken <= SAMPLE:
            sample.rows[n_taken], sample.weights[n_taken] = i, weight_of(job, i) / chance
            n_taken += 1
    sample.count = n_taken


cdef double divide(
    const Splits* job, const Sample* sample, const double* direction, double level, double* halves,
    double* buffer,
) noexcept nogil:
    """Set `halves` to the means on either side of a plane; returns Wa * Wb / (Wa + Wb)."""
    cdef index_t t, j, n_features = job.X.n_features
    cdef double sides[2]
    cdef double weight
    cdef int side
    memset(halves, 0, 2 * n_features * sizeof(double))
    sides[0] = sides[1] = 0
    for t in range(sample.count):
        side = table_dot(job.X, sample.rows[t], direction, buffer) > level
        sides[side] += sample.weights[t]
        table_add(
            job.X, sample.rows[t], sample.weights[t], halves + side * n_features, NULL, buffer
        )
    if not (sides[0] > 0 and sides[1] > 0):
        return 0
    for side in range(2):
        weight = 1 / sides[side]
        for j in range(n_features):
            halves[side * n_features + j] *= weight
    return sides[0] * sides[1] / (sides[0] + sides[1])


cdef double two_means(
    const Splits* job, index_t c, const Sample* sample, double share, double* halves, int thread
) noexcept nogil:
    """What a split saves. It starts with a cut this `share` of the way to the farthest row."""
    cdef index_t j, n_features = job.X.n_features
    cdef double* direction = own_buffer(job.X, job.directions, thread)
    cdef double* buffer = own_buffer(job.X, job.buffers, thread)
    cdef const double* center = job.centers + c * n_features
    cdef double level = 0, size, sq_distance = 0
    for j in range(n_features):
        direction[j] = -center[j]
    table_add(job.X, sample.farthest, 1, direction, NULL, buffer)
    for j in range(n_features):
        level += direction[j] * (center[j] + share * direction[j])
    for _ in range(ROUNDS):
        size = divide(job, sample, direction, level, halves, buffer)
        if size == 0:
            break
        level = sq_distance = 0
        for j in range(n_features):
            direction[j] = halves[n_features + j] - halves[j]
            level += direction[j] * 0.5 * (halves[n_features + j] + halves[j])
            sq_distance += direction[j] * direction[j]
    return size * sq_distance


cdef int split_block(void* data, index_t slot, index_t stop, int thread) except -1 nogil:
    cdef const Splits* job = <const Splits*>data
    cdef index_t c = job.clusters[slot], size = 2 * job.X.n_features
    cdef double* halves = job.halves + slot * size
    cdef double* others = job.spare_halves + thread * (size + 16)
    cdef Sample sample
    draw_sample(job, c, &sample)
    job.gains[slot] = two_means(job, c, &sample, 0, halves, thread)
    cdef double gain = two_means(job, c, &sample, 0.5, others, thread) if sample.is_remote else 0
    if gain > job.gains[slot]:
        job.gains[slot] = gain
        memcpy(halves, others, size * sizeof(double))
    return 0


def split_clusters(CenterSearch search not None, costs, sample_weight, clusters):
    """(gains, halves): the squared error that 2-means saves in each of these clusters, which must
    have a positive cost, and the two centres that it finds."""
    cdef Arena arena = Arena()
    cdef Run run = search.run
    cdef Splits job
    cdef index_t count = len(clusters), n_samples = search.X.n_samples
    cdef index_t* starts = <index_t*>arena.empty(search.n_centers + 2, sizeof(index_t))
    cdef index_t* members = <index_t*>arena.empty(n_samples, sizeof(index_t))
    gains, halves = np.zeros(count), np.empty((count, 2, search.X.n_features))
    job.X, job.centers, job.buffers = &search.X, search.center, search.buffers
    job.weights = <const double*>address(sample_weight)
    job.costs = <const double*>address(costs)
    job.clusters = <const index_t*>arena.keep(np.ascontiguousarray(clusters, np.intp))
    job.starts, job.members = starts, members
    job.directions = new_buffers(&search.X, arena, run.n_threads)
    job.spare_halves = <double*>arena.empty(
        run.n_threads * (2 * search.X.n_features + 16), sizeof(double)
    )
    job.gains, job.halves = <double*>address(gains), <double*>address(halves)
    cdef double size = min(<double>SAMPLE, <double>n_samples / search.n_centers)
    with nogil:
        group_rows(search.label, job.weights, n_samples, search.n_centers, starts, members)
        parallel_for(run, split_block, &job, count, 1, ROUNDS * size * (10 + job.X.n_stored))
    return gains, halves
