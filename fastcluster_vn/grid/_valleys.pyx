"""STING's clusters when it chooses `min_count` itself: hills of cells, parted by clear valleys.

Dense cells are taken from the highest down, and each joins the hill of its highest neighbour.
Where two hills meet they merge, unless even the lower peak stands out from that pass.
"""

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport int64_t

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.sorting cimport Keyed, key_of_double, sort_keyed
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._core.union_find cimport find_root, flatten_sets, new_sets

import numpy as np

# These factors did best on public benchmarks, on thin curves and on rows without clusters.
cdef double PEAK_OVER_PASS = 1.1
cdef double PEAK_OVER_NOISE = 2.5
cdef double FOR_THIN_SHAPES = 0.6


@cython.final
cdef class Landscape:
    """The cells of one level, which come in lexicographic order, and their heights.

    A height is the mean count around a cell, weighted 1, 2, 1 along each axis.
    """

    cdef Arena arena
    cdef index_t n_cells
    cdef index_t n_lines  # through a cell's neighbours, along the last axis
    cdef const int64_t* counts
    cdef index_t* around  # (cell, line): four times the first neighbour, plus their number
    cdef double* heights
    cdef Keyed* order  # highest first
    cdef double n_rows
    cdef readonly double ratio  # the least from a pass to a peak
    cdef readonly double margin  # what chance may add to the square root of a height

    def __init__(self, coordinates, counts, int depth):
        cdef index_t i, line, halvings, n_axes = coordinates.shape[1]
        cdef int64_t side = (<int64_t>1 << depth) + 1  # with a gap after each line
        self.arena, self.n_cells, self.n_lines = Arena(), len(counts), (1, 3, 9)[n_axes - 1]
        self.counts = <const int64_t*>self.arena.keep(counts)
        self.around = <index_t*>self.arena.empty(self.n_cells * self.n_lines, sizeof(index_t))
        self.heights = <double*>self.arena.zeros(self.n_cells, sizeof(double))
        self.order = <Keyed*>self.arena.empty(2 * self.n_cells, sizeof(Keyed))
        cdef const int64_t* cells = <const int64_t*>self.arena.keep(coordinates)
        cdef int64_t* places = <int64_t*>self.arena.zeros(self.n_cells, sizeof(int64_t))
        cdef int64_t across, up
        with nogil:
            for i in range(self.n_cells):
                for line in range(n_axes):
                    places[i] = places[i] * side + cells[i * n_axes + line]
            for line in range(self.n_lines):
                across = line % 3 - 1 if n_axes > 1 else 0
                up = line // 3 - 1 if n_axes > 2 else 0
                halvings = n_axes + 1 + (across != 0) + (up != 0)
                self.survey(places, line, (up * side + across) * side, halvings)
            for i in range(self.n_cells):
                self.order[i] = Keyed(key_of_double(-self.heights[i]), i)
            sort_keyed(self.order, self.order + self.n_cells, self.n_cells)
            self.set_limits(n_axes)

    cdef void survey(
        self, const int64_t* places, index_t line, int64_t step, index_t halvings
    ) noexcept nogil:
        """Find and add each cell's neighbours on the line that lies `step` places from it."""
        cdef index_t i, last, first = 0
        cdef int64_t middle, total
        cdef double weight = 1.0 / (1 << halvings)
        for i in range(self.n_cells):
            middle, total = places[i] + step, 0
            while first < self.n_cells and places[first] < middle - 1:
                first += 1
            last = first
            while last < self.n_cells and places[last] <= middle + 1:
                total += self.counts[last] << (places[last] == middle)
                last += 1
            self.around[i * self.n_lines + line] = 4 * first + last - first
            self.heights[i] += weight * total

    cdef void set_limits(self, index_t n_axes) noexcept nogil:
        """More cells give chance more tries at a valley.

        `contrast` is how much more company a row has in its own cell than around it. Near 1, shapes
        are thinner than a cell, and heights vary with their course through the grid. Near 0, cells
        are finer than anything in the data, and what they show is mostly chance.
        """
        cdef index_t i
        cdef double own = 0, near = 1e-9
        for i in range(self.n_cells):
            self.n_rows += self.counts[i]
            own += self.counts[i] * (self.counts[i] - 1.0)
            near += self.counts[i] * (self.heights[i] - 1.0 / (1 << n_axes))
        cdef double contrast = min(max(own / near - 1, 0.0), 1.0)
        cdef double errors = 1 + 0.5 * log(self.n_cells) / n_axes + max(1.4 - 7 * contrast, 0.0)
        self.ratio = PEAK_OVER_PASS + FOR_THIN_SHAPES * contrast * contrast
        self.margin = errors / 2 * sqrt(0.375) ** n_axes

    cdef inline bint stands_out(self, index_t rank, double ground) noexcept nogil:
        return sqrt(self.heights[self.order[rank].item]) > sqrt(ground) + self.margin

    cdef void flood(self, int64_t min_count, int64_t* ranks, index_t* tops) noexcept nogil:
        """Each dense cell's rank by height, and for each such rank, that of its hill's top."""
        cdef index_t rank, cell, line, run, i, own, other, n_met
        cdef index_t met[27]
        for rank in range(self.n_cells):
            cell, own, n_met = self.order[rank].item, rank, 0
            if self.counts[cell] < min_count:
                continue
            for line in range(self.n_lines):
                run = self.around[cell * self.n_lines + line]
                for i in range(run >> 2, (run >> 2) + (run & 3)):
                    met[n_met] = ranks[i]
                    n_met += ranks[i] >= 0
            for i in range(n_met):
                own = min(own, met[i])
            ranks[cell] = rank
            tops[rank] = own = find_root(tops, own)
            for i in range(n_met):
                other = find_root(tops, met[i])
                if other != own and not self.stands_out(
                    max(own, other), self.ratio * self.heights[cell]
                ):
                    tops[max(own, other)] = min(own, other)
                    own = min(own, other)
        flatten_sets(tops, self.n_cells)

    def hills(self, int64_t min_count):
        """(each cell's cluster or -1, clusters, those with a clear peak, their share of the rows).

        A hill without a clear peak is a cluster only if it holds many rows.
        """
        cdef Arena arena = Arena()
        cdef index_t cell, top, n_clusters = 0, n_peaks = 0
        cdef index_t* tops = new_sets(arena, self.n_cells)
        cdef double* rows = <double*>arena.zeros(self.n_cells, sizeof(double))
        cdef double* excess = <double*>arena.zeros(self.n_cells, sizeof(double))
        cdef index_t* numbers = <index_t*>arena.zeros(self.n_cells, sizeof(index_t))
        cdef double least, kept = 0
        cdef bint has_peak
        result = np.full(self.n_cells, -1, np.int64)
        cdef int64_t* labels = <int64_t*>address(result)
        with nogil:
            self.flood(min_count, labels, tops)
            for cell in range(self.n_cells):
                if labels[cell] >= 0:
                    top = labels[cell] = tops[labels[cell]]
                    rows[top] += self.counts[cell]
                    excess[top] += self.counts[cell] - 1.5 * (min_count - 1)
            for cell in range(self.n_cells):
                top = labels[cell]
                if top < 0:
                    continue
                if rows[top]:  # its first cell
                    has_peak = self.stands_out(top, PEAK_OVER_NOISE * min_count)
                    least = min(max(5 * sqrt(rows[top]), 0.01 * self.n_rows), 0.1 * self.n_rows)
                    if has_peak or excess[top] > least:
                        n_clusters, n_peaks = n_clusters + 1, n_peaks + has_peak
                        numbers[top] = n_clusters
                        kept += rows[top]
                    rows[top] = 0
                labels[cell] = numbers[top] - 1
        return result, n_clusters, n_peaks, kept / self.n_rows
