"""A table of numbers and categories as the values that k-prototypes works on, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.columns import Column, is_number_array
from .._core.inputs import LARGEST, SMALLEST
from .._core.tables import codes_as_fitted, columns_to_apply, numbers_as_fitted


@dataclass
class MixedColumn:
    """A category is its position in `levels`. A number, or a rank, is (value - center) / scale."""

    name: Any
    kind: str
    levels: list | None
    is_date: bool = False
    center: float = 0.0
    scale: float = 1.0
    variance: float = 0.0  # after scaling
    fill: float = 0.0  # the mean or the mode, after scaling

    @property
    def is_category(self) -> bool:
        return self.kind in ("categorical", "boolean")

    @classmethod
    def of(cls, column: Column, weights: np.ndarray, scale: bool) -> "MixedColumn":
        levels = [False, True] if column.kind == "boolean" else column.levels
        fitted = cls(column.name, column.kind, levels, column.is_date)
        values = column.values
        if not (counted := (values == values) & (weights > 0)).all():
            values, weights = values[counted], weights[counted]
        if not len(values):
            return fitted
        if fitted.is_category:
            fitted.fill = float(np.bincount(values.astype(np.intp), weights).argmax())
            return fitted
        low, high = float(values.min()), float(values.max())
        if max(-low, high) > LARGEST or 0 < high - low < SMALLEST:
            raise ValueError(f"The scale of column {column.name!r} is too extreme; rescale it.")
        offsets, total = values - low, weights.sum()
        mean = float(np.einsum("i,i", offsets, weights) / total)
        offsets -= mean
        fitted.center = low + mean
        fitted.variance = float(np.einsum("i,i,i", offsets, offsets, weights) / total)
        if scale and fitted.variance > 0:
            fitted.scale, fitted.variance = fitted.variance**0.5, 1.0
        return fitted

    def encode(self, column: Column, in_fit: bool) -> np.ndarray:
        """A new category is -1, which matches none; a new rank counts as missing."""
        values = column.values
        if not in_fit and self.levels is None:
            values = numbers_as_fitted(column, self.kind)
        elif not in_fit and self.levels is not None:
            values = codes_as_fitted(column, self.levels)
            values = values if self.is_category else np.where(values < 0, np.nan, values)
        return values if self.is_category else (values - self.center) / self.scale

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Values of prototypes in the table's own terms; a mean rank gives the nearest level."""
        values = values * self.scale + self.center
        if self.levels is not None:
            return np.array([*self.levels, None], dtype=object)[np.rint(values).astype(np.intp)]
        if self.kind == "time":
            unit = "datetime64[us]" if self.is_date else "timedelta64[us]"
            return np.rint(values * 1e6).astype(np.int64).astype(unit).astype(object)
        return values


def numbers_first(columns: list[MixedColumn]) -> list[int]:
    """The order in which the kernel holds the columns."""
    return sorted(range(len(columns)), key=lambda at: columns[at].is_category)


class Encoder:
    """Tables as the kernel's values: a line for each column, the numbers first."""

    def __init__(self, fitted: list[MixedColumn]) -> None:
        self.fitted, self.names = fitted, [column.name for column in fitted]
        self.lines = np.argsort(numbers_first(fitted))
        self.n_numbers = sum(not column.is_category for column in fitted)
        is_plain = np.array([column.kind == "numeric" for column in fitted])
        self._plain, self._others = np.flatnonzero(is_plain), np.flatnonzero(~is_plain).tolist()
        self._centers, self._scales = np.array([[c.center, c.scale] for c in fitted])[is_plain].T

    def of_fit(self, columns: list[Column]) -> np.ndarray:
        values = np.empty((len(columns), len(columns[0].values)))
        for line, fitted, column in zip(self.lines, self.fitted, columns, strict=True):
            values[line] = fitted.encode(column, in_fit=True)
        return values

    def of_new(self, X: Any, estimator: Any) -> np.ndarray:
        """The numbers of an array of numbers go together, which is quicker for many columns."""
        together = is_number_array(X) and not np.isinf(X).any()
        apart = self._others if together else range(len(self.names))
        columns = columns_to_apply(X, estimator, self.names, [self.names[at] for at in apart])
        values = np.empty((len(self.names), len(columns[0].values) if columns else len(X)))
        for at, column in zip(apart, columns, strict=True):
            values[self.lines[at]] = self.fitted[at].encode(column, in_fit=False)
        if together:
            values[self.lines[self._plain]] = ((X[:, self._plain] - self._centers) / self._scales).T
        if (np.abs(values) > 1e10 * LARGEST).any():
            raise ValueError("The scale of X is too extreme beside that of the fit.")
        return values
