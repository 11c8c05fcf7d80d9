# How the vector kernels of EM cut up a tile. For vector kernels only.
from fastcluster_vn._simd.vector cimport D_LANES


cdef enum:
    DEPTH = 3  # vectors of rows in a strip
    STRIP = DEPTH * D_LANES
    PANEL = 4  # rows of a matrix that are worked on at once
