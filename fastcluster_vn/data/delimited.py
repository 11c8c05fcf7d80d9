"""From a file of delimited text to a grid of its cells."""

import codecs
import csv
import gzip
import io
import mmap
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from .extras import from_extra

with from_extra("tables"):
    import polars as pl
    import webencodings

_SAMPLE_LINES, _SAMPLE_BYTES = 50, 1 << 16  # what the separator and the width are judged from
_LARGE = 1 << 18  # bytes, above which a file is mapped rather than copied
_STRING = pl.String()
_LONE_RETURN = re.compile(r"\r[^\n]")
_PARTING_SPACE = re.compile(r"[^,;\t| ] ")  # one that does not pad another separator
_SEPARATORS = ",;\t| "
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_NAME_ENCODING = (
    "Name the file's encoding, such as --encoding cp1252 (Western Windows), cp1258 (Vietnamese "
    "Windows), utf-16-le or utf-32."
)


class Delimited:
    """A file of delimited text. Its first records are at hand in `head`, without their padding."""

    def __init__(self, path: Path, sep: str | None, encoding: str | None) -> None:
        self._raw, self._encoding = _contents(path), encoding
        self._source = path.absolute() if isinstance(self._raw, mmap.mmap) else self._raw
        first = self._raw[:_SAMPLE_BYTES]
        start, used = _text(first, encoding, "replace")
        if 4 * start.count("\0", 0, 100) > len(start[:100]):
            raise ValueError(f"it is not {used} text. {_NAME_ENCODING}")
        lines = list(islice(io.StringIO(start, None), _SAMPLE_LINES))
        if len(first) == _SAMPLE_BYTES and 2 < len(lines) < _SAMPLE_LINES:
            lines.pop()  # it was cut short
        sep = _separator(lines) if sep is None else _NAMED_SEPARATORS.get(sep, sep)
        if len(sep.encode()) != 1 or sep in '"\r\n':
            raise ValueError(f"--sep must be one plain character, 'tab' or 'space', got {sep!r}.")
        self.separator, self.head = (
            sep,
            list(csv.reader(lines, delimiter=sep, skipinitialspace=True)),
        )
        self.is_plain_utf8 = used == "utf-8" and not first.startswith(codecs.BOM_UTF8)
        self._names = [str(at) for at in range(max([1, *map(len, self.head)]))]
        if not used.startswith("utf-8"):
            self._source = self._raw = _text(self._raw[:], encoding)[0].encode()
            self._encoding = None
        self._is_regular = not (
            len(self.head) < len(lines)
            or first.startswith((b"x^", b"x\x01", b"x\xda"))  # which Polars would unpack
            or ("\r" in start and _LONE_RETURN.search(start))
            or (sep == " " and (start.startswith(" ") or self._has(b"  ") or self._has(b"\n ")))
        )

    def cells(self) -> pl.DataFrame:
        """Strings, with a row for each record."""
        frame = self.regular_cells()
        if frame is None:
            return _any_cells(_text(self._raw[:], self._encoding)[0], self.separator, self._names)
        return frame

    def regular_cells(self, skip: int = 0, types: Sequence[Any] = ()) -> pl.DataFrame | None:
        """Those below `skip` lines, if the text keeps to RFC 4180 with a record to each line.

        Columns must be of their `types`, where those are not None. Polars reads this fast.
        """
        if not self._is_regular:
            return None
        quoted = self._has(b'"')
        try:
            frame = pl.read_csv(
                self._source,
                has_header=False,
                separator=self.separator,
                quote_char='"' if quoted else None,
                skip_lines=skip,
                schema={name: dtype or _STRING for name, dtype in zip_longest(self._names, types)},
                missing_columns="insert",
                glob=False,
            )
        except pl.exceptions.PolarsError:
            return None
        # A quote that was left open can swallow rows.
        return None if quoted and skip + len(frame) != self._n_lines() else frame

    def has_leading_zeros(self) -> bool:
        """Whether some cell or word may begin with a zero and two more digits."""
        data = np.frombuffer(self._raw, np.uint8)
        for at in range(0, len(data), _LARGE):
            piece = data[at : at + _LARGE + 3]
            digits, before = piece - ord("0"), piece[:-3]  # other bytes wrap round to above 9
            opens = (before <= ord(",")) | (before == ord(self.separator))
            if (opens & (digits[1:-2] == 0) & (digits[2:-1] <= 9) & (digits[3:] <= 9)).any():
                return True
        return re.match(rb"[\W]*0\d\d", self._raw[:20]) is not None

    def _has(self, part: bytes) -> bool:
        return self._raw.find(part, 0) >= 0

    def _n_lines(self) -> int:
        data = np.frombuffer(self._raw, np.uint8)
        pieces = (data[at : at + _LARGE] for at in range(0, len(data), _LARGE))
        return int(sum(np.count_nonzero(piece == 10) for piece in pieces) + (data[-1] != 10))


def _contents(path: Path) -> bytes | mmap.mmap:
    with open(path, "rb") as file:
        if path.suffix.lower() == ".gz":
            try:
                return gzip.decompress(file.read())
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise ValueError(f"it cannot be unpacked ({error}).") from None
        if os.fstat(file.fileno()).st_size > _LARGE:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()


def _text(raw: bytes, encoding: str | None, errors: str = "strict") -> tuple[str, str]:
    """The text, and the name of its encoding."""
    try:
        if encoding:
            return raw.decode(encoding, errors).removeprefix("\ufeff"), codecs.lookup(encoding).name
        text, used = webencodings.decode(raw, "utf-8", errors)
        return text, used.name
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known encoding.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding} text. {_NAME_ENCODING}") from None


def _separator(lines: list[str]) -> str:
    sample = "".join(lines).replace("\0", "")
    found = [mark for mark in _SEPARATORS if mark in sample]
    if " " in found and not all(map(_PARTING_SPACE.search, lines)):
        found.remove(" ")
    if len(found) == 1 and all(found[0] in line for line in lines):  # there is nothing to choose
        return found[0]
    with from_extra("tables"):
        import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    if dialect is None:
        raise ValueError("its separator is not clear. Name it with --sep.")
    return dialect.delimiter or "\t"  # a single column has none


def _any_cells(text: str, sep: str, names: list[str]) -> pl.DataFrame:
    """Also with inch marks, padding before quotes, line breaks in cells, or other line ends."""
    width, records = len(names), _records(text, sep, len(names))
    cells = pl.Series(dtype=_STRING)
    while piece := list(chain.from_iterable(islice(records, 1 + 20_000 // width))):
        cells.append(pl.Series(piece, dtype=_STRING))
    columns = {
        n: pl.first().gather_every(width, at).replace("", None) for at, n in enumerate(names)
    }
    return cells.rechunk().to_frame().select(**columns)


def _records(text: str, sep: str, width: int) -> Iterator[list[str]]:
    """Each with `width` cells."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    skip = sep == " " or f'{sep} "' in text  # otherwise padding is kept, as it was typed
    reader = csv.reader(io.StringIO(text, None), delimiter=sep, skipinitialspace=skip, strict=True)
    line = 1
    try:
        for cells in reader:
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise ValueError(
                        f"line {line} has more cells than the {width} of the first lines. Put "
                        "quotes around a cell that holds the separator, or name another with --sep."
                    )
                cells = (cells + [""] * width)[:width]
            yield cells
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"line {line} has a quote that opens a cell but does not close it. Quotes go around a "
            'whole cell and are doubled inside it, as in """Big"" apple".'
        ) from None
