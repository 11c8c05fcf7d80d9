"""Columns of text as programs write them: the first cells suggest a type, and one cast proves it.

A Polars query costs a tenth of a millisecond on any number of rows, so this runs hardly any. What
is not proven here is left to `ColumnReader`, which would give these columns the same values.
"""

import re
import unicodedata
from collections.abc import Sequence

from .extras import from_extra
from .numbers import MISSING, NO_VALUE, are_codes

with from_extra("tables"):
    import polars as pl

_FIRST = 20
_FLOAT, _INTEGER = pl.Float64(), pl.Int64()
_FEW_ROWS = 2000  # of which Python finds the distinct cells sooner than a query does
_WHOLE = re.compile(r"-?[0-9]+")
_CLEAR_POINT = re.compile(r"-?(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]+\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_NOT_IN_FLOATS = re.compile(r"[^-+.0-9eE]")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:([T ])[0-9]{2}:[0-9]{2}:[0-9]{2}(Z?))?")
# A number has a digit and no letter but those of "e" or "vnd", and a date has two runs of digits.
_WORD = re.compile(r"(?!.?inf)(?:\D+|(?=.*[a-cf-mo-uw-z])\D*\d+\D*)", re.IGNORECASE)


def sample_of(text: pl.Series) -> pl.Series:
    """Some hundreds of the filled cells, evenly spread."""
    text = text.drop_nulls()
    return text.gather_every(max(1, len(text) // 200))


def shown_type(cells: Sequence[str]) -> pl.DataType | None:
    """If these are all numbers or empty: whole ones, or some with a fraction and a clear point."""
    text = "".join(cells)
    if text.replace("-", "").isdecimal():
        return _INTEGER if all(map(_WHOLE.fullmatch, filter(None, cells[:5]))) else None
    if _NOT_IN_FLOATS.search(text):
        return None
    has_fraction = any(float(cell) % 1 for cell in filter(_CLEAR_POINT.fullmatch, cells))
    return _FLOAT if has_fraction else None


def plain_reading(text: pl.Series) -> dict[str, pl.Series] | None:
    """The values, under the decimal mark that they show ("" if none), if they are plain."""
    first = list(filter(None, text.head(_FIRST).to_list()))
    if first and first[0] != first[0].strip(" "):
        text, first = text.str.strip_chars(" "), [cell.strip(" ") for cell in first]
    if any(map(_CLEAR_POINT.fullmatch, first)):
        return _decimals(text)
    if any(map(_WHOLE.fullmatch, first)):
        values = _proven(text, whole := text.cast(pl.Int64, strict=False))
        if values is None:
            others = text.filter(whole.is_null()).drop_nulls().head(_FIRST)
            return _decimals(text) if any(map(_CLEAR_POINT.fullmatch, others)) else None
        values = None if are_codes(text) else values
    elif moment := next(filter(None, map(_ISO.fullmatch, first)), None):
        values = _moments(text, moment)
    else:
        values = _words(text)
    return None if values is None else {"": values}


def _decimals(text: pl.Series) -> dict[str, pl.Series] | None:
    values = _proven(text, text.cast(pl.Float64, strict=False))
    return None if values is None else {".": values}


def _distinct(text: pl.Series) -> set[str]:
    return set((text if len(text) <= _FEW_ROWS else text.unique()).to_list()) - {None}


def _proven(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """`values`, if every cell that did not become one stands for no value."""
    if values.null_count() > text.null_count():
        rest = text.filter(values.is_null())
        if not all(cell.lower() in NO_VALUE for cell in _distinct(rest)):
            return None
    return values


def _moments(text: pl.Series, first: re.Match[str]) -> pl.Series | None:
    if first[1]:
        pattern = f"%Y-%m-%d{first[1]}%H:%M:%S{first[2]}"
        values = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        values = values.dt.replace_time_zone(None) if first[2] else values
    else:
        values = text.str.to_date("%Y-%m-%d", strict=False, cache=False)
    # The parser would also take 24-1-5, for a day in the year 24.
    return _proven(text, values.set(text.str.len_bytes() != len(first[0]), None))


def _words(text: pl.Series) -> pl.Series | None:
    """Categories that each have one spelling, with nothing to tidy."""
    if len(text) > _FEW_ROWS and text.head(_FEW_ROWS).n_unique() > _FEW_ROWS // 2:
        return None
    names = _distinct(text)
    missing = [name for name in names if name.lower() in MISSING]
    names.difference_update(missing)
    keys, joined = {name.lower().rstrip(". ") for name in names}, " ".join(names)
    if (
        len(keys) < len(names)
        or keys <= {"true", "false"}
        or not (joined.isprintable() and unicodedata.is_normalized("NFKC", joined))
        or any(name[0] in " '\"" or name[-1] == " " for name in names)
    ):
        return None
    words = {name for name in names if _WORD.fullmatch(name) and name.lower() not in NO_VALUE}
    if len(words) < len(names):
        sample = sample_of(text).to_list()
        if 2 * sum(cell in words for cell in sample) <= len(sample):
            return None
    return text.set(text.is_in(missing).fill_null(False), None) if missing else text
