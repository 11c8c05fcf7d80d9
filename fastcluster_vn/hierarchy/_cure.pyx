"""CURE's clusters (Guha, Rastogi and Shim 1998): well-scattered rows, shrunk toward their mean."""

cimport cython
from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport address
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn.hierarchy._centers cimport Located

import numpy as np


cdef enum:
    TOGETHER = 4  # one sum in column order would wait for each of its additions


cdef inline void sq_distances(
    const double* rows, const index_t* chosen, index_t count, const double* y, index_t n_features,
    double* out,
) noexcept nogil:
    """From `y` to the first TOGETHER of `count` chosen rows."""
    cdef const double* x[TOGETHER]
    cdef index_t i, j
    for i in range(TOGETHER):
        x[i], out[i] = rows + chosen[min(i, count - 1)] * n_features, 0
    for j in range(n_features):
        for i in range(TOGETHER):
            out[i] += (x[i][j] - y[j]) * (x[i][j] - y[j])


@cython.final
cdef class Scattered(Located):
    """Clusters whose distance is that of their closest two representatives.

    Each of `rows` starts as a cluster, unless `earlier` gives the (owners, means, sizes) of
    clusters whose scattered rows they are; `owners` must not fall.
    """

    cdef tuple arrays  # of the next two
    cdef const double* rows
    cdef double* means  # by cluster
    cdef index_t n_features
    cdef index_t n_representatives
    cdef double shrink
    cdef index_t* pool  # the scattered rows of two clusters that merge
    cdef double* gaps  # from each of those to the rows chosen so far

    def __init__(self, rows, index_t n_representatives, double shrink, Run run, earlier=None):
        cdef index_t i, n_rows = len(rows)
        owners, means, sizes = earlier or (None, rows, None)
        Located.__init__(self, rows.copy(), run, None if owners is None else sizes[owners])
        self.arrays = rows, rows.copy() if owners is None else means[owners]
        self.rows = <double*>address(self.arrays[0])
        self.means = <double*>address(self.arrays[1])
        self.n_features, self.shrink = rows.shape[1], shrink
        if self.n_features > 4:
            self.batch = 6
        self.n_representatives = min(n_representatives, n_rows)
        self.pool = <index_t*>self.arena.empty(2 * self.n_representatives, sizeof(index_t))
        self.gaps = <double*>self.arena.empty(2 * self.n_representatives, sizeof(double))
        if owners is None:
            self.merge_twins(rows)
            return
        cdef const index_t[::1] names = np.searchsorted(owners, owners)
        for i in range(n_rows):
            self.represent(names[i], i)
            if names[i] != i:
                self.search.next_point[i - 1] = i
                self.retire(i)

    cdef void represent(self, index_t cluster, index_t row) noexcept nogil:
        cdef index_t j, n_features = self.n_features
        cdef const double* x = self.rows + row * n_features
        cdef const double* mean = self.means + cluster * n_features
        for j in range(n_features):
            self.search.index.points[row * n_features + j] = x[j] + self.shrink * (mean[j] - x[j])
        self.search.index.owners[row] = <int32_t>cluster
        self.search.update(row)

    cdef index_t add_to_pool(self, index_t cluster, index_t count) noexcept nogil:
        cdef index_t row = self.search.first_point[cluster]
        while row >= 0:
            self.pool[count] = row
            count += 1
            row = self.search.next_point[row]
        return count

    cdef index_t scatter(self, const double* mean, index_t count) noexcept nogil:
        """Bring the chosen rows to the front of the pool, and return how many they are.

        The first is the farthest from the mean, each next the farthest from those before it.
        """
        cdef index_t i, best, n_chosen = 0, n_features = self.n_features
        cdef index_t* pool = self.pool
        cdef double* gaps = self.gaps
        cdef const double* last = mean
        cdef double[TOGETHER] found
        cdef double gap
        while n_chosen < min(count, self.n_representatives):
            best = n_chosen
            for i in range(n_chosen, count):
                if (i - n_chosen) % TOGETHER == 0:
                    sq_distances(self.rows, pool + i, count - i, last, n_features, found)
                gap = found[(i - n_chosen) % TOGETHER]
                gaps[i] = gap if n_chosen < 2 else min(gaps[i], gap)
                if gaps[i] > gaps[best] or (gaps[i] == gaps[best] and pool[i] < pool[best]):
                    best = i
            if n_chosen and gaps[best] == 0:
                break
            pool[best], pool[n_chosen], gaps[best] = pool[n_chosen], pool[best], gaps[n_chosen]
            last = self.rows + pool[n_chosen] * n_features
            n_chosen += 1
        return n_chosen

    cdef void combine(self, index_t kept, index_t absorbed, double distance) noexcept nogil:
        cdef double* mean = self.means + kept * self.n_features
        cdef double part = self.sizes[absorbed] / (self.sizes[kept] + self.sizes[absorbed])
        cdef index_t i, count = self.add_to_pool(absorbed, self.add_to_pool(kept, 0))
        for i in range(self.n_features):
            mean[i] += part * (self.means[absorbed * self.n_features + i] - mean[i])
        cdef index_t n_chosen = self.scatter(mean, count)
        for i in range(n_chosen, count):
            self.search.remove(self.pool[i])
        self.search.first_point[kept] = self.pool[0]
        for i in range(n_chosen):
            self.search.next_point[self.pool[i]] = self.pool[i + 1] if i + 1 < n_chosen else -1
            self.represent(kept, self.pool[i])

    def discard(self, const index_t[::1] clusters):
        cdef index_t i, j
        for i in range(clusters.shape[0]):
            for j in range(self.add_to_pool(clusters[i], 0)):
                self.search.remove(self.pool[j])
            self.retire(clusters[i])

    def summary(self):
        """(scattered rows, owners, means, sizes) of the live clusters, numbered from 0."""
        live = self.live()
        cdef const index_t[::1] clusters = live
        cdef index_t i, j, count = 0
        found = np.empty((2, self.search.n_left), np.intp)
        cdef index_t[:, ::1] out = found
        for i in range(clusters.shape[0]):
            for j in range(self.add_to_pool(clusters[i], 0)):
                out[0, count], out[1, count] = self.pool[j], i
                count += 1
        rows, means = self.arrays
        return rows[found[0]], found[1], means[live], self.live_sizes()
