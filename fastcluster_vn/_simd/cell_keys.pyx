"""The keys of STING's cells, for the usual grid: 30 bits or fewer, and no offsets."""

from libc.stdint cimport int32_t

from fastcluster_vn._core.arrays cimport FLOAT32
from fastcluster_vn._core.types cimport floating
from fastcluster_vn._simd.vector cimport (
    D_LANES,
    F_LANES,
    vd,
    vd_le,
    vd_load,
    vd_lt,
    vd_min,
    vd_select,
    vd_splat,
    vd_store_ints,
    vi,
    vi_load,
    vi_lt,
    vi_splat,
    vi_store,
)


cdef inline void read_column(
    const floating* first, index_t step, index_t count, double* values
) noexcept nogil:
    cdef index_t i
    if step == sizeof(floating):
        for i in range(count):
            values[i] = first[i]
    else:
        for i in range(count):
            values[i] = (<const floating*>(<const char*>first + i * step))[0]


cdef inline vi spread(vi bits, index_t n_axes) noexcept nogil:
    """Each lane's bits, placed `n_axes` apart."""
    if n_axes == 2:
        bits = (bits | bits << 8) & vi_splat(0x00FF00FF)
        bits = (bits | bits << 4) & vi_splat(0x0F0F0F0F)
        bits = (bits | bits << 2) & vi_splat(0x33333333)
        return (bits | bits << 1) & vi_splat(0x55555555)
    if n_axes == 3:
        bits = (bits | bits << 16) & vi_splat(0x030000FF)
        bits = (bits | bits << 8) & vi_splat(0x0300F00F)
        bits = (bits | bits << 4) & vi_splat(0x030C30C3)
        return (bits | bits << 2) & vi_splat(0x09249249)
    return bits


cdef void short_keys(
    const Rows* X, const Axis* axes, index_t start, index_t count, int64_t* keys
) noexcept nogil:
    """For up to TILE float rows; negative outside the root."""
    cdef double values[TILE + 16]
    cdef int32_t cells[TILE + 16]
    cdef int32_t narrow[TILE + 16]
    cdef index_t i, j, n_axes = X.n_features, padded = (count + 15) & ~15
    cdef const char* first
    cdef vd x, place, low, high, scale, last, side, outside = vd_splat(-1)
    cdef vi cell, key
    for i in range(count, padded):
        values[i] = 0
    for j in range(n_axes):
        first = X.data + start * X.row_step + j * X.column_step
        if X.item == FLOAT32:
            read_column(<const float*>first, X.row_step, count, values)
        else:
            read_column(<const double*>first, X.row_step, count, values)
        low, high, scale = vd_splat(axes[j].low), vd_splat(axes[j].high), vd_splat(axes[j].scale)
        last, side = vd_splat(axes[j].last), vd_splat(axes[j].side)
        for i from 0 <= i < padded by D_LANES:
            x = vd_load(values + i)
            place = (x - low) * scale
            place = vd_select(vd_le(x, high), vd_min(place, last), place)
            place = vd_select(vd_le(vd_splat(0), place) & vd_lt(place, side), place, outside)
            vd_store_ints(cells + i, place)
        for i from 0 <= i < padded by F_LANES:
            cell = vi_load(cells + i)
            key = spread(cell & vi_splat(<int32_t>axes[j].side - 1), n_axes)
            key = key << <int>(n_axes - 1 - j) | vi_lt(cell, vi_splat(0))
            if j:
                key = key | vi_load(narrow + i)
            vi_store(narrow + i, key)
    for i in range(count):
        keys[i] = narrow[i]
