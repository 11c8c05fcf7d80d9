from libc.stdint cimport uint64_t

from fastcluster_vn._core.atomic cimport atomic_llong
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.radius cimport Space
from fastcluster_vn._simd.leaves cimport Node, Packet, Tree, scan


cdef enum:
    BLOCK = 4  # leaves


cdef struct Summary:
    # What is known of a node. The sets of points are kept for leaves only.
    index_t hub  # the position of its first core point, or -1
    atomic_llong loose  # the core points not known to be in the hub's set; 0 when solid
    uint64_t cores
    uint64_t fringe  # the other points, less those that have no neighbour
    double weight
    bint is_clique  # all its points are within eps of each other


cdef inline uint64_t near_query(
    const Space* space, const Packet* packet, index_t query, index_t leaf, double* distances
) noexcept nogil:
    cdef const Node* node = &space.tree.nodes[leaf]
    return scan(
        space.tree, packet.columns + query, packet.stride, node.start, node.stop - node.start,
        space.limit, distances,
    )


cdef inline double leaf_cost(const Tree* tree) noexcept nogil:
    return 500.0 * tree.n_features


cdef tuple label_own(Space space, const Summary* summaries, const index_t* core_labels, Run run)
