"""DBSCAN's last pass on the kd-tree, and `predict`: each point takes the lowest label in reach."""

cimport cython
from libc.stdint cimport uint8_t

from fastcluster_vn._core.arrays cimport Arena, address
from fastcluster_vn._core.parallel cimport parallel_for
from fastcluster_vn._search.kdtree cimport KDTree
from fastcluster_vn._search.radius cimport RadiusIndex, load_queries
from fastcluster_vn._simd.leaves cimport MAX_LEAF, pop_bit, walk
from fastcluster_vn.density.numbering cimport NO_LABEL

import numpy as np


cdef struct Spread:
    Space space
    const index_t* labels  # by position; NO_LABEL for a point that is not core
    const index_t* lowest  # of each node
    const Tree* queries
    const Summary* summaries  # when the queries are the indexed points
    index_t* out
    uint8_t* is_core


cdef struct Search:
    const Spread* job
    Packet packet
    uint64_t found
    index_t highest  # no lower than any label that was found
    index_t best[MAX_LEAF]
    double distances[MAX_LEAF]


cdef const index_t* lowest_labels(const Tree* tree, const index_t* labels, Arena arena) except NULL:
    cdef index_t* lowest = <index_t*>arena.empty(tree.n_nodes, sizeof(index_t))
    cdef const Node* node
    cdef index_t index, at, label
    with nogil:
        for index in range(tree.n_nodes - 1, -1, -1):
            node, label = &tree.nodes[index], NO_LABEL
            if node.right:
                label = min(lowest[index + 1], lowest[node.right])
            else:
                for at in range(node.start, node.stop):
                    label = min(label, labels[at])
            lowest[index] = label
    return lowest


cdef uint64_t may_lower(void* state, index_t node, uint64_t queries) noexcept nogil:
    cdef Search* search = <Search*>state
    cdef index_t lowest = search.job.lowest[node]
    if lowest == NO_LABEL:
        return 0
    return queries & ~search.found if lowest >= search.highest else queries


cdef void lower_from_leaf(void* state, index_t leaf, uint64_t queries) noexcept nogil:
    cdef Search* search = <Search*>state
    cdef const Spread* job = search.job
    cdef const index_t* labels = job.labels + job.space.tree.nodes[leaf].start
    cdef index_t query, best, lowest = job.lowest[leaf]
    cdef uint64_t near
    while queries:
        query = pop_bit(&queries)
        best = search.best[query]
        if best <= lowest:
            continue
        near = near_query(&job.space, &search.packet, query, leaf, search.distances)
        if job.summaries != NULL:
            near &= job.summaries[leaf].cores
        if near:
            while near and best > lowest:
                best = min(best, labels[pop_bit(&near)])
            search.best[query], search.highest = best, max(best, search.highest)
            search.found |= 1ULL << query


cdef int spread_labels(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Search search
    cdef const Spread* job = <Spread*>data
    cdef index_t at, leaf, i, first, row
    search.job = job
    for at in range(start, stop):
        leaf = job.queries.leaves[at]
        first, search.found, search.highest = job.queries.nodes[leaf].start, 0, 0
        load_queries(&job.space, job.queries, leaf, &search.packet)
        for i in range(search.packet.count):
            search.best[i] = NO_LABEL if job.summaries == NULL else job.labels[first + i]
        if job.summaries != NULL:
            search.packet.active = job.summaries[leaf].fringe
        if search.packet.active:
            walk(job.space.tree, &search.packet, may_lower, lower_from_leaf, &search)
        for i in range(search.packet.count):
            row = job.queries.order[first + i]
            job.out[row] = -1 if search.best[i] == NO_LABEL else search.best[i]
            if job.summaries != NULL:
                job.is_core[row] = job.summaries[leaf].cores >> i & 1
    return 0


cdef tuple label_own(Space space, const Summary* summaries, const index_t* core_labels, Run run):
    """(labels, which rows are core) of the indexed points, from the labels by position."""
    cdef Arena arena = Arena()
    cdef const Tree* tree = space.tree
    run.begin("Labelling")
    labels, is_core = np.empty(tree.n_samples, np.intp), np.empty(tree.n_samples, np.bool_)
    cdef Spread spread
    spread.space, spread.queries, spread.summaries = space, tree, summaries
    spread.labels, spread.lowest = core_labels, lowest_labels(tree, core_labels, arena)
    spread.out, spread.is_core = <index_t*>address(labels), <uint8_t*>address(is_core)
    with nogil:
        parallel_for(run, spread_labels, &spread, tree.n_leaves, BLOCK, leaf_cost(tree))
    return labels, is_core


@cython.final
cdef class LeafLabels:
    """Labelled points, ready to give new rows the lowest label in reach."""

    cdef RadiusIndex index
    cdef Arena arena
    cdef Spread spread

    def __init__(self, RadiusIndex index, labels):
        self.index, self.arena, self.spread.space = index, Arena(), index.space
        self.spread.labels = <const index_t*>self.arena.keep(labels[index.order])
        self.spread.lowest = lowest_labels(index.space.tree, self.spread.labels, self.arena)

    def lowest(self, queries, Run run):
        cdef Spread spread = self.spread
        cdef KDTree packets = KDTree(queries.data, run, leaf_size=MAX_LEAF)
        labels = np.empty(len(queries), np.intp)
        spread.queries, spread.out = &packets.tree, <index_t*>address(labels)
        run.begin("Labelling")
        with nogil:
            parallel_for(
                run, spread_labels, &spread, packets.tree.n_leaves, BLOCK, leaf_cost(&packets.tree)
            )
        return labels
