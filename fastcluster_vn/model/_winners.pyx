"""Winner-take-all training that mostly knows each row's winner beforehand.

A search has labelled all rows for the units as they stood, and says by how much each winner led.
It still wins while that lead exceeds its own drift since then plus the largest drift of any unit.
So most rows cost one unit's update, and only the rest are measured from every unit.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport Arena, Rows, address, get_row, rows_of
from fastcluster_vn._core.types cimport index_t, round_up
from fastcluster_vn._search.nearest_base cimport CenterSearch
from fastcluster_vn._simd.distances cimport STRIP, reduced_rows
from fastcluster_vn._simd.packing cimport pack_rows
from fastcluster_vn._simd.row_ops cimport row_costs
from fastcluster_vn._simd.tiles cimport Tile, lower_least
from fastcluster_vn._simd.units cimport pull_unit
from fastcluster_vn._simd.vector cimport prefetch
from fastcluster_vn.model.decay cimport Decay, decay_of, decayed

cdef enum:
    WINDOW = 256  # rows, after which the largest drift is found again
    MOST_DOUBTS = 100  # in a window; with more, sweeps that serve two rows at once are faster
    AHEAD = 8  # rows
    LONG_ROW = 48  # columns, from which summing along a unit is faster than packing it


cdef struct Units:
    Rows rows
    double* strips  # a copy, for measuring; each strip is packed again when it is needed
    bint* is_stale  # by strip
    double* costs


cdef index_t measured_winner(CenterSearch search, Units* units, const double* row) noexcept nogil:
    cdef index_t first, winner = 0, k = units.rows.n_samples, d = units.rows.n_features
    cdef double least = INFINITY
    cdef double* strip
    if d >= LONG_ROW:
        row_costs(&units.rows, 0, k, row, NULL, search.order == 1, NULL, units.costs)
    else:
        for first from 0 <= first < k by STRIP:
            if units.is_stale[first // STRIP]:
                strip = units.strips + first * d
                pack_rows(&units.rows, NULL, first, min(k - first, STRIP), NULL, strip)
                units.is_stale[first // STRIP] = False
        reduced_rows(&search.formula, &row, 1, units.strips, 0, round_up(k, STRIP), units.costs, 0)
    cdef Tile tile = Tile(units.costs, 0, 1, k)
    lower_least(&tile, 0, &winner, &least)
    return winner


def follow_leads(CenterSearch search not None, const index_t[::1] order, weights, wins, schedule):
    """Show the search's dense rows `order` to the units `weights`, which start at its centres.

    `weights` and `wins` are changed in place. Returns how many rows were shown before too many
    leads had run out.
    """
    cdef Arena arena = Arena()
    cdef Units units
    units.rows = rows_of(weights)
    cdef Rows X = search.X.rows
    cdef index_t k = search.n_centers, d = X.n_features, n_rows = order.shape[0]
    if weights.shape != (k, d) or weights.dtype != float or wins.shape != (k,):
        raise ValueError(f"Weights of shape {weights.shape} do not suit the search.")
    units.strips = <double*>arena.empty(round_up(k, STRIP) * min(d, LONG_ROW), sizeof(double))
    units.costs = <double*>arena.empty(round_up(k, STRIP), sizeof(double))
    units.is_stale = <bint*>arena.empty(k // STRIP + 1, sizeof(bint))
    cdef double* unit = <double*>address(weights)
    cdef double* drifts = <double*>arena.zeros(k, sizeof(double))
    cdef double* buffer = <double*>arena.empty(d, sizeof(double))
    cdef index_t* won = <index_t*>address(wins)
    cdef const int32_t* label = search.label
    cdef const float* lead = search.gap
    cdef const double* anchor = search.center
    cdef const double* row
    cdef Decay rates = decay_of(schedule.rate)
    cdef double n_done = schedule.n_done, last_step = max(schedule.n_steps - 1, 1)
    cdef double largest, scale = search.scale * (1 + 1e-9)
    cdef index_t t, i, u, stop, start = 0, n_doubts = 0
    cdef bint manhattan = search.order == 1
    with nogil:
        for u in range(k // STRIP + 1):
            units.is_stale[u] = True
        while start < n_rows and n_doubts <= MOST_DOUBTS:
            stop, n_doubts, largest = min(start + WINDOW, n_rows), 0, 0
            for u in range(k):
                largest = max(largest, drifts[u])
            for t in range(start, stop):
                i = order[min(t + AHEAD, n_rows - 1)]
                prefetch(X.data + i * X.row_step)
                prefetch(label + i)
                prefetch(lead + i)
                i = order[t]
                row, u = get_row(&X, i, buffer), label[i]
                if not lead[i] > drifts[u] + largest:
                    u = measured_winner(search, &units, row)
                    n_doubts += 1
                drifts[u] = scale * pull_unit(
                    unit + u * d, row, decayed(&rates, (n_done + t) / last_step), anchor + u * d,
                    d, manhattan,
                )
                largest = max(largest, drifts[u])
                won[u] += 1
                units.is_stale[u // STRIP] = True
            search.run.advance(stop - start)
            start = stop
    return start
