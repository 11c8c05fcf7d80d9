"""Sorts points of up to three dimensions by grid cell, as `_simd/cell_runs.pxd` describes.

Only occupied cells exist. The grid compares every pair in neighbouring cells, without a branch, so
it beats a tree while the cells are lightly filled, and `cell_grid` makes one only then.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.string cimport memset

from fastcluster_vn._core.arrays cimport Rows, address, get_row, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.random cimport random_below
from fastcluster_vn._core.sorting cimport Keyed, sort_keyed, sort_keyed_parallel
from fastcluster_vn._core.types cimport index_t, round_up
from fastcluster_vn._search.points cimport DENSE, Points
from fastcluster_vn._simd.cell_runs cimport BATCH, LOOK_AHEAD, SLICES

from fastcluster_vn._core.ranges import column_ranges

cdef enum:
    BLOCK = 8192

# Cells are wider than the radius by more than a coordinate's rounding over this many of them.
cdef double MARGIN = 1 + 1e-5
cdef double MOST_ON_AXIS = 2.0**32
cdef double MOST_CELLS = 2.0**62
# By dimension: where the grid and the tree took the same time, on uniform and on clustered points.
MOST_CROWDING = {1: 48, 2: 12, 3: 4.5}


cdef struct Layout:
    Rows X
    index_t n_axes
    index_t axes[3]  # the columns that make the key
    double lows[3]
    double scales[3]  # cells to a unit
    uint64_t sizes[3]  # with empty cells at both ends
    Keyed* cells
    double* columns
    index_t stride


cdef bint lay_out(Layout* layout, ranges, double side, index_t without) except -1:
    """Whether cells of this side, along all columns but one or all, can be numbered in one word."""
    cdef const double* lows = <const double*>address(ranges[0])
    cdef const double* highs = <const double*>address(ranges[1])
    cdef double size, total = 1
    cdef index_t j, column, per_radius
    layout.n_axes = layout.X.n_features - (without >= 0)
    for j in range(layout.n_axes):
        layout.axes[j] = column = j + (0 <= without <= j)
        per_radius = SLICES if j == layout.n_axes - 1 else 1
        layout.lows[j], layout.scales[j] = lows[column], per_radius / side
        size = (highs[column] - lows[column]) * layout.scales[j] + 2 * SLICES + 2
        total *= size
        if size > MOST_ON_AXIS or total > MOST_CELLS:
            return False
        layout.sizes[j] = <uint64_t>size
    return True


cdef inline uint64_t key_of(const Layout* layout, index_t i) noexcept nogil:
    cdef double buffer[3]
    cdef const double* row = get_row(&layout.X, i, buffer)
    cdef uint64_t key = 0
    cdef index_t j
    for j in range(layout.n_axes):
        key *= layout.sizes[j]
        key += <int64_t>((row[layout.axes[j]] - layout.lows[j]) * layout.scales[j]) + SLICES
    return key


cdef double crowding(const Layout* layout) except -1:
    """About how many other points share a point's cube of one radius, from a sample's ties."""
    cdef Arena arena = Arena()
    cdef index_t i, n_samples = layout.X.n_samples, n_ties = 0, tied = 0
    cdef index_t count = min(n_samples, <index_t>(6 * sqrt(n_samples)))
    cdef Keyed* sample = <Keyed*>arena.empty(2 * count, sizeof(Keyed))
    cdef uint64_t state = 0
    for i in range(count):
        sample[i].key = key_of(layout, random_below(&state, n_samples)) // SLICES
    sort_keyed(sample, sample + count, count)
    for i in range(1, count):
        tied = tied + 1 if sample[i].key == sample[i - 1].key else 0
        n_ties += tied
    return max(0.0, 2.0 * n_ties * n_samples / (count * count) - 1)


cdef bint choose_layout(Layout* layout, X, double side, Run run) except -1:
    """Whether a grid pays.

    Cells along the widest two of three columns have a third of the neighbours, and are light enough
    where points are sparse or lie on a sheet, as places do.
    """
    if not 1e-150 < side < INFINITY:
        return False
    ranges = column_ranges(X, run)
    layout.X = rows_of(X)
    if layout.X.n_features == 3 and lay_out(layout, ranges, side, (ranges[1] - ranges[0]).argmin()):
        if crowding(layout) <= MOST_CROWDING[2]:
            return True
    return lay_out(layout, ranges, side, -1) and crowding(layout) <= MOST_CROWDING[layout.n_axes]


cdef int write_keys(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Layout layout = (<Layout*>data)[0]
    cdef index_t i
    for i in range(start, stop):
        layout.cells[i].key, layout.cells[i].item = key_of(&layout, i), i
    return 0


cdef int write_columns(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Layout layout = (<Layout*>data)[0]
    cdef double buffer[3]
    cdef const double* row
    cdef index_t at, j
    for at in range(start, stop):
        row = get_row(&layout.X, layout.cells[at].item, buffer)
        for j in range(layout.X.n_features):
            layout.columns[j * layout.stride + at] = row[j]
    return 0


cdef void set_offsets(Grid* grid, const Layout* layout) noexcept:
    """Keys are unsigned, so a step back wraps around."""
    cdef uint64_t line = layout.sizes[layout.n_axes - 1]
    cdef int run
    grid.n_runs = 1 if layout.n_axes == 1 else 3 if layout.n_axes == 2 else 9
    for run in range(grid.n_runs):
        grid.offsets[run] = 0 if layout.n_axes == 1 else (run % 3 - 1) * line
        if layout.n_axes == 3:
            grid.offsets[run] += (run // 3 - 1) * layout.sizes[1] * line


@cython.final
cdef class CellGrid:
    """The points, sorted by cell. O(n) time; 16 bytes a row and 8 an item. Made by `cell_grid`."""


def cell_grid(Points points, double limit, Run run):
    """A CellGrid for the radius `limit`, a reduced distance; None if the points suit none."""
    cdef Layout layout
    p = points.metric.order
    if points.view.storage != DENSE or points.view.rows.n_features > 3 or p not in (1, 2, INFINITY):
        return None
    if not choose_layout(&layout, points.data, MARGIN * (sqrt(limit) if p == 2 else limit), run):
        return None
    run.begin("Indexing")
    cdef CellGrid index = CellGrid()
    cdef Grid* grid = &index.grid
    cdef index_t j, n_samples = layout.X.n_samples, n_features = layout.X.n_features
    index.arena = Arena()
    layout.stride = round_up(n_samples + BATCH, 64) + 24  # puts the columns in different cache sets
    layout.cells = <Keyed*>index.arena.empty(n_samples + LOOK_AHEAD, sizeof(Keyed))
    # The columns' room first serves the sort.
    layout.columns = <double*>index.arena.empty(max(n_features, 2) * layout.stride, sizeof(double))
    with nogil:
        parallel_for(run, write_keys, &layout, n_samples, BLOCK, 3)
    sort_keyed_parallel(run, layout.cells, <Keyed*>layout.columns, n_samples)
    with nogil:
        parallel_for(run, write_columns, &layout, n_samples, BLOCK, 4)
    for j in range(LOOK_AHEAD):
        layout.cells[n_samples + j].key = UINT64_MAX
    for j in range(n_features):
        memset(layout.columns + j * layout.stride + n_samples, 0, BATCH * sizeof(double))
    grid.n_samples, grid.n_features, grid.p, grid.limit = n_samples, n_features, p, limit
    grid.cells, grid.columns, grid.stride = layout.cells, layout.columns, layout.stride
    set_offsets(grid, &layout)
    return index
