"""EM's E step on one tile of rows, in float64.

Rows lie across the lanes, so that the softmax needs no shuffle.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastcluster_vn._core.types cimport ceil_div, round_up
from fastcluster_vn._simd.exponential cimport vd_decay
from fastcluster_vn._simd.product_tile cimport DEPTH, PANEL, STRIP
from fastcluster_vn._simd.vector cimport *

cdef enum:
    GROUP = 2  # components without correlations that are worked on at once
    CACHED_ITEMS = 2048  # of the components that a strip meets before the next strip does
    PROBE = 8  # if every vector at this step matters to a component, the rest are not asked

cdef double FARTHEST = 1e300  # a row whose squares overflow is this far from every component


cdef index_t padded_width(index_t n_features) noexcept nogil:
    return round_up(n_features, max(<index_t>PANEL, <index_t>D_LANES))


cdef index_t scratch_width(index_t n_features) noexcept nogil:
    """Room for two copies of a row, or for all the moments of a narrow one."""
    return max(2 * padded_width(n_features), <index_t>(NARROW * NARROW))


cdef index_t largest_tile() noexcept nogil:
    """The capacity up to which a word has a bit for each vector of rows."""
    return min(<index_t>MAX_TILE, 63 * D_LANES // TILE_STEP * TILE_STEP)


cdef inline void add_feature(
    const double* strip, const double* factor, index_t n_features, index_t i, int low, int size,
    vd* out,
) noexcept nogil:
    """Add feature `i` to the items of a panel from `low` on."""
    cdef vd entry
    cdef vd x[DEPTH]
    cdef int j, v
    for v in range(DEPTH):
        x[v] = vd_load(strip + i * STRIP + v * D_LANES)
    for j in range(low, size):
        entry = vd_splat(factor[j * n_features + i])
        for v in range(DEPTH):
            out[j * DEPTH + v] = vd_fma(entry, x[v], out[j * DEPTH + v])


cdef inline void apply_panel(
    const double* strip, const double* factor, const double* shift, index_t n_features,
    index_t first, int size, vd* out,
) noexcept nogil:
    """`size` items of factor @ row + shift, from `first` on."""
    cdef index_t i
    cdef int j
    factor += first * n_features
    for j in range(size * DEPTH):
        out[j] = vd_splat(shift[first + j // DEPTH])
    for i in range(first + 1):
        add_feature(strip, factor, n_features, i, 0, size, out)
    # Written out, since a compiler leaves the loop rolled and `out` in memory.
    if size > 1:
        add_feature(strip, factor, n_features, first + 1, 1, size, out)
    if size > 2:
        add_feature(strip, factor, n_features, first + 2, 2, size, out)
    if size > 3:
        add_feature(strip, factor, n_features, first + 3, 3, size, out)


cdef inline void use_panel(const vd* panel, int size, vd* squares, double* mapped) noexcept nogil:
    cdef int j, v
    for j in range(size):
        for v in range(DEPTH):
            if squares == NULL:
                vd_store(mapped + j * STRIP + v * D_LANES, panel[j * DEPTH + v])
            else:
                squares[v] = vd_fma(panel[j * DEPTH + v], panel[j * DEPTH + v], squares[v])


cdef inline void copy_strip(const double* values, double* out) noexcept nogil:
    cdef int v
    for v in range(DEPTH):
        vd_store(out + v * D_LANES, vd_load(values + v * D_LANES))


cdef inline void store_logs(
    Tile* tile, index_t c, index_t start, const vd* values, vd* lowest
) noexcept nogil:
    cdef int v
    for v in range(DEPTH):
        vd_store(tile.densities + c * tile.capacity + start + v * D_LANES, values[v])
        lowest[v] = vd_min(values[v], lowest[v])


cdef inline void apply_triangle(
    const double* strip, const double* factor, const double* shift, index_t n_features, int head,
    vd* squares, double* mapped,
) noexcept nogil:
    """Add the squares of factor @ row + shift to `squares` or, given `mapped`, put the items there.

    The first panel takes the `head` features that are left over, so that all others are whole.
    """
    cdef vd panel[PANEL * DEPTH]
    cdef index_t first
    apply_panel(strip, factor, shift, n_features, 0, head, panel)
    use_panel(panel, head, squares, mapped)
    for first from head <= first < n_features by PANEL:
        apply_panel(strip, factor, shift, n_features, first, PANEL, panel)
        use_panel(panel, PANEL, squares, NULL if squares else mapped + first * STRIP)


cdef inline void apply_any_triangle(
    const double* strip, const double* factor, const double* shift, index_t n_features,
    vd* squares, double* mapped,
) noexcept nogil:
    if n_features % PANEL == 1:
        apply_triangle(strip, factor, shift, n_features, 1, squares, mapped)
    elif n_features % PANEL == 2:
        apply_triangle(strip, factor, shift, n_features, 2, squares, mapped)
    elif n_features % PANEL == 3:
        apply_triangle(strip, factor, shift, n_features, 3, squares, mapped)
    else:
        apply_triangle(strip, factor, shift, n_features, PANEL, squares, mapped)


cdef inline void apply_triangles(
    const Components* shared_model, Tile* shared_tile, const double* strip, index_t start,
    index_t first, index_t stop, index_t n_features,
) noexcept nogil:
    """One strip's log densities under some components with correlations."""
    cdef Components model = shared_model[0]
    cdef Tile tile = shared_tile[0]
    cdef vd squares[DEPTH]
    cdef vd lowest[DEPTH]
    cdef index_t c
    cdef int v
    copy_strip(tile.lowest + start, <double*>lowest)
    for c in range(first, stop):
        for v in range(DEPTH):
            squares[v] = vd_splat(model.at_means[c])
        apply_any_triangle(
            strip, model.factors + c * model.factor_step, model.shifts + c * n_features,
            n_features, squares, NULL,
        )
        store_logs(&tile, c, start, squares, lowest)
    copy_strip(<double*>lowest, tile.lowest + start)


cdef inline void apply_scales(
    const Components* model, Tile* tile, const double* strip, index_t start, index_t first,
    int size, vd* lowest,
) noexcept nogil:
    """One strip's log densities under `size` components without correlations."""
    cdef index_t i, n_features = model.n_features, step = model.shape == DIAGONAL
    cdef const double* shifts = model.shifts + first * n_features
    cdef const double* factors = model.factors + first * model.factor_step
    cdef vd squares[GROUP * DEPTH]
    cdef vd x[DEPTH]
    cdef vd gap, scale, shift
    cdef int c, v
    for v in range(size * DEPTH):
        squares[v] = vd_splat(model.at_means[first + v // DEPTH])
    for i in range(n_features):
        for v in range(DEPTH):
            x[v] = vd_load(strip + i * STRIP + v * D_LANES)
        for c in range(size):
            scale = vd_splat(factors[c * model.factor_step + i * step])
            shift = vd_splat(shifts[c * n_features + i])
            for v in range(DEPTH):
                gap = vd_fma(x[v], scale, shift)
                squares[c * DEPTH + v] = vd_fma(gap, gap, squares[c * DEPTH + v])
    for c in range(size):
        store_logs(tile, first + c, start, &squares[c * DEPTH], lowest)


# One strip's log densities under the components from `first` to `stop`. Called through a pointer,
# each kind has the registers to itself.
ctypedef void (*strip_function)(
    const Components* model, Tile* tile, const double* strip, index_t start, index_t first,
    index_t stop,
) noexcept nogil


cdef void apply_uncorrelated(
    const Components* model, Tile* tile, const double* strip, index_t start, index_t first,
    index_t stop,
) noexcept nogil:
    cdef vd lowest[DEPTH]
    cdef index_t c
    copy_strip(tile.lowest + start, <double*>lowest)
    for c from first <= c <= stop - GROUP by GROUP:
        apply_scales(model, tile, strip, start, c, GROUP, lowest)
    for c in range(stop - (stop - first) % GROUP, stop):
        apply_scales(model, tile, strip, start, c, 1, lowest)
    copy_strip(<double*>lowest, tile.lowest + start)


cdef void apply_narrow(
    const Components* model, Tile* tile, const double* strip, index_t start, index_t first,
    index_t stop,
) noexcept nogil:
    if model.n_features == 1:
        apply_triangles(model, tile, strip, start, first, stop, 1)
    elif model.n_features == 2:
        apply_triangles(model, tile, strip, start, first, stop, 2)
    else:
        apply_triangles(model, tile, strip, start, first, stop, 3)


cdef void apply_wide(
    const Components* model, Tile* tile, const double* strip, index_t start, index_t first,
    index_t stop,
) noexcept nogil:
    apply_triangles(model, tile, strip, start, first, stop, model.n_features)


cdef void centre_columns(Tile* tile, const double* origin, index_t n_features) noexcept nogil:
    """Put the columns less `origin` in scratch."""
    cdef const double* columns = tile.columns
    cdef double* out = tile.scratch
    cdef index_t i, _
    cdef vd middle
    cdef int v
    for _ in range(ceil_div(tile.count, STRIP)):
        for i in range(n_features):
            middle = vd_splat(origin[i])
            for v in range(DEPTH):
                vd_store(out + v * D_LANES, vd_load(columns + v * D_LANES) - middle)
            columns, out = columns + STRIP, out + STRIP


cdef inline void transpose(
    const Tile* tile, const double* origin, index_t n_features, double* out
) noexcept nogil:
    """The rows in strips, less `origin` unless it is NULL. The last row fills up its strip."""
    cdef const double* rows[D_LANES]
    cdef double lanes[D_LANES]
    cdef double* column
    cdef index_t i, t, v
    cdef vd x
    for v in range(ceil_div(tile.count, STRIP) * DEPTH):
        for t in range(D_LANES):
            rows[t] = tile.source + min(v * D_LANES + t, tile.count - 1) * tile.source_step
        column = out + v // DEPTH * n_features * STRIP + v % DEPTH * D_LANES
        for i in range(n_features):
            for t in range(D_LANES):
                lanes[t] = rows[t][i]
            x = vd_load(lanes)
            vd_store(column + i * STRIP, x - vd_splat(origin[i]) if origin else x)


cdef void log_densities(const Components* shared_model, Tile* shared_tile) noexcept nogil:
    """From `source`, fill `densities` (as -2 logs), `lowest` and, for narrow rows, `columns`."""
    # Local copies tell the compiler that no store changes them.
    cdef Components model = shared_model[0]
    cdef Tile tile = shared_tile[0]
    cdef index_t c, t, start, d = model.n_features, k = model.n_components
    cdef index_t step = 1 if model.apart else max(CACHED_ITEMS // (model.factor_step + d), GROUP)
    cdef double* columns = tile.scratch
    cdef strip_function apply = apply_uncorrelated
    if model.shape == FULL:
        apply = apply_narrow if d < PANEL else apply_wide
    for t in range(round_up(tile.count, STRIP)):
        tile.lowest[t] = INFINITY
    if model.apart or d <= NARROW:
        transpose(&tile, NULL, d, tile.columns)
    if not model.apart:
        transpose(&tile, model.origins, d, tile.scratch)
    if model.whitener != NULL:
        columns = tile.scratch + tile.capacity * tile.width
        for start from 0 <= start < tile.count by STRIP:
            apply_any_triangle(
                tile.scratch + start * d, model.whitener, model.shifts, d, NULL, columns + start * d
            )
    for c from 0 <= c < k by step:
        if model.apart:
            centre_columns(&tile, model.origins + c * d, d)
        for start from 0 <= start < tile.count by STRIP:
            apply(&model, &tile, columns + start * d, start, c, min(c + step, k))
    for t in range(round_up(tile.count, STRIP)):
        if tile.lowest[t] > FARTHEST:
            tile.lowest[t] = FARTHEST
            for c in range(model.n_components):
                tile.densities[c * tile.capacity + t] = FARTHEST


cdef void most_likely(const Components* model, const Tile* tile, index_t* labels) noexcept nogil:
    """Each row's first component of highest density; call this before `exponentiate`."""
    cdef index_t c, t, start = 0
    cdef vd lowest
    cdef vl label
    while start < tile.count:
        lowest, label = vd_load(tile.lowest + start), vl_splat(0)
        for c in range(model.n_components - 1, -1, -1):
            label = vl_select(
                vd_eq(vd_load(tile.densities + c * tile.capacity + start), lowest),
                vl_splat(c),
                label,
            )
        for t in range(min(<index_t>D_LANES, tile.count - start)):
            labels[start + t] = vl_lane(label, t)
        start += D_LANES


cdef inline uint64_t within(
    const double* logs, const double* lowest, index_t n_vectors, int step, vd limit
) noexcept nogil:
    """A bit for each vector, at this step, that has a row within the limit."""
    cdef uint64_t bits = 0
    cdef index_t v
    cdef vd gap
    for v in range(ceil_div(n_vectors, step) - 1, -1, -1):
        gap = vd_load(logs + v * step * D_LANES) - vd_load(lowest + v * step * D_LANES)
        bits = 2 * bits + (vl_bits(vd_le(gap, limit)) != 0)
    return bits


cdef inline void make_ratios(Tile* tile, double* densities, index_t at, vd limit) noexcept nogil:
    cdef vd ratios = vd_decay(vd_load(densities + at) - vd_load(tile.lowest + at), 0.5, limit)
    vd_store(densities + at, ratios)
    vd_store(tile.totals + at, vd_load(tile.totals + at) + ratios)


cdef void exponentiate(const Components* model, Tile* shared_tile) noexcept nogil:
    """Fill `live` and `totals`; live vectors of `densities` become ratios, 0 below the cutoff."""
    cdef Tile tile = shared_tile[0]
    cdef index_t c, v, n_vectors = ceil_div(tile.count, D_LANES)
    cdef double* densities
    cdef uint64_t live
    cdef vd limit
    memset(tile.totals, 0, n_vectors * sizeof(vd))
    for c in range(model.n_components):
        densities, limit = tile.densities + c * tile.capacity, vd_splat(-2 * model.cutoffs[c])
        live = within(densities, tile.lowest, n_vectors, PROBE, limit)
        if count_bits(live) == ceil_div(n_vectors, PROBE):
            tile.live[c] = (<uint64_t>1 << n_vectors) - 1
            for v in range(n_vectors):
                make_ratios(&tile, densities, v * D_LANES, limit)
            continue
        tile.live[c] = live = within(densities, tile.lowest, n_vectors, 1, limit)
        while live:
            make_ratios(&tile, densities, lowest_bit(live) * D_LANES, limit)
            live &= live - 1


cdef void set_scales(Tile* tile, const double* weights) noexcept nogil:
    """Fill `scales` from `totals` and the rows' `weights`, or NULL; with 0 past the last row."""
    cdef double* scales = tile.scales
    cdef index_t t, count = tile.count
    for t from 0 <= t < count by D_LANES:
        vd_store(scales + t, vd_splat(1) / vd_load(tile.totals + t))
    for t in range(count if weights else 0):
        scales[t] *= weights[t]
    for t in range(count, round_up(count, STRIP)):
        scales[t] = 0


cdef void write_shares(const Components* model, const Tile* tile, double* out) noexcept nogil:
    """Write the responsibilities to `out`, [count][n_components], which must be zero."""
    cdef index_t c, t, at, n_components = model.n_components, count = tile.count
    cdef const double* ratios
    cdef const double* scales = tile.scales
    cdef uint64_t live
    for c in range(n_components):
        ratios, live = tile.densities + c * tile.capacity, tile.live[c]
        while live:
            at, live = lowest_bit(live) * D_LANES, live & (live - 1)
            for t in range(at, min(at + D_LANES, count)):
                out[t * n_components + c] = ratios[t] * scales[t]
