from fastcluster_vn._core.types cimport index_t


cdef enum:
    STRIP = 8  # packed points come in strips: this many of column 0, then of column 1, ...


cdef enum Term:  # what the columns of two rows add up to: the "reduced" distance
    SQUARES
    ABSOLUTES
    LARGEST
    POWERS
    UNEQUAL
    BITS  # Jaccard's distance; each float64 is 64 flags
    GOWER


cdef enum Finish:  # the rising function that turns a reduced distance into the distance
    AS_IS
    SQUARE_ROOT
    ROOT
    DIVIDE
    ARC  # from the squared chord of a unit sphere


cdef struct Formula:
    Term term
    Finish finish
    index_t n_features
    double p
    double scale  # DIVIDE's divisor, ARC's radius, or GOWER's value where no column counts
    # GOWER, for each column: its weight, the cap on a difference, and the sum of the two values
    # that must be passed for the column to count.
    const double* weights
    const double* caps
    const double* floors


cdef double reduced_pair(const Formula* f, const double* x, const double* y) noexcept nogil
cdef void reduced_rows(
    const Formula* f, const double** rows, index_t n_rows, const double* strips, index_t start,
    index_t stop, double* out, index_t out_step
) noexcept nogil
cdef void distance_rows(
    const Formula* f, const double** rows, index_t n_rows, const double* strips, index_t start,
    index_t stop, double* out, index_t out_step
) noexcept nogil
cdef void finish_all(const Formula* f, double* values, index_t count) noexcept nogil
cdef double power_of(double x, double p) noexcept nogil


cdef inline Formula norm_formula(double order, index_t n_features) noexcept nogil:
    """For sums of |difference| ** order."""
    cdef Term term = SQUARES if order == 2 else ABSOLUTES if order == 1 else POWERS
    return Formula(term, AS_IS, n_features, order, 1, NULL, NULL, NULL)
