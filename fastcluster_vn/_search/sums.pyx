"""Each cluster's weighted sum of rows, kept up to date from the rows that change cluster.

Rounding errors are carried along, so a row that passes through a cluster leaves no trace, an
offset does no harm, and a sum hardly depends on the order of its rows.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastcluster_vn._core.arrays cimport FLOAT64, INT64, Arena, address, new_matrix, new_vector
from fastcluster_vn._core.parallel cimport Run, parallel_for, share_out
from fastcluster_vn._core.types cimport ceil_div, index_t
from fastcluster_vn._search.table cimport Table, new_buffers, own_buffer, read_table, table_add
from fastcluster_vn._simd.label_ops cimport changed_labels
from fastcluster_vn._simd.row_ops cimport add_exactly, divide_exactly
from fastcluster_vn._simd.vector cimport prefetch

import numpy as np

cdef enum:
    CHUNK = 1024
    SORTING_ITEMS = 16  # sorting a row by its cluster takes as long as adding this many items


cdef struct Tally:
    double weight
    double weight_error
    index_t count  # of rows of positive weight


cdef struct Queue:
    # A cluster's part of `queued`: the rows that it gains, and as ~row those that it loses.
    index_t start
    index_t stop
    index_t n_staying
    index_t n_leaving


cdef inline bint is_empty(Tally tally) noexcept nogil:
    return tally.count == 0 or not tally.weight > 0


cdef inline bint starts_afresh(const Queue* queue) noexcept nogil:
    return queue.n_leaving > queue.n_staying


cdef int add_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    (<ClusterSums>job).add_moves(start, stop, thread)
    return 0


cdef int cluster_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    cdef index_t c
    for c in range(start, stop):
        (<ClusterSums>job).add_queue(c, thread)
    return 0


cdef int merge_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    cdef index_t c
    for c in range(start, stop):
        (<ClusterSums>job).merge(c, thread)
    return 0


@cython.final
cdef class ClusterSums:
    """Sums over the rows of X (dense or CSR). `sample_weight` is float64, or None.

    The rows are cut into a few shards, by their number alone, and each has sums of its own. Where
    the sums are too large for that, threads share the clusters instead.
    """

    cdef Arena arena
    cdef Run run
    cdef Table X
    cdef index_t n_clusters
    cdef index_t shard_size
    cdef index_t n_shards
    cdef index_t step  # from one shard's clusters to the next's, with a gap between them
    cdef const double* sample_weight
    cdef double* totals  # for each shard and cluster, the sums and then their errors
    cdef Tally* tallies
    cdef index_t* n_moved  # in each shard
    cdef int32_t* before
    cdef const int32_t* label
    cdef double* buffers
    cdef double* merged  # for each thread
    cdef double* out
    cdef index_t out_step
    cdef bint divides
    cdef index_t last_moved
    cdef Queue* queues
    cdef index_t* queued

    def __init__(self, X, sample_weight, index_t n_clusters, Run run not None):
        self.arena, self.run, self.n_clusters = Arena(), run, n_clusters
        read_table(X, self.arena, &self.X)
        cdef index_t n_samples = self.X.n_samples, n_features = self.X.n_features
        # Merging the shards must stay cheap beside adding a few of the rows.
        cdef double cheap = n_samples * self.X.n_stored / (128.0 * n_clusters * n_features)
        self.n_shards = max(1, min(<index_t>cheap, n_samples // 2048, 8 + n_samples // 131072))
        self.n_shards -= self.n_shards % 2 if self.n_shards > 1 else 0
        self.shard_size = max(1, ceil_div(n_samples, self.n_shards))
        self.step = n_clusters + (0 if n_features >= 64 else 4)
        self.sample_weight = <const double*>self.arena.keep(sample_weight)
        self.totals = <double*>self.arena.zeros(self.n_shards * self.step * 2, 8 * n_features)
        self.tallies = <Tally*>self.arena.zeros(self.n_shards * self.step, sizeof(Tally))
        self.n_moved = <index_t*>self.arena.zeros(self.n_shards, sizeof(index_t))
        self.before = <int32_t*>self.arena.empty(n_samples, sizeof(int32_t))
        memset(self.before, 0xFF, n_samples * sizeof(int32_t))
        self.buffers = new_buffers(&self.X, self.arena, run.n_threads)
        self.merged = new_buffers(&self.X, self.arena, run.n_threads)
        self.last_moved = n_samples

    def update(self, labels):
        """Take these labels, each below `n_clusters`; a row of -1 is in no cluster.

        Returns how many differ from the last ones.
        """
        labels = np.ascontiguousarray(labels, np.int32)
        cdef index_t shard, n_samples = self.X.n_samples
        if labels.ndim != 1 or len(labels) != n_samples:
            raise ValueError(f"Expected {n_samples} labels, got shape {labels.shape}.")
        self.label = <const int32_t*>address(labels)
        cdef double cost = 0.5 + (10 + self.X.n_stored) * self.last_moved / max(n_samples, 1)
        if self.n_shards == 1 and n_samples >= 1024 and cost > 2 * SORTING_ITEMS:
            return self.update_by_cluster(cost)
        share_out(self.run, add_block, <void*>self, n_samples, self.shard_size, cost)
        self.last_moved = 0
        for shard in range(self.n_shards):
            self.last_moved += self.n_moved[shard]
        return self.last_moved

    cdef index_t update_by_cluster(self, double row_cost) except -1:
        """A cluster that loses most of its rows is summed afresh, so no more than all are read."""
        cdef index_t i, c, total = 0, n_samples = self.X.n_samples
        cdef int32_t old, new
        if self.queued == NULL:
            self.queues = <Queue*>self.arena.empty(self.n_clusters + 1, sizeof(Queue)) + 1
            self.queued = <index_t*>self.arena.empty(n_samples, sizeof(index_t))
        cdef Queue* queues = self.queues  # with one for the label -1
        with nogil:
            memset(queues - 1, 0, (self.n_clusters + 1) * sizeof(Queue))
            self.last_moved = 0
            for i in range(n_samples):
                old, new = self.before[i], self.label[i]
                queues[old].n_staying += old == new
                queues[old].n_leaving += old != new
                queues[new].stop += old != new
                self.last_moved += old != new
            for c in range(self.n_clusters):
                queues[c].start = total
                total += queues[c].stop + min(queues[c].n_staying, queues[c].n_leaving)
                queues[c].stop = queues[c].start
            for i in range(n_samples):
                old, new = self.before[i], self.label[i]
                if new >= 0 and (old != new or starts_afresh(queues + new)):
                    self.queued[queues[new].stop] = i
                    queues[new].stop += 1
                if old >= 0 and old != new and not starts_afresh(queues + old):
                    self.queued[queues[old].stop] = ~i
                    queues[old].stop += 1
                self.before[i] = new
            parallel_for(
                self.run, cluster_block, <void*>self, self.n_clusters,
                ceil_div(self.n_clusters, 256), row_cost * n_samples / self.n_clusters,
            )
        return self.last_moved

    cdef void add_queue(self, index_t c, int thread) noexcept nogil:
        cdef const Queue* queue = self.queues + c
        cdef double* buffer = own_buffer(&self.X, self.buffers, thread)
        cdef index_t t, i, at, n_bytes = 0
        if not self.X.is_sparse and self.X.rows.packed:
            n_bytes = min(self.X.rows.row_step, 1024)
        if starts_afresh(queue):
            self.clear(c)
        for t in range(queue.start, queue.stop):
            i = self.queued[min(t + 1, queue.stop - 1)]
            for at from 0 <= at < n_bytes by 64:
                prefetch(self.X.rows.data + max(i, ~i) * self.X.rows.row_step + at)
            i = self.queued[t]
            self.add(max(i, ~i), c, 1 if i >= 0 else -1, buffer)

    cdef void add_moves(self, index_t first, index_t stop, int thread) noexcept nogil:
        cdef index_t moved[CHUNK + 16]
        cdef index_t start, t, i, count, n_moved = 0, shard = first // self.shard_size
        cdef double* buffer = own_buffer(&self.X, self.buffers, thread)
        cdef bint may_churn = 3 * self.last_moved > self.X.n_samples
        for i in range(first, stop if may_churn else first):
            n_moved += self.label[i] != self.before[i]
        if 2 * n_moved > stop - first:  # adding all is then less than taking away and adding
            memset(self.before + first, 0xFF, (stop - first) * sizeof(int32_t))
            for t in range(self.n_clusters):
                self.clear(shard * self.step + t)
        for start from first <= start < stop by CHUNK:
            count = changed_labels(self.label, self.before, start, min(start + CHUNK, stop), moved)
            n_moved += 0 if may_churn else count
            for t in range(0 if self.X.is_sparse or count > CHUNK // 4 else count):
                prefetch(self.X.rows.data + moved[t] * self.X.rows.row_step)
            for t in range(count):
                i = moved[t]
                if self.before[i] >= 0:
                    self.add(i, shard * self.step + self.before[i], -1, buffer)
                if self.label[i] >= 0:
                    self.add(i, shard * self.step + self.label[i], 1, buffer)
                self.before[i] = self.label[i]
        self.n_moved[shard] = n_moved

    cdef inline void add(self, index_t i, index_t slot, int sign, double* buffer) noexcept nogil:
        cdef index_t n_features = self.X.n_features
        cdef Tally* tally = self.tallies + slot
        cdef double* sums = self.totals + 2 * slot * n_features
        cdef double weight = sign
        if self.sample_weight == NULL:
            tally.weight += weight
        elif self.sample_weight[i] == 0:
            return
        else:
            weight *= self.sample_weight[i]
            add_exactly(weight, &tally.weight, &tally.weight_error)
        tally.count += sign
        table_add(&self.X, i, weight, sums, sums + n_features, buffer)
        if tally.count == 0:
            self.clear(slot)

    cdef void clear(self, index_t slot) noexcept nogil:
        cdef index_t n_items = 2 * self.X.n_features
        self.tallies[slot] = Tally(0, 0, 0)
        memset(self.totals + slot * n_items, 0, n_items * sizeof(double))

    cdef Tally tally(self, index_t c) noexcept nogil:
        cdef Tally total = Tally(0, 0, 0)
        cdef const Tally* part
        cdef index_t shard
        for shard in range(self.n_shards):
            part = self.tallies + shard * self.step + c
            add_exactly(part.weight, &total.weight, &total.weight_error)
            total.weight_error += part.weight_error
            total.count += part.count
        return Tally(total.weight + total.weight_error, 0, total.count)

    cdef void merge(self, index_t c, int thread) noexcept nogil:
        cdef index_t shard, j, n_features = self.X.n_features
        cdef Tally tally = self.tally(c)
        cdef double* sums = self.totals + 2 * c * n_features
        cdef double* errors = sums + n_features
        cdef const double* part
        cdef size_t n_bytes = n_features * sizeof(double)
        cdef double* out = self.out + c * self.out_step
        if is_empty(tally):
            if not self.divides:
                memset(out, 0, n_bytes)
            return
        if self.n_shards > 1:
            errors = <double*>memcpy(own_buffer(&self.X, self.merged, thread), errors, n_bytes)
            sums = <double*>memcpy(own_buffer(&self.X, self.buffers, thread), sums, n_bytes)
        for shard in range(1, self.n_shards):
            part = self.totals + 2 * (shard * self.step + c) * n_features
            for j in range(n_features):
                add_exactly(part[j], sums + j, errors + j)
                errors[j] += part[n_features + j]
        if self.divides:
            divide_exactly(sums, errors, tally.weight, n_features, out)
        else:
            for j in range(n_features):
                out[j] = sums[j] + errors[j]

    cdef object merge_into(self, object out, bint divides):
        cdef index_t n_features = self.X.n_features
        self.out, self.out_step, self.divides = <double*>address(out), out.shape[1], divides
        share_out(
            self.run, merge_block, <void*>self, self.n_clusters, 1 + 4096 // n_features,
            (1.0 + self.n_shards) * n_features,
        )
        return out

    def sums(self, index_t width=0):
        """A row for each cluster. Columns that a greater `width` adds are the caller's to fill."""
        width = max(width, self.X.n_features)
        return self.merge_into(new_matrix(self.n_clusters, width, FLOAT64), False)

    def means(self, fallback):
        """A new array of each cluster's mean, or `fallback`, broadcast, where it is empty."""
        means = new_matrix(self.n_clusters, self.X.n_features, FLOAT64)
        if self.has_empty():
            means[:] = fallback
        return self.merge_into(means, True)

    @property
    def weights(self):
        weights = new_vector(self.n_clusters, FLOAT64)
        cdef double* out = <double*>address(weights)
        cdef index_t c
        for c in range(self.n_clusters):
            out[c] = self.tally(c).weight
        return weights

    @property
    def counts(self):
        """Rows of positive weight in each cluster."""
        counts = new_vector(self.n_clusters, INT64)
        cdef index_t* out = <index_t*>address(counts)
        cdef index_t c
        for c in range(self.n_clusters):
            out[c] = self.tally(c).count
        return counts

    cpdef bint has_empty(self) noexcept:
        cdef index_t c
        for c in range(self.n_clusters):
            if is_empty(self.tally(c)):
                return True
        return False
