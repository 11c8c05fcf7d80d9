"""Rounding rows to int16 codes."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from fastcluster_vn._core.arrays cimport (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Rows,
    copy_row,
    get_row,
    stored,
)
from fastcluster_vn._core.types cimport floating, index_t
from fastcluster_vn._simd.panels cimport lanes_of, pack_run, unpack_panel
from fastcluster_vn._simd.vector cimport *

cdef enum:
    STRIP = 2 * F_LANES


cdef inline void spread_columns(
    const stored* data, const Rows* X, const index_t* rows, int first, int count,
    const Frame* frame, float* values,
) noexcept nogil:
    """A vector's worth of rows together, so that each column is converted as one."""
    cdef const stored* row[16]
    cdef double column[16]
    cdef index_t j, step = X.column_step // <index_t>sizeof(stored)
    cdef vd origin, scale = vd_splat(frame.scale)
    cdef int lane
    for lane in range(F_LANES):
        row[lane] = <const stored*>(
            <const char*>data + rows[min(first + lane, count - 1)] * X.row_step
        )
        prefetch(<const char*>row[lane] + PANEL * X.row_step)
    for j in range(X.n_features):
        origin = vd_splat(frame.origin[j])
        for lane in range(F_LANES):
            column[lane] = <double>row[lane][j * step]
        for lane from 0 <= lane < F_LANES by D_LANES:
            vd_store_floats(values + j * F_LANES + lane, (vd_load(column + lane) - origin) * scale)


cdef float draw_in(
    const Rows* X, index_t i, const Frame* frame, float* values, index_t step, double* row
) noexcept nogil:
    """Replace a row that lies outside by the nearest point inside; returns how far that is.

    This never takes two rows further apart, so lower bounds on their distance still hold.
    """
    cdef index_t j
    cdef double size = 0, excess = 0, reach = frame.radius / frame.scale, inside
    copy_row(X, i, row)
    for j in range(X.n_features):
        row[j] -= frame.origin[j]
        size += row[j] * row[j]
    size = sqrt(size)
    for j in range(X.n_features):
        if not size < INFINITY:
            inside, excess = 0, INFINITY
        elif frame.weight:
            inside = min(max(row[j], -reach), reach)
            excess += fabs(row[j] - inside)
        else:
            inside, excess = row[j] * min(1.0, reach / size), max(0.0, size - reach)
        values[j * step] = <float>(inside * frame.scale)
    excess *= frame.scale * 1.000001
    return <float>excess if excess < 1e30 else INFINITY


cdef struct Tally:
    # Of the values that have been coded, lane by lane.
    vf sq_size
    vf largest
    vi twice_half


cdef inline Tally new_tally() noexcept nogil:
    cdef Tally tally
    tally.sq_size, tally.largest, tally.twice_half = vf_splat(0), vf_splat(0), vi_splat(0)
    return tally


cdef inline void measure(vf x, Tally* tally) noexcept nogil:
    tally.sq_size = tally.sq_size + x * x
    tally.largest = vf_max(tally.largest, vf_abs(x))


cdef inline unsigned lanes_inside(
    const Tally* tally, index_t n_terms, const Frame* frame
) noexcept nogil:
    cdef vf size = tally.sq_size, radius = vf_splat(frame.radius)
    if frame.weight:
        return vi_bits(vf_le(tally.largest, radius) & vf_le(size, size))
    # The sum has rounded; a row this near the edge is measured again in float64.
    return vi_bits(vf_le(size * vf_splat(1 + 1.2e-7 * (n_terms + 18)), radius * radius))


cdef inline vi rounded(vf x) noexcept nogil:
    """The nearest integer, in the low 16 bits."""
    return vf_as_vi(x + vf_splat(12582912.0)) & vi_splat(0xFFFF)


cdef inline void add_word(vi word, const Frame* frame, Tally* tally) noexcept nogil:
    cdef vi factor = vi_splat(frame.weight * 0x10001) if frame.weight else word
    tally.twice_half = tally.twice_half + vi_dot_pairs(word, factor)


cdef inline vd shifted(const floating* row, index_t j, const Frame* frame) noexcept nogil:
    return (vd_widen(row + j) - vd_load(frame.origin + j)) * vd_splat(frame.scale)


cdef inline void encode_values(
    const floating* row, index_t j, vi fresh, bint shifts, const Frame* frame, int16_t* code,
    Tally* tally,
) noexcept nogil:
    """A vector's worth from column j on, of which only the `fresh` lanes are tallied."""
    cdef vf x
    if shifts:
        x = vf_from_vds(shifted(row, j, frame), shifted(row, j + F_LANES - D_LANES, frame))
    else:
        x = vf_load(<const float*>row + j)
    vi_store_shorts(code + j, rounded(x))
    x = vf_select(fresh, x, vf_splat(0))
    measure(x, tally)
    add_word(rounded(x), frame, tally)


cdef inline Tally encode_row(
    const floating* row, index_t n_features, bint shifts, const Frame* frame, index_t ahead,
    int16_t* code,
) noexcept nogil:
    """Unless it `shifts`, the row is float32 and in the frame already."""
    cdef Tally tally = new_tally()
    cdef index_t at, j, last = n_features - F_LANES
    for j from 0 <= j < last by F_LANES:
        for at from 0 <= at < F_LANES * <index_t>sizeof(floating) by 64:
            prefetch(<const char*>(row + j) + ahead + at)
        encode_values(row, j, vi_splat(-1), shifts, frame, code, &tally)
    cdef vi fresh = vi_le(vi_splat(-n_features & (F_LANES - 1)), vi_iota())
    encode_values(row, last, fresh, shifts, frame, code, &tally)
    return tally


cdef void encode_by_rows(
    const Rows* X, const index_t* rows, int count, const Frame* shared, Codes* codes, index_t first,
    double* scratch,
) noexcept nogil:
    """Each row along the lanes."""
    cdef Frame frame = shared[0]
    cdef index_t i, r, d = X.n_features, ahead = 2 * X.row_step
    cdef float* values = <float*>(scratch + d)
    cdef const float* floats
    cdef int16_t* code
    cdef Tally tally
    for r in range(first, first + count):
        i, code = rows[r - first], <int16_t*>(codes.words + r * codes.n_words)
        code[2 * codes.n_words - 1], codes.excess[r] = 0, 0
        if X.item == FLOAT32:
            floats = <const float*>(X.data + i * X.row_step)
            tally = encode_row(floats, d, True, &frame, ahead, code)
        else:
            tally = encode_row(get_row(X, i, scratch), d, True, &frame, ahead, code)
        tally.sq_size = sum_of_lanes(tally.sq_size)
        if lanes_inside(&tally, d // F_LANES + 1, &frame) != (1U << F_LANES) - 1:
            codes.excess[r] = draw_in(X, i, &frame, values, 1, scratch)
            tally = encode_row(<const float*>values, d, False, &frame, 0, code)
        codes.halves[r] = vi_sum(tally.twice_half) >> 1


cdef inline void encode_by_columns(
    const Rows* X, const index_t* rows, int count, const Frame* frame, Panel* panel, double* scratch
) noexcept nogil:
    cdef index_t j, i, n_features = X.n_features, n_words = (n_features + 1) // 2
    cdef float* values = <float*>scratch
    cdef double* buffer = scratch + 8 * (n_features + 1)
    cdef int32_t* words
    cdef int first, lane
    cdef unsigned outside
    cdef vi word
    cdef Tally tally
    vi_store(<int32_t*>values + n_features * F_LANES, vi_splat(0))
    for first from 0 <= first < (count + STRIP - 1) // STRIP * STRIP by F_LANES:
        vf_store(panel.excess + first, vf_splat(0))
        if X.item == FLOAT64:
            spread_columns(<const double*>X.data, X, rows, first, count, frame, values)
        elif X.item == FLOAT32:
            spread_columns(<const float*>X.data, X, rows, first, count, frame, values)
        elif X.item == INT64:
            spread_columns(<const int64_t*>X.data, X, rows, first, count, frame, values)
        elif X.item == INT32:
            spread_columns(<const int32_t*>X.data, X, rows, first, count, frame, values)
        else:
            spread_columns(<const uint8_t*>X.data, X, rows, first, count, frame, values)
        tally = new_tally()
        for j in range(n_features):
            measure(vf_load(values + j * F_LANES), &tally)
        outside = ~lanes_inside(&tally, n_features, frame) & ((1 << F_LANES) - 1)
        while outside:
            lane = lowest_bit(outside)
            outside &= outside - 1
            i = rows[min(first + lane, count - 1)]
            panel.excess[first + lane] = draw_in(X, i, frame, values + lane, F_LANES, buffer)
        words = lanes_of(panel, first, n_words, STRIP)
        for j in range(n_words):
            word = rounded(vf_load(values + 2 * j * F_LANES))
            word = word | (rounded(vf_load(values + (2 * j + 1) * F_LANES)) << 16)
            vi_store(words + j * STRIP, word)
            add_word(word, frame, &tally)
        vi_store(panel.halves + first, tally.twice_half >> 1)


cdef inline bint has_long_rows(const Rows* X) noexcept nogil:
    return X.n_features >= 32 and X.packed


cdef void encode_panel(
    const Rows* X, const index_t* rows, int count, const Frame* frame, Panel* panel, double* scratch
) noexcept nogil:
    """Code these rows straight into a panel."""
    if not has_long_rows(X):
        encode_by_columns(X, rows, count, frame, panel, scratch)
        return
    cdef int32_t halves[PANEL]
    cdef float excess[PANEL]
    cdef Codes codes
    codes.words, codes.n_words = <int32_t*>(scratch + 2 * X.n_features), (X.n_features + 1) // 2
    codes.halves, codes.excess = halves, excess
    encode_by_rows(X, rows, count, frame, &codes, 0, scratch)
    pack_run(&codes, 0, count, panel)


cdef void encode_rows(
    const Rows* X, index_t first, int count, const Frame* frame, Codes* codes, Panel* panel,
    double* scratch,
) noexcept nogil:
    """Store the codes of up to PANEL rows from `first` on. `panel` is only room to work in."""
    cdef index_t rows[PANEL]
    cdef int r
    for r in range(count):
        rows[r] = first + r
    if has_long_rows(X):
        encode_by_rows(X, rows, count, frame, codes, first, scratch)
    else:
        encode_by_columns(X, rows, count, frame, panel, scratch)
        unpack_panel(panel, first, count, codes)
