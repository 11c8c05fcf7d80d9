"""Dense rows as greedy k-means++ needs them: a float32 copy, centred, laid across the lanes."""

cimport cython
from libc.math cimport INFINITY

from fastcluster_vn._core.arrays cimport Arena, Rows, address, get_row, rows_of
from fastcluster_vn._core.parallel cimport Run, share_out
from fastcluster_vn._core.types cimport ceil_div, index_t, round_up
from fastcluster_vn._simd.seed_tiles cimport MAX_POINTS, SEED_STRIP, try_seeds

from fastcluster_vn._search.bulk import bulk_of

cdef double FARTHEST = 1e12  # radii; squares of this, summed, stay within float32


cdef int copy_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    (<DensePool>job).copy_rows(start, stop, thread)
    return 0


cdef int try_block(void* job, index_t start, index_t stop, int thread) except -1 nogil:
    (<DensePool>job).try_points(start // (<DensePool>job).block, (<DensePool>job).n_points)
    return 0


@cython.final
cdef class DensePool:
    """The rows to draw centres from, and each one's cost at the centres taken so far."""

    cdef Arena arena
    cdef Run run
    cdef Rows X
    cdef bint manhattan
    cdef const double* origin
    cdef double scale
    cdef double* buffers
    cdef index_t block
    cdef index_t n_blocks
    cdef float* strips
    cdef float* weights
    cdef float* closest
    cdef float* points  # the last centre taken, which `closest` may not know yet; then candidates
    cdef int n_points
    cdef double* potentials  # for each block and point
    cdef double* cumulative  # of the blocks' potentials, with the last centre taken

    def __init__(self, X, sample_weight, bint manhattan, Run run not None):
        self.arena, self.run, self.X, self.manhattan = Arena(), run, rows_of(X), manhattan
        cdef index_t n_samples = self.X.n_samples, n_features = self.X.n_features
        cdef index_t i, padded = round_up(n_samples, SEED_STRIP)
        origin, radius = bulk_of(X)
        self.origin, self.scale = <const double*>self.arena.keep(origin), 1 / radius
        self.block = SEED_STRIP * max(4, 64 // n_features * 2, min(64, 256 // n_features))
        self.n_blocks = ceil_div(n_samples, self.block)
        self.weights = <float*>self.arena.zeros(padded, sizeof(float))
        cdef const double* given = <const double*>address(sample_weight)
        cdef double heaviest = 0
        for i in range(0 if given == NULL else n_samples):
            heaviest = max(heaviest, given[i])
        for i in range(n_samples):
            self.weights[i] = 1 if given == NULL else <float>(given[i] / heaviest)
        self.strips = <float*>self.arena.zeros(padded * n_features, sizeof(float))
        self.closest = <float*>self.arena.empty(padded, sizeof(float))
        self.points = <float*>self.arena.zeros(MAX_POINTS * n_features, sizeof(float))
        self.potentials = <double*>self.arena.empty(self.n_blocks * MAX_POINTS, sizeof(double))
        self.cumulative = <double*>self.arena.zeros(self.n_blocks + 1, sizeof(double))
        self.buffers = <double*>self.arena.empty(run.n_threads * (n_features + 8), sizeof(double))
        share_out(run, copy_block, <void*>self, n_samples, 8 * self.block, n_features)

    cdef inline float* lane_of(self, index_t i) noexcept nogil:
        return self.strips + (i - i % SEED_STRIP) * self.X.n_features + i % SEED_STRIP

    cdef void copy_rows(self, index_t start, index_t stop, int thread) noexcept nogil:
        cdef index_t i, j, n_features = self.X.n_features
        cdef const double* row
        cdef const double* origin = self.origin
        cdef double value, scale = self.scale, farthest = FARTHEST
        cdef float* lane
        for i in range(start, stop):
            row = get_row(&self.X, i, self.buffers + thread * (n_features + 8))
            lane = self.lane_of(i)
            for j in range(n_features):
                value = (row[j] - origin[j]) * scale
                lane[j * SEED_STRIP] = <float>max(min(value, farthest), -farthest)

    cdef void try_points(self, index_t block, int n_points) noexcept nogil:
        cdef index_t start = block * self.block
        try_seeds(
            self.lane_of(start), ceil_div(min(self.block, self.X.n_samples - start), SEED_STRIP),
            self.X.n_features, self.manhattan, self.points, n_points, self.weights + start,
            self.closest + start, self.potentials + block * MAX_POINTS,
        )

    cdef void put_point(self, int slot, index_t i) noexcept:
        cdef index_t j
        for j in range(self.X.n_features):
            self.points[slot * self.X.n_features + j] = self.lane_of(i)[j * SEED_STRIP]

    def start(self, index_t first):
        cdef index_t i
        for i in range(round_up(self.X.n_samples, SEED_STRIP)):
            self.closest[i] = INFINITY
        self.put_point(0, first)
        self.take_best([first])

    def take_best(self, list candidates):
        """Make a centre of the row that lowers the cost most, and return it."""
        cdef double totals[MAX_POINTS]
        cdef int t, best = 1
        cdef index_t block
        self.n_points = 1 + min(len(candidates), MAX_POINTS - 1)
        for t in range(1, self.n_points):
            self.put_point(t, candidates[t - 1])
            totals[t] = 0
        share_out(
            self.run, try_block, <void*>self, self.X.n_samples, self.block,
            0.04 * self.n_points * (self.X.n_features + 2),
        )
        for block in range(self.n_blocks):
            for t in range(1, self.n_points):
                totals[t] += self.potentials[block * MAX_POINTS + t]
        for t in range(2, self.n_points):
            best = t if totals[t] < totals[best] else best
        for block in range(self.n_blocks):
            self.cumulative[block + 1] = (
                self.cumulative[block] + self.potentials[block * MAX_POINTS + best]
            )
        self.put_point(0, candidates[best - 1])
        return candidates[best - 1]

    def draw(self, list shares):
        """The rows at these shares of the running weighted cost; none if that is 0."""
        cdef double total = self.cumulative[self.n_blocks]
        return [self.row_at(share * total) for share in shares] if total > 0 else []

    cdef index_t row_at(self, double target) noexcept:
        cdef index_t middle, i, found, block = 0, last = self.n_blocks - 1
        target = min(target, self.cumulative[self.n_blocks] * (1 - 1e-15))
        while block < last:
            middle = (block + last) // 2
            if self.cumulative[middle + 1] > target:
                last = middle
            else:
                block = middle + 1
        self.try_points(block, 1)
        target -= self.cumulative[block]
        found = block * self.block
        for i in range(block * self.block, min((block + 1) * self.block, self.X.n_samples)):
            if self.closest[i] * self.weights[i] > 0:
                found = i
                target -= self.closest[i] * self.weights[i]
                if target < 0:
                    break
        return found
