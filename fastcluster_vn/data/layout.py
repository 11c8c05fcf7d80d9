"""Where the table lies in a grid of text: its header, and the rows that are not data."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from .extras import from_extra
from .numbers import MISSING, NO_VALUE, read_numbers

with from_extra("tables"):
    import polars as pl

_PREAMBLE = 40  # rows that may precede the data
_HEAD = 120  # rows that show the columns' kinds
_CLEAR_LEAD = 5  # of values over words, or the reverse, that settles it
_FEW_ROWS = 30  # which Python compares sooner than Polars does
_VALUE = re.compile(r"[-+−(\s$€£¥₫]*[.,]?\d[-+\d\s.,:/'eETZ%)$€£¥₫]*")  # a number or a date
_SUMMARY = re.compile(r"(grand )?totals?|sum|average|mean|tổng( cộng| số)?|cộng", re.IGNORECASE)


def tidy_name(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if name.startswith("'"):  # which keeps a spreadsheet from running it
        name = re.sub(r"^' ?(?=[-+=@])", "", name)
    return name + "_" if re.fullmatch(r"\*|\^.*\$", name) else name  # Polars takes it for a pattern


class Table(NamedTuple):
    frame: pl.DataFrame
    rows: np.ndarray  # in the grid
    places: list[int]  # of its columns in the grid
    header: list[str] | None  # as typed
    notes: list[str]  # on what was skipped


def find_table(grid: pl.DataFrame, header: bool | None, widths: Sequence[int] = ()) -> Table:
    """The table in a grid of text. `widths` counts the fields of the first rows of a text file."""
    rows = _filled_rows(grid)
    head = _taken(grid, rows[: min(_HEAD, max(_PREAMBLE, 20_000 // grid.width))])
    at, start = find_header([column.to_list() for column in head.get_columns()], header)
    skipped = [int(rows[row]) for row in range(start) if row != at]
    if at is None:
        return table_below(grid, None, rows[start:], skipped)
    place = int(rows[at])
    typed = [cell or "" for cell in grid.row(place)]
    return table_below(
        grid, typed, rows[start:], skipped, widths[place] if place < len(widths) else None
    )


def _filled_rows(grid: pl.DataFrame) -> np.ndarray:
    rows = np.arange(len(grid))
    if len(empty := _rows_equal_to(grid, [""] * grid.width)):
        rows = np.delete(rows, empty)
    if not len(rows):
        raise ValueError("it is empty.")
    return rows


def table_below(
    grid: pl.DataFrame,
    typed: list[str] | None,
    rows: np.ndarray | None = None,
    titles: Sequence[int] = (),
    width: int | None = None,
) -> Table:
    """The data among `rows`, which follow `titles` and the header `typed`, of `width` fields.

    A column of the grid holds text or numbers.
    """
    rows, skipped = _filled_rows(grid) if rows is None else rows, list(titles)
    if typed and len(rows) and len(repeats := _rows_equal_to(grid, _texts(typed), int(rows[0]))):
        skipped += repeats.tolist()
        rows = rows[~np.isin(rows, repeats)]
    while len(rows) > 1 and _is_footer(grid, rows):
        skipped.append(int(rows[-1]))
        rows = rows[:-1]
    if not len(rows):
        raise ValueError("it has a header, but no rows.")

    frame = _taken(grid, rows)
    if typed is not None and width is not None:
        typed = _aligned(typed, width, frame, rows)
    names = typed or [""] * grid.width
    places = [at for at, name in enumerate(names) if name.strip() or _has_text(frame[:, at])]
    if len(places) < frame.width:
        frame = frame[:, places]
    frame.columns = unique_names([names[at] for at in places])
    notes = [
        f"Row {row + 1} is not data and was skipped: {' '.join(_row(grid, row)).strip()[:60]}"
        for row in sorted(skipped)[:5]
    ]
    if len(skipped) > 5:
        notes.append(f"So were {len(skipped) - 5} more rows.")
    if typed is None:
        notes.append("There is no header, so the columns are numbered.")
    return Table(frame, rows, places, typed and [typed[at] for at in places], notes)


def _texts(row: Sequence[str | None]) -> list[str]:
    return [(cell or "").strip() for cell in row]


def _row(grid: pl.DataFrame, row: int) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in grid.row(int(row))]


def _taken(grid: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """Without a copy, if the rising `rows` are adjacent."""
    return grid.slice(int(rows[0]), len(rows)) if rows[-1] - rows[0] < len(rows) else grid[rows]


def _has_text(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.null_count() < len(column)
    return any(_texts(column.head(20).to_list())) or bool(column.str.contains(r"\S").any())


def _rows_equal_to(grid: pl.DataFrame, texts: list[str], start: int = 0) -> np.ndarray:
    """Padding aside. A column or two rule most rows out before anything is stripped."""
    none = np.empty(0, int)
    if not grid.width or start >= len(grid):
        return none
    first, name = grid.to_series(0).slice(start), texts[0] or " "
    if first.dtype == pl.String:
        maybe = (first < "!") | (first > "~") | ((first >= name) & (first < name + "\U0010ffff"))
        if not first.null_count() and not maybe.any():
            return none
        rows = start + np.flatnonzero(maybe.fill_null(True).to_numpy())
    elif texts[0] or not first.null_count():
        return none
    else:
        rows = start + first.is_null().arg_true().to_numpy()
    for at, text in enumerate(texts):
        if len(rows) < _FEW_ROWS:
            return rows[[_row(grid, row) == texts for row in rows.tolist()]]
        cells = grid.to_series(at).gather(rows).cast(pl.String).str.strip_chars()
        rows = rows[(cells == text).fill_null(not text).to_numpy()]
    return rows


def _is_value(text: str) -> bool:
    return bool(_VALUE.fullmatch(text))


def _is_word(text: str) -> bool:
    return text.lower() not in NO_VALUE and not _is_value(text)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _counts_up(values: list[str]) -> bool:
    """Whether these could name columns: years, or 0, 1, 2, ..."""
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        return False
    steps = {round(b - a, 9) for a, b in pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    years = all(number.is_integer() and 1900 <= number <= 2100 for number in numbers)
    return years or values == [str(at) for at in range(len(values))]


def _is_numeric(cells: Sequence[str | None]) -> bool:
    """Whether values outnumber words among the first cells that hold either."""
    lead = 0
    for text in map(str.strip, filter(None, cells)):
        lead += 1 if _VALUE.fullmatch(text) else -(text.lower() not in NO_VALUE)
        if abs(lead) == _CLEAR_LEAD:
            break
    return lead > 0


def find_header(
    columns: Sequence[Sequence[str | None]], header: bool | None
) -> tuple[int | None, int]:
    """From the first rows that are not empty: the header's, if any, and the first of the data.

    The header is the row that has words above the columns of numbers.
    """
    middle = min(len(columns[0]) // 2, _PREAMBLE)
    numeric = [at for at, cells in enumerate(columns) if _is_numeric(cells[middle:])]
    rows = list(islice(zip(*columns, strict=True), 2 * _PREAMBLE))
    usual = median_low(_filled(_texts(row)) for row in rows[middle :: 1 + len(rows) // 20])
    top, words, values, wide = [], [], [], []
    data = None  # the first row that is surely data
    for at, row in enumerate(map(_texts, rows[: _PREAMBLE + 1])):
        top.append(row)
        cells = [row[place] for place in numeric]
        values.append(list(filter(_VALUE.fullmatch, cells)))
        words.append(list(filter(_is_word, cells)) if len(values[at]) < len(cells) else [])
        if 2 * _filled(row) > usual:
            wide.append(at)
            if data is None and values[at] and not words[at] and _filled(row) >= usual:
                data = at
        if data is not None and not _counts_up(values[data]):
            break
    wide, data = wide or [0], len(top) if data is None else data
    without_header = None, min(at for at in range(len(top)) if at >= wide[0] or values[at])
    if header is False:
        return without_header
    if not numeric:
        first = wide[0]
        below = (_texts(cells[first + 1 :]) for cells in columns)
        recurring = sum(name in cells for name, cells in zip(top[first], below, strict=True))
        return (first, first + 1) if header or 2 * recurring <= usual else (None, first)

    named = [
        at
        for at in wide
        if at < data and words[at] and (len(words[at]) >= len(values[at]) or _counts_up(values[at]))
    ]
    if named:
        best = max(named, key=lambda at: (len(set(words[at])), len(set(top[at]) - {""})))
        start = best + 1
        while start < len(top) and _are_units(top[start], words[start]):
            start += 1
        return best, start
    if (
        data + 1 < len(top)
        and _counts_up(values[data])
        and not any(map(_counts_up, values[data + 1 :]))
    ):
        return data, data + 1
    return (wide[0], wide[0] + 1) if header else without_header


def _are_units(row: list[str], words: list[str]) -> bool:
    """Whether a row below the header belongs to it, given its words above columns of numbers."""
    if any(map(_is_value, row)) or any(text.lower() in MISSING[1:] for text in row):
        return False
    return len(set(words)) >= 2 or (sum(map(_is_word, row)) == len(words) and len(row) > 1)


def _is_footer(grid: pl.DataFrame, rows: np.ndarray) -> bool:
    """Whether the last row is a remark below the table, or the sums of its columns."""
    last, before = _row(grid, rows[-1]), _row(grid, rows[-2])
    filled = [at for at, text in enumerate(last) if text]
    if len(filled) == 1 and grid.width > 1 and _is_word(text := last[filled[0]]):
        return _is_apart(grid, rows) or _is_value(before[filled[0]]) or text.startswith("```")
    labelled = any(
        _SUMMARY.fullmatch(text.rstrip(":")) and (grid[:, at].str.strip_chars() == text).sum() == 1
        for at, text in enumerate(last)
    )
    if not labelled and (len(rows) < 5 or len(filled) >= _filled(before)):
        return False
    numeric = [at for at in filled if _is_value(last[at])]
    if not labelled and len(numeric) < 2:
        return False
    matches = [_sums_up(grid[:, at].gather(rows).cast(pl.String), labelled) for at in numeric]
    return (any(matches) or not numeric) if labelled else all(matches)


def _is_apart(grid: pl.DataFrame, rows: np.ndarray) -> bool:
    """Whether an empty row comes before the last rows that have a single cell each."""
    for below, above in pairwise(rows[:-_PREAMBLE:-1].tolist()):
        if below - above > 1:
            return True
        if _filled(_row(grid, above)) > 1:
            break
    return False


def _sums_up(column: pl.Series, or_mean: bool) -> bool:
    for mark in ".,":
        numbers = read_numbers(column, mark)[0].to_numpy()
        total, count = np.nansum(numbers[:-1]), max(np.isfinite(numbers[:-1]).sum(), 1)
        if total and np.isclose(numbers[-1], [total, total / count][: 1 + or_mean], 5e-3).any():
            return True
    return False


def _aligned(names: list[str], width: int, frame: pl.DataFrame, rows: np.ndarray) -> list[str]:
    """The header over its own columns. A row that is longer has a separator inside a cell."""
    if names[0] == "#" and not _has_text(frame[:, -1]):  # as numpy.savetxt writes it
        return [*names[1:], ""]
    for at in range(width, frame.width):
        beyond = frame[:, at].str.contains(r"\S").fill_null(False)
        if beyond.any():
            if at == width == frame.width - 1 and beyond.all() and _names_rows(frame[:, 0]):
                return ["", *names[:-1]]  # as R writes it
            raise ValueError(
                f"row {rows[beyond.arg_max()] + 1} has more cells than the header's {width}. Put "
                "quotes around a cell that holds the separator, or name another with --sep."
            )
    return names


def _names_rows(column: pl.Series) -> bool:
    counted = column.cast(pl.Int64, strict=False).to_numpy() == np.arange(1, len(column) + 1)
    return bool(counted.all() or (column.is_unique().all() and _is_word(column[0] or "")))


def unique_names(header: list[str]) -> list[str]:
    names = [tidy_name(text) for text in header]
    found: dict[str, None] = {}
    taken = set(names)
    for at, name in enumerate(names, 1):
        if not name or name in found:
            name = free_name(name or f"column_{at}", taken)
            taken.add(name)
        found[name] = None
    return list(found)


def free_name(name: str, taken: set[str]) -> str:
    """`name`, or else the first of name_2, name_3, ... that is not taken."""
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(new for new in numbered if new not in taken)
