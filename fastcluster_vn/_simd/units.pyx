"""One step of online competitive learning: who wins a row, and how far each unit moves."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint64_t

from fastcluster_vn._core.types cimport ceil_div
from fastcluster_vn._simd.exponential cimport vd_decay
from fastcluster_vn._simd.vector cimport *

cdef enum:
    GROUP = 4  # vectors of units that are worked on at once

cdef double NO_PULL = 37  # e to the minus this is lost in the rounding of the winner's step


cdef index_t unit_lanes() noexcept nogil:
    return D_LANES


cdef inline void sweep_group(
    const Units* units, const Sweep* sweep, index_t first, int size, Measure measure, bint moves
) noexcept nogil:
    cdef index_t j, n_features = units.n_features, at = first * D_LANES
    cdef double* weights = units.weights + at * n_features
    cdef const double* row = sweep.stride if measure == CARRIED else sweep.row
    cdef double* place
    cdef vd pulls[GROUP]
    cdef vd drift_pulls[GROUP]
    cdef vd sums[GROUP]
    cdef vd others[GROUP]  # slopes, or for ANGLES squared lengths
    cdef vd weight, gap, x, goal, drift, onward
    cdef bint paired = measure == PAIRED or measure == CARRIED
    cdef int v
    for v in range(size):
        pulls[v] = vd_load(sweep.pulls + at + v * D_LANES)
        if paired:
            drift_pulls[v] = vd_load(sweep.drift_pulls + at + v * D_LANES)
        if measure == PAIRED:
            pulls[v] = vd_fma(drift_pulls[v], vd_splat(1) - pulls[v], pulls[v])
        elif measure == CARRIED:  # what is left of the way
            pulls[v] = (vd_splat(1) - drift_pulls[v]) * (vd_splat(1) - pulls[v])
        sums[v] = vd_splat(0) if measure == ANGLES else vd_load(units.padding + at + v * D_LANES)
        others[v] = vd_splat(1e-300 if measure == ANGLES else 0)
    for j in range(n_features):
        x, goal = vd_splat(row[j]), vd_splat(sweep.goal[j])
        drift, onward = vd_splat(sweep.drift[j]), vd_splat(sweep.onward[j])
        for v in range(size):
            place = weights + (v * n_features + j) * D_LANES
            weight = vd_load(place)
            if measure == CARRIED:
                weight = vd_fma(pulls[v], weight, vd_fma(-drift_pulls[v], drift, x))
            elif moves:
                weight = vd_fma(pulls[v], goal - weight, weight)
                if measure == PAIRED:
                    weight = vd_fma(drift_pulls[v], drift, weight)
            if moves:
                vd_store(place, weight)
            gap = weight if measure == CARRIED else x - weight
            if paired:
                sums[v] = vd_fma(gap, gap, sums[v])
                others[v] = vd_fma(gap, onward, others[v])
            elif measure == SQUARES:
                sums[v] = vd_fma(gap, gap, sums[v])
            elif measure == ABSOLUTES:
                sums[v] = sums[v] + vd_abs(gap)
            else:
                sums[v] = vd_fma(x, weight, sums[v])
                others[v] = vd_fma(weight, weight, others[v])
    for v in range(size):
        if paired:
            vd_store(units.slopes + at + v * D_LANES, others[v])
        elif measure == ANGLES:
            sums[v] = sums[v] * vd_abs(sums[v]) / others[v]
            sums[v] = vd_load(units.padding + at + v * D_LANES) - sums[v]
        vd_store(units.distances + at + v * D_LANES, sums[v])


cdef inline void sweep_pulled(
    const Units* units, const Sweep* sweep, index_t first, int size, Measure measure
) noexcept nogil:
    cdef vd total = vd_splat(0)
    cdef int v
    for v in range(size):
        total = total + vd_load(sweep.pulls + (first + v) * D_LANES)
        if measure == PAIRED:
            total = total + vd_load(sweep.drift_pulls + (first + v) * D_LANES)
    if measure == CARRIED or vl_bits(vd_lt(vd_splat(0), total)):
        sweep_group(units, sweep, first, size, measure, True)
    else:
        sweep_group(units, sweep, first, size, measure, False)


cdef inline void sweep_all(
    const Units* units, const Sweep* sweep, index_t start, index_t stop, Measure measure, int size
) noexcept nogil:
    cdef index_t g, n_groups = (stop - start) // size
    for g in range(n_groups):
        sweep_pulled(
            units, sweep, start + size * (n_groups - 1 - g if sweep.backwards else g), size, measure
        )
    start += n_groups * size
    if size > 2 and start + 2 <= stop:
        sweep_pulled(units, sweep, start, 2, measure)
        start += 2
    if start < stop:
        sweep_pulled(units, sweep, start, 1, measure)


cdef void move_and_measure(
    const Units* shared_units, const Sweep* shared_sweep, index_t start, index_t stop
) noexcept nogil:
    """Sweep the vectors of units from `start` to `stop`.

    Going `backwards` every other time starts on the units that are still in the cache.
    """
    cdef Units units = shared_units[0]
    cdef Sweep sweep = shared_sweep[0]
    if units.measure == CARRIED:
        sweep_all(&units, &sweep, start, stop, CARRIED, 3)
    elif units.measure == PAIRED:
        sweep_all(&units, &sweep, start, stop, PAIRED, 2)
    elif units.measure == SQUARES:
        sweep_all(&units, &sweep, start, stop, SQUARES, GROUP)
    elif units.measure == ABSOLUTES:
        sweep_all(&units, &sweep, start, stop, ABSOLUTES, GROUP)
    else:
        sweep_all(&units, &sweep, start, stop, ANGLES, GROUP)


cdef void measure_onward(Units* units, const double* pulls, double sq_onward) noexcept nogil:
    """Turn the distances into the next row's, once the units have been pulled to this one.

    That row less a moved unit is onward + (1 - pull) * (row - unit), so no weight is read.
    """
    cdef double* distances = units.distances
    cdef const double* slopes = units.slopes
    cdef index_t v
    cdef vd left, slope
    for v in range(ceil_div(units.n_units, D_LANES)):
        left, slope = vd_splat(1) - vd_load(pulls + v * D_LANES), vd_load(slopes + v * D_LANES)
        slope = vd_fma(left, vd_load(distances + v * D_LANES), slope + slope)
        vd_store(distances + v * D_LANES, vd_fma(left, slope, vd_splat(sq_onward)))


cdef index_t nearest_unit(const Units* units) noexcept nogil:
    """The first unit of lowest distance. Its run is found, then its place, without a branch."""
    cdef const double* distances = units.distances
    cdef vd parts[RUN]
    cdef vd lowest = vd_splat(INFINITY), runs = vd_splat(0), run = vd_splat(0), best
    cdef uint64_t found = 0
    cdef index_t first, _
    cdef int v
    for _ in range(ceil_div(units.n_units, RUN * D_LANES)):
        for v in range(4):
            parts[v] = vd_load(distances + v * D_LANES)
            parts[v] = vd_min(parts[v], vd_load(distances + (v + 4) * D_LANES))
        best = vd_min(vd_min(parts[0], parts[1]), vd_min(parts[2], parts[3]))
        runs = vd_max(runs, vl_as_vd(vd_lt(best, lowest) & vd_as_vl(run)))
        lowest, run = vd_min(best, lowest), run + vd_splat(RUN * D_LANES)
        distances += RUN * D_LANES
    best = vd_splat(vd_lowest(lowest))
    first = <index_t>vd_lowest(vd_select(vd_eq(lowest, best), runs, run))
    for v in range(RUN):
        found |= (
            <uint64_t>vl_bits(vd_eq(vd_load(units.distances + first + v * D_LANES), best))
            << v * D_LANES
        )
    return min(first + lowest_bit(found), units.n_units - 1) if found else 0


cdef double pull_unit(
    double* unit, const double* row, double rate, const double* anchor, index_t n_features,
    bint manhattan,
) noexcept nogil:
    """Move a unit that is stored as a row; returns its distance from `anchor`."""
    cdef vd weight, gap, totals = vd_splat(0)
    cdef index_t j = 0
    while j + D_LANES <= n_features:
        weight = vd_load(unit + j)
        weight = vd_fma(vd_splat(rate), vd_load(row + j) - weight, weight)
        vd_store(unit + j, weight)
        gap = weight - vd_load(anchor + j)
        totals = totals + (vd_abs(gap) if manhattan else gap * gap)
        j += D_LANES
    cdef double step, total = vd_sum(totals)
    for j in range(j, n_features):
        weight = vd_fma(vd_splat(rate), vd_splat(row[j] - unit[j]), vd_splat(unit[j]))
        unit[j] = vd_lane(weight, 0)
        step = unit[j] - anchor[j]
        total += fabs(step) if manhattan else step * step
    return total if manhattan else sqrt(total)


cdef inline void fill_bell(
    const double* sq_gaps, index_t count, double sigma, double* out
) noexcept nogil:
    cdef index_t v
    cdef double rate = 0.5 / (sigma * sigma)
    cdef vd limit = vd_splat(2 * NO_PULL * sigma * sigma)
    for v in range(ceil_div(count, D_LANES)):
        vd_store(out + v * D_LANES, vd_decay(vd_load(sq_gaps + v * D_LANES), rate, limit))


cdef void pull_neighbours(
    const Lattice* lattice, index_t winner, double rate, double sigma, double* pulls
) noexcept nogil:
    """Set the pulls of a map. A Gaussian is the product of one along rows and one along columns."""
    cdef index_t r, v, n_rows = lattice.n_rows, n_cols = lattice.n_cols
    cdef index_t row = winner // n_cols, n_vectors = ceil_div(n_cols, D_LANES)
    cdef const double* by_row = lattice.sq_row_gaps + n_rows - 1 - row
    cdef const double* by_col[2]
    cdef double* bell = lattice.scratch
    cdef double* out
    cdef vd even, odd
    cdef vl inside
    cdef bint bubble = lattice.bubble
    for r in range(1 + lattice.hexagonal):
        by_col[r] = lattice.sq_col_gaps + (r - row % 2 + 1) * (2 * n_cols - 1)
        by_col[r] += n_cols - 1 - winner % n_cols
        if not bubble:
            fill_bell(by_col[r], n_cols, sigma, bell)
            by_col[r], bell = bell, bell + n_vectors * D_LANES
    by_col[1] = by_col[lattice.hexagonal]
    if not bubble:
        fill_bell(by_row, n_rows, sigma, bell)
        by_row = bell
    # A row's last vector spills into the next row, so it goes first.
    for v in range(n_vectors - 1, -1, -1):
        even, odd = vd_load(by_col[0] + v * D_LANES), vd_load(by_col[1] + v * D_LANES)
        out = pulls + v * D_LANES
        if bubble:
            for r in range(n_rows):
                inside = vd_le(vd_splat(by_row[r]) + even, vd_splat(sigma * sigma))
                vd_store(out + r * n_cols, vd_select(inside, vd_splat(rate), vd_splat(0)))
                even, odd = odd, even
        else:
            even, odd = even * vd_splat(rate), odd * vd_splat(rate)
            for r from 0 <= r < n_rows - 1 by 2:
                vd_store(out + r * n_cols, vd_splat(by_row[r]) * even)
                vd_store(out + (r + 1) * n_cols, vd_splat(by_row[r + 1]) * odd)
            if n_rows % 2:
                vd_store(out + (n_rows - 1) * n_cols, vd_splat(by_row[n_rows - 1]) * even)
    vd_store(pulls + n_rows * n_cols, vd_splat(0))


cdef void rank_all(
    const double* distances, index_t n_units, double rate, double reach, double* pulls
) noexcept nogil:
    cdef index_t v, u, first
    cdef vd own, other
    cdef vl rank, beaten
    for v in range(ceil_div(n_units, D_LANES)):
        first = v * D_LANES
        own, rank = vd_load(distances + first), vl_splat(0)
        for u in range(first):
            rank = rank - vd_le(vd_splat(distances[u]), own)
        for u in range(first, min(first + D_LANES, n_units)):
            other = vd_splat(distances[u])
            beaten = vd_eq(other, own) & vl_lt(vl_splat(u - first), vl_iota())
            rank = rank - (vd_lt(other, own) | beaten)
        for u in range(first + D_LANES, n_units):
            rank = rank - vd_lt(vd_splat(distances[u]), own)
        # An integer put into the low bits of 2^52 is that much more than 2^52.
        own = vd_splat(4503599627370496.0)
        own = vd_decay(vl_as_vd(vd_as_vl(own) | rank) - own, 1 / reach, vd_splat(NO_PULL * reach))
        vd_store(pulls + first, vd_splat(rate) * own)
    vd_store(pulls + n_units, vd_splat(0))


cdef double bound_on_nearest(const Units* units, index_t n_groups) noexcept nogil:
    """A distance within which lie at least `n_groups` vectors' worth of units.

    Each lane of each group has a nearest unit, and the farthest of those is the bound.
    """
    cdef index_t group, v, n_vectors = units.n_units // D_LANES
    cdef vd nearest, bound = vd_splat(-INFINITY)
    for group in range(n_groups):
        nearest, v = vd_splat(INFINITY), group
        while v < n_vectors:
            nearest, v = vd_min(vd_load(units.distances + v * D_LANES), nearest), v + n_groups
        bound = vd_max(nearest, bound)
    return -vd_lowest(-bound)


cdef void pull_by_rank(const Units* units, double rate, double reach, double* pulls) noexcept nogil:
    """Set neural gas's pulls, rate * exp(-rank / reach). Ties are ranked by index."""
    cdef index_t v, u, n_units = units.n_units, n_vectors = ceil_div(n_units, D_LANES), count = 0
    cdef double n_groups = 1 + NO_PULL * reach / <int>D_LANES
    if 8 * n_groups > n_vectors:
        rank_all(units.distances, n_units, rate, reach, pulls)
        return
    # Few ranks pull at all, so only the nearest units are ranked.
    cdef vd bound = vd_splat(bound_on_nearest(units, <index_t>n_groups))
    cdef double* near = units.scratch
    cdef double* near_pulls = near + (n_vectors + 1) * D_LANES
    cdef index_t* places = <index_t*>(near_pulls + (n_vectors + 1) * D_LANES)
    cdef unsigned found
    for v in range(n_vectors):
        vd_store(pulls + v * D_LANES, vd_splat(0))
        found = vl_bits(vd_le(vd_load(units.distances + v * D_LANES), bound))
        while found:
            u, found = v * D_LANES + lowest_bit(found), found & (found - 1)
            near[count], places[count] = units.distances[u], u
            count += u < n_units
    rank_all(near, count, rate, reach, near_pulls)
    for u in range(count):
        pulls[places[u]] = near_pulls[u]
