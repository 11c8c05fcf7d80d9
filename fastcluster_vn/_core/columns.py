"""The columns of a table and their kinds, for pandas and Polars frames and for arrays."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import starmap
from numbers import Real
from typing import Any, Literal

import numpy as np

Kind = Literal["numeric", "boolean", "categorical", "ordered", "time"]
_BLOCK_ITEMS = 1 << 14


@dataclass
class Column:
    """`values` are float64, with NaN where one is missing, and must not be written to.

    Booleans are 0 and 1, and dates and durations are seconds (since 1970, in UTC). Categorical
    and ordered values are positions in `levels`: an ordered column's are in their declared
    order, and a categorical one's are those that occur, sorted.
    """

    name: Any
    kind: Kind
    values: np.ndarray
    levels: list | None = None
    is_date: bool = False  # of a "time" column; otherwise it holds durations

    @cached_property
    def is_finite(self) -> bool:
        """Whether no value is missing or infinite."""
        return bool(np.isfinite(self.values).all())

    def known(self) -> np.ndarray:
        """The values that are not missing."""
        return self.values if self.is_finite else self.values[~np.isnan(self.values)]

    def as_categories(self) -> "Column":
        """This column with each distinct value as a level."""
        if self.levels is not None:
            return Column(self.name, "categorical", self.values, self.levels)
        levels = np.unique(self.known())
        codes = np.where(np.isnan(self.values), np.nan, np.searchsorted(levels, self.values))
        return Column(self.name, "categorical", codes, levels.tolist())

    def codes(self, levels: list) -> np.ndarray:
        """Positions in other `levels`, such as a fit's: -1 if not among them, NaN if missing."""
        own = self.as_categories()
        position = {level: at for at, level in enumerate(levels)}
        return _looked_up([position.get(level, -1) for level in own.levels or ()], own.values)


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns") and hasattr(type(X), "dtypes")


def is_number_array(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype.kind in "iuf"


def as_table(X: Any, name: str = "X") -> Any:
    """A frame as it is, and anything else as a 2-D array."""
    if is_frame(X):
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = X.tolist()  # with None where it is masked
    # A list that mixes numbers and text would become all text.
    table = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if table.ndim != 2:
        raise ValueError(
            f"Expected a frame or a 2D array, but {name} has shape {table.shape}. Reshape your "
            "data to rows by columns."
        )
    return table


def column_names(table: Any) -> list:
    """An array's columns are named 0, 1, ..."""
    return list(table.columns if is_frame(table) else range(table.shape[1]))


def read_column(table: Any, position: int) -> Column:
    """One column of the result of `as_table`. Text is categorical."""
    if not is_frame(table):
        return _from_array(position, table[:, position])
    if hasattr(table, "iloc"):
        return _from_pandas(table.columns[position], table.iloc[:, position])
    return _from_polars(table.to_series(position))


def each_column(table: Any) -> Iterator[Column]:
    """As `read_column`, but sooner for all of them."""
    if hasattr(table, "iloc"):
        return starmap(_from_pandas, table.items())
    if is_frame(table):
        return map(_from_polars, table.get_columns())
    if table.dtype.kind not in "iuf" or not table.size:
        return starmap(_from_array, enumerate(table.T))
    lines = table.T
    if not (lines.flags.c_contiguous and lines.dtype == np.float64):
        lines, height = np.empty(lines.shape), max(_BLOCK_ITEMS // len(lines), 32)
        for start in range(0, len(table), height):  # by blocks that stay in the cache
            lines[:, start : start + height] = table[start : start + height].T
    columns = [Column(at, "numeric", line) for at, line in enumerate(lines)]
    for column, is_finite in zip(columns, np.isfinite(lines).all(axis=1).tolist(), strict=True):
        column.is_finite = is_finite
    return iter(columns)


def read_columns(X: Any, categorical: Collection = (), name: str = "X") -> list[Column]:
    """Every column, with those that `categorical` names or numbers read as categories."""
    table = as_table(X, name)
    columns = list(each_column(table))
    for at in positions_of(categorical, column_names(table), "categorical"):
        columns[at] = columns[at].as_categories()
    return columns


def positions_of(chosen: Any, names: list, parameter: str) -> list[int]:
    """The positions of columns that are given by name, by position or as a mask."""
    chosen = [chosen] if isinstance(chosen, str) or not np.iterable(chosen) else list(chosen)
    if len(chosen) == len(names) and all(isinstance(item, bool | np.bool_) for item in chosen):
        return np.flatnonzero(chosen).tolist()
    for item in chosen:
        if item not in names and item not in range(len(names)):
            raise ValueError(f"{parameter} names {item!r}, which is not a column: {names}.")
    return [names.index(item) if item in names else int(item) for item in chosen]


def _looked_up(table: Any, codes: np.ndarray) -> np.ndarray:
    """table[codes], with NaN for a code that is NaN or -1."""
    return np.append(table, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def _categories(label: Any, codes: np.ndarray, levels: list) -> Column:
    """Sorted and without unused levels, so that every kind of table gives the same codes."""
    used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:]).tolist()
    keys = levels
    if set(map(type, levels)) != {str}:
        keys = [(0, level) if _is_number(level) else (1, str(level)) for level in levels]
    used.sort(key=keys.__getitem__)
    ranks = np.zeros(len(levels))
    ranks[used] = np.arange(len(used))
    return Column(label, "categorical", _looked_up(ranks, codes), [levels[at] for at in used])


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) or type(value).__name__ == "Decimal"


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value


def _from_array(label: Any, values: np.ndarray) -> Column:
    if values.dtype.kind in "biuf":
        kind: Kind = "boolean" if values.dtype.kind == "b" else "numeric"
        return Column(label, kind, values.astype(np.float64, copy=False))
    if values.dtype.kind in "Mm":
        is_date = values.dtype.kind == "M"
        elapsed = values - np.datetime64(0, "s") if is_date else values
        return Column(label, "time", elapsed / np.timedelta64(1, "s"), is_date=is_date)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported (column {label!r}).")
    seen: dict = {}
    try:
        codes = np.array([seen.setdefault(item, len(seen)) for item in values.tolist()], np.intp)
    except TypeError as error:
        raise TypeError(
            f"Column {label!r}: each argument must be a string or a number ({error})."
        ) from None
    present = [-1 if _is_missing(level) else at for at, level in enumerate(seen)]
    return _from_objects(label, np.array(present, np.intp)[codes], list(seen))


def _from_objects(label: Any, codes: np.ndarray, levels: list) -> Column:
    """Python objects are numbers, booleans or dates if all of them are."""
    column = _categories(label, codes, levels)
    found = column.levels or []
    if all(map(_is_number, found)):
        flags = found and all(isinstance(level, bool | np.bool_) for level in found)
        numbers = _looked_up(np.array(found, np.float64), column.values)
        return Column(label, "boolean" if flags else "numeric", numbers)
    for kind in (date, timedelta):
        if all(isinstance(level, kind) for level in found):
            seconds = _looked_up([_seconds(level) for level in found], column.values)
            return Column(label, "time", seconds, is_date=kind is date)
    return column


def _seconds(time: date | timedelta) -> float:
    if isinstance(time, timedelta):
        return time.total_seconds()
    if not isinstance(time, datetime):
        time = datetime(time.year, time.month, time.day)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _from_pandas(label: Any, series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return _from_array(label, series.values)
    if hasattr(dtype, "categories"):
        codes, levels = series.cat.codes.to_numpy().astype(np.intp), dtype.categories.tolist()
        if dtype.ordered:
            return Column(label, "ordered", np.where(codes < 0, np.nan, codes), levels)
        return _categories(label, codes, levels)
    if dtype.kind in "biuf":
        kind: Kind = "boolean" if dtype.kind == "b" else "numeric"
        return Column(label, kind, series.to_numpy(np.float64, na_value=np.nan))
    if dtype.kind in "Mm":
        unit = "datetime64[us]" if dtype.kind == "M" else "timedelta64[us]"
        return _from_array(label, series.to_numpy(unit, na_value=np.array("NaT", unit)[()]))
    try:
        codes, levels = series.factorize()
    except TypeError:
        return _from_array(label, series.to_numpy())
    return _from_objects(label, codes, levels.tolist())


def _from_polars(series: Any) -> Column:
    import polars as pl

    label, dtype = series.name, series.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        kind: Kind = "boolean" if dtype == pl.Boolean else "numeric"
        return Column(label, kind, series.cast(pl.Float64).to_numpy())
    if dtype == pl.Enum:
        codes = series.to_physical().cast(pl.Float64).to_numpy()
        return Column(label, "ordered", codes, dtype.categories.to_list())
    if dtype in (pl.String, pl.Categorical):
        text = series.cast(pl.String)
        levels = text.drop_nulls().unique().sort()
        codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Float64).to_numpy()
        return Column(label, "categorical", codes, levels.to_list())
    return _from_array(label, (series.cast(pl.Duration) if dtype == pl.Time else series).to_numpy())
