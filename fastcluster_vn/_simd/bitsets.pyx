"""Sets of rows, one bit a row, and their bit planes: making, intersecting and counting them."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint16_t

from fastcluster_vn._simd.vector cimport (
    D_LANES,
    F_LANES,
    count_bits,
    lowest_bit,
    prefetch,
    vd,
    vd_abs,
    vd_load,
    vd_lt,
    vd_max,
    vd_min,
    vd_splat,
    vd_store_ints,
    vi_bits,
    vi_load,
    vi_splat,
    vl,
    vl_bits,
    vl_eq,
    vl_iota,
    vl_lane,
    vl_load,
    vl_select,
    vl_splat,
    vl_store,
)

cdef double WHOLE = 6755399441055744.0  # adding and subtracting 1.5 * 2^52 rounds to an integer


cdef void interval_planes(
    const char* column,
    bint single,
    index_t step,
    index_t count,
    const double* edges,
    int n_intervals,
    int n_planes,
    index_t n_words,
    uint64_t* out,
    const char* ahead,
) noexcept nogil:
    """Write one word of each plane for up to 64 values, `step` bytes apart; prefetch `ahead`.

    Values off the grid, and missing ones, get -1 or `n_intervals`, whose bits spell no interval.
    """
    cdef double copied[64]
    cdef const double* values = copied
    cdef int32_t codes[64]
    cdef double low = edges[0], scale = n_intervals / (edges[n_intervals] - edges[0])
    cdef index_t i, chunk
    cdef int plane, nearest
    cdef uint64_t word, doubtful = 0
    cdef vd place, gap
    # In intervals, how far an edge may be from its even place: by rounding, and by float64's steps.
    cdef double slack = 0.0025 + 1e-15 * max(fabs(low), fabs(edges[n_intervals])) * scale
    for i in range(4 if single else 8):
        prefetch(ahead + 64 * i)
    if count == 64 and not single and step == sizeof(double):
        values = <const double*>column
    elif count == 64 and not single:
        for i in range(64):
            copied[i] = (<const double*>(column + i * step))[0]
    else:
        for i in range(count):
            copied[i] = (
                (<const float*>(column + i * step))[0]
                if single
                else (<const double*>(column + i * step))[0]
            )
        for i in range(count, 64):
            copied[i] = -INFINITY
    for chunk in range(64 // D_LANES):
        i = chunk * D_LANES
        place = (vd_load(values + i) - vd_splat(low)) * vd_splat(scale)
        place = vd_min(vd_max(place, vd_splat(-0.5)), vd_splat(n_intervals + 0.5))
        gap = vd_abs(place - ((place + vd_splat(WHOLE)) - vd_splat(WHOLE)))
        doubtful |= <uint64_t>vl_bits(vd_lt(gap, vd_splat(slack))) << i
        vd_store_ints(codes + i, place + vd_splat(1))
    while doubtful:  # near an edge, only comparing with it is exact
        i = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        nearest = <int>((values[i] - low) * scale + 0.5)
        codes[i] = nearest + (values[i] >= edges[nearest])
    for plane in range(n_planes):
        word = 0
        for chunk in range(64 // F_LANES):
            i = chunk * F_LANES
            word |= <uint64_t>vi_bits((vi_load(codes + i) - vi_splat(1)) << (31 - plane)) << i
        out[plane * n_words] = word


cdef void select_code(
    const uint64_t* planes, int n_planes, index_t n_words, int code, uint64_t* out
) noexcept nogil:
    """The rows whose bits, one in each plane, spell `code`."""
    cdef index_t w
    cdef int plane
    cdef uint64_t flip = <uint64_t>(code & 1) - 1
    for w in range(n_words):
        out[w] = planes[w] ^ flip
    for plane in range(1, n_planes):
        flip = <uint64_t>(code >> plane & 1) - 1
        for w in range(n_words):
            out[w] &= planes[plane * n_words + w] ^ flip


cdef inline vl carry(vl* total, vl a, vl b) noexcept nogil:
    """A full adder in each bit."""
    cdef vl odd = a ^ b, carried = (a & b) | (odd & total[0])
    total[0] = total[0] ^ odd
    return carried


cdef inline vl both(const uint64_t* a, const uint64_t* b, int at) noexcept nogil:
    return vl_load(<const int64_t*>a + at * D_LANES) & vl_load(<const int64_t*>b + at * D_LANES)


cdef inline vl add_four(vl* ones, vl* twos, const uint64_t* a, const uint64_t* b) noexcept nogil:
    cdef vl first = carry(ones, both(a, b, 0), both(a, b, 1))
    return carry(twos, first, carry(ones, both(a, b, 2), both(a, b, 3)))


cdef inline int64_t count_lanes(vl bits) noexcept nogil:
    cdef int lane
    cdef int64_t count = 0
    for lane in range(D_LANES):
        count += count_bits(vl_lane(bits, lane))
    return count


cdef inline int64_t count_both(const uint64_t* a, const uint64_t* b, index_t n) noexcept nogil:
    """Harley and Seal's count: adders fold eight vectors into one that is counted."""
    cdef vl ones = vl_splat(0), twos = ones, fours = ones, first, second
    cdef int64_t count = 0
    cdef index_t w = 0
    if n >= 8 * D_LANES:
        while w + 8 * D_LANES <= n:
            first = add_four(&ones, &twos, a + w, b + w)
            second = add_four(&ones, &twos, a + w + 4 * D_LANES, b + w + 4 * D_LANES)
            count += count_lanes(carry(&fours, first, second))
            w += 8 * D_LANES
        count = 8 * count + 4 * count_lanes(fours) + 2 * count_lanes(twos) + count_lanes(ones)
    while w < n:
        count += count_bits(a[w] & b[w])
        w += 1
    return count


cdef void count_intersections(
    const uint64_t* sets,
    index_t n_words,
    const int32_t* members,
    index_t n_groups,
    index_t size,
    uint64_t* prefixes,
    int64_t* counts,
) noexcept nogil:
    """Add to each group's count the rows that are in all of its `size` sets.

    What a group's leading members share with the group before is not intersected again.
    `prefixes` is scratch for `size` sets.
    """
    cdef index_t group, j, w, shared
    cdef const int32_t* own
    cdef const uint64_t* left
    cdef const uint64_t* right
    for group in range(n_groups):
        own = members + group * size
        shared = 0
        while group and shared < size - 1 and own[shared] == own[shared - size]:
            shared += 1
        left = sets + own[0] * n_words
        for j in range(1, size - 1):
            if j >= shared:
                right = sets + own[j] * n_words
                for w in range(n_words):
                    prefixes[j * n_words + w] = left[w] & right[w]
            left = prefixes + j * n_words
        counts[group] += count_both(left, sets + own[size - 1] * n_words, n_words)


cdef void label_bits(uint64_t rows, int64_t label, int64_t* labels, index_t room) noexcept nogil:
    """`labels` has `room` for so many rows."""
    cdef vl bits = vl_splat(1) << vl_iota()
    cdef index_t i
    if room >= 64 and count_bits(rows) * D_LANES > 32:
        for i from 0 <= i < 64 by D_LANES:
            vl_store(labels + i, vl_select(
                vl_eq(vl_splat(<int64_t>rows) & bits, bits), vl_splat(label), vl_load(labels + i)
            ))
            bits = bits << vl_splat(D_LANES)
        return
    while rows:
        labels[lowest_bit(rows)] = label
        rows &= rows - 1


cdef uint64_t BYTES[256]  # each bit in a byte of its own


cdef void fill_bytes() noexcept:
    cdef int bits
    for bits in range(1, 256):
        BYTES[bits] = BYTES[bits >> 1] << 8 | bits & 1


fill_bytes()


cdef void plane_digits(
    const uint64_t* planes, int n_planes, index_t n_words, uint8_t last, uint8_t* out
) noexcept nogil:
    """Each row's code in a byte, capped at `last`. `out` is aligned to words."""
    cdef const uint8_t* bits = <const uint8_t*>planes
    cdef uint64_t* eights = <uint64_t*>out
    cdef index_t i
    cdef int plane
    for i in range(8 * n_words):
        eights[i] = BYTES[bits[i]]
    for plane in range(1, n_planes):
        for i in range(8 * n_words):
            eights[i] |= BYTES[bits[8 * plane * n_words + i]] << plane
    for i in range(64 * n_words):
        out[i] = min(out[i], last)


cdef void count_cells(
    const uint8_t** digits, index_t n_axes, index_t n_words, index_t radix, uint32_t* table
) noexcept nogil:
    """Add rows to a histogram of two or four digits that has at most 2^16 cells."""
    cdef uint16_t cells[64]
    cdef uint16_t r = <uint16_t>radix
    cdef index_t _, j
    cdef const uint8_t* a = digits[0]
    cdef const uint8_t* b = digits[1]
    cdef const uint8_t* c = digits[n_axes - 2]
    cdef const uint8_t* d = digits[n_axes - 1]
    cdef uint16_t square = r * r if n_axes == 4 else 0
    for _ in range(n_words):
        for j in range(64):
            cells[j] = (a[j] * r + b[j]) * square + c[j] * r + d[j]
        for j in range(16):
            table[cells[4 * j]] += 1
            table[cells[4 * j + 1]] += 1
            table[cells[4 * j + 2]] += 1
            table[cells[4 * j + 3]] += 1
        a, b, c, d = a + 64, b + 64, c + 64, d + 64


cdef void sum_margins(
    const uint32_t* table, index_t height, index_t width, uint32_t* by_row, uint32_t* by_column
) noexcept nogil:
    cdef index_t i, j
    cdef uint32_t total
    for i in range(height):
        total = 0
        for j in range(width):
            total += table[i * width + j]
            by_column[j] += table[i * width + j]
        by_row[i] += total
