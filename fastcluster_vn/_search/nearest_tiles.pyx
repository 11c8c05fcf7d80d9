"""Nearest centres in any Minkowski norm, by the metric layer's exact tiles."""

cimport cython

from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.nearest_base cimport CenterSearch, is_too_far, time_by_tiles
from fastcluster_vn._simd.leaders cimport Leaders, find_leaders, rows_led


@cython.final
cdef class TileSearch(CenterSearch):
    cdef double* strips  # for each thread
    cdef index_t height

    def __init__(self, X, double order, index_t n_centers, Run run):
        super().__init__(X, order, n_centers, run)
        self.height = rows_led(self.X.n_features)
        self.scan_cost = 5 + time_by_tiles(self.X.n_features, n_centers, order)
        self.strips = <double*>self.arena.empty(
            run.n_threads * self.height * self.X.n_features, sizeof(double)
        )

    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil:
        cdef double* strips = self.strips + thread * self.height * self.X.n_features
        cdef Leaders found
        cdef index_t first, size, r
        for first from 0 <= first < count by self.height:
            size = min(self.height, count - first)
            find_leaders(
                &self.formula, &self.X.rows, rows, first, size, self.center, self.n_centers, strips,
                &found,
            )
            if is_too_far(found.farthest, self.order):
                self.met_non_finite = True
            for r in range(size):
                self.label[rows[first + r]] = found.labels[r]
                self.gap[rows[first + r]] = self.gap_between(found.nearest[r], found.second[r])
        return 0
