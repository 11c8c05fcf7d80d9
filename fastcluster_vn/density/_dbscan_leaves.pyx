"""DBSCAN on the kd-tree, leaf against leaf, without neighbour lists.

Three passes: count until `min_samples` is reached, link the core points in a union-find, and give
each other point the lowest label in reach. A node whose core points are known to be in one set is
*solid*; a query in that set skips it whole, so dense regions cost next to nothing.
"""

from libc.stdint cimport uint64_t

from fastcluster_vn._core.arrays cimport Arena
from fastcluster_vn._core.atomic cimport atomic_load, atomic_store
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._core.union_find cimport find_root_shared, unite, unite_shared
from fastcluster_vn._search.radius cimport RadiusIndex, Space, load_queries
from fastcluster_vn._simd.leaves cimport (
    MAX_LEAF,
    Node,
    Packet,
    Tree,
    box_of,
    box_span,
    count_bits,
    covering,
    lowest_bit,
    pop_bit,
    walk,
)
from fastcluster_vn.density._leaf_labels cimport BLOCK, Summary, label_own, leaf_cost, near_query
from fastcluster_vn.density.numbering cimport number_clusters


cdef struct Job:
    Space space
    double min_samples
    const double* weights  # by position, or NULL
    bint counts_only_rise  # no weight is negative
    Summary* summaries
    index_t* parents  # by position; -1 for a point that is not core


cdef struct Visit:
    const Job* job
    Packet packet
    double totals[MAX_LEAF]
    double distances[MAX_LEAF]


cdef void summarise(Job* job) noexcept nogil:
    cdef const Tree* tree = job.space.tree
    cdef const Node* node
    cdef const double* box
    cdef Summary* summary
    cdef index_t index, i
    for index in range(tree.n_nodes - 1, -1, -1):
        node, summary, box = &tree.nodes[index], &job.summaries[index], box_of(tree, index)
        summary.is_clique = box_span(tree, box, box + tree.n_features, index) <= job.space.limit
        if job.weights == NULL:
            summary.weight = node.stop - node.start
        elif node.right:
            summary.weight = summary[1].weight + job.summaries[node.right].weight
        else:
            summary.weight = 0
            for i in range(node.start, node.stop):
                summary.weight += job.weights[i]


cdef inline void credit(Visit* visit, index_t query, double weight) noexcept nogil:
    visit.totals[query] += weight
    visit.packet.active &= ~(
        <uint64_t>(visit.job.counts_only_rise & (visit.totals[query] >= visit.job.min_samples))
        << query
    )


cdef uint64_t count_whole(void* state, index_t node, uint64_t queries) noexcept nogil:
    cdef Visit* visit = <Visit*>state
    cdef const Summary* summary = &visit.job.summaries[node]
    cdef uint64_t covered
    if summary.is_clique:
        covered = covering(visit.job.space.tree, &visit.packet, node, queries)
        queries &= ~covered
        while covered:
            credit(visit, pop_bit(&covered), summary.weight)
    return queries


cdef void count_in_leaf(void* state, index_t leaf, uint64_t queries) noexcept nogil:
    cdef Visit* visit = <Visit*>state
    cdef const Job* job = visit.job
    cdef index_t query, start = job.space.tree.nodes[leaf].start
    cdef uint64_t near
    cdef double weight
    while queries:
        query = pop_bit(&queries)
        near = near_query(&job.space, &visit.packet, query, leaf, visit.distances)
        if job.weights == NULL:
            weight = count_bits(near)
        else:
            weight = 0
            while near:
                weight += job.weights[start + pop_bit(&near)]
        credit(visit, query, weight)


cdef bint in_heavy_clique(const Job* job, index_t node) noexcept nogil:
    while job.counts_only_rise and node >= 0 and job.summaries[node].is_clique:
        if job.summaries[node].weight >= job.min_samples:
            return True
        node = job.space.tree.nodes[node].parent
    return False


cdef void link_inside(Visit* visit, index_t leaf) noexcept nogil:
    """Start the union-find with the components that a leaf's core points form by themselves."""
    cdef const Job* job = visit.job
    cdef Summary* summary = &job.summaries[leaf]
    cdef index_t i, root, start = job.space.tree.nodes[leaf].start
    cdef uint64_t reached, unreached = summary.cores
    for i in range(visit.packet.count):
        job.parents[start + i] = -1
    summary.hub = start + lowest_bit(unreached) if unreached else -1
    summary.loose = 0
    while unreached:
        root = start + lowest_bit(unreached)
        reached = unreached if summary.is_clique else unreached & -unreached
        unreached &= ~reached
        while reached:
            i = pop_bit(&reached)
            job.parents[start + i] = root
            if unreached:
                reached |= unreached & near_query(
                    &job.space, &visit.packet, i, leaf, visit.distances
                )
                unreached &= ~reached
        if root == summary.hub:
            summary.loose = unreached


cdef int find_cores(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Visit visit
    cdef const Job* job = <Job*>data
    cdef Summary* summary
    cdef index_t at, leaf, i
    cdef uint64_t is_core
    visit.job = job
    for at in range(start, stop):
        leaf = job.space.tree.leaves[at]
        summary = &job.summaries[leaf]
        load_queries(&job.space, job.space.tree, leaf, &visit.packet)
        summary.cores = summary.fringe = 0
        if in_heavy_clique(job, leaf):
            summary.cores = visit.packet.active
        else:
            for i in range(visit.packet.count):
                visit.totals[i] = 0
            walk(job.space.tree, &visit.packet, count_whole, count_in_leaf, &visit)
            for i in range(visit.packet.count):
                is_core = visit.totals[i] >= job.min_samples
                summary.cores |= is_core << i
                summary.fringe |= (~is_core & ((job.weights != NULL) | (visit.totals[i] > 1))) << i
        link_inside(&visit, leaf)
    return 0


cdef void link_cliques(Job* job) noexcept nogil:
    cdef Summary* summary
    cdef index_t index, right
    for index in range(job.space.tree.n_nodes - 1, -1, -1):
        summary, right = &job.summaries[index], job.space.tree.nodes[index].right
        if right:
            summary.hub = summary[1].hub if summary[1].hub >= 0 else job.summaries[right].hub
            summary.loose = summary.hub >= 0 and not summary.is_clique
            if summary.is_clique and job.summaries[right].hub >= 0:
                unite(job.parents, summary.hub, job.summaries[right].hub)


cdef inline bint in_one_set(const Job* job, index_t a, index_t b) noexcept nogil:
    return find_root_shared(job.parents, a) == find_root_shared(job.parents, b)


cdef uint64_t loose_in_leaf(const Job* job, index_t leaf) noexcept nogil:
    """Bring a leaf's `loose` up to date. Threads may race here: any earlier value stays true."""
    cdef Summary* summary = &job.summaries[leaf]
    cdef uint64_t known = atomic_load(&summary.loose), left = known, loose = 0
    if not known:
        return 0
    cdef index_t i, start = job.space.tree.nodes[leaf].start
    cdef index_t root = find_root_shared(job.parents, summary.hub)
    while left:
        i = pop_bit(&left)
        loose |= <uint64_t>(find_root_shared(job.parents, start + i) != root) << i
    if loose != known:
        atomic_store(&summary.loose, loose)
    return loose


cdef inline bint is_solid(const Job* job, index_t node) noexcept nogil:
    cdef Summary* summary = &job.summaries[node]
    cdef index_t right = job.space.tree.nodes[node].right
    if not atomic_load(&summary.loose):
        return True
    if not right or atomic_load(&summary[1].loose) or atomic_load(&job.summaries[right].loose):
        return False
    if job.summaries[right].hub >= 0 and not in_one_set(job, summary.hub, job.summaries[right].hub):
        return False
    atomic_store(&summary.loose, 0)
    return True


cdef uint64_t may_link(void* state, index_t node, uint64_t queries) noexcept nogil:
    """Each pair of leaves is met once, from the later one."""
    cdef Visit* visit = <Visit*>state
    cdef const Job* job = visit.job
    cdef Summary* home = &job.summaries[visit.packet.home]
    cdef index_t hub = job.summaries[node].hub
    if not 0 <= hub < home.hub:
        return 0
    if is_solid(job, node) and in_one_set(job, hub, home.hub):
        return queries & atomic_load(&home.loose)
    return queries


cdef void link_to_leaf(void* state, index_t leaf, uint64_t queries) noexcept nogil:
    cdef Visit* visit = <Visit*>state
    cdef const Job* job = visit.job
    cdef Summary* home = &job.summaries[visit.packet.home]
    cdef const Summary* other = &job.summaries[leaf]
    cdef index_t query, start = job.space.tree.nodes[leaf].start
    cdef index_t home_start = job.space.tree.nodes[visit.packet.home].start
    cdef uint64_t near, loose = loose_in_leaf(job, leaf), home_loose = atomic_load(&home.loose)
    cdef bint is_joined, changed = False, hubs_met = in_one_set(job, home.hub, other.hub)
    while queries:
        query = pop_bit(&queries)
        is_joined = hubs_met and not home_loose >> query & 1
        if is_joined and not loose:
            continue
        near = other.cores & near_query(&job.space, &visit.packet, query, leaf, visit.distances)
        if near & ~loose and not is_joined:
            changed |= unite_shared(job.parents, home_start + query, other.hub)
            hubs_met |= not home_loose >> query & 1
        near &= loose
        while near:
            changed |= unite_shared(job.parents, home_start + query, start + pop_bit(&near))
    if changed:
        loose_in_leaf(job, visit.packet.home)


cdef int link_cores(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Visit visit
    cdef const Job* job = <Job*>data
    cdef index_t at, leaf
    visit.job = job
    for at in range(start, stop):
        leaf = job.space.tree.leaves[at]
        if job.summaries[leaf].cores:
            load_queries(&job.space, job.space.tree, leaf, &visit.packet)
            visit.packet.active = job.summaries[leaf].cores
            walk(job.space.tree, &visit.packet, may_link, link_to_leaf, &visit)
    return 0


def cluster(RadiusIndex index, double min_samples, weights, Run run):
    """(labels, which rows are core)."""
    cdef Arena arena = Arena()
    cdef const Tree* tree = index.space.tree
    cdef Job job
    job.space, job.min_samples = index.space, min_samples
    job.counts_only_rise = weights is None or weights.min() >= 0
    job.weights = <const double*>arena.keep(None if weights is None else weights[index.order])
    job.summaries = <Summary*>arena.empty(tree.n_nodes, sizeof(Summary))
    job.parents = <index_t*>arena.empty(tree.n_samples, sizeof(index_t))
    run.begin("Counting neighbours")
    with nogil:
        summarise(&job)
        parallel_for(run, find_cores, &job, tree.n_leaves, BLOCK, leaf_cost(tree))
    run.begin("Linking core rows")
    with nogil:
        link_cliques(&job)
        parallel_for(run, link_cores, &job, tree.n_leaves, BLOCK, leaf_cost(tree))
    number_clusters(job.parents, tree.n_samples, tree.order, 1, run)
    return label_own(index.space, job.summaries, job.parents, run)
