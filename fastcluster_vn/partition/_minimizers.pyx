"""Centres for the Manhattan and Minkowski costs, which split into one problem for each column.

A median moves little from one iteration to the next. So each cluster keeps, for each column, a band
of the values near its median and the weight on either side. Only rows that join or leave touch the
bands, and a column is read again only when its median walks out of its band.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport FLOAT32, FLOAT64, Arena, Rows, address, copy_row
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t, round_up
from fastcluster_vn._search.sparse_rows cimport SparseRows
from fastcluster_vn._search.table cimport Table, read_table
from fastcluster_vn._simd.label_ops cimport changed_labels
from fastcluster_vn._simd.medians cimport (
    SPARE,
    Bands,
    column_median,
    median_in_band,
    sift_row,
    weighted_select,
)
from fastcluster_vn._simd.power_means cimport power_middle
from fastcluster_vn._simd.vector cimport prefetch

import numpy as np

cdef enum:
    GATHERED = 32768  # items of a cluster, in one pass over its rows; 8 columns at least
    MIN_BANDED = 64  # rows; a smaller cluster is solved afresh


cdef struct Cluster:
    index_t size  # rows of positive weight
    index_t n_moves  # rows that have just joined or left
    double weight
    double traffic  # the weight that has moved since the bands were made
    double* center
    uint8_t* is_open  # for each column, whether it must be read whole
    index_t n_open
    index_t* rows  # those that moved, with ~ if they left; then, if a column is open, the members
    index_t n_listed
    Bands bands  # `anchors` owns their memory, or is NULL


cdef int follow_block(void* job, index_t c, index_t stop, int thread) except -1 nogil:
    return (<Minimizers>job).follow_moves((<Minimizers>job).clusters + c)


cdef int solve_block(void* job, index_t c, index_t stop, int thread) except -1 nogil:
    return (<Minimizers>job).solve((<Minimizers>job).clusters + c)


cdef void* checked(void* memory) except NULL nogil:
    if memory == NULL:
        with gil:
            raise MemoryError()
    return memory


cdef inline double get_item(const Rows* X, index_t i, index_t j) noexcept nogil:
    cdef const char* item = X.data + i * X.row_step + j * X.column_step
    if X.item == FLOAT64:
        return (<const double*>item)[0]
    if X.item == FLOAT32:
        return (<const float*>item)[0]
    cdef Rows alone = Rows(item, 1, 1, 0, 0, X.item, True)
    cdef double value
    copy_row(&alone, 0, &value)
    return value


cdef int new_bands(Bands* bands, index_t size, index_t n_features) except -1 nogil:
    """Bands to be filled, for a cluster of this size; they take about 4 bytes an item."""
    cdef index_t padded = round_up(n_features, 8), room = 16 + size // 4
    cdef index_t n_entries = n_features * (room + SPARE)
    cdef double* memory = <double*>checked(malloc(8 * (8 * padded + 2 * n_entries)))
    memset(memory, 0, 8 * 8 * padded)
    bands[0] = Bands(
        anchors=memory, lows=memory + padded, highs=memory + 2 * padded, below=memory + 3 * padded,
        up_to=memory + 4 * padded, sides=memory + 5 * padded,
        counts=<index_t*>(memory + 7 * padded), room=room, unit=bands.unit,
        values=memory + 8 * padded, weights=memory + 8 * padded + n_entries,
    )
    return 0


cdef inline bint bands_suit(const Cluster* cluster) noexcept nogil:
    return (
        2 * cluster.n_moves <= cluster.size and cluster.size >= MIN_BANDED
        and cluster.bands.room < cluster.size < 8 * cluster.bands.room
    )


cdef inline void list_row(Cluster* cluster, index_t row) noexcept nogil:
    if cluster.rows != NULL:
        cluster.rows[cluster.n_listed] = row
        cluster.n_listed += 1


@cython.final
cdef class Minimizers:
    cdef Arena arena
    cdef Run run
    cdef Table X
    cdef index_t n_clusters
    cdef double p
    cdef const double* sample_weight
    cdef Cluster* clusters
    cdef object solved  # each cluster's centre for the labels in `before`
    cdef int32_t* before
    cdef index_t* changed
    cdef index_t* listed

    def __init__(self, X, sample_weight, index_t n_clusters, double p, Run run not None):
        self.arena, self.run, self.p = Arena(), run, p
        read_table(X, self.arena, &self.X)
        cdef index_t c, n_samples = self.X.n_samples, n_features = self.X.n_features
        self.sample_weight = <const double*>self.arena.keep(sample_weight)
        self.before = <int32_t*>self.arena.empty(n_samples, sizeof(int32_t))
        memset(self.before, 0xFF, n_samples * sizeof(int32_t))
        self.changed = <index_t*>self.arena.empty(n_samples + 16, sizeof(index_t))
        self.listed = <index_t*>self.arena.empty(n_samples, sizeof(index_t))
        self.solved = np.zeros((n_clusters, n_features))
        cdef double* centers = <double*>address(self.solved)
        cdef uint8_t* is_open = <uint8_t*>self.arena.empty(n_clusters, n_features)
        self.clusters = <Cluster*>checked(calloc(n_clusters, sizeof(Cluster)))
        self.n_clusters = n_clusters
        for c in range(n_clusters):
            self.clusters[c].center = centers + c * n_features
            self.clusters[c].is_open = is_open + c * n_features

    def __dealloc__(self):
        cdef index_t c
        for c in range(self.n_clusters):
            free(self.clusters[c].bands.anchors)
        free(self.clusters)

    def centers(self, labels, present):
        """The best centres for these int32 labels; an empty cluster keeps its `present` one."""
        cdef const int32_t* label = <const int32_t*>address(labels)
        cdef double cost = 2 * self.X.n_stored * self.X.n_samples / self.n_clusters
        self.fill_empty(present)  # as first guesses
        with nogil:
            self.list_moves(label)
            parallel_for(self.run, follow_block, <void*>self, self.n_clusters, 1, 0.2 * cost)
            if self.list_members(label):
                parallel_for(self.run, solve_block, <void*>self, self.n_clusters, 1, cost)
        self.fill_empty(present)
        return self.solved.copy()

    cdef int fill_empty(self, object present) except -1:
        cdef index_t c
        for c in range(self.n_clusters):
            if self.clusters[c].size == 0:
                self.solved[c] = present[c]
        return 0

    cdef inline double weight_of(self, index_t i) noexcept nogil:
        return 1 if self.sample_weight == NULL else self.sample_weight[i]

    cdef void list_moves(self, const int32_t* label) noexcept nogil:
        """Count each cluster's moves, and list them if its bands can follow."""
        cdef index_t count = changed_labels(label, self.before, 0, self.X.n_samples, self.changed)
        cdef index_t t, i, c, n_listed = 0
        cdef Cluster* clusters = self.clusters
        for c in range(self.n_clusters):
            clusters[c].n_moves = clusters[c].n_listed = 0
        for t in range(count):
            i = self.changed[t]
            if self.weight_of(i) > 0:
                clusters[label[i]].size += 1
                clusters[label[i]].n_moves += 1
                if self.before[i] >= 0:
                    clusters[self.before[i]].size -= 1
                    clusters[self.before[i]].n_moves += 1
        for c in range(self.n_clusters):
            clusters[c].rows = self.listed + n_listed if bands_suit(clusters + c) else NULL
            n_listed += clusters[c].n_moves if clusters[c].rows != NULL else 0
        for t in range(count):
            i = self.changed[t]
            if n_listed and self.weight_of(i) > 0:
                list_row(clusters + label[i], i)
                list_row(clusters + self.before[i], ~i)
            self.before[i] = label[i]

    cdef bint list_members(self, const int32_t* label) noexcept nogil:
        """Of the clusters that have an open column; returns whether there is one."""
        cdef index_t i, c, n_listed = 0, count = 0
        cdef index_t* wanted = self.changed
        cdef const double* weights = self.sample_weight
        cdef Cluster* clusters = self.clusters
        for c in range(self.n_clusters):
            clusters[c].rows = self.listed + n_listed if clusters[c].n_open else NULL
            clusters[c].n_listed = 0
            n_listed += clusters[c].size if clusters[c].n_open else 0
        # First the rows of those clusters, without a branch that would be mispredicted.
        for i in range(self.X.n_samples if n_listed else 0):
            wanted[count] = i
            count += (clusters[label[i]].n_open > 0) & (weights == NULL or weights[i] > 0)
        for i in range(count):
            list_row(clusters + label[wanted[i]], wanted[i])
        return n_listed > 0

    cdef int follow_moves(self, Cluster* cluster) except -1 nogil:
        """Find what medians the bands hold, and leave the other columns open."""
        cdef index_t j, n_features = self.X.n_features
        cdef Bands* bands = &cluster.bands
        cluster.n_open = 0
        if cluster.n_moves == 0:
            return 0
        cdef size_t n_items = max(2 * (bands.room + 1 + SPARE), n_features + 8)
        cdef double* scratch = <double*>checked(malloc(n_items * sizeof(double)))
        cdef double found
        if cluster.rows != NULL:
            self.sift_moves(cluster, scratch)
        # A very heavy row that leaves takes the last digits of the bands' weights with it.
        if cluster.rows == NULL or cluster.traffic > 100 * cluster.weight:
            free(bands.anchors)
            bands.anchors, bands.room, cluster.traffic = NULL, 0, 0
            memset(cluster.is_open, 1, n_features)
            cluster.n_open = n_features if cluster.size else 0
        for j in range(0 if bands.anchors == NULL else n_features):
            found = median_in_band(bands, j, 0.5 * cluster.weight, cluster.center[j], scratch)
            cluster.is_open[j] = found != found
            cluster.n_open += found != found
            cluster.center[j] = found if found == found else cluster.center[j]
        free(scratch)
        return 0

    cdef void sift_moves(self, Cluster* cluster, double* row) noexcept nogil:
        cdef const index_t* moves = cluster.rows
        cdef const char* ahead
        cdef index_t i, j, t
        cdef double weight, total = cluster.weight
        memset(row + self.X.n_features, 0, 8 * sizeof(double))
        for t in range(cluster.n_moves):
            i = moves[min(t + 8, cluster.n_moves - 1)]
            ahead = self.X.rows.data + max(i, ~i) * self.X.rows.row_step
            for j from 0 <= j < min(self.X.n_features + 7, 128) by 8:
                prefetch(ahead + j * self.X.rows.column_step)
            i = max(moves[t], ~moves[t])
            weight = self.weight_of(i) * (1 if moves[t] >= 0 else -1)
            total += weight
            cluster.traffic += fabs(weight)
            copy_row(&self.X.rows, i, row)
            sift_row(row, weight, self.X.n_features, &cluster.bands)
        cluster.weight = total

    cdef int solve(self, Cluster* cluster) except -1 nogil:
        if cluster.n_open == 0:
            return 0
        cdef double weight = 0
        cdef index_t t
        for t in range(0 if self.sample_weight == NULL else cluster.size):
            weight += self.sample_weight[cluster.rows[t]]
        cluster.weight = weight or cluster.size
        cluster.bands.unit = cluster.weight / cluster.size
        return self.solve_sparse(cluster) if self.X.is_sparse else self.solve_dense(cluster)

    cdef int solve_dense(self, Cluster* cluster) except -1 nogil:
        cdef index_t n_features = self.X.n_features, n_open = 0, first, j
        cdef index_t width = min(max(GATHERED // cluster.size // 8 * 8, 8), cluster.n_open)
        cdef index_t n_items = (cluster.size + SPARE) * (width + 3)
        # While most rows still move, bands would be of no use next time.
        if self.p == 1 and cluster.bands.anchors == NULL and (
            cluster.size >= max(<index_t>MIN_BANDED, cluster.n_moves + 1)
        ):
            new_bands(&cluster.bands, cluster.size, n_features)
        cdef double* scratch = <double*>checked(malloc(8 * (n_items + n_features)))
        cdef index_t* open_columns = <index_t*>(scratch + n_items)
        for j in range(n_features):
            open_columns[n_open] = j
            n_open += cluster.is_open[j]
        for first from 0 <= first < n_open by width:
            self.solve_columns(cluster, open_columns + first, min(width, n_open - first), scratch)
        free(scratch)
        return 0

    cdef void solve_columns(
        self, Cluster* cluster, const index_t* columns, index_t count, double* scratch
    ) noexcept nogil:
        cdef index_t t, g, j, size = cluster.size, line = size + SPARE, lead = 4 + 32 // count
        cdef const index_t* rows = cluster.rows
        cdef double* weights = scratch + 2 * line
        cdef double* values = weights + line
        cdef Rows X = self.X.rows
        cdef const char* ahead
        for t in range(size):
            weights[t] = self.weight_of(rows[t])
            ahead = X.data + rows[min(t + lead, size - 1)] * X.row_step
            for g in range(count):
                prefetch(ahead + columns[g] * X.column_step)
                values[g * line + t] = get_item(&X, rows[t], columns[g])
        for g in range(count):
            j = columns[g]
            if self.p == 1:
                cluster.center[j] = column_median(
                    values, weights, size, 0.5 * cluster.weight, cluster.center[j], &cluster.bands,
                    j, scratch,
                )
            else:
                cluster.center[j] = power_middle(values, weights, size, self.p, cluster.center[j])
            values += line

    cdef int solve_sparse(self, Cluster* cluster) except -1 nogil:
        cdef const SparseRows* X = &self.X.sparse
        cdef index_t t, i, at, j, count, n_stored = 0, n_features = self.X.n_features
        for t in range(cluster.size):
            n_stored += X.starts[cluster.rows[t] + 1] - X.starts[cluster.rows[t]]
        cdef index_t line = n_stored + SPARE  # the entries by column, and room after the last
        cdef double* values = <double*>checked(calloc(4 * line + n_features + 3, sizeof(double)))
        cdef double* weights = values + line
        cdef double* scratch = weights + line
        cdef index_t* ends = <index_t*>(scratch + 2 * line + 2)
        cdef double zeros
        for t in range(cluster.size):
            for at in range(X.starts[cluster.rows[t]], X.starts[cluster.rows[t] + 1]):
                ends[X.columns[at] + 1] += 1
        for j in range(n_features):
            ends[j + 1] += ends[j]
        for t in range(cluster.size):
            i = cluster.rows[t]
            for at in range(X.starts[i], X.starts[i + 1]):
                j = X.columns[at]
                values[ends[j]], weights[ends[j]] = X.values[at], self.weight_of(i)
                ends[j] += 1
        for j in range(n_features - 1, -1, -1):  # backward: a column may overwrite the next
            at = ends[j - 1] if j else 0
            count, zeros = ends[j] - at, cluster.weight
            for t in range(count):
                zeros -= weights[at + t]
            if count == 0 or (self.p == 1 and zeros > 0.5 * cluster.weight):
                cluster.center[j] = 0
                continue
            if count < cluster.size and zeros > 0:
                values[at + count], weights[at + count] = 0, zeros
                count += 1
            if self.p == 1:
                cluster.center[j] = weighted_select(
                    values + at, weights + at, count, 0.5 * cluster.weight, values[at], scratch
                )
            else:
                cluster.center[j] = power_middle(
                    values + at, weights + at, count, self.p, cluster.center[j]
                )
        free(values)
        return 0
