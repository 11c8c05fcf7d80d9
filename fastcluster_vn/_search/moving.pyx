"""Exact nearest neighbours among points that move and vanish, as centres do when clusters merge.

A point stays in its leaf of a kd-tree, whose boxes grow to follow it. The tree is built again
each time half of the points have gone, which doubles the cost of building it once.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport address
from fastcluster_vn._core.parallel cimport parallel_for
from fastcluster_vn._core.types cimport ceil_div
from fastcluster_vn._search.kdtree cimport KDTree
from fastcluster_vn._simd.leaves cimport MAX_LEAF, Node, box_of
from fastcluster_vn._simd.moving cimport (
    MAX_PROBES,
    Cell,
    Nearest,
    Probe,
    Shard,
    is_nearer,
    padded,
    scratch_size,
    search,
    store_point,
    strip_size,
    strip_width,
)

import numpy as np

cdef enum:
    FEW_FEATURES = 4  # up to here a probe meets so few leaves that it walks alone
    FEW_OWNERS = 6  # too few to share out, so the threads share out the leaves
    MAX_SHARDS = 16
    GONE = -1

cdef double SHARD_COST = 2000  # less of a search than this is not worth a thread


cdef struct Filling:
    Moving* index
    const Tree* tree
    const index_t* rows  # the point that each row of the tree is
    const index_t* node_of  # by cell


cdef struct Asking:
    const Moving* index
    const index_t* first_point
    const index_t* next_point
    const index_t* owners
    index_t* nearest
    double* scores
    char* scratch
    double* work  # by thread, a cache line apart
    index_t n_owners
    int n_shards
    Nearest* found  # by shard and owner


cdef int fill_leaves(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Filling* job = <Filling*>data
    cdef Moving* index = job.index
    cdef index_t at, i, j, point, n_features = index.n_features
    cdef const double* box
    cdef Cell* cell
    cdef double radius
    for at in range(start, stop):
        cell, box, radius = index.cells + at, box_of(job.tree, job.node_of[at]), 0
        for j in range(n_features):
            index.boxes[2 * at * index.stride + j] = box[j]
            index.boxes[(2 * at + 1) * index.stride + j] = box[n_features + j]
            index.origins[at * index.stride + j] = 0.5 * (box[j] + box[n_features + j])
            radius = max(radius, box[n_features + j] - box[j])
        cell.scale = 1 / radius if radius > 1e-150 else 1
        if cell.left >= 0:
            continue
        for i in range(cell.count):
            point = job.rows[job.tree.order[job.tree.nodes[job.node_of[at]].start + i]]
            index.leaf_of[point] = <int32_t>at
            index.slot_of[point] = cell.first_strip * strip_width() + i
            cell.share = max(cell.share, index.shares[point])
            store_point(index, point)
    return 0


cdef void probe(
    const Asking* job, const index_t* owners, index_t count, Shard shard, int thread, Nearest* found
) noexcept nogil:
    cdef void* scratch = job.scratch + thread * scratch_size(job.index.n_features)
    cdef Probe[MAX_PROBES] probes
    cdef index_t i, point
    cdef int n_probes = 0
    for i in range(count):
        found[i].score, found[i].owner, found[i].work = INFINITY, -1, 0
        point = job.first_point[owners[i]]
        while point >= 0:
            probes[n_probes].point, probes[n_probes].nearest = point, &found[i]
            n_probes += 1
            point = job.next_point[point]
            if n_probes == MAX_PROBES or (
                point < 0 and (job.index.n_features <= FEW_FEATURES or i + 1 == count)
            ):
                search(job.index, probes, n_probes, shard, scratch)
                n_probes = 0


cdef int ask_owners(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef const Asking* job = <Asking*>data
    cdef Nearest[MAX_PROBES] found
    cdef index_t i
    probe(job, job.owners + start, stop - start, Shard(0, 1), thread, found)
    for i in range(stop - start):
        job.nearest[job.owners[start + i]] = found[i].owner
        job.scores[job.owners[start + i]] = found[i].score
        job.work[8 * thread] += found[i].work
    return 0


cdef int ask_shard(void* data, index_t shard, index_t _, int thread) except -1 nogil:
    cdef const Asking* job = <Asking*>data
    cdef Nearest[FEW_OWNERS] found
    cdef index_t i
    probe(job, job.owners, job.n_owners, Shard(<int>shard, job.n_shards), thread, found)
    for i in range(job.n_owners):
        job.found[shard * FEW_OWNERS + i] = found[i]
    return 0


cdef int ask_in_shards(Asking* job, Run run) except -1 nogil:
    cdef Nearest[MAX_SHARDS * FEW_OWNERS] found
    cdef Nearest best, other
    cdef index_t i, shard
    job.found = &found[0]
    parallel_for(run, ask_shard, job, job.n_shards, 1, 1e5)
    for i in range(job.n_owners):
        best = found[i]
        for shard in range(1, job.n_shards):
            other = found[shard * FEW_OWNERS + i]
            if other.owner >= 0 and is_nearer(job.index, other.score, other.owner, &best):
                best = other
        job.nearest[job.owners[i]], job.scores[job.owners[i]] = best.owner, best.score
    return 0


@cython.final
cdef class MovingPoints:
    """Takes over `points`, a C-ordered float64 array; see `Moving` for the score.

    At first each point is its own owner, with no spread and a share of 1/2, which makes the score
    the squared distance. After changing anything of a point, call `update`. The holder sets
    `index.ranks`.
    """

    def __init__(self, points, Run run):
        cdef Moving* index = &self.index
        cdef index_t i, n_points = len(points)
        if n_points >= 2**30:
            raise ValueError(f"At most {2**30 - 1:,} rows can be merged, got {n_points:,}.")
        self.points, self.run, self.arena, self.n_left = points, run, Arena(), n_points
        index.n_features = points.shape[1]
        index.stride = padded(index.n_features)
        index.points = <double*>address(points)
        index.spreads = <double*>self.arena.zeros(n_points, sizeof(double))
        index.shares = <double*>self.arena.empty(n_points, sizeof(double))
        index.owners = <int32_t*>self.arena.empty(n_points, sizeof(int32_t))
        index.slot_of = <index_t*>self.arena.empty(n_points, sizeof(index_t))
        self.leaves = np.zeros(n_points, np.int32)
        index.leaf_of = <int32_t*>address(self.leaves)
        self.first_point = <index_t*>self.arena.empty(n_points, sizeof(index_t))
        self.next_point = <index_t*>self.arena.empty(n_points, sizeof(index_t))
        self.scratch = <char*>self.arena.zeros(run.n_threads, scratch_size(index.n_features))
        self.leaf_size = 32 if index.n_features <= FEW_FEATURES else 256
        for i in range(n_points):
            index.shares[i], index.owners[i] = 0.5, <int32_t>i
            self.first_point[i], self.next_point[i] = i, -1

    cdef int build(self) except -1:
        """Needed once before the first search; points may be changed or removed before it."""
        cdef Moving* index = &self.index
        cdef index_t at
        left = np.flatnonzero(self.leaves != GONE)
        cdef KDTree kd = KDTree(
            self.points if len(left) == len(self.points) else self.points.take(left, axis=0),
            self.run,
            leaf_size=min(self.leaf_size, MAX_LEAF),
        )
        self.order = left[kd.order]
        cdef Arena arena = Arena()
        self.tree_arena = arena
        index.cells = <Cell*>arena.empty(kd.tree.n_nodes, sizeof(Cell))
        self.n_cells = self.n_strips = 0
        self.add_cells(&kd.tree, 0, -1)
        index.boxes = <double*>arena.zeros(2 * self.n_cells * index.stride, sizeof(double))
        index.origins = <double*>arena.zeros(self.n_cells * index.stride, sizeof(double))
        index.strips = <float*>arena.zeros(self.n_strips * strip_size(index.n_features), 4)
        index.point_at = <int32_t*>arena.empty(self.n_strips * strip_width(), sizeof(int32_t))

        cdef index_t* node_of = <index_t*>arena.zeros(self.n_cells, sizeof(index_t))
        cdef Filling job = Filling(index, &kd.tree, <index_t*>address(left), node_of)
        cdef Cell* cell
        with nogil:
            for at in range(self.n_cells):
                cell = index.cells + at
                if cell.left >= 0:
                    node_of[cell.left] = node_of[at] + 1
                    node_of[cell.right] = kd.tree.nodes[node_of[at]].right
            parallel_for(
                self.run, fill_leaves, &job, self.n_cells, 16, self.leaf_size * index.n_features
            )
            for at in range(self.n_cells - 1, 0, -1):
                cell = index.cells + index.cells[at].parent
                cell.share = max(cell.share, index.cells[at].share)
        self.n_built = self.n_left
        return 0

    cdef index_t add_cells(self, const Tree* tree, index_t node, index_t parent) noexcept nogil:
        """Copy the shape of a subtree, down to leaves of `leaf_size`; returns its cell."""
        cdef index_t at = self.n_cells
        cdef Cell* cell = self.index.cells + at
        cdef const Node* source = tree.nodes + node
        self.n_cells += 1
        cell.parent, cell.count = <int32_t>parent, <int32_t>(source.stop - source.start)
        cell.left, cell.right, cell.share, cell.first_strip = -1, -1, 0, self.n_strips
        if cell.count <= self.leaf_size:
            self.n_strips += ceil_div(cell.count, strip_width())
        else:
            cell.left = <int32_t>self.add_cells(tree, node + 1, at)
            cell.right = <int32_t>self.add_cells(tree, source.right, at)
        return at

    cdef void update(self, index_t point) noexcept nogil:
        """Take note of a point's new place, spread, owner, or lower share."""
        cdef Moving* index = &self.index
        cdef const double* x = index.points + point * index.n_features
        cdef index_t j, at = index.leaf_of[point]
        cdef double* lows
        cdef bint grew = True
        if self.n_built == 0:
            return
        store_point(index, point)
        while grew and at >= 0:
            lows, grew = index.boxes + 2 * at * index.stride, False
            for j in range(index.n_features):
                grew |= (x[j] < lows[j]) | (x[j] > lows[index.stride + j])
                lows[j] = min(lows[j], x[j])
                lows[index.stride + j] = max(lows[index.stride + j], x[j])
            at = index.cells[at].parent

    cdef void remove(self, index_t point) noexcept nogil:
        """The last point of the leaf takes the free slot, so that no lane is wasted."""
        cdef Moving* index = &self.index
        cdef index_t last, width = strip_width()
        cdef index_t slot, leaf = index.leaf_of[point]
        index.leaf_of[point] = GONE
        self.n_left -= 1
        if self.n_built == 0:
            return
        cdef Cell* cell = index.cells + leaf
        cell.count -= 1
        slot, last = index.slot_of[point], cell.first_strip * width + cell.count
        if slot != last:
            index.point_at[slot] = index.point_at[last]
            index.slot_of[index.point_at[slot]] = slot
            store_point(index, index.point_at[slot])
        while cell.count == 0 and cell.parent >= 0:
            cell = index.cells + cell.parent
            if index.cells[cell.left].count == 0 and index.cells[cell.right].count == 0:
                cell.count = 0

    cdef double find_nearest(
        self, const index_t* owners, index_t count, index_t* nearest, double* scores
    ) except -1 nogil:
        """For each of `owners`, write the other owner of least score, then of lowest rank.

        Returns the work that `refine` reported. Owners that lie near each other should be adjacent.
        """
        if 2 * self.n_left <= self.n_built and self.n_built > self.leaf_size:
            with gil:
                self.build()
        cdef double[8 * 256] work
        cdef Asking job = Asking(
            &self.index, self.first_point, self.next_point, owners, nearest, scores, self.scratch,
            &work[0], count, 1, NULL,
        )
        cdef int thread
        cdef double total = 0, cost = 200
        cdef index_t block = MAX_PROBES
        if self.index.n_features > FEW_FEATURES:
            block = 6 * min(max(count // 24, 1), MAX_PROBES // 6)
            cost += 0.01 * self.n_left * self.index.n_features
        if count <= FEW_OWNERS and self.index.refine == NULL:  # shards would change its work
            job.n_shards = <int>min(cost / SHARD_COST, <double>min(self.run.n_threads, MAX_SHARDS))
        if job.n_shards > 1:
            return ask_in_shards(&job, self.run)
        for thread in range(self.run.n_threads):
            work[8 * thread] = 0
        parallel_for(self.run, ask_owners, &job, count, block, cost)
        for thread in range(self.run.n_threads):
            total += work[8 * thread]
        return total
