from libc.stdint cimport uint64_t

from fastcluster_vn._core.types cimport index_t


cdef enum:
    TILE_STEP = 24  # a tile's capacity is a multiple of this
    MAX_TILE = 240
    NARROW = 4  # the moments of up to this many features come from `columns`, not `source`


cdef enum Shape:
    # Of a component's precision factor, and of the second moments to gather.
    NONE
    SPHERICAL
    DIAGONAL
    FULL


cdef struct Components:
    # Component c maps a row to factors[c] @ (row - origin) + shifts[c], whose square is wanted.
    index_t n_components
    index_t n_features
    Shape shape
    const double* factors  # F with precision F'F: lower triangles, diagonals or single numbers
    index_t factor_step  # from one component's factor to the next
    const double* shifts  # [n_components][n_features]; the first component's are 0
    const double* origins  # one for all, or one for each component
    bint apart  # each component has its own origin
    const double* at_means  # -2 times the log of the weighted density at the mean
    const double* cutoffs  # a log density this far below a row's highest is left out
    const double* whitener  # NULL, or a factor that maps each row less the origin beforehand


cdef struct Tile:
    # Up to `capacity` rows and what is known of them. Per-row arrays have `capacity` items.
    index_t capacity
    index_t count
    index_t width  # `padded_width(n_features)`
    double* rows  # [capacity][width], zero in the padding
    const double* source  # where the rows are read: there, or in place if they need no padding
    index_t source_step
    double* columns  # the same in strips: [strip][n_features][rows of a strip]
    double* scratch  # [capacity][scratch_width(n_features)]
    # [n_components][capacity]: -2 log(weighted density), then each density over the row's highest
    double* densities
    double* lowest  # of a row's -2 logs
    double* totals  # of a row's ratios
    double* scales  # what turns a row's ratios into weighted responsibilities
    uint64_t* live  # for each component, a bit for each vector of rows that may pass the cutoff


cdef index_t padded_width(index_t n_features) noexcept nogil
cdef index_t scratch_width(index_t n_features) noexcept nogil
cdef index_t largest_tile() noexcept nogil
cdef void log_densities(const Components* model, Tile* tile) noexcept nogil
cdef void most_likely(const Components* model, const Tile* tile, index_t* labels) noexcept nogil
cdef void exponentiate(const Components* model, Tile* tile) noexcept nogil
cdef void set_scales(Tile* tile, const double* weights) noexcept nogil
cdef void write_shares(const Components* model, const Tile* tile, double* out) noexcept nogil
