"""Writing a file's rows again, each cell as it was typed, with its cluster."""

import datetime
import gzip
import io
import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..data.atomic import atomic_write
from ..data.cells import PARQUET, WORKBOOKS, Cells
from ..data.extras import from_extra
from ..data.layout import free_name
from .source import Source

with from_extra("tables"):
    import polars as pl

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# Excel keeps 15 digits, and would drop the zeros that begin a code.
_PLAIN_NUMBER = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?$"
# Signed numbers and amounts, telephone numbers, and a lone sign or dashes.
_HARMLESS = r"^\s*(?:[-+][-\d\s.,'’()%\p{Sc}]*(?:\d[eE][-+]?\d+)?|[=@]\s*)$"
_TEXTS = (pl.String, pl.Categorical, pl.Enum)


def check_fits(source: Source, path: Path | None) -> None:
    """Refuse, before the work, a format that cannot hold the rows."""
    suffix = path.suffix.lower() if path else ""
    if suffix == ".xlsx":
        frame = source.cells.frame
        texts = (column for column in frame if column.dtype == pl.String)
        too_long = any((column.str.len_chars() > _CELL_CHARACTERS).any() for column in texts)
        if len(frame) >= _SHEET_ROWS or frame.width >= _SHEET_COLUMNS or too_long:
            raise ValueError(
                f"--out {path}: Excel holds at most {_SHEET_ROWS - 1:,} rows, {_SHEET_COLUMNS:,} "
                f"columns and {_CELL_CHARACTERS:,} characters in a cell. Write CSV or Parquet."
            )
    elif suffix in (*WORKBOOKS, ".npy", ".json", ".html", ".zip"):
        raise ValueError(f"--out writes .csv, .tsv, .gz, .xlsx or .parquet, not {suffix}.")
    if path and suffix not in PARQUET and any(t.is_nested() for t in source.cells.frame.dtypes):
        raise ValueError(f"--out {path}: the table has cells with lists, so write .parquet.")


def label_column(source: Source, labels: np.ndarray, rows: np.ndarray | None) -> pl.Series:
    """`labels` belong to `rows`, or to all rows. The others get null."""
    name = free_name("cluster", {name.lower() for name in source.names})
    if rows is None:
        return pl.Series(name, labels, pl.Int64)
    return (
        pl.Series(name, dtype=pl.Int64)
        .extend_constant(None, len(source.row_numbers))
        .scatter(rows, labels)
    )


def write_rows(
    path: Path | None, source: Source, labels: np.ndarray, rows: np.ndarray | None
) -> None:
    """In the format of the path's extension, or as text on standard output."""
    cells, column = source.cells, label_column(source, labels, rows)
    frame = cells.frame.hstack([column])
    header = cells.header and [*cells.header, column.name]
    is_text = path is None or path.suffix.lower() not in (*PARQUET, ".xlsx")
    if is_text and cells.separator is None:  # the source marked its text, and this file cannot
        texts = [c for c in frame if c.name not in source.of_numbers and c.dtype in _TEXTS]
        frame = frame.with_columns(_guarded(text.cast(pl.String)) for text in texts)
        header = _guarded(pl.Series(header or frame.columns)).to_list()
    if path is None:
        sys.stdout.flush()
        _write_text(sys.stdout.buffer, frame, header, cells.separator or ",", bom=False)
        return
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] or [""]
    # Excel reads text as UTF-8 only after a byte-order mark, which a plain input did without.
    bom = not cells.is_plain_utf8 or cells.native is not None
    separator = cells.separator or ","
    if ".tsv" in suffixes:
        separator = "\t"
    elif ".csv" in suffixes and separator in "\t " and ".csv" not in source.path.name.lower():
        separator = ","
    with atomic_write(path) as file:
        if suffixes[-1] in PARQUET:
            frame.write_parquet(file)
        elif suffixes[-1] == ".xlsx":
            _write_workbook(file, frame, header or frame.columns, cells)
        elif suffixes[-1] == ".gz":
            with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                _write_text(packed, frame, header, separator, bom)
        else:
            _write_text(file, frame, header, separator, bom)


def _write_text(
    file: Any, frame: pl.DataFrame, header: list[str] | None, separator: str, bom: bool
) -> None:
    # A frame's names must be unique, but a header's need not be.
    top = pl.DataFrame([[name or None for name in header or frame.columns]], orient="row")
    file.write(top.write_csv(include_header=False, include_bom=bom, separator=separator).encode())
    for piece in frame.iter_slices(50_000):
        buffer = io.BytesIO()
        piece.write_csv(buffer, include_header=False, separator=separator)
        file.write(buffer.getbuffer())


def _guarded(text: pl.Series) -> pl.Series:
    """With an apostrophe before what a spreadsheet would run. Reading takes it off again."""
    runs = text.str.contains(r"^\s*[-+=@]")
    if not runs.any():
        return text
    return ("'" + text).rename(text.name).zip_with(runs & ~text.str.contains(_HARMLESS), text)


def _write_workbook(file: BinaryIO, frame: pl.DataFrame, header: list[str], cells: Cells) -> None:
    with from_extra("tables"):
        import xlsxwriter

    native = cells.native or {}
    columns = [native.get(c.name) or _for_excel(c, cells.separator) for c in frame]
    with xlsxwriter.Workbook(file, {"remove_timezone": True, "nan_inf_to_errors": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        formats = {
            kind: book.add_format({"num_format": pattern})
            for kind, pattern in (
                (datetime.date, "yyyy-mm-dd"),
                (datetime.datetime, "yyyy-mm-dd hh:mm:ss"),
                (datetime.time, "hh:mm:ss"),
                (datetime.timedelta, "[h]:mm:ss"),
            )
        }
        for at, (name, values) in enumerate(zip(header, columns, strict=True)):
            sheet.write_string(0, at, name, bold)
            for row, value in enumerate(values, 1):
                if type(value) is int and abs(value) >= 10**15:
                    value = str(value)
                if isinstance(value, str) and value:  # `write` would make "=1+1" a formula
                    sheet.write_string(row, at, value)
                else:
                    sheet.write(row, at, value, formats.get(type(value)))
        sheet.set_column(0, len(header) - 1, 14)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), len(header) - 1)


def _for_excel(column: pl.Series, separator: str | None) -> list[Any]:
    """The plain numbers of a text file become numbers, and all else stays text."""
    if separator is None or column.dtype != pl.String:
        return column.to_list()
    text = column.str.strip_chars()
    plain = text.str.contains(_PLAIN_NUMBER)
    if separator == ";":  # 1.234 may be a thousand and more
        plain &= ~text.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$")
    numbers = text.cast(pl.Float64, strict=False)
    return [n if is_plain else t for t, n, is_plain in zip(column, numbers, plain, strict=True)]
