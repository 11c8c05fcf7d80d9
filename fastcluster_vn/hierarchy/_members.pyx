"""The first merges of complete, average and weighted linkage on Euclidean rows, with no matrix.

The distance between two centres is at most the mean distance between the members, so a search
among centres leaves few clusters to measure. Measuring costs more as clusters grow; once it costs
more than it saves, one pass over all pairs of rows gives the matrix of the clusters that are left.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.points cimport (
    Packed,
    Panel,
    Points,
    PointSet,
    distance_tile,
    reduced_tile,
)
from fastcluster_vn._simd.linkage_rows cimport LARGER, add_row, join_rows
from fastcluster_vn.hierarchy._centers cimport Centers, part_of
from fastcluster_vn.hierarchy._triangle cimport condensed_start

import numpy as np

cdef enum:
    HEIGHT = 32  # of a tile of distances
    WIDTH = 256
    BAND = 8  # clusters whose rows of the matrix one task fills

cdef double CELL_COST = 2  # nanoseconds that an item of the matrix takes, from first to last


cdef struct Lists:
    const double* rows
    index_t n_features
    index_t* following  # the next member of the same cluster, or -1; a cluster starts at its name
    double* parts  # each member's weight in its cluster's mean
    bint farthest


cdef double measure(void* context, index_t a, index_t b, double* work) noexcept nogil:
    """The squared distance between two clusters; the same bits whichever is `a`."""
    cdef const Lists* lists = <Lists*>context
    cdef index_t i = min(a, b), j, k, n_pairs = 0, n_features = lists.n_features
    cdef double gap, sq_distance, total = 0
    while i >= 0:
        j = max(a, b)
        while j >= 0:
            sq_distance = 0
            for k in range(n_features):
                gap = lists.rows[i * n_features + k] - lists.rows[j * n_features + k]
                sq_distance += gap * gap
            if lists.farthest:
                total = max(total, sq_distance)
            else:
                total += lists.parts[i] * lists.parts[j] * sqrt(sq_distance)
            j = lists.following[j]
            n_pairs += 1
        i = lists.following[i]
    work[0] += 30 + n_pairs * (2 + n_features // 2)
    return total if lists.farthest else total * total


cdef struct Folding:
    const PointSet* points
    const Packed* panel  # the members, cluster by cluster
    const index_t* starts  # each cluster's first slot
    const double* parts  # by slot
    index_t n_clusters
    bint farthest
    double* scratch
    double* out


cdef inline void fold_line(
    const Folding* job, const double* line, index_t left, index_t right, index_t cluster,
    double* out,
) noexcept nogil:
    """Take the slots from `left` to `right`, the first of which is in `cluster`, into `out`."""
    cdef index_t j = left, stop
    cdef double total
    while j < right:
        stop, total = min(job.starts[cluster + 1], right), out[cluster]
        while j < stop:
            if job.farthest:
                total = max(total, line[j - left])
            else:
                total += job.parts[j] * line[j - left]
            j += 1
        out[cluster] = total
        cluster += 1


cdef int fold_band(void* data, index_t band, index_t _, int thread) except -1 nogil:
    """Fill some rows of the condensed matrix."""
    cdef const Folding* job = <Folding*>data
    cdef index_t m = job.n_clusters
    # Long and short bands take turns, so that each thread's share is as large.
    band = band // 2 if band % 2 else (m - 1) // BAND - band // 2
    cdef index_t first = band * BAND, last = min(first + BAND, m)
    cdef index_t a, b, i, top, bottom, right, left = job.starts[first + 1], at_left = first
    cdef double* tile = job.scratch + thread * (HEIGHT + BAND) * WIDTH
    cdef double* lines = tile + HEIGHT * WIDTH
    cdef double* line
    while left < job.starts[m]:
        right = min(left - left % WIDTH + WIDTH, job.starts[m])
        memset(lines, 0, BAND * WIDTH * sizeof(double))
        a, top = first, job.starts[first]
        while top < job.starts[last]:
            bottom = min(top + HEIGHT, job.starts[last])
            (reduced_tile if job.farthest else distance_tile)(
                job.points, job.panel.ids, top, bottom - top, job.panel, left, right, tile, WIDTH
            )
            for i in range(top, bottom):
                a += i == job.starts[a + 1]
                line = lines + (a - first) * WIDTH
                if job.farthest:
                    join_rows(line, tile + (i - top) * WIDTH, right - left, NULL, LARGER)
                else:
                    add_row(line, tile + (i - top) * WIDTH, right - left, job.parts[i])
            top = bottom
        while job.starts[at_left + 1] <= left:
            at_left += 1
        for a in range(first, last):
            i = max(left, job.starts[a + 1])
            line = lines + (a - first) * WIDTH + i - left
            fold_line(job, line, i, right, max(at_left, a + 1), job.out + condensed_start(m, a))
        left = right
    if job.farthest:
        for a in range(first, last):
            line = job.out + condensed_start(m, a)
            for b in range(a + 1, m):
                line[b] = sqrt(line[b])
    return 0


@cython.final
cdef class Members(Centers):
    """Stops `merge_reciprocal` when a matrix would be faster and has at most `most` rows."""

    cdef Lists lists
    cdef index_t most
    cdef double credit  # nanoseconds that recent merges saved, less what they cost

    def __init__(self, points, str method, Run run, index_t most):
        cdef Arena arena = Arena()
        cdef index_t n_samples = len(points)
        self.lists = Lists(
            <double*>arena.keep(points.copy()),
            points.shape[1],
            <index_t*>arena.keep(np.full(n_samples, -1, np.intp)),
            <double*>arena.keep(np.ones(n_samples)),
            method == "complete",
        )
        Centers.__init__(self, points, method, run)
        self.arena.arrays.append(arena)
        # Spreads give the mean squared distance, which bounds the largest but not the mean.
        self.blend.with_spread = self.lists.farthest
        self.search.index.refine, self.search.index.context = measure, &self.lists
        self.most, self.credit = most, CELL_COST * n_samples * n_samples

    cdef void combine(self, index_t kept, index_t absorbed, double distance) noexcept nogil:
        cdef double part = part_of(self.blend, self.sizes, kept, absorbed)
        cdef index_t last = kept, member = kept
        Centers.combine(self, kept, absorbed, distance)
        self.credit += 2 * CELL_COST * self.n_live
        if distance == 0:  # one member stands for its twins
            return
        while member >= 0:
            self.lists.parts[member] *= 1 - part
            last, member = member, self.lists.following[member]
        member = self.lists.following[last] = absorbed
        while member >= 0:
            self.lists.parts[member] *= part
            member = self.lists.following[member]

    cdef int find_nearest(self, const index_t* clusters, index_t count) except -1 nogil:
        Centers.find_nearest(self, clusters, count)
        self.credit = min(self.credit, 0.1 * CELL_COST * self.n_live * self.n_live) - self.work
        if self.credit < 0 and self.n_live <= self.most:
            self.n_wanted = self.n_live
        return 0

    def matrix(self, Points points):
        """The condensed distances between the live clusters. `points` holds the rows."""
        cdef const index_t[::1] live = self.live()
        cdef index_t cluster, member, slot = 0, m = self.n_live
        cdef Arena arena = Arena()
        cdef index_t* starts = <index_t*>arena.zeros(m + 1, sizeof(index_t))
        cdef double* parts = <double*>arena.empty(self.n_samples, sizeof(double))
        order = np.empty(self.n_samples, np.intp)
        cdef index_t[::1] members = order
        for cluster in range(m):
            member = live[cluster]
            while member >= 0:
                members[slot], parts[slot] = member, self.lists.parts[member]
                member = self.lists.following[member]
                slot += 1
            starts[cluster + 1] = slot
        cdef Panel panel = Panel(points, order[:slot])
        D = np.zeros(m * (m - 1) // 2)
        cdef Folding job = Folding(
            &points.view, &panel.view, starts, parts, m, self.lists.farthest,
            <double*>arena.empty(self.run.n_threads * (HEIGHT + BAND) * WIDTH, sizeof(double)),
            <double*>address(D),
        )
        with nogil:
            parallel_for(self.run, fold_band, &job, (m - 1) // BAND + 1, 1, BAND * slot)
        return D
