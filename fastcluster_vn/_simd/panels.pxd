from libc.stdint cimport int32_t

from fastcluster_vn._core.types cimport index_t
from fastcluster_vn._simd.codes cimport PANEL, Codes, Panel


cdef void unpack_panel(const Panel* panel, index_t first, int count, Codes* codes) noexcept nogil
cdef void pack_panel(
    const Codes* codes, const index_t* rows, int count, Panel* panel
) noexcept nogil


cdef inline void pack_run(
    const Codes* codes, index_t first, int count, Panel* panel
) noexcept nogil:
    cdef index_t rows[PANEL]
    cdef int r
    for r in range(count):
        rows[r] = first + r
    pack_panel(codes, rows, count, panel)


cdef inline int32_t* lanes_of(
    const Panel* panel, unsigned r, index_t n_words, unsigned strip
) noexcept nogil:
    """Row r's first word. A panel is a run of strips, each of word 0 of its rows, word 1, ..."""
    return panel.words + r // strip * strip * n_words + r % strip
