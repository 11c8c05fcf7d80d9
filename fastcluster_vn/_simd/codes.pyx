"""Rounding rows to int16 codes, and laying codes across the lanes for `code_tiles`."""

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
from fastcluster_vn._core.types cimport floating, index_t, round_up
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    F_LANES,
    lowest_bit,
    prefetch,
    vd,
    vd_load,
    vd_load_floats,
    vd_splat,
    vd_store_floats,
    vf,
    vf_abs,
    vf_as_vi,
    vf_lane,
    vf_le,
    vf_load,
    vf_max,
    vf_splat,
    vf_store,
    vi,
    vi_bits,
    vi_dot_pairs,
    vi_load,
    vi_splat,
    vi_store,
    vi_sum,
)

cdef enum:
    STRIP = 2 * F_LANES  # a panel is a run of strips; a strip holds word 0 of its rows, word 1, ...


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


cdef inline unsigned lanes_inside(
    const float* values, index_t n_vectors, const Frame* frame, bint is_one_row
) noexcept nogil:
    """A bit for each row that is within the frame: one in each lane, or one across them all."""
    cdef index_t j
    cdef vf x, size = vf_splat(0), largest = vf_splat(0), radius = vf_splat(frame.radius)
    for j in range(n_vectors):
        x = vf_load(values + j * F_LANES)
        size = size + x * x
        largest = vf_max(largest, vf_abs(x))
    if frame.weight:
        return vi_bits(vf_le(largest, radius) & vf_le(size, size))
    cdef float total = 0
    for j in range(F_LANES if is_one_row else 0):
        total += vf_lane(size, j)
    size = vf_splat(total) if is_one_row else size
    # The sum has rounded; a row this near the edge is measured again in float64.
    return vi_bits(vf_le(size * vf_splat(1 + 1.2e-7 * (n_vectors + 18)), radius * radius))


cdef inline vi rounded(const float* values) noexcept nogil:
    """The low 16 bits are the nearest integer."""
    return vf_as_vi(vf_load(values) + vf_splat(12582912.0))


cdef inline vi twice_halves(vi word, const Frame* frame) noexcept nogil:
    return vi_dot_pairs(word, vi_splat(frame.weight * 0x10001) if frame.weight else word)


cdef inline void shift_row(
    const floating* row, index_t n_features, const Frame* frame, const char* next_row, float* values
) noexcept nogil:
    cdef const double* origin = frame.origin
    cdef vd x, scale = vd_splat(frame.scale)
    cdef index_t j, first = 0
    while first + 16 <= n_features:
        for j from 0 <= j < 16 * <index_t>sizeof(floating) by 64:
            prefetch(next_row + first * sizeof(floating) + j)
        for j from first <= j < first + 16 by D_LANES:
            if floating is float:
                x = vd_load_floats(row + j)
            else:
                x = vd_load(row + j)
            vd_store_floats(values + j, (x - vd_load(origin + j)) * scale)
        first += 16
    for j in range(first, n_features):
        values[j] = <float>((row[j] - origin[j]) * frame.scale)


cdef inline void encode_by_rows(
    const Rows* X, const index_t* rows, int count, const Frame* frame, Panel* panel, double* scratch
) noexcept nogil:
    """Each row along the lanes; only its finished words are laid across them."""
    cdef index_t j, i, n_features = X.n_features, n_words = (n_features + 1) // 2
    cdef index_t padded = round_up(n_features, 32)
    cdef float* values = <float*>scratch
    cdef int32_t* integers = <int32_t*>(values + padded)
    cdef int32_t* row_words = integers + padded
    cdef double* buffer = scratch + 2 * padded
    cdef const char* row
    cdef int32_t* words
    cdef unsigned r
    cdef vi total
    for j in range(n_features, padded):
        values[j] = 0
    for r in range(<unsigned>count):
        i, row = rows[r], X.data + rows[r] * X.row_step
        if X.item == FLOAT32:
            shift_row(<const float*>row, n_features, frame, row + 2 * X.row_step, values)
        else:
            shift_row(get_row(X, i, buffer), n_features, frame, row + 2 * X.row_step, values)
        panel.excess[r] = 0
        if lanes_inside(values, padded // F_LANES, frame, True) != (1U << F_LANES) - 1:
            panel.excess[r] = draw_in(X, i, frame, values, 1, buffer)
        for j from 0 <= j < padded by F_LANES:
            vi_store(integers + j, rounded(values + j))
        for j in range(padded):
            (<int16_t*>row_words)[j] = <int16_t>integers[j]
        total = vi_splat(0)
        for j from 0 <= j < n_words by F_LANES:
            total = total + twice_halves(vi_load(row_words + j), frame)
        panel.halves[r] = vi_sum(total) >> 1
        words = panel.words + r // STRIP * STRIP * n_words + r % STRIP
        for j in range(n_words):
            words[j * STRIP] = row_words[j]


cdef inline void encode_by_columns(
    const Rows* X, const index_t* rows, int count, const Frame* frame, Panel* panel, double* scratch
) noexcept nogil:
    cdef index_t j, i, n_features = X.n_features, n_words = (n_features + 1) // 2
    cdef float* values = <float*>scratch
    cdef double* buffer = scratch + 8 * (n_features + 1)
    cdef int32_t* words
    cdef int first, lane
    cdef unsigned outside
    cdef vi word, total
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
        outside = ~lanes_inside(values, n_features, frame, False) & ((1 << F_LANES) - 1)
        while outside:
            lane = lowest_bit(outside)
            outside &= outside - 1
            i = rows[min(first + lane, count - 1)]
            panel.excess[first + lane] = draw_in(X, i, frame, values + lane, F_LANES, buffer)
        words = panel.words + first // STRIP * STRIP * n_words + first % STRIP
        total = vi_splat(0)
        for j in range(n_words):
            word = rounded(values + 2 * j * F_LANES) & vi_splat(0xFFFF)
            word = word | ((rounded(values + (2 * j + 1) * F_LANES) & vi_splat(0xFFFF)) << 16)
            vi_store(words + j * STRIP, word)
            total = total + twice_halves(word, frame)
        vi_store(panel.halves + first, total >> 1)


cdef void encode_panel(
    const Rows* X, const index_t* rows, int count, const Frame* frame, Panel* panel, double* scratch
) noexcept nogil:
    """Code these rows straight into a panel. `scratch` holds 9 * (n_features + 1) doubles."""
    if X.n_features < 32 or not X.packed:
        encode_by_columns(X, rows, count, frame, panel, scratch)
    else:
        encode_by_rows(X, rows, count, frame, panel, scratch)


cdef inline void pack(
    const Codes* codes, index_t n_words, const index_t* rows, int count, Panel* panel
) noexcept nogil:
    cdef index_t j, i, r, first
    cdef const int32_t* source
    cdef int32_t* words
    cdef const int32_t* all_words = codes.words
    cdef const int32_t* halves = codes.halves
    cdef const float* excess = codes.excess
    for first from 0 <= first < count by STRIP:
        words = panel.words + first * (n_words - 1)
        for r in range(first, min(first + STRIP, count)):
            i = rows[r]
            source = all_words + i * n_words
            if n_words > 2:  # a guess at the next panel's rows
                prefetch(source + (rows[count - 1] - rows[0] + 1) * n_words)
            for j in range(n_words):
                words[j * STRIP + r] = source[j]
            panel.halves[r] = halves[i]
            panel.excess[r] = excess[i]


cdef void pack_panel(
    const Codes* codes, const index_t* rows, int count, Panel* panel
) noexcept nogil:
    """Lay up to PANEL stored codes across the lanes. Start with `panel` zeroed."""
    if codes.n_words == 1:
        pack(codes, 1, rows, count, panel)
    elif codes.n_words == 2:
        pack(codes, 2, rows, count, panel)
    elif codes.n_words == 3:
        pack(codes, 3, rows, count, panel)
    elif codes.n_words == 4:
        pack(codes, 4, rows, count, panel)
    elif codes.n_words == 5:
        pack(codes, 5, rows, count, panel)
    else:
        pack(codes, codes.n_words, rows, count, panel)


cdef void unpack_panel(const Panel* panel, index_t first, int count, Codes* codes) noexcept nogil:
    """Store a panel as the rows from `first` on."""
    cdef index_t j, n_words = codes.n_words
    cdef unsigned r
    cdef const int32_t* words
    cdef int32_t* target
    for r in range(<unsigned>count):
        target = codes.words + (first + r) * n_words
        words = panel.words + r // STRIP * STRIP * n_words + r % STRIP
        for j in range(n_words):
            target[j] = words[j * STRIP]
        codes.halves[first + r] = panel.halves[r]
        codes.excess[first + r] = panel.excess[r]
