"""The OPTICS ordering on the kd-tree. All distances here are reduced."""

cimport cython
from libc.math cimport INFINITY, pow
from libc.stdint cimport uint64_t

from fastcluster_vn._core.heap cimport heap_pop, heap_set, precedes
from fastcluster_vn._core.parallel cimport Run
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._search.kdtree cimport KDTree
from fastcluster_vn._simd.leaves cimport (
    MAX_LEAF,
    Node,
    Packet,
    Tree,
    box_gap,
    box_of,
    first_bits,
    load_leaf,
    pop_bit,
    reaching,
    scan,
)
from fastcluster_vn.density._optics cimport TAKEN, Offer, Ordering, lowest_key, offer_of


cdef struct Leaf:
    uint64_t waiting
    uint64_t deferred
    index_t first_rank  # stands for the leaf in the heap of deferred rows


@cython.final
cdef class TreeOrdering(Ordering):
    """Each node knows the worst offer that its rows hold; rows that cannot beat it skip it.

    Rows offer out to a few times the level, which falls as they do so, and defer farther nodes.
    The rows of a leaf are woken together, so their radius grows geometrically.
    """

    cdef KDTree index
    cdef const Tree* tree
    cdef double growth
    cdef index_t* positions  # of each row
    cdef index_t* homes  # the leaf of each position
    cdef Offer* least  # by position: no deferred offer of this point is better
    cdef Offer* worst  # of each node
    cdef Leaf* leaves  # by node
    # The points that are making offers:
    cdef Packet packet
    cdef const double* lows
    cdef const double* highs
    cdef double* point
    cdef Offer best
    cdef double nearest_deferred

    def __init__(self, KDTree index, core_distances, double limit, Run run):
        super().__init__(core_distances, limit, run)
        cdef const Tree* tree = &index.tree
        cdef const Node* node
        cdef index_t i, at
        self.index, self.tree = index, tree
        # About tenfold in volume. Half or twice this step is only a little slower.
        self.growth = pow(1 + 3.0 / tree.n_features, 1 if tree.p == INFINITY else tree.p)
        self.positions = <index_t*>self.arena.empty(self.n_samples, sizeof(index_t))
        self.homes = <index_t*>self.arena.empty(self.n_samples, sizeof(index_t))
        self.least = <Offer*>self.arena.empty(self.n_samples, sizeof(Offer))
        self.worst = <Offer*>self.arena.empty(tree.n_nodes, sizeof(Offer))
        self.leaves = <Leaf*>self.arena.empty(tree.n_nodes, sizeof(Leaf))
        self.point = <double*>self.arena.empty(tree.n_features, sizeof(double))
        for i in range(tree.n_nodes):
            node, self.worst[i] = &tree.nodes[i], offer_of(INFINITY, -1)
            if not node.right:
                self.leaves[i] = Leaf(first_bits(node.stop - node.start), 0, -1)
                for at in range(node.start, node.stop):
                    self.positions[tree.order[at]] = at
                    self.homes[at] = i

    cdef Offer take(self, index_t row) noexcept nogil:
        cdef index_t at = self.positions[row], leaf = self.homes[at]
        self.leaves[leaf].waiting &= ~(1ULL << (at - self.tree.nodes[leaf].start))
        if not precedes(self.offers[at], self.worst[leaf]):
            self.review(leaf)
        return self.offers[at]

    cdef void review(self, index_t node) noexcept nogil:
        """Bring `worst` up to date, from a leaf upward."""
        cdef const Offer* offers = self.offers + self.tree.nodes[node].start
        cdef uint64_t left = self.leaves[node].waiting
        cdef Offer other, worst = offer_of(TAKEN, -1)
        while left:
            other = offers[pop_bit(&left)]
            worst = other if precedes(worst, other) else worst
        while precedes(worst, self.worst[node]):
            self.worst[node] = worst
            node = self.tree.nodes[node].parent
            if node < 0:
                return
            worst, other = self.worst[node + 1], self.worst[self.tree.nodes[node].right]
            worst = other if precedes(worst, other) else worst

    cdef void offer_near(self, index_t rank) noexcept nogil:
        cdef index_t j, row = self.rows[rank], at = self.positions[row], leaf = self.homes[at]
        for j in range(self.tree.n_features):
            self.point[j] = self.tree.columns[j * self.tree.stride + at]
        self.lows = self.highs = self.point
        self.least[at] = offer_of(self.core_distances[row], rank)
        self.best = self.least[at]
        if self.leaves[leaf].first_rank < 0:
            self.leaves[leaf].first_rank = rank
        self.offer_from(leaf, 1ULL << (at - self.tree.nodes[leaf].start))

    cdef int wake(self) except -1 nogil:
        cdef index_t leaf = self.homes[self.positions[self.rows[heap_pop(&self.deferred).item]]]
        cdef const Offer* least = self.least + self.tree.nodes[leaf].start
        cdef uint64_t woken = 0, left = self.leaves[leaf].deferred
        cdef double radius = self.growth * lowest_key(&self.waiting), next_bound = INFINITY
        cdef index_t i
        self.best = offer_of(INFINITY, self.n_samples)
        while left:
            i = pop_bit(&left)
            if least[i].key <= radius:
                woken |= 1ULL << i
                self.best = offer_of(
                    min(self.best.key, least[i].key), min(self.best.item, least[i].item)
                )
            else:
                next_bound = min(next_bound, least[i].key)
        self.leaves[leaf].deferred &= ~woken
        if next_bound < INFINITY:
            heap_set(&self.deferred, self.leaves[leaf].first_rank, next_bound)
        self.lows = box_of(self.tree, leaf)
        self.highs = self.lows + self.tree.n_features
        self.offer_from(leaf, woken)
        return self.run.poll()

    cdef void offer_from(self, index_t leaf, uint64_t givers) noexcept nogil:
        cdef const Node* nodes = self.tree.nodes
        cdef index_t parent, node = leaf, rank = self.leaves[leaf].first_rank
        cdef Offer* least
        load_leaf(self.tree, leaf, &self.packet)
        self.nearest_deferred = INFINITY
        self.offer_within(leaf, givers)
        while node:
            parent = nodes[node].parent
            self.offer_within(nodes[parent].right if node == parent + 1 else parent + 1, givers)
            node = parent
        if self.nearest_deferred == INFINITY:
            return
        self.leaves[leaf].deferred |= givers
        while givers:
            least = &self.least[nodes[leaf].start + pop_bit(&givers)]
            least.key = max(least.key, self.nearest_deferred)
        cdef index_t place = self.deferred.places[rank]
        if place < 0 or self.nearest_deferred < self.deferred.entries[place].key:
            heap_set(&self.deferred, rank, self.nearest_deferred)

    cdef void offer_within(self, index_t node, uint64_t givers) noexcept nogil:
        cdef const Node* at
        cdef index_t i, near, far
        cdef double gap, radius, useful
        cdef uint64_t reached
        while precedes(self.best, self.worst[node]):
            gap, at = box_gap(self.tree, self.lows, self.highs, node), &self.tree.nodes[node]
            if gap > self.limit or not precedes(offer_of(gap, self.best.item), self.worst[node]):
                return
            radius = self.growth * max(lowest_key(&self.waiting), self.best.key)
            if gap > radius:
                self.nearest_deferred = min(self.nearest_deferred, gap)
                return
            if self.lows != self.highs:
                useful = min(self.worst[node].key, self.limit)
                for i in range(self.packet.count):
                    self.packet.bounds[i] = min(radius, useful)
                reached = reaching(self.tree, &self.packet, node, givers)
                if reached != givers and radius < useful:
                    self.nearest_deferred = min(self.nearest_deferred, radius)
                givers = reached
                if not givers:
                    return
            if not at.right:
                self.offer_in_leaf(node, givers)
                return
            near, far = node + 1, at.right
            if self.lows[at.axis] > at.cut:
                near, far = far, near
            self.offer_within(near, givers)
            node = far

    cdef void offer_in_leaf(self, index_t leaf, uint64_t givers) noexcept nogil:
        cdef double distances[MAX_LEAF]
        cdef const Node* node = &self.tree.nodes[leaf]
        cdef Offer* offers = self.offers + node.start
        cdef Offer offer, least
        cdef index_t i, giver, home_start = self.tree.nodes[self.packet.home].start
        cdef uint64_t near, improved = 0
        cdef bint had_worst = False
        while givers:
            giver = pop_bit(&givers)
            least = self.least[home_start + giver]
            if not precedes(least, self.worst[leaf]):
                continue
            near = self.leaves[leaf].waiting & scan(
                self.tree, self.packet.columns + giver, self.packet.stride, node.start,
                node.stop - node.start, min(self.worst[leaf].key, self.limit), distances,
            )
            while near:
                i = pop_bit(&near)
                offer = offer_of(max(distances[i], least.key), least.item)
                if precedes(offer, offers[i]):
                    had_worst |= not precedes(offers[i], self.worst[leaf])
                    offers[i] = offer
                    improved |= 1ULL << i
        while improved:
            i = pop_bit(&improved)
            heap_set(&self.waiting, self.tree.order[node.start + i], offers[i].key)
        if had_worst:
            self.review(leaf)
