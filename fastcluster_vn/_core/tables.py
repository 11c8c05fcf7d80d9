"""Checks of a table of typed columns, to fit a model or to apply one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse as sp

from .columns import Column, as_table, column_names, each_column, is_frame, read_column

_PLAIN = {str, int, float, bool}


def check_table(X: Any, name: str = "X") -> Any:
    """A frame or a 2-D array that has rows and columns, no two of one name."""
    if sp.issparse(X):
        raise TypeError(f"{name} is sparse, but a frame or a dense array is required.")
    table = as_table(X, name)
    for count, what in zip(table.shape, ("sample", "feature"), strict=True):
        if not count:
            raise ValueError(
                f"{name} has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required."
            )
    names = plain_names(table) if is_frame(table) else []
    if len(set(names)) < len(names):
        twice = next(label for label in names if names.count(label) > 1)
        raise ValueError(f"{name} has more than one column named {twice!r}.")
    return table


def checked_column(table: Any, position: int) -> Column:
    """A column without infinity. Levels such as intervals become text, which a model can save."""
    return _checked(read_column(table, position))


def checked_columns(table: Any) -> Iterator[Column]:
    return map(_checked, each_column(table))


def _checked(column: Column) -> Column:
    column.name, column.values = _plain(column.name), np.ascontiguousarray(column.values)
    if column.values.ndim != 1:
        raise TypeError(f"Column {column.name!r} holds lists or records; unnest it or drop it.")
    if column.levels is None:
        if not column.is_finite and (infinite := np.isinf(column.values)).any():
            raise ValueError(
                f"Column {column.name!r} contains infinity (row {infinite.argmax()}). Use NaN for "
                "a missing value."
            )
    elif not set(map(type, column.levels)) <= _PLAIN:
        column.levels = list(map(_plain, column.levels))
    return column


def plain_names(table: Any) -> list:
    names = column_names(table)
    return names if set(map(type, names)) <= _PLAIN else list(map(_plain, names))


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in _PLAIN else str(value)


def record_columns(estimator: Any, names: list) -> None:
    """Set scikit-learn's attributes for the columns of a fit."""
    estimator.n_features_in_ = len(names)
    vars(estimator).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, dtype=object)


def columns_to_apply(X: Any, estimator: Any, names: list, wanted: list) -> list[Column]:
    """The `wanted` ones of a fit's `names`: by name if both tables have names, else by position."""
    table = check_table(X)
    if is_frame(table) and names != list(range(len(names))):
        names = plain_names(table)
    elif table.shape[1] != len(names):
        raise ValueError(
            f"X has {table.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{len(names)} features as input."
        )
    positions = dict(zip(names, range(len(names)), strict=True))
    if absent := [name for name in wanted if name not in positions]:
        raise ValueError(f"X lacks the columns {absent}, which were used in the fit.")
    if wanted == names:
        return list(checked_columns(table))
    return [checked_column(table, positions[name]) for name in wanted]


def known(values: np.ndarray) -> np.ndarray:
    """The values that are not missing."""
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def numbers_as_fitted(column: Column, kind: str) -> np.ndarray:
    """The values of a column that held numbers, or times, in the fit."""
    differs = column.levels is not None or (column.kind == "time") != (kind == "time")
    if differs and len(column.known()):
        raise ValueError(f"Column {column.name!r} is {column.kind}, but was {kind} in the fit.")
    return column.values


def codes_as_fitted(column: Column, levels: list) -> np.ndarray:
    """`Column.codes`, refusing text for numbers or the reverse, of which none could ever match."""
    codes = column.codes(levels)
    if levels and (codes < 0).any() and not (codes >= 0).any():
        was_text = {isinstance(level, str) for level in levels}
        is_text = {isinstance(level, str) for level in column.levels or [0]}
        if not was_text & is_text:
            now, then = ("text", "numbers") if True in is_text else ("numbers", "text")
            raise ValueError(f"Column {column.name!r} holds {now}, but held {then} in the fit.")
    return codes
