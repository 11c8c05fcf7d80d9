"""Laying codes across the lanes, as `code_tiles` reads them."""

from fastcluster_vn._simd.vector cimport F_LANES, flip_square, prefetch, vi, vi_load, vi_store

cdef enum:
    STRIP = 2 * F_LANES


cdef inline void lay_across(
    int32_t** rows, index_t n_words, index_t ahead, int32_t* lanes
) noexcept nogil:
    """F_LANES rows of at least as many words. The last square overlaps the one before it."""
    cdef vi square[F_LANES]
    cdef index_t r, j, top
    for top from 0 <= top < n_words by F_LANES:
        j = min(top, n_words - F_LANES)
        for r in range(F_LANES):
            square[r] = vi_load(rows[r] + j)
            if top % 16 == 0:
                prefetch(rows[r] + top + ahead)
        flip_square(square)
        for r in range(F_LANES):
            vi_store(lanes + (j + r) * STRIP, square[r])


cdef void pack_long(
    const Codes* codes, const index_t* rows, int count, Panel* panel
) noexcept nogil:
    cdef int32_t* words[F_LANES]
    cdef index_t i, first, r, ahead, n_words = codes.n_words
    for first from 0 <= first < count by F_LANES:
        # Where nearly every row is taken, the next ones are known.
        ahead = F_LANES * n_words if 0 <= rows[count - 1] - rows[0] < PANEL + 8 else 32
        for r in range(F_LANES):
            i = rows[min(first + r, count - 1)]
            words[r] = codes.words + i * n_words
            panel.halves[first + r], panel.excess[first + r] = codes.halves[i], codes.excess[i]
        lay_across(words, n_words, ahead, lanes_of(panel, first, n_words, STRIP))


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
    elif codes.n_words < F_LANES:
        pack(codes, codes.n_words, rows, count, panel)
    else:
        pack_long(codes, rows, count, panel)


cdef void unpack_panel(const Panel* panel, index_t first, int count, Codes* codes) noexcept nogil:
    """Store a panel as the rows from `first` on."""
    cdef index_t j, n_words = codes.n_words
    cdef unsigned r
    cdef const int32_t* words
    cdef int32_t* target
    for r in range(<unsigned>count):
        target = codes.words + (first + r) * n_words
        words = lanes_of(panel, r, n_words, STRIP)
        for j in range(n_words):
            target[j] = words[j * STRIP]
        codes.halves[first + r] = panel.halves[r]
        codes.excess[first + r] = panel.excess[r]
