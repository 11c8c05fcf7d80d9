"""Clusters whose distances follow Lance and Williams's recurrence, in rows of a square matrix.

A merge changes one row and one column. Writing a column would miss the cache at every item, so a
merge is only logged, and a row replays the log when it is next read. Both halves of the matrix go
through the same operations in the same order, so it stays symmetric to the last bit.

The row of a cluster that has not merged yet can be made from the input at any time. So only merged
clusters keep theirs, and a small part of the matrix ever exists.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport Rows, address, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.points cimport Packed, Panel, distance_tile
from fastcluster_vn._simd.linkage_rows cimport (
    BLEND,
    LARGER,
    Rule,
    Update,
    join_rows,
    least_in_row,
    replay,
)
from fastcluster_vn.hierarchy._merging cimport Clusters
from fastcluster_vn.hierarchy._triangle cimport expand_row

import numpy as np

cdef enum:
    N_CHAINS = 16  # few chains come back to a row while it is still in the cache
    N_STALE = 4  # searched together when the closest pair is sought
    CHUNK = 64  # clusters that are searched together
    N_RECENT = 256  # rows of clusters that have not merged are kept for so many loads
    MOST_ALONE = 600  # rows, up to which searches are too short to share among threads
    NOT_LOADED = -1


cdef struct Line:
    # A cluster's row.
    double* values  # or NULL
    index_t n_replayed
    index_t own_step  # the cluster's merge that the row has yet to make, or -1
    bint has_merged


def matrix_bytes(n_samples):
    """The most that `Matrix` takes unless it keeps all; a fraction of that is usually touched."""
    return 8.0 * n_samples * n_lines(n_samples)


cdef index_t n_lines(index_t n_samples) noexcept:
    return min(n_samples, n_samples // 2 + N_RECENT + 2 * CHUNK)


@cython.final
cdef class Matrix(Clusters):
    """`source` is Points, or a condensed matrix as one column of floats, which are only read; or
    a square float64 matrix, squared if the method needs that, which is taken over.

    For "ward", "centroid" and "median" the merges' distances come out squared. Ward's are kept as
    those between centroids, and scaled by the clusters' sizes when they are read. With
    `keeps_all`, no row is made twice, and the whole matrix may come to exist.
    """

    cdef object source
    cdef const Packed* panel  # or NULL
    cdef Rows condensed
    cdef Rule rule
    cdef bint halves, centers, keeps_all, in_chains
    cdef Update* log
    cdef index_t* column_of
    cdef index_t* names  # by column
    cdef double* shares  # by column: 1 / (2 * size), for Ward alone
    cdef Line* lines
    cdef double** spare  # a stack of unused rows
    cdef index_t n_spare
    cdef index_t[N_RECENT] recent
    cdef index_t n_loads
    cdef const index_t* asked

    def __init__(self, source, index_t n_samples, str method, Run run, sizes, bint keeps_all):
        Clusters.__init__(self, n_samples, run, sizes)
        cdef bint is_whole = False
        if isinstance(source, np.ndarray):
            is_whole = source.shape[1] > 1
            self.source, self.condensed = source, rows_of(source)
        else:
            self.source = Panel(source)
            self.panel = &(<Panel>self.source).view
        self.rule = LARGER if method == "complete" else BLEND
        self.halves = method in ("weighted", "median")
        self.centers = method in ("ward", "centroid", "median")
        self.in_chains = method not in ("centroid", "median")
        if n_samples > MOST_ALONE:
            self.batch = N_CHAINS if self.in_chains else N_STALE
        self.log = <Update*>self.arena.empty(n_samples, sizeof(Update))
        self.column_of = <index_t*>self.arena.empty(2 * n_samples, sizeof(index_t))
        self.names = self.column_of + n_samples
        self.lines = <Line*>self.arena.empty(n_samples, sizeof(Line))
        if method == "ward":
            self.shares = <double*>self.arena.empty(n_samples, sizeof(double))
        self.keeps_all = keeps_all or is_whole
        self.n_spare = n_samples if self.keeps_all else n_lines(n_samples)
        self.spare = <double**>self.arena.empty(self.n_spare, sizeof(double*))
        cdef double* rows = <double*>(
            address(source) if is_whole
            else self.arena.empty(self.n_spare * n_samples, sizeof(double))
        )
        cdef index_t i
        for i in range(self.n_spare):
            self.spare[i] = rows + (self.n_spare - 1 - i) * n_samples
        for i in range(n_samples):
            self.column_of[i] = self.names[i] = i
            self.lines[i] = Line(NULL, NOT_LOADED, -1, False)
            if is_whole:
                self.reserve(i)
                self.lines[i].n_replayed = 0
            if self.shares != NULL:
                self.shares[i] = 0.5 / self.sizes[i]

    cdef object starting_order(self):
        return np.arange(self.batch if self.in_chains else self.n_samples, dtype=np.intp)

    cdef void combine(self, index_t kept, index_t absorbed, double distance) noexcept nogil:
        cdef Update* step = self.log + self.n_merges
        cdef double size = self.sizes[kept] + self.sizes[absorbed]
        cdef index_t last = self.n_live - 1
        step.kept, step.absorbed = <int32_t>self.column_of[kept], <int32_t>self.column_of[absorbed]
        if self.shares != NULL:
            distance *= self.shares[step.kept] + self.shares[step.absorbed]
            self.shares[step.kept] = 0.5 / size
            self.shares[step.absorbed] = self.shares[last]
        step.part = 0.5 if self.halves else self.sizes[absorbed] / size
        step.shift = step.part * (1 - step.part) * distance if self.centers else 0
        self.names[step.absorbed] = self.names[last]
        self.column_of[self.names[last]] = step.absorbed
        self.lines[kept].own_step, self.lines[kept].has_merged = self.n_merges, True

    cdef double* replayed(self, index_t cluster, index_t n_steps) except NULL nogil:
        cdef Line* line = self.lines + cluster
        cdef double* row = line.values
        cdef index_t j, n_samples = self.n_samples
        if line.n_replayed == NOT_LOADED:
            if self.panel != NULL:
                distance_tile(self.panel.points, NULL, cluster, 1, self.panel, 0, n_samples, row, 0)
            else:
                expand_row(&self.condensed, n_samples, cluster, row)
            if self.centers:
                for j in range(n_samples):
                    row[j] *= row[j]
            line.n_replayed = 0
        replay(
            row, n_samples - line.n_replayed, self.log + line.n_replayed, n_steps - line.n_replayed,
            self.rule,
        )
        line.n_replayed = n_steps
        return row

    cdef int scan(self, index_t cluster) except -1 nogil:
        cdef index_t step = self.lines[cluster].own_step, column = self.column_of[cluster]
        cdef double* row
        if step >= 0:
            row = self.replayed(cluster, step)
            join_rows(
                row, self.replayed(self.absorbed[step], step), self.n_samples - step,
                self.log + step, self.rule,
            )
        row = self.replayed(cluster, self.n_merges)
        row[column] = INFINITY
        self.nearest[cluster] = least_in_row(
            row, self.shares, 0 if self.shares == NULL else self.shares[column], self.names,
            self.n_live, self.distances + cluster,
        )
        return 0

    cdef bint reserve(self, index_t cluster) noexcept nogil:
        """Give a cluster room for its row, and say whether it had none."""
        if self.lines[cluster].values != NULL:
            return False
        self.n_spare -= 1
        self.lines[cluster].values = self.spare[self.n_spare]
        return True

    cdef void release(self, index_t cluster) noexcept nogil:
        if self.lines[cluster].values != NULL:
            self.spare[self.n_spare] = self.lines[cluster].values
            self.n_spare += 1
            self.lines[cluster].values, self.lines[cluster].n_replayed = NULL, NOT_LOADED

    cdef void remember(self, index_t cluster) noexcept nogil:
        """Keep the row of a cluster that has not merged, in place of the oldest such row."""
        cdef index_t* oldest = &self.recent[self.n_loads % N_RECENT]
        if self.n_loads >= N_RECENT and not self.lines[oldest[0]].has_merged:
            self.release(oldest[0])
        oldest[0] = cluster
        self.n_loads += 1

    cdef int find_nearest(self, const index_t* clusters, index_t count) except -1 nogil:
        cdef bint[CHUNK] is_new
        cdef Line* line
        cdef index_t i, size
        while count:
            size = min(count, CHUNK)
            for i in range(size):
                is_new[i] = self.reserve(clusters[i])
                if self.lines[clusters[i]].own_step >= 0:
                    self.reserve(self.absorbed[self.lines[clusters[i]].own_step])
            self.asked = clusters
            parallel_for(self.run, scan_rows, <void*>self, size, 1, self.n_samples)
            for i in range(size):
                line = self.lines + clusters[i]
                if line.own_step >= 0:
                    self.release(self.absorbed[line.own_step])
                    line.own_step = -1
                elif is_new[i] and not self.keeps_all:
                    self.remember(clusters[i])
            clusters += size
            count -= size
        return 0


cdef int scan_rows(void* matrix, index_t start, index_t stop, int thread) except -1 nogil:
    return (<Matrix>matrix).scan((<Matrix>matrix).asked[start])
