"""Small stand-ins for the rows, whose distances bound the true ones.

A row's *code* is the row in int16, on one scale for all rows. It bounds a Euclidean or Manhattan
distance from both sides, to a few parts in 10,000 of the data's radius.

A wide row also has a *head*: its code on the leading principal axes, and the length of the rest.
For any matrix A of norm at most 1, |v|^2 = |Av|^2 + v'(I - A'A)v, and the root of the last term
obeys the triangle inequality. So two heads are never further apart than their codes, however rough
the axes are: better axes only make the bound tighter.
"""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport rint, sqrt
from libc.stdint cimport int16_t, int32_t

from fastcluster_vn._core.arrays cimport Arena, Rows, address, rows_of
from fastcluster_vn._core.parallel cimport Run, parallel_for
from fastcluster_vn._core.types cimport ceil_div, index_t
from fastcluster_vn._simd.code_tiles cimport panel_scores
from fastcluster_vn._simd.codes cimport FAR, PANEL, Codes, Frame, Panel, encode_panel, encode_rows
from fastcluster_vn._simd.panels cimport pack_panel, pack_run

import numpy as np

from fastcluster_vn._search.axes import leading_axes
from fastcluster_vn._search.bulk import bulk_of, spread_sample

cdef enum:
    HEAD = 64
    N_AXES = HEAD - 1

HEAD_MIN_FEATURES = 3 * HEAD
cdef double LONGEST = 32600  # leaves the heads room to round, within int16
cdef double LEAST_ZOOM = 1.5
cdef double ROUNDING = 0.51  # of a coordinate, with what float32 adds on the way


cdef struct Encoding:
    void* sketch
    const Rows* Y
    const Frame* frame
    Codes* codes
    Codes* heads  # or NULL


cdef void write_heads(
    Sketch sketch, Panel* panel, index_t first, int count, Codes* heads
) noexcept nogil:
    cdef int32_t scores[N_AXES * PANEL]
    cdef int16_t* head
    cdef double value, rest, total
    cdef int r, axis
    panel_scores(panel, count, &sketch.axes, 0, N_AXES, scores)
    for r in range(count):
        head = <int16_t*>(heads.words + (first + r) * heads.n_words)
        rest, total = 2.0 * panel.halves[r] + 1, 0
        for axis in range(N_AXES):
            value = (panel.halves[r] - scores[axis * PANEL + r]) * sketch.axis_scale
            rest -= value * value
            value = (value + 6755399441055744.0) - 6755399441055744.0  # rounds
            head[axis] = <int16_t>value
            total += value * value
        value = rint(sqrt(max(rest, 0.0)))
        head[N_AXES] = <int16_t>value
        heads.halves[first + r] = <int32_t>(0.5 * (total + value * value))


cdef int encode_block(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Encoding* job = <Encoding*>data
    cdef Bench* bench = &(<Sketch>job.sketch).benches[thread]
    cdef index_t first
    cdef int count
    for first from start <= first < stop by PANEL:
        count = <int>min(<index_t>PANEL, stop - first)
        encode_rows(job.Y, first, count, job.frame, job.codes, &bench.panel, bench.scratch)
        if job.heads != NULL:
            pack_run(job.codes, first, count, &bench.panel)
            write_heads(<Sketch>job.sketch, &bench.panel, first, count, job.heads)
    return 0


cdef int encode_all(
    Sketch sketch, const Rows* Y, Frame frame, Codes* codes, Codes* heads
) except -1:
    cdef Encoding job = Encoding(<void*>sketch, Y, &frame, codes, heads)
    cdef index_t block = PANEL * ceil_div(1024, Y.n_features)
    with nogil:
        parallel_for(sketch.run, encode_block, &job, Y.n_samples, block, 5 + Y.n_features)
    return 0


cdef struct Product:
    Codes left
    Codes right
    index_t n_right
    Bench* benches
    int32_t* scores


cdef int multiply_block(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Product* job = <Product*>data
    cdef Panel* panel = &job.benches[thread].panel
    cdef int count = <int>(stop - start)
    pack_run(&job.left, start, count, panel)
    panel_scores(panel, count, &job.right, 0, job.n_right, job.scores + start * job.n_right)
    return 0


cdef int plain_codes(object matrix, Arena arena, Codes* codes) except -1:
    """An int16 matrix of even width as codes whose scores are minus their dot products."""
    codes.words = <int32_t*>arena.keep(np.ascontiguousarray(matrix, np.int16))
    codes.halves = <int32_t*>arena.zeros(len(matrix), sizeof(int32_t))
    codes.excess = <float*>codes.halves
    codes.n_words, codes.weight = matrix.shape[1] // 2, 0
    return 0


cdef Bench* new_benches(Arena arena, Run run, index_t n_features) except NULL:
    cdef Bench* benches = <Bench*>arena.zeros(run.n_threads, sizeof(Bench))
    cdef index_t panel_bytes = 2 * PANEL * (n_features + 1), own_bytes
    own_bytes = 64 * ceil_div(panel_bytes + 2 * PANEL * HEAD + 80 * (n_features + 1), 64) + 64
    cdef char* room = <char*>arena.zeros(run.n_threads, own_bytes)
    cdef int thread
    for thread in range(run.n_threads):
        benches[thread].head_panel.words = <int32_t*>room
        benches[thread].panel.words = <int32_t*>(room + 2 * PANEL * HEAD)
        benches[thread].scratch = <double*>(room + 2 * PANEL * HEAD + panel_bytes)
        room += own_bytes
    return benches


def integer_product(left, right, Run run):
    """`left @ right.T` for int16 matrices of even width, if it fits int32. Unlike a product by
    BLAS, it is exact, and leaves no other pool's threads spinning."""
    cdef Arena arena = Arena()
    cdef Product job
    cdef index_t n_left = len(left)
    plain_codes(left, arena, &job.left)
    plain_codes(right, arena, &job.right)
    job.n_right, job.benches = len(right), new_benches(arena, run, left.shape[1])
    scores = np.zeros((ceil_div(n_left, PANEL), job.n_right, PANEL), np.int32)
    job.scores = <int32_t*>address(scores)
    cdef double row_time = 0.03 * job.n_right * job.left.n_words
    with nogil:
        parallel_for(run, multiply_block, &job, n_left, PANEL, row_time)
    return -scores.transpose(0, 2, 1).reshape(-1, job.n_right)[:n_left]


@cython.final
cdef class Sketch:
    """The frame in which the rows of X, and points among them, are coded.

    Distances between codes are `frame.scale` times the rows'. X is read in place.
    """

    def __init__(self, X, Run run, bint manhattan=False):
        self.arena, self.run, self.X = Arena(), run, rows_of(X)
        self.arena.arrays.append(X)
        cdef index_t n_features = self.X.n_features
        self.origin, radius = bulk_of(X, manhattan)
        self.frame.origin = <const double*>address(self.origin)
        if manhattan:
            self.frame.radius = min(LONGEST, max(1, 2**28 // n_features))
            self.frame.weight = 2 * max(1, min(8192, 2**28 // (<long long>LONGEST * n_features)))
            self.codes.slack = 2 * ROUNDING * n_features
        else:
            self.frame.radius = max(1.0, LONGEST - ROUNDING * sqrt(n_features))
            self.codes.slack = 2 * ROUNDING * sqrt(n_features)
        self.frame.scale = self.frame.radius / radius
        self.codes.n_words, self.codes.weight = ceil_div(n_features, 2), self.frame.weight
        # The length of the rest is off by up to 1 more, from the halved norm.
        self.heads.slack = self.codes.slack + 2 * (ROUNDING * sqrt(HEAD) + 1)
        self.heads.n_words, self.codes.shrink, self.heads.shrink = HEAD // 2, 1, 1
        self.benches = new_benches(self.arena, run, n_features)

    @property
    def scale(self):
        return self.frame.scale

    def store(self, bint heads=False):
        """Code every row, in 2 bytes an item and 8 a row. Wide Euclidean rows can have `heads`."""
        if heads and not self.frame.weight and self.X.n_features >= HEAD_MIN_FEATURES:
            axes, self.axis_scale = leading_axes(self.coded_sample(), N_AXES, self.run)
            plain_codes(axes, self.arena, &self.axes)
            self.has_heads = True
        self.make_room(self.X.n_samples, &self.codes, &self.heads)
        self.encode(&self.X, &self.codes, &self.heads)
        self.is_stored = True
        return self

    def coded_sample(self):
        X = self.arena.arrays[0]
        sample = spread_sample(X, max(256, min(2048, len(X) // 8, 4_000_000 // X.shape[1])))
        cdef Rows rows = rows_of(sample)
        cdef Codes codes = self.codes
        cdef Arena arena = Arena()
        words = np.zeros((len(sample), 2 * codes.n_words), np.int16)
        plain_codes(words, arena, &codes)
        codes.excess = <float*>arena.empty(len(sample), sizeof(float))
        self.encode(&rows, &codes, NULL)
        return words

    def head_rows(self):
        """The heads in int16, over this sketch's memory: valid while it lives."""
        cdef index_t n_bytes = self.X.n_samples * HEAD * sizeof(int16_t)
        memory = PyMemoryView_FromMemory(<char*>self.heads.words, n_bytes, PyBUF_READ)
        return np.frombuffer(memory, np.int16).reshape(-1, HEAD)

    def stretches(self):
        """For each Euclidean code, the factor that undoes its being drawn in."""
        factors = np.empty(self.X.n_samples)
        cdef double* factor = <double*>address(factors)
        cdef index_t i
        for i in range(self.X.n_samples):
            factor[i] = 1 + min(self.codes.excess[i] / self.frame.radius, 1e12)
        return factors

    cdef int make_room(self, index_t count, Codes* codes, Codes* heads) except -1:
        """Allocate for `count` points in this frame. For heads, call `store` first."""
        codes[0], heads[0] = self.codes, self.heads
        codes.words = <int32_t*>self.arena.empty(count, 4 * codes.n_words)
        codes.halves = <int32_t*>self.arena.empty(count, sizeof(int32_t))
        codes.excess = heads.excess = <float*>self.arena.empty(count, sizeof(float))
        if self.has_heads:
            heads.words = <int32_t*>self.arena.empty(count, 4 * heads.n_words)
            heads.halves = <int32_t*>self.arena.empty(count, sizeof(int32_t))
        return 0

    cdef int encode(self, const Rows* Y, Codes* codes, Codes* heads) except -1:
        return encode_all(self, Y, self.frame, codes, heads if self.has_heads else NULL)

    cdef double zoom_in(self, const Rows* Y, const Codes* codes, Codes* finer) except -1:
        """Code points again on as large a scale as they leave room for, given their `codes`.

        Returns by what factor it is larger, or 1 with nothing done if that would gain little. The
        `finer` codes, divided by it, are within slack / (2 * factor) of the points; scores against
        them are that many times the usual ones, less the rows' halves.
        """
        cdef index_t i
        cdef int32_t largest = 0
        for i in range(Y.n_samples):
            largest = max(largest, codes.halves[i] if codes.excess[i] == 0 else FAR)
        cdef double zoom = 0.999 * self.frame.radius / (sqrt(2.0 * largest + 2) + codes.slack)
        if self.frame.weight or zoom < LEAST_ZOOM:
            return 1
        cdef Frame frame = self.frame
        frame.scale *= zoom
        encode_all(self, Y, frame, finer, NULL)
        finer.slack, finer.shrink = 0, 1 / zoom
        for i in range(Y.n_samples):
            finer.halves[i] = <int32_t>(finer.halves[i] / zoom)
        return zoom

    cdef void load(self, const index_t* rows, int count, int thread) noexcept nogil:
        """Fill the thread's panel with these rows of X, from the store or else from X."""
        cdef Bench* bench = &self.benches[thread]
        if self.is_stored:
            pack_panel(&self.codes, rows, count, &bench.panel)
        else:
            encode_panel(&self.X, rows, count, &self.frame, &bench.panel, bench.scratch)
