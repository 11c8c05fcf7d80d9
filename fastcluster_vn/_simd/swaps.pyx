"""The sums from which k-medoids reads the change in cost of every swap.

Candidates lie across the lanes, so nothing is scattered or masked, and each candidate's sum has
the same bits on every instruction set.
"""

from fastcluster_vn._core.types cimport floating
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    prefetch,
    vd,
    vd_load,
    vd_max,
    vd_min,
    vd_splat,
    vd_store,
    vd_widen,
)

cdef enum:
    AHEAD = 6  # rows: they lie too far apart for the processor to foresee


cdef inline void add_share(
    const floating* distances, const char* next_row, const Share* share, bint gains,
    const Sums* sums
) noexcept nogil:
    cdef double* shared = sums.shared
    cdef double* own = shared + (share.slot + 1) * sums.step
    cdef vd weight = vd_splat(share.weight), low = vd_splat(share.low), zero = vd_splat(0)
    cdef vd rise, above, high = vd_splat(share.high)
    cdef index_t j, v, first = 0, count = sums.count
    cdef double change
    while first + 8 <= count:
        prefetch(next_row + first * sizeof(floating))
        for v in range(8 // D_LANES):
            j = first + v * D_LANES
            rise = vd_min(vd_widen(distances + j), high) - low
            above = vd_max(rise, zero)
            vd_store(own + j, vd_load(own + j) + weight * above)
            if gains:
                vd_store(shared + j, vd_load(shared + j) + weight * (rise - above))
        first += 8
    for j in range(first, count):
        change = min(<double>distances[j], share.high) - share.low
        own[j] += share.weight * max(change, 0.0)
        if gains:
            shared[j] += share.weight * min(change, 0.0)


cdef inline void add_rows(
    const floating* distances, index_t row_step, const index_t* rows, index_t n_rows,
    const Share* shares, const Sums* sums
) noexcept nogil:
    cdef index_t r, t, later
    cdef const char* row
    cdef const char* next_row
    for r in range(n_rows):
        later = min(r + AHEAD, n_rows - 1)
        row = <const char*>distances + (r if rows == NULL else rows[r]) * row_step
        next_row = <const char*>distances + (later if rows == NULL else rows[later]) * row_step
        for t in range(2 * r, 2 * r + 2):
            if shares[t].weight == 0:
                continue
            if shares[t].gains:
                add_share(<const floating*>row, next_row, shares + t, True, sums)
            else:
                add_share(<const floating*>row, next_row, shares + t, False, sums)


cdef void add_shares(
    const char* distances, index_t row_step, bint single, const index_t* rows, index_t n_rows,
    const Share* shares, const Sums* sums
) noexcept nogil:
    if single:
        add_rows(<const float*>distances, row_step, rows, n_rows, shares, sums)
    else:
        add_rows(<const double*>distances, row_step, rows, n_rows, shares, sums)


cdef void least_changes(const Sums* sums, index_t n_slots, double* out) noexcept nogil:
    cdef index_t j, slot, count = sums.count
    cdef const double* line = sums.shared + sums.step
    for j in range(count):
        out[j] = line[j] if n_slots else 0
    for slot in range(1, n_slots):
        line = sums.shared + (slot + 1) * sums.step
        j = 0
        while j + D_LANES <= count:
            vd_store(out + j, vd_min(vd_load(out + j), vd_load(line + j)))
            j += D_LANES
        for j in range(j, count):
            out[j] = min(out[j], line[j])
    for j in range(count):
        out[j] += sums.shared[j]
