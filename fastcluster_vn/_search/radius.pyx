"""Radius visits on the kd-tree, and the choice between the tree and tiles."""

cimport cython
from libc.stdint cimport uint64_t

from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._search.kdtree cimport KDTree
from fastcluster_vn._search.points cimport DENSE, Points
from fastcluster_vn._simd.leaves cimport MAX_LEAF, count_bits, load_leaf, walk

from fastcluster_vn._search.neighbors import suits_codes

cdef enum:
    FEW_FEATURES = 6  # up to here an index always pays
    N_PROBES = 24

# A tree pays while a query meets less than this share of the rows: tiles meet each pair once
# rather than twice, and do so several times faster on the sketch.
cdef double SHARE_AGAINST_SKETCH = 0.07
cdef double SHARE_AGAINST_EXACT = 0.4


cdef struct Probe:
    const Tree* tree
    double n_pairs


cdef void count_pairs(void* state, index_t leaf, uint64_t queries) noexcept nogil:
    cdef Probe* probe = <Probe*>state
    cdef index_t size = probe.tree.nodes[leaf].stop - probe.tree.nodes[leaf].start
    probe.n_pairs += count_bits(queries) * (size + 16)  # a visit has a cost of its own


@cython.final
cdef class RadiusIndex:
    """An index of dense rows for one norm `p` and one radius, `limit`, a reduced distance."""

    def __init__(self, X, Run run, double p, double limit):
        cdef KDTree index = KDTree(X, run, p, MAX_LEAF)
        self.index, self.order = index, index.order
        self.space.tree, self.space.limit = &index.tree, limit


def share_within(KDTree index, double limit):
    """About the share of the tree's rows that a search out to `limit` must compare with."""
    cdef const Tree* tree = &index.tree
    cdef Space space = Space(tree, limit)
    cdef Probe probe = Probe(tree, 0)
    cdef Packet packet
    cdef index_t i, leaf = 0, position
    for i in range(N_PROBES):
        position = (2 * i + 1) * tree.n_samples // (2 * N_PROBES)
        while tree.nodes[tree.leaves[leaf]].stop <= position:
            leaf += 1
        load_queries(&space, tree, tree.leaves[leaf], &packet)
        packet.active = 1ULL << (position - tree.nodes[tree.leaves[leaf]].start)
        walk(tree, &packet, NULL, count_pairs, &probe)
    return probe.n_pairs / N_PROBES / tree.n_samples


def radius_index(Points points, double limit, Run run):
    """A RadiusIndex of the points, or None where tiles are faster."""
    if points.view.storage != DENSE or points.metric.order is None:
        return None
    n_samples, n_features = points.data.shape
    if n_features > 32 and (n_features > 256 or n_samples < 100 * n_features):
        return None  # building the tree would cost a good part of the tiles' time
    run.begin("Indexing")
    cdef RadiusIndex index = RadiusIndex(points.data, run, points.metric.order, limit)
    if n_features <= FEW_FEATURES or n_samples * n_samples * n_features < 4e6:
        return index
    enough = SHARE_AGAINST_SKETCH if suits_codes(points) else SHARE_AGAINST_EXACT
    return index if share_within(index.index, limit) < enough else None


cdef void load_queries(
    const Space* space, const Tree* queries, index_t leaf, Packet* packet
) noexcept nogil:
    cdef index_t i
    load_leaf(queries, leaf, packet)
    if queries != space.tree:
        packet.home = -1
    for i in range(MAX_LEAF):
        packet.bounds[i] = space.limit
