"""Choosing a file's columns, and putting them into the form that a method needs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.inputs import as_rows
from .._core.parallel import Run
from .._core.tables import checked_column
from .._search.embedding import unit_rows
from ..data.extras import from_extra
from ..data.screening import screen
from ..data.table import find_columns, naming
from ..data.values import kind_of, spelling_keys
from .features import Features
from .methods import ON_SPHERE
from .source import Source

with from_extra("tables"):
    import polars as pl

_UNSCALED = (*ON_SPHERE, "cosine", "correlation", "precomputed", "jaccard", "hamming")


def form_for(source: Source, method: str) -> str:
    """One of "prepared", "typed" (a frame), "numbers" (an array) or "named" (a frame of them)."""
    metric = source.options.metric
    if method == "kprototypes" or metric == "gower":
        return "typed"
    if method in ("sting", "clique"):
        return "named"
    unscaled = metric in _UNSCALED or source.array is not None or not source.options.prepare
    return "numbers" if unscaled else "prepared"


def features_of(source: Source, table: Any, names: list[str], form: str) -> Features:
    options = source.options
    named, metric = bool(options.columns), options.metric or "euclidean"
    treatment = dict.fromkeys(source.names, "not used")
    is_array = isinstance(table, np.ndarray)
    if not is_array:
        reasons = {column.name: _why_not(source, table, column, form) for column in table}
        treatment |= {name: f"dropped: {reason}" for name, reason in reasons.items() if reason}
        names = [name for name in names if not reasons[name]]
        if not names:
            why = "; ".join(f"{name!r} is {reason}" for name, reason in list(reasons.items())[:8])
            raise ValueError(f"{source.path}: no column is left to cluster: {why}.")
        table = table[names]

    if form in ("prepared", "typed"):
        features = Features.prepared(table, names, keep=named)
        treatment |= features.treatment
        assert features.prepare is not None
        if not is_array:
            features.names = features.prepare.kept_
            features.table = table[features.names]
        if form == "typed":
            features.X, features.prepare = features.table, None
            treatment |= dict.fromkeys(features.names, "used in its own units")
        features.metric, features.treatment = metric, treatment
        return features

    if metric in ON_SPHERE and len(names) != 2:
        raise ValueError(
            f"--metric {metric} needs a latitude and a longitude. Name them in that order with "
            f"--columns, from {', '.join(map(repr, names[:20]))}."
        )
    X, rows = numbers_of(source, table, levels_of(table))
    if rows is not None:
        table = table[rows]
    space = X
    if metric in ("cosine", "correlation"):
        with Run(None) as run:  # the last column marks rows of zeros
            space = unit_rows(as_rows(X), metric == "correlation", run)[:, :-1]
    treatment |= dict.fromkeys(names, "used as it is")
    given = pl.DataFrame(X, names, orient="row") if form == "named" else X
    return Features(table, names, given, space, names, metric, None, rows, treatment)


def _why_not(source: Source, table: pl.DataFrame, column: pl.Series, form: str) -> str:
    """The reason to leave a column out, where `Prepare` will not be the judge."""
    options, dtype = source.options, column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return "not a single value"
    if form in ("prepared", "typed"):
        return ""
    if column.null_count() == len(column):
        return "empty"
    if not (dtype.is_numeric() or dtype == pl.Boolean or options.metric == "hamming"):
        return "not numbers"
    if options.metric == "precomputed":
        labels_rows = table.width == len(table) + 1 and column.name == table.columns[0]
        return "the rows' names" if labels_rows else ""
    if options.columns or not options.prepare or dtype.is_float():
        return ""
    screened = screen(checked_column(column.to_frame(), 0))
    if isinstance(screened, str):
        return "" if screened == "constant" else screened
    return "a code" if dtype.is_integer() and screened.kind == "categorical" else ""


def levels_of(table: Any) -> dict[str, list[str]]:
    if isinstance(table, np.ndarray):
        return {}
    return {c.name: c.drop_nulls().unique().sort().to_list() for c in table if c.dtype == pl.String}


def numbers_of(
    source: Source, table: Any, levels: dict[str, list[str]]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows that lack no value, and their positions unless that is all of them.

    Categories become their place among `levels`, for the Hamming distance.
    """
    X = table
    if not isinstance(table, np.ndarray):
        columns = [
            c.replace_strict(levels[c.name], range(len(levels[c.name])), default=-1)
            if c.name in levels
            else c.to_physical()
            for c in table
        ]
        X = pl.DataFrame(columns).cast(pl.Float64).to_numpy(order="c")
    if source.options.metric == "precomputed" or not np.isnan(X.min()):
        return X, None
    incomplete = np.isnan(X).any(axis=1)
    if incomplete.all():
        raise ValueError(f"{source.path}: every row lacks a value. Use --exclude or --columns.")
    source.notes.append(
        f"Rows that lack a value have no cluster: {incomplete.sum():,}, from row "
        f"{source.row_numbers[incomplete.argmax()]}."
    )
    return X[~incomplete], np.flatnonzero(~incomplete)


@dataclass
class Recipe:
    """How a fit read its columns. It is saved with the model, so that new rows are read alike."""

    form: str
    kinds: dict[str, str | None]
    levels: dict[str, list[str]] = field(default_factory=dict)
    decimal: str | None = None
    dates: str | None = None
    missing: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, source: Source, features: Features, form: str) -> "Recipe":
        table, reader = features.table, source.reader
        dtypes = getattr(table, "dtypes", [pl.Float64] * len(features.names))
        kinds = dict(zip(features.names, map(kind_of, dtypes), strict=True))
        levels = levels_of(table)
        return cls(form, kinds, levels, reader.decimal, reader.dates, list(reader.missing))

    def apply(self, source: Source) -> tuple[Any, np.ndarray | None]:
        """The input for `predict`, and the rows that it holds if not all."""
        with naming(source.path):
            names = find_columns(list(self.kinds), source.names)
        reader, kinds = source.reader, zip(names, self.kinds.values(), strict=True)
        reader.kinds = {name: kind for name, kind in kinds if kind}
        reader.missing = [*reader.missing, *self.missing]
        reader.usual = self.decimal, self.dates
        table = source.typed(names)
        if not isinstance(table, np.ndarray):
            table.columns = list(self.kinds)
            table = pl.DataFrame([self._respelled(column) for column in table])
        if self.form in ("prepared", "typed"):
            return table, None
        X, rows = numbers_of(source, table, self.levels)
        return pl.DataFrame(X, list(self.kinds), orient="row") if self.form == "named" else X, rows

    def _respelled(self, column: pl.Series) -> pl.Series:
        if not (levels := self.levels.get(column.name)):
            return column
        known = dict(zip(spelling_keys(pl.Series(levels)), levels, strict=True))
        usual = spelling_keys(column).replace_strict(known, default=None, return_dtype=pl.String)
        return column.zip_with(column.is_in(levels) | usual.is_null(), usual)
