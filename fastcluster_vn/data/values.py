"""What each column of text is, judged from all its rows: numbers, dates or categories."""

import math
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from operator import is_
from typing import NoReturn

import numpy as np

from .dates import DATE_ORDERS, read_dates
from .extras import from_extra
from .numbers import MISSING, NO_VALUE, are_codes, is_missing, read_numbers, tidy, without_nan
from .plain import plain_reading, sample_of

with from_extra("tables"):
    import polars as pl

_CLEAR_POINT = re.compile(r"\.(\d\d?|\d{4,})$")  # it cannot part thousands
_MANY_ROWS = 20_000  # from which columns are read on several threads


@dataclass
class ColumnReader:
    """Reads the columns of one table, so that a clear column can settle an ambiguous one."""

    row_numbers: np.ndarray
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Collection[str] = ()
    kinds: dict[str, str] = field(default_factory=dict)  # "number", "date" or "text", if known
    notes: list[str] = field(default_factory=list)
    usual: tuple[str | None, str | None] = (None, None)  # `decimal` and `dates`, if nothing tells

    def read(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', got {self.decimal!r}.")
        if self.dates not in (None, *DATE_ORDERS):
            raise ValueError(f"--dates must be {' or '.join(DATE_ORDERS)}, got {self.dates!r}.")
        columns = frame.get_columns()
        if len(frame) < _MANY_ROWS:
            plain = list(map(self._plain_reading, columns))
        else:
            with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
                plain = list(pool.map(self._plain_reading, columns))
        readings = [p or self._readings(text) for text, p in zip(columns, plain, strict=True)]
        clear = {key for options in readings if len(options) == 1 for key in options}
        if self.decimal is None and len(marks := clear & {".", ","}) == 1:
            self.decimal = marks.pop()
        if self.dates is None and len(orders := clear & set(DATE_ORDERS)) == 1:
            self.dates = orders.pop()
        self.decimal, self.dates = self.decimal or self.usual[0], self.dates or self.usual[1]
        typed = list(map(self._finished, columns, map(self._settled, columns, readings)))
        return frame if all(map(is_, typed, columns)) else pl.DataFrame(typed)

    def _plain_reading(self, text: pl.Series) -> dict[str, pl.Series] | None:
        if self.missing or text.dtype != pl.String:
            return None
        reading, kind = plain_reading(text), self.kinds.get(text.name)
        if reading and kind and any(kind_of(values.dtype) != kind for values in reading.values()):
            return None
        return reading

    def _readings(self, text: pl.Series) -> dict[str, pl.Series]:
        """Each way to read a column, under the choice that it takes ("" if it takes none)."""
        kind = self.kinds.get(text.name)
        if text.dtype != pl.String and not (kind == "text" and not text.dtype.is_nested()):
            mark = "." if self.separator and text.dtype.is_float() else ""  # as the parser took it
            return {mark: text.cast(pl.Float64) if text.dtype.is_decimal() else text}
        text = text.cast(pl.String)
        if self.missing:
            words = [word.strip().lower() for word in self.missing]
            text = text.set(is_missing(tidy(text), words), None)
        found = None
        if kind in (None, "number"):
            found = self._numbers(text, kind)
        if found is None and kind in (None, "date"):
            found = self._dates(text, kind)
        return found or {"": self._categories(text, kind)}

    def _numbers(self, text: pl.Series, kind: str | None) -> dict[str, pl.Series] | None:
        sample = sample_of(text)
        misfits = {".": len(read_numbers(sample, ".")[1])}
        if misfits["."] or not any(map(_CLEAR_POINT.search, sample.head(20))):
            misfits[","] = len(read_numbers(sample, ",")[1])
        if kind is None and 2 * min(misfits.values()) > len(sample):
            return None
        marks = [mark for mark in misfits if misfits[mark] == min(misfits.values())]
        if len(marks) == 2 and not text.str.contains("[.,]").any():
            marks = [""]
        tries = {mark: read_numbers(text, mark or ".") for mark in marks}
        best = min(tries, key=lambda mark: len(tries[mark][1]))
        numbers, strays = tries[best]
        if len(strays):
            self._judge_strays(text, numbers, strays, "number", kind)
            return None
        if kind is None and not best and are_codes(text):
            self.notes.append(f"{text.name!r} has leading zeros, so it was read as codes.")
            return {"": self._categories(text, "text")}
        return _distinct({mark: found for mark, (found, bad) in tries.items() if not len(bad)})

    def _dates(self, text: pl.Series, kind: str | None) -> dict[str, pl.Series] | None:
        sample = tidy(sample_of(text))
        sample = sample.filter(~is_missing(sample, NO_VALUE))
        misfits = min(found.null_count() for found in read_dates(sample).values())
        if kind is None and 2 * misfits >= len(sample):
            return None
        text = tidy(text)
        filled = ~is_missing(text, NO_VALUE)
        tries = read_dates(text)
        best = min(tries.values(), key=pl.Series.null_count)
        if len(strays := (best.is_null() & filled).arg_true()):
            self._judge_strays(text, best, strays, "date", kind)
            return None
        return _distinct({k: v for k, v in tries.items() if v.null_count() == best.null_count()})

    def _judge_strays(
        self, text: pl.Series, found: pl.Series, strays: pl.Series, what: str, kind: str | None
    ) -> None:
        """Refuse a column with a few slips in it. Many mean that it holds codes or grades."""
        odd, good = text.gather(strays), found.drop_nulls()
        share = len(odd) / (len(odd) + len(good))
        grades = good.n_unique() <= 12 and len(good) >= 3 * good.n_unique() and len(odd) > 1
        slips = share <= 0.05 or (share <= 0.5 and odd.n_unique() <= 3)
        spelled_otherwise = odd.str.contains(r"^[-+\d\s.,/\p{Sc}]*\d[\s\p{Sc}]*$").all()
        if (
            kind
            or (share <= 0.5 and spelled_otherwise)
            or (slips and not (grades and share > 0.02))
        ):
            self._refuse(
                text,
                strays[0],
                f"is not a {what} like the rest of the column. Correct it, or use --missing VALUE "
                "if it stands for no value, or --text COLUMN if the column holds categories",
            )
        self.notes.append(
            f"{text.name!r} mixes {what}s with text such as {odd[0][:30]!r}, so it counts as text."
        )

    def _categories(self, text: pl.Series, kind: str | None) -> pl.Series:
        counts = text.rename("typed").drop_nulls().value_counts(name="rows")
        names = tidy(counts["typed"])
        counts = counts.with_columns(name=names.set(is_missing(names, MISSING), None))
        keys = spelling_keys(counts["name"])
        if kind is None and keys.drop_nulls().is_in(["true", "false"]).all():
            return text.replace_strict(counts["typed"], keys == "true", default=None)
        if keys.n_unique() < counts["name"].n_unique():
            rows = pl.col("rows").sum().over("name")
            usual = pl.col("name").sort_by("rows", "name", descending=[True, False]).first()
            # Short codes in common use, such as the genotypes AA, Aa and aa, differ by case alone.
            is_code = (pl.col("key").str.len_chars() <= 2) & (
                pl.col("rows") > pl.max_horizontal(1, pl.col("rows").sum().over("key") / 10)
            )
            counts = counts.with_columns(key=keys, rows=rows).with_columns(
                before="name", name=pl.when(is_code).then("name").otherwise(usual.over("key"))
            )
            changed = counts.filter(pl.col("before") != pl.col("name")).sort("before")
            if len(changed):
                before, name = changed["before"][0][:30], changed["name"][0][:30]
                self.notes.append(f"In {text.name!r}, spellings like {before!r} count as {name!r}.")
        if counts["typed"].equals(counts["name"]):
            return text
        return text.replace_strict(counts["typed"], counts["name"], default=None)

    def _settled(self, text: pl.Series, options: dict[str, pl.Series]) -> pl.Series:
        if len(options) == 1:
            return next(iter(options.values()))
        one, other = options.values()
        row = int((one != other).arg_true()[0])
        if "." not in options:
            if self.dates is None:
                advice = "Say which with --dates day-first or --dates month-first"
                self._refuse(text, row, f"may have its day or its month first. {advice}")
            return options[self.dates]
        # A point is a decimal point, except where semicolons hint at a decimal comma.
        has_point = "." in text[row]
        if has_point and (self.separator is None or (self.separator != ";" and not self.decimal)):
            return options["."]
        if self.decimal is None:
            advice = "Name the decimal mark with --decimal '.' or --decimal ','"
            self._refuse(text, row, f"may mean {one[row]:g} or {other[row]:g}. {advice}")
        return options[self.decimal]

    def _finished(self, text: pl.Series, values: pl.Series) -> pl.Series:
        if values is not text and values.name != text.name:
            values = values.rename(text.name)
        if not values.dtype.is_float():
            return values
        if not math.isfinite(values.sum()):
            if (infinite := values.is_infinite()).any():
                advice = "Correct it, or use --missing VALUE to count it as no value"
                self._refuse(text, infinite.arg_true()[0], f"is infinite. {advice}")
            values = without_nan(values)
        if text.dtype != pl.String:
            return values
        if any(v and v % 1 for v in values.head(10).to_list()) or (values != values.floor()).any():
            return values
        if (values.abs() < 2**53).all():
            return values.cast(pl.Int64)
        exact = text.str.strip_chars().cast(pl.Int64, strict=False)
        return exact if exact.null_count() == values.null_count() else values

    def _refuse(self, text: pl.Series, row: int, problem: str) -> NoReturn:
        value = str(text[row]).strip()[:40]
        raise ValueError(f"row {self.row_numbers[row]}, column {text.name!r}: {value!r} {problem}.")


def kind_of(dtype: pl.DataType) -> str | None:
    """The entry of `ColumnReader.kinds` that asks for this type."""
    if dtype.is_numeric():
        return "number"
    return "date" if dtype in (pl.Date, pl.Datetime) else "text" if dtype == pl.String else None


def spelling_keys(names: pl.Series) -> pl.Series:
    """What is the same in all spellings of a category."""
    return names.str.normalize("NFKC").str.to_lowercase().str.replace(r"(\pL)\.$", "$1")


def _distinct(options: dict[str, pl.Series]) -> dict[str, pl.Series]:
    first, *others = options.values()
    return {"": first} if others and first.equals(others[0]) else options
