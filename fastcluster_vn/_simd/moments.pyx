"""The sums for EM's M step from one tile of rows, in float64 and about each component's origin.

They are gathered only over the rows that matter to a component.
"""

from libc.stdint cimport uint64_t

from fastcluster_vn._core.types cimport ceil_div, index_t
from fastcluster_vn._simd.gaussians cimport DIAGONAL, FULL, MAX_TILE, NARROW, NONE
from fastcluster_vn._simd.product_tile cimport DEPTH, PANEL, STRIP, product_tile
from fastcluster_vn._simd.vector cimport *

cdef enum:
    PAIRED_MOMENTS = 6  # so few would wait for their own sums, and two components' fit in registers


cdef inline void narrow_moments(
    const Tile* tile, const double* origin, unsigned v, vd share, int n_features, bint full,
    vd* sums,
) noexcept nogil:
    """Add vector `v` of the rows to `sums`: the count, then each first moment and its seconds."""
    cdef const double* x = tile.columns + v // <unsigned>DEPTH * (n_features - 1) * STRIP
    cdef vd gaps[NARROW]
    cdef vd part
    cdef int i, j, at = 1
    sums[0] = sums[0] + share
    for i in range(n_features):
        gaps[i] = vd_load(x + v * D_LANES + i * STRIP) - vd_splat(origin[i])
        part = share * gaps[i]
        sums[at] = sums[at] + part
        at += 1
        for j in range(0 if full else i, i + 1):
            sums[at] = vd_fma(part, gaps[j], sums[at])
            at += 1


cdef inline void store_narrow(
    const vd* totals, Sums* sums, index_t c, index_t width, int n_features, bint full
) noexcept nogil:
    cdef int i, j, at = 1
    sums.counts[c] += vd_sum(totals[0])
    for i in range(n_features):
        sums.firsts[c * width + i] += vd_sum(totals[at])
        for j in range(i + 1 if full else 0):
            sums.seconds[(c * width + i) * width + j] += vd_sum(totals[at + 1 + j])
        if not full and sums.shape == DIAGONAL:
            sums.seconds[c * width + i] += vd_sum(totals[at + 1])
        at += 2 + (i if full else 0)


cdef inline int count_moments(int n_features, bint full) noexcept nogil:
    return 1 + n_features + (n_features * (n_features + 1) // 2 if full else n_features)


cdef inline void add_shared(
    const Tile* tile, Sums* sums, index_t first, int count, int n_features, bint full
) noexcept nogil:
    """Share the rows' own moments, in scratch, among `count` components of the same live rows."""
    cdef int c, i, size = count_moments(n_features, full)
    cdef const double* ratios = tile.densities + first * tile.capacity
    cdef uint64_t live = tile.live[first]
    cdef vd totals[NARROW * NARROW]
    cdef vd shares[2]
    cdef vd moment
    cdef index_t at, capacity = tile.capacity
    for i in range(count * size):
        totals[i] = vd_splat(0)
    while live:
        at, live = lowest_bit(live) * D_LANES, live & (live - 1)
        for c in range(count):
            shares[c] = vd_load(ratios + c * capacity + at)
        for i in range(size):
            moment = vd_load(tile.scratch + at * size + i * D_LANES)
            for c in range(count):
                totals[c * size + i] = vd_fma(shares[c], moment, totals[c * size + i])
    store_narrow(totals, sums, first, tile.width, n_features, full)
    if count == 2:
        store_narrow(totals + size, sums, first + 1, tile.width, n_features, full)


cdef inline void add_narrow(
    const Tile* tile, Sums* sums, index_t n_components, int n_features, bint full
) noexcept nogil:
    """With few features all of a component's moments stay in registers, rows across the lanes.

    About a shared origin, a row's own moments are found once and serve every component.
    """
    cdef int i, size = count_moments(n_features, full)
    cdef index_t v, c = 0
    cdef vd totals[NARROW * NARROW]
    cdef vd share
    cdef uint64_t live
    for v in range(ceil_div(tile.count, D_LANES) if sums.shared else 0):
        for i in range(size):
            totals[i] = vd_splat(0)
        share = vd_load(tile.scales + v * D_LANES)
        narrow_moments(tile, sums.origins, v, share, n_features, full, totals)
        for i in range(size):
            vd_store(tile.scratch + (v * size + i) * D_LANES, totals[i])
    while c < n_components:
        live = tile.live[c]
        if not live:
            pass
        elif not sums.shared:
            for i in range(size):
                totals[i] = vd_splat(0)
            while live:
                v, live = lowest_bit(live), live & (live - 1)
                share = vd_load(tile.densities + c * tile.capacity + v * D_LANES)
                share = share * vd_load(tile.scales + v * D_LANES)
                narrow_moments(
                    tile, sums.origins + c * tile.width, v, share, n_features, full, totals
                )
            store_narrow(totals, sums, c, tile.width, n_features, full)
        elif size <= PAIRED_MOMENTS and c + 1 < n_components and live == tile.live[c + 1]:
            add_shared(tile, sums, c, 2, n_features, full)
            c += 1
        else:
            add_shared(tile, sums, c, 1, n_features, full)
        c += 1


cdef inline void add_any_narrow(
    const Components* model, const Tile* tile, Sums* sums, bint full
) noexcept nogil:
    if model.n_features == 1:
        add_narrow(tile, sums, model.n_components, 1, full)
    elif model.n_features == 2:
        add_narrow(tile, sums, model.n_components, 2, full)
    elif model.n_features == 3:
        add_narrow(tile, sums, model.n_components, 3, full)
    else:
        add_narrow(tile, sums, model.n_components, NARROW, full)


cdef struct Members:
    # The rows of a tile that matter to one component.
    index_t count
    const double* rows[MAX_TILE + 1]
    double shares[MAX_TILE + 1]


cdef inline double list_members(const Tile* tile, index_t c, Members* members) noexcept nogil:
    """Returns their total share."""
    cdef const double* ratios = tile.densities + c * tile.capacity
    cdef const double* rows = tile.source
    cdef uint64_t live = tile.live[c]
    cdef index_t t, at, count = 0, step = tile.source_step
    cdef vd shares, total = vd_splat(0)
    cdef unsigned taken
    while live:
        at, live = lowest_bit(live) * D_LANES, live & (live - 1)
        shares = vd_load(ratios + at) * vd_load(tile.scales + at)
        total = total + shares
        taken = vl_bits(vd_lt(vd_splat(0), shares))
        for t in range(D_LANES):
            members.rows[count], members.shares[count] = rows + (at + t) * step, vd_lane(shares, t)
            count += (taken >> t) & 1
    members.count = count
    return vd_sum(total)


cdef inline void add_columns(
    const Tile* tile, const Members* members, Sums* sums, index_t c, index_t first, int size,
    Shape shape,
) noexcept nogil:
    """Moments of `size` vectors of features. FULL leaves plain and weighted gaps in scratch."""
    cdef index_t m, width = tile.width, at = c * width + first
    cdef double* gaps = tile.scratch + first
    cdef double* parts = gaps + tile.capacity * width
    cdef vd origin[4]
    cdef vd firsts[4]
    cdef vd seconds[4]
    cdef vd share, gap, part
    cdef const double* row
    cdef int v
    for v in range(size):
        origin[v] = vd_load(sums.origins + at + v * D_LANES)
        firsts[v] = vd_load(sums.firsts + at + v * D_LANES)
        if shape == DIAGONAL:
            seconds[v] = vd_load(sums.seconds + at + v * D_LANES)
    for m in range(members.count):
        share, row = vd_splat(members.shares[m]), members.rows[m] + first
        for v in range(size):
            gap = vd_load(row + v * D_LANES) - origin[v]
            part = share * gap
            firsts[v] = firsts[v] + part
            if shape == DIAGONAL:
                seconds[v] = vd_fma(part, gap, seconds[v])
            elif shape == FULL:
                vd_store(gaps + m * width + v * D_LANES, gap)
                vd_store(parts + m * width + v * D_LANES, part)
    for v in range(size):
        vd_store(sums.firsts + at + v * D_LANES, firsts[v])
        if shape == DIAGONAL:
            vd_store(sums.seconds + at + v * D_LANES, seconds[v])


cdef inline void add_all_columns(
    const Tile* tile, const Members* members, Sums* sums, index_t c, Shape shape
) noexcept nogil:
    cdef index_t first = 0
    while first + 4 * D_LANES <= tile.width:
        add_columns(tile, members, sums, c, first, 4, shape)
        first += 4 * D_LANES
    if first + 2 * D_LANES <= tile.width:
        add_columns(tile, members, sums, c, first, 2, shape)
        first += 2 * D_LANES
    if first < tile.width:
        add_columns(tile, members, sums, c, first, 1, shape)


cdef void add_triangle(const Tile* tile, index_t count, double* out) noexcept nogil:
    cdef index_t width = tile.width, i = 0, j, left
    cdef const double* gaps = tile.scratch
    cdef const double* parts = gaps + tile.capacity * width
    while i < width:
        j, left = 0, ceil_div(i + PANEL, D_LANES)
        while left > 0:
            if left == 1:
                product_tile(parts + i, 1, width, gaps + j, count, width, 1, True, out + j)
                break
            elif left == 2 or left == 4:  # one vector alone would wait for its own sums
                product_tile(parts + i, 1, width, gaps + j, count, width, 2, True, out + j)
                j, left = j + 2 * D_LANES, left - 2
            else:
                product_tile(parts + i, 1, width, gaps + j, count, width, DEPTH, True, out + j)
                j, left = j + STRIP, left - DEPTH
        i, out = i + PANEL, out + PANEL * width


cdef void add_moments(const Components* model, const Tile* tile, Sums* sums) noexcept nogil:
    """Add the tile's rows to `sums`. Call `set_scales` first."""
    cdef Members members
    cdef index_t c
    if model.n_features <= NARROW:
        if sums.shape == FULL:
            add_any_narrow(model, tile, sums, True)
        else:
            add_any_narrow(model, tile, sums, False)
        return
    for c in range(model.n_components):
        if not tile.live[c]:
            continue
        sums.counts[c] += list_members(tile, c, &members)
        if sums.shape == NONE:
            add_all_columns(tile, &members, sums, c, NONE)
        elif sums.shape == DIAGONAL:
            add_all_columns(tile, &members, sums, c, DIAGONAL)
        else:
            add_all_columns(tile, &members, sums, c, FULL)
            add_triangle(tile, members.count, sums.seconds + c * tile.width * tile.width)
