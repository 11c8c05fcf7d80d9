"""Clusters that are summed up by a centre, in memory linear in the rows."""

cimport cython
from libc.math cimport INFINITY

from fastcluster_vn._core.arrays cimport Rows, address
from fastcluster_vn._core.inputs cimport widened
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport round_up
from fastcluster_vn._search.points cimport Packed, Panel, Points, put_point
from fastcluster_vn._simd.distances cimport reduced_rows
from fastcluster_vn._simd.linkage_rows cimport least_in_row
from fastcluster_vn._simd.moving cimport Moving

import numpy as np

cdef enum:
    GROUP = 8  # searches that share a pass over the centres


def near_origin(X):
    """(points, origin): a float64 copy of X, moved toward zero where that rounds nothing.

    Means of the copy keep the digits that an offset would take. A difference is exact if its
    terms are within a factor of two (Sterbenz), and no other column has an offset to speak of.
    """
    points = widened(X)
    origin = points[0].copy()
    cdef index_t i, j, n = len(points), d = len(origin)
    cdef double* rows = <double*>address(points)
    cdef double* first = <double*>address(origin)
    cdef bint moves = True
    with nogil:
        for i in range(n):
            moves = False
            for j in range(d):
                if abs(rows[i * d + j] - first[j]) > 0.5 * abs(first[j]):
                    first[j] = 0
                moves |= first[j] != 0
            if not moves:
                break
    if moves:
        points -= origin
    return points, origin


cdef Blend blend_of(str method):
    return Blend(
        method in ("weighted", "median"), method == "ward",
        method not in ("ward", "centroid", "median"),
    )


cdef inline void move_center(
    double* center, const double* other, index_t n_features, double part, double* spread,
    double other_spread
) noexcept nogil:
    """`spread` may be NULL."""
    cdef double gap, sq_gap = 0
    cdef index_t j
    for j in range(n_features):
        gap = other[j] - center[j]
        center[j] += part * gap
        sq_gap += gap * gap
    if spread != NULL:
        spread[0] += part * (other_spread - spread[0] + (1 - part) * sq_gap)


cdef class Located(Clusters):
    """Clusters that own points in a search tree. Distances are squared. Takes over `points`."""

    def __init__(self, points, Run run, sizes=None, ranks=None):
        Clusters.__init__(self, len(points), run, sizes, ranks)
        self.search = MovingPoints(points, run)
        self.search.index.ranks = self.ranks

    cdef int find_nearest(self, const index_t* clusters, index_t count) except -1 nogil:
        self.work = self.search.find_nearest(clusters, count, self.nearest, self.distances)
        return 0

    cdef object starting_order(self):
        self.search.build()
        cdef const index_t[::1] points = self.search.order
        order = np.empty(self.n_live, np.intp)
        cdef index_t[::1] clusters = order
        cdef index_t i, owner, count = 0
        for i in range(points.shape[0]):
            owner = self.search.index.owners[points[i]]
            if self.search.first_point[owner] == points[i]:
                clusters[count] = owner
                count += 1
        return order


cdef class Centers(Located):
    """Ward, centroid and median linkage; for other methods, the mean of the squared distances.

    That mean is the squared distance between two centres plus each cluster's spread, its own mean
    squared distance from its centre.
    """

    def __init__(self, points, str method, Run run, ranks=None):
        Located.__init__(self, points, run, None, ranks)
        self.blend = blend_of(method)
        if points.shape[1] > 4:
            self.batch = 6 if method in ("centroid", "median") else 12
        self.merge_twins(points)

    cdef void combine(self, index_t kept, index_t absorbed, double distance) noexcept nogil:
        cdef Moving* index = &self.search.index
        cdef index_t d = index.n_features
        move_center(
            index.points + kept * d, index.points + absorbed * d, d,
            part_of(self.blend, self.sizes, kept, absorbed),
            index.spreads + kept if self.blend.with_spread else NULL, index.spreads[absorbed],
        )
        if self.blend.by_size:
            index.shares[kept] = 0.5 / (self.sizes[kept] + self.sizes[absorbed])
        self.search.remove(absorbed)
        self.search.update(kept)


@cython.final
cdef class FewCenters(Clusters):
    """`Centers` without a tree: a search measures all. Takes over `points`, of float64 rows."""

    cdef Blend blend
    cdef bint seeks_closest
    cdef Panel panel
    cdef Packed* live_ones  # the last takes the slot of one that is absorbed
    cdef index_t* slot_of
    cdef double* shares  # by slot, or NULL
    cdef double* spreads  # by slot, or NULL
    cdef double* tiles
    cdef index_t step
    cdef const index_t* asked

    def __init__(self, Points points, str method, Run run):
        cdef index_t i, n = len(points)
        Clusters.__init__(self, n, run)
        self.blend, self.panel, self.step = blend_of(method), Panel(points), round_up(n + 8, 8)
        self.live_ones, self.seeks_closest = &self.panel.view, method in ("centroid", "median")
        self.slot_of = <index_t*>self.arena.empty(n, sizeof(index_t))
        self.tiles = <double*>self.arena.empty(run.n_threads * GROUP * self.step, sizeof(double))
        for i in range(n):
            self.slot_of[i] = i
        if self.blend.with_spread:
            self.spreads = <double*>self.arena.zeros(n, sizeof(double))
        if self.blend.by_size:
            self.shares = <double*>self.arena.empty(self.step, sizeof(double))
            for i in range(self.step):
                self.shares[i] = 0.5
        self.merge_twins(points.data)

    cdef void combine(self, index_t kept, index_t absorbed, double distance) noexcept nogil:
        cdef double* centers = <double*>self.live_ones.points.rows.data
        cdef index_t d = self.live_ones.points.rows.n_features, last = self.n_live - 1
        cdef index_t own = self.slot_of[kept], freed = self.slot_of[absorbed]
        move_center(
            centers + kept * d, centers + absorbed * d, d,
            part_of(self.blend, self.sizes, kept, absorbed),
            NULL if self.spreads == NULL else self.spreads + own,
            0 if self.spreads == NULL else self.spreads[freed],
        )
        put_point(self.live_ones, own, kept)
        put_point(self.live_ones, freed, self.live_ones.ids[last])
        self.slot_of[self.live_ones.ids[freed]] = freed
        if self.spreads != NULL:
            self.spreads[freed] = self.spreads[last]
        if self.shares != NULL:
            self.shares[own] = 0.5 / (self.sizes[kept] + self.sizes[absorbed])
            self.shares[freed] = self.shares[last]

    cdef int scan(self, const index_t* clusters, index_t count, int thread) except -1 nogil:
        cdef double* row = self.tiles + thread * GROUP * self.step
        cdef index_t i, j, own, n = self.n_live, whole = round_up(n, 8)
        cdef double spread
        cdef const Packed* panel = self.live_ones
        cdef const Rows* centers = &panel.points.rows
        cdef const double* group[GROUP]
        for i in range(count):
            group[i] = <const double*>(centers.data + clusters[i] * centers.row_step)
        cdef index_t first = 0
        if self.seeks_closest and self.n_merges == 0:  # then one of each pair is enough to see it
            first = max(clusters[0] - 1, 0) & -8
        reduced_rows(
            &panel.points.formula, group, count, panel.strips, first, whole, row + first, self.step
        )
        for i in range(count):
            own = self.slot_of[clusters[i]]
            if self.spreads != NULL:
                spread = self.spreads[own]
                for j in range(n):
                    row[j] += spread + self.spreads[j]
            for j in range(8):  # whole vectors leave no tail to mispredict
                row[n + j] = INFINITY
            row[own] = INFINITY
            self.nearest[clusters[i]] = least_in_row(
                row + first, self.shares, 0 if self.shares == NULL else self.shares[own],
                panel.ids + first, whole - first, self.distances + clusters[i],
            )
            row += self.step
        return 0

    cdef int find_nearest(self, const index_t* clusters, index_t count) except -1 nogil:
        if count == 1:
            return self.scan(clusters, 1, 0)
        self.asked = clusters
        return parallel_for(
            self.run, scan_centers, <void*>self, count, GROUP,
            self.n_live * self.live_ones.points.cost,
        )


cdef int scan_centers(void* few, index_t start, index_t stop, int thread) except -1 nogil:
    return (<FewCenters>few).scan((<FewCenters>few).asked + start, stop - start, thread)
