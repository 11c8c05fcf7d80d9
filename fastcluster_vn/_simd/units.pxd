from fastcluster_vn._core.types cimport index_t


cdef enum Measure:
    SQUARES
    PAIRED  # squares, for two rows in each sweep
    CARRIED  # the same, with each unit held as the goal less its weights
    ABSOLUTES
    ANGLES  # rows must have length 1 or 0


cdef enum:
    RUN = 8  # vectors; per-unit arrays are padded to a multiple of this, and one more


cdef struct Units:
    # A network's units across the lanes.
    index_t n_units
    index_t n_features
    Measure measure
    double* weights  # [vector][n_features][lane]
    double* distances  # or numbers in the same order; infinity in the padding
    double* slopes  # (row - unit) . onward
    const double* padding  # 0 for a unit, infinity in the padding
    double* scratch  # room for three per-unit arrays


cdef struct Sweep:
    # Units move to `goal`, then to goal + drift, and are measured from `row`. Pulls are shares of
    # the way, and 0 in the padding. The second move and `onward` are only for pairs.
    const double* goal
    double* pulls
    const double* drift
    double* drift_pulls
    const double* row
    const double* stride  # from `goal` to `row`, if CARRIED
    const double* onward  # from `row` to the row after it
    bint backwards


cdef struct Lattice:
    # Squared gaps between nodes, by the difference of their rows or columns, lowest first.
    index_t n_rows
    index_t n_cols
    bint bubble
    bint hexagonal
    const double* sq_row_gaps  # [2 * n_rows - 1]
    const double* sq_col_gaps  # [3][2 * n_cols - 1], by the difference of their rows' parities
    double* scratch  # n_rows + 2 * n_cols and three vectors


cdef index_t unit_lanes() noexcept nogil
cdef void move_and_measure(
    const Units* units, const Sweep* sweep, index_t start, index_t stop
) noexcept nogil
cdef void measure_onward(Units* units, const double* pulls, double sq_onward) noexcept nogil
cdef index_t nearest_unit(const Units* units) noexcept nogil
cdef double pull_unit(
    double* unit, const double* row, double rate, const double* anchor, index_t n_features,
    bint manhattan,
) noexcept nogil
cdef void pull_neighbours(
    const Lattice* lattice, index_t winner, double rate, double sigma, double* pulls
) noexcept nogil
cdef void pull_by_rank(const Units* units, double rate, double reach, double* pulls) noexcept nogil
