"""Nearest centres in any Minkowski norm, by the metric layer's exact tiles."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport get_row
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t, round_up
from fastcluster_vn._search.nearest_base cimport CenterSearch
from fastcluster_vn._simd.distances cimport STRIP, reduced_rows
from fastcluster_vn._simd.packing cimport pack_rows

cdef enum:
    HEIGHT = 8


@cython.final
cdef class TileSearch(CenterSearch):
    cdef double* strips
    cdef double* tiles  # for each thread, HEIGHT lines of costs and HEIGHT rows
    cdef index_t width

    def __init__(self, X, double order, index_t n_centers, Run run):
        super().__init__(X, order, n_centers, run)
        self.width = round_up(n_centers, STRIP)
        self.scan_cost = 10 + self.width * self.X.n_features * (0.13 if order in (1, 2) else 1)
        self.strips = <double*>self.arena.empty(self.width * self.X.n_features, sizeof(double))
        self.tiles = <double*>self.arena.empty(
            run.n_threads * HEIGHT * (self.width + self.X.n_features), sizeof(double)
        )

    cdef int prepare(self) except -1:
        pack_rows(&self.center_rows, NULL, 0, self.n_centers, NULL, self.strips)
        return 0

    cdef int scan(self, const index_t* rows, index_t count, int thread) except -1 nogil:
        cdef double* tile = self.tiles + thread * HEIGHT * (self.width + self.X.n_features)
        cdef double* buffer = tile + HEIGHT * self.width
        cdef const double* group[HEIGHT]
        cdef double nearest, second, cost
        cdef index_t first, height, r, c, best
        for first from 0 <= first < count by HEIGHT:
            height = min(<index_t>HEIGHT, count - first)
            for r in range(height):
                group[r] = get_row(&self.X.rows, rows[first + r], buffer + r * self.X.n_features)
            reduced_rows(
                &self.formula, group, height, self.strips, 0, self.width, tile, self.width
            )
            for r in range(height):
                best, nearest, second = 0, INFINITY, INFINITY
                for c in range(self.n_centers):
                    cost = tile[r * self.width + c]
                    best = c if cost < nearest else best
                    second = min(second, max(nearest, cost))
                    nearest = min(nearest, cost)
                self.label[rows[first + r]] = <int32_t>best
                self.gap[rows[first + r]] = self.gap_between(nearest, second)
                if not nearest < 1e280:
                    self.met_non_finite = True
        return 0
