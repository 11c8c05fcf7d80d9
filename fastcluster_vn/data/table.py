"""Reading a table as people really save it."""

import difflib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .cells import read_cells
from .layout import tidy_name
from .values import ColumnReader

if TYPE_CHECKING:
    import polars as pl


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    dates: str | None = None,
    missing: Collection[str] = (),
    text: Collection[str] = (),
) -> "pl.DataFrame":
    """Read CSV, TSV, gzip, Parquet, Excel or ``.npy`` into a Polars frame of typed columns.

    Titles above the header, empty rows and a row of totals are skipped. Each column becomes
    numbers, dates, booleans or text, judged from all its rows; ``?``, ``NA`` and empty cells
    become null. It needs the ``tables`` extra. Time and memory are linear in the file.

    Parameters
    ----------
    path : path
        A local file, or a folder of Parquet files. Its extension gives the format; any unknown
        one means delimited text.
    columns : list of str, optional
        The columns to read, in any letter case.
    sep : str, optional
        The separator. By default it is found among comma, semicolon, tab, bar and space.
    decimal : {".", ","}, optional
        The decimal mark, for values such as ``1,234`` that no other value explains.
    encoding : str, optional
        For text that is neither UTF-8, nor UTF-16 with a byte-order mark.
    sheet : str or int, optional
        The name or number (from 1) of the sheet, for a workbook with several.
    header : bool, optional
        Whether the columns have names. By default the first rows decide.
    dates : {"day-first", "month-first"}, optional
        For dates such as ``01/02/2024`` that no other date explains.
    missing : list of str
        More values that stand for no value.
    text : list of str
        Columns to keep as text, whatever they hold.

    Returns
    -------
    polars.DataFrame

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the row, and the option that
        settles it as the command spells it: ``--sep`` is `sep`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("Sales;\\n\\ncity;total\\nHue;1.234,5\\nVinh;?\\n")
    ...     read_table(path).rows()
    [('Hue', 1234.5), ('Vinh', None)]
    """
    with naming(path):
        cells = read_cells(Path(path), sep, encoding, sheet, header, not (text or missing))
        names = cells.frame.columns
        kinds = dict.fromkeys(find_columns(text, names) if text else (), "text")
        reader = ColumnReader(cells.row_numbers, cells.separator, decimal, dates, missing, kinds)
        return reader.read(cells.frame[find_columns(columns, names)] if columns else cells.frame)


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before what is wrong with it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def find_columns(wanted: Collection[str], names: list[str]) -> list[str]:
    """The names that were meant, whatever their letter case and spacing."""
    exact = set(names)
    by_key = {tidy_name(name).casefold(): name for name in reversed(names)}
    found: dict[str, None] = {}
    for name in [wanted] if isinstance(wanted, str) else wanted:
        key = tidy_name(name).casefold()
        if name not in exact and key not in by_key:
            close = [by_key[near] for near in difflib.get_close_matches(key, by_key, 1)]
            shown = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
            hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {shown}."
            raise ValueError(f"it has no column {name!r}. {hint}")
        found[name if name in exact else by_key[key]] = None
    return list(found)
