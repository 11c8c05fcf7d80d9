"""From a file to its cells, as they were typed."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .delimited import Delimited
from .extras import from_extra
from .layout import Table, find_header, find_table, table_below, unique_names
from .plain import shown_type

with from_extra("tables"):
    import polars as pl

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_ENOUGH_ROWS = 5  # of a head, to show the header


@dataclass
class Cells:
    """The data rows of a file. Those of text files and workbooks hold strings."""

    frame: pl.DataFrame  # its names are tidy and unique
    row_numbers: np.ndarray  # as a spreadsheet would show them
    header: list[str] | None = None  # as typed
    notes: list[str] = field(default_factory=list)  # what was skipped
    separator: str | None = None
    is_plain_utf8: bool = True  # with no byte-order mark
    native: dict[str, list[Any]] | None = None  # a workbook's own numbers, dates and text


def read_cells(
    path: Path,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    parse_numbers: bool = False,
) -> Cells:
    """`parse_numbers` is faster, for a caller that needs neither the notes nor numbers as typed."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return _whole(pl.from_numpy(read_array(path), orient="row").rename(_numbered))
    if suffix in PARQUET or path.is_dir():
        return _whole(_parquet(path))
    if suffix in WORKBOOKS:
        return _workbook(path, sheet, header)
    return _delimited(Delimited(path, sep, encoding), sep is not None, header, parse_numbers)


def _numbered(name: str) -> str:
    return f"column_{int(name.removeprefix('column_')) + 1}"


def _whole(frame: pl.DataFrame) -> Cells:
    if frame.is_empty():
        raise ValueError("it has no rows.")
    header, frame.columns = frame.columns, unique_names(frame.columns)
    return Cells(frame, np.arange(1, len(frame) + 1), header)


def read_array(path: Path) -> np.ndarray:
    """A .npy file as a read-only matrix."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"it is not a .npy file of numbers ({error}).") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not rows of numbers.")
    return np.asarray(array, array.dtype.newbyteorder("=")).reshape(len(array), -1)


def _parquet(path: Path) -> pl.DataFrame:
    path.stat()
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    if not files:
        raise ValueError("it is a folder without Parquet files.")
    try:
        return pl.read_parquet([file.resolve() for file in files], glob=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"it cannot be read as Parquet ({error}).") from None


def _workbook(path: Path, sheet: str | int | None, header: bool | None) -> Cells:
    with from_extra("tables"):
        import python_calamine as calamine

    try:
        with open(path, "rb") as file:
            book = calamine.load_workbook(file)
        names = book.sheet_names
        if sheet is None:
            wanted = [
                about.name
                for about in book.sheets_metadata
                if about.visible == calamine.SheetVisibleEnum.Visible
                and about.typ == calamine.SheetTypeEnum.WorkSheet
            ]
        elif str(sheet) in names:
            wanted = [str(sheet)]
        elif str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
            wanted = [names[int(sheet) - 1]]
        else:
            raise ValueError(f"it has no sheet {sheet!r}. Give --sheet one of {names}.")
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
        tables = [found for found in sheets if found.height > 1 and found.width > 1]  # not remarks
        sheets = tables or [found for found in sheets if found.height]
    except calamine.CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook ({error}).") from None
    if len(sheets) > 1:
        raise ValueError(f"it has several sheets. Give --sheet one of {[s.name for s in sheets]}.")
    rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    columns = list(zip(*rows, strict=True))
    grid = pl.DataFrame([pl.Series(str(at), map(_shown, c)) for at, c in enumerate(columns)])
    frame, kept, places, typed_header, notes = find_table(grid, header)
    native = {
        name: [columns[place][row] for row in kept.tolist()]
        for name, place in zip(frame.columns, places, strict=True)
    }
    return Cells(frame, kept + 1, typed_header, notes, native=native)


def _shown(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _delimited(text: Delimited, given: bool, header: bool | None, parse_numbers: bool) -> Cells:
    """`given` tells whether the user named the separator."""
    sep, widths = text.separator, list(map(len, text.head))
    table = _with_numbers(text, header) if parse_numbers and len(set(widths)) == 1 else None
    frame, kept, _, typed_header, notes = table or find_table(text.cells(), header, widths)
    if not given and sep in ", " and typed_header is None and frame.width == 2 and kept[0] == 1:
        raise ValueError(
            f"it may hold one column, or two that {sep!r} separates. Say which: --sep ';' for "
            f"one, --sep {sep!r} for two."
        )
    if sep == " " and (short := frame[:, -1].is_null()).any():
        raise ValueError(
            f"row {kept[short.arg_max()] + 1} lacks a cell, and spaces do not show which. Write NA "
            "in its place, or name another separator with --sep."
        )
    return Cells(frame, kept + 1, typed_header, notes, sep, text.is_plain_utf8)


def _with_numbers(text: Delimited, header: bool | None) -> Table | None:
    """The table, if its first rows show columns of numbers and the parser finds them so."""
    if len(text.head) < _ENOUGH_ROWS or not all(map(any, text.head)):
        return None
    columns = list(zip(*text.head, strict=True))
    at, start = find_header(columns, header)
    types = [shown_type(cells[start:]) for cells in columns]
    if at is not None:  # a header of years that came again would pass for a row
        types = [
            None if name[:1].isdecimal() else t
            for name, t in zip(text.head[at], types, strict=True)
        ]
    # Whole numbers may be codes, and beside decimals they often turn out to be decimals too.
    if pl.Int64 in types and (pl.Float64 in types or text.has_leading_zeros()):
        types = [None if dtype == pl.Int64 else dtype for dtype in types]
    if not any(types) or (grid := text.regular_cells(start, types)) is None:
        return None
    table = table_below(grid, None if at is None else text.head[at])
    return table._replace(rows=table.rows + start)
