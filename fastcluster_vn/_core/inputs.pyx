"""Checks of the data: its type, shape, values and weights."""

from fastcluster_vn._core.arrays cimport (
    FLOAT32,
    FLOAT64,
    Rows,
    address,
    copy_row,
    is_aligned,
    is_c_ordered,
    new_matrix,
    read_rows,
    rows_of,
)
from fastcluster_vn._core.parallel cimport Run, share_out
from fastcluster_vn._core.ranges cimport is_plainly_within
from fastcluster_vn._core.types cimport index_t

import numpy as np

from fastcluster_vn._core.arrays import DTYPES
from fastcluster_vn._core.conversion import FLOATS, plain_values, text_names, validated
from fastcluster_vn._core.ranges import column_ranges, extent

cdef object ndarray = np.ndarray
# Squares of differences, summed over rows and columns, stay normal float64 numbers within these.
LARGEST, SMALLEST = 1e140, 1e-140
cdef double largest = LARGEST, smallest = SMALLEST


cpdef object as_rows(
    X, estimator=None, bint reset=True, bint sparse=False, bint in_place=False,
    index_t min_rows=1, str name="X",
):
    """X as a C-ordered float32 or float64 array, copied only if need be; values are not checked.

    An `estimator` records the columns (`reset`) or has them compared with the recorded ones.
    `sparse` admits CSR, with sorted, unique indices. `in_place` is for kernels that read through
    `Rows`: it leaves any layout and the common integer types as they are.
    """
    cdef Rows rows
    # scikit-learn's validation takes longer than a small fit, so plain numbers skip it.
    values, names = (X, None) if type(X) is ndarray else plain_values(X)
    cdef bint is_plain = read_rows(values, &rows)
    if not is_plain and values is not None and values.dtype.kind in "biuf" and values.itemsize <= 8:
        values = values.astype(np.float64, order="C")
        is_plain = read_rows(values, &rows)
    if not (
        is_plain
        and rows.n_samples >= min_rows
        and rows.n_features > 0
        and (estimator is None or takes_columns(estimator, rows.n_features, names, reset))
    ):
        kept = DTYPES if in_place else FLOATS
        names = None if estimator is None else text_names(X)
        # Older versions of scikit-learn do not see the names in a frame of newer Polars.
        is_known = names is not None and takes_columns(estimator, len(names), names, reset)
        values = validated(X, None if is_known else estimator, reset, sparse, kept, min_rows, name)
        if names is not None and not is_known and hasattr(estimator, "feature_names_in_"):
            raise ValueError(
                f"X has the feature names {names}, but the fit had "
                f"{estimator.feature_names_in_.tolist()}."
            )
        if not isinstance(values, ndarray):
            return canonical(values)
    if not is_aligned(values):
        values = values.copy(order="C")
    return values if in_place else c_ordered_floats(values)


cdef object canonical(X):
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


cdef struct Widening:
    Rows X
    double* out


cdef int widen_block(void* data, index_t start, index_t stop, int thread) except -1 nogil:
    cdef Widening job = (<Widening*>data)[0]
    cdef index_t i
    for i in range(start, stop):
        copy_row(&job.X, i, job.out + i * job.X.n_features)
    return 0


cdef object widened(X):
    """A C-ordered float64 copy of an array that `rows_of` takes."""
    cdef Widening job
    job.X = rows_of(X)
    cdef index_t d = job.X.n_features
    out = new_matrix(job.X.n_samples, d, FLOAT64)
    job.out = <double*>address(out)
    share_out(Run(1), widen_block, &job, job.X.n_samples, 1 + 65536 // (d + 1), 0.5 * d)
    return out


cpdef object c_ordered_floats(X):
    """An array that `rows_of` takes, in C order: as float32 if it is so, else as float64."""
    cdef Rows rows = rows_of(X)
    if rows.item in (FLOAT64, FLOAT32) and is_c_ordered(&rows):
        return X
    return X.copy(order="C") if rows.item == FLOAT32 else widened(X)


cdef bint takes_columns(estimator, index_t n_features, list names, bint reset) except -1:
    """Record the columns, or say whether they are those recorded. False leaves it all undone."""
    known = getattr(estimator, "feature_names_in_", None)
    if not reset:
        same_names = names is None if known is None else names == known.tolist()
        return same_names and n_features == getattr(estimator, "n_features_in_", 0)
    if names is not None:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    elif known is not None:
        return False
    estimator.n_features_in_ = n_features
    return True


cpdef int check_values(X, Run run, bint fitting=True, str name="X") except -1:
    """Refuse NaN, infinity and extreme scales. Only data to fit can be too small."""
    cdef Rows rows = rows_of(X if isinstance(X, ndarray) else X.data[:, None])
    if not is_plainly_within(&rows, run, smallest if fitting else 0, largest):
        checked_ranges(X, run, fitting=fitting, name=name)
    return 0


def checked_ranges(X, Run run, bint fitting=True, str name="X"):
    """`check_values`, which also gives each column's (lows, highs).

    For CSR they cover all stored values as one column.
    """
    dense = isinstance(X, np.ndarray)
    lows, highs = column_ranges(X if dense else X.data[:, None], run)
    size, spread = extent(lows, highs)
    if size != size:
        _refuse_not_finite(X, int(np.isnan(lows).argmax()), name)
    spread = spread if dense else size
    if size > LARGEST or (fitting and 0 < spread < SMALLEST):
        raise ValueError(
            f"The scale of {name} is too extreme to square: its values reach {size:.3g} and "
            f"differ by up to {spread:.3g}. Rescale it to between {SMALLEST:g} and {LARGEST:g}."
        )
    return lows, highs


def _refuse_not_finite(X, column, name):
    values = X[:, column] if isinstance(X, np.ndarray) else X.data
    at = row = int(np.isfinite(values).argmin())
    if not isinstance(X, np.ndarray):
        row, column = int(np.searchsorted(X.indptr, at, "right")) - 1, X.indices[at]
    what = "NaN" if np.isnan(values[at]) else "infinity"
    raise ValueError(
        f"Input {name} contains {what} (row {row}, column {column}). Fill or drop such values."
    )


def check_rows(
    X, Run run, estimator=None, bint reset=True, bint sparse=False, bint in_place=False,
    index_t min_rows=1, str name="X",
):
    """`as_rows`, then `check_values`: what most `fit` and `predict` methods start with."""
    X = as_rows(X, estimator, reset, sparse, in_place, min_rows, name)
    check_values(X, run, reset, name)
    return X


def check_weights(sample_weight, n_samples, bint negative=False):
    """Weights as a float64 vector that must not be written to, or None for equal weights."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers ({error}).") from None
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected {(n_samples,)}.")
    if not (weights.flags.c_contiguous and is_aligned(weights)):
        weights = weights.copy()
    if n_samples == 0:
        return weights
    lows, highs = column_ranges(weights[:, None], Run(1))
    cdef double lowest = lows.item(), highest = highs.item()
    if lowest != lowest:
        raise ValueError("sample_weight contains NaN or infinity.")
    if lowest < 0 and not negative:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if lowest == highest == 0:
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    if not 1e-20 <= max(-lowest, highest) <= 1e20:
        raise ValueError(
            "The scale of sample_weight is too extreme; bring it within 1e-20 to 1e20."
        )
    return weights
