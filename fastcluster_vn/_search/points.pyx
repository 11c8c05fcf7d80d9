"""Points in a metric, and the exact distances between them. `points.pxd` describes the calls."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.stdlib cimport free

from fastcluster_vn._core.arrays cimport ON_STACK, address, get_row, read_rows, scratch
from fastcluster_vn._core.types cimport round_up
from fastcluster_vn._search.sparse_rows cimport (
    first_from,
    row_sizes,
    sparse_pair,
    sparse_rows_of,
    sparse_sweep,
)
from fastcluster_vn._simd.distances cimport (
    ABSOLUTES,
    ARC,
    BITS,
    DIVIDE,
    GOWER,
    LARGEST,
    POWERS,
    ROOT,
    SQUARES,
    STRIP,
    UNEQUAL,
    distance_rows,
    reduced_pair,
    reduced_rows,
)
from fastcluster_vn._simd.packing cimport pack_rows

import numpy as np

cdef enum:
    GROUP = 8  # rows handed to the vector kernel at a time
    RUN = 256  # items gathered from one line of a matrix at a time
    IN_CACHE = 24576  # packed float64 values that stay in the second-level cache

EARTH_RADIUS = 6_371_008.8  # the mean radius, in metres
FORMULAS = {
    "euclidean": (SQUARES, SQUARE_ROOT, 1),
    "sqeuclidean": (SQUARES, AS_IS, 1),
    "cosine": (SQUARES, DIVIDE, 2),
    "correlation": (SQUARES, DIVIDE, 2),
    "haversine": (SQUARES, ARC, 1),
    "geo": (SQUARES, ARC, EARTH_RADIUS),
    "manhattan": (ABSOLUTES, AS_IS, 1),
    "chebyshev": (LARGEST, AS_IS, 1),
    "minkowski": (POWERS, ROOT, 1),
    "hamming": (UNEQUAL, DIVIDE, 1),
    "jaccard": (BITS, AS_IS, 1),
    "gower": (GOWER, AS_IS, 1),
    "precomputed": (LARGEST, AS_IS, 1),
    "callable": (LARGEST, AS_IS, 1),
}


@cython.final
cdef class Points:
    """Rows that are ready for a metric's kernels.

    `data` is what the kernels read: coordinates (see `Metric.embed`) or precomputed distances,
    of which `ids` picks rows and columns. `source` is the checked input, if `Metric.read` made
    these points.
    """

    def __init__(self, metric, data, ids=None):
        self.metric, self.data, self.ids = metric, data, ids
        cdef PointSet* view = &self.view
        cdef bint dense = read_rows(data, &view.rows)
        view.owner = <PyObject*>self
        if dense:
            view.n_samples, view.formula.n_features = view.rows.n_samples, view.rows.n_features
        else:
            self.arena = Arena()
            view.sparse = sparse_rows_of(data, self.arena)
            view.n_samples, view.formula.n_features = data.shape
        if ids is not None:
            view.n_samples, view.ids = len(ids), <const index_t*>address(ids)
        cdef str name = metric.name
        self.read_formula(name)
        if name == "precomputed":
            view.storage, view.cost = MATRIX if dense else GRAPH, 1
        elif name == "callable":
            view.storage, view.cost = CALLABLE, 2000
        elif dense:
            view.storage = DENSE
            view.cost = 0.5 + view.rows.n_features * (2 if view.formula.term == POWERS else 0.1)
        else:
            view.storage, view.cost = SPARSE, 2 + 0.2 * data.nnz / max(view.n_samples, 1)
            view.sparse.sizes = row_sizes(&view.formula, &view.sparse, view.n_samples, self.arena)

    cdef int read_formula(self, str name) except -1:
        cdef Formula* f = &self.view.formula
        f.term, f.finish, f.scale = (<dict>FORMULAS)[name]
        f.p = self.metric.p
        if f.term == UNEQUAL:
            f.scale = f.n_features
        elif f.term == GOWER:
            self.arena = self.arena or Arena()
            weights, caps, floors, f.scale = self.metric.gower.terms()
            f.weights = <const double*>self.arena.keep(weights)
            f.caps = <const double*>self.arena.keep(caps)
            f.floors = <const double*>self.arena.keep(floors)
        return 0

    def __len__(self):
        return self.view.n_samples

    @property
    def cost(self):
        """A guess at the nanoseconds that one pair takes in a tile."""
        return self.view.cost

    def stored(self, indices=None):
        """Plain data from which `Metric.restore` makes these points, as targets of new rows."""
        if self.view.storage != MATRIX and self.view.storage != GRAPH:
            return self.data.copy() if indices is None else self.data[indices]
        ids = np.arange(len(self)) if self.ids is None else self.ids
        return ids if indices is None else ids[indices]

    def take(self, indices):
        """Some of the points. Coordinates are copied; a precomputed matrix is not."""
        if self.view.storage == MATRIX or self.view.storage == GRAPH:
            return Points(self.metric, self.data, self.stored(indices))
        return Points(self.metric, self.data[indices])

    def to_reduced(self, double distance):
        """The largest reduced distance whose distance is at most this one."""
        return to_reduced(&self.view, distance)

    def to_distances(self, reduced):
        """A new float64 array of the distances that these reduced ones stand for."""
        values = np.array(reduced, dtype=np.float64, order="C")
        finish_all(&self.view.formula, <double*>address(values), values.size)
        return values

    def distance(self, index_t i, Points other not None, index_t j):
        if not (0 <= i < len(self) and 0 <= j < len(other)):
            raise IndexError(f"no pair ({i}, {j}) among {len(self)} by {len(other)} points")
        return distance_between(&self.view, i, &other.view, j)


@cython.final
cdef class Panel:
    """All of `points`, or those at `indices`, packed as the far side of tiles.

    Dense points take 8 bytes a value.
    """

    def __init__(self, Points points not None, indices=None):
        self.points, self.arena = points, Arena()
        cdef Packed* view = &self.view
        cdef double* sizes
        cdef index_t slot
        view.points = &points.view
        if indices is None:
            view.n_samples = points.view.n_samples
            view.ids = <index_t*>self.arena.empty(view.n_samples, sizeof(index_t))
            for slot in range(view.n_samples):
                view.ids[slot] = slot
        else:
            ids = np.array(indices, dtype=np.intp)
            view.n_samples, view.ids = len(ids), <index_t*>self.arena.keep(ids)
        if points.view.storage == DENSE:
            view.strips = <double*>self.arena.empty(
                round_up(view.n_samples, STRIP) * points.view.rows.n_features, sizeof(double)
            )
            with nogil:
                pack_rows(&points.view.rows, view.ids, 0, view.n_samples, NULL, view.strips)
        elif points.view.storage == SPARSE:
            chosen = points.data if indices is None else points.data[ids]
            view.by_column = sparse_rows_of(chosen.tocsc().T, self.arena)
            view.by_column.sizes = sizes = <double*>self.arena.empty(view.n_samples, sizeof(double))
            for slot in range(view.n_samples):
                sizes[slot] = points.view.sparse.sizes[view.ids[slot]]

    def __len__(self):
        return self.view.n_samples


cdef void put_point(Packed* panel, index_t slot, index_t i) noexcept nogil:
    panel.ids[slot] = i
    panel.by_column.starts = NULL
    if panel.points.storage != DENSE:
        return
    cdef const Rows* X = &panel.points.rows
    cdef const char* row = X.data + i * X.row_step
    cdef double* lane = panel.strips + (slot - slot % STRIP) * X.n_features + slot % STRIP
    cdef index_t j
    if X.item == FLOAT64:
        for j in range(X.n_features):
            lane[j * STRIP] = (<const double*>row)[j]
    else:
        for j in range(X.n_features):
            lane[j * STRIP] = (<const float*>row)[j]


cdef double graph_item(const PointSet* a, index_t i, const PointSet* b, index_t j) noexcept nogil:
    cdef index_t row = id_of(a, i), column = id_of(b, j)
    if row == column and (<Points>a.owner).data is (<Points>b.owner).data:
        return 0
    cdef index_t at = first_from(&a.sparse, row, column)
    if at < a.sparse.starts[row + 1] and a.sparse.columns[at] == column:
        return a.sparse.values[at]
    return INFINITY


cdef double called(const PointSet* a, index_t i, const PointSet* b, index_t j) except -1 with gil:
    cdef Points left = <Points>a.owner, right = <Points>b.owner
    if left is right and i == j:
        return 0
    return left.metric.call(left.data[i], right.data[j])


cdef double widened_pair(
    const PointSet* a, index_t i, const PointSet* b, index_t j
) except -1 nogil:
    cdef double on_stack[ON_STACK]
    cdef double* buffer = scratch(2 * a.rows.n_features, on_stack)
    cdef double reduced = reduced_pair(
        &a.formula, get_row(&a.rows, i, buffer), get_row(&b.rows, j, buffer + a.rows.n_features)
    )
    if buffer != on_stack:
        free(buffer)
    return reduced


cdef double reduced_between(
    const PointSet* a, index_t i, const PointSet* b, index_t j
) except -1 nogil:
    if a.storage == DENSE:
        if a.rows.item != FLOAT64 or b.rows.item != FLOAT64:
            return widened_pair(a, i, b, j)
        return reduced_pair(
            &a.formula,
            <const double*>(a.rows.data + i * a.rows.row_step),
            <const double*>(b.rows.data + j * b.rows.row_step),
        )
    if a.storage == MATRIX:
        return matrix_item(&a.rows, id_of(a, i), id_of(b, j))
    if a.storage == SPARSE:
        return sparse_pair(&a.formula, &a.sparse, i, &b.sparse, j)
    if a.storage == GRAPH:
        return graph_item(a, i, b, j)
    return called(a, i, b, j)


cdef int dense_tile(
    const PointSet* a, const index_t* rows, index_t first, index_t n_rows, const Packed* b,
    index_t start, index_t stop, double* out, index_t out_step, bint finished
) except -1 nogil:
    cdef index_t d = a.rows.n_features, width = round_up(IN_CACHE // d + 1, 8 * STRIP)
    cdef index_t r, i, top, height, left = start
    cdef const double* group[GROUP]
    cdef double on_stack[ON_STACK]
    cdef bint in_place = a.rows.item == FLOAT64 and a.rows.packed
    cdef double* buffer = scratch(0 if in_place else GROUP * d, on_stack)
    while left < stop:
        top = 0
        while top < n_rows:
            height = min(<index_t>GROUP, n_rows - top)
            for r in range(height):
                i = first + top + r
                group[r] = get_row(&a.rows, i if rows == NULL else rows[i], buffer + r * d)
            (distance_rows if finished else reduced_rows)(
                &a.formula, group, height, b.strips, left, min(left + width, stop),
                out + top * out_step + left - start, out_step,
            )
            top += height
        left += width
    if buffer != on_stack:
        free(buffer)
    return 0


cdef inline void gather(
    const char* line, const index_t* offsets, index_t count, bint single, double* out, index_t step
) noexcept nogil:
    cdef index_t j
    if single:
        for j in range(count):
            out[j * step] = (<const float*>(line + offsets[j]))[0]
    else:
        for j in range(count):
            out[j * step] = (<const double*>(line + offsets[j]))[0]


cdef void matrix_tile(
    const PointSet* a, const index_t* rows, index_t first, index_t n_rows, const Packed* b,
    index_t start, index_t stop, double* out, index_t out_step
) noexcept nogil:
    """The inner loop runs along the matrix's memory."""
    cdef index_t offsets[RUN]
    cdef const Rows* D = &a.rows
    cdef bint single = D.item != FLOAT64, down = 0 < D.row_step < D.column_step and n_rows > 1
    cdef index_t i, j, count, done = 0, total = n_rows if down else stop - start
    while done < total:
        count = min(<index_t>RUN, total - done)
        if down:
            for j in range(count):
                i = first + done + j
                offsets[j] = id_of(a, i if rows == NULL else rows[i]) * D.row_step
            for j in range(start, stop):
                gather(
                    D.data + id_of(b.points, b.ids[j]) * D.column_step, offsets, count, single,
                    out + done * out_step + j - start, out_step,
                )
        else:
            for j in range(count):
                offsets[j] = id_of(b.points, b.ids[start + done + j]) * D.column_step
            for i in range(first, first + n_rows):
                gather(
                    D.data + id_of(a, i if rows == NULL else rows[i]) * D.row_step, offsets, count,
                    single, out + (i - first) * out_step + done, 1,
                )
        done += count


cdef int reduced_tile(
    const PointSet* a, const index_t* rows, index_t first, index_t n_rows, const Packed* b,
    index_t start, index_t stop, double* out, index_t out_step
) except -1 nogil:
    if a.storage == DENSE:
        return dense_tile(a, rows, first, n_rows, b, start, stop, out, out_step, False)
    if a.storage == MATRIX:
        matrix_tile(a, rows, first, n_rows, b, start, stop, out, out_step)
        return 0
    cdef index_t r, i, slot
    cdef double* line
    for r in range(n_rows):
        i, line = first + r if rows == NULL else rows[first + r], out + r * out_step
        if a.storage == SPARSE:
            sparse_sweep(
                &a.formula, &a.sparse, i, &b.points.sparse, b.ids, &b.by_column, start, stop, line
            )
        else:
            for slot in range(start, stop):
                line[slot - start] = reduced_between(a, i, b.points, b.ids[slot])
    return 0


cdef int distance_tile(
    const PointSet* a, const index_t* rows, index_t first, index_t n_rows, const Packed* b,
    index_t start, index_t stop, double* out, index_t out_step
) except -1 nogil:
    if a.storage == DENSE:
        return dense_tile(a, rows, first, n_rows, b, start, stop, out, out_step, True)
    cdef index_t r
    reduced_tile(a, rows, first, n_rows, b, start, stop, out, out_step)
    for r in range(n_rows):
        finish_all(&a.formula, out + r * out_step, stop - start)
    return 0


cdef union Number:
    double value
    uint64_t bits  # which rise with the value


cdef double to_reduced(const PointSet* a, double distance) noexcept nogil:
    if a.formula.finish == AS_IS or distance == INFINITY or distance < 0:
        return distance
    cdef Number low, middle, high
    low.value, high.value = 0, INFINITY
    while high.bits - low.bits > 1:
        middle.bits = (low.bits + high.bits) >> 1
        if to_distance(a, middle.value) <= distance:
            low = middle
        else:
            high = middle
    return low.value
