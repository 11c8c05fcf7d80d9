"""The two orders in which clusters are merged, whatever the distance between them.

A cluster is named by its lowest row. It remembers its nearest cluster, and that memory is fresh
while neither of the two has changed.
"""

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from fastcluster_vn._core.arrays cimport FLOAT64, INT64, Item, address, new_vector
from fastcluster_vn._core.heap cimport Heap, heap_pop, heap_remove, heap_set, new_heap
from fastcluster_vn._core.random cimport random_bits
from fastcluster_vn._core.sorting cimport key_of_double

import numpy as np

cdef enum:
    STEPS_PER_ROUND = 8  # keeps a round short where the chains are long, as on a lattice


cdef class Clusters:
    """Clusters that start as single rows. A subclass says how far apart they are.

    If the rows were reordered, `ranks` holds their first numbers, by which "lowest" then goes.
    """

    def __init__(self, index_t n_samples, Run run, sizes=None, ranks=None):
        cdef index_t i
        cdef Arena arena = Arena()
        self.run, self.arena, self.batch, self.clock = run, arena, 1, 1
        self.n_samples = self.n_live = n_samples
        if sizes is not None:
            sizes = np.ascontiguousarray(sizes, np.float64)
        cdef const double* given = <const double*>address(sizes)
        cdef index_t* numbers = <index_t*>arena.empty(n_samples * (ranks is None), sizeof(index_t))
        self.ranks = numbers if ranks is None else <index_t*>arena.keep(ranks)
        self.sizes = <double*>arena.empty(n_samples, sizeof(double))
        self.stamps = <Stamps*>arena.empty(n_samples, sizeof(Stamps))
        self.kept = <index_t*>arena.empty(n_samples, sizeof(index_t))
        self.absorbed = <index_t*>arena.empty(n_samples, sizeof(index_t))
        self.heights = <double*>arena.empty(n_samples, sizeof(double))
        self.nearest = <index_t*>arena.zeros(n_samples, sizeof(index_t))
        self.distances = <double*>arena.empty(n_samples, sizeof(double))
        for i in range(n_samples):
            self.stamps[i], self.sizes[i] = Stamps(1, 0), 1 if given == NULL else given[i]
            if ranks is None:
                numbers[i] = i

    cdef int find_nearest(self, const index_t* clusters, index_t count) except -1 nogil:
        """Set `nearest` and `distances` for these clusters; ties go to the lowest name."""
        with gil:
            raise NotImplementedError

    cdef void combine(self, index_t kept, index_t absorbed, double distance) noexcept nogil:
        """Make `kept` stand for both. `sizes` still holds the two parts."""

    cdef object starting_order(self):
        """The live clusters, in a new array, in the best order for a search; chains need few."""
        return self.live()

    cdef index_t merge(self, index_t a, index_t b, double distance) noexcept nogil:
        cdef index_t kept = a if self.ranks[a] < self.ranks[b] else b, absorbed = a + b - kept
        self.combine(kept, absorbed, distance)
        self.sizes[kept] += self.sizes[absorbed]
        self.kept[self.n_merges], self.absorbed[self.n_merges] = kept, absorbed
        self.heights[self.n_merges] = distance
        self.n_merges += 1
        self.retire(absorbed)
        self.stamps[kept].changed = self.clock
        return kept

    cdef void retire(self, index_t cluster) noexcept nogil:
        self.stamps[cluster].changed = GONE
        self.n_live -= 1
        self.clock += 1

    cdef int refresh(self, const index_t* clusters, index_t count) except -1 nogil:
        cdef index_t i
        self.find_nearest(clusters, count)
        for i in range(count):
            self.stamps[clusters[i]].asked = self.clock
        return 0

    cpdef int merge_twins(self, object points) except -1:
        """Merge equal rows by hashing; in a search, each would tie with all the others."""
        cdef Arena arena = Arena()
        cdef const double* X = <const double*>address(points)
        cdef index_t i, j, twin, n = len(points), d = points.shape[1]
        cdef uint64_t term, code, mask = (<uint64_t>1 << (2 * <object>n).bit_length()) - 1
        cdef int32_t* table = <int32_t*>arena.empty(mask + 1, sizeof(int32_t))
        with nogil:
            memset(table, -1, (mask + 1) * sizeof(int32_t))
            for i in range(n):
                code = 0
                for j in range(d):  # the terms do not wait for each other
                    term = key_of_double(X[i * d + j]) + j * 0x9E3779B97F4A7C15ULL
                    code += random_bits(&term)
                twin = table[code & mask]
                while twin >= 0 and not same_values(X + i * d, X + twin * d, d):
                    code += 1
                    twin = table[code & mask]
                if twin < 0:
                    table[code & mask] = <int32_t>i
                else:
                    table[code & mask] = <int32_t>self.merge(twin, i, 0)
        self.run.advance(self.n_merges)
        return 0

    def live(self):
        """The names of the clusters that are left, in rising order."""
        names = new_vector(self.n_live, INT64)
        cdef index_t* out = <index_t*>address(names)
        cdef index_t i
        for i in range(self.n_samples):
            if self.stamps[i].changed != GONE:
                out[0] = i
                out += 1
        return names

    def live_sizes(self):
        return copied(self.sizes, self.n_samples, FLOAT64)[self.live()]

    def edges(self):
        """(kept, absorbed, distance) of each merge so far, in the order in which they were made."""
        return (
            copied(self.kept, self.n_merges, INT64),
            copied(self.absorbed, self.n_merges, INT64),
            copied(self.heights, self.n_merges, FLOAT64),
        )


cdef object copied(const void* items, index_t count, Item item):
    array = new_vector(count, item)
    memcpy(address(array), items, 8 * count)
    return array


cdef inline bint same_values(const double* a, const double* b, index_t count) noexcept nogil:
    cdef index_t j
    for j in range(count):
        if a[j] != b[j]:
            return False
    return True


cdef inline bint is_fresh(Clusters clusters, index_t cluster) noexcept nogil:
    cdef Stamps own = clusters.stamps[cluster]
    return max(own.changed, clusters.stamps[clusters.nearest[cluster]].changed) <= own.asked


cdef inline bint is_returned(Clusters clusters, index_t cluster) noexcept nogil:
    """Whether a fresh cluster is the nearest of its own nearest.

    Rounding can make a new cluster nearer than the one that is remembered. That counts too, and
    so no chain can close into a circle.
    """
    cdef index_t other = clusters.nearest[cluster]
    cdef double there = clusters.distances[cluster], back = clusters.distances[other]
    return is_fresh(clusters, other) and (
        clusters.nearest[other] == cluster
        or there < back
        or (there == back and clusters.ranks[cluster] < clusters.ranks[clusters.nearest[other]])
    )


cdef struct Chains:
    index_t* tips  # ~cluster for one that is to merge with its nearest
    index_t n_tips
    index_t* marks  # 2 * round for a cluster that was passed in that round, + 1 if it is to merge
    index_t mark
    index_t* stale
    index_t n_stale
    index_t cursor


cdef void extend_chains(Clusters clusters, Chains* chains) noexcept nogil:
    """Move each tip on to a stale cluster or a reciprocal pair. Chains that meet become one."""
    cdef index_t i, tip, _, n_tips = 0
    chains.mark += 2
    for i in range(chains.n_tips):
        tip = chains.tips[i]
        for _ in range(STEPS_PER_ROUND):
            if chains.marks[tip] >= chains.mark:
                tip = GONE
                break
            chains.marks[tip] = chains.mark
            if not is_fresh(clusters, tip):
                break
            if is_returned(clusters, tip):
                if chains.marks[clusters.nearest[tip]] <= chains.mark:
                    chains.marks[tip] = chains.marks[clusters.nearest[tip]] = chains.mark + 1
                    tip = ~tip
                else:
                    tip = GONE
                break
            tip = clusters.nearest[tip]
        else:
            if chains.marks[tip] >= chains.mark:
                continue
            chains.marks[tip] = chains.mark
        if tip != GONE:
            chains.tips[n_tips] = tip
            n_tips += 1
    chains.n_tips = n_tips


cdef void merge_tips(Clusters clusters, Chains* chains) noexcept nogil:
    """Merge the reciprocal pairs, and list the tips that need a search."""
    cdef index_t i, tip, n_tips = 0
    chains.n_stale = 0
    for i in range(chains.n_tips):
        tip = chains.tips[i]
        if tip < 0:
            tip = clusters.merge(~tip, clusters.nearest[~tip], clusters.distances[~tip])
        elif chains.marks[tip] > chains.mark:
            continue
        chains.tips[n_tips] = chains.stale[chains.n_stale] = tip
        n_tips += 1
        chains.n_stale += not is_fresh(clusters, tip)
    chains.n_tips = n_tips


cdef void start_chains(Clusters clusters, Chains* chains) noexcept nogil:
    """When few chains are left, start more at stale clusters, to fill a batch of searches."""
    cdef index_t cluster, _
    for _ in range(min(32 * clusters.batch, clusters.n_samples)):
        if chains.n_stale >= clusters.batch or chains.n_tips >= 2 * clusters.batch:
            return
        cluster = chains.cursor
        chains.cursor = cluster + 1 if cluster + 1 < clusters.n_samples else 0
        if clusters.stamps[cluster].changed != GONE and chains.marks[cluster] < chains.mark:
            if not is_fresh(clusters, cluster):
                chains.tips[chains.n_tips] = chains.stale[chains.n_stale] = cluster
                chains.n_tips += 1
                chains.n_stale += 1


def merge_reciprocal(Clusters clusters):
    """Merge clusters that are each other's nearest, following many chains of neighbours at once.

    Right for a reducible distance, where a merge brings no cluster nearer to a third (Murtagh
    1983). The merges come in no order of height.
    """
    cdef Chains chains
    cdef Arena arena = Arena()
    cdef index_t n_before, capacity = clusters.n_live + 2 * clusters.batch
    clusters.n_wanted = 1
    if clusters.n_live < 2:
        return
    order = clusters.starting_order()
    chains.tips = <index_t*>arena.empty(capacity, sizeof(index_t))
    chains.stale = <index_t*>arena.empty(capacity, sizeof(index_t))
    memcpy(chains.tips, address(order), len(order) * sizeof(index_t))
    memcpy(chains.stale, chains.tips, len(order) * sizeof(index_t))
    chains.marks = <index_t*>arena.zeros(clusters.n_samples, sizeof(index_t))
    chains.n_tips = chains.n_stale = len(order)
    chains.mark = chains.cursor = 0
    with nogil:
        while clusters.n_live > clusters.n_wanted:
            n_before = clusters.n_live
            clusters.refresh(chains.stale, chains.n_stale)
            extend_chains(clusters, &chains)
            merge_tips(clusters, &chains)
            start_chains(clusters, &chains)
            clusters.run.done += n_before - clusters.n_live


def merge_closest(Clusters clusters, index_t n_wanted=1):
    """Merge the closest two clusters until `n_wanted` are left. Right for any distance.

    Of any two clusters, the one searched later has a key no greater than their distance. So the
    least key bounds all distances, and if it is fresh it names the closest pair. Stale keys are
    searched again only when they come to the top, as in Müllner's generic algorithm (2011).
    """
    if clusters.n_live <= n_wanted:
        return
    cdef Arena arena = Arena()
    cdef Heap heap = new_heap(arena, clusters.n_samples)
    cdef index_t* stale = <index_t*>arena.keep(clusters.starting_order())
    cdef index_t i, top, n_stale = clusters.n_live
    with nogil:
        while clusters.n_live > n_wanted:
            clusters.refresh(stale, n_stale)
            for i in range(n_stale):
                heap_set(&heap, stale[i], clusters.distances[stale[i]])
            top, n_stale = heap.entries[0].item, 0
            if is_fresh(clusters, top):
                heap_remove(&heap, top)
                heap_remove(&heap, clusters.nearest[top])
                stale[0] = clusters.merge(top, clusters.nearest[top], clusters.distances[top])
                n_stale = 1
                clusters.run.done += 1
            while heap.size and n_stale < clusters.batch:
                if is_fresh(clusters, heap.entries[0].item):
                    break
                stale[n_stale] = heap_pop(&heap).item
                n_stale += 1


def never_falling(kept, absorbed, heights):
    """Raise each height to those of its parts, where rounding has left it just below them."""
    cdef Arena arena = Arena()
    cdef const index_t* these = <const index_t*>address(kept)
    cdef const index_t* those = <const index_t*>address(absorbed)
    cdef double* at = <double*>address(heights)
    cdef index_t i, count = len(heights)
    cdef double* level = <double*>arena.zeros(count + 1, sizeof(double))
    for i in range(count):
        at[i] = level[these[i]] = max(at[i], level[these[i]], level[those[i]])
