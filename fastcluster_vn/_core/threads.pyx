"""How many threads a call may use."""

from libc.stdlib cimport getenv, strtol

from numbers import Integral

import joblib
import threadpoolctl

cdef enum:
    MOST = 1 << 20

_n_cores = 0  # until it is first needed
cdef int pool_limit = 0  # or none


class _Limit(threadpoolctl.LibController):
    """Lets `threadpoolctl.threadpool_limits` cap our pool as it caps OpenMP's and BLAS's."""

    user_api = internal_api = "fastcluster_vn"
    filename_prefixes = ("parallel.",)
    check_symbols = ("PyInit_parallel",)

    def get_num_threads(self):
        return usable_threads()

    def set_num_threads(self, num_threads):
        global pool_limit
        pool_limit = 0
        if num_threads != usable_threads():  # leaving the context restores "no limit"
            pool_limit = min(num_threads or 0, MOST)

    def get_version(self):
        return None


threadpoolctl.register(_Limit)


cdef long omp_limit() noexcept:
    """The outermost number in OMP_NUM_THREADS, which joblib sets in its workers, or 0."""
    cdef const char* setting = getenv("OMP_NUM_THREADS")
    return 0 if setting == NULL else max(strtol(setting, NULL, 10), 0)


cdef int usable_threads() except -1:
    global _n_cores
    if not _n_cores:
        _n_cores = joblib.cpu_count()  # knows of affinity masks and container quotas
    cdef long n_cores = _n_cores, limit = pool_limit or omp_limit()
    return max(1, min(limit, n_cores)) if limit else n_cores


cdef int thread_count(object n_jobs) except -1:
    """A positive `n_jobs` as it is; None or -1 for every usable core, -2 for all but one, ..."""
    if n_jobs is None:
        return usable_threads()
    if not isinstance(n_jobs, (int, Integral)) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}.")
    return min(n_jobs, MOST) if n_jobs > 0 else max(1, usable_threads() + 1 + int(n_jobs))
