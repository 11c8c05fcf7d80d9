"""Arrays from whatever else users pass: lists, frames, sparse matrices and other dtypes."""

from typing import Any

import numpy as np
from scipy import sparse as sp
from sklearn.utils.validation import check_array, validate_data

from .arrays import DTYPES
from .columns import column_names, is_frame

FLOATS = DTYPES[:2]
_POLARS_NUMBERS = {"Float32", "Float64"} | {
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}


def plain_values(X: Any) -> tuple[np.ndarray | None, list[str] | None]:
    """(array, column names) of a list, or of a frame of ordinary numbers; else (None, None)."""
    if type(X) is list:
        return np.asarray(X), None
    if not is_frame(X):
        return None, None
    if type(X).__module__.startswith("pandas"):
        names = X.columns.tolist()
        # Asking for the dtypes takes longer than making a small array of objects in vain.
        is_plain = len(X) * len(names) <= 10_000 or all(
            isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(X.dtypes.values)
        )
    elif type(X).__module__ == "polars.dataframe.frame":
        names = X.columns
        is_plain = {type(dtype).__name__ for dtype in X.dtypes} <= _POLARS_NUMBERS
    else:
        return None, None
    kinds = set(map(type, names))
    if not (is_plain and kinds in ({str}, {int}) and len(set(names)) == len(names)):
        return None, None
    return X.to_numpy(), names if str in kinds else None


def text_names(X: Any) -> list[str] | None:
    """A frame's column names, if they are all text and all different."""
    names = column_names(X) if is_frame(X) else []
    return names if set(map(type, names)) == {str} and len(set(names)) == len(names) else None


def validated(
    X: Any, estimator: Any, reset: bool, sparse: bool, kept: tuple, min_rows: int, name: str
) -> Any:
    """scikit-learn's validation, to a dtype in `kept`, with clearer errors."""
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError(f"{name} has masked values; fill them or drop those rows.")
    _refuse_non_numbers(X, name)
    options = {
        "accept_sparse": "csr" if sparse else False,
        "dtype": list(FLOATS if sp.issparse(X) else kept),
        "ensure_all_finite": False,
        "ensure_min_samples": min_rows,
    }
    try:
        if estimator is None:
            return check_array(X, input_name=name, **options)
        return validate_data(estimator, X, reset=reset, **options)
    except ValueError as error:
        if "could not convert" in str(error):
            raise ValueError(f"{name} holds text, but needs numbers ({error}).") from None
        raise


def _refuse_non_numbers(X: Any, name: str) -> None:
    """Text such as "007" and dates would be cast to numbers in silence."""
    if isinstance(X, np.ndarray):
        if X.dtype.kind in "USMm":
            what = "text" if X.dtype.kind in "US" else "dates or durations"
            raise ValueError(f"{name} holds {what}, but needs numbers.")
        return
    for column, dtype in zip(getattr(X, "columns", ()), getattr(X, "dtypes", ()), strict=False):
        if hasattr(dtype, "is_numeric"):  # Polars
            is_number = dtype.is_numeric() or str(dtype) == "Boolean"
        elif str(dtype) == "object":
            is_number = not any(isinstance(value, str) for value in np.ravel(X[column]))
        else:
            is_number = getattr(getattr(dtype, "categories", None), "dtype", dtype).kind in "biufc"
        if not is_number:
            raise ValueError(
                f"Column {column!r} of {name} holds text, categories or dates ({dtype}), but "
                "needs numbers. Prepare() turns such a table into numbers."
            )
