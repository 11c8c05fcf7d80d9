"""The walk over a kd-tree: a packet's queries lie across the lanes at boxes, a leaf's points at
leaves. One walk for many close queries shares the branches that a lone query would mispredict."""

from fastcluster_vn._simd.power cimport power
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    vd,
    vd_abs,
    vd_le,
    vd_load,
    vd_max,
    vd_splat,
    vd_store,
    vl_bits,
)

cdef enum Norm:
    SQUARES, ABSOLUTES, LARGEST, POWERS


cdef inline vd add_terms(vd total, vd differences, Norm norm, double p) noexcept nogil:
    if norm == SQUARES:
        return total + differences * differences
    if norm == ABSOLUTES:
        return total + vd_abs(differences)
    if norm == LARGEST:
        return vd_max(total, vd_abs(differences))
    return total + power(vd_abs(differences), p)


cdef inline vd to_box(vd x, vd low, vd high, bint farthest) noexcept nogil:
    if farthest:
        return vd_max(x - low, high - x)
    return vd_max(vd_max(low - x, x - high), vd_splat(0))


cdef inline uint64_t test_box_by(
    const Tree* tree, const Packet* packet, index_t node, uint64_t queries, bint farthest, Norm norm
) noexcept nogil:
    cdef const double* box = box_of(tree, node)
    cdef const double* column
    cdef index_t first, j, n_features = tree.n_features
    cdef uint64_t passed = 0, left = queries
    cdef vd a, b, low, high, margin
    while left:
        first = lowest_bit(left) & -2 * D_LANES
        left &= ~(first_bits(2 * D_LANES) << first)
        column = packet.columns + first
        a = b = vd_splat(0)
        for j in range(n_features):
            low, high = vd_splat(box[j]), vd_splat(box[n_features + j])
            a = add_terms(a, to_box(vd_load(column), low, high, farthest), norm, tree.p)
            b = add_terms(b, to_box(vd_load(column + D_LANES), low, high, farthest), norm, tree.p)
            column += packet.stride
        if norm == POWERS:
            margin = vd_splat(1 + power_error(tree.p) if farthest else 1 - power_error(tree.p))
            a, b = a * margin, b * margin
        passed |= <uint64_t>(
            vl_bits(vd_le(a, vd_load(&packet.bounds[first])))
            | vl_bits(vd_le(b, vd_load(&packet.bounds[first + D_LANES]))) << D_LANES
        ) << first
    return passed & queries


cdef inline uint64_t test_box(
    const Tree* tree, const Packet* packet, index_t node, uint64_t queries, bint farthest
) noexcept nogil:
    if tree.p == 2:
        return test_box_by(tree, packet, node, queries, farthest, SQUARES)
    if tree.p == 1:
        return test_box_by(tree, packet, node, queries, farthest, ABSOLUTES)
    if tree.p == INFINITY:
        return test_box_by(tree, packet, node, queries, farthest, LARGEST)
    return test_box_by(tree, packet, node, queries, farthest, POWERS)


cdef uint64_t reaching(
    const Tree* tree, const Packet* packet, index_t node, uint64_t queries
) noexcept nogil:
    return test_box(tree, packet, node, queries, False)


cdef uint64_t covering(
    const Tree* tree, const Packet* packet, index_t node, uint64_t queries
) noexcept nogil:
    return test_box(tree, packet, node, queries, True)


cdef inline uint64_t scan_by(
    const Tree* tree, const double* point, index_t step, index_t start, index_t count,
    double bound, double* out, Norm norm,
) noexcept nogil:
    cdef const double* column
    cdef index_t j, k, first = 0
    cdef uint64_t within = 0
    cdef vd x
    cdef vd totals[4]
    while first < count:
        column = tree.columns + start + first
        for k in range(4):
            totals[k] = vd_splat(0)
        for j in range(tree.n_features):
            x = vd_splat(point[j * step])
            for k in range(4):
                totals[k] = add_terms(totals[k], x - vd_load(column + k * D_LANES), norm, tree.p)
            column += tree.stride
        for k in range(4):
            vd_store(out + first, totals[k])
            within |= <uint64_t>vl_bits(vd_le(totals[k], vd_splat(bound))) << first
            first += D_LANES
    return within & first_bits(count)


cdef uint64_t scan(
    const Tree* tree, const double* point, index_t step, index_t start, index_t count,
    double bound, double* out,
) noexcept nogil:
    if tree.p == 2:
        return scan_by(tree, point, step, start, count, bound, out, SQUARES)
    if tree.p == 1:
        return scan_by(tree, point, step, start, count, bound, out, ABSOLUTES)
    if tree.p == INFINITY:
        return scan_by(tree, point, step, start, count, bound, out, LARGEST)
    return scan_by(tree, point, step, start, count, bound, out, POWERS)


cdef bint descend(
    const Tree* tree, Packet* packet, index_t node, uint64_t queries,
    node_filter keep, leaf_visitor visit, void* state,
) noexcept nogil:
    """Says whether it came to a leaf."""
    cdef const Node* at
    cdef bint visited = False
    cdef index_t near, far
    while True:
        queries &= packet.active
        if queries and keep != NULL:
            queries = keep(state, node, queries)
        if queries:
            queries = reaching(tree, packet, node, queries)
        if not queries:
            return visited
        at = &tree.nodes[node]
        if at.right == 0:
            visit(state, node, queries)
            return True
        near, far = node + 1, at.right
        if packet.columns[at.axis * packet.stride + (packet.count >> 1)] > at.cut:
            near, far = far, near
        visited |= descend(tree, packet, near, queries, keep, visit, state)
        node = far


cdef inline double widest_bound(const Packet* packet) noexcept nogil:
    cdef uint64_t queries = packet.active
    cdef double widest = -1
    while queries:
        widest = max(widest, packet.bounds[pop_bit(&queries)])
    return widest


cdef inline double gap_on_axis(const Tree* tree, index_t a, index_t b, index_t axis) noexcept nogil:
    cdef const double* this = box_of(tree, a) + axis
    cdef const double* that = box_of(tree, b) + axis
    cdef double gap = max(this[0] - that[tree.n_features], that[0] - this[tree.n_features])
    return add_term(0, gap, tree.p) * (1 - power_error(tree.p)) if gap > 0 else 0


cdef void walk(
    const Tree* tree, Packet* packet, node_filter keep, leaf_visitor visit, void* state
) noexcept nogil:
    cdef index_t parent, sibling, home = max(packet.home, 0), node = home
    cdef bint in_box = packet.columns == tree.columns + tree.nodes[home].start
    descend(tree, packet, home, packet.active, keep, visit, state)
    cdef double widest = widest_bound(packet) if in_box else INFINITY
    while node > 0 and packet.active:
        parent = tree.nodes[node].parent
        sibling = tree.nodes[parent].right + parent + 1 - node
        if gap_on_axis(tree, home, sibling, tree.nodes[parent].axis) <= widest:
            if descend(tree, packet, sibling, packet.active, keep, visit, state) and in_box:
                widest = widest_bound(packet)
        node = parent
